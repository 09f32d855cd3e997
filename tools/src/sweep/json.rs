//! Writes what `kanga sweep --json` prints. Every later version must keep these fields.

use std::io::{self, Write};

use kanga_compiler::CallPrice;
use serde::{Serialize, Serializer};

use super::rows::Sweep;

pub fn write(sweep: &Sweep, out: &mut dyn Write) -> io::Result<()> {
    let best_index = sweep.best().map(|(index, _)| index);
    let mut reports = vec![];
    for (index, row) in sweep.rows.iter().enumerate() {
        let job = row.job.as_ref().ok();
        reports.push(RowReport {
            settings: Settings {
                keys: &sweep.keys,
                values: &row.values,
            },
            total_us: job.map(|job| job.total_us),
            best: best_index == Some(index),
            ranks: job.map(|job| job.ranks),
            collectives: job.map_or(&[], |job| &job.collectives),
            error: row.job.as_ref().err(),
        });
    }
    serde_json::to_writer_pretty(&mut *out, &reports)?;
    writeln!(out)
}

#[derive(Serialize)]
struct RowReport<'a> {
    settings: Settings<'a>,
    total_us: Option<f64>,
    best: bool,
    ranks: Option<usize>,
    collectives: &'a [CallPrice],
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a String>,
}

/// This is written as an object whose keys keep the order of the command line.
struct Settings<'a> {
    keys: &'a [String],
    values: &'a [String],
}

impl Serialize for Settings<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.keys.iter().zip(self.values))
    }
}
