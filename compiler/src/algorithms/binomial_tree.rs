//! The binomial tree.
//!
//! ```text
//! step 1   0 ← 1   2 ← 3     Whole buffers fold toward the root,
//! step 2   0 ←──── 2         and the result goes back the same way.
//! ```
//!
//! Each way takes ⌈log2 p⌉ steps, and the root receives or sends S in each.

use itertools::Itertools;
use kanga_ir::{Kind, topology::Scope};

use super::spec::{
    Composition, Construction, FixedOrder, MeshRole, PhaseRole, Pipelining, Spec, TreeOrder,
};
use crate::{
    Limit,
    compose::{Composer, Emit, Steps, Task},
};

pub const SPEC: Spec = Spec {
    collectives: &[Kind::AllReduce, Kind::Broadcast, Kind::Reduce],
    needs: &[],
    size_limits: &[Limit::TreeMax],
    is_off_by_default: true,
    mesh_role: MeshRole::Unrelated,
    fixed_order: FixedOrder::No,
    tree_order: TreeOrder::No,
    pipelining: Pipelining::Never,
    neuron: None,
    construction: Construction::Composed(Composition {
        fit: |machine, members, _| {
            let nodes = machine.split_by(Scope::Node, members);
            Box::new(BinomialTree { nodes })
        },
        fewest_sources: |shape, _, _| shape.ranks as f64,
        other_channels: |_| None,
        phase: Some(PhaseRole::ReduceOrBroadcast),
    }),
};

struct BinomialTree {
    nodes: Vec<Vec<usize>>,
}

impl Composer for BinomialTree {
    fn chunks(&self, _: Kind) -> usize {
        1
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        let order = self.order(task.root);
        let chunks = task.block(0);
        let p = order.len();
        let distances = (0..p.next_power_of_two().ilog2()).map(|bit| 1 << bit);
        let children_at = |distance: usize| (distance..p).step_by(2 * distance);
        // This is where each place of the order has its latest value.
        let mut held = order.iter().map(|&it| task.input(it)).collect_vec();
        let mut index = 0;

        if task.kind.reduces() {
            for distance in distances.clone() {
                for child in children_at(distance) {
                    let parent = child - distance;
                    let to = task.sum_into(order[parent], 2 * distance >= p);
                    out.at(index).fold(&chunks, to, [held[parent], held[child]]);
                    held[parent] = to;
                }
                index += 1;
            }
        }
        if task.kind != Kind::Reduce {
            out.at(index).copy(&chunks, task.output(task.root), held[0]);
            for distance in distances.rev() {
                for child in children_at(distance) {
                    let parent = child - distance;
                    held[child] = task.output(order[child]);
                    out.at(index).copy(&chunks, held[child], held[parent]);
                }
                index += 1;
            }
        }
    }
}

impl BinomialTree {
    /// Returns the members with the root first. The ranks of a node stay together, so that the
    /// early steps stay off the network.
    fn order(&self, root: usize) -> Vec<usize> {
        let locate_root = |(index, node): (usize, &Vec<usize>)| {
            let place = node.iter().position(|&member| member == root)?;
            Some((index, place))
        };
        let location = self.nodes.iter().enumerate().find_map(locate_root);
        let (root_node, root_place) = location.expect("the root is a member");

        let mut order = vec![];
        for node in self.nodes[root_node..]
            .iter()
            .chain(&self.nodes[..root_node])
        {
            order.extend(node.iter().cycle().skip(root_place).take(node.len()));
        }
        order
    }
}
