//! The contents of an `<algo>` element: GPUs, their thread blocks, and the steps of those.

use std::{fmt, ops::Range};

use cranelift_entity::{PrimaryMap, entity_impl};
use kanga_ir::{Kind, Op, Sizes};
use strum::{Display, EnumString, VariantNames};

use super::fault::Location;

pub struct Algo {
    pub location: Location,
    pub name: String,
    pub dialect: Dialect,
    pub collective: CollectiveName,
    pub op: Op,
    pub protocol: Protocol,
    pub sizes: Option<Sizes>,
    pub channels: u32,
    /// The number of chunks in the larger of a GPU's input and output: the file's `nchunksperloop`.
    pub chunks: u32,
    /// The placements that the file claims to be right for. There are one or two.
    pub placements: Vec<Placement>,
    pub gpus: Vec<Gpu>,
    pub thread_blocks: PrimaryMap<ThreadBlockId, ThreadBlock>,
    /// The steps of each thread block lie together, in their order.
    pub steps: PrimaryMap<StepId, Step>,
}

/// What the root element says of the runtimes that can load the file.
pub struct Dialect {
    /// Whether it lacks `outofplace`, which only Azure's runtime and RCCL know.
    pub is_microsofts: bool,
    /// The attributes that it lacks, among those that only those two require.
    pub missing_for_azure: Vec<&'static str>,
    /// Whether it has the spelling `reduce_scatter`, which those two refuse.
    pub has_microsofts_reduce_scatter: bool,
    /// Only Microsoft's runtime requires a `name`.
    pub has_name: bool,
}

/// The values of `coll`, in Microsoft's dialect and in that of Azure and RCCL.
#[derive(Clone, Copy, PartialEq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum CollectiveName {
    AllReduce,
    AllGather,
    #[strum(serialize = "reducescatter", to_string = "reduce_scatter")]
    ReduceScatter,
    AllToAll,
    Broadcast,
    Reduce,
    AllToAllV,
    Gather,
    Scatter,
    Send,
    Recv,
    Custom,
}

#[derive(Clone, Copy, PartialEq, Display, EnumString, VariantNames)]
pub enum Protocol {
    Simple,
    #[strum(to_string = "LL")]
    LowLatency,
    #[strum(to_string = "LL128")]
    LowLatency128,
}

/// Whether a caller's input and output share memory.
#[derive(Clone, Copy, PartialEq, Display)]
pub enum Placement {
    #[strum(to_string = "out of place")]
    OutOfPlace,
    #[strum(to_string = "in place")]
    InPlace,
}

pub struct Gpu {
    pub location: Location,
    /// The number of chunks that it declares for each [`Buffer`], in that type's order.
    pub declared_chunks: [u32; 3],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadBlockId(u32);
entity_impl!(ThreadBlockId);

/// A `<tb>` element. Messages call it a block, as MSCCL's users do.
pub struct ThreadBlock {
    pub line: u32,
    pub gpu: u32,
    /// Its `id` in the file, which counts within its GPU.
    pub number: u32,
    pub send_peer: Option<u32>,
    pub receive_peer: Option<u32>,
    pub channel: u32,
    /// The indices of its steps in [`Algo::steps`].
    pub step_range: Range<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId(u32);
entity_impl!(StepId);

pub struct Step {
    pub line: u32,
    pub thread_block: ThreadBlockId,
    /// Its `s` in the file. Only people go by that: MSCCL goes by a step's position.
    pub number: u32,
    pub action: Action,
    /// The first chunk that it reads, if its action has a source.
    pub source: Option<Slot>,
    /// The first chunk that it writes, if its action has a destination.
    pub destination: Option<Slot>,
    /// The number of chunks that it moves.
    pub count: u32,
    pub dependency: Option<Dependency>,
    /// Its `hasdep`: whether it tells the other thread blocks when it is over.
    pub signals: bool,
}

/// A step's `depid` and `deps`. They name a step of the same GPU that must be over first.
#[derive(Clone, Copy)]
pub struct Dependency {
    pub block_number: u32,
    pub position: u32,
}

/// The values of a step's `type`.
#[derive(Clone, Copy, PartialEq, Display, EnumString, VariantNames)]
pub enum Action {
    #[strum(to_string = "s")]
    Send,
    #[strum(to_string = "r")]
    Receive,
    #[strum(to_string = "rcs")]
    ReceiveCopySend,
    #[strum(to_string = "rrc")]
    ReceiveReduceCopy,
    #[strum(to_string = "rrcs")]
    ReceiveReduceCopySend,
    #[strum(to_string = "rrs")]
    ReceiveReduceSend,
    #[strum(to_string = "cpy")]
    Copy,
    /// This adds its source to what its destination holds.
    #[strum(to_string = "re")]
    Reduce,
    /// A step has room for one dependency, so any further ones are put on steps that do nothing.
    #[strum(to_string = "nop")]
    Nop,
}

#[derive(Clone, Copy, PartialEq, Display, EnumString, VariantNames)]
pub enum Buffer {
    #[strum(to_string = "i")]
    Input,
    #[strum(to_string = "o")]
    Output,
    #[strum(to_string = "s")]
    Scratch,
}

/// The place of one chunk, as a step names it.
#[derive(Clone, Copy, PartialEq)]
pub struct Slot {
    pub buffer: Buffer,
    pub offset: u32,
}

impl Algo {
    pub fn gpu_count(&self) -> u32 {
        self.gpus.len() as u32
    }

    pub fn thread_block_of(&self, step: StepId) -> &ThreadBlock {
        &self.thread_blocks[self.steps[step].thread_block]
    }

    pub fn gpu_of(&self, step: StepId) -> u32 {
        self.thread_block_of(step).gpu
    }

    /// Returns how many steps come before this one in its thread block.
    pub fn position_of(&self, step: StepId) -> u32 {
        step.0 - self.thread_block_of(step).step_range.start
    }

    pub fn previous_in_thread_block(&self, step: StepId) -> Option<StepId> {
        match self.position_of(step) {
            0 => None,
            _ => Some(StepId(step.0 - 1)),
        }
    }

    pub fn location_of(&self, step: StepId) -> Location {
        Location {
            line: self.steps[step].line,
            step: Some(self.steps[step].number),
            ..self.thread_block_of(step).location()
        }
    }
}

impl CollectiveName {
    /// Returns `None` if nothing defines the result, or if no kanga schedule could express it.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::AllReduce => Some(Kind::AllReduce),
            Self::AllGather => Some(Kind::AllGather),
            Self::ReduceScatter => Some(Kind::ReduceScatter),
            Self::AllToAll => Some(Kind::AllToAll),
            Self::Broadcast => Some(Kind::Broadcast),
            Self::Reduce => Some(Kind::Reduce),
            Self::AllToAllV
            | Self::Gather
            | Self::Scatter
            | Self::Send
            | Self::Recv
            | Self::Custom => None,
        }
    }
}

impl ThreadBlock {
    pub fn location(&self) -> Location {
        Location {
            line: self.line,
            gpu: Some(self.gpu),
            thread_block: Some(self.number),
            step: None,
        }
    }

    pub fn steps(&self) -> impl Iterator<Item = StepId> + Clone + use<> {
        self.step_range.clone().map(StepId)
    }

    pub fn has_peer(&self) -> bool {
        self.send_peer.is_some() || self.receive_peer.is_some()
    }
}

impl Step {
    /// Returns its source and its destination, as far as its action has them.
    pub fn slots(&self) -> impl Iterator<Item = Slot> + use<> {
        [self.source, self.destination].into_iter().flatten()
    }

    /// Whether a loader notices that this slot's offset has wrapped around in its 16 bits. It
    /// refuses what has become less than -1, but does not look at the offsets of an `rrc`.
    pub fn is_refused_for(&self, slot: Slot) -> bool {
        (slot.offset as i16) < -1 && self.action != Action::ReceiveReduceCopy
    }
}

impl Action {
    pub fn sends(self) -> bool {
        matches!(
            self,
            Self::Send
                | Self::ReceiveCopySend
                | Self::ReceiveReduceCopySend
                | Self::ReceiveReduceSend
        )
    }

    pub fn receives(self) -> bool {
        !matches!(self, Self::Send | Self::Copy | Self::Reduce | Self::Nop)
    }

    pub fn has_source(self) -> bool {
        !matches!(self, Self::Receive | Self::ReceiveCopySend | Self::Nop)
    }

    pub fn has_destination(self) -> bool {
        !matches!(self, Self::Send | Self::ReceiveReduceSend | Self::Nop)
    }
}

impl Slot {
    /// Returns the slot that lies so many chunks further on in the same buffer.
    pub fn plus(self, chunks: u32) -> Slot {
        Slot {
            offset: self.offset + chunks,
            ..self
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}[{}]", self.buffer, self.offset)
    }
}
