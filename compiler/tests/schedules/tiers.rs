//! The cascade has a good algorithm for odd counts, unequal nodes, pods, tori and broadcasts.

use itertools::{Itertools, iproduct};
use kanga_compiler::{Algorithm, Select, times};
use kanga_ir::units::Bytes;

use crate::*;

const TIERED_COLLECTIVES: [&str; 5] = [
    "all_reduce",
    "reduce_scatter",
    "all_gather",
    "broadcast",
    "reduce",
];

fn microseconds(topology: &str, call: &str) -> f64 {
    let program = program(&source(topology, call));
    let request = &program.requests[0];
    let size = request.collective.sizes.unwrap().min;
    times(&program.topology, request, &[size]).unwrap()[0] * 1e6
}

fn h100(nodes: usize) -> String {
    format!("use dgx_h100(nodes = {nodes})")
}

fn most_sent(band: &Band) -> f64 {
    let moves = transfers(band).into_iter();
    let sent = moves
        .map(|(from, _, part)| (from, part))
        .into_grouping_map();
    sent.sum().into_values().fold(0.0, f64::max)
}

#[test]
fn rdh_on_any_number_of_ranks_has_logarithmic_steps_and_a_rings_bytes() {
    for p in 2..=21usize {
        let halvings = p.next_power_of_two().ilog2() as usize;
        let summed = band(&switch(p), "all_reduce(algorithm = intra_rdh)");
        assert_eq!(summed.steps.len(), 2 * halvings, "{p} ranks");
        assert_near(most_sent(&summed), 2.0 * (p - 1) as f64 / p as f64, 1e-9);

        for kind in ["reduce_scatter", "all_gather"] {
            let half = band(&network(p), &format!("{kind}(algorithm = inter_rdh)"));
            assert_eq!(half.steps.len(), halvings, "{kind} on {p} ranks");
            assert_near(most_sent(&half), (p - 1) as f64, 1e-9);
        }
    }
}

#[test]
fn an_odd_node_count_costs_little_more_than_the_next_power_of_two() {
    for (nodes, size) in iproduct!([61, 63], ["1 KiB", "1 MiB", "1 GiB"]) {
        let call = format!("all_reduce(size = {size})");
        let ratio = microseconds(&h100(nodes), &call) / microseconds(&h100(64), &call);
        assert!(ratio < 1.5, "{nodes} nodes at {size}: {ratio}");
    }
}

#[test]
fn an_absent_rank_costs_about_its_own_port() {
    let degraded = format!("{} faults {{ absent(21) }}", h100(16));
    for (kind, size) in iproduct!(TIERED_COLLECTIVES, ["1 KiB", "1 MiB", "1 GiB"]) {
        let call = format!("{kind}(size = {size})");
        let ratio = microseconds(&degraded, &call) / microseconds(&h100(16), &call);
        assert!(ratio < 1.25, "{call}: {ratio}");
    }
}

#[test]
fn only_agents_cross_the_network_and_they_stay_on_their_rails() {
    let topology = format!("{} faults {{ absent(5) }}", servers(4, 3));
    for kind in ["all_reduce", "reduce_scatter", "all_gather"] {
        let moves = transfers(&band(&topology, &format!("{kind}(size = 1 MiB)")));
        let crossing = moves.iter().filter(|(from, to, _)| from / 4 != to / 4);
        let rails = crossing.map(|(from, to, _)| (from % 4, to % 4));
        assert_eq!(
            rails.sorted().dedup().collect_vec(),
            [(0, 0), (2, 2), (3, 3)],
            "{kind}"
        );
    }
}

#[test]
fn hier_is_proved_on_nodes_of_any_sizes_from_any_root() {
    let absences = ["0", "5, 10", "4 .. 9", "1 .. 5, 14", "7 .. 11, 13 .. 17"];
    for (absent, kind) in iproduct!(absences, TIERED_COLLECTIVES) {
        let topology = format!("{} faults {{ absent({absent}) }}", servers(6, 3));
        let roots = match kind {
            "broadcast" | "reduce" => vec!["root = 0, ", "root = 3, ", "root = 7, "],
            _ => vec![""],
        };
        for root in roots {
            let compiled = try_compile(&topology, &format!("{kind}({root}algorithm = hier)"));
            let bands = &compiled.unwrap().schedule.collectives[0].bands;
            assert!(bands.iter().all(|band| band.algorithm == "hier"));
        }
    }
}

#[test]
fn hier_takes_pods_as_a_third_tier() {
    let racks = report(
        "use gb200_nvl72(nodes = 54)",
        "reduce_scatter(size = 64 MiB)",
    );
    assert_eq!(
        racks.stages.iter().map(|it| &it.place).collect_vec(),
        [
            "inside nodes",
            "across nodes, inside pods",
            "across nodes, across pods"
        ]
    );
}

#[test]
fn a_small_broadcast_or_reduce_takes_logarithmically_many_steps() {
    let machines = [
        h100(63),
        network(1000),
        switch(300),
        grid("ring", &[8, 8, 8]),
    ];
    for (topology, kind) in iproduct!(&machines, ["broadcast", "reduce"]) {
        let band = band(topology, &format!("{kind}(size = 1 KiB, root = 17)"));
        assert!(band.steps.len() <= 4, "{kind} on {topology}");
    }
}

/// A caller may pass a buffer that cannot be written, as its root only gives.
#[test]
fn the_root_of_a_broadcast_receives_nothing() {
    let machines = [
        servers(4, 3),
        servers(8, 20),
        grid("ring", &[4, 6]),
        TRN2.into(),
    ];
    for topology in machines {
        let compiled = try_compile(&topology, "broadcast(root = 5)").unwrap();
        for band in &compiled.schedule.collectives[0].bands {
            assert!(transfers(band).iter().all(|&(_, to, _)| to != 5));
        }
    }
}

#[test]
fn axes_keep_every_link_of_a_torus_busy() {
    let torus = report(
        &grid("ring", &[8, 8, 8]),
        "all_reduce(size = 1 GiB, slices = 1, algorithm = axes)",
    );
    assert_eq!(torus.steps, 2 * 3 * 7);
    assert!(torus.percent_of_bound > 98.0, "{}", torus.percent_of_bound);
}

#[test]
fn inf2_takes_the_grouped_mesh_when_its_ranks_are_a_multiple_of_six() {
    let call = "reduce_scatter(size = 48 KiB)";
    let grouped = band("use inf2", call);
    assert_eq!(grouped.algorithm, "grouped_mesh");
    let [inside, across] = &grouped.steps[..] else {
        panic!("it has {} steps", grouped.steps.len());
    };
    for instruction in inside.iter() {
        let group = instruction.to.rank.0 / 6;
        let ranks = instruction.from.iter().map(|it| it.rank.0);
        assert!(ranks.eq(6 * group..6 * group + 6));
    }
    for instruction in across.iter() {
        let place = instruction.to.rank.0 % 6;
        let ranks = instruction.from.iter().map(|it| it.rank.0);
        assert!(ranks.eq((place..24).step_by(6)));
    }
    let of_twenty = band("use inf2 faults { absent(20 .. 23) }", call);
    assert_ne!(of_twenty.algorithm, "grouped_mesh");
}

#[test]
fn an_enabled_tree_wins_where_no_plain_mesh_reaches() {
    for (nodes, kind) in iproduct!([63, 64, 96], ["all_reduce", "broadcast"]) {
        let call = format!("{kind}(size = 64 KiB, enable = [tree])");
        assert_eq!(report(&network(nodes), &call).chosen, Algorithm::Tree);
        let stages = report(&servers(8, nodes), &call).stages;
        assert_eq!(stages[1].algorithm, Algorithm::Tree, "{kind} on {nodes}");
    }
}

#[test]
fn the_cascade_passes_over_what_is_too_large_to_build_and_says_so() {
    let call = "all_reduce(size = 1 TiB)";
    let explained = report(&network(1024), call);
    assert_ne!(explained.chosen, Algorithm::Ring);
    assert!(
        explained.why.contains("passes over ring"),
        "{}",
        explained.why
    );
    let ring = &explained.candidates[Algorithm::Ring as usize];
    assert_eq!(ring.refusal, Some("too_large_to_build"));
    assert!(ring.legal && ring.time.is_some());

    let warnings = try_compile(&network(1024), call).unwrap().warnings;
    assert!(
        warnings.to_string().contains("passes over ring"),
        "{warnings}"
    );
    assert_eq!(report(&network(256), call).chosen, Algorithm::Ring);
}

#[test]
fn explain_calls_a_schedule_the_cheapest_only_if_no_search_beats_it() {
    let mut beaten = 0;
    for (topology, size) in iproduct!([TRN2, DGX1, &h100(3)], ["1 KiB", "4 MiB", "1 GiB"]) {
        let default = searched_report(topology, &format!("all_gather(size = {size})"));
        let by_cost = microseconds(
            topology,
            &format!("all_gather(size = {size}, select = cost)"),
        );
        assert!(default.cheapest.searched);
        assert_near(
            default.time.time_us - default.cheapest.saves_us,
            by_cost,
            1e-5,
        );
        beaten += usize::from(default.cheapest.needs_select_cost);
    }
    assert!(beaten > 0);

    let large = program(&source(&h100(300), "all_gather(size = 1 MiB)"));
    let text = kanga_compiler::explain(&large, limits::SOURCES)
        .unwrap()
        .to_string();
    assert!(
        !text.contains("this one\n") && text.contains("may find better"),
        "{text}"
    );
}

/// The benchmark `defaults` has the whole grid.
#[test]
fn the_default_is_near_the_cheapest() {
    let machines = [
        "use mi300x",
        "use trn1",
        "use torus3d faults { absent(9) }",
        "use dgx1_v100(nodes = 3)",
        "use dgx_h100(nodes = 7) faults { absent(9) }",
    ];
    let sizes = [10, 16, 21, 25, 30].map(|power| Bytes(1 << power));
    for (topology, kind) in iproduct!(machines, ["all_reduce", "all_gather", "broadcast"]) {
        let program = program(&source(topology, &format!("{kind}(disable = [synth])")));
        let mut request = program.requests[0].clone();
        let by_cascade = times(&program.topology, &request, &sizes).unwrap();
        request.policy.select = Select::Cost;
        let by_cost = times(&program.topology, &request, &sizes).unwrap();
        for (default, least) in by_cascade.iter().zip(by_cost) {
            assert!(*default < 1.8 * least, "{kind} on {topology}");
        }
    }
}

#[test]
fn the_tree_order_costs_little_on_nodes_of_eight() {
    let kinds = ["all_reduce", "reduce_scatter", "reduce"];
    for (nodes, kind, size) in iproduct!([1, 3, 4, 13, 32], kinds, ["1 MiB", "32 MiB", "1 GiB"]) {
        let in_order = |order| {
            microseconds(
                &h100(nodes),
                &format!("{kind}(size = {size}, order = {order})"),
            )
        };
        let ratio = in_order("tree") / in_order("any");
        assert!(ratio <= 1.15, "{kind} on {nodes} nodes at {size}: {ratio}");
    }
}

#[test]
fn rdh_the_meshes_and_hier_follow_the_tree_order_on_any_count() {
    let pod = format!(
        "{} pod {{ server = ring(5, bandwidth = 64 GB/s) }}",
        grid("ring", &[2])
    );
    let mut cases = vec![
        (chips(2, 3), "latency_opt_mesh"),
        (chips(4, 5), "bw_opt_mesh"),
        (pod, "two_step_pod_mesh"),
        (grid("ring", &[4, 3]), "axes"),
        (
            format!("{} faults {{ absent(17 .. 19) }}", servers(4, 5)),
            "hier",
        ),
    ];
    for p in [4, 5, 6, 7, 9, 13, 17, 33] {
        cases.extend([(switch(p), "intra_rdh"), (network(p), "grouped_mesh")]);
    }
    for ((topology, algorithm), kind) in iproduct!(&cases, ["all_reduce", "reduce_scatter"]) {
        let call = format!("{kind}(order = tree, algorithm = {algorithm})");
        assert_eq!(band(topology, &call).algorithm, *algorithm);
    }

    let refused = try_compile(&servers(6, 2), "all_reduce(order = tree, algorithm = hier)");
    assert!(refused.err().unwrap().contains("the same power of two"));
}

#[test]
fn equal_requests_get_equal_bands_and_their_own_warnings() {
    let call = "all_reduce(size = 64 KiB, disable = [mesh, inter_rdh])";
    let text = format!(
        "{}\ncollective other = all_gather(size = 64 KiB)\ncollective twin = {call}",
        source(&network(96), call)
    );
    let compiled = kanga_compiler::compile(&program(&text), Options::default(), &mut |_, _| {});
    let Compiled { schedule, warnings } = compiled.unwrap();
    let [first, other, twin] = &schedule.collectives[..] else {
        panic!("there are three collectives");
    };
    assert_eq!(twin.name, "twin");
    assert_eq!(first.bands, twin.bands);
    assert_ne!(first.bands, other.bands);
    let warnings = warnings.to_string();
    assert!(warnings.contains("`c` would be") && warnings.contains("`twin` would be"));
}

#[test]
fn a_machine_without_latency_gets_no_band_and_no_warning_for_empty_calls() {
    let topology = "node { gpu = switch(4, bandwidth = 1 GB/s) }";
    let Compiled { schedule, warnings } = try_compile(topology, "all_reduce()").unwrap();
    assert_eq!(warnings.to_string(), "");
    let first = &schedule.collectives[0].bands[0];
    assert_eq!(first.max_bytes, Some(Bytes(1 << 20)));

    let of_nothing = try_compile(topology, "all_reduce(size = 0)").unwrap();
    assert_eq!(of_nothing.warnings.to_string(), "");
}
