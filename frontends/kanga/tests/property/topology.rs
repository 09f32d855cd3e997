//! Writes the source of a random machine. It may be invalid, and is then skipped.

use fastrand::Rng;
use itertools::Itertools;

use crate::chance::Chance;

const MAX_RANKS: usize = 32;

pub struct Machine {
    /// This is a whole `topology` block.
    pub source: String,
    pub ranks: usize,
    pub axis_names: Vec<String>,
}

/// A switch in a scope, with its size.
type Switch = (&'static str, usize);

/// Some algorithms need a regularity that chance seldom gives, so these machines come up often.
const REGULAR_MACHINES: [[Switch; 2]; 4] = [
    [("chip", 2), ("node", 3)],
    [("chip", 3), ("node", 2)],
    [("node", 1), ("cluster", 8)],
    [("node", 2), ("pod", 4)],
];

pub fn random_machine(rng: &mut Rng) -> Machine {
    // One machine in five is a regular one.
    let index = rng.usize(..5 * REGULAR_MACHINES.len());
    match REGULAR_MACHINES.get(index) {
        Some(&switches) => regular_machine(switches),
        None => irregular_machine(rng),
    }
}

fn regular_machine([(inner_scope, inner_size), (outer_scope, outer_size)]: [Switch; 2]) -> Machine {
    let source = format!(
        "topology t {{
            {inner_scope} {{ a = switch({inner_size}, bandwidth = 50 GB/s, routed = true) }}
            {outer_scope} {{ b = switch({outer_size}, bandwidth = 50 GB/s, routed = true) }}
        }}"
    );
    Machine {
        source,
        ranks: inner_size * outer_size,
        axis_names: vec!["a".into(), "b".into()],
    }
}

fn irregular_machine(rng: &mut Rng) -> Machine {
    let mut scopes = String::new();
    let mut axis_names = vec![];
    let mut ranks = 1;
    for (scope, rarity) in [("chip", 3), ("node", 1), ("pod", 4), ("cluster", 2)] {
        if !rng.one_in(rarity) {
            continue;
        }
        let has_switch_below = scopes.contains("switch(");
        let mut axes = String::new();
        let axis_count = rng.one_of(&[0, 1, 1, 1, 2]);
        for _ in 0..axis_count {
            let name = format!("a{}", axis_names.len());
            let size = rng.one_of(&[1, 2, 2, 3, 4, 4, 5, 8]).min(MAX_RANKS / ranks);
            let wiring = random_wiring(rng, size, scope, has_switch_below);
            axes += &format!("{name} = {wiring}\n");
            axis_names.push(name);
            ranks *= size;
        }
        if !axes.is_empty() {
            scopes += &format!("{scope} {{ {axes} }}\n");
        }
    }
    let faults = random_faults(rng, ranks, axis_names.len());
    Machine {
        source: format!("topology t {{\n{scopes} faults {{ {faults} }} }}"),
        ranks,
        axis_names,
    }
}

fn random_wiring(rng: &mut Rng, size: usize, scope: &str, has_switch_below: bool) -> String {
    let bandwidth = rng.one_of(&[10, 25, 50]);
    let latency = rng.u8(0..4);
    let mut arguments = format!("{size}, bandwidth = {bandwidth} GB/s, latency = {latency} us");
    if rng.one_in(4) {
        arguments += &format!(", routed = {}", rng.bool());
    }

    if rng.one_in(2) {
        arguments += &random_terms(rng);
    }

    match rng.u8(0..9) {
        0 => format!("{}({arguments})", rng.one_of(&["full", "line"])),
        1 | 2 => format!("ring({arguments})"),
        3 => {
            let links = random_links(rng, size);
            format!("graph({arguments}) {{ switch hub {links} }}")
        }
        4 if has_switch_below => {
            let oversubscription = rng.u8(1..4);
            let arguments = format!("oversubscription = {oversubscription}, latency = 1 us");
            format!("spine({size}, {arguments}, reduces = {})", rng.bool())
        }
        _ if scope == "cluster" => {
            if rng.one_in(3) {
                arguments += &format!(", ports = {}", rng.u8(1..5));
            }
            arguments += &format!(", rails = {}", rng.one_in(3));
            random_switch(rng, &arguments)
        }
        _ => random_switch(rng, &arguments),
    }
}

fn random_switch(rng: &mut Rng, arguments: &str) -> String {
    let reduction = rng.one_of(&[
        "",
        "",
        ", reduces = true",
        ", reduces = true, reduce_efficiency = 0.8",
    ]);
    format!("switch({arguments}{reduction})")
}

fn random_terms(rng: &mut Rng) -> String {
    let terms = [
        ", message = 0.3 us",
        ", ramp = 2 us",
        ", ll_latency = 0.2 us",
        ", ll_efficiency = 0.3",
        ", ll128_latency = 0.7 us",
    ];
    terms.into_iter().filter(|_| rng.bool()).collect()
}

/// Joins about half of the pairs among `size` ranks and a switch called `hub`.
fn random_links(rng: &mut Rng, size: usize) -> String {
    let mut vertices = (0..size).map(|rank| rank.to_string()).collect_vec();
    vertices.push("hub".into());
    let mut links = String::new();
    for [first, second] in vertices.iter().array_combinations() {
        let [from, to] = if rng.bool() {
            [first, second]
        } else {
            [second, first]
        };
        let arrow = rng.one_of(&["--", "--", "--", "->"]);
        let count = rng.u8(1..3);
        if rng.one_in(2) {
            links += &format!("{from} {arrow} {to} (links = {count}) ");
        }
    }
    links
}

fn random_faults(rng: &mut Rng, ranks: usize, axis_count: usize) -> String {
    let rank = rng.usize(..ranks);
    let mut faults = vec![];
    if rng.one_in(6) {
        faults.push(format!("absent({})", rng.usize(..ranks)));
    }
    if rng.one_in(8) {
        faults.push(format!("absent({rank} .. {})", rank + rng.usize(1..4)));
    }
    if rng.one_in(6) {
        let neighbour = rank + rng.one_of(&[1, 2, 4]);
        faults.push(format!("down({rank}, {neighbour})"));
    }
    if rng.one_in(6) {
        let axis = rng.usize(..axis_count.max(1));
        faults.push(format!("slow({rank}, axis = a{axis}, factor = 0.3)"));
    }
    faults.join(" ")
}
