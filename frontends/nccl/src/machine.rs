//! Compiles schedules for the machine that a communicator finds itself on.

use kanga_compiler::{Algorithm, Policy, Program, Request, Select, Target};
use kanga_ir::{
    Collective, Kind, Order, Proved, Rank, Topology,
    topology::{Axis, Scope, TopologySpec, Wiring},
    units::{Bandwidth, Latency},
};

/// Returns a schedule with one collective for each kind and root. `nodes` has a number for each
/// rank, counted from 0. Ranks with the same number can write to each other's memory.
pub fn compile(wanted: &[(Kind, usize)], nodes: &[usize], order: Order) -> Result<Proved, String> {
    let mut ranks_per_node = vec![0; nodes.iter().max().map_or(0, |last| last + 1)];
    let mut places = vec![];
    for &node in nodes {
        places.push(ranks_per_node[node]);
        ranks_per_node[node] += 1;
    }
    // Every node is as large as the fullest one, and the group lists the GPUs that are taken.
    let gpus = ranks_per_node.iter().copied().max().unwrap_or(1);
    let mut group = vec![];
    for (&node, place) in nodes.iter().zip(places) {
        group.push(Rank(node as u32 * gpus + place));
    }

    let mut requests = vec![];
    for &(kind, root) in wanted {
        let mut collective = Collective::new(&format!("{kind}_{root}"), kind, vec![group.clone()]);
        collective.root = root;
        if kind.reduces() {
            collective.order = order;
        }
        requests.push(Request::new(collective, policy()));
    }
    let program = Program::new(topology(ranks_per_node.len() as u32, gpus)?, requests);
    kanga_compiler::compile_quietly(&program).map_err(|errors| errors.to_string())
}

/// The figures are those of a DGX H100. They only rank the algorithms, and the trial then says
/// whether the result is worth using. No protocol is offered, so each call's size picks one.
fn topology(nodes: u32, gpus: u32) -> Result<Topology, String> {
    let switch = Wiring::Switch {
        ports: None,
        rails: false,
    };
    let nvlink = Axis {
        bandwidth: Bandwidth(370_000_000_000),
        latency: Latency::from_nanoseconds(2000),
        ..Axis::new("gpu", Scope::Node, gpus, switch.clone())
    };
    let network = Axis {
        bandwidth: Bandwidth(50_000_000_000),
        latency: Latency::from_nanoseconds(14_000),
        ..Axis::new("host", Scope::Cluster, nodes, switch)
    };
    let spec = TopologySpec {
        name: "detected".into(),
        axes: vec![nvlink, network],
        ..TopologySpec::default()
    };
    Topology::new(spec).map_err(|errors| errors[0].to_string())
}

fn policy() -> Policy {
    // The runtime's lanes and passes make channels and a pipeline already.
    let mut policy = Policy {
        select: Select::Cost,
        target: Some(Target::Cuda),
        channels: Some(1),
        slices: Some(1),
        ..Policy::default()
    };
    // The searches would take too long while a communicator forms.
    policy.disable(Algorithm::Planned);
    policy.disable(Algorithm::Synth);
    policy
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn every_placement_gets_its_reductions_in_every_order() {
        let wanted = [(Kind::AllReduce, 0), (Kind::ReduceScatter, 0)];
        let uneven = [vec![0; 3], vec![1; 4]].concat();
        let dealt = vec![0, 1, 0, 1, 0, 1];
        let cluster = (0..32).map(|rank| rank / 8).collect();
        for nodes in [
            vec![0; 2],
            vec![0; 7],
            (0..5).collect(),
            uneven,
            dealt,
            cluster,
        ] {
            for &order in Order::VARIANTS {
                let proved = compile(&wanted, &nodes, order).unwrap();
                assert!(proved.collectives.iter().all(|it| it.order == order));
                assert_eq!(proved.collectives[0].groups[0].len(), nodes.len());
            }
        }
    }
}
