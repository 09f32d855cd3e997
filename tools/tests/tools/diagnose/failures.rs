//! Tests logs of runs that failed, hung or gave wrong values.

use itertools::Itertools;
use kanga_ir::Rank;

use super::cluster::{Cluster, all_pairs, each_alone, healthy, slowed, topology_of};

const ERROR: &str = "node-1: Test NCCL failure common.cu:7 'unhandled system error / '\n";

fn five_hosts() -> Cluster {
    let mut cluster = Cluster::new(0.01, 0);
    cluster.run(&all_pairs(5), healthy);
    cluster
}

fn first_lines(text: &str, count: usize) -> String {
    text.lines().take(count).join("\n") + "\n"
}

#[test]
fn a_pair_has_failed_wherever_its_log_stops() {
    // The title and the ranks take 17 lines, and the rows 3.
    for line_count in 0..20 {
        for last_words in ["", ERROR, "ssh: no route to host\n"] {
            let mut cluster = five_hosts();
            cluster.edit(&[1, 3], |text| first_lines(text, line_count) + last_words);
            let findings = cluster.findings();
            assert_eq!(findings, ["failed_pair 1 3"], "{line_count} {last_words}");
        }
    }
}

#[test]
fn the_name_of_an_empty_log_tells_hosts_that_no_other_log_has() {
    let mut cluster = five_hosts();
    cluster.run(&[vec![7, 8]], healthy);
    cluster.run(&each_alone(6), healthy);
    cluster.edit(&[7, 8], |_| String::new());
    cluster.edit(&[5], |_| String::new());
    let other_file = ("logs/node-1-dmesg.log".into(), "booted".into());
    cluster.logs.push(other_file);
    assert_eq!(cluster.findings(), ["failed_pair 7 8", "failed_run 5"]);
}

#[test]
fn logs_without_summaries_have_not_failed() {
    let mut cluster = five_hosts();
    for (_, text) in &mut cluster.logs {
        *text = first_lines(text, 20);
    }
    assert_eq!(cluster.findings(), [""; 0]);
}

#[test]
fn a_repeat_that_works_does_not_hide_a_failure() {
    let mut cluster = five_hosts();
    cluster.edit(&[1, 3], |text| first_lines(text, 17) + ERROR + text);
    let [finding] = &cluster.diagnose(None).findings[..] else {
        panic!("{:?}", cluster.findings());
    };
    assert_eq!(
        finding.message,
        "1 of 2 runs on node-1 and node-3 failed with `Test NCCL failure: unhandled system error`."
    );
}

#[test]
fn a_host_that_fails_with_several_partners_is_absent_from_the_source() {
    let mut cluster = five_hosts();
    for partner in 0..4 {
        cluster.edit(&[partner, 4], |_| String::new());
    }
    cluster.edit(&[0, 1], |_| ERROR.into());
    assert_eq!(cluster.findings().len(), 5);
    let source = cluster.diagnose(None).source.unwrap();
    assert_eq!(
        topology_of(&source).present(),
        (0..32).map(Rank).collect_vec()
    );
    assert!(source.contains("(node-0 and node-1)"), "{source}");
}

#[test]
fn wrong_values_are_found_in_a_row_or_in_the_summary() {
    for (right, wrong) in [(" 0\n", " 12\n"), ("0 OK", "1 FAILED")] {
        let mut cluster = five_hosts();
        cluster.edit(&[2, 3], |text| text.replace(right, wrong));
        assert_eq!(cluster.findings(), ["wrong_values 2 3"]);
    }
}

#[test]
fn failures_do_not_hide_a_slow_host() {
    let mut cluster = Cluster::new(0.01, 0);
    cluster.run(&all_pairs(5), |it| slowed(&[0], 1.25, it));
    cluster.run(&each_alone(5), healthy);
    cluster.edit(&[0, 1], |text| first_lines(text, 17));
    cluster.edit(&[3], |text| first_lines(text, 9) + ERROR);
    let expected = ["failed_pair 0 1", "failed_run 3", "slow_host 0"];
    assert_eq!(cluster.findings(), expected);
}

#[test]
fn other_files_are_left_out_with_a_warning() {
    let mut cluster = five_hosts();
    let script = "mpirun -H $a,$b ./alltoall_perf -b 1G\n";
    cluster.logs.push(("logs/run.sh".into(), script.into()));
    cluster
        .logs
        .push(("logs/node-0-node-1.err".into(), String::new()));
    let diagnosis = cluster.diagnose(None);
    assert!(diagnosis.findings.is_empty());
    assert_eq!(diagnosis.warnings.len(), 2);
    cluster.logs.drain(..10);
    assert!(cluster.try_diagnose(None).is_err());
}

#[test]
fn the_name_of_a_log_may_leave_out_the_domain() {
    let mut cluster = five_hosts();
    for (_, text) in &mut cluster.logs {
        *text = text.replace(" device", ".example device");
    }
    cluster.edit(&[1, 3], |_| String::new());
    assert_eq!(cluster.findings(), ["failed_pair 1.example 3.example"]);
}

#[test]
fn a_log_with_only_a_launchers_error_is_a_failed_run() {
    let mut cluster = five_hosts();
    let text = "srun: error: node-2: task 9: Segmentation fault\n";
    cluster.logs.push(("slurm-101.out".into(), text.into()));
    assert_eq!(cluster.findings(), ["failed_run"]);
}

#[test]
fn a_launchers_error_is_found_before_between_and_after_runs() {
    for error in [
        "srun: error: node-2: tasks 8-15: Segmentation fault",
        "slurmstepd: error: *** STEP 5.0 ON node-2 CANCELLED AT 2026-01-01T00:00:00 ***",
        "ORTE was unable to reliably start one or more daemons.",
        "PRTE has lost communication with a remote daemon.",
        "ssh: connect to host node-7 port 22: No route to host",
    ] {
        for place in [0, 4, 10] {
            let mut cluster = five_hosts();
            let mut texts = cluster.logs.drain(..).map(|(_, text)| text).collect_vec();
            texts.insert(place, format!("{error}\n{error}\n"));
            cluster.logs.push(("all.log".into(), texts.concat()));
            assert_eq!(cluster.findings(), ["failed_run"], "{place} {error}");
        }
    }
}

#[test]
fn a_launcher_adds_no_finding_by_a_remark_or_by_repeating_one() {
    let mut cluster = five_hosts();
    let remark = "srun: error: WARNING: Multiple leaf switches contain nodes: node-0\n";
    let exit = "srun: error: node-2: task 0: Exited with exit code 1\n";
    cluster.edit(&[0, 1], |text| format!("{remark}{text}"));
    cluster.edit(&[2, 3], |text| text.replace("0 OK", "1 FAILED") + exit);
    assert_eq!(cluster.findings(), ["wrong_values 2 3"]);
}

#[test]
fn a_dead_host_is_found_however_hosts_and_logs_are_named() {
    let paths: [fn(&str, &str, usize) -> String; 3] = [
        |a, b, _| format!("{a}_{b}.log"),
        |a, b, job| format!("logs/run{job}-{a}-{b}-{job}.out"),
        |a, b, _| format!("logs/{a}_{b}/out.log"),
    ];
    for names in [
        ["n1", "n2", "n10", "n11", "n21"],
        ["gpu-a", "gpu-b", "gpu-c", "gpu-d", "gpu-e"],
        ["ash", "birch", "cedar", "elm", "fir"],
    ] {
        for path in paths {
            let mut cluster = five_hosts();
            for (job, (log, pair)) in cluster.logs.iter_mut().zip(all_pairs(5)).enumerate() {
                log.0 = path(names[pair[0]], names[pair[1]], 95 + job);
                for &host in &pair {
                    log.1 = log.1.replace(&format!("node-{host}"), names[host]);
                }
                if pair.contains(&4) {
                    log.1.clear();
                }
            }
            let other_file = (path(names[0], "dmesg", 1), "booted".into());
            cluster.logs.push(other_file);
            let expected = (0..4).map(|host| format!("failed_pair {} {}", names[host], names[4]));
            assert_eq!(cluster.findings(), expected.collect_vec());
        }
    }
}

#[test]
fn a_log_that_cannot_be_read_is_no_hang() {
    for (text, cause) in [
        ("\u{1f}\u{8}\0\0packed", "if it is compressed"),
        ("numCycle,collective,ranks", "the CSV of rccl-tests"),
    ] {
        let mut cluster = five_hosts();
        cluster.edit(&[1, 3], |_| text.into());
        let diagnosis = cluster.diagnose(None);
        assert!(diagnosis.findings.is_empty());
        assert!(diagnosis.warnings[0].contains(cause));
    }
}

#[test]
fn files_that_lie_beside_every_log_are_no_failures() {
    for (from, to) in [("logs/", "errors/"), (".0.log", ".1.log")] {
        for text in [
            "",
            "srun: error: WARNING: Multiple leaf switches contain nodes\n",
        ] {
            let mut cluster = five_hosts();
            cluster.edit(&[1, 3], |_| String::new());
            for (path, _) in &mut cluster.logs {
                *path = path.replace(".log", ".0.log");
            }
            let paths = cluster.logs.iter().map(|log| log.0.replace(from, to));
            let side_files = paths.map(|path| (path, text.into())).collect_vec();
            cluster.logs.extend(side_files);
            assert_eq!(cluster.findings(), ["failed_pair 1 3"], "{to} {text}");
        }
    }
}

#[test]
fn a_word_in_the_name_of_an_empty_file_is_no_host() {
    let mut cluster = five_hosts();
    for (path, text) in &mut cluster.logs {
        *path = path.replace("node-4", "spare-4");
        *text = text.replace("node-4", "spare-4");
    }
    for path in ["logs/node-0-xid.log", "logs/node-0-node-1-stderr.log"] {
        cluster.logs.push((path.into(), String::new()));
    }
    assert_eq!(cluster.findings(), [""; 0]);
}

#[test]
fn a_host_that_works_is_not_drained_for_its_dead_partners() {
    let mut cluster = Cluster::new(0.01, 0);
    cluster.run(&(1..5).map(|host| vec![0, host]).collect_vec(), healthy);
    for dead in [3, 4] {
        cluster.edit(&[0, dead], |_| String::new());
    }
    let source = cluster.diagnose(None).source.unwrap();
    assert_eq!(
        topology_of(&source).present(),
        (0..24).map(Rank).collect_vec()
    );
}
