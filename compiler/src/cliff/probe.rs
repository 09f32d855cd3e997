//! Tries remedies at one size, and keeps the best.

use kanga_ir::units::Bytes;
use kanga_support::figures::duration;

use super::remedies::Remedy;
use crate::{
    Algorithm, Diagnostic, Request,
    outline::Recipe,
    plan::{Choice, Planner},
    select::{Query, seconds_if_buildable, select},
};

/// A setting is worth a warning if it gains at least this factor.
pub const STEEP: f64 = 1.5;
/// A gentler setting is preferred if it comes within this factor of the best.
const NEAR: f64 = 1.1;

pub struct Cliff {
    pub size: Bytes,
    pub chosen: Algorithm,
    pub seconds: f64,
    pub better: Recipe,
    pub better_seconds: f64,
    /// This is the setting as it is written in source.
    pub setting: String,
}

pub struct Probe {
    pub size: Bytes,
    pub chosen: Algorithm,
    seconds: f64,
    max_sources: u64,
    pub cliff: Option<Cliff>,
}

impl Probe {
    pub fn new(choice: &Choice, size: Bytes, max_sources: u64) -> Probe {
        Probe {
            size,
            chosen: choice.algorithm(),
            seconds: choice.seconds(size),
            max_sources,
            cliff: None,
        }
    }

    /// Remedies must come in order from the gentlest. One is skipped if pricing it would take the
    /// planner's work beyond `max_work`.
    pub fn try_remedy(&mut self, planner: &mut Planner, remedy: &Remedy, max_work: f64) {
        let query = Query {
            policy: &remedy.policy,
            size: self.size,
            max_sources: self.max_sources,
        };
        let Ok(better) = select(planner, query) else {
            return;
        };
        if planner.work() + planner.work_to_price(&better) > max_work {
            return;
        }
        let Some(better_seconds) = seconds_if_buildable(planner, &better, query) else {
            return;
        };
        let is_steep = self.seconds > 0.0 && STEEP * better_seconds <= self.seconds;
        let beats = |known: &Cliff| NEAR * better_seconds < known.better_seconds;
        if is_steep && self.cliff.as_ref().is_none_or(beats) {
            self.cliff = Some(Cliff {
                size: self.size,
                chosen: self.chosen,
                seconds: self.seconds,
                better,
                better_seconds,
                setting: remedy.setting.clone(),
            });
        }
    }
}

impl Cliff {
    pub fn ratio(&self) -> f64 {
        self.seconds / self.better_seconds
    }

    pub fn warning(&self, request: &Request) -> Diagnostic {
        let message = format!(
            "at {}, `{}` would be {:.1}× faster with `{}`",
            self.size,
            request.collective.name,
            self.ratio(),
            self.setting
        );
        let taken = format!(
            "the cascade takes {}, in {}",
            self.chosen,
            duration(self.seconds)
        );
        let offered = format!(
            "{} would take {}",
            self.better,
            duration(self.better_seconds)
        );
        let mut warning = Diagnostic::warning(request.span, message)
            .label(request.span, taken)
            .note(offered);
        let has_many_sizes = (request.collective.sizes).is_none_or(|sizes| sizes.min < sizes.max);
        if has_many_sizes && !self.setting.starts_with("select") {
            warning =
                warning.help("`select = cost` takes the fastest legal algorithm at each size");
        }
        warning
    }
}
