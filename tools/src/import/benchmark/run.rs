//! What became of each start of a benchmark, apart from the format of its log.

use super::{
    row::Row,
    sweep::{Sample, Setup, Sweep},
};

pub const MAX_SWEEPS: usize = 256;
const MAX_WARNINGS: usize = 20;

/// All runs in one file, in the order in which they start.
#[derive(Debug, Default, PartialEq)]
pub struct Transcript {
    pub runs: Vec<Run>,
    /// These say which parts of the file were left out, and why.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    /// The names of its hosts, in the order of their first ranks. It is empty if the log has none.
    pub hosts: Vec<String>,
    /// This is `None` if the run has no row that can be used.
    pub sweep: Option<Sweep>,
    /// Whether the benchmark's own check of any result failed.
    pub has_wrong_values: bool,
    pub ending: Ending,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ending {
    /// The benchmark printed its summary.
    Concluded,
    /// The log has no summary, and no sign of trouble. It may be an excerpt.
    #[default]
    Unknown,
    /// The log stops before a row that was due, as it does when a run hangs and is killed.
    CutShort,
    /// The benchmark or its launcher printed this error.
    Error(String),
}

impl Transcript {
    /// Adds a row of a format that does not mark its runs. Rows with the same setup make one run.
    pub(super) fn add_sample(&mut self, setup: Setup, sample: Sample) {
        let mut sweeps = self.runs.iter_mut().filter_map(|run| run.sweep.as_mut());
        if let Some(sweep) = sweeps.find(|sweep| sweep.setup == setup) {
            sweep.samples.push(sample);
        } else if self.runs.len() < MAX_SWEEPS {
            let samples = vec![sample];
            self.runs.push(Run {
                sweep: Some(Sweep { setup, samples }),
                ..Run::default()
            });
        } else {
            self.warn_of_too_many_sweeps();
        }
    }

    /// Whether the time of this row can be used. If that is worth a warning, it gives one.
    pub(super) fn accepts(&mut self, row: &Row) -> bool {
        if row.has_wrong_results {
            self.warn("rows with wrong results are left out".into());
        }
        // NCCL does nothing for an empty call, so its time says nothing of the machine.
        !row.has_wrong_results && row.sample.size.0 > 0
    }

    /// Turns the reason why some `rows` cannot be used into a warning.
    pub(super) fn or_warn<T>(&mut self, rows: &str, outcome: Result<T, String>) -> Option<T> {
        if let Err(cause) = &outcome {
            self.warn(format!("{rows} are left out: {cause}"));
        }
        outcome.ok()
    }

    pub(super) fn warn(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub(super) fn warn_of_too_many_sweeps(&mut self) {
        self.warn(format!(
            "only the file's first {MAX_SWEEPS} sweeps are read"
        ));
    }
}
