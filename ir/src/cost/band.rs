//! The time of a band that has been built.

use rustc_hash::FxHashMap;

use super::{
    CallTime, Cost, Loads, RoutingBudget, SourceWidths, SparseSum, SwitchOperation, Transfer,
    widths_by_counts,
};
use crate::{
    Band, Collective, Rank, Topology, prove::partial_reads, topology::Router, units::Bytes,
};

/// Sizes without an upper end are priced here, or at twice their lower end if that is more.
pub const LARGE: Bytes = Bytes(1 << 30);

/// Prices one of `collective`'s bands. The time is infinite if a transfer has no route, or
/// none that offers the band's protocol.
pub fn band_time(topology: &Topology, collective: &Collective, band: &Band) -> CallTime {
    let shares = ChunkShares::new(collective, band);
    let mut router = Router::new(topology);
    let step_cost = |step| {
        shares
            .loads(&mut router, step)
            .cost(topology, band.protocol)
    };
    let steps: Cost = (0..band.steps.len()).map(step_cost).sum();
    CallTime::new(topology, steps)
}

/// Returns the most bytes that any one rank sends in a call of this size.
pub fn bytes_sent(collective: &Collective, band: &Band, size: Bytes) -> f64 {
    // Whole chunks are counted first, so that the sum does not depend on the order of the steps.
    let mut chunks = SparseSum::default();
    let shares = ChunkShares::new(collective, band);
    for (index, step) in band.steps.iter().enumerate() {
        let widths = shares.widths(index);
        for transfer in Transfer::all_of(step, |_| 1.0, widths) {
            chunks.add(transfer.from.0.into(), transfer.share);
        }
        for operation in SwitchOperation::all_of(step, |_| 1.0, widths) {
            for sender in operation.senders() {
                chunks.add(sender.0.into(), operation.share);
            }
        }
    }
    let bytes = |(rank, count): (u64, f64)| count * (size.0 as f64 * shares.at(Rank(rank as u32)));
    chunks.entries().map(bytes).fold(0.0, f64::max)
}

/// Returns the size at which to price the calls above `above` and up to `max`.
///
/// That is the largest size among them that the collective was declared for, if there is one.
pub fn typical_size(collective: &Collective, above: Option<Bytes>, max: Option<Bytes>) -> Bytes {
    if let Some(declared) = collective.sizes
        && above.is_none_or(|above| declared.max > above)
        && max.is_none_or(|max| declared.min <= max)
    {
        return max.map_or(declared.max, |max| max.min(declared.max));
    }
    match (above, max) {
        (_, Some(max)) => max,
        (Some(above), None) => LARGE.max(Bytes(above.0.saturating_mul(2))),
        (None, None) => LARGE,
    }
}

/// What part of a call's size one chunk of a band is, at each member.
///
/// The model counts all chunks of a block as equal. Their share differs between groups of different
/// sizes, since a block of an all-gather, for example, is the size divided by the number of members.
/// A chunk that holds a wide partial sum counts for more, and `counts` weigh the blocks.
pub struct ChunkShares<'a> {
    band: &'a Band,
    by_rank: FxHashMap<Rank, f64>,
    /// For each step, the width of each source. It is empty if all chunks are equally large.
    widths: Vec<Vec<f64>>,
}

impl<'a> ChunkShares<'a> {
    pub fn new(collective: &Collective, band: &'a Band) -> ChunkShares<'a> {
        let mut by_rank = FxHashMap::default();
        for group in &collective.groups {
            let chunks = collective.kind.blocks_per_size(group.len()) * band.chunks;
            by_rank.extend(group.iter().map(|&rank| (rank, 1.0 / chunks as f64)));
        }
        ChunkShares {
            band,
            by_rank,
            widths: source_widths(collective, band),
        }
    }

    /// A rank outside the collective has no share.
    pub fn at(&self, rank: Rank) -> f64 {
        self.by_rank.get(&rank).copied().unwrap_or(0.0)
    }

    /// Returns the transfers of the band's step with this index.
    pub fn transfers(&self, step: usize) -> impl Iterator<Item = Transfer> {
        Transfer::all_of(
            &self.band.steps[step],
            |rank| self.at(rank),
            self.widths(step),
        )
    }

    /// Routes the band's step with this index.
    pub fn loads(&self, router: &mut Router, step: usize) -> Loads {
        let mut budget = RoutingBudget::UNLIMITED;
        let instructions = &self.band.steps[step];
        let share = |rank| self.at(rank);
        let loads = Loads::of(router, instructions, share, self.widths(step), &mut budget);
        loads.expect("the budget is unlimited")
    }

    pub fn switch_operations(&self, step: usize) -> Vec<SwitchOperation> {
        SwitchOperation::all_of(
            &self.band.steps[step],
            |rank| self.at(rank),
            self.widths(step),
        )
    }

    fn widths(&self, step: usize) -> SourceWidths<'_> {
        match self.widths.get(step) {
            Some(widths) => SourceWidths(widths),
            None => SourceWidths::NARROW,
        }
    }
}

fn source_widths(collective: &Collective, band: &Band) -> Vec<Vec<f64>> {
    if let Some(counts) = &collective.counts {
        let of_step = |step| widths_by_counts(step, counts, band.chunks);
        return band.steps.iter().map(of_step).collect();
    }
    let Some(partial_sum_width) = collective.partial_sum_width() else {
        return vec![];
    };
    let mut all = vec![];
    for (step, partial_chunks) in band.steps.iter().zip(partial_reads(collective, band)) {
        let mut widths = Vec::with_capacity(partial_chunks.len());
        for instruction in step.iter() {
            let chunks = instruction.chunk_count() as f64;
            for &partial in &partial_chunks[widths.len()..][..instruction.from.len()] {
                widths.push(1.0 + (partial_sum_width - 1.0) * partial as f64 / chunks);
            }
        }
        all.push(widths);
    }
    all
}
