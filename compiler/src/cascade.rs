//! Ranks the legal algorithms by their fixed priorities. It never looks at a price.

use itertools::Itertools;
use strum::VariantArray;

use crate::{
    Algorithm, Level,
    algorithms::{Priorities, spec::MeshRole},
    gate::Verdicts,
};

/// Priorities with the same tens are the forms of one rung.
const PRIORITIES_PER_RUNG: u32 = 10;

/// Although it is on the first rung, `hier` is passed over where one of these is legal.
const HIER_GIVES_WAY_TO: [Algorithm; 4] = [
    Algorithm::Mesh,
    Algorithm::ScatterGather,
    Algorithm::Kangaring,
    Algorithm::SingleCycleRing,
];

/// These reach so far that an algorithm which the user has enabled would never have its turn. So
/// they are passed over where such an algorithm is legal.
const GIVE_WAY_TO_OPTIONS: [Algorithm; 3] = [
    Algorithm::GroupedMesh,
    Algorithm::ScatterGather,
    Algorithm::Axes,
];

/// Returns the legal algorithms in the order in which the cascade takes them. `stage` is the level
/// of a stage, or `None` for a whole collective.
pub fn choices(stage: Option<Level>, verdicts: &Verdicts) -> Vec<Algorithm> {
    let order = sorted_by(|priorities| match stage {
        None => priorities.collective,
        Some(Level::Intra) => priorities.stage_inside_nodes,
        Some(Level::Inter) => priorities.stage_across_nodes,
    });
    let legal = order.filter(|&it| verdicts.is_legal(it)).collect_vec();
    let gives_way = |algorithm: &Algorithm| {
        if *algorithm == Algorithm::Hier {
            HIER_GIVES_WAY_TO.iter().any(|it| legal.contains(it))
        } else {
            let has_option = legal.iter().any(|it| it.is_off_by_default());
            has_option && GIVE_WAY_TO_OPTIONS.contains(algorithm)
        }
    };
    legal.iter().copied().sorted_by_key(gives_way).collect()
}

/// Returns the algorithms of the cascade in the order in which it tries them for a collective.
pub fn order() -> impl Iterator<Item = Algorithm> {
    sorted_by(|priorities| priorities.collective)
}

fn sorted_by(priority: impl Fn(Priorities) -> u32) -> impl Iterator<Item = Algorithm> {
    let all = Algorithm::VARIANTS.iter().copied();
    all.filter(|it| priority(it.priorities()) != Priorities::NEVER)
        .sorted_by_key(|it| priority(it.priorities()))
}

pub struct Rung {
    /// Rungs are counted from 1.
    pub number: usize,
    pub name: Algorithm,
}

pub fn rung(algorithm: Algorithm) -> Rung {
    let tens = |it: Algorithm| it.priorities().collective / PRIORITIES_PER_RUNG;
    let earlier_rungs = order().map(tens).filter(|&rung| rung < tens(algorithm));
    Rung {
        number: 1 + earlier_rungs.dedup().count(),
        name: match algorithm.spec().mesh_role {
            MeshRole::FormOfMesh | MeshRole::StandsInForMesh => Algorithm::Mesh,
            MeshRole::ReliesOnMesh | MeshRole::Unrelated => algorithm,
        },
    }
}
