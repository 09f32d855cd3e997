//! The one table of algorithms. It gives each its name, its spec and its place in the cascade.

use serde::Serialize;
use strum::{Display, EnumString, VariantArray};

use super::{
    Spec, axes, binomial_tree, chip_mesh, grouped_mesh, hier, kangaring, mesh, pod_mesh, rdh, ring,
    scatter_gather, searches, single_cycle_ring, switch_reduce, tree, two_level,
};

/// An algorithm's places in the cascade's three orders. A lower number is tried first, and
/// [`Priorities::NEVER`] keeps it out of that order.
///
/// The tens are the rung. The forms of one rung differ in the units.
#[derive(Clone, Copy)]
pub struct Priorities {
    pub collective: u32,
    pub stage_inside_nodes: u32,
    pub stage_across_nodes: u32,
}

impl Priorities {
    pub const NEVER: u32 = u32::MAX;
}

const NEVER: u32 = Priorities::NEVER;

/// Declares [`Algorithm`] from the rows of the table.
macro_rules! algorithms {
    ($($name:ident, $spec:path, $collective:expr, $inside:expr, $across:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Display, EnumString, VariantArray, Serialize)]
        #[strum(serialize_all = "snake_case")]
        #[serde(rename_all = "snake_case")]
        pub enum Algorithm {
            $($name),*
        }

        impl Algorithm {
            pub(crate) fn spec(self) -> &'static Spec {
                match self {
                    $(Algorithm::$name => &$spec),*
                }
            }

            pub(crate) fn priorities(self) -> Priorities {
                match self {
                    $(Algorithm::$name => Priorities {
                        collective: $collective,
                        stage_inside_nodes: $inside,
                        stage_across_nodes: $across,
                    }),*
                }
            }
        }
    };
}

algorithms! {
    //                                              Its priority in the cascade, for:
    // Name          Spec                           a collective  a stage inside  a stage across
    Ring,            ring::SPEC,                    90,           40,             60;
    Hier,            hier::SPEC,                    11,           NEVER,          6;
    Mesh,            mesh::SPEC,                    35,           25,             15;
    Kangaring,       kangaring::SPEC,               41,           30,             NEVER;
    SingleCycleRing, single_cycle_ring::SPEC,       50,           NEVER,          30;
    IntraRdh,        rdh::INTRA_SPEC,               20,           10,             NEVER;
    SingleStepMesh,  mesh::SINGLE_STEP_SPEC,        31,           21,             11;
    InterRdh,        rdh::INTER_SPEC,               80,           NEVER,          55;
    TwoStepPodMesh,  pod_mesh::SPEC,                30,           20,             10;
    LatencyOptMesh,  chip_mesh::LATENCY_SPEC,       32,           22,             12;
    BwOptMesh,       chip_mesh::BANDWIDTH_SPEC,     33,           23,             13;
    Tree,            tree::SPEC,                    60,           NEVER,          40;
    BinomialTree,    binomial_tree::SPEC,           70,           NEVER,          50;
    SwitchReduce,    switch_reduce::SPEC,           10,           5,              5;
    Planned,         searches::PLANNED_SPEC,        NEVER,        NEVER,          NEVER;
    Synth,           searches::SYNTH_SPEC,          NEVER,        NEVER,          NEVER;
    GroupedMesh,     grouped_mesh::SPEC,            34,           24,             14;
    ScatterGather,   scatter_gather::SPEC,          36,           26,             16;
    Axes,            axes::SPEC,                    40,           29,             20;
    TwoLevel,        two_level::SPEC,               12,           NEVER,          NEVER;
    Flow,            searches::FLOW_SPEC,           NEVER,        NEVER,          NEVER;
}

impl Algorithm {
    /// Whether the cascade leaves it out unless the user enables it.
    pub fn is_off_by_default(self) -> bool {
        self.spec().is_off_by_default
    }
}
