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
    remark::Remark,
    row::{self, Row},
    sweep::Log,
    values::MICROSECOND,
};

pub fn read(text: &str) -> Log {
    let mut reader = Reader {
        time_unit: MICROSECOND,
        ..Reader::default()
    };
    for (line, number) in text.lines().zip(1..) {
        reader.read_line(number, &line.split_whitespace().collect_vec());
    }
    reader.finish()
}

#[derive(Default)]
struct Reader<'a> {
    log: Log,
    header: Header<'a>,
    /// Whether that run has had rows. Any further description then belongs to the next run.
    is_run_used: bool,
    /// The variables that hold across runs.
    exported: Environment<'a>,
    /// The seconds in one unit of the column of times.
    time_unit: f64,
    /// The rows of the table that is being read, and the line of the first.
    rows: Vec<Row>,
    first_row_line: usize,
    /// The first cells of a row that was interrupted, while its times may still follow.
    interrupted_row: Option<Vec<&'a str>>,
    /// The lines on which a row began that has not got its times.
    unfinished_lines: Vec<usize>,
}

impl<'a> Reader<'a> {
    fn read_line(&mut self, line: usize, words: &[&'a str]) {
        if let Some(row) = Row::parse(words, self.time_unit) {
            self.add_row(line, row);
        } else if let Some(cells) = row::leading_cells(words) {
            self.interrupted_row = Some(cells);
            self.unfinished_lines.push(line);
        } else if let Some(row) = self.resume_row(words) {
            self.unfinished_lines.pop();
            self.add_row(line, row);
        } else if let Some(remark) = Remark::parse(words, self.header.kanga_collective.is_some()) {
            self.apply(remark);
        }
    }

    /// Tries this line's numbers, without any prefix, as the rest of the interrupted row.
    fn resume_row(&self, words: &[&'a str]) -> Option<Row> {
        let leading_cells = self.interrupted_row.as_deref()?;
        let first_number = words.iter().position(|word| word.parse::<f64>().is_ok());
        let rest = &words[first_number.unwrap_or(words.len())..];
        Row::parse(&[leading_cells, rest].concat(), self.time_unit)
    }

    fn add_row(&mut self, line: usize, row: Row) {
        self.interrupted_row = None;
        if row.has_wrong_results {
            return self.log.warn("rows with wrong results are left out".into());
        }
        // Sizes rise within a table, so a smaller one starts the next table.
        let size = row.sample.size;
        if self.rows.last().is_some_and(|last| last.sample.size > size) {
            self.end_table();
        }
        if self.rows.is_empty() {
            self.first_row_line = line;
        }
        // NCCL does nothing for an empty call, so its time says nothing of the machine.
        if size.0 > 0 {
            self.rows.push(row);
        }
    }

    fn apply(&mut self, remark: Remark<'a>) {
        match remark {
            Remark::End => self.end_table(),
            Remark::Titles { time_unit } => self.time_unit = time_unit,
            Remark::Rank(rank) => {
                let header = self.upcoming_header();
                if rank.is_first {
                    header.ranks.clear();
                }
                header.ranks.push(rank);
            }
            Remark::KangaCollective(collective) => {
                let header = self.upcoming_header();
                header.program = Some(collective.kind);
                header.kanga_collective = Some(collective);
            }
            Remark::KangaBand(summary) => {
                self.end_table();
                self.header.kanga_band = summary;
            }
            Remark::Program { name, environment } => {
                let header = self.upcoming_header();
                header.program = Some(name);
                header.environment = environment.or(header.environment);
            }
            Remark::Export(environment) => {
                self.end_table();
                self.exported = environment.or(self.exported);
            }
            Remark::GpusPerThread(count) => self.upcoming_header().gpus_per_thread = count,
        }
    }

    /// Returns the run that the next rows will belong to.
    fn upcoming_header(&mut self) -> &mut Header<'a> {
        self.end_table();
        if self.is_run_used {
            self.header = Header::default();
            self.is_run_used = false;
        }
        &mut self.header
    }

    fn end_table(&mut self) {
        let rows = std::mem::take(&mut self.rows);
        if rows.is_empty() {
            return;
        }
        self.is_run_used = true;
        match self.header.setup(&rows, self.exported) {
            Ok(setup) => self.log.add(setup, rows.iter().map(|row| row.sample)),
            Err(cause) => {
                let line = self.first_row_line;
                self.log
                    .warn(format!("the rows from line {line} are left out: {cause}"));
            }
        }
    }

    fn finish(mut self) -> Log {
        self.end_table();
        if let Some(line) = self.unfinished_lines.first() {
            let rows = counted(self.unfinished_lines.len() as u64, "row");
            self.log.warn(format!(
                "left out {rows} with no time that fits its size and algbw, first on line {line}"
            ));
        }
        self.log
    }
}
