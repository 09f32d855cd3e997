//! What a dead port and a hot receiver do to a schedule and its price.

use crate::{assert_near, band, report, servers, transfers};

/// The rank that `counts` favours gets this many times as much as any other.
const HEAT: usize = 9;

fn hot_receiver(members: usize, hot: usize) -> String {
    let mut row = vec![1; members];
    row[hot] = HEAT;
    format!("{:?}", vec![row; members])
}

#[test]
fn a_dead_port_costs_about_its_share_of_the_network() {
    let healthy = servers(8, 4);
    let damaged = format!("{healthy} faults {{ down(11, axis = host) }}");
    for call in [
        "all_reduce(size = 4 GB)",
        "all_reduce(size = 4 GB, algorithm = ring)",
        "all_gather(size = 4 GB)",
        "reduce_scatter(size = 4 GB)",
        "all_to_all(size = 4 GB)",
    ] {
        for (from, to, _) in transfers(&band(&damaged, call)) {
            assert!(
                from / 8 == to / 8 || ![from, to].contains(&11),
                "{call}: {from} to {to}"
            );
        }
        // Seven ports of eight are left. Piling the eighth's load on one other would double the time.
        let slowdown = report(&damaged, call).time.time_us / report(&healthy, call).time.time_us;
        assert!((1.0..1.3).contains(&slowdown), "{call}: {slowdown}");
    }
}

#[test]
fn counts_are_scaled_by_their_largest_row() {
    let pair = "node { gpu = switch(2, bandwidth = 1 GB/s) }";
    for (counts, microseconds) in [
        ("[[0, 3], [1, 0]]", 1000.0),
        ("[[3, 1], [0.5, 0]]", 250.0),
        ("[[1, 1], [1, 1]]", 500.0),
    ] {
        let priced = report(
            pair,
            &format!("all_to_all_v(size = 1 MB, counts = {counts})"),
        );
        assert_near(priced.time.time_us, microseconds, 1e-9);
        assert_near(priced.bound_us, microseconds, 1e-9);
    }
}

#[test]
fn two_levels_spread_a_hot_receiver_over_the_ports_of_its_node() {
    let machine = servers(8, 4);
    let call = |algorithm| {
        let counts = hot_receiver(32, 3);
        format!("all_to_all_v(size = 4 GB, counts = {counts}, algorithm = {algorithm})")
    };
    // Each of 24 far senders has 9 parts in 40 for the one port, which moves 50 GB/s.
    let direct = report(&machine, &call("mesh"));
    assert_near(direct.time.time_us, 24.0 * 0.9e9 / 50e3, 1e-3);
    // The node's eight ports take 16 parts in 40 of each.
    let spread = report(&machine, &call("two_level"));
    assert!(spread.bound_us >= 24.0 * 1.6e9 / 400e3);
    assert!(spread.time.time_us < 1.25 * spread.bound_us, "{spread:?}");
}
