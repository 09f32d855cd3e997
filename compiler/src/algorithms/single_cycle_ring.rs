//! A ring that takes half the steps, for small all-reduces.
//!
//! ```text
//! 0 → 1 → 2 → 3     Whole inputs go round once. Each rank keeps a copy of each,
//! └───────────┘     and with the last arrival folds them all in the members' order.
//! ```
//!
//! It takes p − 1 steps, and each rank sends (p − 1)S.

use kanga_ir::{ChunkSet, Kind};

use super::spec::{
    Composition, Construction, FixedOrder, MeshRole, Metaring, Need, NeuronLabels, Pipelining,
    Spec, TreeOrder,
};
use crate::{
    Limit,
    compose::{Composer, Emit, Steps, Task},
    cycles,
    machine::Cycles,
};

pub const SPEC: Spec = Spec {
    collectives: &[Kind::AllReduce],
    needs: &[Need::SeveralNodes, Need::OneRankPerNode],
    size_limits: &[Limit::SingleCycleMax],
    is_off_by_default: true,
    mesh_role: MeshRole::Unrelated,
    fixed_order: FixedOrder::Yes,
    tree_order: TreeOrder::No,
    pipelining: Pipelining::Never,
    neuron: NeuronLabels::ring(4, Metaring::SingleCycleRing),
    construction: Construction::Composed(Composition {
        fit: |machine, members, options| {
            let cycles = cycles::through_ranks(machine, members, options.channels);
            Box::new(SingleCycleRing { cycles })
        },
        fewest_sources: |shape, _, _| (shape.ranks as f64).powi(2),
        // A further cycle can have a slower hop.
        other_channels: |_| Some(1),
        phase: None,
    }),
};

struct SingleCycleRing {
    cycles: Cycles,
}

impl Composer for SingleCycleRing {
    fn chunks(&self, _: Kind) -> usize {
        self.channels()
    }

    fn channels(&self) -> usize {
        self.cycles.len()
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        let parts = task.block(0).pieces(self.channels());
        for (cycle, chunks) in self.cycles.iter().zip(&parts) {
            compose_channel(task, cycle, chunks, out);
        }
    }
}

fn compose_channel(task: &Task, cycle: &[usize], chunks: &ChunkSet, out: &mut Steps) {
    let p = cycle.len();
    let previous = |place: usize| (place + p - 1) % p;
    // This is where a place on the cycle keeps the input of the one `behind` places before it.
    let kept = |place: usize, behind: usize| match behind {
        0 => task.input(cycle[place]),
        _ => task.members[cycle[place]].at(task.spare(behind - 1)),
    };
    out.fill_alike(0..p - 2, |hop, step| {
        for place in 0..p {
            step.copy(chunks, kept(place, hop + 1), kept(previous(place), hop));
        }
    });

    let mut place_of_member = vec![0; p];
    for (place, &member) in cycle.iter().enumerate() {
        place_of_member[member] = place;
    }
    out.fill_in_turns(p - 2, p, |place, step| {
        let sources = place_of_member.iter().map(|origin| {
            let behind = (place + p - origin) % p;
            if behind == p - 1 {
                // The farthest input makes its last hop within the fold.
                kept(previous(place), p - 2)
            } else {
                kept(place, behind)
            }
        });
        step.fold_in_order(chunks, task.output(cycle[place]), sources);
    });
}
