//! Writes the source of a random collective for a given machine.

use fastrand::Rng;
use itertools::Itertools;
use kanga_ir::{DType, Kind, Op};
use strum::VariantArray;

use crate::{chance::Chance, topology::Machine};

/// Most algorithms do only these collectives, so these come up more often.
const COMMON_KINDS: [Kind; 4] = [
    Kind::AllReduce,
    Kind::AllReduce,
    Kind::ReduceScatter,
    Kind::AllGather,
];

const SIZES: [&str; 5] = ["1 KiB", "100 KiB", "4 MiB", "1 KiB .. 2 MiB", "60 MiB"];

/// Returns a `collective` line, after the `layout` block that it needs, if any.
pub fn random_collective(rng: &mut Rng, machine: &Machine) -> String {
    let kind = if rng.bool() {
        rng.one_of(&COMMON_KINDS)
    } else {
        rng.one_of(Kind::VARIANTS)
    };
    let mut shuffled_ranks = (0..machine.ranks).collect_vec();
    rng.shuffle(&mut shuffled_ranks);

    let mut arguments = vec![];
    if !kind.reduces() {
        arguments.push(format!("dtype = {}", rng.one_of(DType::VARIANTS)));
    } else if rng.u8(..4) == 0 {
        arguments.push(format!("dtype = {}", rng.one_of(&["f16", "bf16"])));
        arguments.push("accumulate = f32".into());
    } else {
        arguments.push(format!("dtype = {}", rng.one_of(DType::NUMBERS)));
    }
    let grouping = random_grouping(rng, &shuffled_ranks, &machine.axis_names);
    arguments.extend(grouping.argument);
    let pairs = random_pairs(rng, grouping.positions);
    if kind.reduces() {
        arguments.push(format!("op = {}", rng.one_of(Op::VARIANTS)));
    }
    if kind.has_root() {
        arguments.push(format!("root = {}", rng.usize(..grouping.positions)));
    }
    if kind == Kind::Permute {
        arguments.push(format!("pairs = {pairs:?}"));
    }
    arguments.push(format!("size = {}", rng.one_of(&SIZES)));
    arguments.extend(random_policy(rng));

    let layout = grouping.layout;
    format!("{layout}collective c = {kind}({})", arguments.join(", "))
}

/// A way to divide the ranks into groups.
struct Grouping {
    /// This is `None` for one group of all ranks in their order.
    argument: Option<String>,
    layout: String,
    /// A root or a pair names positions below this, which every group is likely to have.
    positions: usize,
}

fn random_grouping(rng: &mut Rng, shuffled_ranks: &[usize], axis_names: &[String]) -> Grouping {
    let ranks = shuffled_ranks.len();
    let mut layout = String::new();
    let mut positions = ranks.min(2);
    let argument = match rng.u8(0..10) {
        0 => Some(format!("groups = [{shuffled_ranks:?}]")),
        1 => {
            let groups = shuffled_ranks.chunks(rng.usize(1..=ranks)).collect_vec();
            let smallest_group = groups[groups.len() - 1];
            positions = positions.min(smallest_group.len());
            Some(format!("groups = {groups:?}"))
        }
        2 | 3 => {
            let mut axes = rng.choose_multiple(axis_names, 2);
            axes.truncate(if rng.bool() { 2 } else { 1 });
            Some(format!("over = [{}]", axes.iter().join(", ")))
        }
        4 => {
            layout = format!("layout {{ tp = 2  dp = {} }}\n", ranks / 2);
            Some(format!("over = {}", rng.one_of(&["tp", "dp"])))
        }
        _ => {
            positions = ranks;
            None
        }
    };
    Grouping {
        argument,
        layout,
        positions,
    }
}

/// Returns the pairs of a permute, in which every second position receives from a random one.
fn random_pairs(rng: &mut Rng, positions: usize) -> Vec<[usize; 2]> {
    let mut pairs = vec![];
    for to in 0..positions {
        let from = rng.usize(..positions);
        if to % 2 == 0 {
            pairs.push([from, to]);
        }
    }
    pairs
}

/// Returns arguments that steer the choice and the shape of the algorithm.
fn random_policy(rng: &mut Rng) -> Vec<String> {
    let mut arguments = vec![];
    if rng.one_in(4) {
        arguments.push(format!("channels = {}", rng.u8(1..4)));
    }
    if rng.one_in(3) {
        arguments.push(format!("slices = {}", rng.u8(1..5)));
    }
    if rng.one_in(4) {
        arguments.push("rdh = hub".into());
    }
    if rng.one_in(30) {
        arguments.push("select = cost".into());
    }
    if rng.one_in(12) {
        arguments.push("order = fixed".into());
    } else if rng.one_in(8) {
        arguments.push("order = tree".into());
    }
    if rng.one_in(3) {
        let algorithm = rng.one_of(&["tree", "binomial_tree", "single_cycle_ring"]);
        arguments.push(format!("enable = [{algorithm}]"));
    }
    if rng.one_in(6) {
        let algorithm = rng.one_of(&["inter_rdh", "single_step_mesh", "kangaring"]);
        arguments.push(format!("disable = [{algorithm}]"));
    }
    if rng.one_in(6) {
        arguments.push("mesh_max_nodes = 1".into());
    }
    arguments
}
