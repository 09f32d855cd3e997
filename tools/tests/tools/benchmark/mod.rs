//! Tests the reader of benchmark logs. This file has the samples and helpers that the formats share.

mod json;
mod nccl_tests;
mod nccom;
mod runs;
mod table;

use std::ops::RangeInclusive;

use itertools::Itertools;
use kanga_ir::{Kind, limits};
use kanga_tools::import::benchmark::{self, Ending, Log, Maker, Run, Seat, Sweep};

use crate::stray_bytes::{check_encodings, check_every_place, check_harmless, check_refused};

const DEVICES: &str = "\
# Collective test starting: all_reduce_perf
# Using devices
#  Rank  0 Group  0 Pid 7 on left device  0 [0000:1b:00] NVIDIA H100 80GB HBM3
#  Rank  1 Group  0 Pid 8 on left device  1 [0000:2b:00] NVIDIA H100 80GB HBM3
#  Rank  2 Group  0 Pid 7 on right device  0 [0000:1b:00] NVIDIA H100 80GB HBM3
#  Rank  3 Group  0 Pid 8 on right device  1 [0000:2b:00] NVIDIA H100 80GB HBM3
";
/// These are the rows of an all-reduce on four ranks.
const ROWS: &str = "\
0 0 float sum -1 0.20 0.00 0.00 0 0.20 0.00 0.00 0
1000 250 float sum -1 20.00 0.05 0.08 0 21.00 0.05 0.07 0
1000000000 250000000 float sum -1 10000 100.00 150.00 0 10010 99.90 149.85 0
";
const TABLE: &str = "\
device,op_name,nccl_dtype,num_gpus,message_size,latency
X,alltoall,half,4,512,0.012
";

fn whole_log() -> String {
    format!("{DEVICES}{ROWS}")
}

fn try_read(bytes: &[u8]) -> Result<Log, String> {
    benchmark::read(bytes).map_err(|error| error.to_string())
}

#[track_caller]
fn read(text: &str) -> Log {
    try_read(text.as_bytes()).unwrap()
}

/// Reads a log that must hold one sweep, and give no warning.
#[track_caller]
fn only_sweep(text: &str) -> Sweep {
    let log = read(text);
    assert!(log.warnings.is_empty(), "{:?}", log.warnings);
    log.sweeps.into_iter().exactly_one().unwrap()
}

/// Returns the bytes and the microseconds of each sample.
fn samples(sweep: &Sweep) -> Vec<(u64, f64)> {
    let samples = sweep.samples.iter();
    samples
        .map(|sample| (sample.size.0, (sample.seconds * 1e6).round()))
        .collect()
}

fn seat_on(host: usize) -> Seat {
    Seat { group: 0, host }
}

#[track_caller]
fn runs(text: &str) -> Vec<Run> {
    benchmark::read_runs(text.as_bytes()).unwrap().runs
}

const OPTIONS: &str = "# nThread 1 nGpus 1 minBytes 8 maxBytes 4000000000 step: 2(factor)\n";
const SUMMARY: &str = "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 50\n";
