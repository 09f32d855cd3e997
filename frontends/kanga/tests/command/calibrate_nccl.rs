//! Tests `kanga calibrate` on logs of NCCL. Each is made from what `explain` expects of NCCL on a
//! machine that the fit is not told about.

use std::fmt::Write;

use serde_json::Value;

use super::{
    calibrate::{assert_contains, folder_with, summaries, topology_json, worst_errors},
    folder, kanga, succeed,
};

const PLAIN: &str = "topology t {
  node { gpu = switch(8, bandwidth = 450 GB/s, latency = 1 us) }
  cluster { host = switch(64, bandwidth = 400 Gb/s, latency = 5 us) }
}";

/// None of its values is a typical one.
const TRUTH: &str = "topology t {
  nccl = ampere   startup = 6 us
  node { gpu = switch(8, bandwidth = 220 GB/s, latency = 4 us, message = 0.2 us, ramp = 3 us,
    ll_latency = 1.1 us, ll_efficiency = 0.35, ll128_latency = 2.5 us, ll128_efficiency = 0.85) }
  cluster { host = switch(64, bandwidth = 20 GB/s, latency = 25 us, message = 1 us, ramp = 2 us,
    ll_latency = 9 us, ll_efficiency = 0.05, ll128_latency = 15 us, ll128_efficiency = 0.8) }
}";

const H100: &str = "topology t { use dgx_h100(nodes = 2) }";

#[test]
fn a_fit_on_a_few_nodes_holds_on_many_in_spite_of_outliers() {
    let with_outliers = |hosts| {
        let mut run = Run::on(TRUTH, hosts, 8);
        run.times_us[3] *= 5.0;
        run.times_us[12] *= 3.0;
        run.log("A100")
    };
    let folder = folder_with(&[
        ("one", &with_outliers(1)),
        ("two", &with_outliers(2)),
        ("eight", &with_outliers(8)),
        ("many", &Run::on(TRUTH, 64, 8).log("A100")),
    ]);
    let fitted = succeed(&folder, "calibrate - one two eight --compare many", PLAIN);
    assert!(summaries(&fitted, "median")[3] < 5.0, "{fitted}");
    assert!(worst_errors(&fitted)[0] < -75.0, "{fitted}");

    let topology = topology_json(&fitted);
    assert_eq!(topology["nccl"], "ampere");
    for (axis, truth) in [(0, 220e9), (1, 20e9)] {
        let bandwidth = topology["axes"][axis]["bytes_per_second"].as_f64().unwrap();
        assert!((bandwidth / truth - 1.0).abs() < 0.03, "{fitted}");
    }
}

#[test]
fn an_exact_log_outweighs_the_typical_values() {
    // Every call takes 16 us, and 1.5 times its size at 40 GB/s.
    let seconds = |size| 16e-6 + 1.5 * size as f64 / 40e9;
    let run = Run {
        hosts: 1,
        gpus: 4,
        times_us: sizes().map(|size| 1e6 * seconds(size)).collect(),
    };
    let folder = folder_with(&[("log", &run.log("H100"))]);
    let source = PLAIN.replace("450 GB/s", "50 GB/s");
    let fitted = succeed(&folder, "calibrate - log", &source);
    let bandwidth = topology_json(&fitted)["axes"][0]["bytes_per_second"].take();
    assert!(
        (bandwidth.as_f64().unwrap() / 40e9 - 1.0).abs() < 0.02,
        "{fitted}"
    );
    assert!(summaries(&fitted, "median")[0] < 2.0, "{fitted}");
}

#[test]
fn explain_gives_the_times_of_the_report() {
    let log = Run::on(TRUTH, 2, 8).log("A100");
    for source in [PLAIN, H100] {
        let fitted = succeed(&folder_with(&[("log", &log)]), "calibrate - log", source);
        let explained = Run::on(&fitted, 2, 8).log("A100");
        let folder = folder_with(&[("explained", &explained)]);
        let compared = succeed(&folder, "calibrate - --compare explained", &fitted);
        assert!(worst_errors(&compared)[0].abs() < 0.1, "{compared}");

        // The text that was written holds the very machine that the first report priced.
        let folder = folder_with(&[("log", &log)]);
        let compared = succeed(&folder, "calibrate - --compare log", &fitted);
        assert_eq!(worst_errors(&compared), worst_errors(&fitted));
    }
}

#[test]
fn a_log_that_beats_the_links_turns_on_sums_in_the_switch() {
    for (hosts, device) in [(1, "H100"), (2, "H100"), (2, "unknown")] {
        let folder = folder_with(&[("log", &Run::on(H100, hosts, 8).log(device))]);
        let fitted = succeed(&folder, "calibrate - log", PLAIN);
        assert_contains(&fitted, "the switch did the sums");
        assert_eq!(topology_json(&fitted)["axes"][0]["reduces"], true);
        assert!(summaries(&fitted, "median")[0] < 5.0, "{fitted}");
    }
    let folder = folder_with(&[("log", &Run::on(H100, 1, 4).log("H100"))]);
    let fitted = succeed(&folder, "calibrate - log", PLAIN);
    assert!(!fitted.contains("reduces"), "{fitted}");
}

#[test]
fn a_log_across_nodes_raises_inner_links_that_are_too_slow_for_it() {
    let folder = folder_with(&[("log", &Run::on(TRUTH, 2, 8).log("A100"))]);
    let source = PLAIN.replace("450 GB/s", "100 GB/s");
    let fitted = succeed(&folder, "calibrate - log", &source);
    assert_contains(&fitted, "The node's bandwidth is fitted too");
    assert!(summaries(&fitted, "median")[0] < 5.0, "{fitted}");
}

#[test]
fn a_floor_on_small_calls_becomes_the_launch_time_and_spoils_nothing_else() {
    let mut slow_host = Run::on(H100, 1, 4);
    for time in &mut slow_host.times_us {
        *time = time.max(25.0);
    }
    let one_thread = format!("# nThread 1 nGpus 4\n{}", slow_host.log("H100"));
    let folder = folder_with(&[
        ("one_thread", &one_thread),
        ("slow_host", &slow_host.log("H100")),
        ("quick", &Run::on(H100, 1, 2).log("H100")),
    ]);
    for (logs, launch_us) in [
        ("one_thread", 25.0),
        ("slow_host", 25.0),
        ("one_thread quick", 4.0),
    ] {
        let fitted = succeed(&folder, &format!("calibrate - {logs}"), H100);
        let topology = topology_json(&fitted);
        let microseconds = |key: &str| topology[key].as_f64().unwrap() / 1e6;
        assert!(
            (microseconds("launch_ps") - launch_us).abs() < 0.3,
            "{fitted}"
        );
        assert!((microseconds("startup_ps") - 4.0).abs() < 0.3, "{fitted}");
    }
}

#[test]
fn the_log_and_then_the_flags_say_what_ran() {
    let log = Run::on(H100, 1, 8).log("H100");
    let folder = folder_with(&[
        ("log", &log),
        ("tree", &format!("NCCL_ALGO=Tree NCCL_PROTO=LL128\n{log}")),
        ("pat", &format!("NCCL_ALGO=PAT\n{log}")),
    ]);
    let compare = |rest: &str| kanga(&folder, &format!("calibrate - --compare {rest}"), H100);
    assert_contains(&compare("log").out, "priced as nvls with protocol simple");
    assert_contains(&compare("log --algorithm mesh").out, "compared with mesh");
    assert_contains(&compare("log --select cost").out, "with kanga's choice");

    let ring = compare("log --algorithm ring --set protocol=simple").out;
    assert_contains(
        &ring,
        "From 8 B, the rows are priced as ring with protocol simple",
    );
    assert!(!ring.contains("nvls"), "{ring}");

    let tree = compare("tree --algorithm ring");
    assert_contains(
        &tree.out,
        "From 8 B, the rows are priced as tree with protocol ll128",
    );
    assert_contains(&tree.err, "the log says that it ran as tree");
    assert_contains(&compare("pat").err, "NCCL cannot run it as pat");

    let regrouped = compare("log --set groups=[[0,1]]");
    assert_contains(&regrouped.out, "8 ranks on 1 node");
    assert_contains(&regrouped.err, "`groups` applies only to");
}

/// An all-reduce on the first GPUs of the first hosts, at every fourth size from 8 B to 8 GiB.
struct Run {
    hosts: u32,
    gpus: u32,
    times_us: Vec<f64>,
}

impl Run {
    fn on(machine: &str, hosts: u32, gpus: u32) -> Run {
        let ranks = (0..hosts).flat_map(|host| 8 * host..8 * host + gpus);
        let group = format!("{:?}", ranks.collect::<Vec<_>>());
        let mut source = machine.to_owned();
        // The searches would take most of the time, and do not change what is expected of NCCL.
        source += "\npolicy { disable = [planned, synth] }";
        for size in sizes() {
            let call = format!("all_reduce(size = {size}, groups = [{group}], algorithm = ring)");
            writeln!(source, "\ncollective c{size} = {call}").unwrap();
        }
        let explained = succeed(&folder(), "explain - --json", &source);
        let explained: Value = serde_json::from_str(&explained).unwrap();
        let collectives = explained["collectives"].as_array().unwrap();
        let time = |it: &Value| it["bands"][0]["nccl"]["time_us"].as_f64().unwrap();
        Run {
            hosts,
            gpus,
            times_us: collectives.iter().map(time).collect(),
        }
    }

    /// Returns what nccl-tests would print.
    fn log(&self, device: &str) -> String {
        let ranks = self.hosts * self.gpus;
        let mut log = String::new();
        for rank in 0..ranks {
            let host = rank / self.gpus;
            writeln!(
                log,
                "#  Rank {rank} Pid 1 on h{host} device 0 [0x00] {device}"
            )
            .unwrap();
        }
        for (size, time_us) in sizes().zip(&self.times_us) {
            let algbw = size as f64 / time_us / 1e3;
            let busbw = algbw * 2.0 * f64::from(ranks - 1) / f64::from(ranks);
            let columns = format!("{time_us:.3} {algbw:.2} {busbw:.2}");
            writeln!(log, "{size} {} float sum -1 {columns} 0", size / 4).unwrap();
        }
        log
    }
}

fn sizes() -> impl Iterator<Item = u64> {
    (3..=33).step_by(2).map(|power| 1 << power)
}
