//! Why an algorithm is not legal.

use kanga_ir::{Kind, Rank, units::Bytes};
use strum::IntoStaticStr;

use crate::{Algorithm, Level, Limit, Target};

pub type Verdict = Result<(), Refusal>;

#[derive(Clone, Debug, PartialEq, IntoStaticStr, thiserror::Error)]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    #[error("it has no form for {0}")]
    Collective(Kind),
    #[error("it folds partial sums, and the order is fixed")]
    FixedOrder,
    #[error("it cannot add the members pairwise, and the order is tree")]
    TreeOrder,
    #[error("it needs one node, and the group spans {0}")]
    SeveralNodes(usize),
    #[error("it needs several nodes, and the group is on one")]
    OneNode,
    #[error("it needs several ranks on each node, and the group has one")]
    OneRankPerNode,
    #[error("it needs one rank on each node, and the group has {0}")]
    SeveralRanksPerNode(usize),
    #[error("it needs the same ranks on each node, and the nodes have {0} to {1}")]
    UnequalNodes(usize, usize),
    #[error("it needs the same positions on each node, and they differ")]
    UnequalPositions,
    #[error("it needs a route between each pair, and {0} has none to {1}")]
    NoRoute(Rank, Rank),
    #[error("it needs chips of two or more ranks")]
    OneRankPerChip,
    #[error("it needs whole chips, and the group has only part of one")]
    PartOfAChip,
    #[error("it needs several chips, and the group is on one")]
    OneChip,
    #[error("it needs its chips on one switch")]
    NoSwitch,
    #[error("it needs one switch with `reduces = true` that joins the whole group")]
    NoReducingSwitch,
    #[error("a switch cannot multiply")]
    ProductInSwitch,
    #[error("a switch works only with the simple protocol")]
    ProtocolInSwitch,
    #[error("the {0} back end cannot use a switch that reduces")]
    Target(Target),
    #[error("a switch sums in an order of its own, and the order is fixed")]
    OrderOfSwitch,
    #[error("a switch rounds as it likes, and partial sums must stay in f32")]
    AccumulatorInSwitch,
    #[error("it needs a power of two of at least {least} {what}, and the group has {count}")]
    NotAPowerOfTwo {
        what: &'static str,
        count: usize,
        least: usize,
    },
    #[error("it needs nodes of different pods, and the group is inside one")]
    OnePod,
    #[error("it needs nodes of one pod")]
    SeveralPods,
    #[error("{algorithm} is disabled {}", level.in_words())]
    Disabled { algorithm: Algorithm, level: Level },
    #[error("it is off unless enabled")]
    Off(Level),
    #[error("{size} is over {limit} ({value})")]
    TooLarge {
        size: Bytes,
        limit: Limit,
        value: Bytes,
    },
    #[error("{size} is not over {limit} ({value})")]
    TooSmall {
        size: Bytes,
        limit: Limit,
        value: Bytes,
    },
    #[error("beyond a node or pod it needs one rank on each node, and the group has {0}")]
    TooWide(usize),
    #[error("{nodes} nodes are over mesh_max_nodes ({value})")]
    TooManyNodes { nodes: usize, value: u64 },
    #[error("no algorithm is legal for its stage {}", .0.in_words())]
    NoStage(Level),
    #[error("it is used only under select = cost, or by name")]
    NotInCascade,
    #[error("it needs groups of one size")]
    UnequalGroups,
    #[error("no algorithm is legal for one of its phases")]
    NoPhase,
    #[error("it takes at most {limit} ranks, and the group has {ranks}")]
    TooManyRanks { ranks: usize, limit: usize },
}

impl Refusal {
    /// Whether another setting would lift it. The others follow from the collective and the group.
    pub fn is_by_setting(&self) -> bool {
        matches!(
            self,
            Refusal::FixedOrder
                | Refusal::TreeOrder
                | Refusal::AccumulatorInSwitch
                | Refusal::ProtocolInSwitch
                | Refusal::Target(_)
                | Refusal::OrderOfSwitch
                | Refusal::Disabled { .. }
                | Refusal::Off(_)
                | Refusal::TooLarge { .. }
                | Refusal::TooSmall { .. }
                | Refusal::TooManyNodes { .. }
                | Refusal::NoStage(_)
                | Refusal::NotInCascade
                | Refusal::NoPhase
        )
    }
}

pub(super) fn require(holds: bool, refusal: Refusal) -> Verdict {
    if holds { Ok(()) } else { Err(refusal) }
}
