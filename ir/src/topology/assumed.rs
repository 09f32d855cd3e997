//! Supplies a machine for a schedule or an algorithm that comes without one.
//!
//! The machine is a single switch. That favours no pair of ranks, and has a route for any transfer.

use super::spec::{Axis, Scope, TopologySpec, Wiring};
use crate::units::{Bandwidth, Latency};

impl TopologySpec {
    /// NCCL takes the 12 NVLinks of an A100 to carry this much.
    pub const ASSUMED_BANDWIDTH: Bandwidth = Bandwidth(240_000_000_000);
    pub const ASSUMED_LATENCY: Latency = Latency(1_000_000);

    pub fn assumed_switch(ranks: u32) -> TopologySpec {
        let axis = Axis {
            terms: Default::default(),
            name: "gpu".into(),
            scope: Scope::Node,
            size: ranks,
            wiring: Wiring::Switch {
                ports: None,
                rails: false,
            },
            bandwidth: TopologySpec::ASSUMED_BANDWIDTH,
            latency: TopologySpec::ASSUMED_LATENCY,
            routed: false,
            peer: true,
        };
        TopologySpec {
            name: "assumed_switch".into(),
            axes: vec![axis],
            ..TopologySpec::default()
        }
    }
}
