//! Reads the records that rccl-tests writes under `--output_format json`.
//!
//! ```text
//! {"name":"AllReduce", "ranks":8, "ranksPerNode":8, "gpusPerRank":1, "size":1024, "inPlace":0,
//!  "time":20.0, "algBw":0.0512, "busBw":0.0896, "wrong":"0"}
//! ```
//!
//! Its `ranks` counts processes, and a build without MPI gives `gpus` instead. Despite its name,
//! `ranksPerNode` counts the processes of one group, so a record does not tell where they ran.

use std::ops::RangeInclusive;

use itertools::Itertools;
use kanga_support::figures::counted;
use serde_json::Value;

use super::fields::{cell, cells, count, text, whole};
use crate::import::benchmark::{
    row::{self, Row},
    run::{Run, Transcript},
    sweep::{Maker, Setup, Sweep},
    values::{MICROSECOND, known_kind},
};

/// Records that agree in these are of one run.
const KEYS_OF_RUN: [&str; 5] = ["name", "gpus", "ranks", "ranksPerNode", "gpusPerRank"];

pub fn read(records: &[Value], transcript: &mut Transcript) {
    let is_same_run = |a: &Value, b: &Value| cells(a, &KEYS_OF_RUN) == cells(b, &KEYS_OF_RUN);
    for records in records.chunk_by(is_same_run) {
        let rows = rows(records, transcript);
        let mut run = Run {
            has_wrong_values: records.iter().any(has_wrong_results),
            ..Run::default()
        };
        if !rows.is_empty() {
            run.sweep = transcript.or_warn("its results", sweep(&records[0], &rows));
        }
        transcript.runs.push(run);
    }
}

/// Takes the calls that were not in place, unless there are none.
fn rows(records: &[Value], transcript: &mut Transcript) -> Vec<Row> {
    let is_in_place =
        |record: &&Value| whole(&record["inPlace"]) == Some(1) || record["inPlace"] == true;
    let mut rows = vec![];
    let mut rows_without_time = 0;
    for record in records.iter().min_set_by_key(is_in_place) {
        match row(record) {
            Some(row) if transcript.accepts(&row) => rows.push(row),
            Some(_) => {}
            None => rows_without_time += 1,
        }
    }
    if rows_without_time > 0 {
        let rows = counted(rows_without_time, "result");
        transcript.warn(format!("left out {rows} with no `size` or `time`"));
    }
    rows
}

fn row(record: &Value) -> Option<Row> {
    let size = whole(&record["size"])?;
    let seconds = cell(&record["time"]).parse::<f64>().ok()? * MICROSECOND;
    let algbw = cell(&record["algBw"]);
    let busbw = cell(&record["busBw"]);
    let mut row = Row::new(size, seconds, &algbw, &busbw)?;
    row.has_wrong_results = has_wrong_results(record);
    Some(row)
}

fn has_wrong_results(record: &Value) -> bool {
    row::counts_wrong_results(&cell(&record["wrong"]))
}

fn sweep(record: &Value, rows: &[Row]) -> Result<Sweep, String> {
    let kind = known_kind(text(&record["name"]))?;
    let ranks = row::possible_group_sizes(rows, kind, stated_ranks(record))?;
    Ok(Sweep {
        setup: Setup::new(kind, ranks, Maker::Nccl { gpu: None }),
        samples: rows.iter().map(|row| row.sample).collect(),
    })
}

/// If the two counts of processes differ, the bandwidths must tell which made one group.
fn stated_ranks(record: &Value) -> RangeInclusive<u32> {
    if let Some(gpus) = record.get("gpus") {
        return count(gpus)..=count(gpus);
    }
    let Some(processes) = record.get("ranks") else {
        return 1..=u32::MAX;
    };
    let in_group = record.get("ranksPerNode").unwrap_or(processes);
    let gpus_of = |processes| count(processes).saturating_mul(count(&record["gpusPerRank"]));
    gpus_of(in_group)..=gpus_of(processes)
}
