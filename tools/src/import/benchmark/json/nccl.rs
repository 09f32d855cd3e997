//! Reads the report that nccl-tests writes under `-J FILE.json`.
//!
//! ```text
//! { "args": ["./all_reduce_perf", ...], "env": ["NCCL_ALGO=Ring", ...],
//!   "config": { "nthreads": 1, "ngpus": 8, "devices": [{ "rank": 0, "hostname": "a", ... }] },
//!   "results": [{ "size": 1024, ..., "out_of_place": { "time": 20.0, ... }, "in_place": ... }],
//!   "out_of_bounds": { "count": 0 }, "errors": [] }
//! ```

use itertools::Itertools;
use kanga_ir::limits;
use kanga_support::figures::counted;
use serde_json::Value;

use super::fields::{cell, cells, count, list, text, whole};
use crate::import::{
    benchmark::{
        environment::Environment,
        header::Header,
        remark::{ListedRank, PlannedSizes},
        row::Row,
        run::{Ending, Transcript},
        values::{MICROSECOND, program_name},
    },
    excerpt::excerpt,
    gpu::Gpu,
};

pub fn read(report: &Value, transcript: &mut Transcript) {
    let devices = list(&report["config"]["devices"]);
    let groups = devices.iter().map(|it| cell(&it["group"])).collect_vec();
    let header = header(report, &groups);
    let mut run = header.start_run();
    run.ending = ending(report, &header);
    let wrong_count = whole(&report["out_of_bounds"]["count"]);
    run.has_wrong_values = wrong_count.is_some_and(|count| count > 0);

    let mut rows = vec![];
    let mut rows_without_time = 0;
    for result in list(&report["results"]) {
        let Some(row) = row(result) else {
            rows_without_time += u64::from(whole(&result["size"]) != Some(0));
            continue;
        };
        run.has_wrong_values |= row.has_wrong_results || row.has_wrong_results_in_place;
        if transcript.accepts(&row) {
            rows.push(row);
        }
    }
    if rows_without_time > 0 {
        let rows = counted(rows_without_time, "result");
        transcript.warn(format!(
            "left out {rows} with no `time` that fits its `size` and `alg_bw`; \
             a `cpu_time` is that of the launch alone, and is not read"
        ));
    }
    if !rows.is_empty() {
        let sweep = header.sweep(&rows, Environment::default());
        run.sweep = transcript.or_warn("its results", sweep);
    }
    transcript.runs.push(run);
}

/// `groups` has the name of each device's group.
fn header<'a>(report: &'a Value, groups: &'a [String]) -> Header<'a> {
    let config = &report["config"];
    let variables = list(&report["env"]).iter().map(text);
    let variables = variables.filter(|it| it.starts_with("NCCL_")).collect_vec();
    let sizes = whole(&config["maximum_bytes"]).map(|bytes| PlannedSizes {
        max_bytes: bytes,
        factor: count(&config["step_factor"]).into(),
    });
    Header {
        program: program_name(text(&report["args"][0])),
        ranks: ranks(config, groups),
        environment: Environment::find(&variables),
        gpus_per_thread: count(&config["ngpus"]),
        sizes,
        ..Header::default()
    }
}

/// The report lists only the first GPU of each process, and its rank tells how many were skipped.
fn ranks<'a>(config: &'a Value, groups: &'a [String]) -> Vec<ListedRank<'a>> {
    let devices = list(&config["devices"]);
    let per_process = count(&config["nthreads"]).saturating_mul(count(&config["ngpus"]));
    let is_each_listed = devices
        .get(1)
        .is_some_and(|second| whole(&second["rank"]) == Some(1));
    let ranks_per_device = if is_each_listed { 1 } else { per_process };
    let mut ranks = vec![];
    for (device, group) in devices.iter().zip(groups) {
        let rank = ListedRank {
            is_first: ranks.is_empty(),
            group,
            host: text(&device["hostname"]),
            gpu: Gpu::named(text(&device["device_info"])),
        };
        let rank_count = ranks.len() + ranks_per_device as usize;
        if rank.host.is_empty() || rank_count > limits::RANKS as usize {
            return vec![];
        }
        ranks.resize(rank_count, rank);
    }
    ranks
}

fn ending(report: &Value, header: &Header) -> Ending {
    if report.get("out_of_bounds").is_some() {
        return Ending::Concluded;
    }
    let mut errors = list(&report["errors"]).iter().map(text);
    if let Some(error) = errors.find(|error| !error.is_empty()) {
        return Ending::Error(excerpt(error));
    }
    let last = list(&report["results"]).last();
    let is_timed = |result: &&Value| timings(result).next().is_some();
    header.ending_after(last.filter(is_timed).and_then(|it| whole(&it["size"])))
}

/// A result has the cells of a printed row, and so is parsed as one.
fn row(result: &Value) -> Option<Row> {
    let mut row = vec![];
    for key in ["size", "count"] {
        row.push(whole(&result[key])?.to_string());
    }
    row.extend(cells(result, &["type", "redop", "root"]));
    for timing in timings(result) {
        row.extend(cells(timing, &["time", "alg_bw", "bus_bw", "nwrong"]));
    }
    Row::parse(&row.iter().map(String::as_str).collect_vec(), MICROSECOND)
}

/// A run may have timed only one of the two ways to call.
fn timings(result: &Value) -> impl Iterator<Item = &Value> {
    let both = [&result["out_of_place"], &result["in_place"]];
    both.into_iter().filter(|timing| timing.is_object())
}
