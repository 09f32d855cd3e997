//! All that the rest of the compiler knows about an algorithm.
//!
//! A spec has no defaults, so a new algorithm has to answer every question.

use kanga_ir::{Counts, Kind, Order, Rank, topology::Scope};
use serde::Serialize;
use strum::Display;

use crate::{
    Limit, Rdh, compose::Composer, machine::Machine, outline::Tier, reach::Reach, shape::Shape,
};

/// These are the collectives in which each member owns one share of the data.
pub const SHARDED: &[Kind] = &[Kind::AllReduce, Kind::ReduceScatter, Kind::AllGather];
pub const SHARDED_OR_ROOTED: &[Kind] = &[
    Kind::AllReduce,
    Kind::ReduceScatter,
    Kind::AllGather,
    Kind::Broadcast,
    Kind::Reduce,
];

pub struct Spec {
    pub collectives: &'static [Kind],
    /// It cannot work without these. The first that fails is the reason that the user sees.
    pub needs: &'static [Need],
    /// The cascade keeps it within these sizes. Naming it, or selecting by cost, lifts them.
    pub size_limits: &'static [Limit],
    pub is_off_by_default: bool,
    pub mesh_role: MeshRole,
    pub fixed_order: FixedOrder,
    pub tree_order: TreeOrder,
    pub pipelining: Pipelining,
    /// It is `None` for an algorithm that AWS Neuron's runtime does not have.
    pub neuron: Option<NeuronLabels>,
    pub construction: Construction,
}

impl Spec {
    pub fn uses_a_switch(&self) -> bool {
        self.needs.contains(&Need::ReducingSwitch)
    }

    pub fn runs_on_cycles(&self) -> bool {
        let metaring = self.neuron.and_then(|labels| labels.metaring);
        metaring.is_some_and(|it| it != Metaring::Rdh)
    }

    pub fn is_a_mesh(&self) -> bool {
        self.mesh_role == MeshRole::FormOfMesh
    }

    pub fn tiers(&self) -> Option<&Tiers> {
        match &self.construction {
            Construction::Tiered(tiers) => Some(tiers),
            Construction::Composed(_) | Construction::PlannedStages | Construction::Synthesised => {
                None
            }
        }
    }
}

/// Something that an algorithm needs of each group.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    OneNode,
    SeveralNodes,
    OnePod,
    SeveralPods,
    OneRankPerNode,
    SeveralRanksPerNodeOrPod,
    OneNodeOrOneRankOnEach,
    SeveralAxes,
    /// The group has several whole chips, of two or more ranks each.
    SeveralWholeChips,
    ChipsOnOneSwitch,
    /// One switch that can sum joins all members, and the back end can use it.
    ReducingSwitch,
    /// Every member has a route to every other. For the cascade, no relay may beat that route.
    Routes,
    /// The network has rails, and the members are on several of them. This binds only the cascade.
    SeveralRails,
    AtLeastRanks(usize),
    AtMostRanks(usize),
}

/// How an algorithm depends on the settings of `mesh`.
#[derive(Clone, Copy, PartialEq)]
pub enum MeshRole {
    Unrelated,
    /// It is disabled along with `mesh`.
    ReliesOnMesh,
    /// It is also on the rung of `mesh`, and the cascade takes it only where a plain mesh is unfit.
    StandsInForMesh,
    /// It is also on the rung of `mesh`, and has its limits on nodes.
    FormOfMesh,
}

/// Whether a reduction by this algorithm is one fold over all inputs, as `order = fixed` demands.
#[derive(Clone, Copy, PartialEq)]
pub enum FixedOrder {
    No,
    Yes,
    OnlyAsHub,
    /// It is, and under that order it serves any group at any size, with relays if need be.
    LastResort,
}

/// Whether a reduction by this algorithm is the pairwise sum, as `order = tree` demands.
#[derive(Clone, Copy, PartialEq)]
pub enum TreeOrder {
    No,
    /// For a tiered algorithm, it also depends on its cells and its stages.
    Yes,
    /// It is if each such part of the machine holds a block of the pairwise sum.
    WithAligned(Scope),
    /// It is, and where nothing else is legal it serves any group at any size, with relays if need be.
    LastResort,
}

/// Whether a call gains from being cut into slices that follow each other through the steps.
#[derive(Clone, Copy, PartialEq)]
pub enum Pipelining {
    /// Every step keeps the same links busy, so slices would only wait for each other.
    Never,
    /// Only its broadcast and its reduce gain.
    WithARoot,
    /// Each step uses other links, so a slice can start one step after the one before it.
    ByStep,
    /// Each stage uses other links, so a slice can start one stage after the one before it.
    ByStage,
}

/// How the steps of an algorithm come about.
pub enum Construction {
    /// A composer writes them.
    Composed(Composition),
    /// They are those of stages inside cells and across them, each of which runs another algorithm.
    Tiered(Tiers),
    /// A search picks the stages.
    PlannedStages,
    /// A search picks every transfer.
    Synthesised,
}

pub struct Tiers {
    /// It says what the cells of a group are.
    pub tier: fn(&Shape, &Reach) -> Tier,
    pub stage_algorithms: StageAlgorithms,
    /// Whether a small all-reduce may exchange whole buffers in every stage, and so skip the all-gather.
    pub may_all_reduce_whole: fn(&Shape) -> bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum StageAlgorithms {
    Any,
    /// Each stage is some mesh, whatever its size.
    Meshes,
}

pub struct Composition {
    pub fit: Fit,
    /// No schedule for one group of this shape has fewer sources. It only prunes what could not be
    /// built, so it must be quick, and need not be close.
    pub fewest_sources: fn(&Shape, Kind, Rdh) -> f64,
    /// Selecting by cost tries this number of channels too, besides the composer's own choice.
    pub other_channels: fn(&[Shape]) -> Option<usize>,
    /// `planned` tries it for this kind of phase.
    pub phase: Option<PhaseRole>,
}

/// Fits an algorithm to the wiring of one group, which has two members or more.
pub type Fit = for<'a> fn(&mut Machine<'a>, &[Rank], FitOptions) -> Box<dyn Composer + 'a>;

#[derive(Clone, Copy)]
pub struct FitOptions<'c> {
    /// Without a number, the composer takes as many as the wiring carries.
    pub channels: Option<usize>,
    pub rdh: Rdh,
    pub order: Order,
    pub counts: Option<&'c Counts>,
}

/// The kinds of phase that `planned` builds a collective from.
#[derive(Clone, Copy, PartialEq)]
pub enum PhaseRole {
    ScatterOrGather,
    ReduceOrBroadcast,
    AllReduce,
    /// An all-reduce whose bits do not depend on which group computes it.
    Rounds,
}

#[derive(Clone, Copy)]
pub struct NeuronLabels {
    pub id: u8,
    pub pattern: Pattern,
    /// Only an algorithm whose pattern is a ring has one.
    pub metaring: Option<Metaring>,
}

/// Neuron's name for the family of an algorithm's traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    Ring,
    Mesh,
    PerStage,
}

/// Neuron's name for a kind of ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Metaring {
    Ring,
    Kangaring,
    SingleCycleRing,
    Rdh,
}

impl NeuronLabels {
    pub const fn ring(id: u8, metaring: Metaring) -> Option<NeuronLabels> {
        Some(NeuronLabels {
            id,
            pattern: Pattern::Ring,
            metaring: Some(metaring),
        })
    }

    pub const fn mesh(id: u8) -> Option<NeuronLabels> {
        Some(NeuronLabels {
            id,
            pattern: Pattern::Mesh,
            metaring: None,
        })
    }
}

/// Counts the sources of a schedule in which every member reads from `peers` others, in each half
/// of an all-reduce or in the whole of another collective. With a root, each member is one source.
pub fn sources_from_peers(shape: &Shape, kind: Kind, peers: usize) -> f64 {
    if kind.has_root() {
        return shape.ranks as f64;
    }
    let halves = if kind == Kind::AllReduce { 2.0 } else { 1.0 };
    halves * shape.ranks as f64 * peers as f64
}
