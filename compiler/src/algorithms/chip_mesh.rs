//! The two meshes for chips of several ranks on one switch.
//!
//! ```text
//! ┌ a0 a1 ┐            ┌ b0 b1 ┐     Ranks fold on their chip first, so that
//! └───┬───┘─ switch ─  └───┬───┘     one partial sum of a share leaves each chip.
//! ```
//!
//! In both, the reduce-scatter takes two steps: a fold on the chip, and one across chips. With q
//! chips, (q − 1)S/q leaves each.
//!
//! With `latency_opt_mesh`, every rank then reads each result straight from its owner, in one step.
//! With `bw_opt_mesh`, a result crosses the switch once for each chip, and a second step copies it
//! on the chip.

use kanga_ir::{ChunkSet, Kind, Rank, topology::Scope};

use super::{
    mesh::Mesh,
    spec::{
        Composition, Construction, Fit, FixedOrder, MeshRole, Need, NeuronLabels, Pipelining,
        SHARDED, Spec, TreeOrder, sources_from_peers,
    },
};
use crate::{
    Limit,
    compose::{Cells, Composer, Emit, ScatterGather, Steps, Task, chunks_to_share},
    machine::Machine,
};

pub const LATENCY_SPEC: Spec = spec(
    9,
    &[Limit::MeshMax, Limit::LatencyMeshMax],
    |machine, members, _| Box::new(ChipMesh::new(machine, members, Gather::FromOwners)),
);

pub const BANDWIDTH_SPEC: Spec = spec(10, &[Limit::MeshMax], |machine, members, _| {
    Box::new(ChipMesh::new(machine, members, Gather::OncePerChip))
});

const fn spec(neuron_id: u8, size_limits: &'static [Limit], fit: Fit) -> Spec {
    Spec {
        collectives: SHARDED,
        needs: &[
            Need::OneNode,
            Need::SeveralWholeChips,
            Need::ChipsOnOneSwitch,
            Need::Routes,
        ],
        size_limits,
        is_off_by_default: false,
        mesh_role: MeshRole::FormOfMesh,
        fixed_order: FixedOrder::No,
        tree_order: TreeOrder::WithAligned(Scope::Chip),
        pipelining: Pipelining::Never,
        neuron: NeuronLabels::mesh(neuron_id),
        construction: Construction::Composed(Composition {
            fit,
            fewest_sources: |shape, kind, _| sources_from_peers(shape, kind, shape.chips - 1),
            other_channels: |_| None,
            phase: None,
        }),
    }
}

#[derive(PartialEq)]
enum Gather {
    FromOwners,
    OncePerChip,
}

struct ChipMesh {
    chips: Cells,
    gather: Gather,
}

impl ChipMesh {
    fn new(machine: &Machine, members: &[Rank], gather: Gather) -> ChipMesh {
        let chips = Cells::new(machine.split_by(Scope::Chip, members));
        ChipMesh { chips, gather }
    }
}

impl Composer for ChipMesh {
    fn chunks(&self, kind: Kind) -> usize {
        chunks_to_share(kind, self.chips.member_count())
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        self.scatter_then_gather(task, out);
    }
}

impl ScatterGather for ChipMesh {
    fn shares(&self, task: &Task) -> Vec<ChunkSet> {
        self.chips.shares(task)
    }

    fn scatter(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps) -> usize {
        let inside = self.chips.fold_inside(task, shares, out);
        inside + self.chips.fold_across(task, shares, out, inside)
    }

    fn gather(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps, first: usize) {
        if self.gather == Gather::FromOwners {
            let ranks = shares.len();
            return Mesh { ranks }.gather(task, shares, out, first);
        }
        out.fill_in_turns(first, shares.len(), |owner, step| {
            for chip in 0..self.chips.count() {
                let agent = self.chips.agent(chip, owner);
                step.copy(&shares[owner], task.output(agent), task.input(owner));
            }
        });
        self.chips.copy_inside(task, shares, out, first + 1);
    }
}
