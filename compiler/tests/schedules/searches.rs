//! The bound, and how near `planned`, `synth` and `select = cost` come to it.

use fastrand::Rng;
use itertools::Itertools;

use crate::*;

const CUT_DGX1: &str = r#"use "dgx1.kanga" faults { down(0, 1) }"#;

fn a100s(nodes: usize) -> String {
    let gpus = "node { gpu = switch(8, bandwidth = 300 GB/s, latency = 1 us) }";
    format!("{gpus} cluster {{ host = switch({nodes}, bandwidth = 25 GB/s, latency = 5 us) }}")
}

/// Dense clusters of mixed speeds, in a row, with one or two thin links from each to the next.
fn random_graph(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let (clusters, size) = (rng.usize(1..4), rng.usize(3..9));
    let mut links = vec![];
    for first in (0..clusters).map(|cluster| cluster * size) {
        let spanning = (1..size)
            .map(|vertex| [rng.usize(..vertex), vertex])
            .collect_vec();
        let others = (0..size)
            .array_combinations()
            .filter(|_| rng.u8(..3) == 0)
            .collect_vec();
        for [a, b] in spanning.into_iter().chain(others).unique() {
            links.push(format!(
                "{} -- {} (bandwidth = {} GB/s)",
                first + a,
                first + b,
                [25, 40, 50, 100][rng.usize(..4)]
            ));
        }
        for offset in (0..rng.usize(1..3)).filter(|_| first > 0) {
            links.push(format!(
                "{} -- {} (bandwidth = {} GB/s)",
                first - 1 - offset,
                first + rng.usize(..size),
                rng.u8(3..20)
            ));
        }
    }
    format!(
        "node {{ g = graph({}, latency = 1 us) {{ {} }} }}",
        clusters * size,
        links.join(" ")
    )
}

#[test]
fn the_bound_on_all_gather_is_the_known_optimum() {
    for (topology, optimum) in [
        (DGX1.into(), 171.43),
        (a100s(2), 346.67),
        (a100s(4), 266.67),
        (a100s(8), 228.57),
    ] {
        assert_near(
            (16u64 << 30) as f64 / report(&topology, "all_gather(size = 16 GiB)").bound_us / 1e3,
            optimum,
            1e-4,
        );
    }
}

#[test]
fn the_bound_names_what_sets_it() {
    let bridge = "node { g = graph(6, bandwidth = 50 GB/s, latency = 1 us) { 0--2 2--4 0--4  1--3 3--5 1--5  4--5 (bandwidth = 5 GB/s) } }";
    // No route takes the narrower way through the switch, and nobody sends on an absent rank's port.
    let detour = "node { g = graph(2, bandwidth = 40 GB/s) { switch s  0--s 1--s  0--1 (bandwidth = 50 GB/s) } }";
    let lost_gpu = format!("{} faults {{ absent(9) }}", a100s(4));
    for (topology, call, micros, cause) in [
        (
            bridge,
            "all_gather(size = 1 GB)",
            1e5,
            "50% of the message must enter r0, r2, r4, over links that carry 5 GB/s.",
        ),
        (
            bridge,
            "broadcast(size = 1 GB)",
            2e5,
            "100% of the message must enter r1, r3, r5, over links that carry 5 GB/s.",
        ),
        (
            bridge,
            "all_to_all(size = 1 GB)",
            3e5,
            "1.5 times the message must enter r0, r2, r4, over links that carry 5 GB/s.",
        ),
        (
            bridge,
            "all_reduce(size = 8)",
            3.0,
            "The quickest path between r0 and r1 takes 3 us.",
        ),
        (
            SUPERPOD,
            "all_reduce(size = 16 GB)",
            75e3,
            "The 16 sets of 8 ranks must send each other 30 times the message in all, \
             over links that carry 6.4 TB/s together.",
        ),
        (
            detour,
            "all_gather(size = 1 GB)",
            1e4,
            "50% of the message must enter r0, over links that carry 50 GB/s.",
        ),
        (
            &lost_gpu,
            "all_gather(size = 31 GB)",
            137_142.857_1,
            "77.42% of the message must enter r8, r10 to r15, over links that carry 175 GB/s.",
        ),
        (
            SUPERPOD,
            "all_gather(size = 1 GB, over = host)",
            18_750.0,
            "7.5 times the message must enter r0 to r7, over links that carry 400 GB/s.",
        ),
    ] {
        let report = report(topology, call);
        assert_eq!(
            (report.bound_us, report.bound_set_by.as_deref()),
            (micros, Some(cause)),
            "{call}"
        );
    }
}

#[test]
fn a_lone_node_counts_its_ports_only_if_routes_take_them() {
    let bound = |topology: &str| report(topology, "all_reduce(size = 1 GB)").bound_us;
    let ports = "cluster { host = switch(1, bandwidth = 50 GB/s) }";
    for (node, uses_ports) in [
        ("node { g = switch(8, WIRE) }", false),
        (
            "chip { c = full(2, WIRE) } node { x = ring(4, WIRE) y = ring(4, WIRE) }",
            false,
        ),
        ("node { g = switch(4, WIRE) } pod { n = spine(2) }", false),
        ("node { g = ring(8, WIRE, routed = false) }", true),
        ("node { g = full(8, WIRE) } faults { down(0, 1) }", true),
    ] {
        let node = node.replace("WIRE", "bandwidth = 100 GB/s");
        let (alone, with_ports) = (bound(&node), bound(&format!("{node} {ports}")));
        assert!(
            if uses_ports {
                with_ports < alone
            } else {
                with_ports == alone
            },
            "{node}: {alone}, {with_ports}"
        );
    }
}

#[test]
fn the_bound_is_the_tightest_of_all_cuts() {
    for seed in 0..40 {
        let source = random_graph(seed);
        let topology = program(&crate::source(&source, "all_gather()")).topology;
        let (p, kanga_ir::topology::Wiring::Graph { edges, .. }) =
            (topology.ranks(), &topology.layers()[0].axis.wiring)
        else {
            panic!()
        };
        let ratio = |inside: u32| {
            let leaving = edges
                .iter()
                .filter(|edge| (inside >> edge.from ^ inside >> edge.to) & 1 == 1)
                .map(|edge| edge.bandwidth.0);
            f64::from(inside.count_ones()) / leaving.sum::<u64>() as f64
        };
        if p <= 16 {
            let expected = (1..(1 << p) - 1).map(ratio).fold(0.0, f64::max) * 1e15 / f64::from(p);
            assert_near(
                report(&source, "all_gather(size = 1 GB)").bound_us,
                expected,
                1e-6,
            );
        }
    }
}

#[test]
fn planned_overlaps_fabrics_and_rotates_axes() {
    assert!(
        report(SUPERPOD, "all_reduce(algorithm = planned, size = 16 GB)")
            .time
            .time_us
            <= 79_000.0
    );
    let torus = report(
        &grid("ring", &[4, 4, 4]),
        "all_reduce(algorithm = planned, size = 16 GB)",
    );
    assert!(
        report(
            &grid("ring", &[2, 2]),
            "all_reduce(algorithm = planned, size = 16 GB)"
        )
        .percent_of_bound
            > 99.9
    );
    assert!(torus.bound_us == 105_000.0 && torus.time.time_us <= 1.001 * torus.bound_us);
    assert_eq!(
        torus.derivation,
        [
            "shard-all-reduce",
            "shard-all-reduce",
            "shard-all-reduce",
            "rotate-axes"
        ]
    );
    assert_eq!(
        band(
            &grid("ring", &[4, 4, 4]),
            "all_reduce(algorithm = planned, size = 16 GB)"
        )
        .steps
        .len(),
        torus.steps
    );
}

#[test]
fn planned_splits_an_axis_into_factors() {
    let report = report(
        &network(24),
        "all_reduce(algorithm = planned, size = 64 MiB, mesh_max_nodes = 6)",
    );
    assert_eq!(
        (
            report.steps,
            report
                .stages
                .iter()
                .map(|stage| stage.groups)
                .sorted()
                .dedup()
                .collect_vec()
        ),
        (4, vec![4, 6])
    );
    let doubling = crate::report(
        &network(8),
        "all_reduce(algorithm = planned, size = 8, mesh_max_nodes = 2)",
    );
    assert_eq!(
        (doubling.steps, doubling.derivation[0]),
        (3, "exchange-whole-buffers")
    );
}

#[test]
fn synth_comes_near_the_bound() {
    let torus =
        |sizes: &[usize], faults: &str| format!("{} faults {{ {faults} }}", grid("ring", sizes));
    let within_one = [
        DGX1.into(),
        CUT_DGX1.into(),
        torus(&[4, 4], "down(0, 1)"),
        torus(&[8, 8], "down(0, 1) down(0, 8) down(20, 21)"),
        torus(&[4, 4, 4], "down(5, 6) down(9, 25)"),
    ];
    let within_five = [2, 4, 8, 20]
        .map(a100s)
        .into_iter()
        .chain([TRN2.into(), switch(64)])
        .chain((0..24).map(random_graph));
    let mut short = vec![];
    for (topology, least) in within_one
        .into_iter()
        .map(|it| (it, 99.0))
        .chain(within_five.map(|it| (it, 95.0)))
    {
        for kind in ["all_gather", "reduce_scatter"] {
            let percent = report_alone(
                &topology,
                &format!("{kind}(algorithm = synth, size = 16 GiB)"),
            )
            .percent_of_bound;
            short.extend(
                (percent < least).then(|| format!("{percent:.1}% for {kind} on {topology}")),
            );
        }
    }
    assert!(short.is_empty(), "{short:#?}");
    assert!(
        report_alone(
            &random_graph(3),
            "broadcast(algorithm = synth, size = 16 GiB)"
        )
        .percent_of_bound
            > 95.0
    );
}

fn report_alone(topology: &str, call: &str) -> BandReport {
    report(topology, &call.replace(')', ", disable = [ring, hier])"))
}

#[test]
fn synth_on_a_dgx1_matches_the_best_known_at_every_size() {
    for size in (0..=34).map(|power| 1u64 << power) {
        // Two steps with two chunks in three rounds, or three steps with six chunks in seven.
        let round = size as f64 / 8.0 / 25e3;
        let known = f64::min(2.0 + round * 3.0 / 2.0, 3.0 + round * 7.0 / 6.0);
        let found = report(
            DGX1,
            &format!("all_gather(algorithm = synth, size = {size})"),
        )
        .time
        .time_us;
        assert!(
            found <= known * (1.0 + 1e-9),
            "{found} against {known} at {size}"
        );
    }
}

#[test]
fn synth_on_large_tori() {
    for (wiring, side, steps) in [
        ("ring", 8, 17.0),
        ("ring", 16, 66.0),
        ("line", 16, 128.0),
        ("ring", 32, 258.0),
    ] {
        let topology = grid(wiring, &[side, side]).replace("1 us", "0.5 us");
        let found = report_alone(
            &topology,
            &format!("all_gather(algorithm = synth, size = {} MiB)", side * side),
        );
        assert!(
            found.time.time_us <= steps * (0.5 + 1_048_576.0 / 50e3) + 1e-6,
            "{:?} on {topology}",
            found.time
        );
    }
}

#[test]
fn cost_finds_its_own_crossovers() {
    let settings = "disable = [planned, synth, mesh, inter_rdh, single_cycle_ring, binomial_tree]";
    let bands = reports(
        &network(16),
        &format!("all_reduce(select = cost, {settings})"),
    );
    let (tree, ring) = (&bands[bands.len() - 2], &bands[bands.len() - 1]);
    assert_eq!(
        [tree.chosen, ring.chosen].map(|it| it.to_string()),
        ["tree", "ring"]
    );
    let at_the_end = |call: String| {
        report(
            &network(16),
            &format!("all_reduce(size = {}, {call})", tree.max_bytes.unwrap()),
        )
        .time
        .time_us
    };
    assert_near(
        at_the_end(format!(
            "algorithm = tree, slices = {}",
            tree.slices.unwrap()
        )),
        at_the_end("algorithm = ring".into()),
        1e-3,
    );
}

#[test]
fn cost_gives_a_tree_more_ports() {
    let report = report(
        SUPERPOD,
        "broadcast(select = cost, algorithm = tree, size = 64 MiB)",
    );
    assert_eq!(report.channels, Some(4));
}

#[test]
fn the_price_of_a_fixed_order_is_shown() {
    let (fixed, free) = (
        report(DGX1, "all_reduce(order = fixed, size = 1 GiB)"),
        report(DGX1, "all_reduce(size = 1 GiB)"),
    );
    assert!(
        fixed.any_order.unwrap().time_us == free.time.time_us
            && free.time.time_us < fixed.time.time_us
            && free.any_order.is_none()
    );
}
