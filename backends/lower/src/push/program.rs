//! What one rank does in one pass, on a GPU.
//!
//! The order of the fields and variants here is that of the binary encoding. A change to it needs
//! a new `ENCODING_VERSION`, and the same change in `backends/cuda/runtime/program.h`.

use std::ops::Range;

use serde::Serialize;
use smallvec::SmallVec;

use crate::waits::Wait;

/// A program has no type, operator or count, so one serves every call of its band.
///
/// A call runs its program once for each **round**, and a round covers one stretch of every piece.
/// The kernel of a stage goes through that stretch in **passes**, each over one tile.
///
/// A program names three kinds of memory:
///
/// - A **slot** holds a tile. It is written by its owner or by a peer, and is guarded by waits and
///   signals.
/// - A **cell** takes the place of a peer's slot under the protocols ll and ll128. It carries
///   flags beside its data and is written once in a pass, so they skip all waits and signals.
/// - A **staging buffer** holds a whole stretch of a value that outlives its kernel, because it is
///   a message or because a later stage reads it. Only its own rank touches it.
///
/// A pass may reuse the slots and cells of an earlier one once all `peers` have finished that one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Program {
    /// The ranks that this one writes to or is written by, in rising order.
    pub peers: Vec<u32>,
    /// All ranks of a group have the same number. Without a network, that is one.
    pub stages: Vec<Stage>,
}

/// One kernel, and the messages that move together after it and before the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Stage {
    pub folds: Vec<Fold>,
    /// Two ranks list the messages between them in the same order.
    pub sends: Vec<Send>,
    pub receives: Vec<Receive>,
}

/// The one operation: wait, fold the operands from left to right, store the result in every
/// target, and then signal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fold {
    /// The schedule's step, counted from 1. Step 0 only stages input for peers.
    pub step: u32,
    /// The chunks of a block that it works on.
    pub chunks: Range<u32>,
    pub waits: SmallVec<[Wait; 2]>,
    pub operands: SmallVec<[Operand; 2]>,
    /// The indices of the operands that are partial sums, which some calls keep in a wider type.
    pub partial_operands: SmallVec<[u32; 2]>,
    /// Whether what it stores is a partial sum.
    pub is_partial_sum: bool,
    /// The output comes last, because an average is divided on its way there and nowhere else.
    pub targets: SmallVec<[Target; 2]>,
    /// The peers that are told that this step is finished.
    pub signals: SmallVec<[u32; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Operand {
    Input {
        block: u32,
    },
    /// A slot that this rank wrote itself.
    Local {
        slot: u32,
    },
    /// A slot of this rank, or under ll and ll128 a cell, that `peer` wrote.
    FromPeer {
        peer: u32,
        slot: u32,
        cell: u32,
    },
    /// A message that has arrived, or a value that an earlier kernel has kept.
    Staging {
        buffer: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Target {
    Output {
        block: u32,
    },
    /// A slot that only this rank reads.
    Local {
        slot: u32,
    },
    /// A slot of `peer`, or under ll and ll128 a cell.
    ToPeer {
        peer: u32,
        slot: u32,
        cell: u32,
    },
    /// A message that will be sent after this kernel, or a value that is kept for a later one.
    Staging {
        buffer: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Send {
    pub receiver: u32,
    pub buffer: u32,
    pub chunks: Range<u32>,
    pub is_partial_sum: bool,
    /// With this, a GPU that runs all the ranks can make the message a plain copy.
    pub receivers_buffer: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Receive {
    pub sender: u32,
    pub buffer: u32,
    pub chunks: Range<u32>,
    pub is_partial_sum: bool,
}
