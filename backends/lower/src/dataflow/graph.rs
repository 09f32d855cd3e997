//! The graph, and the questions that it answers.

use std::ops::{Index, Range};

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use kanga_ir::Content;
use rustc_hash::FxHashMap;

use super::pieces::Pieces;
use crate::lists::Lists;

/// The values that the outputs of one group depend on, in one band.
pub struct Dataflow {
    pieces: Pieces,
    last_step: u32,
    /// Dead values stay in this table, but no method hands out their ids.
    values: PrimaryMap<ValueId, Value>,
    operands: Lists<ValueId, ValueId>,
    readers: Lists<ValueId, ValueId>,
    values_by_owner: Vec<Vec<ValueId>>,
    is_live: SecondaryMap<ValueId, bool>,
    /// One rank's share lacks the other readers of a peer's input. This has the step of the first
    /// read by any rank but the input's owner.
    first_remote_reads: FxHashMap<ValueId, u32>,
}

/// A value's id is greater than those of its operands. Among values that are not inputs, ids rise
/// with the steps, and within a step with the schedule's instructions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId(u32);
entity_impl!(ValueId, "v");

/// One piece, as one rank computed it in one step, or as it lies in that rank's input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    /// The position of the rank that has it.
    pub owner: u32,
    /// The schedule's step, counted from 1. An input has step 0.
    pub step: u32,
    /// The index in that step of the instruction that makes it. It is 0 for an input.
    pub instruction: u32,
    /// Which piece of its block it is.
    pub piece: u32,
    pub role: Role,
    /// If the call has a [`kanga_ir::WideType`], the partial sums have that type, and the fold that
    /// makes a result from two or more operands divides and rounds it.
    pub content: Content,
}

/// What a value is to the caller. Blocks are counted from the start of the caller's buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Input {
        block: u32,
    },
    Intermediate,
    /// The output holds it when the call ends. Other values may still be made from it.
    Output {
        block: u32,
    },
}

impl Dataflow {
    /// Finds the live values by walking back from the outputs, so that a read by a dead value keeps
    /// nothing alive.
    pub(super) fn new(
        size: usize,
        last_step: u32,
        pieces: Pieces,
        values: PrimaryMap<ValueId, Value>,
        operands: Lists<ValueId, ValueId>,
    ) -> Dataflow {
        let mut is_live = SecondaryMap::<ValueId, bool>::with_capacity(values.len());
        for (id, value) in values.iter().rev() {
            is_live[id] |= value.output_block().is_some();
            if is_live[id] {
                for &operand in &operands[id] {
                    is_live[operand] = true;
                }
            }
        }
        Dataflow::with_live(size, last_step, pieces, values, operands, is_live)
    }

    /// Makes one rank's share of a graph. All of its values are known to be live.
    pub(super) fn of_one_rank(
        size: usize,
        last_step: u32,
        pieces: Pieces,
        values: PrimaryMap<ValueId, Value>,
        operands: Lists<ValueId, ValueId>,
        first_remote_reads: FxHashMap<ValueId, u32>,
    ) -> Dataflow {
        let all_live = SecondaryMap::with_default(true);
        Dataflow {
            first_remote_reads,
            ..Dataflow::with_live(size, last_step, pieces, values, operands, all_live)
        }
    }

    fn with_live(
        size: usize,
        last_step: u32,
        pieces: Pieces,
        values: PrimaryMap<ValueId, Value>,
        operands: Lists<ValueId, ValueId>,
        is_live: SecondaryMap<ValueId, bool>,
    ) -> Dataflow {
        let mut values_by_owner = vec![vec![]; size];
        for (id, value) in &values {
            if is_live[id] {
                values_by_owner[value.owner as usize].push(id);
            }
        }
        Dataflow {
            pieces,
            last_step,
            readers: operands.reversed(|id| is_live[id]),
            values,
            operands,
            values_by_owner,
            is_live,
            first_remote_reads: FxHashMap::default(),
        }
    }

    /// Returns the same values with other operands. Those that lose all their readers are dead.
    pub(super) fn with_operands(self, operands: Lists<ValueId, ValueId>) -> Dataflow {
        Dataflow::new(
            self.size(),
            self.last_step,
            self.pieces,
            self.values,
            operands,
        )
    }

    /// Returns the part of the graph that some of its outputs depend on.
    ///
    /// `kept_block` gets the owner and the block of each output. It returns the block that the value
    /// has from now on, or `None` if it is no longer wanted.
    pub fn with_outputs(mut self, kept_block: impl Fn(u32, u32) -> Option<u32>) -> Dataflow {
        for value in self.values.values_mut() {
            if let Some(block) = value.output_block() {
                value.role = match kept_block(value.owner, block) {
                    Some(block) => Role::Output { block },
                    None => Role::Intermediate,
                };
            }
        }
        let size = self.size();
        Dataflow::new(
            size,
            self.last_step,
            self.pieces,
            self.values,
            self.operands,
        )
    }

    /// Unlike [`Dataflow::values`], this includes the dead ones.
    pub(super) fn all_ids(&self) -> impl Iterator<Item = ValueId> {
        self.values.keys()
    }

    /// Returns the number of ranks in the group.
    pub fn size(&self) -> usize {
        self.values_by_owner.len()
    }

    /// Returns the number of the band's last step.
    pub fn last_step(&self) -> u32 {
        self.last_step
    }

    pub fn pieces(&self) -> &Pieces {
        &self.pieces
    }

    /// Returns all values in the order of their ids.
    pub fn values(&self) -> impl Iterator<Item = ValueId> {
        self.values.keys().filter(|&id| self.is_live[id])
    }

    /// Returns the values of one rank in the order of their ids.
    pub fn values_of(&self, position: usize) -> &[ValueId] {
        &self.values_by_owner[position]
    }

    /// Returns the values that are folded, from left to right, to make this one. A copy has one
    /// operand, and an input has none. All are of the same piece, and of earlier steps.
    #[inline]
    pub fn operands(&self, id: ValueId) -> &[ValueId] {
        &self.operands[id]
    }

    /// Returns the values that have this one as an operand, in the order of their steps.
    #[inline]
    pub fn readers(&self, id: ValueId) -> &[ValueId] {
        &self.readers[id]
    }

    /// Returns the operands that another rank owns.
    #[inline]
    pub fn remote_operands(&self, id: ValueId) -> impl Iterator<Item = ValueId> {
        self.remote_among(id, self.operands(id))
    }

    /// Returns the readers that another rank owns, in the order of their steps.
    #[inline]
    pub fn remote_readers(&self, id: ValueId) -> impl DoubleEndedIterator<Item = ValueId> {
        self.remote_among(id, self.readers(id))
    }

    /// Returns the step in which another rank first reads an input.
    pub fn first_remote_read(&self, input: ValueId) -> Option<u32> {
        if let Some(&step) = self.first_remote_reads.get(&input) {
            return Some(step);
        }
        let reader = self.remote_readers(input).next()?;
        Some(self.values[reader].step)
    }

    #[inline]
    pub fn has_remote_operand(&self, id: ValueId) -> bool {
        self.remote_operands(id).next().is_some()
    }

    /// Returns the chunks of its block that a value covers.
    #[inline]
    pub fn chunks(&self, id: ValueId) -> Range<u64> {
        self.pieces.chunks(self.values[id].piece)
    }

    #[inline]
    fn remote_among(
        &self,
        id: ValueId,
        others: &[ValueId],
    ) -> impl DoubleEndedIterator<Item = ValueId> {
        let owner = self.values[id].owner;
        let is_remote = move |&other: &ValueId| self.values[other].owner != owner;
        others.iter().copied().filter(is_remote)
    }
}

impl Index<ValueId> for Dataflow {
    type Output = Value;

    #[inline]
    fn index(&self, id: ValueId) -> &Value {
        &self.values[id]
    }
}

impl Value {
    #[inline]
    pub fn is_input(&self) -> bool {
        matches!(self.role, Role::Input { .. })
    }

    #[inline]
    pub fn output_block(&self) -> Option<u32> {
        match self.role {
            Role::Output { block } => Some(block),
            Role::Input { .. } | Role::Intermediate => None,
        }
    }
}
