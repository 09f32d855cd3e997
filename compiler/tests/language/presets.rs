//! Tests the presets, and the `startup` time that they give.

use kanga_compiler::{compile_quietly, explain_briefly, presets};
use kanga_ir::{Schedule, cost::band_time, json, limits, listing, topology::Scope, units::Bytes};

use crate::helpers::{assert_errors, read};

#[test]
fn every_preset_has_its_ranks_and_bandwidths_and_compiles() {
    const GIB: f64 = 1.073741824;
    // Each row has the name, the ranks, the nodes, and the GB/s out of a chip and out of a node.
    let expected = [
        ("dgx1_v100", 8, 1, 120.0, 50.0),
        ("dgx_a100", 8, 1, 240.0, 200.0),
        ("dgx_h100", 8, 1, 370.8, 400.0),
        ("dgx_h200", 8, 1, 370.8, 400.0),
        ("dgx_b200", 8, 1, 721.8, 400.0),
        ("gh200", 4, 1, 370.8, 100.0),
        ("gb200_nvl72", 72, 18, 721.8, 4.0 * 721.8 + 200.0),
        ("gb300_nvl72", 72, 18, 721.8, 4.0 * 721.8 + 400.0),
        ("dgx_spark", 1, 1, 0.0, 25.0),
        ("mi300x", 8, 1, 336.0, 400.0),
        ("trn1", 32, 1, 192.0 * GIB, 100.0),
        ("trn2", 64, 1, 512.0 * GIB, 400.0),
        (
            "trn2_ultraserver",
            256,
            4,
            512.0 * GIB,
            16.0 * 128.0 * GIB + 400.0,
        ),
        ("inf2", 24, 1, 96.0 * GIB, 12.5),
        ("torus3d", 64, 1, 600.0, 400.0),
    ];
    assert_eq!(presets::all().len(), expected.len());
    for (preset, row) in presets::all().iter().zip(expected) {
        let (name, ranks, nodes, chip_bandwidth, node_bandwidth) = row;
        assert_eq!(preset.name, name);
        assert_eq!(preset.topology().name(), name);
        assert!(preset.text.contains("published"), "{name}");
        assert!(preset.text.contains("assumed"), "{name}");

        let text = format!("topology t {{ use {name} }} collective c = all_reduce(size = 64 KiB)");
        let alone = read(text).unwrap();
        let axes = alone.topology.spec().axes;
        assert!(
            axes.iter().all(|axis| axis.scope < Scope::Cluster),
            "{name}"
        );
        assert_eq!(compile_quietly(&alone).unwrap().ranks, ranks, "{name}");

        let text = format!("topology t {{ use {name}(nodes = {}) }}", 3 * nodes);
        let three = read(text).unwrap();
        let machine = explain_briefly(&three, limits::SOURCES).unwrap().machine;
        assert_eq!(three.topology.ranks(), 3 * ranks, "{name}");
        assert_eq!(machine.nodes, 3 * nodes, "{name}");
        let chip_error = machine.chip_bandwidth / 1e9 - chip_bandwidth;
        let node_error = machine.node_bandwidth / 1e9 - node_bandwidth;
        assert!(chip_error.abs() < 1e-6, "{name}: {machine:?}");
        assert!(node_error.abs() < 1e-6, "{name}: {machine:?}");
    }
}

#[test]
fn a_topology_replaces_the_parts_of_a_preset_that_it_writes_out() {
    let unchanged = read("topology t { use dgx_h100 }").unwrap().topology;
    assert_eq!(unchanged.startup(), 4e-6);

    let text = "topology t {
        startup = 1 us
        use DGX-H100
        cluster { rack = ring(3, bandwidth = 1 GB/s) }
    }";
    let changed = read(text).unwrap().topology;
    assert_eq!(changed.ranks(), 24);
    assert_eq!(changed.startup(), 1e-6);
}

#[test]
fn mistakes_are_named() {
    for (body, error) in [
        ("use dgx_h10", "did you mean `dgx_h100`"),
        ("use rack.kanga", "goes in quotes"),
        ("use dgx_h100(16)", "`nodes`"),
        ("use dgx_h100(nodes = 0)", "at least 1"),
        ("use dgx_h100(nodes = 131073)", "limit of 131,072"),
        (
            "use gb200_nvl72(nodes = 20)",
            "`nodes = 36` and `faults { absent(80 .. 143) }`",
        ),
        (
            "use trn1(nodes = 64) cluster { x = ring(3, bandwidth = 1 GB/s) }",
            "`nodes` has no effect",
        ),
        ("use trn1 startup = 5", "needs a unit"),
        ("use trn1 startup = 5 us startup = 6 us", "twice"),
        ("node { startup = 5 us }", "expected a wiring"),
    ] {
        assert_errors(read(format!("topology t {{ {body} }}")), &[error]);
    }
}

#[test]
fn the_startup_is_paid_once_and_is_stored() {
    let text = "topology t { startup = 7 us
                  node { gpu = switch(4, bandwidth = 1 GB/s, latency = 1 us) } }
                collective c = all_reduce(size = 4 kB, algorithm = ring)";
    let program = read(text).unwrap();
    let band = &explain_briefly(&program, limits::SOURCES)
        .unwrap()
        .collectives[0]
        .bands[0];
    // The ring has six steps, and each takes 1 us of latency and 1 us to send its 1 kB.
    assert_eq!(band.time.time_us, 7.0 + 6.0 + 6.0);
    assert_eq!(band.bound_us, 7.0 + 6.0);

    let proved = compile_quietly(&program).unwrap();
    for write in [json::write, listing::write] {
        let mut file = vec![];
        write(&proved, &mut file).unwrap();
        let schedule = Schedule::read(&file).unwrap();
        let topology = schedule.topology.as_ref().unwrap();
        let collective = &schedule.collectives[0];
        let time = band_time(topology, collective, &collective.bands[0]).seconds(Bytes(4000));
        assert!((time - 19e-6).abs() < 1e-12, "{time}");
    }
}
