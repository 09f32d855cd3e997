//! A mesh inside small groups, and then a mesh across them.
//!
//! ```text
//! ┌ a0 a1 a2 ┐     1. reduce-scatter in each group of k, on S
//!   │  │  │        2. all-reduce between the members at equal places, on S/k
//! └ b0 b1 b2 ┘     3. all-gather in each group, on S
//! ```
//!
//! AWS Neuron has a grouped mesh, which Inf2 uses when the ranks are a multiple of six. No source gives
//! its steps, so these are ours.
//!
//! The mesh across groups may be a grouped one again. A rank then sends about k messages in each of
//! log p / log k steps, where a plain mesh sends p in one. With whole buffers, a broadcast or a reduce
//! is a k-nomial tree, and an all-reduce is recursive multiplying (Ruefenacht et al., 2016).

use super::spec::{
    Construction, FixedOrder, MeshRole, Need, Pipelining, SHARDED_OR_ROOTED, Spec, StageAlgorithms,
    Tiers, TreeOrder,
};
use crate::Limit;

pub const SPEC: Spec = Spec {
    collectives: SHARDED_OR_ROOTED,
    needs: &[Need::OneNodeOrOneRankOnEach, Need::AtLeastRanks(4)],
    size_limits: &[Limit::GroupedMeshMax],
    is_off_by_default: false,
    mesh_role: MeshRole::StandsInForMesh,
    fixed_order: FixedOrder::No,
    tree_order: TreeOrder::Yes,
    pipelining: Pipelining::ByStage,
    neuron: None,
    construction: Construction::Tiered(Tiers {
        tier: |_, reach| reach.groups,
        stage_algorithms: StageAlgorithms::Meshes,
        may_all_reduce_whole: |_| true,
    }),
};
