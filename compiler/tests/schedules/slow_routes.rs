//! More hardware must not make a collective slower.

use std::{env, ops::Range};

use fastrand::Rng;
use itertools::{Itertools, iproduct};
use kanga_ir::Kind;
use strum::VariantArray;

use super::{band, graphs::Graph, report, transfers};

const SIZES: [&str; 5] = ["1 KiB", "64 KiB", "1 MiB", "32 MiB", "1 GiB"];

/// A permute sends to the member that is just over half way round.
fn call(kind: Kind, ranks: usize, arguments: &str) -> String {
    if kind != Kind::Permute {
        return format!("{kind}({arguments})");
    }
    let pairs = (0..ranks).map(|from| [from, (from + ranks / 2 + 1) % ranks]);
    format!("permute(pairs = {:?}, {arguments})", pairs.collect_vec())
}

fn slowdown(plain: &str, extended: &str, call: &str) -> f64 {
    report(extended, call).time.time_us / report(plain, call).time.time_us
}

#[test]
fn the_network_cards_of_a_dgx1_slow_no_collective() {
    for (&kind, size, select) in iproduct!(Kind::VARIANTS, SIZES, ["cascade", "cost"]) {
        let call = call(kind, 8, &format!("size = {size}, select = {select}"));
        let slowdown = slowdown("use dgx1_v100", "use dgx1_v100(nodes = 1)", &call);
        // The searches see other links, and so may not find quite the same schedule.
        let most = if select == "cost" { 1.1 } else { 1.001 };
        assert!(slowdown < most, "{call} takes {slowdown} times as long");
    }
}

#[test]
fn a_relay_round_a_slow_route_stays_inside_its_node() {
    let band = band(
        "use dgx1_v100(nodes = 3)",
        "all_to_all(size = 1 GB, over = gpu)",
    );
    let is_an_nvlink = |from: u32, to: u32| from / 4 == to / 4 || from ^ to == 4;
    assert!(transfers(&band).iter().all(|it| is_an_nvlink(it.0, it.1)));
}

#[test]
fn the_cascade_takes_a_narrow_link_only_while_latency_counts_most() {
    let triangle = Graph::torus(&[3]).source(", latency = 1 us", "");
    let triangle = triangle.replace("0 -> 1 (bandwidth = 25", "0 -> 1 (bandwidth = 1");
    let takes_the_narrow_link = |size: &str| {
        let band = band(&triangle, &format!("all_to_all(size = {size})"));
        transfers(&band).iter().any(|it| (it.0, it.1) == (0, 1))
    };
    assert!(takes_the_narrow_link("256 B"));
    assert!(!takes_the_narrow_link("1 MiB"));
}

/// To run it at length, set `KANGA_SEEDS=0..10000`.
#[test]
fn by_cost_a_further_link_or_network_costs_at_most_a_tenth() {
    let mut failures = vec![];
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let ranks = rng.usize(3..=10);
        let (plain, extended) = random_machines(&mut rng, ranks);
        let kind = pick(&mut rng, Kind::VARIANTS);
        // Chips that route take a new link whether it helps or not, and a relay round it costs a step.
        let is_routed = plain.contains("routed") && !extended.contains("cluster");
        let size = pick(&mut rng, if is_routed { &SIZES[2..] } else { &SIZES });
        let call = call(kind, ranks, &format!("size = {size}, select = cost"));
        let slowdown = slowdown(&plain, &extended, &call);
        if slowdown > 1.1 {
            failures.push(format!(
                "seed {seed}: {call} takes {slowdown} times as long on {extended}"
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn seeds() -> Range<u64> {
    let Ok(range) = env::var("KANGA_SEEDS") else {
        return 0..150;
    };
    let (start, end) = range.split_once("..").expect("KANGA_SEEDS is START..END");
    start.parse().unwrap()..end.parse().unwrap()
}

/// Returns a machine, and the same with one more link or with a network. That may be far slower or
/// far faster than the rest.
fn random_machines(rng: &mut Rng, ranks: usize) -> (String, String) {
    const TERMS: [&str; 4] = [
        "",
        ", latency = 1 us",
        ", latency = 2 us, routed = true",
        ", latency = 3.4 us, message = 0.25 us, ramp = 5 us, ll_latency = 0.75 us, ll_efficiency = 0.42",
    ];
    let graph = Graph::random(rng, ranks);
    let terms = pick(rng, &TERMS);
    let plain = graph.source(terms, "");
    let figures = format!(
        "bandwidth = {} GB/s, latency = {} us",
        pick(rng, &[1.0, 5.0, 12.5, 25.0, 100.0]),
        pick(rng, &[1, 3, 14])
    );
    let is_free = |&[a, b]: &[usize; 2]| {
        !graph.links.contains_key(&(a, b)) && !graph.links.contains_key(&(b, a))
    };
    let free_pairs = (0..ranks)
        .array_combinations()
        .filter(is_free)
        .collect_vec();
    let extended = if free_pairs.is_empty() || rng.u8(..3) == 0 {
        let ports = pick(rng, &["", ", ports = 1", ", ports = 2"]);
        format!("{plain} cluster {{ host = switch(1, {figures}{ports}) }}")
    } else {
        let [a, b] = pick(rng, &free_pairs);
        graph.source(terms, &format!("{a} -- {b} ({figures})"))
    };
    (plain, extended)
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
