//! Why a group could not form or a call failed. Ranks are named by their position in the group.

use std::{io, time::Duration};

use kanga_ir::{DType, Kind, Order};
use kanga_lower::TooLarge;
use kanga_support::{
    ErrorKind,
    figures::{counted, grouped},
};
use serde::{Deserialize, Serialize};

use crate::{
    operation::{ElementType, Operator},
    signature::Signature,
};

/// The most ranks on one host. In every call, each of them looks at every other.
pub const MAX_MEMBERS: usize = 4096;

/// This follows the time in a message about a call that timed out.
const LIMIT: &str = ", which is the timeout of this group";

/// An error in the form in which it travels to other ranks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PeerError {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    // Forming a group, and loading schedules.
    #[error("there is no {what} {index}: {what}s are numbered from 0, and there are {count}")]
    NoSuch {
        what: &'static str,
        index: usize,
        count: usize,
    },
    #[error(
        "a group on one host has 1 to {} ranks, not {}",
        grouped(MAX_MEMBERS as u64),
        grouped(*ranks as u64)
    )]
    GroupSize { ranks: usize },
    #[error("cannot form the group: {0}")]
    Rendezvous(String),
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    #[error(
        "the schedule is for a group of {}, and this one has {actual}",
        counted(*ranks as u64, "rank")
    )]
    WrongSize { ranks: usize, actual: usize },
    #[error(
        "the schedule keeps {} pieces at one rank, and there is room for {}: \
         use fewer slices or channels",
        grouped(*slots as u64),
        grouped(*limit as u64)
    )]
    TooManySlots { slots: usize, limit: usize },
    #[error("no schedule is loaded for {call}, and {cause}")]
    NoSchedule { call: String, cause: String },
    #[error(
        "the communicator asks for order = {asked}, but the schedule for {call} has \
         order = {proved}: compile it with order = {asked}"
    )]
    WrongOrder {
        call: String,
        asked: Order,
        proved: Order,
    },
    #[error(
        "the ranks of the loaded all_reduce fold in different orders, so a {operator} of {element} \
         could give them different bits: load another schedule, or declare `ranks_may_differ`"
    )]
    OrdersDiffer {
        operator: Operator,
        element: ElementType,
    },

    // The system.
    #[error("position {position} cannot {action}: {cause}")]
    System {
        position: usize,
        action: &'static str,
        cause: String,
    },
    #[error("{0}")]
    Mpi(String),
    #[error("the system refused {} MiB of memory", grouped(bytes.div_ceil(1 << 20)))]
    Allocation { bytes: u64 },

    // The arguments of one rank.
    #[error("position {position} passed {given} elements to a collective of {expected}")]
    WrongType {
        position: usize,
        given: DType,
        expected: DType,
    },
    #[error("position {position}'s call is refused: there is no {operator} of {element}")]
    NoSuchReduction {
        position: usize,
        operator: Operator,
        element: ElementType,
    },
    #[error("position {position}'s {buffer} has length {given}, and this {kind} needs {expected}")]
    WrongLength {
        position: usize,
        kind: Kind,
        buffer: &'static str,
        given: usize,
        expected: usize,
    },
    #[error(
        "position {position}'s {buffer} has length {given}, \
         which this {kind} cannot cut into {blocks} equal blocks"
    )]
    Indivisible {
        position: usize,
        kind: Kind,
        buffer: &'static str,
        given: usize,
        blocks: usize,
    },
    #[error("position {position} {role} in two pairs of the permute")]
    RepeatedPair { position: usize, role: &'static str },
    #[error("position {position}'s {cause}")]
    BadBuffer {
        position: usize,
        cause: &'static str,
    },
    #[error("position {position}'s call is refused: {cause}")]
    Refused { position: usize, cause: String },
    #[error("counts for each peer are for all_to_all_v, and this collective is {kind}")]
    FixedCounts { kind: Kind },
    #[error(
        "the group has {}, so it needs as many inputs, not {given}",
        counted(*ranks as u64, "rank")
    )]
    WrongInputCount { given: usize, ranks: usize },

    // The peers.
    #[error(
        "the ranks disagree: position {} calls {}, but position {} calls {}",
        first.0, first.1, second.0, second.1
    )]
    Disagreement {
        first: (usize, Signature),
        second: (usize, Signature),
    },
    #[error(
        "position {sender} sends {} to position {receiver}, which expects {}",
        counted(*sent as u64, "element"),
        grouped(*expected as u64)
    )]
    CountsDiffer {
        sender: usize,
        sent: usize,
        receiver: usize,
        expected: usize,
    },
    #[error("position {position} dropped its communicator without making this call")]
    Dropped { position: usize },
    #[error("position {position} was interrupted while it waited")]
    Interrupted { position: usize },
    #[error("position {position} panicked")]
    Panicked { position: usize },
    #[error("the process of position {position} has died")]
    Died { position: usize },
    #[error("the connection to position {position} is lost: {cause}")]
    ConnectionLost { position: usize, cause: String },
    #[error("position {position} has left this call to another library")]
    Withdrawn { position: usize },
    #[error("position {position} sent a message that this release of kanga cannot read")]
    Garbled { position: usize },
    #[error("{}", .0.message)]
    Relayed(PeerError),

    // Timeouts.
    #[error("timed out: position {position} did not join the group within {timeout:?}{advice}")]
    NotJoined {
        position: usize,
        timeout: Duration,
        advice: String,
    },
    #[error("timed out: position {position} did not make this call within {timeout:?}{LIMIT}")]
    Absent { position: usize, timeout: Duration },
    #[error(
        "timed out: position {position} made this call, but has kept a peer waiting for {timeout:?}{LIMIT}"
    )]
    Stalled { position: usize, timeout: Duration },
    #[error(
        "timed out: position {position} on another host has not answered within {timeout:?}{LIMIT}"
    )]
    Silent { position: usize, timeout: Duration },

    #[error("kanga panicked, which is a fault in it")]
    Bug,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Error::NoSuch { .. }
            | Error::GroupSize { .. }
            | Error::WrongType { .. }
            | Error::NoSuchReduction { .. }
            | Error::WrongLength { .. }
            | Error::Indivisible { .. }
            | Error::RepeatedPair { .. }
            | Error::BadBuffer { .. }
            | Error::Refused { .. }
            | Error::FixedCounts { .. }
            | Error::WrongInputCount { .. } => ErrorKind::InvalidArgument,
            Error::TooLarge(
                TooLarge::Operands(_) | TooLarge::Share { .. } | TooLarge::Intervals,
            )
            | Error::WrongSize { .. }
            | Error::TooManySlots { .. }
            | Error::WrongOrder { .. }
            | Error::OrdersDiffer { .. }
            | Error::NoSchedule { .. } => ErrorKind::Schedule,
            Error::Rendezvous(_) => ErrorKind::Connect,
            Error::System { .. } | Error::Mpi(_) => ErrorKind::System,
            Error::TooLarge(TooLarge::Memory(_)) | Error::Allocation { .. } => {
                ErrorKind::OutOfMemory
            }
            Error::Disagreement { .. } | Error::CountsDiffer { .. } => ErrorKind::Mismatch,
            Error::Dropped { .. }
            | Error::Panicked { .. }
            | Error::Died { .. }
            | Error::ConnectionLost { .. } => ErrorKind::PeerLost,
            Error::Interrupted { .. } | Error::Withdrawn { .. } => ErrorKind::Interrupted,
            Error::NotJoined { .. }
            | Error::Absent { .. }
            | Error::Stalled { .. }
            | Error::Silent { .. } => ErrorKind::TimedOut,
            Error::Garbled { .. } | Error::Bug => ErrorKind::Internal,
            Error::Relayed(error) => error.kind,
        }
    }

    pub fn for_peers(&self) -> PeerError {
        PeerError {
            kind: self.kind(),
            message: self.to_string(),
        }
    }

    /// Returns a function that says what the rank at `position` was doing when the system refused.
    pub(crate) fn cannot(position: usize, action: &'static str) -> impl Fn(io::Error) -> Error {
        move |error| Error::System {
            position,
            action,
            cause: error.to_string(),
        }
    }

    pub fn check_index(what: &'static str, index: usize, count: usize) -> Result<(), Error> {
        if index < count {
            Ok(())
        } else {
            Err(Error::NoSuch { what, index, count })
        }
    }

    /// Compares the calls of two ranks, each given with its position. Both get the same error.
    #[inline]
    pub(crate) fn check_same_call(
        ours: (usize, Signature),
        theirs: (usize, Signature),
    ) -> Result<(), Error> {
        if ours.1.agrees_with(theirs.1) {
            return Ok(());
        }
        let (first, second) = if ours.0 < theirs.0 {
            (ours, theirs)
        } else {
            (theirs, ours)
        };
        Err(Error::Disagreement { first, second })
    }
}
