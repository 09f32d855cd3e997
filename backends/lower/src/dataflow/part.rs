//! The part of a collective that becomes one graph: the instructions of one group in one band.

use kanga_ir::{Band, Collective, Instruction, Rank};
use rustc_hash::FxHashMap;

use super::pieces::Pieces;

pub(super) struct Part<'a> {
    pub collective: &'a Collective,
    pub band: &'a Band,
    /// The position of each of the group's ranks.
    pub positions: FxHashMap<Rank, u32>,
    /// Where the group's instructions are in the band, in the band's own order.
    instructions: Vec<InstructionId>,
}

#[derive(Clone, Copy)]
struct InstructionId {
    step_index: u32,
    index_in_step: u32,
}

impl<'a> Part<'a> {
    /// Returns the parts of `band` for some of the collective's groups. It reads the band once,
    /// however many groups there are.
    pub fn split(collective: &'a Collective, band: &'a Band, groups: &[Vec<Rank>]) -> Vec<Self> {
        let mut parts = vec![];
        let mut part_of_rank = FxHashMap::default();
        for ranks in groups {
            part_of_rank.extend(ranks.iter().map(|&rank| (rank, parts.len())));
            parts.push(Part {
                collective,
                band,
                positions: ranks.iter().copied().zip(0..).collect(),
                instructions: vec![],
            });
        }
        for (step, step_index) in band.steps.iter().zip(0..) {
            for (instruction, index_in_step) in step.iter().zip(0..) {
                if let Some(&part) = part_of_rank.get(&instruction.to.rank) {
                    parts[part].instructions.push(InstructionId {
                        step_index,
                        index_in_step,
                    });
                }
            }
        }
        parts
    }

    /// Returns each step in which the group does anything: its number, from 1, and its instructions
    /// with their indices in the step.
    pub fn steps(
        &self,
    ) -> impl DoubleEndedIterator<Item = (u32, impl Iterator<Item = (u32, Instruction<'a>)>)> {
        let steps = self
            .instructions
            .chunk_by(|a, b| a.step_index == b.step_index);
        steps.map(|ids| {
            let indices = ids.iter().map(|id| id.index_in_step);
            (ids[0].step_index + 1, indices.zip(self.look_up(ids)))
        })
    }

    pub fn pieces(&self) -> Pieces {
        let instructions = self.look_up(&self.instructions);
        let runs = instructions.flat_map(|instruction| instruction.chunks);
        Pieces::new(self.band.chunks, runs.copied())
    }

    /// Returns a lower bound on the operands. It is quick even if the ranges are too many to visit.
    pub fn least_operands(&self) -> u64 {
        self.count_operands(|instruction| instruction.range_count())
    }

    pub fn operands(&self, pieces: &Pieces) -> u64 {
        self.count_operands(|instruction| {
            let covered = instruction
                .chunk_ranges()
                .map(|range| pieces.covering(range));
            covered.map(|pieces| pieces.end - pieces.start).sum()
        })
    }

    fn count_operands(&self, count_pieces: impl Fn(Instruction) -> u64) -> u64 {
        let mut total: u64 = 0;
        for instruction in self.look_up(&self.instructions) {
            let sources = instruction.from.len() as u64;
            total = total.saturating_add(count_pieces(instruction).saturating_mul(sources));
        }
        total
    }

    fn look_up(&self, ids: &[InstructionId]) -> impl Iterator<Item = Instruction<'a>> {
        let steps = &self.band.steps;
        ids.iter()
            .map(|id| steps[id.step_index as usize].get(id.index_in_step as usize))
    }
}
