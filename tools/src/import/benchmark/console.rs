//! Reads what nccl-tests and `kanga bench` print.
//!
//! A run is some comments that describe it, and then a table of rows with rising sizes. A log may
//! hold any number of runs, among any other lines, and a launcher may have put a prefix before each
//! line. So each line is recognised on its own, and lines that say nothing are passed over.

use itertools::Itertools;
use kanga_support::figures::counted;

use super::{
    environment::Environment,
    header::Header,
    launcher,
    remark::{self, Remark},
    row::{self, Row},
    run::{Ending, Transcript},
    values::MICROSECOND,
};

pub fn read(text: &str) -> Transcript {
    let mut reader = Reader {
        time_unit: MICROSECOND,
        ..Reader::default()
    };
    for (line, number) in text.lines().zip(1..) {
        reader.read_line(number, &line.split_whitespace().collect_vec());
        if let Some(error) = launcher::fatal_error(line) {
            reader.fail_by_launcher(error);
        }
    }
    reader.finish()
}

#[derive(Default)]
struct Reader<'a> {
    transcript: Transcript,
    header: Header<'a>,
    /// Whether a run has used that header. Any further description then belongs to the next run.
    is_header_used: bool,
    /// The variables that hold across runs.
    exported: Environment<'a>,
    /// The seconds in one unit of the column of times.
    time_unit: f64,
    run: OpenRun<'a>,
    /// The lines on which a row began that has not got its times.
    unfinished_lines: Vec<usize>,
}

/// What has been seen of the run that is being read.
#[derive(Default)]
struct OpenRun<'a> {
    /// Whether the benchmark itself has printed anything. A script may only mention it.
    has_begun: bool,
    /// The rows that can be used, and the line of the first.
    rows: Vec<Row>,
    first_row_line: usize,
    /// The size in the last row, whether that can be used or not.
    last_size: Option<u64>,
    /// The first cells of a row that was interrupted, while its times may still follow.
    interrupted_row: Option<Vec<&'a str>>,
    has_wrong_values: bool,
    /// This is set once the log has said how the run ended.
    ending: Option<Ending>,
}

impl OpenRun<'_> {
    fn is_empty(&self) -> bool {
        !self.has_begun && self.last_size.is_none() && self.ending.is_none()
    }
}

impl<'a> Reader<'a> {
    fn read_line(&mut self, line: usize, words: &[&'a str]) {
        if let Some(row) = Row::parse(words, self.time_unit) {
            self.add_row(line, row);
        } else if let Some(cells) = row::leading_cells(words) {
            self.run.interrupted_row = Some(cells);
            self.unfinished_lines.push(line);
        } else if let Some(row) = self.resume_row(words) {
            self.unfinished_lines.pop();
            self.add_row(line, row);
        } else if let Some(remark) = Remark::parse(words, self.header.kanga_collective.is_some()) {
            self.apply(remark);
        }
        if let Some(error) = remark::error(words) {
            // Many ranks report one failure, and the first is nearest to its cause.
            self.run.ending.get_or_insert(Ending::Error(error));
        }
    }

    /// Between runs, the error makes a run of its own, since it may be about one that never started.
    fn fail_by_launcher(&mut self, error: String) {
        if self.run.is_empty() {
            // A benchmark that has found wrong values exits with a status that its launcher reports.
            let previous = self.transcript.runs.last();
            if previous.is_some_and(|run| run.has_wrong_values) {
                return;
            }
            self.upcoming_header();
        }
        self.run.ending.get_or_insert(Ending::Error(error));
    }

    /// Tries this line's numbers, without any prefix, as the rest of the interrupted row.
    fn resume_row(&self, words: &[&'a str]) -> Option<Row> {
        let leading_cells = self.run.interrupted_row.as_deref()?;
        let first_number = words.iter().position(|word| word.parse::<f64>().is_ok());
        let rest = &words[first_number.unwrap_or(words.len())..];
        Row::parse(&[leading_cells, rest].concat(), self.time_unit)
    }

    fn add_row(&mut self, line: usize, row: Row) {
        self.run.interrupted_row = None;
        // Sizes rise within a table, so a smaller one starts the next table.
        let size = row.sample.size.0;
        if self.run.last_size.is_some_and(|last| last > size) {
            self.end_run();
        }
        self.run.last_size = Some(size);
        self.run.has_wrong_values |= row.has_wrong_results || row.has_wrong_results_in_place;
        if self.run.rows.is_empty() {
            self.run.first_row_line = line;
        }
        if self.transcript.accepts(&row) {
            self.run.rows.push(row);
        }
    }

    fn apply(&mut self, remark: Remark<'a>) {
        match remark {
            Remark::End => {
                if self.run.has_begun || self.run.last_size.is_some() {
                    self.run.ending.get_or_insert(Ending::Concluded);
                    self.end_run();
                }
            }
            Remark::WrongValues => {
                self.run.has_wrong_values = true;
                self.run.ending.get_or_insert(Ending::Concluded);
            }
            Remark::Titles { time_unit } => self.time_unit = time_unit,
            Remark::Start(name) => {
                self.restart_if(self.run.has_begun);
                self.begun_header().program = Some(name);
            }
            Remark::Options {
                gpus_per_thread,
                sizes,
            } => {
                self.restart_if(!self.header.ranks.is_empty());
                let header = self.begun_header();
                header.gpus_per_thread = gpus_per_thread;
                header.sizes = sizes;
            }
            Remark::ReducedMaxBytes(bytes) => {
                if let Some(sizes) = &mut self.header.sizes {
                    sizes.max_bytes = bytes;
                }
            }
            Remark::Rank(rank) => {
                self.restart_if(rank.is_first && !self.header.ranks.is_empty());
                self.begun_header().ranks.push(rank);
            }
            Remark::KangaCollective(collective) => {
                let header = self.upcoming_header();
                header.program = Some(collective.kind);
                header.kanga_collective = Some(collective);
            }
            Remark::KangaBand(summary) => {
                self.end_run_if_over();
                self.header.kanga_band = summary;
            }
            Remark::Program { name, environment } => {
                let header = self.upcoming_header();
                header.program = Some(name);
                header.environment = environment.or(header.environment);
            }
            Remark::Export(environment) => {
                self.end_run_if_over();
                self.exported = environment.or(self.exported);
            }
        }
    }

    /// Returns the header of the run that the next rows will belong to.
    fn upcoming_header(&mut self) -> &mut Header<'a> {
        self.end_run_if_over();
        if self.is_header_used {
            self.header = Header::default();
            self.is_header_used = false;
        }
        &mut self.header
    }

    fn begun_header(&mut self) -> &mut Header<'a> {
        self.upcoming_header();
        self.run.has_begun = true;
        &mut self.header
    }

    /// A header that starts again before any row shows that the run before it hung. The command of
    /// the new run may have been read already, so what commands say is kept.
    fn restart_if(&mut self, is_header_repeated: bool) {
        self.end_run_if_over();
        if is_header_repeated && self.run.has_begun {
            self.end_run();
            self.is_header_used = false;
            self.header.ranks.clear();
        }
    }

    fn end_run_if_over(&mut self) {
        if self.run.last_size.is_some() || self.run.ending.is_some() {
            self.end_run();
        }
    }

    fn end_run(&mut self) {
        let open = std::mem::take(&mut self.run);
        if open.is_empty() {
            return;
        }
        self.is_header_used = true;
        let mut run = self.header.start_run();
        run.has_wrong_values = open.has_wrong_values;
        run.ending = match (open.ending, open.interrupted_row) {
            (Some(ending), _) => ending,
            (None, Some(_)) => Ending::CutShort,
            (None, None) => self.header.ending_after(open.last_size),
        };
        if !open.rows.is_empty() {
            let sweep = self.header.sweep(&open.rows, self.exported);
            let rows = format!("the rows from line {}", open.first_row_line);
            run.sweep = self.transcript.or_warn(&rows, sweep);
        }
        self.transcript.runs.push(run);
    }

    fn finish(mut self) -> Transcript {
        self.end_run();
        if let Some(line) = self.unfinished_lines.first() {
            let rows = counted(self.unfinished_lines.len() as u64, "row");
            self.transcript.warn(format!(
                "left out {rows} with no time that fits its size and algbw, first on line {line}"
            ));
        }
        self.transcript
    }
}
