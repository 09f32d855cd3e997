//! Reads the tables that rocm-smi and amd-smi print. They differ in their titles and labels.
//!
//! ```text
//! ==== Link Type between two GPUs ====     LINK TYPE TABLE:
//!        GPU0   GPU1                                    0000:11:00.0 0000:21:00.0
//! GPU0   0      XGMI                       0000:11:00.0 SELF         XGMI
//! GPU1   XGMI   0                          0000:21:00.0 XGMI         SELF
//! ```

use itertools::Itertools;

use super::pairs::{LinkType, Pairs, Property};
use crate::import::{error::Error, excerpt::excerpt, server::check_device_count};

pub fn is_present(text: &str) -> bool {
    tables(text).iter().any(Table::has_link_types)
}

pub fn read(text: &str, warnings: &mut Vec<String>) -> Result<Pairs, Error> {
    let tables = tables(text);
    let mut of_link_types = tables.iter().filter(|table| table.has_link_types());
    let link_types = of_link_types.next().expect("the format was recognised");
    let mut end = usize::MAX;
    if let Some(second) = of_link_types.next() {
        let warning = "the file holds more than one table of link types, \
                       and only the first is imported";
        warnings.push(warning.into());
        end = second.line;
    }
    let labels = link_types.labels();
    check_device_count(labels.len())?;

    let mut pairs = Pairs::default();
    // amd-smi numbers its GPUs in the order in which it lists them.
    for (label, position) in labels.iter().zip(0..) {
        let number = gpu_number(label).unwrap_or(position);
        pairs.gpu_numbers.push(number);
    }
    link_types.copy_into(&mut pairs, &labels, Property::LinkType)?;
    let mut properties_read = vec![Property::LinkType];
    for table in tables.iter().take_while(|table| table.line < end) {
        if let Some(property) = table.property
            && !properties_read.contains(&property)
        {
            table.copy_into(&mut pairs, &labels, property)?;
            properties_read.push(property);
        }
    }
    for (number, node) in text.lines().take(end).filter_map(numa_node) {
        if let Some(gpu) = pairs.gpu_numbers.iter().position(|&known| known == number) {
            pairs.numa_nodes.entry(gpu).or_insert(node);
        }
    }
    Ok(pairs)
}

struct Table<'a> {
    line: usize,
    /// This is what the nearest line above it says that it holds.
    property: Option<Property>,
    /// This is empty if the header was lost.
    header: Vec<&'a str>,
    rows: Vec<Row<'a>>,
}

struct Row<'a> {
    line: usize,
    label: &'a str,
    cells: Vec<&'a str>,
}

/// Finds each run of lines that start with a GPU's label, perhaps after a prefix.
fn tables(text: &str) -> Vec<Table<'_>> {
    let mut tables: Vec<Table> = vec![];
    let mut title = "";
    let mut is_in_table = false;
    for (text, line) in text.lines().zip(1..) {
        let from_label = words(text).skip_while(|word| !is_label(word)).collect_vec();
        let Some((&label, cells)) = from_label.split_first() else {
            // A blank line or a rule, as under the header of a Markdown table, ends nothing.
            if text.contains(char::is_alphanumeric) {
                title = text;
                is_in_table = false;
            }
            continue;
        };
        let is_header = cells.iter().all(|word| is_label(word));
        if is_header || !is_in_table {
            tables.push(Table {
                line,
                property: Property::named_in(title),
                header: vec![],
                rows: vec![],
            });
            title = "";
        }
        let table = tables.last_mut().expect("a table has begun");
        if is_header {
            table.header = from_label;
        } else {
            let mut cells = cells.to_vec();
            if cells.len() < table.header.len() {
                cells = cells.into_iter().flat_map(split_full_cells).collect();
            }
            table.rows.push(Row { line, label, cells });
        }
        is_in_table = table.rows.len() != table.header.len();
    }
    tables.retain(Table::is_about_pairs_of_gpus);
    tables
}

impl<'a> Table<'a> {
    /// This rules out prose that names a GPU, and amd-smi's tables of GPUs against network cards.
    fn is_about_pairs_of_gpus(&self) -> bool {
        match (self.header.first(), self.rows.first()) {
            (Some(&column), Some(row)) => row.label == column || self.header.contains(&row.label),
            (Some(_), None) => self.property.is_some() && self.header.len() > 1,
            (None, Some(row)) => self.rows.len() > 1 && row.cells.len() > 1,
            (None, None) => false,
        }
    }

    /// The cells tell this even if the title was lost.
    fn has_link_types(&self) -> bool {
        let second_cell = self.rows.first().and_then(|row| row.cells.get(1));
        self.property == Some(Property::LinkType)
            || second_cell.is_some_and(|cell| LinkType::parse(cell).is_some())
    }

    fn labels(&self) -> Vec<&'a str> {
        if self.header.is_empty() {
            return self.rows.iter().map(|row| row.label).collect();
        }
        self.header.clone()
    }

    fn copy_into(
        &self,
        pairs: &mut Pairs,
        labels: &[&str],
        property: Property,
    ) -> Result<(), Error> {
        let row_labels = self.rows.iter().map(|row| row.label).collect_vec();
        if row_labels != labels || self.labels() != labels {
            let cause = format!(
                "this table of each pair's {property} needs a row and a column for each of the {} \
                 GPUs, in the same order: is a part missing?",
                labels.len()
            );
            return Err(Error::at(self.line, cause));
        }
        for (gpu, row) in self.rows.iter().enumerate() {
            if row.cells.len() != labels.len() {
                let cause = format!(
                    "the row of {} should have {} cells, and has {}",
                    excerpt(row.label),
                    labels.len(),
                    row.cells.len()
                );
                return Err(Error::at(row.line, cause));
            }
            for (peer, cell) in row.cells.iter().enumerate() {
                let outcome = pairs.set([gpu, peer], property, cell);
                outcome.map_err(|cause| Error::at(row.line, cause))?;
            }
        }
        Ok(())
    }
}

/// amd-smi pads its cells to a fixed width, so one that fills it runs into the next.
fn split_full_cells(mut word: &str) -> Vec<&str> {
    const CELL_WIDTH: usize = 13;
    let mut cells = vec![];
    while let Some((cell, rest)) = word.split_at_checked(CELL_WIDTH)
        && !rest.is_empty()
    {
        cells.push(cell);
        word = rest;
    }
    cells.push(word);
    cells
}

/// Markdown and spreadsheets put these marks between cells.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let pieces = line.split([' ', '|', '*', '`', ',', ';', '"']);
    pieces.filter(|piece| !piece.is_empty())
}

fn is_label(word: &str) -> bool {
    gpu_number(word).is_some() || is_bus_id(word)
}

fn gpu_number(word: &str) -> Option<u32> {
    word.strip_prefix("GPU")?.parse().ok()
}

/// A bus id looks like `0000:1b:00.0`.
fn is_bus_id(word: &str) -> bool {
    let is_hexadecimal = |part: &str| u32::from_str_radix(part, 16).is_ok();
    let separators = word.matches([':', '.']);
    separators.eq([":", ":", "."])
        && word.find(':') >= Some(4)
        && word.split([':', '.']).all(is_hexadecimal)
}

/// Reads a line such as `GPU[2] : (Topology) Numa Node: 1`. A node of -1 is not known.
fn numa_node(line: &str) -> Option<(u32, u32)> {
    let (gpu, node) = line.split_once("(Topology) Numa Node:")?;
    let (_, after_label) = gpu.rsplit_once("GPU")?;
    let number = after_label.trim_matches([' ', '[', ']', ':']);
    Some((number.parse().ok()?, words(node).next()?.parse().ok()?))
}
