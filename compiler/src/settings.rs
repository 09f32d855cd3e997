//! The values that a policy is made of, apart from the algorithms themselves.

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// How an algorithm is chosen when the user has not named one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Select {
    #[default]
    Cascade,
    Cost,
}

/// The two readings of "RDH": recursive doubling and halving, or a reduction-distribution hub.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Rdh {
    #[default]
    Halving,
    Hub,
}

/// Whether a group or a stage lies inside one node or crosses nodes.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumString,
    VariantArray,
    Serialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Intra,
    Inter,
}

impl Level {
    pub fn in_words(self) -> &'static str {
        match self {
            Level::Intra => "inside nodes",
            Level::Inter => "across nodes",
        }
    }
}

/// A limit on where the cascade uses an algorithm. All but `MeshMaxNodes` are sizes in bytes.
/// Their defaults depend on the group.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Limit {
    MeshMax,
    MeshMaxNodes,
    SingleCycleMax,
    RdhMin,
    RdhMax,
    SingleStepMax,
    LatencyMeshMax,
    TreeMax,
    GroupedMeshMax,
    AxesMax,
    ScatterGatherMax,
}

impl Limit {
    pub fn is_a_size(self) -> bool {
        self != Limit::MeshMaxNodes
    }
}
