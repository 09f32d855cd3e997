//! Schedules fit the wiring, and any connected wiring gets one.

use itertools::Itertools;

use crate::*;

/// The channels of a ring all-reduce of 16 GiB, and the bandwidth in GB/s that it gets out of each rank.
fn ring(topology: &str) -> (usize, f64) {
    let report = report(topology, "all_reduce(algorithm = ring, size = 16 GiB)");
    (
        report.channels.unwrap(),
        report.bus_bandwidth.unwrap() / 1e9,
    )
}

#[track_caller]
fn assert_ring(topology: &str, channels: usize, bandwidth: f64) {
    let found = ring(topology);
    assert!(
        found.0 == channels && found.1 > 0.97 * bandwidth && found.1 <= bandwidth,
        "{found:?} on {topology}"
    );
}

fn graph(size: usize, options: &str, links: impl IntoIterator<Item = String>) -> String {
    format!(
        "node {{ g = graph({size}, bandwidth = 25 GB/s, latency = 1 us{options}) {{ {} }} }}",
        links.into_iter().join(" ")
    )
}

fn shuffled(size: usize, seed: u64) -> Vec<usize> {
    let mut numbers = (0..size).collect_vec();
    fastrand::Rng::with_seed(seed).shuffle(&mut numbers);
    numbers
}

#[test]
fn rings_use_all_of_a_chips_links() {
    assert_ring(DGX1, 6, 150.0);
    assert_ring(&format!("{DGX1} faults {{ down(0, 2) }}"), 5, 125.0);
    assert_ring(TRN2, 4, 512.0);
    assert_ring(&grid("ring", &[5]), 2, 100.0);
    assert_ring(&grid("full", &[8]), 7, 350.0);
    assert_ring(&grid("ring", &[2, 2, 2]), 6, 150.0);
    for sizes in [[4, 4], [3, 3], [3, 8], [4, 8], [5, 7], [16, 16], [6, 40]] {
        assert_ring(&grid("ring", &sizes), 4, 200.0);
    }
    assert_ring(&grid("ring", &[4, 4, 4]), 6, 300.0);
    assert_ring(&grid("ring", &[4, 4, 8]), 6, 300.0);
    assert_ring(&grid("line", &[16, 16]), 2, 100.0);
}

#[test]
fn rings_use_every_network_port() {
    let hosts = |count: usize, options: &str| {
        format!("cluster {{ host = switch({count}, bandwidth = 5 GB/s{options}) }}")
    };
    assert!(
        report(SUPERPOD, "all_reduce(algorithm = ring, size = 16 GB)")
            .time
            .time_us
            <= 81_000.0
    );
    assert_ring(
        &format!("{} {}", switch(8), hosts(3, ", ports = 4")),
        4,
        20.0,
    );
    assert_ring(&format!("{DGX1} {}", hosts(3, ", ports = 4")), 4, 20.0);
    assert_ring(
        &format!("{} {} faults {{ absent(7) }}", switch(8), hosts(3, "")),
        7,
        35.0,
    );
    for count in [2, 3, 4, 7] {
        assert_ring(
            &format!("{} {}", switch(8), hosts(count, ", rails = true")),
            8,
            40.0,
        );
    }
    assert!(ring(ULTRASERVER).1 > 490.0);
}

#[test]
fn no_numbering_of_a_dgx1_changes_its_ring() {
    let doubles = [
        (0, 1),
        (0, 4),
        (1, 3),
        (2, 3),
        (2, 6),
        (4, 5),
        (5, 7),
        (6, 7),
    ];
    let singles = [
        (0, 2),
        (0, 3),
        (1, 2),
        (1, 5),
        (3, 7),
        (4, 6),
        (4, 7),
        (5, 6),
    ];
    let expected = ring(DGX1);
    for seed in 0..300 {
        let number = shuffled(8, seed);
        let links = |pairs: [(usize, usize); 8], count| {
            pairs.map(|(a, b)| format!("{} -- {} (links = {count})", number[a], number[b]))
        };
        assert_eq!(
            ring(&graph(
                8,
                "",
                [links(doubles, 2), links(singles, 1)].concat()
            )),
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn a_torus_is_found_in_a_list_of_links() {
    for number in (0..10).map(|seed| shuffled(16, seed)) {
        let pairs = (0..16).flat_map(|site| {
            [
                (site, site / 4 * 4 + (site + 1) % 4),
                (site, (site + 4) % 16),
            ]
        });
        let pairs = pairs
            .map(|(a, b)| (number[a] as u32, number[b] as u32))
            .collect_vec();
        let torus = graph(
            16,
            ", routed = true",
            pairs.iter().map(|(a, b)| format!("{a} -- {b}")),
        );
        assert_ring(&torus, 4, 100.0);
        let partners = transfers(&band(&torus, "all_reduce(algorithm = intra_rdh)"));
        assert!(
            partners
                .iter()
                .all(|&(a, b, _)| pairs.contains(&(a, b)) || pairs.contains(&(b, a)))
        );
    }
}

#[test]
fn rdh_partners_on_a_torus_are_neighbours_and_the_chip_comes_first() {
    let hops = |a: u32, b: u32| {
        [a % 4 + 4 - b % 4, a / 4 + 4 - b / 4]
            .map(|apart| [0, 1, 2, 1][apart as usize % 4])
            .iter()
            .sum::<u32>()
    };
    assert!(
        transfers(&band(
            &grid("ring", &[4, 4]),
            "all_reduce(algorithm = intra_rdh)"
        ))
        .iter()
        .all(|&(a, b, _)| hops(a, b) == 1)
    );
    let moves = transfers(&band(TRN2, "reduce_scatter(algorithm = intra_rdh)"));
    assert_eq!(
        moves
            .iter()
            .map(|&(a, b, _)| hops(a / 4, b / 4))
            .dedup_with_count()
            .collect_vec(),
        [(2 * 64, 0), (4 * 64, 1)]
    );
}

#[test]
fn wirings_without_a_cycle_compile_every_collective() {
    let petersen = (0..5).flat_map(|i| [(i, (i + 1) % 5), (i, i + 5), (i + 5, (i + 2) % 5 + 5)]);
    let topologies = [
        graph(6, "", (1..6).map(|leaf| format!("0 -- {leaf}"))),
        graph(10, "", petersen.map(|(a, b)| format!("{a} -- {b}"))),
        graph(
            5,
            "",
            [(0, 3), (3, 1), (1, 0), (1, 4), (4, 2), (2, 1)].map(|(a, b)| format!("{a} -> {b}")),
        ),
        graph(
            150,
            "",
            (1..150).map(|child| format!("{} -- {child}", (child - 1) / 2)),
        ),
        "node { x = line(7, bandwidth = 1 GB/s, routed = false) }".into(),
        format!(
            "{} faults {{ down(0, 1) down(4, 5) absent(3) }}",
            grid("line", &[3, 3])
        ),
    ];
    let calls = [
        "all_reduce(",
        "all_gather(",
        "reduce_scatter(",
        "broadcast(root = 2,",
        "reduce(",
        "all_to_all(",
        "permute(pairs = [[4, 0]],",
    ];
    for (topology, call) in topologies.iter().cartesian_product(calls) {
        assert!(
            report(topology, &format!("{call} size = 1 MiB)"))
                .time
                .time_us
                .is_finite()
        );
        assert!(
            !band(topology, &format!("{call} size = 1 MiB)"))
                .steps
                .is_empty()
        );
    }
}

#[test]
fn a_ring_on_a_line_folds_over_itself() {
    let report = report(
        &grid("line", &[100]),
        "all_reduce(algorithm = ring, size = 0)",
    );
    assert_near(report.time.time_us, 198.0 * 2.0, 1e-9);
    assert_ring(&grid("line", &[9]), 1, 50.0);
}

#[test]
fn a_search_that_cannot_succeed_ends() {
    // Sides of 31 and 33 have no cycle through both, which backtracking takes for ever to learn.
    let lopsided = graph(
        64,
        "",
        (0..31)
            .cartesian_product(31..64)
            .map(|(a, b)| format!("{a} -- {b}")),
    );
    assert!(
        !band(&lopsided, "all_gather(algorithm = ring)")
            .steps
            .is_empty()
    );
}
