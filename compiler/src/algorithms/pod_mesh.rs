//! `two_step_pod_mesh`, for nodes of L members that are wired to each other directly.
//!
//! ```text
//! A ─── B     Each node is a mesh. Between nodes, ranks of equal position exchange directly with
//! │     │     the adjacent nodes. A reaches the opposite node C through B, its proxy, which on
//! D ─── C     the way in adds its own sum to C's.
//! ```
//!
//! In a larger pod, each node that is not adjacent uses the adjacent one that is nearest to it.
//!
//! Each half takes three steps: one inside nodes, where a rank sends (L − 1)S/L, and two between
//! them. The proxy's step falls away if all nodes are adjacent, and the one inside if L is 1.

use itertools::Itertools;
use kanga_ir::{
    ChunkSet, Kind, Order, Rank, Topology,
    topology::{Router, Scope},
};

use super::spec::{
    Composition, Construction, FixedOrder, MeshRole, Need, NeuronLabels, Pipelining, SHARDED, Spec,
    TreeOrder, sources_from_peers,
};
use crate::{
    Limit,
    compose::{Cells, Composer, Emit, ScatterGather, Steps, Task, chunks_to_share},
};

pub const SPEC: Spec = Spec {
    collectives: SHARDED,
    needs: &[Need::SeveralNodes, Need::OnePod, Need::Routes],
    size_limits: &[Limit::MeshMax],
    is_off_by_default: false,
    mesh_role: MeshRole::FormOfMesh,
    fixed_order: FixedOrder::No,
    tree_order: TreeOrder::WithAligned(Scope::Node),
    pipelining: Pipelining::Never,
    neuron: NeuronLabels::mesh(8),
    construction: Construction::Composed(Composition {
        fit: |machine, members, _| {
            Box::new(PodMesh {
                topology: machine.topology,
                nodes: Cells::new(machine.split_by(Scope::Node, members)),
            })
        },
        fewest_sources: |shape, kind, _| sources_from_peers(shape, kind, shape.nodes - 1),
        other_channels: |_| None,
        phase: None,
    }),
};

struct PodMesh<'a> {
    topology: &'a Topology,
    nodes: Cells,
}

/// A node that exchanges directly with the owner of a share.
struct Spoke {
    node: usize,
    /// It is the proxy for these nodes.
    behind: Vec<usize>,
}

impl Composer for PodMesh<'_> {
    fn chunks(&self, kind: Kind) -> usize {
        chunks_to_share(kind, self.nodes.member_count())
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        self.scatter_then_gather(task, out);
    }
}

impl ScatterGather for PodMesh<'_> {
    fn shares(&self, task: &Task) -> Vec<ChunkSet> {
        self.nodes.shares(task)
    }

    fn scatter(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps) -> usize {
        let sum_of_node = |node, owner| self.nodes.partial_sum(task, node, owner);
        let sum_at_proxy = |proxy, owner| task.work(self.nodes.agent(proxy, owner));

        let inside = self.nodes.fold_inside(task, shares, out);
        if task.order == Order::Tree {
            // A proxy would add nodes that are no pair of the pairwise sum.
            return inside + self.nodes.fold_across(task, shares, out, inside);
        }
        out.fill_in_turns(1, shares.len(), |owner, step| {
            for Spoke { node, behind } in self.spokes(task, owner) {
                if !behind.is_empty() {
                    let nodes = behind.into_iter().chain([node]);
                    let sources = nodes.map(|node| sum_of_node(node, owner));
                    step.fold(&shares[owner], sum_at_proxy(node, owner), sources);
                }
            }
        });
        out.fill_in_turns(2, shares.len(), |owner, step| {
            let sources = self.spokes(task, owner).into_iter().map(|spoke| {
                if spoke.behind.is_empty() {
                    sum_of_node(spoke.node, owner)
                } else {
                    sum_at_proxy(spoke.node, owner)
                }
            });
            step.fold(&shares[owner], task.output(owner), sources);
        });
        3
    }

    fn gather(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps, first: usize) {
        let at_agent = |node, owner| task.output(self.nodes.agent(node, owner));

        out.fill_in_turns(first, shares.len(), |owner, step| {
            for Spoke { node, .. } in self.spokes(task, owner) {
                step.copy(&shares[owner], at_agent(node, owner), task.input(owner));
            }
        });
        out.fill_in_turns(first + 1, shares.len(), |owner, step| {
            for spoke in self.spokes(task, owner) {
                let at_proxy = at_agent(spoke.node, owner);
                for node in spoke.behind {
                    step.copy(&shares[owner], at_agent(node, owner), at_proxy);
                }
            }
        });
        self.nodes.copy_inside(task, shares, out, first + 2);
    }
}

impl PodMesh<'_> {
    /// The owner's own node is a spoke too.
    fn spokes(&self, task: &Task, owner: usize) -> Vec<Spoke> {
        let router = Router::new(self.topology);
        let own_node = self.nodes.cell_of(owner);
        let count = self.nodes.count();
        let width = self.topology.width(Scope::Node);
        // This is the rank of a node that has the owner's position, whether or not it is a member.
        let twin = |node: usize| {
            let on_node = task.members[self.nodes.members(node)[0]];
            Rank(on_node.0 / width * width + task.members[owner].0 % width)
        };
        let is_adjacent = |a: usize, b: usize| router.hop(twin(a), twin(b)).is_some();
        let distance = |a: usize, b: usize| -> u32 {
            let layers = self.topology.layers().iter();
            layers.map(|layer| layer.distance(twin(a), twin(b))).sum()
        };
        let lone_spoke = |node| Spoke {
            node,
            behind: vec![],
        };

        // Counting from the owner's node spreads the choice between equally near proxies.
        let others = (1..count).map(|ahead| (own_node + ahead) % count);
        let (near, far): (Vec<usize>, Vec<usize>) =
            others.partition(|&node| is_adjacent(node, own_node));
        let mut spokes = near.iter().copied().map(lone_spoke).collect_vec();
        for node in far {
            let remoteness = |&proxy: &usize| (!is_adjacent(node, proxy), distance(node, proxy));
            match near.iter().map(remoteness).position_min() {
                Some(nearest) => spokes[nearest].behind.push(node),
                None => spokes.push(lone_spoke(node)),
            }
        }
        spokes.push(lone_spoke(own_node));
        spokes
    }
}
