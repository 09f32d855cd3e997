//! An explanation as data. This is also the form of `kanga explain --json`.

use kanga_ir::{DType, Kind, units::Bytes};
use serde::Serialize;

use super::MachineReport;
use crate::{Algorithm, Id, Level, Metaring, Pattern};

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub ranks: u32,
    pub machine: MachineReport,
    pub collectives: Vec<CollectiveReport>,
}

#[derive(Debug, Serialize)]
pub struct CollectiveReport {
    pub name: String,
    pub kind: Kind,
    pub dtype: DType,
    pub groups: usize,
    pub bands: Vec<BandReport>,
    #[serde(skip)]
    pub headline: String,
}

#[derive(Debug, Serialize)]
pub struct BandReport {
    pub size: Bytes,
    pub max_bytes: Option<Bytes>,
    pub chosen: Algorithm,
    /// Counted from 1, if the cascade chose.
    pub rung: Option<usize>,
    pub why: String,
    pub steps: usize,
    pub channels: usize,
    pub slices: usize,
    pub chunks: u64,
    pub instructions: u64,
    #[serde(flatten)]
    pub time: Time,
    pub bound_us: f64,
    /// The cut or the path. `None` if nothing needs to move.
    pub bound_set_by: Option<String>,
    /// The bound as a part of the time.
    pub percent_of_bound: f64,
    /// Sent by the rank that sends the most.
    pub bytes_per_rank: f64,
    /// Bytes per second. `None` if the collective takes no time.
    pub bus_bandwidth: Option<f64>,
    pub busiest_link: Option<BusiestLink>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StageReport>,
    /// For `planned`: the rules that lead to its stages, and how many rotations of those run at once.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub derivation: Vec<&'static str>,
    pub tracks: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub any_order: Option<AnyOrder>,
    pub cheapest: Cheapest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cliff: Option<CliffReport>,
    pub candidates: Vec<Candidate>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Time {
    pub time_us: f64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

#[derive(Debug, Serialize)]
pub struct BusiestLink {
    pub link: String,
    pub busy_us: f64,
}

/// Its steps and time are those of one slice of the whole size.
#[derive(Debug, Serialize)]
pub struct StageReport {
    pub collective: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<Level>,
    /// Its groups, in words.
    pub place: String,
    pub algorithm: Algorithm,
    pub pattern: Option<Pattern>,
    pub groups: usize,
    pub size: Bytes,
    pub channels: usize,
    pub steps: usize,
    pub time_us: f64,
}

/// What would serve if the order were not fixed.
#[derive(Debug, Serialize)]
pub struct AnyOrder {
    pub algorithm: Algorithm,
    pub time_us: f64,
}

#[derive(Debug, Serialize)]
pub struct Cheapest {
    pub algorithm: Algorithm,
    pub saves_us: f64,
}

#[derive(Debug, Serialize)]
pub struct CliffReport {
    pub size: Bytes,
    pub setting: String,
    pub gives: String,
    pub times_faster: f64,
}

#[derive(Debug, Serialize)]
pub struct Candidate {
    pub algorithm: Algorithm,
    pub id: Option<Id>,
    pub pattern: Option<Pattern>,
    pub metaring: Option<Metaring>,
    pub legal: bool,
    #[serde(flatten)]
    pub time: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<usize>,
    /// The kind of reason, as one word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}
