//! Measures what the search for cliffs adds to a compile, which must be at most as much again.
//!
//! Run it with `cargo bench -p kanga-compiler --bench warnings`. It exits with an error if it misses
//! that target.

use std::{process::ExitCode, time::Instant};

use itertools::{Itertools, iproduct};
use kanga_compiler::{Options, Overrides, Source, compile, elaborate};

const MAX_RATIO: f64 = 2.0;
/// The two compiles take turns this many times, and the fastest of each counts.
const RUNS: usize = 5;
/// Starting the command takes about this long, with or without warnings.
const SECONDS_TO_START: f64 = 1e-3;

const MACHINES: [&str; 8] = [
    "dgx1_v100",
    "dgx_h100",
    "dgx_h100(nodes = 16)",
    "dgx_h100(nodes = 63) faults { absent(9) }",
    "gb200_nvl72",
    "inf2",
    "trn2(nodes = 4)",
    "torus3d faults { down(0, 1) }",
];
/// Each is a call, and the number of collectives that make it.
const CALLS: [(&str, usize); 5] = [
    ("all_reduce(size = 1 KiB)", 1),
    ("all_reduce(size = 64 MiB)", 20),
    ("all_reduce()", 1),
    ("broadcast(size = 16 MiB)", 1),
    ("all_to_all(size = 1 MiB)", 1),
];

fn main() -> ExitCode {
    println!("{:<76}{:>9}{:>9}", "work", "quiet ms", "ratio");
    let mut worst = 0.0f64;
    for (machine, (call, count)) in iproduct!(MACHINES, CALLS) {
        let mut collectives = (0..count).map(|number| format!("collective c{number} = {call}"));
        let text = format!("topology t {{ use {machine} }}\n{}", collectives.join("\n"));
        let mut quiet = f64::INFINITY;
        let mut warning = f64::INFINITY;
        for _ in 0..RUNS {
            quiet = quiet.min(seconds_to_compile(&text, false));
            warning = warning.min(seconds_to_compile(&text, true));
        }
        let ratio = warning / quiet;
        let name = format!("{count} × {call} on {machine}");
        println!("{name:<76}{:>9.1}{ratio:>9.2}", quiet * 1e3);
        worst = worst.max(ratio);
    }
    if worst <= MAX_RATIO {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: missed a target: warnings made a compile take {worst:.2} times as long");
    ExitCode::FAILURE
}

fn seconds_to_compile(text: &str, finds_cliffs: bool) -> f64 {
    let start = Instant::now();
    let source = Source {
        name: "in.kanga".into(),
        path: None,
        bytes: text.into(),
    };
    let program = elaborate(source, &Overrides::default()).unwrap();
    let options = Options {
        finds_cliffs,
        ..Options::default()
    };
    compile(&program, options, &mut |_, _| {}).unwrap();
    SECONDS_TO_START + start.elapsed().as_secs_f64()
}
