//! The double binary tree (Sanders, Speck and Träff, 2009).
//!
//! ```text
//!       3              4          Two binary trees each carry half. The second is the first
//!    1     5        2     6       shifted by one rank, so a rank is interior in at most one,
//!  0   2  4  6    1   3  5  0     and receives no more than a whole slice from its children.
//! ```
//!
//! An all-reduce folds up and copies down, in at most 2⌈log2 p⌉ steps and one more for each further
//! slice. A rank sends at most 2S. For broadcast and reduce, both trees hang from the root.
//!
//! Across nodes, each node has its own two trees, and their tops form two trees again. A tree then
//! crosses the network once for each node but one, at the price of up to two more children for
//! those tops.

use itertools::Itertools;
use kanga_ir::{ChunkSet, Kind, topology::Scope};

use super::spec::{
    Composition, Construction, FixedOrder, MeshRole, PhaseRole, Pipelining, Spec, TreeOrder,
};
use crate::{
    Limit,
    compose::{Composer, Emit, Steps, Task},
    shape::Shape,
};

pub const SPEC: Spec = Spec {
    collectives: &[Kind::AllReduce, Kind::Broadcast, Kind::Reduce],
    needs: &[],
    size_limits: &[Limit::TreeMax],
    is_off_by_default: true,
    mesh_role: MeshRole::Unrelated,
    fixed_order: FixedOrder::No,
    tree_order: TreeOrder::No,
    pipelining: Pipelining::ByStep,
    neuron: None,
    construction: Construction::Composed(Composition {
        fit: |machine, members, options| {
            Box::new(DoubleTree {
                nodes: machine.split_by(Scope::Node, members),
                channels: options.channels.unwrap_or(1),
            })
        },
        fewest_sources: |shape, _, _| shape.ranks as f64,
        other_channels: channels_for_all_ports,
        phase: Some(PhaseRole::AllReduce),
    }),
};

/// A pair of trees uses two network ports of each node.
fn channels_for_all_ports(shapes: &[Shape]) -> Option<usize> {
    const MAX_PAIRS: usize = 8;
    if shapes.iter().any(|shape| shape.nodes == 1) {
        return None;
    }
    let pairs = shapes.iter().map(|shape| shape.fewest_per_node / 2).min()?;
    (pairs > 1).then_some(pairs.min(MAX_PAIRS))
}

struct DoubleTree {
    nodes: Vec<Vec<usize>>,
    /// Each channel is a pair of trees.
    channels: usize,
}

impl Composer for DoubleTree {
    fn chunks(&self, _: Kind) -> usize {
        2 * self.channels
    }

    fn channels(&self) -> usize {
        self.channels
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        let parts = task.block(0).pieces(2 * self.channels);
        for (shift, chunks) in parts.iter().enumerate() {
            let tree = self.tree(task, shift);
            let levels = tree.parents_by_level();
            let mut steps = 0;
            if task.kind.reduces() {
                tree.fold_up(task, chunks, &levels, out);
                steps = levels.len();
            }
            if task.kind != Kind::Reduce {
                tree.copy_down(task, chunks, &levels, out, steps);
            }
        }
    }
}

impl DoubleTree {
    fn tree(&self, task: &Task, shift: usize) -> Tree {
        let mut children = vec![vec![]; task.members.len()];
        let root = task.kind.has_root().then_some(task.root);
        let mut top_beside_root = None;
        let mut node_tops = vec![];
        for node in &self.nodes {
            let others = node.iter().copied().filter(|&it| Some(it) != root);
            let others = others.collect_vec();
            let top = link(&others, shift, &mut children);
            if others.len() < node.len() {
                top_beside_root = top;
            } else {
                node_tops.extend(top);
            }
        }
        let top_of_nodes = link(&node_tops, shift, &mut children);
        if let Some(root) = root {
            children[root].extend(top_beside_root);
            children[root].extend(top_of_nodes);
        }
        let top = root.or(top_of_nodes).expect("a group is not empty");
        Tree { top, children }
    }
}

/// Joins `members` into a binary tree, in order from the one at `shift`, and returns its top.
///
/// Counted from 1, a member stands as high as its number has trailing zeros, so every other one is
/// a leaf.
fn link(members: &[usize], shift: usize, children: &mut [Vec<usize>]) -> Option<usize> {
    let count = members.len();
    let member = |number: usize| members[(number - 1 + shift) % count];
    let above = |number: usize| (number & (number - 1)) | (2 << number.trailing_zeros());
    let top = 1 << count.checked_ilog2()?;
    for number in (1..=count).filter(|&number| number != top) {
        let mut parent = above(number);
        while parent > count {
            parent = above(parent);
        }
        children[member(parent)].push(member(number));
    }
    Some(member(top))
}

struct Tree {
    top: usize,
    children: Vec<Vec<usize>>,
}

impl Tree {
    /// Returns the members that have children, level by level from the top.
    fn parents_by_level(&self) -> Vec<Vec<usize>> {
        let mut levels = vec![];
        let mut level = vec![self.top];
        loop {
            level.retain(|&member| !self.children[member].is_empty());
            if level.is_empty() {
                return levels;
            }
            let below = level.iter().flat_map(|&parent| &self.children[parent]);
            let below = below.copied().collect();
            levels.push(level);
            level = below;
        }
    }

    /// It takes one step for each level, the lowest first.
    fn fold_up(&self, task: &Task, chunks: &ChunkSet, levels: &[Vec<usize>], out: &mut Steps) {
        let partial_sum =
            |&child: &usize| task.partial_sum(child, !self.children[child].is_empty());
        for (index, level) in levels.iter().rev().enumerate() {
            for &parent in level {
                let sources = self.children[parent].iter().map(partial_sum);
                let sources = sources.chain([task.input(parent)]);
                let to = task.sum_into(parent, parent == self.top);
                out.at(index).fold(chunks, to, sources);
            }
        }
    }

    fn copy_down(
        &self,
        task: &Task,
        chunks: &ChunkSet,
        levels: &[Vec<usize>],
        out: &mut Steps,
        first: usize,
    ) {
        // Unless a reduction came first, the top hands out its own input.
        let held = |member: usize| task.held(member, first == 0 && member == self.top);
        let step = out.at(first);
        step.copy(chunks, task.output(self.top), held(self.top));
        for (index, level) in (first..).zip(levels) {
            for &parent in level {
                for &child in &self.children[parent] {
                    out.at(index).copy(chunks, task.output(child), held(parent));
                }
            }
        }
    }
}
