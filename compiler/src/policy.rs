//! The settings that steer the choice of an algorithm.

use std::collections::BTreeMap;

use kanga_ir::{Protocol, cost::Messaging};
use strum::{Display, EnumString, VariantArray};

use crate::{Algorithm, Level, Limit, Rdh, Select, reach::Reach};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Target {
    Cpu,
    Cuda,
    Jax,
}

/// The settings of one collective. Its own arguments beat the file's `policy`, and the command
/// line beats both.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub select: Select,
    pub rdh: Rdh,
    /// An algorithm that is named here is used or refused, but never replaced.
    pub algorithm: Option<Algorithm>,
    pub channels: Option<usize>,
    pub slices: Option<usize>,
    /// Without one, each band takes the fastest protocol that its links offer.
    pub protocol: Option<Protocol>,
    /// The back end that will run the schedule, if that is known.
    pub target: Option<Target>,
    /// Whether the user has enabled or disabled an algorithm. The others keep their defaults.
    pub switches: BTreeMap<(Algorithm, Level), bool>,
    /// The limits that the user has set.
    pub limits: BTreeMap<Limit, u64>,
}

impl Policy {
    pub const MAX_CHANNELS: usize = 64;
    pub const MAX_SLICES: usize = 4096;

    /// Returns the value that the user has set, or else the default for a group with this reach.
    pub(crate) fn limit(&self, limit: Limit, reach: &Reach) -> u64 {
        if let Some(&set_by_user) = self.limits.get(&limit) {
            return set_by_user;
        }
        let default = reach.default_of(limit);
        match (limit, self.limits.get(&Limit::MeshMax)) {
            // Where the user has ended the mesh early, RDH takes over from there.
            (Limit::RdhMin, Some(&mesh_max)) => default.min(mesh_max),
            _ => default,
        }
    }

    /// Returns how the target moves data where it cannot write it, if that changes a call's time.
    pub(crate) fn messaging(&self) -> Option<Messaging> {
        match self.target? {
            Target::Cuda => Some(Messaging::CUDA),
            Target::Cpu | Target::Jax => None,
        }
    }

    pub fn is_by_cascade(&self) -> bool {
        self.algorithm.is_none() && self.select == Select::Cascade
    }

    pub fn is_enabled(&self, algorithm: Algorithm, level: Level) -> bool {
        self.switches.get(&(algorithm, level)) == Some(&true)
    }

    pub fn is_disabled(&self, algorithm: Algorithm, level: Level) -> bool {
        self.switches.get(&(algorithm, level)) == Some(&false)
    }

    /// Disables an algorithm both inside nodes and across them.
    pub fn disable(&mut self, algorithm: Algorithm) {
        for &level in Level::VARIANTS {
            self.switches.insert((algorithm, level), false);
        }
    }

    pub(crate) fn selecting_by(&self, select: Select) -> Policy {
        Policy {
            select,
            ..self.clone()
        }
    }

    pub(crate) fn naming(&self, algorithm: Option<Algorithm>) -> Policy {
        Policy {
            algorithm,
            ..self.clone()
        }
    }
}
