//! Lists the runs of all logs, each with its hosts.

use itertools::Itertools;

use super::{
    file_names::NamingScheme,
    hosts::{Host, Hosts, printable},
    side_files::SideFiles,
};
use crate::import::{
    Error,
    benchmark::{Ending, Run, Setup, Transcript},
};

/// A file that may be a log, and what the reader made of it.
pub struct LogFile {
    pub path: String,
    pub transcript: Result<Transcript, Error>,
}

pub struct Evidence {
    pub hosts: Hosts,
    pub records: Vec<Record>,
}

pub struct Record {
    pub log: String,
    /// They are in rising order. There are none if nothing tells them.
    pub hosts: Vec<Host>,
    pub run: Run,
}

impl Evidence {
    pub fn gather(logs: Vec<LogFile>, warnings: &mut Vec<String>) -> Evidence {
        let mut naming = NamingScheme::default();
        for log in &logs {
            for run in log.transcript.iter().flat_map(|it| &it.runs) {
                naming.learn(&log.path, &run.hosts);
            }
        }
        let side_files = SideFiles::find(&logs, &naming);
        let mut records = vec![];
        for log in logs {
            let path = log.path.clone();
            for run in runs_of(log, &naming, &side_files, warnings) {
                records.push(Record {
                    log: path.clone(),
                    hosts: vec![],
                    run,
                });
            }
        }
        mark_runs_that_stop_early(&mut records);

        let names = records.iter().flat_map(|record| &record.run.hosts);
        let hosts = Hosts::new(names.map(String::as_str).collect());
        for record in &mut records {
            record.hosts = record.run.hosts.iter().map(|it| hosts.named(it)).collect();
            record.hosts.sort();
        }
        Evidence { hosts, records }
    }
}

impl Record {
    /// Runs with the same place are repeats. Of those that name no hosts, each log has its own.
    pub fn place(&self) -> (&[Host], &str) {
        let log = if self.hosts.is_empty() { &self.log } else { "" };
        (&self.hosts, log)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.run.ending, Ending::CutShort | Ending::Error(_))
    }
}

fn runs_of(
    log: LogFile,
    naming: &NamingScheme,
    side_files: &SideFiles,
    warnings: &mut Vec<String>,
) -> Vec<Run> {
    let shown_path = printable(&log.path);
    let shows_failure = match &log.transcript {
        Ok(transcript) => transcript.runs.iter().all(|run| run.sweep.is_none()),
        Err(error) => *error == Error::Empty,
    };
    let named_hosts = if shows_failure {
        naming.hosts_of_failure(&log.path)
    } else {
        naming.hosts_of(&log.path)
    };
    let is_failed_run = |error: &Error| {
        let hosts = named_hosts.as_deref();
        hosts.is_some_and(|hosts| side_files.is_failed_run(hosts, error))
    };
    let mut runs = match log.transcript {
        Ok(transcript) => {
            let with_path = |warning| format!("{shown_path}: {warning}");
            warnings.extend(transcript.warnings.iter().map(with_path));
            transcript.runs
        }
        Err(error) if is_failed_run(&error) => vec![Run {
            ending: Ending::CutShort,
            ..Run::default()
        }],
        Err(error) => {
            warnings.push(format!("{shown_path} is left out: {error}"));
            vec![]
        }
    };
    let Some(hosts) = named_hosts.or_else(|| only_hosts(&runs)) else {
        return runs;
    };
    // A run without times may have stopped before it listed all its hosts, or any. One that has
    // times and lists none may be any other test of those hosts.
    for run in runs.iter_mut().filter(|run| run.sweep.is_none()) {
        if run.hosts.iter().all(|host| hosts.contains(host)) {
            run.hosts = hosts.clone();
        }
    }
    runs
}

/// Returns the hosts of a file whose runs, as far as they tell, all had the same.
fn only_hosts(runs: &[Run]) -> Option<Vec<String>> {
    let lists = runs.iter().map(|run| &run.hosts);
    let mut known = lists.filter(|hosts| !hosts.is_empty());
    known.all_equal_value().ok().cloned()
}

/// A log need not say which sizes were due. But if it has no summary, and runs like it went on to
/// larger sizes and then printed theirs, it was cut short.
fn mark_runs_that_stop_early(records: &mut [Record]) {
    let largest_size = |run: &Run| {
        let sweep = run.sweep.as_ref()?;
        let sizes = sweep.samples.iter().map(|sample| sample.size);
        Some((sweep.setup.clone(), sizes.max()?))
    };
    let mut concluded: Vec<(Setup, _)> = vec![];
    for record in &*records {
        if record.run.ending == Ending::Concluded
            && let Some(reached) = largest_size(&record.run)
            && !concluded.contains(&reached)
        {
            concluded.push(reached);
        }
    }
    for record in records {
        if record.run.ending == Ending::Unknown
            && !record.run.has_wrong_values
            && let Some((setup, size)) = largest_size(&record.run)
        {
            let alike = concluded.iter().filter(|(other, _)| *other == setup);
            let least_reached = alike.map(|&(_, reached)| reached).min();
            if least_reached.is_some_and(|reached| reached > size) {
                record.run.ending = Ending::CutShort;
            }
        }
    }
}
