//! Sums and multicasts inside a switch, as NVIDIA's NVLS and SHARP do.
//!
//! ```text
//!    switch           switch       Each owner asks the switch for the sum of its share,
//!   ↗  ↑  ↖  ↓      ↑  ↙  ↓  ↘     and then multicasts it.
//!  0   1   2  0     0  1  2  3
//! ```
//!
//! An all-reduce takes two steps. The first loads the links toward the switch and the second those
//! from it, so slices overlap the two. With k owners each rank then sends (1 + 1/k)S, where a ring
//! sends nearly 2S. Every other collective takes one step.

use kanga_ir::{ChunkSet, Kind, Step};

use super::spec::{
    Composition, Construction, FixedOrder, MeshRole, Need, Pipelining, SHARDED_OR_ROOTED, Spec,
    TreeOrder, sources_from_peers,
};
use crate::compose::{Composer, Emit, ScatterGather, Steps, Task, chunks_to_share};

/// Each owner has a source from every member, and more owners than this would gain under 3%.
const MAX_OWNERS: usize = 32;

pub const SPEC: Spec = Spec {
    collectives: SHARDED_OR_ROOTED,
    needs: &[Need::ReducingSwitch, Need::Routes],
    size_limits: &[],
    is_off_by_default: true,
    mesh_role: MeshRole::Unrelated,
    fixed_order: FixedOrder::No,
    tree_order: TreeOrder::No,
    pipelining: Pipelining::ByStep,
    neuron: None,
    construction: Construction::Composed(Composition {
        fit: |_, members, _| {
            let ranks = members.len();
            Box::new(SwitchReduce { ranks })
        },
        fewest_sources: |shape, kind, _| {
            sources_from_peers(shape, kind, owners(kind, shape.ranks) - 1)
        },
        other_channels: |_| None,
        phase: None,
    }),
};

struct SwitchReduce {
    ranks: usize,
}

/// Returns how many members, from the first on, own a share of the data.
fn owners(kind: Kind, ranks: usize) -> usize {
    match kind {
        Kind::AllReduce => ranks.min(MAX_OWNERS),
        _ => ranks,
    }
}

impl Composer for SwitchReduce {
    fn chunks(&self, kind: Kind) -> usize {
        chunks_to_share(kind, owners(kind, self.ranks))
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        match task.kind {
            Kind::Reduce => sum(task, &task.block(0), task.root, out.at(0)),
            Kind::Broadcast => multicast(task, &task.block(0), task.root, out.at(0)),
            _ => self.scatter_then_gather(task, out),
        }
    }
}

impl ScatterGather for SwitchReduce {
    fn shares(&self, task: &Task) -> Vec<ChunkSet> {
        match task.kind {
            Kind::AllReduce => task.block(0).pieces(owners(task.kind, self.ranks)),
            _ => task.shares(),
        }
    }

    fn scatter(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps) -> usize {
        out.fill_in_turns(0, shares.len(), |owner, step| {
            sum(task, &shares[owner], owner, step);
        });
        1
    }

    fn gather(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps, first: usize) {
        out.fill_in_turns(first, shares.len(), |owner, step| {
            multicast(task, &shares[owner], owner, step);
        });
    }
}

fn sum(task: &Task, chunks: &ChunkSet, owner: usize, step: &mut Step) {
    step.fold_in_switch(chunks, task.output(owner), task.inputs());
}

fn multicast(task: &Task, chunks: &ChunkSet, owner: usize, step: &mut Step) {
    let source = task.input(owner);
    for member in 0..task.members.len() {
        if member == owner {
            step.copy(chunks, task.output(member), source);
        } else {
            step.fold_in_switch(chunks, task.output(member), [source]);
        }
    }
}
