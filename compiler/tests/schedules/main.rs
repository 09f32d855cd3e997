//! What the compiler emits and says about it.

mod all_to_all;
mod dataflows;
mod graphs;
mod incidents;
mod mutation;
mod nccl;
mod prices;
mod searches;
mod selection;
mod slow_routes;
mod sums;
mod switches;
mod terms;
mod tiers;
mod wiring;

use kanga_compiler::{BandReport, Compiled, Options, Overrides, Program, Source, elaborate};
use kanga_ir::{Band, Instruction, limits};

fn program(source: &str) -> Program {
    let path = Some(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/test.kanga").into());
    elaborate(
        Source {
            name: "test.kanga".into(),
            path,
            bytes: source.into(),
        },
        &Overrides::default(),
    )
    .unwrap()
}

/// `topology` is what stands between the braces, and may `use` an example.
fn source(topology: &str, call: &str) -> String {
    format!("topology t {{ {topology} }}\ncollective c = {call}")
}

fn try_compile(topology: &str, call: &str) -> Result<Compiled, String> {
    kanga_compiler::compile(
        &program(&source(topology, call)),
        Options::default(),
        &mut |_, _| {},
    )
    .map_err(|error| error.to_string())
}

/// The last band, built and proved.
fn band(topology: &str, call: &str) -> Band {
    try_compile(topology, call).unwrap().schedule.collectives[0]
        .bands
        .last()
        .unwrap()
        .clone()
}

fn reports(topology: &str, call: &str) -> Vec<BandReport> {
    kanga_compiler::explain_briefly(&program(&source(topology, call)), limits::SOURCES)
        .unwrap()
        .collectives
        .remove(0)
        .bands
}

fn report(topology: &str, call: &str) -> BandReport {
    reports(topology, call).pop().unwrap()
}

/// Like [`report`], but it also asks what `select = cost` would find.
fn searched_report(topology: &str, call: &str) -> BandReport {
    let explanation = kanga_compiler::explain(&program(&source(topology, call)), limits::SOURCES);
    explanation.unwrap().collectives.remove(0).bands.remove(0)
}

fn instructions(band: &Band) -> impl Iterator<Item = Instruction<'_>> {
    band.steps.iter().flat_map(|step| step.iter())
}

/// Each remote source: the rank that it leaves, the one that it reaches, and its part of a block.
fn transfers(band: &Band) -> Vec<(u32, u32, f64)> {
    let part = |it: Instruction| it.chunk_count() as f64 / band.chunks as f64;
    instructions(band)
        .flat_map(|it| {
            it.remote_sources()
                .map(|from| (from.rank.0, it.to.rank.0, part(it)))
                .collect::<Vec<_>>()
        })
        .collect()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance * expected.abs(),
        "{found} is not within {tolerance} of {expected}"
    );
}

fn switch(ranks: usize) -> String {
    format!("node {{ gpu = switch({ranks}, bandwidth = 50 GB/s, latency = 5 us) }}")
}

fn network(hosts: usize) -> String {
    format!("cluster {{ host = switch({hosts}, bandwidth = 50 GB/s, latency = 5 us) }}")
}

fn servers(gpus: usize, hosts: usize) -> String {
    format!(
        "node {{ gpu = switch({gpus}, bandwidth = 450 GB/s, latency = 1 us) }} {}",
        network(hosts)
    )
}

fn chips(cores: usize, chips: usize) -> String {
    format!(
        "chip {{ core = switch({cores}, bandwidth = 700 GB/s, latency = 0.5 us) }} {}",
        switch(chips)
    )
}

fn grid(wiring: &str, sizes: &[usize]) -> String {
    let axis = |(index, size)| {
        format!("a{index} = {wiring}({size}, bandwidth = 50 GB/s, latency = 1 us) ")
    };
    format!(
        "node {{ {} }}",
        sizes.iter().enumerate().map(axis).collect::<String>()
    )
}

const DGX1: &str = r#"use "dgx1.kanga""#;
const SUPERPOD: &str = r#"use "superpod.kanga""#;
const TRN2: &str = r#"use "trn2.kanga""#;
const ULTRASERVER: &str = r#"use "ultraserver.kanga""#;
