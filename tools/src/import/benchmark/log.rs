//! Joins the runs of a file into the sweeps that a calibration fits.

use super::{
    run::{Ending, MAX_SWEEPS, Transcript},
    sweep::Sweep,
};

/// All that one file measured.
#[derive(Debug, Default, PartialEq)]
pub struct Log {
    /// They are in the order in which the file starts them, and no two have the same setup.
    pub sweeps: Vec<Sweep>,
    /// These say which parts of the file were left out, and why.
    pub warnings: Vec<String>,
}

impl Log {
    /// Runs with the same setup make one sweep, as when a script loops over sizes or over hosts.
    pub(super) fn new(mut transcript: Transcript) -> Log {
        let mut sweeps: Vec<Sweep> = vec![];
        for run in std::mem::take(&mut transcript.runs) {
            if let Ending::Error(error) = &run.ending {
                transcript.warn(format!("a run failed with `{error}`"));
            }
            let Some(sweep) = run.sweep else {
                continue;
            };
            if let Some(earlier) = sweeps.iter_mut().find(|it| it.setup == sweep.setup) {
                earlier.samples.extend(sweep.samples);
            } else if sweeps.len() < MAX_SWEEPS {
                sweeps.push(sweep);
            } else {
                transcript.warn_of_too_many_sweeps();
            }
        }
        Log {
            sweeps,
            warnings: transcript.warnings,
        }
    }
}
