//! Why an algorithm is not legal.

use kanga_ir::{Kind, Rank, units::Bytes};
use kanga_support::figures::grouped;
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
    #[error(
        "the order is tree, so each of its {0} must hold the same power of two of successive members"
    )]
    UnalignedCells(&'static str),
    #[error("it needs one node, and the group spans {0}")]
    SeveralNodes(usize),
    #[error("it needs several nodes, and the group is on one")]
    OneNode,
    #[error("it needs several ranks on each node, and the group has one")]
    OneRankPerNode,
    #[error("it needs one rank on each node, and the group has {0}")]
    SeveralRanksPerNode(usize),
    #[error("it needs one node, or one rank on each, so here it can only be a stage of hier")]
    TwoLevels,
    #[error("it needs a group that extends along several axes")]
    OneAxis,
    #[error("it needs several {0}, with several members in one of them")]
    Undivided(&'static str),
    #[error("it needs a route between each pair, and {0} has none to {1}")]
    NoRoute(Rank, Rank),
    #[error("the cascade needs a fast route between each pair for it, and relays beat some routes")]
    SlowRoutes,
    #[error("the cascade takes it only for a group on several rails of a network")]
    NoRails,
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
    #[error("a switch sums in an order of its own, and the collective asks for another")]
    OrderOfSwitch,
    #[error("a switch rounds as it likes, and partial sums must stay in f32")]
    AccumulatorInSwitch,
    #[error("it needs at least {least} ranks, and the group has {ranks}")]
    TooFewRanks { ranks: usize, least: usize },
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
    #[error("a message to each of {0} peers would take longer than a further step")]
    TooManyPeers(usize),
    #[error("a plain mesh reaches the whole group")]
    MeshSuffices,
    #[error("the group has axes to go by")]
    AxesSuffice,
    #[error("its schedule is too large to build, with {} sources or more", grouped(*.0))]
    TooLargeToBuild(u64),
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
                | Refusal::UnalignedCells(_)
                | Refusal::AccumulatorInSwitch
                | Refusal::ProtocolInSwitch
                | Refusal::Target(_)
                | Refusal::OrderOfSwitch
                | Refusal::Disabled { .. }
                | Refusal::Off(_)
                | Refusal::TooLarge { .. }
                | Refusal::TooSmall { .. }
                | Refusal::TooManyNodes { .. }
                | Refusal::TooManyPeers(_)
                | Refusal::MeshSuffices
                | Refusal::AxesSuffice
                | Refusal::TooLargeToBuild(_)
                | Refusal::NoStage(_)
                | Refusal::NotInCascade
                | Refusal::SlowRoutes
                | Refusal::NoRails
                | Refusal::NoPhase
        )
    }
}

pub(super) fn require(holds: bool, refusal: Refusal) -> Verdict {
    if holds { Ok(()) } else { Err(refusal) }
}
