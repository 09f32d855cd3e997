//! Gives the chunks of a band other numbers, under which its sets of chunks have fewer ranges.
//!
//! In an all-gather over many nodes, one instruction names the blocks of a whole rail, which are
//! thousands of separate ranges. Chunks never mix, so a pass over the band, such as the proof,
//! may number them as it likes:
//!
//! ```text
//! as written    a0 b0 c0 a1 b1 c1 a2 b2 c2    The rail a is three ranges.
//! renumbered    a0 a1 a2 b0 b1 b2 c0 c1 c2    It is one.
//! ```
//!
//! `sets` finds the distinct sets, `spans` cuts the chunks at their borders, and `refinement`
//! suggests an order for the spans. No verdict rests on that suggestion, because `permutation`
//! checks that it is a bijection.

mod permutation;
mod refinement;
mod sets;
mod spans;

use std::{ops::Range, slice};

use permutation::{Image, Permutation};
use rustc_hash::FxHashMap;
use sets::DistinctSets;
use spans::Spans;

use crate::{Band, Collective, Instruction, Run};

/// A band is renumbered only if its proof would read at least this many ranges as it is written.
const MIN_READS: u64 = 1 << 16;
/// Finding the numbers, and the proof under them, must each be this many times less work than the
/// proof as written.
const MIN_SAVING: u64 = 3;

/// The numbers that a pass uses for the chunks of one band.
pub struct Numbering {
    /// It is `None` if the chunks keep the numbers that they have in the schedule.
    renumbering: Option<Renumbering>,
    reads: u64,
}

struct Renumbering {
    /// How many spans the distinct sets cover, which measures the work of renumbering.
    work: u64,
    permutation: Permutation,
    /// The image of each set that an instruction names.
    images: Vec<Image>,
    /// For each instruction of each step, the index of its image.
    of_instructions: Vec<Vec<u32>>,
    /// The image of each input and output.
    of_buffers: FxHashMap<Run, Image>,
}

impl Numbering {
    /// Renumbers the chunks if that saves work, and takes at most about `max_work` steps to find
    /// out. The collective must have been validated, but its instructions need not be.
    pub fn choose(collective: &Collective, band: &Band, max_work: u64) -> Numbering {
        let as_written = Numbering::as_written(band);
        let most_reads = as_written.reads / MIN_SAVING;
        if as_written.reads < MIN_READS || band.source_count() > most_reads {
            return as_written;
        }
        match Numbering::renumbered(collective, band, max_work.min(most_reads)) {
            Some(renumbered) if renumbered.reads <= most_reads => renumbered,
            _ => as_written,
        }
    }

    pub fn as_written(band: &Band) -> Numbering {
        let mut reads = 0u64;
        for instruction in band.steps.iter().flat_map(|step| step.iter()) {
            let sources = instruction.from.len() as u64;
            reads = reads.saturating_add(instruction.range_count().saturating_mul(sources));
        }
        Numbering {
            renumbering: None,
            reads,
        }
    }

    /// Returns `None` if that takes more than `max_work`, or if the band names chunks that no
    /// numbering can have.
    pub(crate) fn renumbered(
        collective: &Collective,
        band: &Band,
        max_work: u64,
    ) -> Option<Numbering> {
        let sets = DistinctSets::find(collective, band, max_work)?;
        let spans = Spans::cut(sets.runs(), sets.chunk_count, max_work)?;
        let work = spans.covered();
        let order = refinement::order(&spans, &sets.largest_first());
        let permutation = Permutation::new(spans, order);

        let mut reads = 0u64;
        let mut images = Vec::with_capacity(sets.named.len());
        for set in &sets.named {
            let image = permutation.image(set.runs);
            reads = reads.saturating_add(set.sources.saturating_mul(image.len() as u64));
            images.push(image);
        }
        let mut of_buffers = FxHashMap::default();
        for run in &sets.of_buffers {
            of_buffers.insert(*run, permutation.image(slice::from_ref(run)));
        }
        let renumbering = Some(Renumbering {
            work,
            permutation,
            images,
            of_instructions: sets.of_instructions,
            of_buffers,
        });
        Some(Numbering { renumbering, reads })
    }

    pub fn is_as_written(&self) -> bool {
        self.renumbering.is_none()
    }

    /// Returns how many ranges a proof has to read, which is each range once for each source.
    pub fn reads(&self) -> u64 {
        self.reads
    }

    /// Returns those reads together with the work that it took to find these numbers.
    pub fn work(&self) -> u64 {
        match &self.renumbering {
            Some(renumbering) => self.reads.saturating_add(renumbering.work),
            None => self.reads,
        }
    }

    /// Lists the ranges that an instruction of the band has in these numbers.
    #[inline]
    pub fn ranges<'a>(
        &'a self,
        step_index: u32,
        index_in_step: u32,
        instruction: Instruction<'a>,
    ) -> impl Iterator<Item = Range<u64>> {
        let runs = match &self.renumbering {
            Some(renumbering) => {
                let index =
                    renumbering.of_instructions[step_index as usize][index_in_step as usize];
                &renumbering.images[index as usize]
            }
            None => instruction.chunks,
        };
        runs.iter().flat_map(|run| run.ranges())
    }

    /// Lists the ranges that a member's whole input or output has in these numbers.
    pub fn buffer_ranges<'a>(&'a self, buffer: &'a Run) -> impl Iterator<Item = Range<u64>> {
        self.buffer(buffer).iter().flat_map(|run| run.ranges())
    }

    /// Returns the end of the one among [`Numbering::buffer_ranges`] that holds `chunk`.
    #[inline]
    pub fn buffer_range_end(&self, buffer: &Run, chunk: u64) -> Option<u64> {
        let runs = self.buffer(buffer);
        let started = runs.partition_point(|run| run.start <= chunk);
        runs[..started].last()?.range_end(chunk)
    }

    #[inline]
    fn buffer<'a>(&'a self, buffer: &'a Run) -> &'a [Run] {
        match &self.renumbering {
            Some(renumbering) => &renumbering.of_buffers[buffer],
            None => slice::from_ref(buffer),
        }
    }

    /// Returns a number above that of every chunk of a group that has so many. Groups of different
    /// sizes share one numbering, so the chunks of a small one may lie anywhere.
    #[inline]
    pub fn chunk_count(&self, chunks_of_group: u64) -> u64 {
        match &self.renumbering {
            Some(renumbering) => renumbering.permutation.chunk_count(),
            None => chunks_of_group,
        }
    }

    /// Lists the spans of chunks that moved as a whole, in their new order and by their numbers in
    /// the schedule. There are none if the numbering is as written.
    pub fn moved_spans(&self) -> impl Iterator<Item = Range<u64>> {
        let renumbering = self.renumbering.iter();
        renumbering.flat_map(|renumbering| renumbering.permutation.spans_in_order())
    }

    /// Returns the number that a chunk of the schedule has here.
    #[inline]
    pub fn number_of(&self, original: u64) -> u64 {
        match &self.renumbering {
            Some(renumbering) => renumbering.permutation.number_of(original),
            None => original,
        }
    }

    /// Returns the number that a chunk has in the schedule, which is what a fault must name.
    pub fn original(&self, chunk: u64) -> u64 {
        match &self.renumbering {
            Some(renumbering) => renumbering.permutation.original(chunk),
            None => chunk,
        }
    }
}
