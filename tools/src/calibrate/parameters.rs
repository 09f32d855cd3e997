//! What a fit can change, and the topology that results.

use std::collections::BTreeMap;

use kanga_ir::{
    Topology,
    topology::{Generation, Scope},
    units::Latency,
};
use strum::VariantArray;

use super::{
    term::{self, Scaling, Term},
    tier,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Parameter {
    Startup,
    Launch,
    /// The highest value of a term in a tier. The tier's other links keep their proportions to it.
    OfTier(Scope, Term),
}

/// A topology, and the values that are to replace its own.
#[derive(Clone)]
pub struct Parameters<'a> {
    pub original: &'a Topology,
    pub nccl: Option<Generation>,
    values: BTreeMap<Parameter, f64>,
}

impl<'a> Parameters<'a> {
    pub fn unchanged(original: &'a Topology) -> Parameters<'a> {
        Parameters {
            original,
            nccl: original.nccl(),
            values: BTreeMap::new(),
        }
    }

    /// Returns zero for a parameter that is not given.
    pub fn get(&self, parameter: Parameter) -> f64 {
        let changed = self.values.get(&parameter).copied();
        changed.unwrap_or_else(|| self.original_value(parameter))
    }

    pub fn set(&mut self, parameter: Parameter, value: f64) {
        self.values.insert(parameter, value);
    }

    pub fn set_if_missing(&mut self, parameter: Parameter, value: f64) {
        if self.get(parameter) == 0.0 {
            self.set(parameter, value);
        }
    }

    pub fn original_value(&self, parameter: Parameter) -> f64 {
        match parameter {
            Parameter::Startup => self.original.startup(),
            Parameter::Launch => self.original.launch(),
            Parameter::OfTier(tier, term) => {
                let layers = tier::layers(self.original, tier);
                layers.map(|it| term.of(&it.axis)).fold(0.0, f64::max)
            }
        }
    }

    /// Rounds the values to what is worth writing. One that has hardly moved keeps its old digits.
    pub fn rounded(mut self) -> Parameters<'a> {
        const NOTICEABLE_CHANGE: f64 = 1e-3;
        for (parameter, value) in std::mem::take(&mut self.values) {
            let digits = match parameter {
                Parameter::OfTier(_, Term::Bandwidth) => 4,
                _ => 3,
            };
            if (value - self.original_value(parameter)).abs() > NOTICEABLE_CHANGE * value {
                self.set(parameter, term::round_to_digits(value, digits));
            }
        }
        self
    }

    pub fn topology(&self) -> Topology {
        let mut spec = self.original.spec();
        spec.nccl = self.nccl;
        spec.startup = Latency::from_seconds(self.get(Parameter::Startup));
        spec.launch = Latency::from_seconds(self.get(Parameter::Launch));
        for (index, axis) in spec.axes.iter_mut().enumerate() {
            for &term in Term::VARIANTS {
                term.change(axis, self.scaling(index, term));
            }
        }
        Topology::new(spec).expect("values within their bounds leave a topology valid")
    }

    /// Returns what happens to a term of the axis with this index.
    pub fn scaling(&self, index: usize, term: Term) -> Scaling {
        let parameter = Parameter::OfTier(tier::of_axis(self.original, index), term);
        let old_highest = self.original_value(parameter);
        // A spine takes a new term from its switch. Only sums need to be turned on in both.
        let is_spine = tier::is_spine(&self.original.layers()[index].axis);
        if is_spine && old_highest == 0.0 && term != Term::ReduceEfficiency {
            return Scaling::NONE;
        }
        Scaling {
            old_highest,
            new_highest: self.get(parameter),
        }
    }
}
