//! The direct algorithms, also known as all-pairs, or as two-shot and one-shot all-reduce.
//!
//! ```text
//! 0 ─── 1     Every rank reads straight from every other,
//! │  ╳  │     and folds in the members' order.
//! 2 ─── 3
//! ```
//!
//! With `mesh`, an all-reduce takes two steps. Each rank folds its share, and then all copy it, so
//! each rank sends 2(p − 1)S/p. Every other collective takes one step.
//!
//! With `single_step_mesh`, each rank folds all of everyone's input, and so sends (p − 1)S.

use itertools::Itertools;
use kanga_ir::{ChunkSet, Kind, Step};
use strum::VariantArray;

use super::spec::{
    Composition, Construction, FixedOrder, MeshRole, Need, NeuronLabels, PhaseRole, Pipelining,
    Spec, TreeOrder, sources_from_peers,
};
use crate::{
    Limit,
    compose::{Composer, Emit, ScatterGather, Steps, Sum, Task, chunks_to_share, sum_in_turns},
};

pub const SPEC: Spec = Spec {
    collectives: Kind::VARIANTS,
    needs: &[Need::Routes],
    size_limits: &[Limit::MeshMax],
    is_off_by_default: false,
    mesh_role: MeshRole::FormOfMesh,
    fixed_order: FixedOrder::LastResort,
    tree_order: TreeOrder::LastResort,
    pipelining: Pipelining::Never,
    neuron: NeuronLabels::mesh(2),
    construction: Construction::Composed(Composition {
        fit: |_, members, _| {
            let ranks = members.len();
            Box::new(Mesh { ranks })
        },
        fewest_sources: |shape, kind, _| match kind {
            Kind::Permute => 0.0,
            _ => sources_from_peers(shape, kind, shape.ranks - 1),
        },
        other_channels: |_| None,
        phase: Some(PhaseRole::ScatterOrGather),
    }),
};

pub const SINGLE_STEP_SPEC: Spec = Spec {
    collectives: &[Kind::AllReduce],
    needs: &[Need::Routes],
    size_limits: &[Limit::MeshMax, Limit::SingleStepMax],
    is_off_by_default: false,
    mesh_role: MeshRole::FormOfMesh,
    fixed_order: FixedOrder::Yes,
    tree_order: TreeOrder::Yes,
    pipelining: Pipelining::Never,
    neuron: NeuronLabels::mesh(6),
    construction: Construction::Composed(Composition {
        fit: |_, _, _| Box::new(SingleStepMesh),
        fewest_sources: |shape, _, _| (shape.ranks as f64).powi(2),
        other_channels: |_| None,
        phase: Some(PhaseRole::Rounds),
    }),
};

pub(super) struct Mesh {
    pub ranks: usize,
}

impl Composer for Mesh {
    fn chunks(&self, kind: Kind) -> usize {
        chunks_to_share(kind, self.ranks)
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        let p = self.ranks;
        let copy_block = |block: usize, from: usize, to: usize, step: &mut Step| {
            step.copy(&task.block(block), task.output(to), task.input(from));
        };
        match task.kind {
            Kind::AllReduce | Kind::ReduceScatter | Kind::AllGather => {
                self.scatter_then_gather(task, out);
            }
            Kind::Reduce => {
                let block = task.block(0);
                sum_inputs(task, out, 1, |_| (&block, task.root));
            }
            Kind::Broadcast => {
                for to in 0..p {
                    copy_block(0, task.root, to, out.at(0));
                }
            }
            Kind::Permute => {
                for &(from, to) in task.pairs {
                    copy_block(from, from, to, out.at(0));
                }
            }
            Kind::AllToAll | Kind::AllToAllV => out.fill_in_turns(0, p, |to, step| {
                for from in 0..p {
                    copy_block(from * p + to, from, to, step);
                }
            }),
        }
    }
}

impl ScatterGather for Mesh {
    fn scatter(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps) -> usize {
        sum_inputs(task, out, self.ranks, |owner| (&shares[owner], owner))
    }

    fn gather(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps, first: usize) {
        out.fill_in_turns(first, self.ranks, |to, step| {
            for (share, from) in shares.iter().zip(task.inputs()) {
                step.copy(share, task.output(to), from);
            }
        });
    }
}

struct SingleStepMesh;

impl Composer for SingleStepMesh {
    fn chunks(&self, _: Kind) -> usize {
        1
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        let block = task.block(0);
        sum_inputs(task, out, task.members.len(), |to| (&block, to));
    }
}

/// In each turn, one member sums some chunks of all inputs. Returns the number of steps.
fn sum_inputs<'a>(
    task: &Task,
    out: &mut Steps,
    turns: usize,
    chunks_and_member: impl Fn(usize) -> (&'a ChunkSet, usize),
) -> usize {
    let inputs = task.inputs().collect_vec();
    sum_in_turns(task, out, 0, turns, inputs.len(), |turn| {
        let (chunks, member) = chunks_and_member(turn);
        Sum {
            chunks,
            to: task.output(member),
            from: inputs.as_slice().into(),
        }
    })
}
