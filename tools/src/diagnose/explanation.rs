//! Lists the faults under which the model gives the time that was measured, and the test that tells
//! them apart.
//!
//! One run cannot do that. NCCL gives all its rings the same share of the data, so one slow port
//! holds up a call just as much as if every port were that slow.

use kanga_ir::{
    Rank, Topology,
    topology::{Scope, TopologySpec, Wiring},
};

use super::{
    finding::{Cause, Explanation},
    model::{self, Trial},
};

/// The number of ports is whole, so it explains a time if it comes within this factor of it.
const NEAR_ENOUGH: f64 = 1.1;

const TEST_OF_NETWORK: &str = "To tell them apart, run the benchmark on two of the hosts with one \
    rank on each, once for each GPU: set NCCL_TESTS_DEVICE to 0, then 1, and so on. Then run it on \
    all GPUs of each host alone.";
const TEST_OF_NODE: &str = "To tell them apart, run the benchmark on two GPUs at a time: add -g 2, \
    and set CUDA_VISIBLE_DEVICES to 0,1, then 2,3, and so on.";

pub struct Explanations {
    pub candidates: Vec<Explanation>,
    pub next_test: &'static str,
}

pub fn explain(topology: &Topology, trial: &Trial) -> Explanations {
    let one_rank = [trial.ranks()[0]; 2];
    let all_ranks = model::all_ranks(topology);
    let mut candidates = vec![];
    let mut add = |tier: Scope, ranks: [Rank; 2], cause: Cause| {
        let slowed = |factor| {
            let faults = model::slow_links(topology, tier, ranks, factor);
            model::with_faults(topology, faults)
        };
        let factor = trial.solve(1.0, &slowed);
        candidates.extend(factor.map(|factor| describe_slow(cause, factor)));
    };
    if trial.tier != Scope::Cluster {
        add(trial.tier, one_rank, Cause::OneSlowGpu);
        add(trial.tier, all_ranks, Cause::AllGpusSlow);
        return Explanations {
            candidates,
            next_test: TEST_OF_NODE,
        };
    }
    add(Scope::Cluster, one_rank, Cause::OneSlowPort);
    add(Scope::Cluster, all_ranks, Cause::AllPortsSlow);
    add(Scope::Node, all_ranks, Cause::SlowInsideHost);
    candidates.extend(fewer_ports(topology, trial));
    candidates.sort_by_key(|candidate| candidate.cause);
    Explanations {
        candidates,
        next_test: TEST_OF_NETWORK,
    }
}

fn describe_slow(cause: Cause, factor: f64) -> Explanation {
    let (fault, sign) = match cause {
        Cause::OneSlowPort => (
            "One slow port: one network port in such a run has",
            "Only that port's GPU would be slow.",
        ),
        Cause::AllPortsSlow => (
            "All slow: every network port, or the network behind them, has",
            "Every GPU would be slow.",
        ),
        Cause::SlowInsideHost => (
            "Slow inside a host: the links between its GPUs have",
            "That host would be slow alone.",
        ),
        Cause::OneSlowGpu => (
            "One slow port: the links of one GPU have",
            "Only the pair with that GPU would be slow.",
        ),
        Cause::AllGpusSlow => (
            "All slow: the links of every GPU have",
            "Every pair would be slow.",
        ),
        Cause::FewerPorts => unreachable!("ports that are missing have no factor"),
    };
    let percent = 100.0 * factor;
    let decimals = usize::from(percent < 10.0);
    Explanation {
        cause,
        message: format!("{fault} {percent:.decimals$}% of the bandwidth."),
        sign,
        factor: Some(factor),
        ports: None,
    }
}

fn fewer_ports(topology: &Topology, trial: &Trial) -> Option<Explanation> {
    let mut spec = topology.spec();
    let chips_per_node = topology.width(Scope::Node) / topology.width(Scope::Chip);
    let all_ports = ports_of(&mut spec)?.unwrap_or(chips_per_node);
    let mut best = None;
    let mut least_error = NEAR_ENOUGH.ln();
    for ports in 1..all_ports {
        *ports_of(&mut spec)? = Some(ports);
        if let Some(ratio) = trial.ratio_on(spec.clone())
            && ratio.ln().abs() <= least_error
        {
            least_error = ratio.ln().abs();
            best = Some(ports);
        }
    }
    let ports = best?;
    Some(Explanation {
        cause: Cause::FewerPorts,
        message: format!("Fewer ports: a host uses only {ports} of its {all_ports} network ports."),
        sign: "No GPU would be slow, since they lose only when they share a port.",
        factor: None,
        ports: Some(ports),
    })
}

/// Returns the setting `ports` of the network's switch.
fn ports_of(spec: &mut TopologySpec) -> Option<&mut Option<u32>> {
    for axis in &mut spec.axes {
        if let (Scope::Cluster, Wiring::Switch { ports, .. }) = (axis.scope, &mut axis.wiring) {
            return Some(ports);
        }
    }
    None
}
