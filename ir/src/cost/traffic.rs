//! What a step asks the links to carry.

use rustc_hash::FxHashMap;

use crate::{
    Counts, Rank, Step, Topology,
    topology::{Route, SwitchRole},
};

/// How many times as large as usual the chunks of each source of a step are, on average.
/// The sources are numbered through all of its instructions.
#[derive(Clone, Copy)]
pub struct SourceWidths<'a>(pub &'a [f64]);

impl SourceWidths<'_> {
    /// This stands for a step of any length that reads no wide partial sums.
    pub const NARROW: SourceWidths<'static> = SourceWidths(&[]);

    #[inline]
    fn of(self, source: usize) -> f64 {
        self.0.get(source).copied().unwrap_or(1.0)
    }
}

/// Returns the [`SourceWidths`] of a step of an `all_to_all_v` that has these counts.
pub fn widths_by_counts(step: &Step, counts: &Counts, chunks_per_block: u64) -> Vec<f64> {
    let mut widths = Vec::with_capacity(step.source_count());
    for instruction in step.iter() {
        let weight = counts.weight_of_chunks(instruction.chunks, chunks_per_block);
        let width = weight / instruction.chunk_count() as f64;
        widths.extend(instruction.from.iter().map(|_| width));
    }
    widths
}

/// Data that one rank reads from another. It is one message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    pub from: Rank,
    pub to: Rank,
    /// Its bytes, as a part of the call's size.
    pub share: f64,
}

impl Transfer {
    /// Returns one transfer for each remote source of each instruction that no switch carries out.
    ///
    /// `chunk_share` says what part of the call's size one chunk is at a rank.
    pub fn all_of(
        step: &Step,
        chunk_share: impl Fn(Rank) -> f64,
        widths: SourceWidths,
    ) -> impl Iterator<Item = Transfer> {
        let plain = step.iter().enumerate().filter(|(_, it)| !it.in_switch);
        plain.flat_map(move |(index, instruction)| {
            let to = instruction.to.rank;
            let share = instruction.chunk_count() as f64 * chunk_share(to);
            let sources = (step.first_source(index)..).zip(instruction.from);
            let remote = sources.filter(move |(_, source)| source.rank != to);
            remote.map(move |(number, source)| Transfer {
                from: source.rank,
                to,
                share: share * widths.of(number),
            })
        })
    }
}

/// A sum or a multicast that a switch carries out. It is one message of its root.
#[derive(Clone, Debug, PartialEq)]
pub struct SwitchOperation {
    pub role: SwitchRole,
    /// This rank gets the sum, or sends the multicast.
    pub root: Rank,
    pub leaves: Vec<Rank>,
    /// The bytes of each leaf, as a part of the call's size.
    pub share: f64,
}

impl SwitchOperation {
    /// Returns a sum for each fold in a switch, and a multicast for all copies in a switch that
    /// take the same chunks from the same source.
    pub fn all_of(
        step: &Step,
        chunk_share: impl Fn(Rank) -> f64,
        widths: SourceWidths,
    ) -> Vec<SwitchOperation> {
        let mut operations = vec![];
        let mut multicasts = FxHashMap::default();
        for index in step.indices_in_switch() {
            let instruction = step.get(index);
            let to = instruction.to.rank;
            let sources = step.first_source(index)..step.first_source(index + 1);
            let widest = sources.map(|number| widths.of(number)).fold(1.0, f64::max);
            let share = instruction.chunk_count() as f64 * chunk_share(to) * widest;
            let [source] = instruction.from else {
                operations.push(SwitchOperation {
                    role: SwitchRole::Sum,
                    root: to,
                    leaves: instruction.from.iter().map(|it| it.rank).collect(),
                    share,
                });
                continue;
            };
            let key = (source, instruction.chunks);
            let index = *multicasts.entry(key).or_insert(operations.len());
            if index == operations.len() {
                operations.push(SwitchOperation {
                    role: SwitchRole::Multicast,
                    root: source.rank,
                    leaves: vec![],
                    share,
                });
            }
            operations[index].leaves.push(to);
        }
        operations
    }

    pub fn route(&self, topology: &Topology) -> Option<Route> {
        topology.route_in_switch(self.role, self.root, &self.leaves)
    }

    /// Returns the ranks that each send [`SwitchOperation::share`].
    pub fn senders(&self) -> &[Rank] {
        match self.role {
            SwitchRole::Sum => &self.leaves,
            SwitchRole::Multicast => std::slice::from_ref(&self.root),
        }
    }
}
