//! A property test of the whole compiler, on random machines, faults and collectives.
//!
//! Each seed gives one source. It is compiled with the default algorithm and with every other that
//! is legal. Each schedule must then be proved, take the time that `explain` predicts and no less
//! than the bound, survive being written and read, and give the right result on threads.
//!
//! To run it at length: `KANGA_SEEDS=0..100000 cargo test --release -p kanga --test property`.

mod chance;
mod collective;
mod incident;
mod topology;

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    ops::Range,
    panic, thread,
};

use chance::Chance;
use fastrand::Rng;
use itertools::Itertools;
use kanga_compiler::{
    Algorithm, BandReport, Diagnostics, Options, Overrides, Program, Source, compile, elaborate,
    explain_briefly,
};
use kanga_ir::{
    Band, Collective, Kind, Proved, Schedule, Topology,
    cost::{band_time, bytes_sent},
    json, limits, listing, prove,
    units::Bytes,
};
use kanga_tools::{
    harness::{Launcher, TestRun},
    simulate,
};
use strum::VariantArray;

const DEFAULT_SEED_COUNT: u64 = 400;

/// This counts the pairs of an algorithm and a collective that it can do. Mesh does 8 collectives.
/// Six algorithms do 5 each, ten do 3, two do 2, and two do 1.
const POSSIBLE_PAIRS: usize = 8 + 6 * 5 + 10 * 3 + 2 * 2 + 2;

/// The generator seldom draws a broadcast on a torus.
const RARELY_DRAWN: &str = "
    topology t {
        node {
            x = ring(3, bandwidth = 50 GB/s, latency = 1 us)
            y = ring(5, bandwidth = 50 GB/s, latency = 1 us)
        }
        faults { absent(4) }
    }
    collective c = broadcast(root = 6, size = 1 KiB .. 2 MiB)";

/// Two times that differ by a smaller part than this are equal but for rounding.
const ROUNDING_ERROR: f64 = 1e-6;

/// The pairs of an algorithm and a collective that have been checked.
type Coverage = BTreeSet<(Algorithm, Kind)>;

#[test]
fn what_compiles_is_right_and_priced_as_built() {
    let seeds = seeds();
    let mut coverage = check_in_parallel(&seeds, random_source);
    coverage.extend(check_source(RARELY_DRAWN, &mut Rng::with_seed(0)));
    // A generator that stopped reaching some algorithm would otherwise go unnoticed.
    if seeds.end - seeds.start >= DEFAULT_SEED_COUNT {
        assert_eq!(coverage.len(), POSSIBLE_PAIRS, "only {coverage:?}");
    }
}

#[test]
fn so_is_what_compiles_round_dead_ports_and_for_uneven_counts() {
    let seeds = seeds();
    let fewer_seeds = seeds.start..seeds.start + (seeds.end - seeds.start) / 4;
    let coverage = check_in_parallel(&fewer_seeds, incident::random_incident);
    if seeds.end - seeds.start >= DEFAULT_SEED_COUNT {
        for algorithm in [Algorithm::Mesh, Algorithm::TwoLevel, Algorithm::Flow] {
            assert!(
                coverage.contains(&(algorithm, Kind::AllToAllV)),
                "only {coverage:?}"
            );
        }
        assert!(
            coverage.contains(&(Algorithm::Hier, Kind::AllReduce)),
            "only {coverage:?}"
        );
    }
}

fn seeds() -> Range<u64> {
    let Ok(range) = env::var("KANGA_SEEDS") else {
        return 0..DEFAULT_SEED_COUNT;
    };
    let (start, end) = range.split_once("..").expect("KANGA_SEEDS is START..END");
    start.parse().unwrap()..end.parse().unwrap()
}

fn check_in_parallel(seeds: &Range<u64>, generate: fn(&mut Rng) -> String) -> Coverage {
    let thread_count = thread::available_parallelism().unwrap().get();
    thread::scope(|scope| {
        let mut threads = vec![];
        for index in 0..thread_count {
            let share = seeds.clone().skip(index).step_by(thread_count);
            let coverage = share.flat_map(move |seed| check_seed(seed, generate));
            threads.push(scope.spawn(|| coverage.collect::<Coverage>()));
        }
        let mut coverage = Coverage::new();
        for thread in threads {
            coverage.extend(thread.join().unwrap());
        }
        coverage
    })
}

/// If a check fails, this adds the seed and the source to its message.
fn check_seed(seed: u64, generate: fn(&mut Rng) -> String) -> Coverage {
    let mut rng = Rng::with_seed(seed);
    let source = &generate(&mut rng);
    let outcome = panic::catch_unwind(move || check_source(source, &mut rng));
    outcome.unwrap_or_else(|_| panic!("seed {seed}:\n{source}"))
}

fn random_source(rng: &mut Rng) -> String {
    let machine = topology::random_machine(rng);
    let collective = collective::random_collective(rng, &machine);
    format!("{}\n{collective}", machine.source)
}

fn check_source(source: &str, rng: &mut Rng) -> Coverage {
    // Random links and faults can leave a group unconnected, or name a link that is not there.
    let Ok(default_program) = program_of(source, None) else {
        return Coverage::new();
    };
    let mut programs = vec![];
    for &algorithm in Algorithm::VARIANTS {
        // The searches are slow, so they get fewer turns.
        let is_search = matches!(algorithm, Algorithm::Planned | Algorithm::Synth);
        if is_search && !rng.one_in(3) {
            continue;
        }
        let program = program_of(source, Some(algorithm)).unwrap();
        let is_legal = explain_briefly(&program, limits::SOURCES).is_ok();
        if is_legal {
            programs.push(program);
        }
    }
    programs.push(default_program);

    let check = |program| check_program(program, rng);
    programs.iter().map(check).collect()
}

fn program_of(source: &str, algorithm: Option<Algorithm>) -> Result<Program, Diagnostics> {
    let source = Source {
        name: "random".into(),
        path: None,
        bytes: source.into(),
    };
    let mut overrides = Overrides::default();
    if let Some(algorithm) = algorithm {
        overrides.settings = vec![("algorithm".into(), algorithm.to_string())];
    }
    elaborate(source, &overrides)
}

/// Returns the algorithm of the first band, and the collective.
fn check_program(program: &Program, rng: &mut Rng) -> (Algorithm, Kind) {
    let compiled = compile(program, Options::default(), &mut |_, _| {}).unwrap();
    let schedule = compiled.schedule;
    let collective = &schedule.collectives[0];
    let explanation = explain_briefly(program, limits::SOURCES).unwrap();
    let reports = &explanation.collectives[0].bands;

    for (band, report) in collective.bands.iter().zip_eq(reports) {
        check_built_as_explained(&program.topology, collective, band, report);
    }
    if collective.counts.is_some() {
        check_simulated_bytes(&schedule, reports[0].size);
    }
    check_round_trip(&schedule, rng);
    check_run(&schedule, rng);
    (reports[0].chosen, collective.kind)
}

fn check_built_as_explained(
    topology: &Topology,
    collective: &Collective,
    band: &Band,
    report: &BandReport,
) {
    let algorithm = &band.algorithm;
    assert_eq!(*algorithm, report.chosen.to_string());
    assert_eq!(band.max_bytes, report.max_bytes, "{algorithm}");
    assert_eq!(band.chunks, report.chunks, "{algorithm}");

    let built_us = 1e6 * band_time(topology, collective, band).seconds(report.size);
    let bound_us = report.bound_us;
    assert!(
        built_us >= bound_us * (1.0 - ROUNDING_ERROR),
        "{algorithm} takes {built_us} us, under the bound of {bound_us} us"
    );

    if report.time.estimated {
        return;
    }
    assert_eq!(band.steps.len(), report.steps, "{algorithm}");
    assert_eq!(band.instruction_count(), report.instructions, "{algorithm}");
    let explained_us = report.time.time_us;
    assert!(
        (built_us - explained_us).abs() <= ROUNDING_ERROR * built_us,
        "{algorithm} takes {built_us} us as built, and {explained_us} us as explained"
    );
}

/// The simulator finds the block of a chunk in the dataflow graph, and the time model by its number.
fn check_simulated_bytes(schedule: &Proved, size: Bytes) {
    let call = simulate::Call {
        schedule,
        collective: 0,
        size,
        late: &BTreeMap::new(),
    };
    let simulation = simulate::simulate(&call, &mut |_, _| {}).unwrap();
    let mut bytes_by_sender = BTreeMap::new();
    for transfer in &simulation.transfers {
        *bytes_by_sender.entry(transfer.from).or_insert(0.0) += transfer.bytes;
    }
    let simulated = bytes_by_sender.into_values().fold(0.0, f64::max);
    let priced = bytes_sent(call.collective(), call.band(), size);
    assert!(
        (simulated - priced).abs() <= ROUNDING_ERROR * priced,
        "the busiest rank sends {simulated} bytes as simulated, and {priced} as priced"
    );
}

fn check_round_trip(schedule: &Proved, rng: &mut Rng) {
    let mut bytes = vec![];
    if rng.bool() {
        json::write(schedule, &mut bytes).unwrap();
    } else {
        listing::write(schedule, &mut bytes).unwrap();
    }
    let read_back = Schedule::read(&bytes).unwrap();
    assert_eq!(&prove(read_back).unwrap(), schedule);
}

/// The launcher fails unless the outputs meet the collective's definition.
fn check_run(schedule: &Proved, rng: &mut Rng) {
    let group = rng.usize(..schedule.collectives[0].groups.len());
    let count = rng.one_of(&[0, 1, 3, 33, 100, 1001]);
    let run = TestRun {
        group,
        in_place: rng.bool(),
        ..TestRun::once(schedule)
    };
    let seed = rng.u64(..);
    Launcher::Threads.run_random(&run, count, seed).unwrap();
}
