//! Says why a schedule is wrong, and where.

use std::fmt;

use kanga_support::{figures::grouped, text::word};

use crate::{Band, Collective, Instruction, Place, Rank};

/// A fault quotes at most this many characters of its instruction, which can have a million
/// sources.
const MAX_QUOTED_LENGTH: usize = 160;
const ELLIPSIS: &str = " ...";

/// The first thing that the prover found wrong with a schedule.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The collective and the band, as people name them. It is empty for a fault of the whole file.
    pub subject: String,
    /// The number of the step, counted from 1. For a wrong output, it is the step that last wrote
    /// that output, or else the last step.
    pub step: Option<usize>,
    /// The instruction at fault, as a listing writes it.
    pub instruction: Option<String>,
    pub problem: Box<Problem>,
}

/// What is wrong. A contribution is named by the rank whose input it is.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Problem {
    /// The schedule breaks a rule that can be checked without running it.
    #[error("{0}")]
    Invalid(String),

    #[error(
        "the schedule has {} {what}, over the limit of {}: raise it with --max-sources",
        grouped(*count),
        grouped(*limit)
    )]
    TooLarge {
        what: &'static str,
        count: u64,
        limit: u64,
    },

    #[error(
        "{to} reads chunk {chunk} from {from}, but the topology has no route from {from} to {to}"
    )]
    NoRoute { from: Rank, to: Rank, chunk: u64 },

    #[error(
        "{reader} reads chunk {chunk} of {place}, which does not hold it yet{}",
        describe_loss(*lost)
    )]
    Unwritten {
        reader: Rank,
        place: Place,
        chunk: u64,
        /// A contribution that an output goes without, if one was found.
        lost: Option<Rank>,
    },

    /// An instruction writes to an output a chunk that the collective does not put there.
    #[error(
        "{place} has no place for chunk {chunk}, with the contribution of {contribution}: \
         use a temporary"
    )]
    NoPlace {
        place: Place,
        chunk: u64,
        contribution: Rank,
    },

    #[error(
        "{place} is written twice in one step at chunk {chunk}, \
         with the contribution of {contribution}"
    )]
    WrittenTwice {
        place: Place,
        chunk: u64,
        contribution: Rank,
    },

    #[error("{place} counts the contribution of {contribution} to chunk {chunk} twice")]
    Doubled {
        place: Place,
        chunk: u64,
        contribution: Rank,
    },

    #[error(
        "{place} ends without the contribution of {contribution} to chunk {chunk}, {}",
        describe_last_move(*last_move)
    )]
    Missing {
        place: Place,
        chunk: u64,
        contribution: Rank,
        last_move: Option<LastMove>,
    },

    #[error("{0}: sum in one order, or declare `ranks_may_differ`")]
    Disagree(Disagreement),

    #[error(
        "the order is fixed, but chunk {chunk} of {place} is not one fold over all contributions \
         in their order"
    )]
    OutOfOrder { place: Place, chunk: u64 },

    #[error(
        "the order is tree, but chunk {chunk} of {place} is not the pairwise sum of the \
         contributions, with two sources to each addition"
    )]
    NotPairwise { place: Place, chunk: u64 },
}

/// Two ranks whose outputs hold the same contributions to a chunk, but as different expressions.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error(
    "{rank} and {other} fold the contributions to chunk {chunk} in different orders, \
     so their bits can differ"
)]
pub struct Disagreement {
    pub rank: Rank,
    pub other: Rank,
    pub chunk: u64,
}

/// Says how far a missing contribution got.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LastMove {
    /// The number of the step, counted from 1.
    pub step: usize,
    pub to: Place,
}

fn describe_loss(lost: Option<Rank>) -> String {
    match lost {
        Some(rank) => format!(", so the contribution of {rank} is lost"),
        None => String::new(),
    }
}

fn describe_last_move(last_move: Option<LastMove>) -> String {
    match last_move {
        Some(LastMove { step, to }) => format!("which last moves in step {step}, to {to}"),
        None => "which nothing reads".into(),
    }
}

/// Names an instruction by the index of its step in the band, and by its own index in that step.
#[derive(Clone, Copy)]
pub(super) struct InstructionId {
    pub step: u32,
    pub index: u32,
}

impl InstructionId {
    pub fn look_up(self, band: &Band) -> Instruction<'_> {
        band.steps[self.step as usize].get(self.index as usize)
    }

    /// Returns the number that a listing gives the step.
    pub fn step_number(self) -> usize {
        self.step as usize + 1
    }
}

impl Fault {
    pub(super) fn of_file(problem: Problem) -> Fault {
        Fault {
            subject: String::new(),
            step: None,
            instruction: None,
            problem: Box::new(problem),
        }
    }

    pub(super) fn of_collective(collective: &Collective, problem: Problem) -> Fault {
        Fault {
            subject: word(&collective.name).into_owned(),
            ..Fault::of_file(problem)
        }
    }

    pub(super) fn of_band(collective: &Collective, band: &Band, problem: Problem) -> Fault {
        let name = word(&collective.name);
        let algorithm = word(&band.algorithm);
        let subject = match band.max_bytes {
            Some(max) => format!("{name} ({algorithm}, up to {max})"),
            None if collective.bands.len() > 1 => format!("{name} ({algorithm}, largest sizes)"),
            None => format!("{name} ({algorithm})"),
        };
        Fault {
            subject,
            ..Fault::of_file(problem)
        }
    }

    pub(super) fn of_instruction(
        collective: &Collective,
        band: &Band,
        id: InstructionId,
        problem: Problem,
    ) -> Fault {
        let mut quoted = id.look_up(band).to_string();
        if quoted.len() > MAX_QUOTED_LENGTH {
            quoted.replace_range(MAX_QUOTED_LENGTH - ELLIPSIS.len().., ELLIPSIS);
        }
        Fault {
            step: Some(id.step_number()),
            instruction: Some(quoted),
            ..Fault::of_band(collective, band, problem)
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.step {
            Some(step) => write!(f, "{}, step {step}: ", self.subject)?,
            None if self.subject.is_empty() => {}
            None => write!(f, "{}: ", self.subject)?,
        }
        write!(f, "{}", self.problem)?;
        if let Some(instruction) = &self.instruction {
            write!(f, "\n    {instruction}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Fault {}
