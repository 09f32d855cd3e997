//! The algorithms for all-to-all, and its bounds.

use fastrand::Rng;
use itertools::iproduct;
use kanga_compiler::{Algorithm, BandReport, bounds};
use kanga_ir::{cost::band_time, units::Bytes};

use super::{assert_near, band, graphs::Graph, program, report, source, transfers, try_compile};

const BY_COST: &str = "all_to_all(size = 1 GB, select = cost)";
const BY_DEFAULT: &str = "all_to_all(size = 1 GB)";

/// Checks that the schedule is proved, and that its time as built is the time that is explained.
#[track_caller]
fn built_report(topology: &str, call: &str) -> BandReport {
    let report = report(topology, call);
    let schedule = try_compile(topology, call).unwrap().schedule;
    let collective = &schedule.collectives[0];
    let time = band_time(
        schedule.topology.as_ref().unwrap(),
        collective,
        &collective.bands[0],
    );
    assert_near(1e6 * time.seconds(report.size), report.time.time_us, 1e-6);
    report
}

#[track_caller]
fn assert_near_the_optimum(graph: &Graph, arguments: &str, optimum_ms: f64) {
    let source = graph.source(arguments, "");
    let report = built_report(&source, BY_COST);
    let time = report.time.time_us / 1e3 / optimum_ms;
    let bound = report.bound_us / 1e3 / optimum_ms;
    assert!(
        (0.999..1.06).contains(&time),
        "the time is {time} of the optimum on {source}"
    );
    assert!(
        (0.97..1.001).contains(&bound),
        "the bound is {bound} of the optimum on {source}"
    );
}

#[test]
fn flow_and_bound_meet_the_known_optima() {
    let cube_mesh = report(super::DGX1, BY_COST);
    assert_near(cube_mesh.time.time_us, 13_333.0, 0.05);
    assert_near(cube_mesh.bound_us, 13_333.0, 0.01);

    let mut torus = Graph::torus(&[4, 4]);
    assert_near_the_optimum(&torus, "", 20.0);
    torus.links.retain(|&(from, to), _| from.max(to) > 1);
    assert_near_the_optimum(&torus, "", 22.86);
    assert_near_the_optimum(&Graph::torus(&[3, 3, 3]), "", 13.33);

    let mut kautz = Graph::of(32);
    for (from, offset) in iproduct!(0..32, 1..=4) {
        kautz
            .links
            .insert((from, (128 - 4 * from - offset) % 32), 25.0);
    }
    kautz.links.retain(|(from, to), _| from != to);
    assert_near_the_optimum(&kautz, "", 26.56);

    let mut two_dgx2 = Graph::of(32);
    two_dgx2.switches = 2;
    for gpu in 0..32 {
        two_dgx2.join(gpu, 32 + gpu / 16, 125.0);
        if gpu % 2 == 1 {
            two_dgx2.links.insert((gpu, (gpu + 15) % 32), 12.5);
        }
    }
    assert_near_the_optimum(&two_dgx2, "", 80.0);
}

#[test]
fn flow_and_bound_meet_the_linear_program_on_random_graphs() {
    let sizes = [3, 4, 5, 6, 7, 8, 10, 12, 13, 16].repeat(3);
    for (seed, ranks) in (0..).zip(sizes.into_iter().chain([20, 24, 32])) {
        let mut rng = Rng::with_seed(seed);
        let graph = Graph::random(&mut rng, ranks);
        let arguments = ["", ", routed = true", ", latency = 1 us"][rng.usize(..3)];
        assert_near_the_optimum(&graph, arguments, graph.optimal_all_to_all());
    }
}

#[test]
fn a_mesh_on_a_ring_or_line_is_shown_as_optimal() {
    let sizes = [2, 3, 8, 33, 127, 128, 1001, 20_000];
    for (wiring, ranks) in iproduct!(["ring", "line"], sizes) {
        let topology = format!("node {{ x = {wiring}({ranks}, bandwidth = 25 GB/s) }}");
        let report = report(&topology, BY_DEFAULT);
        assert_near(report.percent_of_bound, 100.0, 1e-6);
        assert!(report.bound_set_by.unwrap().contains("times the message") || ranks < 8);
    }
}

#[test]
fn the_bound_finds_the_bisection_of_a_damaged_or_written_out_ring() {
    let broken = "node { x = ring(600, bandwidth = 25 GB/s) } faults { down(100, 101) }";
    // Each half sends a quarter of 600 GB over the one link that is left.
    let broken = program(&source(broken, BY_DEFAULT));
    let seconds = bounds(
        &broken.topology,
        &broken.requests[0].collective,
        &[Bytes(1_000_000_000)],
    );
    assert_near(seconds[0], 6.0, 1e-6);
    let written_out = Graph::torus(&[32]).source(", routed = true", "");
    assert_near(
        report(&written_out, BY_DEFAULT).percent_of_bound,
        100.0,
        1e-6,
    );
}

#[test]
fn counting_gives_the_time_of_a_large_torus_as_built() {
    let terms = "latency = 1 us, ramp = 2 us, ll_latency = 0.3 us, ll_efficiency = 0.4";
    let torus = format!(
        "node {{
            x = ring(2, bandwidth = 10 GB/s, message = 0.2 us, {terms})
            y = ring(9, bandwidth = 50 GB/s, message = 0.1 us, {terms})
            z = ring(8, bandwidth = 25 GB/s, message = 0.3 us, {terms})
        }}"
    );
    let lines = "node { x = line(129, bandwidth = 25 GB/s) y = ring(2, bandwidth = 25 GB/s) }";
    built_report(&torus, BY_DEFAULT);
    built_report(&torus, "all_to_all(size = 1 KiB)");
    built_report(lines, "all_to_all(size = 1 GB, over = x)");
}

const SPINE: &str = "unit = spine(1, oversubscription = 4, latency = 2 us)";

fn rail_fabric(hosts: usize, spine: &str, faults: &str) -> String {
    format!(
        "node {{ gpu = switch(8, bandwidth = 450 GB/s, latency = 1 us) }}
        cluster {{ host = switch({hosts}, bandwidth = 50 GB/s, latency = 5 us, rails = true) {spine} }}
        faults {{ {faults} }}"
    )
}

#[test]
fn two_level_is_the_default_on_rails_and_nearly_fills_the_ports() {
    let faults = [
        "",
        "absent(3)",
        "absent(3) absent(13)",
        "absent(4 .. 7)",
        "slow(3, axis = host, factor = 0.5)",
    ];
    for (hosts, spine, faults) in iproduct!([2, 3, 7], ["", SPINE], faults) {
        let topology = rail_fabric(hosts, spine, faults);
        for call in [BY_DEFAULT, "all_to_all_v(size = 1 GB)"] {
            let report = built_report(&topology, call);
            assert_eq!(report.chosen, Algorithm::TwoLevel);
            let percent = report.percent_of_bound;
            assert!(percent > 85.0, "it reaches {percent}% on {topology}");
        }
    }
}

#[test]
fn two_level_keeps_off_the_spine_with_one_message_for_each_node() {
    let band = band(&rail_fabric(5, SPINE, ""), "all_to_all(size = 1 KiB)");
    let mut crossings = transfers(&band);
    crossings.retain(|(from, to, _)| from / 8 != to / 8);
    assert!(crossings.iter().all(|(from, to, _)| from % 8 == to % 8));
    assert_eq!(crossings.len(), 40 * 4);
}

#[test]
fn two_level_fills_the_ports_of_a_large_group_without_slices() {
    for faults in ["", "absent(77)"] {
        let report = built_report(
            &rail_fabric(65, SPINE, faults),
            "all_to_all(size = 1 GB, slices = 1)",
        );
        assert!(report.percent_of_bound > 95.0, "{report:?}");
    }
}

#[test]
fn without_rails_the_cascade_keeps_the_mesh_and_cost_may_save_messages() {
    let flat = "use dgx_h100(nodes = 8)";
    assert_eq!(
        report(flat, "all_to_all(size = 1 KiB)").chosen,
        Algorithm::Mesh
    );
    let by_cost = report(flat, "all_to_all(size = 1 KiB, select = cost)");
    assert_eq!(by_cost.chosen, Algorithm::TwoLevel);
    let one_rail = report(
        &rail_fabric(4, SPINE, ""),
        "all_to_all(size = 1 GB, over = host)",
    );
    assert_eq!(one_rail.chosen, Algorithm::Mesh);
}

#[test]
fn flow_splits_a_permute_over_all_disjoint_paths() {
    let torus = Graph::torus(&[4, 4]).source("", "");
    let report = built_report(
        &torus,
        "permute(pairs = [[0, 10]], size = 1 GB, select = cost)",
    );
    // Four links of 25 GB/s leave the sender.
    assert_near(report.time.time_us, 10_000.0, 0.1);
}
