//! Reads what nccom-test, the benchmark of AWS Neuron, prints.
//!
//! ```text
//! nccom-test -r 2 allr
//!      size(B)    count(elems)     type    time:avg(us)    algbw(GB/s)    busbw(GB/s)
//!     67108864        67108864    uint8            1250          50.00          50.00
//! ```
//!
//! Its flags add columns, so they are found by their titles. Its GB is 2³⁰ bytes in older versions
//! and 10⁹ in newer ones, so only the ratio of the two bandwidths is used. The table names neither
//! the collective nor the ranks. The command does, if the log has it.

use std::ops::RangeInclusive;

use itertools::Itertools;
use kanga_ir::{Kind, limits};
use kanga_support::figures::counted;

use super::{
    row::{self, Row},
    run::{Ending, Run, Transcript},
    sweep::{Maker, Seat, Setup, Sweep},
    values::{MICROSECOND, kind_named},
};
use crate::import::excerpt::excerpt;

pub const SIZE: &str = "size(B)";
const ALGBW: &str = "algbw(GB/s)";
const BUSBW: &str = "busbw(GB/s)";
/// The first of these that a table has is its time.
const TIMES: [&str; 3] = ["time(us)", "time:avg(us)", "time:p50(us)"];

pub fn is_log(text: &str) -> bool {
    text.contains(BUSBW) && text.lines().any(|line| titles(&words(line)).is_some())
}

pub fn read(text: &str) -> Transcript {
    let mut transcript = Transcript::default();
    let mut command = Command::default();
    let mut table: Option<Table> = None;
    for (line, number) in text.lines().zip(1..) {
        let words = words(line);
        if let Some(titles) = titles(&words) {
            let name = format!("the rows from line {}", number + 1);
            let next = Table::new(name, titles.to_vec(), std::mem::take(&mut command));
            if let Some(finished) = table.replace(next) {
                finished.add_to(&mut transcript);
            }
        } else if let Some(next_command) = Command::parse(&words) {
            command = next_command;
        } else if let Some(table) = &mut table {
            table.read_line(&words);
        }
    }
    if let Some(finished) = table {
        finished.add_to(&mut transcript);
    }
    transcript
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// Returns the titles of the columns, without any prefix, if this line has them.
fn titles<'a, 'b>(words: &'b [&'a str]) -> Option<&'b [&'a str]> {
    let start = words.iter().position(|word| word.ends_with(SIZE))?;
    words.contains(&BUSBW).then_some(&words[start..])
}

/// What a command line says of its run.
#[derive(Default)]
pub struct Command<'a> {
    kind: Option<Kind>,
    ranks: Option<u32>,
    nodes: Option<u32>,
    hosts: Vec<&'a str>,
    /// The flag that split the ranks into groups or pairs, which the log does not show.
    regrouping_flag: Option<&'a str>,
}

impl<'a> Command<'a> {
    fn parse(words: &[&'a str]) -> Option<Command<'a>> {
        let start = words.iter().rposition(|it| it.ends_with("nccom-test"))?;
        let parts = words[start + 1..].iter().flat_map(|word| word.split('='));
        let mut arguments = parts.map(|part| part.trim_matches('"')).peekable();
        let mut command = Command::default();
        while let Some(argument) = arguments.next() {
            match argument {
                "-r" | "--nworkers" => command.ranks = arguments.next()?.parse().ok(),
                "-N" | "--nnodes" => command.nodes = arguments.next()?.parse().ok(),
                "-s" | "--hosts" => {
                    let is_host =
                        |word: &&str| !word.starts_with('-') && kind_named(word).is_none();
                    command.hosts = arguments.peeking_take_while(is_host).collect();
                }
                "--data-parallel-dimension" | "alltoallv" => {
                    command.regrouping_flag = Some(argument);
                }
                _ if argument.starts_with("--custom-") => command.regrouping_flag = Some(argument),
                _ => command.kind = command.kind.or(kind_named(argument)),
            }
        }
        // A sentence may mention the program too.
        (command.kind.is_some() || command.ranks.is_some()).then_some(command)
    }

    fn setup(&self, rows: &[Row], kind: Kind) -> Result<Setup, String> {
        if let Some(flag) = self.regrouping_flag {
            let flag = excerpt(flag);
            return Err(format!(
                "under `{flag}`, the log does not show who sent how much to whom"
            ));
        }
        let stated: RangeInclusive<u32> = match self.ranks {
            Some(ranks) => ranks..=ranks,
            None => 1..=limits::RANKS,
        };
        let ranks = row::possible_group_sizes(rows, kind, stated)?;
        let mut setup = Setup::new(kind, ranks, Maker::Neuron);
        // The ranks are divided equally among the nodes.
        if let Some(ranks) = self.ranks {
            let per_node = ranks.div_ceil(self.nodes.unwrap_or(1).max(1));
            let seat = |rank| Seat {
                group: 0,
                host: (rank / per_node) as usize,
            };
            setup.seats = (0..ranks).map(seat).collect();
        }
        Ok(setup)
    }
}

/// The results of one run, as printed or as reported in JSON.
pub struct Table<'a> {
    /// Warnings call the rows by this name.
    name: String,
    titles: Vec<&'a str>,
    command: Command<'a>,
    rows: Vec<Row>,
    /// The algorithm of each row. It is empty without `--show-algorithm`.
    algorithms: Vec<String>,
    rows_without_time: u64,
    ending: Ending,
}

impl<'a> Table<'a> {
    pub fn new(name: String, titles: Vec<&'a str>, command: Command<'a>) -> Table<'a> {
        Table {
            name,
            titles,
            command,
            rows: vec![],
            algorithms: vec![],
            rows_without_time: 0,
            ending: Ending::Unknown,
        }
    }

    fn read_line(&mut self, words: &[&str]) {
        if self.ending != Ending::Unknown {
            return;
        }
        match words {
            [.., "test", "failed"] => self.ending = Ending::Error(excerpt(&words.join(" "))),
            [.., "bus", "bandwidth:", _] | [.., "bus", "bandwidth:", _, _] => {
                self.ending = Ending::Concluded;
            }
            // A launcher's prefix stands on the left, so the cells are counted from the right.
            _ => {
                let start = words.len().checked_sub(self.titles.len());
                if let Some(cells) = start.map(|start| &words[start..])
                    && let Some(size) = cells[0].rsplit([':', ']']).next()
                    && let Ok(size) = size.parse()
                {
                    self.add_row(size, cells);
                }
            }
        }
    }

    /// There must be a cell for each title.
    pub fn add_row(&mut self, size: u64, cells: &[&str]) {
        let cell = |title: &str| Some(cells[self.titles.iter().position(|it| *it == title)?]);
        let parse_row = || {
            let percentile = self.titles.iter().find(|it| it.starts_with("time:"));
            let time = TIMES.iter().chain(percentile).find_map(|it| cell(it))?;
            let seconds = time.parse::<f64>().ok()? * MICROSECOND;
            Row::new(size, seconds, cell(ALGBW)?, cell(BUSBW)?)
        };
        let algorithm = excerpt(&cell("algorithm").unwrap_or_default().to_lowercase());
        match parse_row() {
            Some(row) if size > 0 => {
                self.rows.push(row);
                self.algorithms.push(algorithm);
            }
            _ => self.rows_without_time += 1,
        }
    }

    /// Each algorithm gets a run of its own, since a sweep is priced as one algorithm.
    pub fn add_to(self, transcript: &mut Transcript) {
        if self.rows_without_time > 0 {
            let rows = counted(self.rows_without_time, "row");
            transcript.warn(format!("left out {rows} of nccom-test with no time"));
        }
        let run = Run {
            hosts: self.hosts(),
            ending: self.ending.clone(),
            ..Run::default()
        };
        let Some(setup) = self.setup(transcript) else {
            return transcript.runs.push(run);
        };
        let rows = self.algorithms.iter().zip(&self.rows);
        for (algorithm, rows) in &rows.chunk_by(|(algorithm, _)| *algorithm) {
            let mut setup = setup.clone();
            if !algorithm.is_empty() {
                setup.algorithm = Some(algorithm.clone());
            }
            let samples = rows.map(|(_, row)| row.sample).collect();
            transcript.runs.push(Run {
                sweep: Some(Sweep { setup, samples }),
                ..run.clone()
            });
        }
    }

    fn hosts(&self) -> Vec<String> {
        let hosts = self.command.hosts.iter().unique();
        let nodes = self.command.nodes.unwrap_or(1) as usize;
        hosts.take(nodes).map(|host| host.to_string()).collect()
    }

    fn setup(&self, transcript: &mut Transcript) -> Option<Setup> {
        let largest = self.rows.iter().max_by_key(|row| row.sample.size)?;
        let kind = match self.command.kind {
            Some(kind) => kind,
            None => guess_kind(largest, transcript),
        };
        transcript.or_warn(&self.name, self.command.setup(&self.rows, kind))
    }
}

/// Only an all-reduce has more busbw than algbw. Any other ratio suits several collectives.
fn guess_kind(row: &Row, transcript: &mut Transcript) -> Kind {
    let (least, most) = row.bus_factors().into_inner();
    let kind = if most < 1.0 {
        Kind::AllGather
    } else {
        Kind::AllReduce
    };
    if least <= 1.0 {
        transcript.warn(format!(
            "nccom-test does not name its collective, so it is taken to be {kind}: \
             for another, put the command above the table"
        ));
    }
    kind
}
