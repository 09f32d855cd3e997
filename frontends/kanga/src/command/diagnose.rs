//! `kanga diagnose` reads the benchmark logs of a cluster, and prints what is wrong with it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::Args;
use kanga_tools::{
    diagnose::{Diagnosis, LogFile},
    import::benchmark,
};

use super::{
    destination::Destination,
    failure::{Failure, warn},
    files, input, output,
    progress::Progress,
};

/// A folder may hold any number of other files, and the findings must not drown in their warnings.
const MOST_WARNINGS: usize = 20;

#[derive(Args)]
#[command(after_help = "Examples:
  kanga diagnose logs/
  kanga diagnose logs/ --topology cluster.kanga -o degraded.kanga
  kanga diagnose logs/*.log --json")]
pub struct Diagnose {
    /// What nccl-tests printed, or a folder of such logs; - is standard input
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    /// Also compare each log with the time that the machine in this source should take
    #[arg(long, value_name = "SOURCE")]
    topology: Option<PathBuf>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Write the inferred topology and its faults to this file, and do not print them
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Also draw the pairs of hosts in this SVG file
    #[arg(long, value_name = "OUT")]
    heat_map: Option<PathBuf>,
    /// Replace the files of -o and --heat-map, whatever they hold
    #[arg(long)]
    force: bool,
}

pub fn diagnose(arguments: &Diagnose) -> Result<(), Failure> {
    files::check_one_standard(arguments.logs.iter().chain(&arguments.topology))?;
    let source_file = arguments.destination("-o", &arguments.output)?;
    let picture_file = arguments.destination("--heat-map", &arguments.heat_map)?;
    if let Some(path) = &arguments.heat_map
        && files::ending(path) != "svg"
    {
        return Err(Failure::usage(
            "--heat-map writes SVG, so end its name in .svg",
        ));
    }
    let mut paths = vec![];
    for path in &arguments.logs {
        add_files(path, &mut paths)?;
    }
    let topology = match &arguments.topology {
        Some(path) => Some(input::read_topology(path, source_file.as_ref())?),
        None => None,
    };
    let logs = read_logs(&paths)?;
    for file in source_file.iter().chain(&picture_file) {
        // An earlier result may lie in the folder of logs, but a log must never be replaced.
        let read_logs = logs.iter().filter(|log| log.transcript.is_ok());
        file.check_is_none_of(read_logs.map(|log| &log.path))?;
    }

    let outcome = Progress::during("comparing", || {
        kanga_tools::diagnose::diagnose(logs, topology.as_ref())
    });
    // The indent lines each reason up with the first one, which follows `error: `.
    let diagnosis = outcome.map_err(|it| Failure::refused(first_few(&it).join("\n       ")))?;
    for warning in first_few(&diagnosis.warnings) {
        warn(warning);
    }
    // The exit status is the verdict of a health check, even if nobody reads to the end.
    match arguments.print(&diagnosis, source_file.is_none()) {
        Ok(()) | Err(Failure::ClosedPipe) => {}
        Err(failure) => return Err(failure),
    }
    let picture = || Some(diagnosis.heat_map.as_ref()?.to_svg());
    if let Some(file) = &source_file {
        save(
            file,
            diagnosis.source.clone(),
            "no run with times names its hosts",
        )?;
    }
    if let Some(file) = &picture_file {
        save(
            file,
            picture(),
            "the logs have no pairs of hosts to compare",
        )?;
    }
    if diagnosis.findings.is_empty() {
        Ok(())
    } else {
        Err(Failure::Different)
    }
}

impl Diagnose {
    fn destination(
        &self,
        flag: &'static str,
        path: &Option<PathBuf>,
    ) -> Result<Option<Destination>, Failure> {
        let refusal =
            format!("the findings go to standard output, so give {flag} the name of a file");
        let destination = Destination::only_a_file(flag, path.as_deref(), self.force, &refusal)?;
        let Some(destination) = destination else {
            return Ok(None);
        };
        if self.output == self.heat_map {
            return Err(Failure::usage("give -o and --heat-map different names"));
        }
        destination.check_is_none_of(self.logs.iter().chain(&self.topology))?;
        destination.check_replaceable()?;
        Ok(Some(destination))
    }

    fn print(&self, diagnosis: &Diagnosis, shows_source: bool) -> Result<(), Failure> {
        output::write(None, |out| {
            if self.json {
                return writeln!(out, "{}", diagnosis.to_json());
            }
            write!(out, "{}", diagnosis.to_text())?;
            match &diagnosis.source {
                Some(source) if shows_source => write!(out, "\n{source}"),
                _ => Ok(()),
            }
        })
    }
}

/// A folder stands for the files in it and in its folders, apart from hidden ones.
fn add_files(path: &Path, paths: &mut Vec<PathBuf>) -> Result<(), Failure> {
    if files::is_standard(path) || !path.is_dir() {
        paths.push(path.into());
        return Ok(());
    }
    let unreadable = |error| Failure::about(format!("cannot read {}", path.display()), error);
    let mut entries = vec![];
    for entry in fs::read_dir(path).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        // A link to a folder may lead round in a circle, and a pipe may never end.
        let is_real_folder = entry.file_type().is_ok_and(|it| it.is_dir());
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && (is_real_folder || entry.path().is_file()) {
            entries.push(entry.path());
        }
    }
    entries.sort();
    for entry in entries {
        add_files(&entry, paths)?;
    }
    Ok(())
}

fn read_logs(paths: &[PathBuf]) -> Result<Vec<LogFile>, Failure> {
    let mut progress = Progress::default();
    let mut logs = vec![];
    for path in paths {
        progress.show("reading", logs.len() as f64 / paths.len() as f64);
        let (path, bytes) = files::read(path, benchmark::MAX_BYTES)?;
        let transcript = benchmark::read_runs(&bytes);
        logs.push(LogFile { path, transcript });
    }
    Ok(logs)
}

fn first_few(messages: &[String]) -> Vec<String> {
    let mut shown = messages.to_vec();
    if shown.len() > MOST_WARNINGS {
        shown.truncate(MOST_WARNINGS);
        shown.push(format!("there are {} more", messages.len() - MOST_WARNINGS));
    }
    shown
}

/// If there are no `contents`, the error gives the `cause`.
fn save(file: &Destination, contents: Option<String>, cause: &str) -> Result<(), Failure> {
    let Some(contents) = contents else {
        let subject = format!("cannot write {}", file.path().display());
        return Err(Failure::about(subject, cause));
    };
    output::write(Some(file), |out| out.write_all(contents.as_bytes()))
}
