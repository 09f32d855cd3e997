//! Tests `kanga diagnose` as a health check. The tests of the tools cover what it finds.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{assert_contains, file_names, folder, items, kanga, read_file, succeed, write_file};

/// Writes a report of nccl-tests for each pair of hosts into `logs`. The first host may be slow.
fn cluster(hosts: &[&str], slowdown: f64) -> TempDir {
    let folder = folder();
    fs::create_dir_all(folder.path().join("logs/night")).unwrap();
    for second in 0..hosts.len() {
        for first in 0..second {
            let bandwidth = if first == 0 { 40.0 / slowdown } else { 40.0 };
            let timing =
                json!({ "time": 1e6 / bandwidth, "alg_bw": bandwidth, "bus_bw": bandwidth });
            let devices = [first, second].map(|host| json!({ "hostname": hosts[host] }));
            let report = json!({
                "args": ["all_reduce_perf"],
                "config": { "devices": devices },
                "results": [{
                    "size": 1_000_000_000, "count": 250_000_000, "type": "float", "redop": "sum",
                    "root": "-1", "out_of_place": timing,
                }],
            });
            let name = format!("logs/night/{first}-{second}.json");
            write_file(&folder, &name, report.to_string());
        }
    }
    folder
}

#[test]
fn the_exit_status_says_whether_anything_was_found() {
    let hosts = ["a", "b", "c", "d"];
    let healthy = cluster(&hosts, 1.0);
    assert_contains(
        &succeed(&healthy, "diagnose logs", ""),
        "No fault was found",
    );

    let outcome = kanga(&cluster(&hosts, 1.25), "diagnose logs --json", "");
    assert_eq!(outcome.status, 1, "{}", outcome.err);
    let report: Value = serde_json::from_str(&outcome.out).unwrap();
    let [finding] = items(&report["findings"]) else {
        panic!("{report}");
    };
    assert_eq!(finding["kind"], "slow_host");
    assert_eq!(finding["hosts"], json!(["a"]));
    assert_contains(finding["message"].as_str().unwrap(), "32 GB/s");
}

#[test]
fn names_stay_text_in_the_heat_map_and_the_source() {
    let hostile = "x\n} collective <script>&\"\u{1b}[2J\u{202e}";
    let folder = cluster(&[hostile, "b", "c", "d"], 2.0);
    let outcome = kanga(
        &folder,
        "diagnose logs -o found.kanga --heat-map map.svg",
        "",
    );
    assert_eq!(outcome.status, 1, "{}", outcome.err);
    assert_contains(
        &outcome.out,
        "x?} collective <script>&\"?[2J?  4 ▓▓ ▓▓ ▓▓\n",
    );
    assert_contains(
        &read_file(&folder, "map.svg"),
        "x?} collective &#60;script&#62;&#38;",
    );

    let source = read_file(&folder, "found.kanga") + "collective sum = all_reduce()";
    assert_contains(&source, "slow(3 .. 3, axis = host, factor = 0.4");
    succeed(&folder, "check -", &source);
}

#[test]
fn no_log_or_source_is_replaced() {
    let folder = cluster(&["a", "b", "c"], 1.0);
    kanga(&folder, "diagnose logs -o four.kanga", "").assert_wrong_usage("add --force");
    for arguments in [
        "diagnose logs --force -o logs/night/0-1.json",
        "diagnose logs --force --topology four.kanga -o four.kanga",
    ] {
        kanga(&folder, arguments, "").assert_wrong_usage("which this command reads");
    }
    assert_eq!(file_names(&folder), ["four.kanga", "logs"]);
    for _ in 0..2 {
        succeed(&folder, "diagnose logs --heat-map logs/map.svg", "");
    }
}

#[test]
fn a_check_with_nothing_to_judge_does_not_pass() {
    let folder = cluster(&[], 1.0);
    kanga(&folder, "diagnose logs", "").assert_refused("no log has a run");
    kanga(&folder, "diagnose four.kanga", "").assert_refused("no row of times");
    kanga(&folder, "diagnose missing.log", "").assert_refused("cannot read missing.log");
}
