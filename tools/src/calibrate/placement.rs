//! Decides which ranks of the machine a sweep ran on.

use itertools::Itertools;
use kanga_ir::{Rank, Topology, topology::Scope};
use kanga_support::figures::{counted, grouped};

use crate::import::benchmark::Setup;

/// Returns the groups that ran the collective side by side. Any guess is added to `warnings`.
pub fn groups(
    topology: &Topology,
    setup: &Setup,
    warnings: &mut Vec<String>,
) -> Result<Vec<Vec<Rank>>, String> {
    if setup.seats.is_empty() {
        Ok(vec![guess_group(topology, setup, warnings)?])
    } else {
        place_listed_ranks(topology, setup)
    }
}

/// Returns the number of nodes or pods over which a group is spread.
pub fn count_containers(topology: &Topology, scope: Scope, group: &[Rank]) -> usize {
    let containers = group.iter().map(|&rank| topology.container(scope, rank));
    containers.unique().count()
}

/// A host's number is that of its node among those present, and its ranks are the first ones there.
fn place_listed_ranks(topology: &Topology, setup: &Setup) -> Result<Vec<Vec<Rank>>, String> {
    let present = topology.present();
    let node_of = |rank| topology.container(Scope::Node, rank);
    let mut free_ranks = present
        .chunk_by(|&a, &b| node_of(a) == node_of(b))
        .collect_vec();

    let ranks_per_host = setup.seats.iter().counts_by(|seat| seat.host);
    let hosts = ranks_per_host.keys().max().map_or(0, |last| last + 1);
    if hosts > free_ranks.len() {
        let nodes = counted(free_ranks.len() as u64, "node");
        return Err(format!(
            "it ran on {hosts} hosts, and the machine has {nodes}"
        ));
    }
    for (host, node) in free_ranks[..hosts].iter().enumerate() {
        let needed = ranks_per_host.get(&host).copied().unwrap_or(0);
        let available = node.len();
        if needed > available {
            return Err(format!(
                "it ran {needed} ranks on one host, and a node has {available}"
            ));
        }
    }

    let mut groups = vec![];
    for seat in &setup.seats {
        if seat.group >= groups.len() {
            groups.resize(seat.group + 1, vec![]);
        }
        let rank = free_ranks[seat.host].split_off_first();
        groups[seat.group].push(*rank.expect("the node was checked to have room"));
    }
    Ok(groups)
}

/// A log that lists no ranks ran on the machine's first ones if its rows tell how many there were,
/// and otherwise on all of them.
fn guess_group(
    topology: &Topology,
    setup: &Setup,
    warnings: &mut Vec<String>,
) -> Result<Vec<Rank>, String> {
    let mut group = topology.present();
    let present = group.len() as u32;
    let (fewest, most) = setup.ranks.clone().into_inner();
    let shown_present = grouped(present.into());
    let shown_fewest = grouped(fewest.into());

    if fewest < most {
        if !setup.ranks.contains(&present) {
            return Err(format!(
                "it lists no ranks, and its rows imply {shown_fewest} to {most} of them, \
                 but the machine has {shown_present}"
            ));
        }
        warnings.push(format!(
            "the log does not show its number of ranks, \
             so it is taken to have run on all {shown_present}"
        ));
        return Ok(group);
    }

    if fewest > present {
        return Err(format!(
            "it ran on {shown_fewest} ranks, and the machine has {shown_present}"
        ));
    }
    let has_several_nodes = topology.width(Scope::Node) < topology.ranks();
    if fewest < present && has_several_nodes {
        warnings.push(format!(
            "the log lists no hosts, so it is taken to have run on the first {shown_fewest} ranks"
        ));
    }
    group.truncate(fewest as usize);
    Ok(group)
}
