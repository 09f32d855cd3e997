//! Tests the arguments, groups and policies of collectives.

use kanga_compiler::{Algorithm, Level, Limit, Policy, Rdh, Select};
use kanga_ir::{DType, Kind, Op, Order, Sizes, units::Bytes};

use crate::helpers::{TWO_NODES, groups, read, request};

#[test]
fn a_bare_collective_has_the_defaults() {
    let request = request("collective c = all_reduce()");
    assert_eq!(
        request.collective.headline(),
        "all_reduce, f32 sum, every size, 8 ranks"
    );
    assert_eq!(request.policy, Policy::default());
    assert_eq!(request.algorithm_span, None);
}

#[test]
fn words_match_as_other_tools_spell_them() {
    for kind in [
        "ReduceScatter",
        "reducescatter",
        "reduce-scatter",
        "REDUCE_SCATTER",
    ] {
        let text = format!(
            "collective c = {kind}(dtype = BFloat16, op = mean, Order = Fixed, size = 0..1.5e3K)"
        );
        let collective = request(&text).collective;
        assert_eq!(collective.kind, Kind::ReduceScatter);
        assert_eq!(collective.dtype, DType::Bf16);
        assert_eq!(collective.op, Op::Avg);
        assert_eq!(collective.order, Order::Fixed);
        let sizes = Sizes {
            min: Bytes(0),
            max: Bytes(1500 << 10),
        };
        assert_eq!(collective.sizes, Some(sizes));
    }
    assert_eq!(
        request("collective c = AllToAllv").collective.kind,
        Kind::AllToAllV
    );
}

#[test]
fn over_makes_a_group_for_each_other_position() {
    let layout = "layout { a = 2  b = 2  c = 2 }";
    let over = |axes| {
        groups(&request(&format!(
            "{layout} collective c = reduce(over = {axes})"
        )))
    };
    assert_eq!(over("gpu"), [[0, 1, 2, 3], [4, 5, 6, 7]]);
    assert_eq!(over("host"), [[0, 4], [1, 5], [2, 6], [3, 7]]);
    assert_eq!(over("[host, gpu]"), [[0, 1, 2, 3, 4, 5, 6, 7]]);
    assert_eq!(over("b"), [[0, 2], [1, 3], [4, 6], [5, 7]]);
    assert_eq!(over("[c, a]"), [[0, 1, 4, 5], [2, 3, 6, 7]]);
}

#[test]
fn absent_ranks_are_in_no_group() {
    let machine =
        TWO_NODES.replacen('{', "{ faults { absent(1, 5) }", 1) + "layout { tp = 2  dp = 3 }";
    let members = |arguments| {
        let program = read(format!("{machine} collective c = reduce({arguments})")).unwrap();
        groups(&program.requests[0])
    };
    assert_eq!(members(""), [[0, 2, 3, 4, 6, 7]]);
    assert_eq!(members("over = host"), [[0, 4], [2, 6], [3, 7]]);
    assert_eq!(members("over = tp"), [[0, 2], [3, 4], [6, 7]]);
    assert_eq!(
        members("groups = [[7, 0 .. 2], [5], [6, 4, 3]]"),
        [[7, 0, 2], [6, 4, 3]]
    );
}

#[test]
fn pairs_are_sorted_by_receiver() {
    let permute = request("collective c = permute(pairs = [[0,2],[0,1],[3,0]])");
    assert_eq!(permute.collective.pairs, [(3, 0), (0, 1), (0, 2)]);
}

#[test]
fn a_root_is_a_position_in_each_group() {
    let broadcast = request("collective c = broadcast(root = 3, over = gpu)");
    assert_eq!(broadcast.collective.root, 3);
}

#[test]
fn a_collective_beats_the_policy() {
    let request = request(
        "collective c = all_reduce(mesh_max = 2M, enable = [intra.mesh], disable = inter.tree,
                                   algorithm = KangaRing, channels = 2, slices = 4096)
         policy { select = cost  rdh = hub  mesh_max = 4096  mesh_max_nodes = 4
                  enable = [tree, intra.ring]  disable = [mesh, ring] }",
    );
    let policy = request.policy;
    assert_eq!(policy.select, Select::Cost);
    assert_eq!(policy.rdh, Rdh::Hub);
    assert_eq!(policy.algorithm, Some(Algorithm::Kangaring));
    assert_eq!(policy.channels, Some(2));
    assert_eq!(policy.slices, Some(4096));
    assert_eq!(policy.limits[&Limit::MeshMax], 2 << 20);
    assert_eq!(policy.limits[&Limit::MeshMaxNodes], 4);
    for algorithm in [Algorithm::Mesh, Algorithm::Tree, Algorithm::Ring] {
        assert!(policy.is_enabled(algorithm, Level::Intra));
        assert!(policy.is_disabled(algorithm, Level::Inter));
    }
    let span = request.algorithm_span.unwrap();
    assert_eq!((span.end - span.start) as usize, "KangaRing".len());
}
