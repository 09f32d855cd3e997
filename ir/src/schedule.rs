//! A whole schedule, as a file holds it.

use crate::{Collective, Step, Topology, units::Bytes};

/// Of both the JSON file and the listing.
pub const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub ranks: u32,
    /// Without one, a schedule is proved for its data alone and cannot be priced.
    pub topology: Option<Topology>,
    pub collectives: Vec<Collective>,
}

/// How a collective is carried out for calls up to some size.
#[derive(Clone, Debug, PartialEq)]
pub struct Band {
    /// `None` in the last band.
    pub max_bytes: Option<Bytes>,
    /// A label for people. Nothing depends on it.
    pub algorithm: String,
    /// Chunks per block.
    pub chunks: u64,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ReadError {
    #[error("this is neither a kanga schedule file nor a listing")]
    NotASchedule,
    #[error("the schedule has format version {0}, and this kanga reads version {FORMAT_VERSION}: upgrade kanga")]
    NewerVersion(u64),
    #[error("the schedule requires {0:?}, which this kanga does not have: upgrade kanga")]
    Requires(String),
    #[error("the file is cut short: it ends in line {line}, before the schedule does")]
    Truncated { line: usize },
    #[error("line {line}{}: {message}", column.map_or(String::new(), |column| format!(", column {column}")))]
    Malformed { line: usize, column: Option<usize>, message: String },
    #[error("the schedule's topology is wrong: {0}")]
    Topology(String),
}

impl Band {
    pub fn instruction_count(&self) -> u64 {
        self.steps.iter().map(|step| step.len() as u64).sum()
    }

    pub fn source_count(&self) -> u64 {
        self.steps.iter().map(|step| step.source_count() as u64).sum()
    }
}
