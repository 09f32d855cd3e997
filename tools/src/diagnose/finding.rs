//! What a diagnosis reports. These types are also its JSON.

use serde::Serialize;
use strum::Display;

#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub message: String,
    /// The hosts that it concerns, as the logs name them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<Vec<String>>,
    /// The measured time over that of the healthy runs, or over the predicted one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ratio: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub explanations: Vec<Explanation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_test: Option<&'static str>,
    /// The paths of the logs that show it.
    pub logs: Vec<String>,
}

/// Findings are listed in this order, which puts the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FindingKind {
    WrongValues,
    FailedPair,
    /// A run failed that was not on exactly two hosts, or whose hosts are not known.
    FailedRun,
    SlowHost,
    Partition,
    SlowPair,
    /// A run on more than two hosts was slow, and no smaller run shows why.
    SlowRun,
    BelowModel,
}

/// A fault under which the model gives the time that was measured.
#[derive(Debug, Serialize)]
pub struct Explanation {
    pub cause: Cause,
    pub message: String,
    /// What the finding's next test would show if this is the cause.
    pub sign: &'static str,
    /// The part of their bandwidth that the slow links have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub factor: Option<f64>,
    /// The number of ports that work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ports: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    OneSlowPort,
    FewerPorts,
    AllPortsSlow,
    SlowInsideHost,
    OneSlowGpu,
    AllGpusSlow,
}

impl Finding {
    pub(super) fn new(kind: FindingKind, message: String, logs: Vec<String>) -> Finding {
        Finding {
            kind,
            message,
            hosts: vec![],
            groups: vec![],
            ratio: None,
            explanations: vec![],
            next_test: None,
            logs,
        }
    }
}
