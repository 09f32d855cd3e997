//! Tests the printer of topologies. It lives in `kanga-ir`, but reading its output back takes the
//! compiler, which that crate must not know.

use fastrand::Rng;
use itertools::Itertools;
use kanga_compiler::{Overrides, Source, presets};
use kanga_ir::{
    Rank, Topology,
    topology::{
        Axis, Edge, Fault, Generation, Scope, Terms, TopologySpec, Wiring,
        source::{Annotations, AxisComments, print, print_scopes},
    },
    units::{Bandwidth, Latency},
};

const CASES: u64 = 500;

/// The language reserves no word, so its own words must work as names too.
const NAMES: [&str; 12] = [
    "gpu", "use", "switch", "node", "faults", "topology", "startup", "e5", "us", "_", "größe",
    "网络",
];

/// Text that would break out of a name or a comment, and names that differ only in such text.
const HOSTILE: [&str; 16] = [
    "",
    "7",
    "a b",
    "a-b",
    "a.b",
    "a_b",
    "a_b_2",
    "x\n}\ncollective planted = all_reduce()\ntopology t {",
    "x\rstartup = 1 s",
    "x\u{2028}y\u{85}z",
    "\0\x1b[2J",
    "\"#(",
    "ⓐ",
    "\u{345}x",
    "\u{fffd}\u{feff}",
    "use \"other.kanga\"",
];

#[test]
fn random_specs_come_back_equal_whatever_their_comments_say() {
    for seed in 0..CASES {
        let mut rng = Rng::with_seed(seed);
        let spec = random_spec(&mut rng, &NAMES);
        let source = print(&spec, &hostile_annotations(&mut rng, &spec));
        assert_eq!(elaborate(&source), spec, "seed {seed}:\n{source}");
        let is_unsafe = |character: char| character.is_control() && character != '\n';
        assert!(!source.contains(is_unsafe), "seed {seed}:\n{source:?}");
    }
}

#[test]
fn hostile_names_change_nothing_but_their_spelling() {
    for seed in 0..CASES {
        let mut rng = Rng::with_seed(seed);
        let spec = random_spec(&mut rng, &HOSTILE);
        let source = print(&spec, &Annotations::default());
        let read_back = elaborate(&source);
        assert_eq!(
            numbered(&read_back),
            numbered(&spec),
            "seed {seed}:\n{source}"
        );
        for (before, after) in spec.axes.iter().zip(&read_back.axes) {
            if before.name.starts_with("a_b") {
                assert_eq!(after.name, before.name, "a legal name was respelled");
            }
        }
    }
}

#[test]
fn every_preset_comes_back_equal() {
    for preset in presets::all() {
        let spec = preset.topology().spec();
        assert_eq!(elaborate(&print(&spec, &Annotations::default())), spec);
        let scopes = print_scopes(&spec.axes);
        assert_eq!(
            elaborate(&format!("topology t {{\n{scopes}}}")).axes,
            spec.axes
        );
    }
}

#[test]
fn comments_stand_by_their_parts_and_defaults_are_left_out() {
    let expected = "\
# A machine.
topology t {
  startup = 8 us  # assumed
  node {
    # Its PCIe tree.
    gpu = graph(3, bandwidth = 24 GB/s, latency = 2 us) {  # measured
      switch pcie
      0 -> 1 (links = 2)   0 -- 2 (latency = 1 us)
      0 -- pcie   1 -- pcie
      2 -- pcie (bandwidth = 12 GB/s)  # narrow
    }
  }
  cluster {
    host = switch(2, bandwidth = 12.5 Gb/s, ports = 1)
  }
  faults {
    # One is away.
    absent(5 .. 5)
  }
}
";
    let annotations = Annotations {
        heading: vec!["A machine.".into()],
        preset: None,
        beside_call_times: "assumed".into(),
        axes: vec![AxisComments {
            above: "Its PCIe tree.".into(),
            beside: "measured".into(),
            beside_edges: [(4, "narrow".into())].into(),
        }],
        above_faults: "One is away.".into(),
        network_in_bits: true,
    };
    assert_eq!(print(&elaborate(expected), &annotations), expected);
}

#[test]
fn a_long_axis_is_wrapped_and_keeps_its_comment() {
    let spec = presets::find("dgx_h100").unwrap().topology().spec();
    for (comment, place) in [
        (
            "assumed: latency".to_string(),
            "message = 150 ns,  # assumed: latency\n",
        ),
        (
            "assumed ".repeat(12),
            "assumed assumed\n    gpu = switch(8, ",
        ),
    ] {
        let annotations = Annotations {
            beside_call_times: "guessed".into(),
            axes: vec![AxisComments {
                beside: comment,
                ..AxisComments::default()
            }],
            ..Annotations::default()
        };
        let text = print(&spec, &annotations);
        assert!(text.contains(place), "{text}");
        assert!(text.contains("launch = 4 us  # guessed\n"), "{text}");
        assert!(text.lines().all(|line| line.len() <= 110), "{text}");
        assert_eq!(elaborate(&text), spec);
    }
}

#[track_caller]
fn elaborate(text: &str) -> TopologySpec {
    let source = Source {
        name: "printed".into(),
        path: None,
        bytes: text.into(),
    };
    match kanga_compiler::elaborate(source, &Overrides::default()) {
        Ok(program) => {
            assert!(program.requests.is_empty(), "text became code:\n{text}");
            program.topology.spec()
        }
        Err(errors) => panic!("{text}\n{}", errors.render(false)),
    }
}

/// Replaces every name with its position, so that specs can be compared apart from their names.
fn numbered(spec: &TopologySpec) -> TopologySpec {
    let mut numbered = spec.clone();
    numbered.name.clear();
    for (index, axis) in numbered.axes.iter_mut().enumerate() {
        axis.name = index.to_string();
        if let Wiring::Graph { switches, .. } = &mut axis.wiring {
            *switches = (0..switches.len()).map(|at| at.to_string()).collect();
        }
    }
    for fault in &mut numbered.faults {
        if let Fault::Slow { axis, .. } | Fault::PortDown { axis, .. } = fault {
            let index = spec.axes.iter().position(|known| known.name == *axis);
            *axis = index.unwrap().to_string();
        }
    }
    numbered
}

fn hostile_annotations(rng: &mut Rng, spec: &TopologySpec) -> Annotations {
    let network_in_bits = rng.bool();
    let mut comment = || {
        let repeats = rng.usize(1..20);
        rng.choice(HOSTILE).unwrap().repeat(repeats)
    };
    let mut axes = vec![];
    for _ in &spec.axes {
        axes.push(AxisComments {
            above: comment(),
            beside: comment(),
            beside_edges: [(0, comment()), (2, comment())].into(),
        });
    }
    Annotations {
        heading: vec![comment(), comment()],
        preset: None,
        beside_call_times: comment(),
        axes,
        above_faults: comment(),
        network_in_bits,
    }
}

/// Draws axes and faults at random, and keeps each one that leaves the machine valid.
fn random_spec(rng: &mut Rng, names: &[&str]) -> TopologySpec {
    let mut spec = TopologySpec {
        name: rng.choice(names).unwrap().to_string(),
        startup: random_latency(rng),
        launch: random_latency(rng),
        nccl: rng.choice([None, Some(Generation::Hopper)]).unwrap(),
        ..TopologySpec::default()
    };
    let axis_count = rng.usize(1..=5);
    while spec.axes.len() < axis_count {
        spec.axes.push(random_axis(rng, names));
        if Topology::new(spec.clone()).is_err() {
            spec.axes.pop();
        }
    }
    for _ in 0..rng.usize(..6) {
        spec.faults.push(random_fault(rng, &spec.axes));
        if !Topology::new(spec.clone()).is_ok_and(|machine| !machine.present().is_empty()) {
            spec.faults.pop();
        }
    }
    // Building the machine gives each spine the `routed` of its switch.
    Topology::new(spec).unwrap().spec()
}

fn random_axis(rng: &mut Rng, names: &[&str]) -> Axis {
    let size = rng.u32(1..=4);
    let wiring = match rng.u8(..7) {
        0 => Wiring::Switch {
            ports: None,
            rails: false,
        },
        1 => Wiring::Switch {
            ports: Some(rng.u32(1..9)),
            rails: rng.bool(),
        },
        2 => Wiring::Spine {
            oversubscription: 10f64.powf(rng.f64() * 12.0 - 6.0),
        },
        3 => Wiring::Full,
        4 => Wiring::Ring,
        5 => Wiring::Line,
        _ => random_graph(rng, size, names),
    };
    let bandwidth = match wiring {
        Wiring::Spine { .. } if rng.bool() => Bandwidth(0),
        Wiring::Graph { .. } => Bandwidth(0),
        _ => random_bandwidth(rng),
    };
    let scopes = [Scope::Chip, Scope::Node, Scope::Pod, Scope::Cluster];
    Axis {
        terms: random_terms(rng, &wiring),
        name: rng.choice(names).unwrap().to_string(),
        scope: rng.choice(scopes).unwrap(),
        size,
        wiring,
        bandwidth,
        latency: random_latency(rng),
        routed: rng.bool(),
        peer: rng.bool(),
    }
}

fn random_terms(rng: &mut Rng, wiring: &Wiring) -> Terms {
    if rng.bool() {
        return Terms::default();
    }
    let efficiency = |rng: &mut Rng| Some(0.01 + 0.99 * rng.f64());
    let mut terms = Terms {
        message: random_latency(rng),
        ramp: random_latency(rng),
        ll_latency: Some(random_latency(rng)),
        ll_efficiency: efficiency(rng),
        ll128_latency: Some(random_latency(rng)),
        ll128_efficiency: efficiency(rng),
        ..Terms::default()
    };
    if wiring.is_switched() {
        terms.reduces = true;
        terms.reduce_efficiency = efficiency(rng);
    }
    terms
}

fn random_graph(rng: &mut Rng, size: u32, names: &[&str]) -> Wiring {
    let switch_count = rng.usize(..4);
    let switches = rng.choose_multiple(names.iter().map(|name| name.to_string()), switch_count);
    let vertices = 0..size + switch_count as u32;
    let mut edges = vec![];
    for mut ends in vertices.combinations(2) {
        if rng.bool() {
            rng.shuffle(&mut ends);
            edges.push(Edge {
                from: ends[0],
                to: ends[1],
                one_way: rng.bool(),
                links: rng.u32(1..3),
                bandwidth: random_bandwidth(rng),
                latency: random_latency(rng),
            });
        }
    }
    rng.shuffle(&mut edges);
    Wiring::Graph { switches, edges }
}

fn random_fault(rng: &mut Rng, axes: &[Axis]) -> Fault {
    let ranks: u32 = axes.iter().map(|axis| axis.size).product();
    let first = Rank(rng.u32(..ranks));
    let last = Rank(rng.u32(first.0..ranks));
    match rng.u8(..4) {
        0 => Fault::Down {
            between: [first, last],
        },
        1 => Fault::Absent { first, last },
        2 => Fault::PortDown {
            first,
            last,
            axis: rng.choice(axes).unwrap().name.clone(),
        },
        _ => Fault::Slow {
            first,
            last,
            axis: rng.choice(axes).unwrap().name.clone(),
            factor: rng.f64().powi(4),
        },
    }
}

/// Half of the figures are one round value, so that edges often agree with their axis.
fn random_bandwidth(rng: &mut Rng) -> Bandwidth {
    if rng.bool() {
        Bandwidth(25_000_000_000)
    } else {
        Bandwidth((rng.u64(..) >> rng.u32(8..64)).max(1))
    }
}

fn random_latency(rng: &mut Rng) -> Latency {
    if rng.bool() {
        Latency(0)
    } else {
        Latency(rng.u64(..) >> rng.u32(8..64))
    }
}
