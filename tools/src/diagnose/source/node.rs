//! Describes a typical node with the GPUs that the logs name, for a user who gave no topology.

use itertools::Itertools;
use kanga_compiler::nccl::typical::{self, Interconnect};
use kanga_ir::{
    topology::{Axis, Generation, Scope, TopologySpec, Wiring},
    units::Bandwidth,
};

use crate::{
    calibrate::USUAL_GENERATION,
    diagnose::evidence::Evidence,
    import::{Gpu, benchmark::Maker},
};

/// This is that of an H100, whose generation is also assumed of GPUs that kanga does not know.
const USUAL_BANDWIDTH: Bandwidth = Bandwidth(370_800_000_000);
const USUAL_PORT_BANDWIDTH: Bandwidth = Bandwidth(50_000_000_000);

/// Returns a machine of one node with no network, or `None` if no run shows the ranks of a host.
pub fn typical_node(evidence: &Evidence) -> Option<TopologySpec> {
    let mut rank_counts = vec![];
    let mut makers = vec![];
    for record in evidence.records.iter().filter(|it| !it.hosts.is_empty()) {
        if let Some(sweep) = &record.run.sweep {
            let setup = &sweep.setup;
            let listed = setup.seats.iter().counts_by(|seat| seat.host);
            let by_rows = setup.ranks.start().div_ceil(record.hosts.len() as u32);
            rank_counts.push(listed.into_values().max().map_or(by_rows, |it| it as u32));
            makers.push(&setup.maker);
        }
    }
    let rank_count = rank_counts.into_iter().max()?;
    let gpu = makers.iter().find_map(|maker| match maker {
        Maker::Nccl { gpu } => *gpu,
        Maker::Neuron | Maker::Kanga { .. } => None,
    });
    let generation = gpu.and_then(Gpu::generation).unwrap_or(USUAL_GENERATION);
    let is_nccl = makers.iter().any(|it| matches!(it, Maker::Nccl { .. }));
    Some(TopologySpec {
        name: "diagnosed".into(),
        startup: typical::startup(generation),
        launch: typical::LAUNCH,
        nccl: (is_nccl && !gpu.is_some_and(Gpu::is_amd)).then_some(generation),
        axes: vec![gpu_axis(rank_count, gpu, generation)],
        faults: vec![],
    })
}

/// Returns one switch for the network, with a port for each chip.
pub fn typical_network(spec: &TopologySpec) -> Axis {
    let mut name = String::from("host");
    while spec.axes.iter().any(|axis| axis.name == name) {
        name.push('_');
    }
    let generation = spec.nccl.unwrap_or(USUAL_GENERATION);
    let mut axis = switch(&name, Scope::Cluster, Interconnect::Network, generation);
    axis.bandwidth = USUAL_PORT_BANDWIDTH;
    axis
}

fn gpu_axis(size: u32, gpu: Option<&Gpu>, generation: Generation) -> Axis {
    let (interconnect, bandwidth) = match gpu {
        None => (Interconnect::NvLink, USUAL_BANDWIDTH),
        Some(gpu) if gpu.link_count == 0 => (Interconnect::Pcie, gpu.pcie_rate()),
        Some(gpu) => {
            let all_links = u64::from(gpu.link_count) * gpu.link_rate().0;
            (Interconnect::NvLink, Bandwidth(all_links))
        }
    };
    let mut axis = switch("gpu", Scope::Node, interconnect, generation);
    axis.size = size;
    axis.bandwidth = bandwidth;
    // Four GPUs or fewer are mostly linked directly, with no NVSwitch that could do their sums.
    if interconnect == Interconnect::NvLink && size > 4 && !gpu.is_some_and(Gpu::is_amd) {
        axis.terms.reduce_efficiency = typical::reduce_efficiency(generation);
        axis.terms.reduces = axis.terms.reduce_efficiency.is_some();
    }
    axis
}

fn switch(name: &str, scope: Scope, interconnect: Interconnect, generation: Generation) -> Axis {
    let wiring = Wiring::Switch {
        ports: None,
        rails: false,
    };
    Axis {
        latency: interconnect.latency(),
        terms: interconnect.terms(generation),
        ..Axis::new(name, scope, 1, wiring)
    }
}
