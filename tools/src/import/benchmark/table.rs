//! Reads AIConfigurator's CSV table of the times that nccl-tests measured.
//!
//! ```text
//! device,op_name,nccl_dtype,num_gpus,message_size,latency
//! NVIDIA H100 80GB HBM3,all_reduce,half,4,512,0.012
//! ```
//!
//! Unlike those of nccl-tests itself, its sizes count elements and its times are milliseconds.

use csv::StringRecord;
use itertools::Itertools;
use kanga_ir::{
    limits,
    units::{Bytes, whole_number},
};
use kanga_support::figures::counted;

use super::{
    run::Transcript,
    sweep::{Maker, Sample, Setup},
    values::{element_bytes, is_plausible_time, kind_named},
};
use crate::import::{error::Error, excerpt::excerpt, gpu::Gpu};

const REQUIRED_TITLES: [&str; 5] = [
    "op_name",
    "nccl_dtype",
    "num_gpus",
    "message_size",
    "latency",
];
/// A line with this many of those titles is meant as the head of such a table.
const FEWEST_TITLES: usize = 3;
/// These are what scripts and spreadsheets write in place of a time that was not measured.
const NO_TIME: [&str; 8] = ["", "-", "nan", "na", "n/a", "#n/a", "none", "null"];

pub struct Table<'a> {
    reader: csv::Reader<&'a [u8]>,
    titles: StringRecord,
    columns: Columns,
    /// The number of lines of other text above the titles.
    lines_above: usize,
}

/// The index of each column that is read.
struct Columns {
    collective: usize,
    dtype: usize,
    gpus: usize,
    elements: usize,
    milliseconds: usize,
    device: Option<usize>,
}

impl<'a> Table<'a> {
    /// Returns `None` if no line has the titles of such a table. It fails if only some are there.
    pub fn find(text: &'a str) -> Result<Option<Table<'a>>, Error> {
        let title_lines = text.lines().filter(|it| count_titles(it) >= FEWEST_TITLES);
        let Some(title_line) = title_lines.rev().max_by_key(|line| count_titles(line)) else {
            return Ok(None);
        };
        let (above, table) = text.split_at(text.find(title_line).unwrap_or(0));
        let lines_above = above.matches('\n').count();
        // Spreadsheets that write a decimal comma separate their cells with semicolons.
        let mut others = [b'\t', b';'].into_iter();
        let delimiter = others.find(|delimiter| title_line.as_bytes().contains(delimiter));
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(delimiter.unwrap_or(b','))
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(table.as_bytes());
        let titles = reader.headers().cloned().unwrap_or_default();
        // A sentence or a command may have those words too, but not as cells.
        if titles.len() < FEWEST_TITLES {
            return Ok(None);
        }
        let columns = Columns::find(&titles).map_err(|cause| Error::at(lines_above + 1, cause))?;
        Ok(Some(Table {
            columns,
            titles,
            reader,
            lines_above,
        }))
    }

    pub fn read(mut self) -> Result<Transcript, Error> {
        let mut transcript = Transcript::default();
        let mut lines_without_time = vec![];
        for cells in self.reader.records().flatten() {
            // Other text has one cell to a line, and tables that were joined repeat their titles.
            let filled_cells = cells.iter().filter(|cell| !cell.is_empty()).count();
            if filled_cells <= 1 || cells == self.titles {
                continue;
            }
            let position = cells.position();
            let line = self.lines_above + position.map_or(0, |it| it.line() as usize);
            if self.columns.lacks_time(&cells, self.titles.len()) {
                lines_without_time.push(line);
                continue;
            }
            let at_line = |cause| Error::at(line, cause);
            if cells.len() != self.titles.len() {
                return Err(at_line(format!(
                    "this row has {} cells, but the table has {} columns",
                    cells.len(),
                    self.titles.len()
                )));
            }
            let setup = self.columns.setup(&cells).map_err(at_line)?;
            let sample = self.columns.sample(&cells).map_err(at_line)?;
            transcript.add_sample(setup, sample);
        }
        if let Some(line) = lines_without_time.first() {
            let rows = counted(lines_without_time.len() as u64, "row");
            transcript.warn(format!(
                "left out {rows} in which the cell that must hold a time is empty or has none, \
                 first on line {line}"
            ));
        }
        Ok(transcript)
    }
}

fn count_titles(line: &str) -> usize {
    let line = line.to_ascii_lowercase();
    let titles = REQUIRED_TITLES.iter();
    titles.filter(|title| line.contains(*title)).count()
}

impl Columns {
    fn find(titles: &StringRecord) -> Result<Columns, String> {
        let column = |name: &str| {
            titles
                .iter()
                .position(|title| title.eq_ignore_ascii_case(name))
        };
        let found = REQUIRED_TITLES.iter().filter_map(|title| column(title));
        let Some([collective, dtype, gpus, elements, milliseconds]) = found.collect_array() else {
            let mut missing = REQUIRED_TITLES.iter().filter(|it| column(it).is_none());
            return Err(format!(
                "the table has no column `{}`, which a table of AIConfigurator's needs",
                missing.join("` and no column `")
            ));
        };
        Ok(Columns {
            collective,
            dtype,
            gpus,
            elements,
            milliseconds,
            device: column("device"),
        })
    }

    /// A row may also stop just before its time, since some writers drop empty cells at the end.
    fn lacks_time(&self, cells: &StringRecord, column_count: usize) -> bool {
        match cells.get(self.milliseconds) {
            Some(cell) => {
                let is_zero = cell.parse() == Ok(0.0);
                let is_no_time = is_zero || NO_TIME.contains(&cell.to_lowercase().as_str());
                cells.len() <= column_count && is_no_time
            }
            None => cells.len() == self.milliseconds,
        }
    }

    fn setup(&self, cells: &StringRecord) -> Result<Setup, String> {
        let kind = parse(&cells[self.collective], "a collective", kind_named)?;
        let ranks = parse(&cells[self.gpus], "a number of GPUs", gpu_count)?;
        let gpu = self.device.and_then(|device| Gpu::named(&cells[device]));
        Ok(Setup::new(kind, ranks..=ranks, Maker::Nccl { gpu }))
    }

    fn sample(&self, cells: &StringRecord) -> Result<Sample, String> {
        let element_bytes = parse(&cells[self.dtype], "a type", element_bytes)?;
        let size = |text: &str| match whole_number(text).ok()?.checked_mul(element_bytes)? {
            0 => None,
            bytes => Some(Bytes(bytes)),
        };
        Ok(Sample {
            size: parse(&cells[self.elements], "a number of elements", size)?,
            seconds: parse(&cells[self.milliseconds], "a time", seconds)?,
        })
    }
}

fn parse<T>(cell: &str, what: &str, read: impl Fn(&str) -> Option<T>) -> Result<T, String> {
    if cell.is_empty() {
        return Err(format!("a cell that must hold {what} is empty"));
    }
    read(cell).ok_or_else(|| format!("`{}` is not {what}", excerpt(cell)))
}

fn gpu_count(text: &str) -> Option<u32> {
    match u32::try_from(whole_number(text).ok()?) {
        Ok(count @ 1..=limits::RANKS) => Some(count),
        _ => None,
    }
}

fn seconds(milliseconds: &str) -> Option<f64> {
    let seconds = milliseconds.replace(',', ".").parse::<f64>().ok()? / 1e3;
    if is_plausible_time(seconds) {
        Some(seconds)
    } else {
        None
    }
}
