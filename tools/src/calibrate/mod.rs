//! Fits a machine's bandwidths, latencies and other terms to measured times.
//!
//! A benchmark log holds *sweeps*: one collective on one set of ranks, timed at several sizes.
//! Calibration goes through four stages.
//!
//! 1. Each sweep becomes a `Case`, which pairs the measurements with a workload whose time the
//!    compiler can predict.
//! 2. `fit` searches for the `Parameters` that bring the predictions nearest to the measurements.
//! 3. `rewrite` puts the fitted values into the user's source.
//! 4. `report` lists what changed, and the error that is left at each size.
//!
//! This module has no time model of its own. At every size that was measured, it asks
//! [`kanga_compiler::nccl`] about a log of NCCL, and [`kanga_ir::cost`] about kanga's own schedules.

mod algorithm;
mod case;
mod edits;
mod fit;
mod input;
mod launch;
mod nccl_run;
mod parameters;
mod placement;
mod report;
mod rewrite;
mod settings;
mod term;
pub(crate) mod tier;
mod workload;

use std::ops::Range;

use case::Case;
pub use input::{Log, Subject};
use itertools::Itertools;
use kanga_ir::{
    Topology,
    topology::{
        Scope,
        source::{self, Annotations},
    },
};
use parameters::{Parameter, Parameters};
use strum::VariantArray;
use term::Term;
pub(crate) use term::round_to_digits;
pub(crate) use workload::{USUAL_GENERATION, Workload};

pub struct Calibration {
    /// The machine's source, with the fitted values.
    pub source: String,
    /// The changes and the error at each size, as comments that can follow the source.
    pub report: String,
    pub warnings: Vec<String>,
}

/// Fits the machine to the logs. If no sweep can be used as was asked, this returns the reasons.
pub fn calibrate(subject: &Subject, logs: &[Log]) -> Result<Calibration, Vec<String>> {
    let (cases, mut warnings) = prepare_cases(subject, logs);
    let fitted_cases = cases.iter().filter(|case| case.is_fitted).collect_vec();
    let is_fit_wanted = logs.iter().any(|log| log.is_to_be_fitted);
    if cases.is_empty() || (is_fit_wanted && fitted_cases.is_empty()) {
        return Err(warnings);
    }

    let before = subject.topology;
    let fit = fit::fit(before, &fitted_cases);
    let after = fit.parameters.topology();
    // `kanga bench` runs on CPUs whatever the source describes, so any bandwidth is plausible.
    if fitted_cases.iter().any(|case| case.is_from_nccl()) {
        warnings.extend(implausible_bandwidths(&fit.parameters));
    }
    warnings.extend(
        cases
            .iter()
            .filter_map(|case| unusable_setting(case, &after)),
    );
    let source = match subject.source {
        Some(text) => rewrite::rewrite(&report::remove_from(text), &fit.parameters),
        None => source::print(&after.spec(), &Annotations::default()),
    };
    Ok(Calibration {
        source,
        report: report::write(&cases, before, &after, &fit.notes),
        warnings,
    })
}

/// Returns a case for each sweep that suits the machine, and the warnings about all sweeps.
fn prepare_cases<'a>(subject: &Subject, logs: &'a [Log]) -> (Vec<Case<'a>>, Vec<String>) {
    let mut cases = vec![];
    let mut warnings = vec![];
    for log in logs {
        for sweep in &log.sweeps {
            match Case::new(subject, log, sweep) {
                Ok(case) => {
                    for warning in &case.warnings {
                        warnings.push(format!("{}: {warning}", case.title));
                    }
                    cases.push(case);
                }
                Err(cause) => {
                    let kind = sweep.setup.kind;
                    warnings.push(format!("{}: its {kind} is left out: {cause}", log.name));
                }
            }
        }
    }
    (cases, warnings.into_iter().unique().collect())
}

/// Links seldom beat their rated bandwidth or miss it by much, so a fit that says they do has
/// probably been given the wrong machine.
fn implausible_bandwidths(parameters: &Parameters) -> Vec<String> {
    const PLAUSIBLE: Range<f64> = 0.7..1.05;
    let mut warnings = vec![];
    for &tier in Scope::VARIANTS {
        let bandwidth = Parameter::OfTier(tier, Term::Bandwidth);
        let original = parameters.original_value(bandwidth);
        let value = parameters.get(bandwidth) / original;
        if original > 0.0 && !PLAUSIBLE.contains(&value) {
            let percent = 100.0 * value;
            warnings.push(format!(
                "the {tier}'s bandwidth comes out at {percent:.0}% of the source's: \
                 check that the logs are from this machine"
            ));
        }
    }
    warnings
}

/// Returns a warning if the algorithm that a log or a flag names cannot serve the sweep.
fn unusable_setting(case: &Case, topology: &Topology) -> Option<String> {
    let run = case.nccl_run()?;
    let priced = run.picks(topology, &[case.largest_size()])[0].algorithm;
    let named = &run.allowed.algorithms;
    if named.is_empty() || named.contains(&priced) {
        return None;
    }
    Some(format!(
        "{}: NCCL cannot run it as {} on this machine, so its own choice is priced",
        case.title,
        run.name()
    ))
}
