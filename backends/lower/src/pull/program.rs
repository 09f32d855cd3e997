//! What one rank does in one pass, on a CPU.

use cranelift_entity::entity_impl;
use kanga_ir::Content;
use smallvec::SmallVec;

use crate::waits::Wait;

/// A call runs its program once for each pass, and pass j covers tile j of every piece.
///
/// A fold whose tile is empty still waits and signals. A pass may reuse the slots of an earlier
/// one once all `readers` have finished that one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    /// Their steps never fall.
    pub folds: Vec<Fold>,
    pub slots: u32,
    /// How many of the folds only save a piece of input from being overwritten. If none does, the
    /// program is the same as for buffers that lie apart.
    pub spills: u32,
    /// The peers that read any of this rank's slots, in rising order.
    pub readers: Vec<u32>,
}

/// The one operation: wait, fold the operands from left to right, store the result in a slot, in
/// the output or in both, and then signal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fold {
    /// The schedule's step, counted from 1. Step 0 only stages input for peers.
    pub step: u32,
    /// Which piece of its block this works on.
    pub piece: u32,
    pub waits: SmallVec<[Wait; 2]>,
    pub operands: SmallVec<[Operand; 2]>,
    /// What its result holds, which says how wide that is.
    pub content: Content,
    /// This is never one of the operands.
    pub slot: Option<Slot>,
    /// The block of the output whose final value this is. In place, it can be the very memory of
    /// an operand.
    pub output: Option<u32>,
    /// Whether a peer waits for this step, and this is the step's last fold.
    pub signals: bool,
}

/// Room for one tile of one piece, in memory that peers can read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(pub u32);
entity_impl!(Slot, "s");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A block of this rank's own input.
    Input { block: u32 },
    Slot {
        owner: u32,
        slot: Slot,
        content: Content,
    },
}

/// What must be sent to a `peer` that cannot see this rank's memory: the news that `step` is
/// finished, and with it any slot that the step wrote and the peer reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Message {
    pub step: u32,
    pub peer: u32,
    pub slot: Option<Slot>,
}
