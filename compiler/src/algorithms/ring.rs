//! The bandwidth-optimal ring (Patarasuk and Yuan, 2009).
//!
//! ```text
//! 0 → 1 → 2 → 3     A share starts one past its owner and gains a contribution at each hop.
//! └───────────┘     Then its result goes round once more.
//! ```
//!
//! Reduce-scatter and all-gather take p − 1 steps each, and each rank sends (p − 1)S/p in each.
//! Broadcast and reduce are a chain of p − 1 steps from or to the root, which slices keep full.
//! Channels carry equal parts on different cycles.

use kanga_ir::{ChunkSet, Kind, Step};

use super::spec::{
    Composition, Construction, FixedOrder, MeshRole, Metaring, NeuronLabels, PhaseRole, Pipelining,
    SHARDED_OR_ROOTED, Spec, TreeOrder, sources_from_peers,
};
use crate::{
    compose::{Composer, Emit, ScatterGather, Steps, Task, chunks_to_share},
    cycles,
    machine::Cycles,
};

pub const SPEC: Spec = Spec {
    collectives: SHARDED_OR_ROOTED,
    needs: &[],
    size_limits: &[],
    is_off_by_default: false,
    mesh_role: MeshRole::Unrelated,
    fixed_order: FixedOrder::No,
    tree_order: TreeOrder::No,
    pipelining: Pipelining::WithARoot,
    neuron: NeuronLabels::ring(0, Metaring::Ring),
    construction: Construction::Composed(Composition {
        fit: |machine, members, options| {
            let cycles = cycles::through_ranks(machine, members, options.channels);
            Box::new(Ring { cycles })
        },
        fewest_sources: |shape, kind, _| sources_from_peers(shape, kind, shape.ranks - 1),
        // A further cycle can have a slower hop.
        other_channels: |_| Some(1),
        phase: Some(PhaseRole::ScatterOrGather),
    }),
};

struct Ring {
    cycles: Cycles,
}

impl Composer for Ring {
    fn chunks(&self, kind: Kind) -> usize {
        chunks_to_share(kind, self.cycles[0].len()) * self.channels()
    }

    fn channels(&self) -> usize {
        self.cycles.len()
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        if !task.kind.has_root() {
            return self.scatter_then_gather(task, out);
        }
        let parts = task.block(0).pieces(self.channels());
        for (cycle, chunks) in self.cycles.iter().zip(&parts) {
            let mut chain = cycle.clone();
            let root = cycle.iter().position(|&member| member == task.root);
            chain.rotate_left(root.expect("a cycle has every member"));
            if task.kind == Kind::Broadcast {
                broadcast_along(task, &chain, chunks, out);
            } else {
                chain.rotate_left(1);
                reduce_along(task, &chain, chunks, out);
            }
        }
    }
}

impl ScatterGather for Ring {
    fn scatter(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps) -> usize {
        let steps = task.members.len() - 1;
        // The first hop carries inputs, which may be narrower than the partial sums of the others.
        let unlike = usize::from(task.has_wide_sums);
        for hops in [0..unlike, unlike..steps] {
            out.fill_rotating(hops.clone(), shares, |turn, step| {
                let hop = hops.start + turn;
                self.for_each_hop(shares, hop + 1, |chunks, from, to| {
                    fold_hop(task, hop, chunks, from, to, step);
                });
            });
        }
        steps
    }

    fn gather(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps, first: usize) {
        if task.input != task.output {
            for (member, share) in shares.iter().enumerate() {
                let step = out.at(first);
                step.copy(share, task.output(member), task.input(member));
            }
        }
        let steps = first..first + task.members.len() - 1;
        out.fill_rotating(steps, shares, |hop, step| {
            self.for_each_hop(shares, hop, |chunks, from, to| {
                copy_hop(task, hop, chunks, from, to, step);
            });
        });
    }
}

impl Ring {
    /// Calls `hop` for each share on each channel. Its sender is `distance` past the share's owner.
    fn for_each_hop(
        &self,
        shares: &[ChunkSet],
        distance: usize,
        mut hop: impl FnMut(&ChunkSet, usize, usize),
    ) {
        for (channel, cycle) in self.cycles.iter().enumerate() {
            let senders = cycle.iter().cycle().skip(distance);
            let receivers = senders.clone().skip(1);
            for (&owner, (&from, &to)) in cycle.iter().zip(senders.zip(receivers)) {
                hop(&shares[owner].piece(channel, self.channels()), from, to);
            }
        }
    }
}

/// The chain starts at the root.
fn broadcast_along(task: &Task, chain: &[usize], chunks: &ChunkSet, out: &mut Steps) {
    let step = out.at(0);
    step.copy(chunks, task.output(task.root), task.input(task.root));
    for (hop, pair) in chain.windows(2).enumerate() {
        copy_hop(task, hop, chunks, pair[0], pair[1], out.at(hop));
    }
}

/// The chain ends at the root.
fn reduce_along(task: &Task, chain: &[usize], chunks: &ChunkSet, out: &mut Steps) {
    for (hop, pair) in chain.windows(2).enumerate() {
        fold_hop(task, hop, chunks, pair[0], pair[1], out.at(hop));
    }
}

fn fold_hop(task: &Task, hop: usize, chunks: &ChunkSet, from: usize, to: usize, step: &mut Step) {
    let is_first = hop == 0;
    let is_last = hop + 2 == task.members.len();
    let arrival = task.partial_sum(from, !is_first);
    step.fold(
        chunks,
        task.sum_into(to, is_last),
        [arrival, task.input(to)],
    );
}

fn copy_hop(task: &Task, hop: usize, chunks: &ChunkSet, from: usize, to: usize, step: &mut Step) {
    step.copy(chunks, task.output(to), task.held(from, hop == 0));
}
