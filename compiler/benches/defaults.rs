//! Holds the cascade's predicted times against those of `select = cost`, on a grid of ordinary cases.
//!
//! Run it with `cargo bench -p kanga-compiler --bench defaults`. Words after `--` keep only the rows
//! whose names contain one of them. It exits with an error if it misses a target.

use std::{env, process::ExitCode};

use itertools::{Itertools, iproduct};
use kanga_compiler::{Overrides, Program, Select, Source, elaborate, presets, times};
use kanga_ir::{topology::Scope, units::Bytes};

const NODE_COUNTS: [u32; 6] = [1, 2, 5, 16, 31, 64];
const COLLECTIVES: [&str; 4] = ["all_reduce", "all_gather", "reduce_scatter", "broadcast"];
/// The sizes are 1 KiB, 16 KiB and so on up to 1 GiB.
const SIZE_POWERS: [u32; 6] = [10, 14, 18, 22, 26, 30];

/// The default must be within this factor of `select = cost` in the given part of all cases.
const NEAR: f64 = 1.5;
const NEAR_PART: f64 = 0.9;
/// It must be within this factor in every case.
const WORST: f64 = 3.0;

fn main() -> ExitCode {
    let filters = env::args().skip(1).filter(|it| !it.starts_with("--"));
    let filters = filters.collect_vec();
    let sizes = SIZE_POWERS.map(|power| Bytes(1 << power));
    println!(
        "Each row has the default's time over that of select = cost, and then the latter in us."
    );
    println!("The sizes are {}.", sizes.iter().join(", "));

    let mut ratios = vec![];
    for (machine, collective) in iproduct!(machines(), COLLECTIVES) {
        let name = format!("{} {collective}", machine.name);
        if !filters.is_empty() && !filters.iter().any(|it| name.contains(it)) {
            continue;
        }
        let program = program(&machine.source, collective);
        let by_cascade = seconds(&program, Select::Cascade, &sizes);
        let by_cost = seconds(&program, Select::Cost, &sizes);
        let row = by_cascade.iter().zip(&by_cost).map(|(a, b)| a / b);
        let row = row.collect_vec();
        let microseconds = by_cost.iter().map(|it| it * 1e6);
        println!(
            "{name:<48}{:7.2} |{:10.1}",
            row.iter().format(""),
            microseconds.format("")
        );
        ratios.extend(row);
    }
    judge(ratios)
}

#[derive(Clone)]
struct Machine {
    name: String,
    /// This is what stands between the braces of a topology.
    source: String,
}

/// Returns each preset at each size, healthy and with one rank absent.
fn machines() -> Vec<Machine> {
    let mut machines = vec![];
    for preset in presets::all() {
        let one = program(&format!("use {}", preset.name), "all_reduce").topology;
        let nodes_per_pod = one.ranks() / one.width(Scope::Node);
        // A preset with pods comes only in whole pods.
        let counts = NODE_COUNTS.map(|it| it.div_ceil(nodes_per_pod) * nodes_per_pod);
        for nodes in counts.into_iter().dedup() {
            let healthy = format!("use {}(nodes = {nodes})", preset.name);
            let absent_rank = nodes / 2 * one.width(Scope::Node) + 3;
            machines.push(Machine {
                name: format!("{} x{nodes}", preset.name),
                source: healthy.clone(),
            });
            machines.push(Machine {
                name: format!("{} x{nodes} absent", preset.name),
                source: format!("{healthy} faults {{ absent({absent_rank}) }}"),
            });
        }
    }
    machines
}

/// The size only says that each call has one size, and so gets all the slices that it can use.
fn program(topology: &str, collective: &str) -> Program {
    let text = format!("topology t {{ {topology} }}\ncollective c = {collective}(size = 1 KiB)");
    let source = Source {
        name: "grid.kanga".into(),
        path: None,
        bytes: text.into(),
    };
    elaborate(source, &Overrides::default()).unwrap()
}

fn seconds(program: &Program, select: Select, sizes: &[Bytes]) -> Vec<f64> {
    let mut request = program.requests[0].clone();
    request.policy.select = select;
    times(&program.topology, &request, sizes).unwrap()
}

fn judge(mut ratios: Vec<f64>) -> ExitCode {
    ratios.sort_by(f64::total_cmp);
    let Some(&worst) = ratios.last() else {
        eprintln!("error: no row has such a name");
        return ExitCode::FAILURE;
    };
    let near = ratios.iter().filter(|&&ratio| ratio <= NEAR).count();
    let near_part = near as f64 / ratios.len() as f64;
    println!(
        "Of {} cases, {:.1}% are within {NEAR} times. The median is {:.2}, and the worst {worst:.2}.",
        ratios.len(),
        100.0 * near_part,
        ratios[ratios.len() / 2]
    );
    if near_part >= NEAR_PART && worst <= WORST {
        return ExitCode::SUCCESS;
    }
    eprintln!(
        "error: missed a target: {}% must be within {NEAR} times, and all within {WORST}",
        100.0 * NEAR_PART
    );
    ExitCode::FAILURE
}
