//! All that decides a schedule, apart from its slices.

use std::fmt;

use itertools::Itertools;
use kanga_ir::Kind;

use super::Digit;
use crate::{Algorithm, slow_routes::Avoid, synth::Attempt};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub algorithm: Algorithm,
    /// Each track is a sequence of phases. Tracks run at once, on equal parts of the data.
    pub tracks: Vec<Vec<Phase>>,
    pub variant: Variant,
    pub avoid: Avoid,
    /// The rules by which `planned` came to these phases.
    pub derivation: Vec<&'static str>,
}

/// One collective that runs by one algorithm, on all subgroups of a split at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Phase {
    pub kind: Kind,
    pub split: Split,
    pub algorithm: Algorithm,
}

/// How a phase divides each group into subgroups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Split {
    Whole,
    /// Into the cells or rails of some tiers. The planner has their subgroups under this number.
    Nested(usize),
    Digit(Digit),
}

/// Which of an algorithm's possible schedules is meant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Variant {
    Usual,
    /// It has this many channels, unless the user has set them.
    Channels(usize),
    Synthesised(Attempt),
}

impl Recipe {
    /// Makes the recipe that runs one algorithm on each whole group.
    pub fn flat(kind: Kind, algorithm: Algorithm, variant: Variant) -> Recipe {
        let phase = Phase {
            kind,
            split: Split::Whole,
            algorithm,
        };
        Recipe {
            variant,
            ..Recipe::staged(algorithm, vec![phase])
        }
    }

    pub fn staged(algorithm: Algorithm, phases: Vec<Phase>) -> Recipe {
        Recipe {
            algorithm,
            tracks: vec![phases],
            variant: Variant::Usual,
            avoid: Avoid::default(),
            derivation: vec![],
        }
    }
}

/// It prints as `ring`, or as `hier (mesh, tree, mesh)`.
impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.algorithm)?;
        let phases = &self.tracks[0];
        if matches!(phases[0].split, Split::Nested(_)) {
            let algorithms = phases.iter().map(|phase| phase.algorithm);
            write!(f, " ({})", algorithms.format(", "))?;
        }
        Ok(())
    }
}

impl Phase {
    /// Returns the digit that it runs over, if it is a phase of `planned`.
    pub fn digit(&self) -> Option<Digit> {
        match self.split {
            Split::Digit(digit) => Some(digit),
            Split::Whole | Split::Nested(_) => None,
        }
    }
}

/// Returns the digits over which the data lies scattered while one of the `phases` runs, apart
/// from that phase's own. They are in order from the outside in.
pub fn scattered_over(phases: &[Phase], index: usize) -> Vec<Digit> {
    if phases[index].kind == Kind::AllGather {
        let later_gathers = phases[index + 1..].iter().rev();
        later_gathers.filter_map(Phase::digit).collect()
    } else {
        let earlier = phases[..index].iter();
        let scatters = earlier.filter(|phase| phase.kind == Kind::ReduceScatter);
        scatters.filter_map(Phase::digit).collect()
    }
}
