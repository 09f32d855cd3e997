//! Checks what an algorithm needs of a group.

use kanga_ir::{topology::Scope, units::Bytes};

use super::refusal::{Refusal, Verdict, require};
use crate::{algorithms::spec::Need, shape::Shape};

pub fn check(need: Need, shape: &Shape) -> Verdict {
    let most = shape.most_per_node;
    match need {
        Need::OneNode => require(shape.nodes == 1, Refusal::SeveralNodes(shape.nodes)),
        Need::SeveralNodes => require(shape.nodes > 1, Refusal::OneNode),
        Need::OnePod => require(shape.is_in_one_pod, Refusal::SeveralPods),
        Need::SeveralPods => require(!shape.is_in_one_pod, Refusal::OnePod),
        Need::OneRankPerNode => require(most == 1, Refusal::SeveralRanksPerNode(most)),
        Need::SeveralRanksPerNodeOrPod => {
            let has_pods = 1 < shape.pods && shape.pods < shape.nodes;
            require(most > 1 || has_pods, Refusal::OneRankPerNode)
        }
        Need::OneNodeOrOneRankOnEach => require(shape.nodes == 1 || most == 1, Refusal::TwoLevels),
        Need::SeveralAxes => require(shape.has_several_axes, Refusal::OneAxis),
        Need::SeveralWholeChips => {
            require(shape.has_whole_chips, Refusal::PartOfAChip)?;
            require(shape.ranks_per_chip > 1, Refusal::OneRankPerChip)?;
            require(shape.chips > 1, Refusal::OneChip)
        }
        Need::ChipsOnOneSwitch => require(shape.is_on_a_switch, Refusal::NoSwitch),
        Need::ReducingSwitch => require(shape.is_on_a_reducing_switch, Refusal::NoReducingSwitch),
        Need::Routes => match shape.unrouted {
            Some((from, to)) => Err(Refusal::NoRoute(from, to)),
            None => Ok(()),
        },
        Need::SeveralRails => Ok(()),
        Need::AtLeastRanks(least) => {
            let ranks = shape.ranks;
            require(ranks >= least, Refusal::TooFewRanks { ranks, least })
        }
        Need::AtMostRanks(limit) => {
            let ranks = shape.ranks;
            require(ranks <= limit, Refusal::TooManyRanks { ranks, limit })
        }
    }
}

/// Checks the part of a need that naming the algorithm, or selecting by cost, lifts.
pub fn check_for_cascade(need: Need, shape: &Shape, size: Bytes) -> Verdict {
    match need {
        Need::Routes => require(!shape.prefers_relays(size), Refusal::SlowRoutes),
        Need::SeveralRails => require(shape.is_on_several_rails, Refusal::NoRails),
        _ => Ok(()),
    }
}

pub fn check_aligned(scope: Scope, shape: &Shape) -> Verdict {
    if scope == Scope::Chip {
        require(shape.has_aligned_chips, Refusal::UnalignedCells("chips"))
    } else {
        require(shape.has_aligned_nodes, Refusal::UnalignedCells("nodes"))
    }
}
