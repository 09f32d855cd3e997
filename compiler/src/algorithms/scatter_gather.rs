//! A broadcast as a scatter and an all-gather (Barnett et al., 1994), and a reduce as the reverse.
//!
//! ```text
//!      ↗ 1         1 ↘        The root sends each other member one piece,
//! root → 2       ↕ 2 ↕        and they copy the pieces from each other.
//!      ↘ 3         3 ↗
//! ```
//!
//! It takes two steps, in each of which a rank sends at most S. The root sends only in the first and the
//! others only in the second, so slices overlap the two.

use itertools::Itertools;
use kanga_ir::Kind;

use super::spec::{
    Composition, Construction, FixedOrder, MeshRole, Need, Pipelining, Spec, TreeOrder,
};
use crate::{
    Limit,
    compose::{Composer, Emit, Steps, Sum, Task, sum_in_turns},
};

pub const SPEC: Spec = Spec {
    collectives: &[Kind::Broadcast, Kind::Reduce],
    needs: &[Need::Routes],
    size_limits: &[Limit::ScatterGatherMax],
    is_off_by_default: false,
    mesh_role: MeshRole::FormOfMesh,
    fixed_order: FixedOrder::Yes,
    tree_order: TreeOrder::Yes,
    pipelining: Pipelining::ByStep,
    neuron: None,
    construction: Construction::Composed(Composition {
        fit: |_, members, _| {
            let owners = members.len() - 1;
            Box::new(ScatterAndGather { owners })
        },
        fewest_sources: |shape, _, _| (shape.ranks as f64 - 1.0).powi(2),
        other_channels: |_| None,
        phase: None,
    }),
};

struct ScatterAndGather {
    /// Every member but the root owns a piece.
    owners: usize,
}

impl Composer for ScatterAndGather {
    fn chunks(&self, _: Kind) -> usize {
        self.owners
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        let root = task.root;
        let owners = (0..=self.owners).filter(|&it| it != root).collect_vec();
        let pieces = task.block(0).pieces(self.owners);

        if task.kind == Kind::Reduce {
            let inputs = task.inputs().collect_vec();
            let sum_at = |turn: usize| task.members[owners[turn]].at(task.spare(0));
            let steps = sum_in_turns(task, out, 0, self.owners, inputs.len(), |turn| Sum {
                chunks: &pieces[turn],
                to: sum_at(turn),
                from: inputs.as_slice().into(),
            });
            for (turn, piece) in pieces.iter().enumerate() {
                out.at(steps).copy(piece, task.output(root), sum_at(turn));
            }
            return;
        }

        let step = out.at(0);
        step.copy(&task.block(0), task.output(root), task.input(root));
        for (&owner, piece) in owners.iter().zip(&pieces) {
            step.copy(piece, task.output(owner), task.input(root));
        }
        out.fill_in_turns(1, self.owners, |turn, step| {
            for (&owner, piece) in owners.iter().zip(&pieces) {
                step.copy(piece, task.output(owners[turn]), task.output(owner));
            }
        });
    }
}
