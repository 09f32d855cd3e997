//! The time model against figures worked out by hand, and formulas against built schedules.

use itertools::Itertools;
use kanga_ir::units::Bytes;

use crate::*;

fn millis(topology: &str, call: &str) -> f64 {
    report(topology, call).time.time_us / 1e3
}

fn built_micros(topology: &str, call: &str, size: Bytes) -> f64 {
    let schedule = try_compile(topology, call).unwrap().schedule;
    let collective = &schedule.collectives[0];
    1e6 * kanga_ir::cost::band_time(
        schedule.topology.as_ref().unwrap(),
        collective,
        &collective.bands[0],
    )
    .seconds(size)
}

#[test]
fn worked_examples() {
    let bare = |ports: usize, bandwidth: usize| {
        format!("node {{ gpu = switch({ports}, bandwidth = {bandwidth} GB/s) }}")
    };
    assert_near(
        millis(&bare(128, 50), "all_reduce(algorithm = ring, size = 16 GB)"),
        635.0,
        1e-9,
    );
    assert_near(
        millis(&bare(64, 25), "all_reduce(algorithm = ring, size = 4 GB)"),
        315.0,
        1e-9,
    );
    let slow = format!(
        "{} faults {{ slow(9, axis = gpu, factor = 0.5) }}",
        bare(64, 25)
    );
    assert_near(
        millis(
            &slow,
            "all_reduce(algorithm = ring, channels = 1, size = 4 GB)",
        ),
        630.0,
        1e-9,
    );

    let eight = report(&bare(8, 350), "all_reduce(algorithm = ring, size = 200 GB)");
    assert_eq!(
        (eight.time.time_us, eight.bus_bandwidth),
        (1e6, Some(350e9))
    );
    for call in [
        "all_gather(size = 1 GB)",
        "reduce_scatter(size = 1 GB)",
        "all_to_all(size = 1 GB)",
        "permute(pairs = [[0, 1]])",
    ] {
        assert_near(
            report(&bare(8, 350), call).bus_bandwidth.unwrap(),
            350e9,
            1e-9,
        );
    }
}

#[test]
fn sixteen_gigabytes_on_sixteen_servers() {
    let whole = report(SUPERPOD, "all_reduce(size = 16 GB, slices = 1)");
    assert_eq!(
        (
            whole.steps,
            whole.bound_us,
            whole.candidates[0].time.unwrap().time_us
        ),
        (44, 75_000.0, 80_645.0)
    );
    assert_near(whole.time.time_us, 137_386.2, 1e-6);
    assert_near(whole.stages[1].time_us, 75_000.0 + 30.0 * 5.0, 1e-9);
    assert!(millis(SUPERPOD, "all_reduce(size = 16 GB)") <= 80.0);
}

#[test]
fn ring_against_tree_on_one_switch() {
    let table = [
        ("8 KiB", [(0.150, 0.041), (1.270, 0.072), (10.230, 0.103)]),
        ("1 MiB", [(0.189, 0.143), (1.312, 0.205), (10.272, 0.259)]),
        ("64 MiB", [(2.667, 3.286), (3.933, 3.568), (12.912, 3.792)]),
        (
            "1 GiB",
            [(40.415, 45.266), (43.884, 46.303), (53.138, 47.110)],
        ),
    ];
    for (size, row) in table {
        for (p, (ring, tree)) in [16, 128, 1024].into_iter().zip(row) {
            let found = ["ring", "tree"].map(|it| {
                millis(
                    &network(p),
                    &format!("all_reduce(algorithm = {it}, size = {size})"),
                )
            });
            assert!(
                (found[0] - ring).abs() < 0.00051 && found[1] <= tree * 1.02,
                "{found:?} for {p} at {size}"
            );
            assert_eq!(found[0] < found[1], ring < tree);
            let cascade = report(
                &network(p),
                &format!("all_reduce(size = {size}, enable = [tree], disable = [mesh, inter_rdh])"),
            );
            assert_eq!(
                cascade.chosen.to_string(),
                if ring < tree { "ring" } else { "tree" }
            );
        }
    }
}

#[test]
fn groups_that_share_a_port_are_priced_together() {
    let shared = format!(
        "{} cluster {{ host = switch(4, bandwidth = 50 GB/s, ports = 1) }}",
        switch(8)
    );
    let alone = millis(
        &shared,
        "all_reduce(groups = [[0, 8, 16, 24]], size = 1 GB)",
    );
    assert_near(
        millis(&shared, "all_reduce(over = host, size = 1 GB)"),
        8.0 * alone,
        1e-9,
    );
}

#[test]
fn chosen_slices_are_the_fewest_within_two_percent_of_the_best() {
    let cases = [
        (servers(4, 3), "all_reduce(size = 1 GiB"),
        (switch(6), "broadcast(size = 64 MiB"),
        (switch(9), "all_reduce(algorithm = tree, size = 32 MiB"),
    ];
    for (topology, call) in cases {
        // Beyond three times the choice, more slices only add latency.
        let chosen = report(&topology, &format!("{call})")).slices.unwrap();
        let times = (1..=3 * chosen + 10)
            .map(|slices| millis(&topology, &format!("{call}, slices = {slices})")))
            .collect_vec();
        let best = times.iter().copied().fold(f64::MAX, f64::min);
        let fewest = 1 + times.iter().position(|&time| time <= 1.02 * best).unwrap();
        assert_eq!(chosen, fewest, "{call}");
        assert!(
            times[times.len() - 1] > best,
            "{call}: the best lies further on"
        );
    }
}

#[test]
fn many_slices_are_priced_as_built() {
    for call in [
        "all_reduce(size = 1 GiB, slices = 150)",
        "all_gather(size = 1 GiB, slices = 99)",
        "reduce(size = 1 GiB, slices = 70)",
        "reduce(size = 1 GiB, slices = 70, algorithm = ring)",
        "all_reduce(size = 1 GiB, slices = 40, order = tree)",
    ] {
        let (topology, report) = (servers(4, 3), report(&servers(4, 3), call));
        assert_near(
            report.time.time_us,
            built_micros(&topology, call, report.size),
            1e-9,
        );
    }
}

#[test]
fn a_band_does_not_carry_its_slices_far_down() {
    let bands = reports(&switch(8), "broadcast(algorithm = ring)");
    assert!(
        bands.len() > 2
            && bands[0].slices == Some(1)
            && bands.iter().map(|band| band.slices).is_sorted()
    );
}

#[track_caller]
fn assert_estimate_is_near_the_built_time(topology: &str, call: &str, tolerance: f64) {
    let estimate = report(topology, call);
    assert!(estimate.time.estimated);
    let built = built_micros(topology, call, estimate.size);
    assert_near(estimate.time.time_us, built, tolerance);
}

const SINGLE_STEP: &str = "all_reduce(algorithm = single_step_mesh, size = 1 MB)";

#[test]
fn estimates_of_even_traffic_match_the_built_schedule() {
    let scatter = "reduce_scatter(algorithm = mesh, size = 1 GB)";
    assert_estimate_is_near_the_built_time(&switch(1700), scatter, 0.01);
    assert_estimate_is_near_the_built_time(&servers(8, 210), SINGLE_STEP, 0.01);
    assert_estimate_is_near_the_built_time(&grid("ring", &[20, 20]), SINGLE_STEP, 0.05);
}

#[test]
fn estimates_find_the_middle_of_a_line_and_of_a_grid() {
    assert_estimate_is_near_the_built_time(&grid("line", &[260]), SINGLE_STEP, 0.05);
    assert_estimate_is_near_the_built_time(&grid("line", &[18, 18]), SINGLE_STEP, 0.1);
}

#[test]
fn estimates_find_a_slow_port() {
    let topology = switch(1700) + "faults { slow(7, axis = gpu, factor = 0.25) }";
    assert_estimate_is_near_the_built_time(&topology, SINGLE_STEP, 0.01);
}

#[test]
fn a_machine_too_large_to_build_for_is_explained_by_formula() {
    let (p, size) = (131_072.0, 64.0 * 1_048_576.0);
    let call = "all_reduce(size = 64 MiB, disable = [grouped_mesh])";
    let report = report(&servers(8, 16_384), call);
    assert!(report.candidates[0].time.unwrap().estimated);
    assert_near(
        report.candidates[0].time.unwrap().time_us,
        2.0 * (p - 1.0) * (5.0 + size / p / 400e3),
        1e-6,
    );
    assert_near(
        report.stages[1].time_us,
        28.0 * 5.0 + 2.0 * size / 8.0 / 50e3,
        0.01,
    );
}
