//! The specs of the algorithms that a search finds. The searches are modules of their own.

use kanga_ir::Kind;

use super::spec::{Construction, FixedOrder, MeshRole, Need, Pipelining, SHARDED, Spec, TreeOrder};

pub const PLANNED_SPEC: Spec = Spec {
    collectives: SHARDED,
    needs: &[],
    size_limits: &[],
    is_off_by_default: false,
    mesh_role: MeshRole::Unrelated,
    fixed_order: FixedOrder::No,
    tree_order: TreeOrder::No,
    pipelining: Pipelining::ByStage,
    neuron: None,
    construction: Construction::PlannedStages,
};

pub const SYNTH_SPEC: Spec = Spec {
    collectives: &[
        Kind::AllReduce,
        Kind::ReduceScatter,
        Kind::AllGather,
        Kind::Broadcast,
        Kind::Reduce,
    ],
    // It works out the way of every chunk to every member.
    needs: &[Need::AtMostRanks(2048)],
    size_limits: &[],
    is_off_by_default: false,
    mesh_role: MeshRole::Unrelated,
    fixed_order: FixedOrder::No,
    tree_order: TreeOrder::No,
    pipelining: Pipelining::Never,
    neuron: None,
    construction: Construction::Synthesised,
};

pub const FLOW_SPEC: Spec = Spec {
    collectives: &[Kind::AllToAll, Kind::AllToAllV, Kind::Permute],
    // It keeps several paths for every pair of members.
    needs: &[Need::AtMostRanks(256)],
    ..SYNTH_SPEC
};
