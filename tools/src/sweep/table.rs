//! Writes a sweep as a table for people.

use std::io::{self, Write};

use itertools::Itertools;
use kanga_support::figures::{duration, table};

use super::rows::{Job, Sweep};

/// A table has this many spaces between two columns.
const COLUMN_GAP: usize = 2;

pub fn write(sweep: &Sweep, out: &mut dyn Write) -> io::Result<()> {
    let mut titles = sweep.keys.iter().map(|key| printable(key)).collect_vec();
    // A row that drops more ranks may be faster for that reason alone.
    let shows_ranks = sweep.legal_rows().any(|(_, job)| job.has_dropped_replicas);
    if shows_ranks {
        titles.push("ranks in use".into());
    }
    titles.extend(["total".into(), "over the best".into()]);
    titles.extend(sweep.collective_names().into_iter().map(String::from));
    let column_count = titles.len();

    let best = sweep.best();
    let mut cells = vec![titles];
    for (index, row) in sweep.rows.iter().enumerate() {
        let mut line = row
            .values
            .iter()
            .map(|value| printable(value))
            .collect_vec();
        if let (Ok(job), Some((best_index, best_job))) = (&row.job, best) {
            if shows_ranks {
                line.push(job.ranks.to_string());
            }
            line.push(time_in_words(job.total_us, is_estimate(job)));
            line.push(if index == best_index {
                "best".into()
            } else {
                excess_in_words(job, best_job)
            });
            for price in &job.collectives {
                let time = time_in_words(price.total_us(), price.time.estimated);
                line.push(format!("{} {time:>8}", price.chosen));
            }
        }
        line.resize(column_count, String::new());
        cells.push(line);
    }

    // A reason starts where the times would, and may be as long as it needs.
    let widths = (0..sweep.keys.len()).map(|column| widest(&cells, column) + COLUMN_GAP);
    let reason_column: usize = widths.sum();
    let time_columns = (sweep.keys.len()..column_count).collect_vec();
    let lines = table(0, &cells, &time_columns);
    writeln!(out, "{}", lines[0])?;
    for (row, line) in sweep.rows.iter().zip(&lines[1..]) {
        match &row.job {
            Ok(_) => writeln!(out, "{line}")?,
            Err(reason) => {
                let padding = " ".repeat(reason_column - line.chars().count());
                writeln!(out, "{line}{padding}not legal: {}", printable(reason))?;
            }
        }
    }
    write_footer(sweep, out)
}

fn write_footer(sweep: &Sweep, out: &mut dyn Write) -> io::Result<()> {
    let Some((index, job)) = sweep.best() else {
        return Ok(());
    };
    let settings = printable(&sweep.settings_in_words(&sweep.rows[index]));
    let total = time_in_words(job.total_us, is_estimate(job));
    writeln!(out, "\nThe best is {settings}, with {total}.")?;
    write!(
        out,
        "All times are predicted, for all calls of one step of the job, if none overlap."
    )?;
    if sweep.legal_rows().any(|(_, job)| is_estimate(job)) {
        write!(out, " A ~ marks an estimate.")?;
    }
    writeln!(out)
}

fn widest(cells: &[Vec<String>], column: usize) -> usize {
    let widths = cells.iter().map(|line| line[column].chars().count());
    widths.max().unwrap_or(0)
}

fn is_estimate(job: &Job) -> bool {
    job.collectives.iter().any(|price| price.time.estimated)
}

fn time_in_words(microseconds: f64, is_estimate: bool) -> String {
    let mark = if is_estimate { "~" } else { "" };
    format!("{mark}{}", duration(microseconds / 1e6))
}

/// Nothing is said of a best job that takes no time, since no percentage of that would do.
fn excess_in_words(job: &Job, best: &Job) -> String {
    if best.total_us == 0.0 {
        return String::new();
    }
    format!("{:.1}%", 100.0 * (job.total_us / best.total_us - 1.0))
}

/// A value comes from the command line, and may hold characters that would control a terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
