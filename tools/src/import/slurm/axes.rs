//! Makes the `pod` and `cluster` axes of a Slurm topology, from the axes of the nodes' preset.

use itertools::Itertools;
use kanga_ir::{
    Topology,
    topology::{Axis, Scope, Wiring},
};

use super::{entries::Kind, tiers::Tiers};
use crate::import::{
    assumed,
    description::{Assumption, DescribedAxis},
    error::Error,
};

/// How the nodes of each leaf are divided into pods. A preset with no pods has pods of one node.
pub struct Pods {
    pub per_leaf: usize,
    pub nodes_each: usize,
    /// This replaces the preset's `pod` scope if no leaf has enough nodes to fill it.
    pub smaller_axis: Option<DescribedAxis>,
}

pub fn pods(preset: &Topology, tiers: &Tiers, warnings: &mut Vec<String>) -> Pods {
    let widest_leaf = tiers
        .leaves
        .iter()
        .map(|leaf| leaf.nodes)
        .max()
        .unwrap_or(1);
    let full_pod = nodes_per_pod(preset);
    warnings.extend(pod_warning(preset, tiers.kind, widest_leaf));

    // A pod on a switch can have any number of nodes. A ring with fewer would be another ring.
    if widest_leaf < full_pod
        && let Ok(axis) = axes_of(preset, Scope::Pod).exactly_one()
        && matches!(axis.wiring, Wiring::Spine { .. })
    {
        let mut smaller = DescribedAxis::from(axis.clone());
        smaller.axis.size = widest_leaf as u32;
        smaller.comment =
            format!("This is the preset's fabric, with {widest_leaf} of its {full_pod} nodes.");
        return Pods {
            per_leaf: 1,
            nodes_each: widest_leaf,
            smaller_axis: Some(smaller),
        };
    }
    Pods {
        per_leaf: widest_leaf.div_ceil(full_pod),
        nodes_each: full_pod,
        smaller_axis: None,
    }
}

fn pod_warning(preset: &Topology, kind: Kind, widest_leaf: usize) -> Option<String> {
    let name = preset.name();
    let full_pod = nodes_per_pod(preset);
    match kind {
        Kind::Block if full_pod == 1 => Some(format!(
            "no accelerator fabric joins nodes of {name}, \
             so each block is taken to be a switch of the network, not a pod"
        )),
        Kind::Block if widest_leaf > full_pod => Some(format!(
            "a block has {widest_leaf} nodes and a pod of {name} only {full_pod}, \
             so each block is split into pods: check --node"
        )),
        Kind::Switch if full_pod > 1 => Some(format!(
            "a tree does not say which nodes share a pod of {name}, \
             so the nodes of a leaf are assumed to form pods of {}",
            full_pod.min(widest_leaf)
        )),
        Kind::Block | Kind::Switch => None,
    }
}

/// Returns a switch for the leaves, and a spine for each tier above them that joins anything.
pub fn network(
    preset: &Topology,
    tiers: &Tiers,
    pods_per_leaf: usize,
    tier_sizes: &[usize],
) -> Result<Vec<DescribedAxis>, Error> {
    let LeafSwitch {
        mut switch,
        leaves_per_node,
    } = leaf_switch(preset, tiers)?;
    let is_each_block_a_pod =
        tiers.kind == Kind::Block && nodes_per_pod(preset) > 1 && pods_per_leaf == 1;
    if is_each_block_a_pod {
        switch.axis.size = tier_sizes.iter().product::<usize>() as u32;
        switch.comment = "Each block is a pod. \
                          The file says nothing of the network, whose ports are the preset's."
            .into();
        return Ok(vec![switch]);
    }
    switch.axis.size = pods_per_leaf as u32;
    switch.comment = match (tiers.kind, leaves_per_node) {
        (Kind::Block, _) => "This is one block. The ports are the preset's.".into(),
        (Kind::Switch, 1) => "This is one leaf switch. The ports are the preset's.".into(),
        (Kind::Switch, count) => {
            format!("Each node is on {count} leaf switches, one for each of the preset's ports.")
        }
    };

    // A tier of one group joins nothing new. But rails need one spine above them to meet at all.
    let are_rails_apart = leaves_per_node > 1 && tier_sizes.iter().all(|&size| size == 1);
    let mut axes = vec![switch];
    for (tier, &size) in tier_sizes.iter().enumerate() {
        let joins_rails = tier == 0 && are_rails_apart;
        if size == 1 && !joins_rails {
            continue;
        }
        let name = match (axes.len(), tiers.kind) {
            (1, Kind::Block) => "block".into(),
            (1, Kind::Switch) => "leaf".into(),
            (height, _) => format!("tier{height}"),
        };
        let mut spine = DescribedAxis::non_blocking_spine(Scope::Cluster, &name, size);
        spine.axis.latency = assumed::SPINE_LATENCY;
        if tiers.is_top_assumed && tier + 1 == tier_sizes.len() {
            spine.assume(Assumption::Wiring);
        }
        axes.push(spine);
    }
    Ok(axes)
}

struct LeafSwitch {
    switch: DescribedAxis,
    /// This is over 1 if the file shows rails: a leaf switch for each of a node's ports.
    leaves_per_node: usize,
}

/// Copies the preset's network switch, so that whatever the preset says of its ports is kept.
fn leaf_switch(preset: &Topology, tiers: &Tiers) -> Result<LeafSwitch, Error> {
    let no_ports = || Error::Flag(format!("--node {} has no network ports", preset.name()));
    let mut axis = axes_of(preset, Scope::Cluster)
        .next()
        .ok_or_else(no_ports)?
        .clone();
    if matches!(axis.wiring, Wiring::Ring) {
        // The ports that would lead to a node's two neighbours lead to the switch instead.
        axis.wiring = Wiring::Switch {
            ports: Some(2),
            rails: false,
        };
        axis.routed = false;
    }
    let Wiring::Switch { ports, rails } = &mut axis.wiring else {
        return Err(no_ports());
    };
    let chips_per_node = preset.width(Scope::Node) / preset.width(Scope::Chip);
    let port_count = *ports.get_or_insert(chips_per_node) as usize;
    let mut leaves_per_node = 1;
    if port_count > 1 && tiers.leaves.iter().all(|leaf| leaf.switches == port_count) {
        leaves_per_node = port_count;
        *rails = true;
    }
    let mut switch = DescribedAxis::from(axis);
    switch.assume(Assumption::Bandwidth);
    switch.assume(Assumption::Ports);
    Ok(LeafSwitch {
        switch,
        leaves_per_node,
    })
}

fn nodes_per_pod(preset: &Topology) -> usize {
    (preset.width(Scope::Pod) / preset.width(Scope::Node)) as usize
}

fn axes_of(preset: &Topology, scope: Scope) -> impl Iterator<Item = &Axis> {
    let axes = preset.layers().iter().map(|layer| &layer.axis);
    axes.filter(move |axis| axis.scope == scope)
}
