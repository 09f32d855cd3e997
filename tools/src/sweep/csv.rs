//! Writes a sweep as CSV, in the form of RFC 4180.

use std::io::{self, Write};

use itertools::Itertools;

use super::rows::Sweep;

/// A spreadsheet takes a cell that starts with one of these for a formula. OWASP lists them under
/// "CSV injection".
const FORMULA_STARTS: [char; 11] = ['=', '+', '-', '@', '\t', '\r', '\n', '＝', '＋', '－', '＠'];
/// Where the decimal sign is a comma, a spreadsheet also starts a new cell after each of these.
const OTHER_SEPARATORS: [char; 4] = [';', '\t', '\r', '\n'];
const COLUMNS_OF_A_COLLECTIVE: [&str; 3] = ["chosen", "calls", "time_us"];

pub fn write(sweep: &Sweep, out: &mut dyn Write) -> io::Result<()> {
    let mut titles = sweep.keys.iter().map(|key| as_text(key)).collect_vec();
    titles.extend(["total_us".into(), "best".into(), "ranks".into()]);
    for name in sweep.collective_names() {
        // The slash keeps these apart from a key such as `gradients.calls`.
        titles.extend(COLUMNS_OF_A_COLLECTIVE.map(|column| as_text(&format!("{name}/{column}"))));
    }
    let error_column = titles.len();
    titles.push("error".into());

    // The writer of CSV hides the kind of an error, which a closed pipe is told by.
    let mut writer = ::csv::Writer::from_writer(vec![]);
    writer.write_record(&titles)?;
    let best_index = sweep.best().map(|(index, _)| index);
    for (index, row) in sweep.rows.iter().enumerate() {
        let mut cells = row.values.iter().map(|value| as_text(value)).collect_vec();
        if let Ok(job) = &row.job {
            cells.push(job.total_us.to_string());
            cells.push((best_index == Some(index)).to_string());
            cells.push(job.ranks.to_string());
            for price in &job.collectives {
                cells.push(price.chosen.to_string());
                cells.push(price.calls.to_string());
                cells.push(price.time.time_us.to_string());
            }
        }
        cells.resize(titles.len(), String::new());
        if let Err(reason) = &row.job {
            cells[error_column] = as_text(reason);
        }
        writer.write_record(&cells)?;
    }
    writer.flush()?;
    out.write_all(writer.get_ref())
}

/// Puts an apostrophe before whatever a spreadsheet could take for the start of a formula.
fn as_text(text: &str) -> String {
    let mut cell = String::new();
    for part in text.split_inclusive(OTHER_SEPARATORS) {
        if part
            .trim_start_matches([' ', '"'])
            .starts_with(FORMULA_STARTS)
        {
            cell.push('\'');
        }
        cell += part;
    }
    cell
}
