//! The decomposition by axes, for tori and grids (Jain and Sabharwal, 2010).
//!
//! ```text
//! a0 ─ a1 ─ a2     1. reduce-scatter along each row, on S
//! │    │    │      2. all-reduce along each column, on a third of S
//! b0 ─ b1 ─ b2     3. all-gather along each row, on S
//! ```
//!
//! The ranks of a chip come first. Each stage is another algorithm, and the one across rows is `axes`
//! again if several axes are left. The steps then follow the sum of the axes' sizes, where a ring's
//! follow their product.
//!
//! One such sequence keeps only one axis busy at a time. So at larger sizes the data is cut into one
//! part for each axis, and each part starts on another.

use kanga_ir::topology::Scope;

use super::spec::{
    Construction, FixedOrder, MeshRole, Need, Pipelining, SHARDED_OR_ROOTED, Spec, StageAlgorithms,
    Tiers, TreeOrder,
};
use crate::{Limit, outline::Tier};

pub const SPEC: Spec = Spec {
    collectives: SHARDED_OR_ROOTED,
    needs: &[Need::OneNodeOrOneRankOnEach, Need::SeveralAxes],
    size_limits: &[Limit::AxesMax],
    is_off_by_default: false,
    mesh_role: MeshRole::Unrelated,
    fixed_order: FixedOrder::No,
    tree_order: TreeOrder::Yes,
    pipelining: Pipelining::ByStage,
    neuron: None,
    construction: Construction::Tiered(Tiers {
        tier: |shape, _| {
            if 1 < shape.chips && shape.chips < shape.ranks {
                Tier::Scope(Scope::Chip)
            } else {
                Tier::Axis
            }
        },
        stage_algorithms: StageAlgorithms::Any,
        may_all_reduce_whole: |_| true,
    }),
};
