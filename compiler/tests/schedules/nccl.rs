//! Tests the model of stock NCCL.

use kanga_compiler::{
    bounds, explain_briefly,
    nccl::{
        self, Algorithm, Prediction,
        typical::{self, Interconnect},
    },
    presets,
};
use kanga_ir::{Protocol, limits, topology::Terms, units::Bytes};

use super::{assert_near, program, report, source, switch};

const LARGE: u64 = 8_000_000_000;
const H100: &str = "use dgx_h100";

fn predict(topology: &str, call: &str, size: u64) -> Prediction {
    let program = program(&source(topology, call));
    let collective = &program.requests[0].collective;
    nccl::predict(&program.topology, collective, &[Bytes(size)]).unwrap()[0]
}

/// The network has 10 GB/s for each of 4 GPUs, and is all that holds a large call back.
fn cluster(axes: &str) -> String {
    format!(
        "nccl = hopper
         node {{ gpu = switch(4, bandwidth = 900 GB/s, latency = 1 us) }}
         cluster {{ {axes} }}"
    )
}

#[test]
fn it_picks_what_nccl_is_known_to_pick() {
    use Algorithm::{Collnet, Nvls, NvlsTree, P2p, Pat, Ring, Tree};
    use Protocol::{Ll, Ll128, Simple};
    let one_gpu_each = "nccl = hopper
        cluster { host = switch(64, bandwidth = 50 GB/s, latency = 5 us) }";
    let sharp = cluster("host = switch(16, bandwidth = 10 GB/s, reduces = true)");
    let four_of_eight = "all_reduce(groups = [[0, 1, 2, 3]])";
    for (topology, call, size, algorithm, protocol) in [
        (H100, "all_reduce()", 1024, Ring, Ll),
        (H100, "all_reduce()", LARGE, Nvls, Simple),
        (H100, four_of_eight, LARGE, Ring, Simple),
        (H100, "all_to_all()", LARGE, P2p, Simple),
        (H100, "broadcast()", LARGE, Ring, Simple),
        ("use dgx_a100", "all_reduce()", 8 << 20, Ring, Ll128),
        (
            "use dgx_h100(nodes = 2)",
            "all_reduce()",
            LARGE,
            NvlsTree,
            Simple,
        ),
        ("use gh200(nodes = 64)", "all_reduce()", 1024, Tree, Ll),
        ("use gb200_nvl72", "all_reduce()", LARGE, Nvls, Simple),
        (one_gpu_each, "all_gather()", 1024, Pat, Simple),
        (&sharp, "all_reduce()", LARGE, Collnet, Simple),
    ] {
        let picked = predict(topology, call, size);
        let picked = (picked.algorithm, picked.protocol);
        assert_eq!(
            picked,
            (algorithm, protocol),
            "{call} of {size} on {topology}"
        );
    }
}

#[test]
fn latencies_move_the_time_but_not_the_pick() {
    let machine = |latency: &str| {
        format!("nccl = hopper node {{ gpu = switch(4, bandwidth = 300 GB/s, {latency}) }}")
    };
    let quick = predict(
        &machine("latency = 3 us, ll_latency = 1 us"),
        "all_reduce()",
        4,
    );
    let slow = predict(
        &machine("latency = 3 us, ll_latency = 50 us"),
        "all_reduce()",
        4,
    );
    assert_eq!(slow.protocol, Protocol::Ll);
    // A ring of four has six hops.
    assert_near(quick.seconds, 6e-6, 1e-3);
    assert_near(slow.seconds, 300e-6, 1e-3);
}

#[test]
fn nccl_and_switch_reduce_reach_the_published_speeds() {
    for (preset, published) in [("use dgx_h100", 484e9), ("use dgx_b200", 846e9)] {
        let band = report(preset, "all_reduce(size = 8 GB, algorithm = switch_reduce)");
        assert_near(band.bus_bandwidth.unwrap(), published, 0.05);
        let seconds = band.nccl.unwrap().time_us / 1e6;
        assert_near(1.75 * LARGE as f64 / seconds, published, 0.05);
    }
}

#[test]
fn a_ring_has_the_ports_that_its_group_gets() {
    let healthy = cluster("host = switch(4, bandwidth = 10 GB/s)");
    let two_ports = cluster("host = switch(4, bandwidth = 10 GB/s, ports = 2)");
    let one_slow = format!("{healthy} faults {{ slow(5, axis = host, factor = 0.5) }}");
    let rails = "all_gather(over = host)";
    for (topology, call, part_sent, bandwidth) in [
        (&healthy, "all_gather()", 15.0 / 16.0, 40e9),
        (&two_ports, "all_gather()", 15.0 / 16.0, 20e9),
        (&one_slow, "all_gather()", 15.0 / 16.0, 20e9),
        (&healthy, rails, 0.75, 10e9),
        (&two_ports, rails, 0.75, 5e9),
        (&healthy, "reduce()", 1.0, 40e9),
    ] {
        let seconds = predict(topology, call, LARGE).seconds;
        assert_near(seconds, part_sent * LARGE as f64 / bandwidth, 0.001);
    }
}

#[test]
fn an_oversubscribed_spine_slows_an_all_to_all_but_not_a_ring() {
    let seconds = |oversubscription: u32, call| {
        let axes = format!(
            "host = switch(8, bandwidth = 10 GB/s) leaf = spine(2, oversubscription = {oversubscription})"
        );
        predict(&cluster(&axes), call, LARGE).seconds
    };
    assert_near(
        seconds(8, "all_to_all()"),
        2.0 * seconds(4, "all_to_all()"),
        0.001,
    );
    assert_near(
        seconds(8, "all_gather()"),
        seconds(1, "all_gather()"),
        0.001,
    );
}

#[test]
fn direct_links_count_only_between_members_and_pcie_has_no_ll128() {
    let pair = "all_gather(groups = [[0, 1]])";
    for (topology, call, bandwidth) in [
        ("use gh200", "all_gather()", 370.8e9 / 0.75),
        ("use gh200", pair, 123.6e9 / 0.5),
        ("use dgx1_v100", "all_gather()", 120e9 / 0.875),
        ("use dgx1_v100", pair, 20e9 / 0.5),
    ] {
        assert_near(
            predict(topology, call, LARGE).seconds,
            LARGE as f64 / bandwidth,
            0.1,
        );
    }
    let pcie = format!("nccl = ampere {}", switch(8));
    for power in 10..30 {
        assert_ne!(
            predict(&pcie, "all_reduce()", 1 << power).protocol,
            Protocol::Ll128
        );
    }
}

#[test]
fn no_prediction_beats_the_bound() {
    let sizes = [Bytes(4), Bytes(1 << 20), Bytes(LARGE)];
    // The formulas do not see the narrow link in the middle of this machine.
    let dumbbell = "nccl = volta node { gpu = graph(4, bandwidth = 100 GB/s) {
        0 -- 1   2 -- 3   1 -- 2 (bandwidth = 1 GB/s) } }";
    for topology in [
        dumbbell,
        "use gb200_nvl72(nodes = 36)",
        "use dgx1_v100(nodes = 3)",
    ] {
        for call in [
            "all_reduce()",
            "reduce_scatter()",
            "broadcast()",
            "all_to_all()",
            "all_reduce(groups = [[0], [1, 2]])",
            "all_to_all(groups = [[0]])",
        ] {
            let program = program(&source(topology, call));
            let collective = &program.requests[0].collective;
            let predictions = nccl::predict(&program.topology, collective, &sizes).unwrap();
            let bounds = bounds(&program.topology, collective, &sizes);
            for (prediction, bound) in predictions.iter().zip(bounds) {
                let is_sound = (bound..100.0).contains(&prediction.seconds);
                assert!(is_sound, "{call} on {topology}: {prediction:?}");
            }
        }
    }
}

#[test]
fn explain_says_whether_there_is_anything_to_gain() {
    let text = |topology: &str, call| {
        let explanation = explain_briefly(&program(&source(topology, call)), limits::SOURCES);
        explanation.unwrap().to_string()
    };
    for (call, verdict) in [
        (
            "all_reduce(size = 1 KiB, algorithm = mesh)",
            "times as fast",
        ),
        ("all_reduce(size = 8 GB, algorithm = ring)", "gains nothing"),
        (
            "all_gather(size = 8 GB, algorithm = ring)",
            "little to gain",
        ),
    ] {
        assert!(text(H100, call).contains(verdict), "{call}");
        assert!(!text("use mi300x", call).contains("NCCL"), "{call}");
    }
}

#[test]
fn the_presets_have_the_typical_terms() {
    for topology in presets::all().iter().map(|preset| preset.topology()) {
        let Some(generation) = topology.nccl() else {
            continue;
        };
        let spec = topology.spec();
        assert_eq!(spec.startup, typical::startup(generation));
        assert_eq!(spec.launch, typical::LAUNCH);
        for layer in topology.layers().iter().filter(|it| it.below().is_none()) {
            let interconnect = Interconnect::of(layer);
            // This one network was fitted to logs of its own.
            if spec.name == "gh200" && interconnect == Interconnect::Network {
                continue;
            }
            let terms = Terms {
                reduces: false,
                reduce_efficiency: None,
                ..layer.axis.terms
            };
            assert_eq!(terms, interconnect.terms(generation), "{}", spec.name);
            assert_eq!(layer.axis.latency, interconnect.latency(), "{}", spec.name);
        }
    }
}
