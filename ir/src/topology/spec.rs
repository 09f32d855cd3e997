//! A machine as it is written down, before it is checked. This is also the `topology` of a JSON file.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::terms::{Generation, Terms};
use crate::{
    Rank,
    kinds::keyword_enums,
    units::{Bandwidth, Latency},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TopologySpec {
    pub name: String,
    /// The time that every call takes before anything moves.
    #[serde(
        rename = "startup_ps",
        default,
        skip_serializing_if = "Latency::is_zero"
    )]
    pub startup: Latency,
    /// No call takes less than this, because the host needs as long to launch it.
    #[serde(
        rename = "launch_ps",
        default,
        skip_serializing_if = "Latency::is_zero"
    )]
    pub launch: Latency,
    /// If NCCL runs on this machine, this is the generation of its GPUs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nccl: Option<Generation>,
    /// The innermost axis comes first, and varies fastest as ranks are numbered.
    pub axes: Vec<Axis>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<Fault>,
}

keyword_enums! {
    /// The levels of a machine, from the inside out.
    pub enum Scope {
        Chip,
        Node,
        Pod,
        Cluster,
    }
}

/// One level of wiring, which is repeated at every position of the other axes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub name: String,
    pub scope: Scope,
    pub size: u32,
    #[serde(flatten)]
    pub wiring: Wiring,
    /// The bandwidth of one link or port, in one direction. It is zero for a graph, whose links
    /// each have their own, and for a spine whose uplinks take theirs from the ports below.
    #[serde(rename = "bytes_per_second")]
    pub bandwidth: Bandwidth,
    /// The latency of a whole hop. A spine's comes on top of its switch's.
    #[serde(rename = "latency_ps")]
    pub latency: Latency,
    /// Whether a chip forwards between links of this axis and of others like it.
    pub routed: bool,
    /// Whether its GPUs can reach each other's memory.
    pub peer: bool,
    #[serde(flatten)]
    pub terms: Terms,
}

impl Axis {
    /// Makes an axis that has no bandwidth or latency yet, and otherwise the language's defaults.
    pub fn new(name: &str, scope: Scope, size: u32, wiring: Wiring) -> Axis {
        Axis {
            name: name.into(),
            scope,
            size,
            routed: is_routed_by_default(&wiring),
            wiring,
            bandwidth: Bandwidth(0),
            latency: Latency(0),
            peer: true,
            terms: Terms::default(),
        }
    }
}

/// Whether an axis with this wiring is `routed` when its source does not say.
pub fn is_routed_by_default(wiring: &Wiring) -> bool {
    matches!(wiring, Wiring::Ring | Wiring::Line)
}

#[derive(Clone, Debug, PartialEq, Display, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
#[serde(tag = "wiring", rename_all = "snake_case")]
pub enum Wiring {
    Switch {
        /// The number of ports on each node. Without it, each chip has one.
        ports: Option<u32>,
        /// Whether port k of a node reaches only port k of the other nodes.
        rails: bool,
    },
    /// It joins copies of the last switch or spine before it, by one uplink from each.
    Spine {
        /// The total bandwidth of a switch's ports, divided by that of its uplink. If the axis has
        /// a bandwidth of its own, a topology works this out from that.
        oversubscription: f64,
    },
    /// Every pair has a link of its own.
    Full,
    Ring,
    Line,
    /// The vertices below the axis's size are its coordinates, and vertex `size + i` is
    /// `switches[i]`.
    Graph {
        switches: Vec<String>,
        edges: Vec<Edge>,
    },
}

impl Wiring {
    pub fn is_switched(&self) -> bool {
        matches!(self, Wiring::Switch { .. } | Wiring::Spine { .. })
    }
}

/// One or more parallel links between two vertices of a graph. The bandwidth is that of each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub from: u32,
    pub to: u32,
    pub one_way: bool,
    pub links: u32,
    #[serde(rename = "bytes_per_second")]
    pub bandwidth: Bandwidth,
    #[serde(rename = "latency_ps")]
    pub latency: Latency,
}

impl Edge {
    /// Returns the sender and the receiver for each way in which the edge carries data.
    pub fn directions(&self) -> impl Iterator<Item = (u32, u32)> {
        let both_ways = [(self.from, self.to), (self.to, self.from)];
        let count = if self.one_way { 1 } else { 2 };
        both_ways.into_iter().take(count)
    }
}

/// Something that is broken in the machine. Ranges of ranks include both ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "fault", rename_all = "snake_case")]
pub enum Fault {
    /// The direct link between two ranks, or between their chips, carries nothing either way.
    Down { between: [Rank; 2] },
    /// On a switch, the ports of these ranks carry nothing either way. On a spine, the same holds
    /// for the uplinks of their switches.
    PortDown {
        first: Rank,
        last: Rank,
        axis: String,
    },
    /// On one axis, the links of these ranks have only `factor` of their bandwidth.
    Slow {
        first: Rank,
        last: Rank,
        axis: String,
        factor: f64,
    },
    /// These ranks take part in no collective.
    Absent { first: Rank, last: Rank },
}
