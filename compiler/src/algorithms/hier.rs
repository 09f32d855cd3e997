//! The hierarchical algorithm, for N nodes of L members each.
//!
//! ```text
//! node 0   a0 a1 a2 a3     1. reduce-scatter inside each node, on S
//!           │  │  │  │     2. all-reduce across nodes on S/L, on all rails at once
//! node 1   b0 b1 b2 b3     3. all-gather inside each node, on S
//! ```
//!
//! A reduce-scatter goes inside and then across, and an all-gather across and then inside. A broadcast
//! scatters from the root to the rails, goes across, and gathers inside. A reduce is the reverse.
//!
//! Each stage is another algorithm, with its own steps and bytes. The stage across nodes may be `hier`
//! again, with pods in the place of nodes. If the nodes are unequal, the smallest sets the number of
//! rails.

use kanga_ir::topology::Scope;

use super::spec::{
    Construction, FixedOrder, MeshRole, Need, NeuronLabels, Pattern, Pipelining, SHARDED_OR_ROOTED,
    Spec, StageAlgorithms, Tiers, TreeOrder,
};
use crate::outline::Tier;

pub const SPEC: Spec = Spec {
    collectives: SHARDED_OR_ROOTED,
    needs: &[Need::SeveralNodes, Need::SeveralRanksPerNodeOrPod],
    size_limits: &[],
    is_off_by_default: false,
    mesh_role: MeshRole::Unrelated,
    fixed_order: FixedOrder::No,
    tree_order: TreeOrder::Yes,
    pipelining: Pipelining::ByStage,
    neuron: Some(NeuronLabels {
        id: 1,
        pattern: Pattern::PerStage,
        metaring: None,
    }),
    construction: Construction::Tiered(Tiers {
        tier: |shape, _| {
            if shape.most_per_node > 1 {
                Tier::Scope(Scope::Node)
            } else {
                Tier::Scope(Scope::Pod)
            }
        },
        stage_algorithms: StageAlgorithms::Any,
        // Beside a network's latency, the step that it would save inside a node is not worth L times
        // the bytes.
        may_all_reduce_whole: |shape| shape.is_in_one_pod,
    }),
};
