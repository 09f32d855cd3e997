//! An explanation as data. This is also the form of `kanga explain --json`.

use kanga_ir::{Accumulate, DType, Kind, Order, Protocol, topology::Scope, units::Bytes};
use serde::Serialize;

use crate::{
    Algorithm, LayoutAxis, Level,
    algorithms::spec::{Metaring, Pattern},
    nccl,
};

#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub ranks: u32,
    /// This is there if any collective says how often it is called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<JobReport>,
    pub machine: MachineReport,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub layout: Vec<LayoutAxis>,
    pub collectives: Vec<CollectiveReport>,
}

/// What one step of a job spends on its collectives, if no two calls overlap.
#[derive(Clone, Debug, Serialize)]
pub struct JobReport {
    pub total_us: f64,
    pub bound_us: f64,
    /// This is what stock NCCL is expected to take for all calls, if it runs on this machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nccl_us: Option<f64>,
    pub collectives: Vec<JobEntry>,
}

/// Its times are those of one call.
#[derive(Clone, Debug, Serialize)]
pub struct JobEntry {
    #[serde(flatten)]
    pub price: CallPrice,
    pub percent_of_total: f64,
    pub bound_us: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nccl_us: Option<f64>,
}

/// One call of a collective, at the largest size that it declares.
#[derive(Clone, Debug, Serialize)]
pub struct CallPrice {
    pub name: String,
    pub chosen: Algorithm,
    pub calls: u32,
    pub size: Bytes,
    #[serde(flatten)]
    pub time: Time,
}

impl CallPrice {
    /// Returns the time of all its calls in one step of the job.
    pub fn total_us(&self) -> f64 {
        f64::from(self.calls) * self.time.time_us
    }

    /// Returns the time of all calls of all these collectives, one after the other.
    pub fn total_us_of<'a>(prices: impl IntoIterator<Item = &'a CallPrice>) -> f64 {
        rounded(prices.into_iter().map(CallPrice::total_us).sum())
    }
}

/// Its bandwidths are in bytes per second, and leave the faults out.
#[derive(Clone, Debug, Serialize)]
pub struct MachineReport {
    pub name: String,
    pub chips: u32,
    pub nodes: u32,
    pub absent: u32,
    pub startup_us: f64,
    pub launch_us: f64,
    pub axes: Vec<AxisReport>,
    /// This much can go from the best chip to the others of its node.
    pub chip_bandwidth: f64,
    /// This much can go from a node to other nodes.
    pub node_bandwidth: f64,
    pub faults: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct AxisReport {
    pub name: String,
    pub scope: Scope,
    pub size: u32,
    pub wiring: String,
    /// This much can leave the best rank or chip on this axis. For a spine, it is one uplink's.
    pub bandwidth: f64,
    /// Whether chips share the ports that have this bandwidth.
    pub shares_ports: bool,
    pub latency_us: f64,
    pub remarks: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CollectiveReport {
    pub name: String,
    pub kind: Kind,
    pub dtype: DType,
    #[serde(skip_serializing_if = "is_default")]
    pub order: Order,
    #[serde(skip_serializing_if = "is_default")]
    pub accumulate: Accumulate,
    /// The type of partial sums, if it is wider than `dtype`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial_sums: Option<String>,
    pub groups: usize,
    pub calls: u32,
    /// For an `all_to_all_v`, this says in a sentence which counts its prices assume.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<String>,
    pub bands: Vec<BandReport>,
    #[serde(skip)]
    pub headline: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct BandReport {
    pub size: Bytes,
    pub max_bytes: Option<Bytes>,
    /// This is kanga's choice, even if the band is that of a stored schedule.
    #[serde(skip)]
    pub chosen: Algorithm,
    /// This names the band's own algorithm.
    #[serde(rename = "chosen")]
    pub label: String,
    /// For a band of a stored schedule, this is what kanga would choose in its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Alternative>,
    /// If the cascade chose, this is the rung that it took, counted from 1.
    pub rung: Option<usize>,
    pub why: String,
    pub protocol: Protocol,
    pub steps: usize,
    /// A stored schedule does not say how many channels and slices it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channels: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slices: Option<usize>,
    pub chunks: u64,
    pub instructions: u64,
    /// For a target that launches kernels, these are the kernels and the groups of messages that one
    /// rank enqueues for one call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launches: Option<u64>,
    /// That target moves messages over these axes, although they lie within one pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pod_axes_with_messages: Vec<String>,
    #[serde(flatten)]
    pub time: Time,
    pub bound_us: f64,
    /// This describes the cut or the path. It is `None` if nothing needs to move.
    pub bound_set_by: Option<String>,
    /// This says what a real machine must be like for the bound to hold.
    pub bound_assumes: String,
    /// This is the bound as a part of the time.
    pub percent_of_bound: f64,
    /// These are the bytes of the rank that sends the most.
    pub bytes_per_rank: f64,
    /// It is in bytes per second, or `None` if the collective takes no time.
    pub bus_bandwidth: Option<f64>,
    pub busiest_link: Option<BusiestLink>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StageReport>,
    /// These are the rules that led `planned` to its stages.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub derivation: Vec<&'static str>,
    /// This many rotations of the stages run at once.
    pub tracks: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub any_order: Option<Alternative>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_accumulator: Option<Alternative>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nccl: Option<NcclReport>,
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

#[derive(Clone, Debug, Serialize)]
pub struct BusiestLink {
    pub link: String,
    pub busy_us: f64,
}

/// Its steps and time are those of one slice of the whole size.
#[derive(Clone, Debug, Serialize)]
pub struct StageReport {
    pub collective: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<Level>,
    /// This describes its groups in words.
    pub place: String,
    pub algorithm: Algorithm,
    pub pattern: Option<Pattern>,
    pub groups: usize,
    pub size: Bytes,
    pub channels: usize,
    pub steps: usize,
    pub time_us: f64,
}

/// What would serve without the collective's order, without its accumulator, or by default.
#[derive(Clone, Debug, Serialize)]
pub struct Alternative {
    pub algorithm: Algorithm,
    pub time_us: f64,
}

/// What stock NCCL is expected to pick and take.
#[derive(Clone, Debug, Serialize)]
pub struct NcclReport {
    pub algorithm: nccl::Algorithm,
    pub protocol: Protocol,
    pub time_us: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Cheapest {
    pub algorithm: Algorithm,
    pub saves_us: f64,
    /// Whether it takes `select = cost` to get that schedule.
    pub needs_select_cost: bool,
    /// Whether all that `select = cost` tries was tried. On a large machine that takes too long.
    pub searched: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct CliffReport {
    pub size: Bytes,
    pub setting: String,
    pub gives: String,
    pub times_faster: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Candidate {
    pub algorithm: Algorithm,
    pub id: Option<u8>,
    pub pattern: Option<Pattern>,
    pub metaring: Option<Metaring>,
    pub legal: bool,
    #[serde(flatten)]
    pub time: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<usize>,
    /// This is the kind of reason, as one word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether it is legal, or some setting would make it so.
    #[serde(skip)]
    pub could_apply: bool,
}

pub(super) fn microseconds(seconds: f64) -> f64 {
    rounded(seconds * 1e6)
}

/// Rounds to ten digits, which hides the noise of adding floats.
pub(super) fn rounded(value: f64) -> f64 {
    format!("{value:.9e}").parse().unwrap_or(value)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
