//! Tests what describes a whole job: its fabric, its layout, its incidents, and flags that change them.

use kanga_compiler::Overrides;
use kanga_ir::{
    Rank, Topology,
    topology::{Router, Wiring},
};
use kanga_support::ErrorKind::{InvalidArgument, Source};

use crate::helpers::{Outcome, TWO_NODES, assert_errors, groups, read, read_with};

const JOB: &str = "topology t { use dgx_h100(nodes = 2) }
    layout { tp = 8  dp = auto }
    collective inner = all_gather(over = tp, size = 1 MiB, calls = 80)
    collective outer = all_reduce(over = dp)";

fn read_setting(text: &str, settings: &[&str]) -> Outcome {
    let mut overrides = Overrides::default();
    for setting in settings {
        let (key, value) = setting.split_once('=').unwrap();
        overrides.settings.push((key.into(), value.into()));
    }
    read_with(text, &overrides)
}

fn machine(body: &str) -> Topology {
    read(format!("topology t {{ {body} }}")).unwrap().topology
}

fn width(topology: &Topology, from: u32, to: u32) -> Option<f64> {
    let mut router = Router::new(topology);
    Some(router.route(Rank(from), Rank(to))?.width)
}

#[test]
fn flags_give_what_editing_the_file_would() {
    let flags = [
        "nodes=4",
        "tp=4",
        "layout=dp,tp",
        "inner.size=2MiB",
        "size=1K",
        "outer.calls=3",
    ];
    let changed = read_setting(JOB, &flags).unwrap();
    let edited = read(
        "topology t { use dgx_h100(nodes = 4) }
         layout { dp = 8  tp = 4 }
         collective inner = all_gather(over = tp, size = 2 MiB, calls = 80)
         collective outer = all_reduce(over = dp, size = 1 KiB, calls = 3)",
    )
    .unwrap();
    assert_eq!(changed.topology, edited.topology);
    for (changed, edited) in changed.requests.iter().zip(&edited.requests) {
        assert_eq!(changed.collective, edited.collective);
        assert_eq!(changed.calls, edited.calls);
    }

    let flags = ["host.size=3", "host.bandwidth=1GB/s", "gpu.latency=2us"];
    let edited = TWO_NODES
        .replace(
            "switch(2, bandwidth = 400 Gb/s",
            "switch(3, bandwidth = 1 GB/s",
        )
        .replace("1 us", "2 us");
    let changed = read_setting(TWO_NODES, &flags).unwrap();
    assert_eq!(changed.topology, read(edited).unwrap().topology);
}

#[test]
fn a_flag_that_changes_nothing_is_refused() {
    let graph = "topology t { node { g = graph(2) { 0 -- 1 (bandwidth = 1 GB/s) } } }";
    let own_network = "topology t { use dgx_h100 cluster { net = switch(2, bandwidth = 1 GB/s) } }";
    for (text, setting, kind, fragment) in [
        (JOB, "tpp=4", InvalidArgument, "did you mean `tp`?"),
        (JOB, "hots.size=4", InvalidArgument, "did you mean `host`?"),
        (
            JOB,
            "host.speed=4",
            InvalidArgument,
            "unknown setting `speed`",
        ),
        (JOB, "host=4", InvalidArgument, "set `host.size`"),
        (JOB, "latency=1us", InvalidArgument, "`host.latency`"),
        (
            JOB,
            "host.bandwidth=5",
            InvalidArgument,
            "--set host.bandwidth=5",
        ),
        (JOB, "inner.root=1", InvalidArgument, "takes no `root`"),
        (
            JOB,
            "layout=tp",
            InvalidArgument,
            "leaves out the axis `dp`",
        ),
        (JOB, "layout=tp,tp", InvalidArgument, "named twice"),
        (JOB, "oversubscription=2", InvalidArgument, "has a spine"),
        (JOB, "tp=3", Source, "a multiple of 3 ranks, not 16"),
        (JOB, "tp=auto", Source, "only one axis"),
        (TWO_NODES, "nodes=4", InvalidArgument, "`host.size`"),
        (TWO_NODES, "layout=tp", InvalidArgument, "no layout"),
        (own_network, "nodes=4", InvalidArgument, "`net.size`"),
        (graph, "g.bandwidth=2GB/s", InvalidArgument, "has no effect"),
    ] {
        let errors = read_setting(text, &[setting]).unwrap_err();
        assert_eq!(errors.kind(), kind, "{setting}");
        assert_errors(Err(errors), &[fragment]);
    }
}

#[test]
fn a_preset_takes_a_fabric() {
    let fabric = machine("use dgx_h100(nodes = 96, fabric = rail_optimised, oversubscription = 2)");
    let [_, host, leaf] = fabric.layers() else {
        panic!("it has {} axes", fabric.layers().len())
    };
    assert_eq!([host.axis.size, leaf.axis.size], [32, 3]);
    assert!(matches!(
        host.axis.wiring,
        Wiring::Switch { rails: true, .. }
    ));
    assert_eq!(leaf.port_bandwidth(Rank(0)), 32.0 * 50e9 / 2.0);

    let rails_alone = machine("use dgx_h100(nodes = 2, fabric = rail_only)");
    assert_eq!(width(&rails_alone, 0, 8), Some(50e9));
    assert_eq!(width(&rails_alone, 0, 9), None);

    for (arguments, fragment) in [
        ("fabric = rail_only", "needs `nodes`"),
        (
            "nodes = 6, fabric = rail_optimised, nodes_per_leaf = 4",
            "`nodes = 8`",
        ),
    ] {
        assert_errors(
            read(format!("topology t {{ use dgx_h100({arguments}) }}")),
            &[fragment],
        );
    }
}

#[test]
fn a_layout_drops_the_replicas_that_lack_a_rank() {
    let damaged = TWO_NODES.replace("\n}", "faults { absent(5) } }");
    let job = |layout: &str| {
        read(format!(
            "{damaged} layout {{ {layout} }} collective c = all_reduce(over = dp)"
        ))
    };
    let groups_under = |layout| groups(&job(layout).unwrap().requests[0]);
    assert_eq!(
        groups_under("tp = 2  dp = replicas(4)"),
        [[0, 2, 6], [1, 3, 7]]
    );
    assert_eq!(
        groups_under("dp = replicas(auto)  tp = 2"),
        [[0, 2, 3], [4, 6, 7]]
    );
    assert_errors(job("tp = 2  dp = 4"), &["replicas(auto)"]);
    assert_errors(job("tp = 8  dp = replicas(1)"), &["none is left"]);
}

#[test]
fn links_have_the_bandwidths_that_are_written() {
    let two_sites = "node { gpu = switch(2, bandwidth = 300 GB/s) }
        cluster { host = switch(2, bandwidth = 50 GB/s) site = spine(2, bandwidth = 10 GB/s) }";
    let worn = machine(&format!(
        "{two_sites} faults {{ slow(2 .. 3, axis = gpu, bandwidth = 75 GB/s) down(1, axis = host) }}"
    ));
    assert_eq!(width(&worn, 0, 1), Some(300e9));
    assert_eq!(width(&worn, 2, 3), Some(75e9));
    assert_eq!(width(&worn, 0, 2), Some(50e9));
    assert_eq!(width(&worn, 0, 4), Some(10e9));
    for (from, to) in [(1, 2), (2, 1), (1, 4), (4, 1)] {
        assert_eq!(width(&worn, from, to), None);
    }

    for (fault, fragment) in [
        ("slow(0, axis = gpu, bandwidth = 1 TB/s)", "cannot raise"),
        (
            "slow(0, axis = gpu, bandwidth = 1 GB/s, factor = 0.5)",
            "keep one of them",
        ),
        ("down(0, 1, axis = host)", "one rank and an `axis`"),
        ("down(8, axis = host)", "there is no rank 8"),
    ] {
        assert_errors(
            read(format!("topology t {{ {two_sites} faults {{ {fault} }} }}")),
            &[fragment],
        );
    }
    let cut_off = format!(
        "topology t {{ {two_sites} faults {{ down(1, axis = host) }} }} collective c = all_reduce(over = host)"
    );
    assert_errors(read(cut_off), &["the port of rank 1 on `host` is down"]);
}

#[test]
fn counts_must_fit_every_group() {
    for (call, fragment) in [
        (
            "all_to_all_v(over = host, counts = [[0, 1]])",
            "1 row, but a group has 2 members",
        ),
        (
            "all_to_all_v(over = host, counts = [[0, 1], [1]])",
            "row 1 of `counts` has 1 amount",
        ),
        (
            "all_to_all_v(over = host, counts = [[0, 0], [0, 0]])",
            "are zero",
        ),
        (
            "all_to_all_v(over = host, counts = [[0, 1e999], [0, 0]])",
            "too large",
        ),
        (
            "all_to_all_v(over = host, counts = [[0, -1], [1, 0]])",
            "negative",
        ),
        (
            "all_to_all(over = host, counts = [[0, 1], [1, 0]])",
            "takes no `counts`",
        ),
        ("all_reduce(calls = 0)", "at least 1"),
    ] {
        assert_errors(
            read(format!("{TWO_NODES} collective c = {call}")),
            &[fragment],
        );
    }
}

#[test]
fn two_nodes_in_a_ring_get_the_bandwidth_of_both_ports() {
    assert_eq!(
        width(&machine("use dgx_spark(nodes = 2)"), 0, 1),
        Some(25e9)
    );
    assert_eq!(
        width(&machine("use dgx_spark(nodes = 3)"), 0, 1),
        Some(12.5e9)
    );
}

#[test]
fn a_thin_spine_is_not_put_over_tiny_leaves_unasked() {
    let fabric = "use dgx_h100(nodes = 37, fabric = rail_optimised, oversubscription = 2)";
    let errors = read(format!("topology t {{ {fabric} }}")).unwrap_err();
    assert!(errors.render(false).contains("give `nodes_per_leaf`"));
}
