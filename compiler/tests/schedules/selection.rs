//! The gate, the cascade, bands and warnings.

use itertools::Itertools;
use kanga_compiler::Algorithm::{self, *};

use crate::*;

/// These give the cascade of AWS Neuron's runtime, whatever the topology's figures.
const NEURONS_LIMITS: &str = "single_step_max = 32 KiB, mesh_max = 1 MiB, rdh_min = 1 MiB, \
    rdh_max = 56 MiB, disable = [grouped_mesh, axes]";

fn chosen(topology: &str, call: &str) -> Vec<String> {
    let describe = |band: &BandReport| {
        let stages = band
            .stages
            .iter()
            .map(|stage| format!(" {}", stage.algorithm))
            .join("");
        format!(
            "{}{stages}{}",
            band.chosen,
            band.max_bytes
                .map_or(String::new(), |max| format!(" to {max}"))
        )
    };
    reports(topology, call).iter().map(describe).collect()
}

fn reason(topology: &str, call: &str, algorithm: Algorithm) -> String {
    report(topology, call).candidates[algorithm as usize]
        .reason
        .clone()
        .unwrap_or("legal".into())
}

/// Lists the algorithms of a collective's bands, with the largest size of each, whatever their stages.
fn algorithms(topology: &str, call: &str) -> Vec<String> {
    let bands = reports(topology, call);
    let describe = |alike: &[BandReport]| {
        let band = alike.last().unwrap();
        match band.max_bytes {
            Some(largest) => format!("{} to {largest}", band.chosen),
            None => band.chosen.to_string(),
        }
    };
    let runs = bands.chunk_by(|a, b| a.chosen == b.chosen);
    runs.map(describe).collect()
}

#[test]
fn the_bands_of_known_machines() {
    assert_eq!(
        algorithms(TRN2, "all_reduce()"),
        [
            "single_step_mesh to 4 KiB",
            "mesh to 128 KiB",
            "axes to 128 MiB",
            "kangaring"
        ]
    );
    assert_eq!(
        algorithms(TRN2, &format!("all_reduce({NEURONS_LIMITS})")),
        [
            "single_step_mesh to 32 KiB",
            "mesh to 1 MiB",
            "intra_rdh to 56 MiB",
            "kangaring"
        ]
    );
    assert_eq!(
        algorithms(DGX1, "all_reduce()"),
        ["grouped_mesh to 512 KiB", "ring"]
    );
    assert_eq!(
        chosen(&chips(2, 3), "all_gather()"),
        [
            "latency_opt_mesh to 256 KiB",
            "bw_opt_mesh to 1 MiB",
            "kangaring"
        ]
    );
    assert_eq!(
        chosen(&network(16), "reduce_scatter()"),
        ["mesh to 8 MiB", "inter_rdh to 56 MiB", "ring"]
    );
    assert_eq!(
        chosen(&switch(8), "all_reduce(size = 1 MiB .. 56 MiB)"),
        ["mesh to 1 MiB", "intra_rdh"]
    );
    assert_eq!(
        chosen(ULTRASERVER, "all_reduce(size = 64 KiB)"),
        ["two_step_pod_mesh"]
    );
    assert_eq!(chosen(DGX1, "all_to_all_v(disable = [mesh])"), ["mesh"]);
    let at_64k = report(TRN2, "all_reduce(size = 64 KiB)").candidates;
    assert_eq!(
        at_64k
            .iter()
            .filter(|it| it.legal)
            .map(|it| it.algorithm)
            .collect_vec(),
        [Ring, Mesh, Kangaring, Axes]
    );
}

#[test]
fn stages_are_gated_on_their_own_size() {
    for (size, expected) in [
        ("256 KiB", "hier mesh single_step_mesh mesh"),
        ("262145", "hier mesh mesh mesh"),
        ("8 MiB", "hier intra_rdh mesh intra_rdh"),
        ("448 MiB", "hier ring inter_rdh ring"),
        ("449 MiB", "hier ring ring ring"),
    ] {
        assert_eq!(
            chosen(
                SUPERPOD,
                &format!("all_reduce(size = {size}, {NEURONS_LIMITS})")
            ),
            [expected]
        );
    }
    assert_eq!(
        chosen(
            SUPERPOD,
            &format!("all_gather(size = 64 MiB, {NEURONS_LIMITS})")
        ),
        ["hier inter_rdh ring"]
    );
}

#[test]
fn switches_apply_inside_or_across_nodes() {
    for (setting, expected) in [
        ("disable = [intra.mesh]", "hier ring single_step_mesh ring"),
        ("disable = [inter.mesh]", "hier mesh inter_rdh mesh"),
        (
            "disable = [inter.mesh, inter_rdh], enable = [inter.single_cycle_ring]",
            "hier mesh single_cycle_ring mesh",
        ),
        (
            "disable = [inter.mesh, inter_rdh], enable = [intra.tree, binomial_tree]",
            "hier mesh binomial_tree mesh",
        ),
        ("disable = [hier], enable = [tree]", "tree"),
        ("disable = [hier], enable = [intra.tree]", "ring"),
        (
            "mesh_max_nodes = 15",
            "hier mesh single_step_mesh single_step_mesh mesh",
        ),
        (
            "mesh_max_nodes = 15, disable = [grouped_mesh]",
            "hier mesh inter_rdh mesh",
        ),
    ] {
        assert_eq!(
            chosen(SUPERPOD, &format!("all_reduce(size = 1 KiB, {setting})")),
            [expected],
            "{setting}"
        );
    }
}

#[test]
fn refusals_name_their_reason() {
    let uneven = format!("{SUPERPOD} faults {{ absent(7) }}");
    for (topology, call, algorithm, expected) in [
        (
            &network(16)[..],
            "all_reduce(size = 16 GB)",
            Mesh,
            "16 GB is over mesh_max (8 MiB)",
        ),
        (
            &network(17),
            "all_reduce(size = 1 KiB)",
            Mesh,
            "17 nodes are over mesh_max_nodes (16)",
        ),
        (
            SUPERPOD,
            "all_reduce(size = 1 KiB)",
            Mesh,
            "beyond a node or pod it needs one rank on each node, and the group has 8",
        ),
        (
            DGX1,
            "all_reduce(size = 1 KiB)",
            SingleStepMesh,
            "it needs a route between each pair, and r0 has none to r5",
        ),
        (&uneven, "all_reduce()", Hier, "legal"),
        (
            SUPERPOD,
            "all_reduce(groups = [[0, 1, 8, 10]])",
            Hier,
            "legal",
        ),
        (
            "use dgx_h100(nodes = 16)",
            "all_reduce(size = 1 KiB, over = host)",
            GroupedMesh,
            "a plain mesh reaches the whole group",
        ),
        (
            "use trn2",
            "all_reduce(size = 1 KiB)",
            Mesh,
            "a message to each of 63 peers would take longer than a further step",
        ),
        (
            SUPERPOD,
            "all_reduce()",
            Axes,
            "it needs one node, or one rank on each, so here it can only be a stage of hier",
        ),
        (
            &switch(8),
            "all_reduce()",
            Axes,
            "it needs a group that extends along several axes",
        ),
        (
            SUPERPOD,
            "all_reduce(disable = [intra.ring, intra.mesh], enable = [tree], algorithm = tree)",
            Hier,
            "no algorithm is legal for its stage inside nodes",
        ),
        (
            SUPERPOD,
            "all_to_all()",
            Hier,
            "it has no form for all_to_all",
        ),
        (
            TRN2,
            "all_reduce(size = 1 MiB)",
            IntraRdh,
            "1 MiB is not over rdh_min (1 MiB)",
        ),
        (
            TRN2,
            "all_reduce(size = 8 MiB, disable = [mesh])",
            IntraRdh,
            "mesh is disabled inside nodes",
        ),
        (
            TRN2,
            "all_reduce(over = x)",
            Kangaring,
            "it needs whole chips, and the group has only part of one",
        ),
        (
            TRN2,
            "all_reduce(size = 1 KiB)",
            BwOptMesh,
            "it needs its chips on one switch",
        ),
        (
            TRN2,
            "all_reduce(order = fixed)",
            Ring,
            "it folds partial sums, and the order is fixed",
        ),
        (TRN2, "all_reduce(order = fixed)", Mesh, "legal"),
        (TRN2, "all_gather(order = fixed)", Ring, "legal"),
        (&network(12), "all_reduce(size = 16 MiB)", InterRdh, "legal"),
        (
            "pod { n = switch(8, bandwidth = 1 GB/s) }",
            "all_reduce(size = 2 MiB)",
            InterRdh,
            "it needs nodes of different pods, and the group is inside one",
        ),
        (
            &network(4),
            "all_reduce(size = 1 KiB)",
            SingleCycleRing,
            "it is off unless enabled",
        ),
        (
            &network(4),
            "all_reduce(select = cost)",
            SingleCycleRing,
            "legal",
        ),
        (
            &switch(9),
            "all_reduce(groups = [[0, 1, 2, 3], [4, 5, 6]], size = 2 MiB)",
            IntraRdh,
            "legal",
        ),
    ] {
        assert_eq!(
            reason(topology, call, algorithm),
            expected,
            "{algorithm} for {call}"
        );
    }
}

#[test]
fn a_forced_algorithm_is_used_or_refused() {
    assert_eq!(chosen(TRN2, "all_reduce(algorithm = mesh)"), ["mesh"]);
    assert_eq!(
        chosen(
            SUPERPOD,
            "all_reduce(algorithm = single_step_mesh, size = 1 GiB)"
        ),
        ["single_step_mesh"]
    );
    for (call, cause) in [
        (
            "all_to_all(algorithm = ring)",
            "cannot use ring: it has no form for all_to_all",
        ),
        (
            "all_gather(algorithm = tree)",
            "cannot use tree: it has no form for all_gather",
        ),
        (
            "all_reduce(algorithm = hier)",
            "cannot use hier: it needs several nodes",
        ),
        (
            "all_reduce(disable = [ring, kangaring])",
            "ring: ring is disabled inside nodes",
        ),
    ] {
        let error = try_compile(TRN2, call).err().unwrap();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_three_labels() {
    let candidates = report(TRN2, "all_reduce(size = 1 KiB)").candidates;
    let labels = |label: &dyn Fn(usize) -> Option<String>| {
        (0..13)
            .map(|index| label(index).unwrap_or("-".into()))
            .join(" ")
    };
    assert_eq!(
        labels(&|index| Some(candidates[index].id?.to_string())),
        "0 1 2 3 4 5 6 7 8 9 10 - -"
    );
    assert_eq!(
        labels(&|index| Some(candidates[index].pattern?.to_string())),
        "ring per_stage mesh ring ring mesh mesh ring mesh mesh mesh - -"
    );
    assert_eq!(
        labels(&|index| Some(candidates[index].metaring?.to_string())),
        "ring - - kangaring single_cycle_ring - - rdh - - - - -"
    );
}

#[test]
fn cliffs_are_warned_of_with_the_setting_that_mends_them() {
    let warning =
        |topology: &str, call: &str| try_compile(topology, call).unwrap().warnings.to_string();
    let only_a_ring = "disable = [mesh, inter_rdh]";
    for sizes in ["size = 64 KiB, ", ""] {
        let text = warning(&network(96), &format!("all_reduce({sizes}{only_a_ring})"));
        assert!(text.contains("faster with `enable = [tree]`"), "{text}");
    }
    let in_a_stage = warning(
        &servers(8, 96),
        "all_reduce(size = 64 KiB, disable = [inter.mesh, inter_rdh])",
    );
    assert!(
        in_a_stage.contains("hier (mesh, tree, mesh) would take"),
        "{in_a_stage}"
    );
    let too_low = warning(
        &switch(12),
        "all_reduce(size = 2 MiB, rdh_max = 0, mesh_max = 0)",
    );
    assert!(
        too_low.contains("faster with `rdh_max = 2 MiB`")
            || too_low.contains("faster with `mesh_max = 2 MiB`"),
        "{too_low}"
    );
    assert_eq!(warning(&network(96), "all_reduce()"), "");
    assert_eq!(warning(&network(96), "all_reduce(size = 1 GiB)"), "");
    assert_eq!(
        warning(&network(96), "all_reduce(size = 64 KiB, algorithm = ring)"),
        ""
    );
}

#[test]
fn the_named_setting_gives_what_was_promised() {
    for (topology, arguments) in [
        (
            &network(96)[..],
            "size = 64 KiB, disable = [mesh, inter_rdh]",
        ),
        (TRN2, "size = 56 MiB, rdh_max = 56 MiB"),
        (
            &servers(8, 20),
            "size = 4 KiB, disable = [inter.mesh, inter_rdh]",
        ),
        (
            "use dgx1_v100 faults { slow(2, axis = gpu, factor = 0.05) }",
            "size = 64 KiB, disable = [mesh]",
        ),
    ] {
        let before = searched_report(topology, &format!("all_reduce({arguments})"));
        let cliff = before.cliff.expect(topology);
        let after = report(
            topology,
            &format!("all_reduce({arguments}, {})", cliff.setting),
        );
        assert_near(
            before.time.time_us / after.time.time_us,
            cliff.times_faster,
            1e-6,
        );
    }
}

#[test]
fn selecting_by_cost_never_loses() {
    for (topology, size) in [TRN2, SUPERPOD, DGX1, &network(12)]
        .into_iter()
        .cartesian_product(["1 KiB", "2 MiB", "1 GiB"])
    {
        let by_cost = report(
            topology,
            &format!("all_reduce(size = {size}, select = cost)"),
        );
        let cascade = report(topology, &format!("all_reduce(size = {size})"));
        let others = by_cost
            .candidates
            .iter()
            .chain(&cascade.candidates)
            .filter_map(|it| it.time);
        let forced = |name| {
            report(
                topology,
                &format!("all_reduce(size = {size}, algorithm = {name})"),
            )
            .time
        };
        let others = others.chain([Planned, Synth].map(forced));
        assert!(
            others
                .into_iter()
                .all(|other| by_cost.time.time_us <= other.time_us * 1.00001),
            "{topology} at {size}"
        );
    }
}

#[test]
fn a_schedule_over_the_limit_is_refused_unbuilt() {
    for (topology, call) in [
        (servers(8, 131_072), "all_reduce(algorithm = ring)"),
        (servers(8, 512), "all_reduce(algorithm = ring)"),
    ] {
        assert!(
            try_compile(&topology, call)
                .err()
                .unwrap()
                .contains("over the limit of 100,000,000")
        );
    }
}
