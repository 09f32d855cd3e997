//! Measures the command's CPU time and peak memory on large inputs, and holds them to targets.
//!
//! Run it with `cargo bench -p kanga --bench scale`. It exits with an error if it misses a target.

use std::{
    env, fs,
    process::{Command, ExitCode, Stdio},
};

use kanga_compiler::{Overrides, Source, compile_quietly, elaborate};
use kanga_cpu::{Lowered, Members};
use tempfile::TempDir;
use wait4::Wait4;

/// Compiling includes the proof, and writing the JSON.
const COMPILE: &str = "compile in.kanga -o out.json";
const EXPLAIN: &str = "explain in.kanga";
/// No command lowers just one rank, so this program runs itself with this argument to do that.
const LOWER_ONE_RANK: &str = "lower-one-rank";

const JOB_ON_512_GPUS: &str = "
    topology t { use dgx_h100(nodes = 64, fabric = rail_optimised) }
    layout { tp = 8  pp = 4  dp = auto }
    collective gather    = all_gather(over = tp, size = 128 MiB, calls = 1280)
    collective scatter   = reduce_scatter(over = tp, size = 128 MiB, calls = 1280)
    collective stages    = permute(over = pp, pairs = [[0, 1]], size = 16 MiB, calls = 32)
    collective gradients = reduce_scatter(over = dp, size = 4 GB)
    collective weights   = all_gather(over = dp, size = 4 GB)
    collective norm      = all_reduce(size = 4)";

fn main() -> ExitCode {
    if env::args().any(|argument| argument == LOWER_ONE_RANK) {
        lower_one_rank();
        return ExitCode::SUCCESS;
    }
    let mut results = Results::start();
    rings(&mut results);
    large_clusters(&mut results);
    synthesis(&mut results);
    selection_by_cost(&mut results);
    defaults_at_scale(&mut results);
    one_rank_of_many(&mut results);
    sweeps(&mut results);
    results.finish()
}

fn rings(results: &mut Results) {
    const SMALL: u32 = 256;
    const LARGE: u32 = 1024;
    let source = |ranks: u32| {
        format!(
            "topology t {{ node {{ gpu = switch({ranks}, bandwidth = 50 GB/s, latency = 5 us) }} }}
             collective c = all_reduce(algorithm = ring, channels = 1)"
        )
    };
    let small = results.measure(Case {
        name: "compile a ring all-reduce, 256 ranks",
        arguments: COMPILE,
        source: source(SMALL),
        runs: 9,
        // These are 1/500 of MSCCLang's time for the same ring, and 1/20 of its memory.
        max_seconds: 0.0576,
        max_megabytes: Some(49.0),
    });

    let instructions = |ranks: u32| f64::from(2 * ranks * (ranks - 1));
    let seconds_per_instruction = small.seconds / instructions(SMALL);
    results.measure(Case {
        name: "compile a ring all-reduce, 1,024 ranks",
        arguments: COMPILE,
        source: source(LARGE),
        runs: 3,
        // An instruction may take three times as long as in the small ring.
        max_seconds: 3.0 * seconds_per_instruction * instructions(LARGE),
        max_megabytes: None,
    });
}

fn large_clusters(results: &mut Results) {
    results.measure(Case {
        name: "compile an all-reduce, 2,048 × 8 ranks, 64 MiB",
        arguments: COMPILE,
        source: on_cluster(2048, "all_reduce(size = 64 MiB)"),
        runs: 3,
        max_seconds: 10.0,
        max_megabytes: Some(2147.0),
    });

    // A person waits for an explanation, so it should take about 2 s, and never a quarter more.
    const MAX_SECONDS_TO_EXPLAIN: f64 = 2.5;
    results.measure(Case {
        name: "explain an all-reduce, 16,384 × 8 ranks, 64 MiB",
        arguments: EXPLAIN,
        source: on_cluster(16_384, "all_reduce(size = 64 MiB)"),
        runs: 3,
        max_seconds: MAX_SECONDS_TO_EXPLAIN,
        max_megabytes: None,
    });
    results.measure(Case {
        name: "explain an all-reduce, 16,384 × 8 ranks, every size",
        arguments: EXPLAIN,
        source: on_cluster(16_384, "all_reduce()"),
        runs: 3,
        max_seconds: MAX_SECONDS_TO_EXPLAIN,
        max_megabytes: None,
    });
}

fn synthesis(results: &mut Results) {
    let four_nodes = "
        topology t {
            node { gpu = switch(8, bandwidth = 300 GB/s) }
            cluster { host = switch(4, bandwidth = 25 GB/s) }
        }
        collective c = all_gather(algorithm = synth, size = 16 GiB)";
    results.measure(Case {
        name: "synthesise an all-gather, 4 × 8 ranks, 16 GiB",
        arguments: COMPILE,
        source: four_nodes.into(),
        runs: 3,
        // This is 1/100 of ForestColl's time.
        max_seconds: 0.53,
        max_megabytes: None,
    });

    let torus = "
        topology t {
            node {
                x = ring(32, bandwidth = 50 GB/s, latency = 0.5 us)
                y = ring(32, bandwidth = 50 GB/s, latency = 0.5 us)
            }
        }
        collective c = all_gather(algorithm = synth, size = 1 GiB)";
    results.measure(Case {
        name: "synthesise an all-gather, 32 × 32 torus, 1 GiB",
        arguments: COMPILE,
        source: torus.into(),
        runs: 3,
        // This is 1/20 of TACOS's time.
        max_seconds: 4.65,
        max_megabytes: None,
    });
}

fn selection_by_cost(results: &mut Results) {
    for size in ["64 KiB", "1 GiB"] {
        results.measure(Case {
            name: &format!("select by cost, 128 × 8 ranks, {size}"),
            arguments: COMPILE,
            source: on_cluster(128, &format!("all_reduce(select = cost, size = {size})")),
            runs: 1,
            max_seconds: 10.0,
            max_megabytes: None,
        });
    }
}

fn defaults_at_scale(results: &mut Results) {
    const MAX_SECONDS: f64 = 10.0;
    /// Ten times the nodes may cost this many times as much.
    const MAX_GROWTH: f64 = 20.0;
    let ring = "ring(16, bandwidth = 100 GB/s, latency = 1 us, message = 0.15 us)";
    let torus = format!("node {{ x = {ring} y = {ring} z = {ring} }}");

    for kind in ["all_reduce", "all_gather", "reduce_scatter", "broadcast"] {
        let mut measure = |machine: &str, topology: &str, max_seconds: f64| {
            results.measure(Case {
                name: &format!("compile {kind}, {machine}"),
                arguments: COMPILE,
                source: format!("topology t {{ {topology} }}\ncollective c = {kind}()"),
                runs: 1,
                max_seconds,
                max_megabytes: Some(1000.0),
            })
        };
        let tenth = measure("128 DGX H100", "use dgx_h100(nodes = 128)", MAX_SECONDS);
        let max_seconds = MAX_SECONDS.min(MAX_GROWTH * tenth.seconds);
        measure("1,280 DGX H100", "use dgx_h100(nodes = 1280)", max_seconds);
        let degraded = "use dgx_h100(nodes = 512) faults { absent(1003) }";
        measure("512 DGX H100 less one GPU", degraded, MAX_SECONDS);
        measure("16 × 16 × 16 torus", &torus, MAX_SECONDS);
    }
}

fn one_rank_of_many(results: &mut Results) {
    for kind in ["all_reduce", "all_gather"] {
        results.measure(Case {
            name: &format!("compile {kind}, and lower one rank of 10,240"),
            arguments: LOWER_ONE_RANK,
            source: format!(
                "topology t {{ use dgx_h100(nodes = 1280) }}
                 collective c = {kind}()"
            ),
            runs: 1,
            // Compiling may take 10 s, and lowering half as long again.
            max_seconds: 15.0,
            max_megabytes: Some(1000.0),
        });
    }
}

fn sweeps(results: &mut Results) {
    // In the first sweep each row has a machine of its own, so no row can use another's work.
    for (name, arguments) in [
        (
            "sweep a job on 512 H100, 100 machines",
            "sweep in.kanga --vary host.bandwidth=25GB/s,30GB/s,35GB/s,40GB/s,45GB/s,50GB/s,60GB/s,75GB/s,90GB/s,100GB/s \
             --vary host.latency=5us,6us,7us,8us,9us,10us,11us,12us,13us,14us",
        ),
        (
            "sweep a job on 512 H100, 120 layouts",
            "sweep in.kanga --vary tp=1,2,4,8,16 --vary pp=2,4,8,16 --orders",
        ),
    ] {
        results.measure(Case {
            name,
            arguments,
            source: JOB_ON_512_GPUS.into(),
            runs: 1,
            max_seconds: 10.0,
            max_megabytes: None,
        });
    }
}

/// Does what one process of a large job does before its first call.
fn lower_one_rank() {
    let source = Source {
        name: "in.kanga".into(),
        path: None,
        bytes: fs::read("in.kanga").unwrap(),
    };
    let program = elaborate(source, &Overrides::default());
    let proved = program.and_then(|program| compile_quietly(&program));
    let proved = proved.unwrap_or_else(|errors| panic!("{errors}"));
    let size = proved.collectives[0].groups[0].len();
    let position = size / 3;
    Lowered::for_members(&proved, 0, 0, Members::One { position, size }).unwrap();
}

/// Returns the source of a collective on so many `nodes` of eight GPUs.
fn on_cluster(nodes: u32, collective: &str) -> String {
    format!(
        "topology t {{
            node {{ gpu = switch(8, bandwidth = 450 GB/s, latency = 1 us) }}
            cluster {{ host = switch({nodes}, bandwidth = 400 Gb/s, latency = 5 us) }}
        }}
        collective c = {collective}"
    )
}

/// One command to measure, with its targets.
struct Case<'a> {
    name: &'a str,
    arguments: &'a str,
    /// The command finds this in `in.kanga`.
    source: String,
    /// Of so many runs, the one with the median time counts.
    runs: usize,
    max_seconds: f64,
    max_megabytes: Option<f64>,
}

#[derive(Clone, Copy)]
struct Usage {
    /// This is CPU time, which suffers less than wall time from other work on the machine.
    seconds: f64,
    megabytes: f64,
}

/// Prints a row for each case, and remembers the targets that were missed.
struct Results {
    misses: Vec<String>,
}

impl Results {
    fn start() -> Results {
        println!("{:<54}{:>9}{:>9}  at most", "work", "CPU s", "MB");
        Results { misses: vec![] }
    }

    fn measure(&mut self, case: Case) -> Usage {
        let usage = median_usage(&case);
        let Usage { seconds, megabytes } = usage;
        let name = case.name;

        let mut targets = format!("{:.3} s", case.max_seconds);
        if seconds > case.max_seconds {
            let miss = format!("{name}: it took {seconds:.3} s, and the target is {targets}");
            self.misses.push(miss);
        }
        if let Some(limit) = case.max_megabytes {
            targets += &format!(", {limit} MB");
            if megabytes > limit {
                let miss =
                    format!("{name}: it took {megabytes:.1} MB, and the target is {limit} MB");
                self.misses.push(miss);
            }
        }
        println!("{name:<54}{seconds:>9.3}{megabytes:>9.0}  {targets}");
        usage
    }

    fn finish(self) -> ExitCode {
        for miss in &self.misses {
            eprintln!("error: missed a target: {miss}");
        }
        if self.misses.is_empty() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        }
    }
}

fn median_usage(case: &Case) -> Usage {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.kanga"), &case.source).unwrap();
    let mut usages: Vec<Usage> = (0..case.runs).map(|_| run_once(case, &folder)).collect();
    usages.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    usages[case.runs / 2]
}

fn run_once(case: &Case, folder: &TempDir) -> Usage {
    // Warnings would clutter the table, so standard error is shown only if the command fails.
    let log_path = folder.path().join("stderr");
    let mut kanga = match case.arguments {
        LOWER_ONE_RANK => Command::new(env::current_exe().unwrap()),
        _ => Command::new(env!("CARGO_BIN_EXE_kanga")),
    };
    kanga.current_dir(folder).args(case.arguments.split(' '));
    kanga.stdout(Stdio::null());
    kanga.stderr(fs::File::create(&log_path).unwrap());

    let ended = kanga.spawn().unwrap().wait4().unwrap();
    let log = fs::read_to_string(&log_path).unwrap();
    assert!(ended.status.success(), "{} failed: {log}", case.name);
    Usage {
        seconds: (ended.rusage.utime + ended.rusage.stime).as_secs_f64(),
        megabytes: ended.rusage.maxrss as f64 / 1e6,
    }
}
