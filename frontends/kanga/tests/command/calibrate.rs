//! Tests `kanga calibrate` on logs that are worked out from the ring's formula, so that the values
//! which a fit should find are known. `calibrate_nccl` has the tests of the model of NCCL.

use std::{fmt::Write, fs, ops::Range};

use serde_json::Value;
use tempfile::TempDir;

use super::{FOUR, Outcome, folder, kanga, shell, succeed};

const FOUR_NODES: &str = "topology t {
    startup = 8.4 us
    node { gpu = switch(8, bandwidth = 370.8 GB/s, latency = 3.4 us) }
    cluster { host = switch(4, bandwidth = 400 Gb/s, latency = 5 us) }
}";

// A sweep has every second power of two in one of these ranges.
const SMALL_SIZES: Range<u32> = 3..9;
const LARGE_SIZES: Range<u32> = 28..34;
const ALL_SIZES: Range<u32> = 3..33;

// These are the indices of the axes of `FOUR_NODES`. The other machines here have only the first.
const NODE: usize = 0;
const NETWORK: usize = 1;

#[test]
fn logs_of_three_shapes_give_back_the_parameters_of_both_tiers() {
    let node = Parameters::new(20.0, 1.5, 200.0);
    let network = Parameters::new(20.0, 9.0, 21.0);
    let folder = folder_with(&[
        ("two", &ring_log(1, 2, node, ALL_SIZES)),
        ("eight", &ring_log(1, 8, node, ALL_SIZES)),
        ("hosts", &ring_log(4, 1, network, ALL_SIZES)),
    ]);
    let fitted = succeed(&folder, "calibrate - two eight hosts", FOUR_NODES);
    assert_parameters(&fitted, NODE, node);
    assert_parameters(&fitted, NETWORK, network);
    let title = "# hosts: all_reduce by ring, 4 ranks on 4 nodes, fitted as ring";
    assert_contains(&fitted, title);
}

#[test]
fn the_machine_may_be_changed_by_a_flag_but_is_then_not_written_over() {
    let network = Parameters::new(20.0, 9.0, 21.0);
    let log = ring_log(8, 1, network, ALL_SIZES);
    let folder = folder_with(&[("hosts", &log), ("t.kanga", FOUR_NODES)]);
    let command = "calibrate t.kanga hosts --set host.size=8";
    assert_contains(&succeed(&folder, command, ""), "host = switch(8,");
    kanga(&folder, &format!("{command} -o t.kanga"), "").assert_wrong_usage("another name");
}

#[test]
fn a_source_with_no_latency_gets_one() {
    let source = "topology t { node { x = switch(8, bandwidth = 450 GB/s) } }";
    for latency in [0.4, 1.0, 5.0] {
        let truth = Parameters::new(9.0, latency, 300.0);
        let folder = folder_with(&[
            ("two", &ring_log(1, 2, truth, ALL_SIZES)),
            ("eight", &ring_log(1, 8, truth, ALL_SIZES)),
        ]);
        let fitted = succeed(&folder, "calibrate - two eight", source);
        assert_parameters(&fitted, NODE, truth);
    }
}

#[test]
fn the_latencies_of_a_graph_keep_their_proportions_if_its_first_link_has_none() {
    let source = "topology t { node { x = graph(3, bandwidth = 5 GB/s) {
        0 -- 1   1 -- 2 (latency = 4 us)   0 -- 2 (latency = 4 us) } } }";
    let faster = Parameters::new(0.0, 2.0, 5.0);
    let folder = folder_with(&[("log", &ring_log(1, 3, faster, SMALL_SIZES))]);
    let fitted = succeed(&folder, "calibrate - log", source);
    assert_contains(&fitted, "0 -- 1   1 -- 2 (latency = ");
    assert!(worst_errors(&fitted)[0].abs() < 1.0, "{fitted}");
    assert_contains(&fitted, "graph(3, bandwidth = 5 GB/s) {");
}

#[test]
fn a_log_between_nodes_changes_nothing_inside_them() {
    let slow = Parameters::new(8.4, 30.0, 45.0);
    let held_back_by_nodes = Parameters::new(8.4, 5.0, 440.0);
    let folder = folder_with(&[
        ("slow", &ring_log(4, 1, slow, ALL_SIZES)),
        ("ring", &ring_log(4, 8, held_back_by_nodes, ALL_SIZES)),
    ]);
    let fitted = succeed(&folder, "calibrate - slow", FOUR_NODES);
    assert_parameters(&fitted, NETWORK, slow);
    let node_of = |source| topology_json(source)["axes"][NODE].take();
    assert_eq!(node_of(&fitted), node_of(FOUR_NODES));

    // Any faster network would suit this log too, so the bandwidth rises no more than it must.
    let fitted = succeed(&folder, "calibrate - ring", FOUR_NODES);
    assert_parameters(&fitted, NETWORK, Parameters::new(8.4, 5.0, 53.0));
    assert_contains(&fitted, "bandwidth is only a lower limit");
}

#[test]
fn what_a_log_cannot_show_is_kept_and_said() {
    let truth = Parameters::new(30.0, 1.0, 20.0);
    let folder = folder_with(&[
        ("all", &ring_log(1, 4, truth, ALL_SIZES)),
        ("large", &ring_log(1, 4, truth, LARGE_SIZES)),
    ]);
    let fitted = succeed(&folder, "calibrate four.kanga all", "");
    assert_parameters(&fitted, NODE, truth);
    assert_contains(&fitted, "To tell start-up from latency");

    let fitted = succeed(&folder, "calibrate four.kanga large", "");
    assert_parameters(&fitted, NODE, Parameters::new(0.0, 1.0, 20.0));
    assert_contains(&fitted, "latency is not fitted");

    let fitted = succeed(&folder, "calibrate four.kanga all --size 8..4KiB", "");
    assert_parameters(&fitted, NODE, Parameters::new(30.0, 1.0, 50.0));
    assert_contains(&fitted, "bandwidth is not fitted");
}

#[test]
fn latency_falls_too_if_no_startup_is_low_enough() {
    let truth = Parameters::new(0.5, 1.0, 20.0);
    let folder = folder_with(&[("log", &ring_log(1, 4, truth, ALL_SIZES))]);
    let too_slow = "topology t {
        startup = 60 us   node { x = switch(4, bandwidth = 1 GB/s, latency = 2 us) } }";
    let fitted = succeed(&folder, "calibrate - log", too_slow);
    assert!(worst_errors(&fitted)[0].abs() < 1.0, "{fitted}");
}

#[test]
fn it_replaces_the_source_that_it_fits_or_an_earlier_fit_but_no_other_source() {
    let source = "topology t { node { x = switch(2, bandwidth = 5 GB/s) } }\n";
    let truth = Parameters::new(12.0, 0.0, 2.5);
    let folder = folder_with(&[
        ("t.kanga", source),
        ("other.kanga", source),
        ("log", &ring_log(1, 2, truth, ALL_SIZES)),
    ]);

    let outcome = kanga(&folder, "calibrate t.kanga log -o other.kanga", "");
    assert_contains(&outcome.err, "--force");
    assert_eq!(read(&folder, "other.kanga"), source);

    succeed(&folder, "calibrate t.kanga log -o fitted.kanga", "");
    let fitted = read(&folder, "fitted.kanga");
    succeed(&folder, "calibrate t.kanga log -o fitted.kanga", "");
    assert_eq!(read(&folder, "fitted.kanga"), fitted);
    let outcome = kanga(&folder, "simulate four.kanga --trace fitted.kanga", "");
    assert_contains(&outcome.err, "--force");

    shell(&folder, "$KANGA calibrate - log -o t.kanga < t.kanga");
    assert_contains(&read(&folder, "t.kanga"), "startup = 12 us");
}

#[test]
fn only_the_values_change_in_the_text_and_a_second_fit_leaves_one_report() {
    let source = "# Mine.
topology t {
  node {
    x = graph(2, Bandwidth = 80 Gb/s) {  # assumed
      0 -- 1 (bandwidth = 5 GB/s)
    }
  }
}
collective c = all_reduce()  # kept
";
    let expected = "# Mine.
topology t {
  node {
    x = graph(2, Bandwidth = 5 GB/s) {  # assumed (since fitted: bandwidth)
      0 -- 1 (bandwidth = 2.5 GB/s)
    }
  }
  startup = 12 us
}
collective c = all_reduce()  # kept
";
    let truth = Parameters::new(12.0, 0.0, 2.5);
    let log = ring_log(1, 2, truth, ALL_SIZES);
    let folder = folder_with(&[("t.kanga", source), ("log", &log)]);
    let report = succeed(&folder, "calibrate t.kanga log -o t.kanga", "");
    assert_eq!(read(&folder, "t.kanga"), expected);
    assert_contains(&report, "x bandwidth  5 GB/s  →  2.5 GB/s");

    let note = "# A note.\n";
    let once = succeed(&folder, "calibrate t.kanga log", "") + note;
    let twice = succeed(&folder, "calibrate - log", &once);
    assert!(twice.starts_with(&format!("{expected}{note}")), "{twice}");
    assert_eq!(twice.matches("# Calibration.").count(), 1, "{twice}");
}

#[test]
fn a_schedule_gives_the_source_of_its_machine() {
    let unusual = "topology t {
        node {
          g = graph(3, bandwidth = 1 GB/s, routed = true, peer = false) {
            switch s   0 -- s   1 -- s (latency = 2 us)
            1 -> 2 (links = 2)   2 -> 1 (bandwidth = 3 GB/s)   0 -- 2
          }
          l = line(2, bandwidth = 2 GB/s, routed = false)
        }
        cluster {
          h = switch(2, bandwidth = 1 Gb/s, ports = 2, rails = true)
          u = spine(2, oversubscription = 2.5)
        }
        faults { down(0, 2) slow(1 .. 2, axis = h, factor = 0.5) absent(23) }
    }";
    let log = ring_log(1, 2, Parameters::new(5.0, 1.0, 10.0), SMALL_SIZES);
    let across_nodes = ring_log(2, 1, Parameters::new(5.0, 1.0, 10.0), SMALL_SIZES);
    let folder = folder_with(&[("log", &log), ("across", &across_nodes)]);
    let presets = kanga_compiler::presets::all().iter();
    for source in presets.map(|preset| preset.text).chain([unusual]) {
        // A node of Sparks has a single GPU, so two ranks need two nodes.
        let is_spark = source.contains("topology dgx_spark");
        let log = if is_spark { "across" } else { "log" };
        let source = source.replace("host = ring(1,", "host = ring(2,");
        let program = format!("{source} collective c = all_reduce(size = 8)");
        let schedule = succeed(&folder, "compile -", &program);
        let printed = succeed(&folder, &format!("calibrate - --compare {log}"), &schedule);
        assert_eq!(topology_json(&printed), topology_json(&source));
    }
}

#[test]
fn a_schedule_is_fitted_even_if_the_language_cannot_spell_its_axis() {
    let truth = Parameters::new(30.0, 1.0, 20.0);
    let folder = folder_with(&[("log", &ring_log(1, 4, truth, ALL_SIZES))]);
    let schedule = succeed(&folder, "compile four.kanga --emit json", "");
    assert_contains(&schedule, r#""gpu""#);
    let schedule = schedule.replace(r#""gpu""#, r#""my gpu""#);
    let fitted = succeed(&folder, "calibrate - log", &schedule);
    assert_parameters(&fitted, NODE, truth);
}

#[test]
fn bench_is_fitted_as_the_schedule_that_it_ran() {
    let folder = folder();
    let log = succeed(&folder, "bench four.kanga -e 8M -f 1024", "");
    let fitted = succeed(&folder, "calibrate four.kanga -", &log);
    let title = "by intra_rdh, 4 ranks on 1 node, fitted as the schedule that ran";
    assert_contains(&fitted, title);
    assert_ne!(topology_json(&fitted), topology_json(FOUR));
}

#[test]
fn bench_is_priced_as_explain_prices_it_under_the_same_flags() {
    let folder = folder();
    let with_flags = |command: &str, input: &str| {
        let arguments = format!("{command} --algorithm tree --set slices=32");
        succeed(&folder, &arguments, input)
    };
    let explained = with_flags("explain four.kanga --collective sum --size 16", "");
    let mut lines = explained.lines();
    let time = lines.find_map(|line| line.trim().strip_prefix("time"));
    let log = with_flags("bench four.kanga -b 16 -e 16", "");
    let compared = with_flags("calibrate four.kanga --compare -", &log);
    assert_contains(&compared, time.unwrap().trim());

    let without_flags = kanga(&folder, "calibrate four.kanga -", &log);
    assert_contains(&without_flags.err, "give the flags that bench had");
}

#[test]
fn a_log_from_another_machine_is_refused() {
    let any = Parameters::new(8.0, 1.0, 50.0);
    let folder = folder_with(&[
        ("wide", &ring_log(1, 8, any, SMALL_SIZES)),
        ("far", &ring_log(3, 1, any, SMALL_SIZES)),
        ("one", &ring_log(1, 1, any, SMALL_SIZES)),
        ("three", &ring_log(1, 3, any, SMALL_SIZES)),
    ]);
    let calibrate = |logs: &str| kanga(&folder, &format!("calibrate four.kanga {logs}"), "");
    let too_wide = "8 ranks on one host, and a node has 4";
    assert_refused(&calibrate("wide"), 1, too_wide);
    assert_refused(&calibrate("far"), 1, "3 hosts, and the machine has 1 node");
    assert_refused(&calibrate("one"), 1, "one rank uses no link");
    assert_refused(&calibrate("four.kanga"), 1, "no row of times");
    let other_kind = calibrate("wide --collective gather");
    assert_refused(&other_kind, 1, "it has no all_gather");
    assert_refused(&calibrate("wide -o wide"), 2, "would replace wide");

    let split = "topology t { node { x = graph(3, bandwidth = 5 GB/s) { 0 -- 1 } } }";
    let outcome = kanga(&folder, "calibrate - three", split);
    assert_refused(&outcome, 1, "rank 0 cannot reach rank 2");
}

#[test]
fn a_guess_at_the_number_of_ranks_gives_a_warning() {
    let broadcast = "134217728 33554432 float none 0 18781 7.15 7.15 0 18756 7.16 7.16 0";
    let outcome = kanga(&folder(), "calibrate four.kanga -", broadcast);
    assert_eq!(outcome.status, 0, "{}", outcome.err);
    assert_contains(&outcome.err, "taken to have run on all 4");
}

/// The start-up of a machine, and the links of one of its axes.
#[derive(Clone, Copy, Debug)]
struct Parameters {
    startup_us: f64,
    latency_us: f64,
    gigabytes_per_second: f64,
}

impl Parameters {
    fn new(startup_us: f64, latency_us: f64, gigabytes_per_second: f64) -> Parameters {
        Parameters {
            startup_us,
            latency_us,
            gigabytes_per_second,
        }
    }
}

/// Returns a log of kanga's own ring all-reduce, on a machine with these parameters.
fn ring_log(hosts: u32, ranks_per_host: u32, machine: Parameters, powers: Range<u32>) -> String {
    let ranks = hosts * ranks_per_host;
    let mut log = format!("# timed: all_reduce, f32 sum, {ranks} ranks\n");
    for rank in 0..hosts * ranks_per_host {
        let host = rank / ranks_per_host;
        let device = "device 0 [0x00] CPU";
        writeln!(log, "#  Rank {rank} Pid 1 on h{host} {device}").unwrap();
    }
    log += "# ring, 1 chunk, 1 step\n";
    let ranks = f64::from(ranks);
    let steps = 2.0 * (ranks - 1.0);
    for power in powers.step_by(2) {
        let size = 1u64 << power;
        let count = size / 4;
        let transfer_us = size as f64 / ranks / machine.gigabytes_per_second / 1e3;
        let time_us = machine.startup_us + steps * (machine.latency_us + transfer_us);
        let algbw = size as f64 / time_us / 1e3;
        let busbw = algbw * steps / ranks;
        let columns = format!("{time_us:.2} {algbw:.2} {busbw:.2}");
        writeln!(log, "{size} {count} float sum -1 {columns} 0").unwrap();
    }
    log
}

pub fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = folder();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// Returns the worst error of each sweep in a report, in percent.
pub fn worst_errors(report: &str) -> Vec<f64> {
    summaries(report, "worst")
}

/// Returns the error after the fit from each line of a report that starts with this label.
pub fn summaries(report: &str, label: &str) -> Vec<f64> {
    let mut errors = vec![];
    for line in report.lines() {
        if let ["#", first, _, error] = line.split_whitespace().collect::<Vec<_>>()[..]
            && first == label
        {
            errors.push(error.trim_end_matches('%').parse().unwrap());
        }
    }
    assert!(!errors.is_empty(), "there is no `{label}` in:\n{report}");
    errors
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

/// Compiles a source, and returns its machine as a schedule file describes it.
pub fn topology_json(source: &str) -> Value {
    let source = format!("{source}\ncollective added = all_reduce(size = 8)");
    let command = "compile - --collective added --emit json";
    let schedule = succeed(&folder(), command, &source);
    serde_json::from_str::<Value>(&schedule).unwrap()["topology"].take()
}

#[track_caller]
fn assert_parameters(source: &str, axis: usize, expected: Parameters) {
    const TOLERANCE: f64 = 0.03;
    let topology = topology_json(source);
    let axis = &topology["axes"][axis];
    // A start-up of zero is left out of the JSON.
    let found = Parameters {
        startup_us: topology["startup_ps"].as_f64().unwrap_or(0.0) / 1e6,
        latency_us: axis["latency_ps"].as_f64().unwrap() / 1e6,
        gigabytes_per_second: axis["bytes_per_second"].as_f64().unwrap() / 1e9,
    };
    let is_close = |found: f64, expected: f64| (found - expected).abs() <= TOLERANCE * expected;
    assert!(
        is_close(found.startup_us, expected.startup_us)
            && is_close(found.latency_us, expected.latency_us)
            && is_close(found.gigabytes_per_second, expected.gigabytes_per_second),
        "found {found:?}, but expected {expected:?}"
    );
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

#[track_caller]
fn assert_refused(outcome: &Outcome, status: i32, cause: &str) {
    assert_eq!(outcome.status, status, "{}", outcome.err);
    assert_eq!(outcome.out, "");
    assert_contains(&outcome.err, cause);
}
