//! Runs the emitted text on the CPU.

use std::{fs, process::Command};

use kanga_cuda::Toolchain;
use kanga_ir::Protocol;

use crate::{
    suite::Suite,
    support::{
        ADDRESS_SANITIZER, API_SCHEDULE, HOSTILE_NAMES, THREAD_SANITIZER, TINY_SCRATCH,
        UNOPTIMISED, build, build_api_test, build_self_check, compile, emit, expect_status,
        replace_once, schedule_named, seeds, with_bands,
    },
};

#[test]
#[ignore = "needs a C++ compiler"]
fn every_algorithm_under_thread_sanitizer() {
    check_every_algorithm(THREAD_SANITIZER);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn every_algorithm_under_address_sanitizer() {
    check_every_algorithm(ADDRESS_SANITIZER);
}

fn check_every_algorithm(sanitizer: &[&str]) {
    let suite = Suite::algorithms();
    let driver = suite.build(&Toolchain::emulator().with(TINY_SCRATCH).with(sanitizer));
    let check = |seed, gpus| {
        let result = suite.check(&driver, seed, &[("KANGA_EMULATOR_GPUS", gpus)]);
        result.unwrap_or_else(|error| panic!("seed {seed} on {gpus} GPUs: {error}"));
    };
    for seed in seeds(3) {
        check(seed, "16");
    }
    check(3, "1");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn every_type_and_operator_has_the_interpreters_bits() {
    let mut suite = Suite::arithmetic();
    suite.schedules.extend(suite.under_ll128().schedules);
    let driver = suite.build(&Toolchain::emulator().with(TINY_SCRATCH).with(UNOPTIMISED));
    assert_eq!(suite.check(&driver, 0, &[]), Ok(()));
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_default_settings_serve_large_calls_and_long_programs() {
    let schedule = compile(
        "topology t {
             node { gpu = switch(3, bandwidth = 1 GB/s, latency = 1 us) }
             cluster { host = switch(2, bandwidth = 1 GB/s) }
         }
         collective bands = all_reduce(over = gpu)
         collective long = all_reduce(groups = [[0, 1, 2]], algorithm = ring, slices = 100)
         collective across = reduce_scatter(algorithm = hier, slices = 2)",
    );
    let mixed = with_bands(
        "c = all_reduce(groups = [[0, 1]], algorithm = ring, slices = 1)",
        &[Protocol::Simple, Protocol::Ll, Protocol::Ll128],
        &[4 * 8192, 4 * 262_145],
    );
    // The starts of chunks are aligned once they have 4,096 elements.
    let counts = vec![8192, 8193, 3 * 4096 - 1, 3 * 4096 + 1, 5, 262_145, 300_007];
    let suite = Suite::new(vec![schedule, mixed], counts);
    // Here a warp has its real size, and so moves four lines at once.
    let driver = suite.build(&Toolchain::emulator().with(&["-DKANGA_EMULATOR_WARP_THREADS=32"]));
    assert_eq!(suite.check(&driver, 0, &[]), Ok(()));
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_api_serves_processes_and_threads_and_reports_every_failure() {
    for sanitizer in [THREAD_SANITIZER, ADDRESS_SANITIZER] {
        let toolchain = Toolchain::emulator().with(TINY_SCRATCH);
        let program = build_api_test(&toolchain.with(sanitizer).with(UNOPTIMISED));
        for seed in seeds(2) {
            let mut command = Command::new(program.path());
            let printed = expect_status(0, command.env("KANGA_EMULATOR_SEED", seed.to_string()));
            assert!(printed.contains("all scenarios passed"), "{printed}");
            assert!(!printed.contains("left out"), "{printed}");
            assert_eq!(
                warnings_of_fallback(&printed),
                OBJECTIONS_TO_LL128,
                "{printed}"
            );
        }
    }
}

/// `programs/api.cu` gives the machine one flaw after another, and each must be reported once.
const OBJECTIONS_TO_LL128: [&str; 4] = [
    "2 and 3, their link lacks native atomics, so it is not NVLink",
    "1 and 2, one cannot see the other's GPU, so their link is unknown",
    "1 and 2, their GPUs differ in compute capability",
    "0 and 1, their GPUs are not known to keep 128 bytes together",
];

fn warnings_of_fallback(printed: &str) -> Vec<&str> {
    let start = "kanga: warning: group 0 of mixed uses the protocol simple in place of ll128: between positions ";
    let lines = printed.lines();
    lines.filter_map(|line| line.strip_prefix(start)).collect()
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_self_check_passes_what_is_right_and_fails_what_is_wrong() {
    let every_kind = compile(include_str!("../../../../golden/listings/mesh.kanga"));
    let odd_types = compile(
        "topology t { cluster { host = switch(5, bandwidth = 1 GB/s) } }
         collective a = all_reduce(dtype = f16, op = avg)
         collective b = reduce(dtype = f64, op = prod, root = 2)
         collective c = reduce_scatter(dtype = i8, op = min)",
    );
    let lines = with_bands(
        "lines = broadcast(groups = [[0, 1]])",
        &[Protocol::Ll128],
        &[],
    );
    let text = emit(&Suite::new(vec![every_kind, odd_types, lines], vec![]).schedules);
    let text = replace_once(&text, "add(a, b);", "getenv(\"PLANTED\") ? a : add(a, b);");
    let toolchain = Toolchain::emulator().with(UNOPTIMISED);
    let program = build_self_check(toolchain.with(&["-DKANGA_LL128=0"]), &text);
    let expect = |arguments: &str, (variable, value): (&str, &str), status, phrase: &str| {
        let mut command = Command::new(program.path());
        command.args(arguments.split(' ')).env(variable, value);
        let printed = expect_status(status, &mut command);
        assert!(printed.contains(phrase), "{command:?}\n{printed}");
    };
    let gpus = |count| ("KANGA_EMULATOR_GPUS", count);
    let row = "\n        1024          256                 mesh ";

    expect("-e 32K -f 16 -n 1", gpus("8"), 0, "# Group 0 on 5 GPUs.");
    expect("-e 32K -f 16 -n 1", gpus("1"), 0, "# Group 0 on 1 GPU.");
    expect("-b 1K -e 1K -c sum_0", gpus("8"), 0, row);
    expect("-e 1K -c lines_2", gpus("8"), 0, "1, KANGA_LL128 is 0");
    expect("-e 1K", gpus("0"), 77, "there is no CUDA driver and GPU");
    expect("-e 1K -c sum_0", ("PLANTED", ""), 1, "elements were wrong");
    expect("-e 1X", gpus("8"), 2, "1X is not a number");
    expect(
        "-c nothing",
        gpus("8"),
        2,
        "no collective nothing, only sum_0, ",
    );
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_self_check_runs_across_a_network_with_a_process_for_each_position() {
    let main = concat!(
        "#define KANGA_MAIN\n#define main self_check\n#include \"schedule.cu\"\n#undef main\n",
        include_str!("programs/processes.h"),
        r#"int main(int, char **argv) {
            int failures = 0;
            run_in_processes(RANKS, [&](int position) {
                const std::string number = std::to_string(position);
                const char *arguments[] = {"", "-c", "across", "-e", "4K", "-f", "16", "-p", &number[0], "-r", argv[1]};
                failures += self_check(11, const_cast<char **>(arguments));
            });
            return failures;
        }"#
    );
    let text = emit(&[compile(API_SCHEDULE)]);
    let toolchain = Toolchain::emulator().with(UNOPTIMISED);
    let program = build(&toolchain, &text, main);
    let folder = tempfile::tempdir().unwrap();
    let run = |status| expect_status(status, Command::new(program.path()).arg(folder.path()));
    let printed = run(0);
    assert_eq!(printed.matches("and from a graph: right").count(), 4);
    assert!(run(4).contains("has been used before"));
}

#[test]
#[ignore = "needs a C++ compiler"]
fn any_name_arrives_unchanged() {
    let main = r#"
        #include "schedule.cu"
        int main() {
            for (const auto &collective : kanga::collectives()) printf("[%s]", collective.name);
        }"#;
    let toolchain = Toolchain::emulator()
        .with(UNOPTIMISED)
        .with(&["-trigraphs"]);
    let program = build(&toolchain, &emit(&HOSTILE_NAMES.map(schedule_named)), main);
    let printed = expect_status(0, &mut Command::new(program.path()));
    assert_eq!(printed, format!("[{}]", HOSTILE_NAMES.join("][")));
}

#[test]
#[ignore = "needs a C compiler"]
fn the_declarations_are_plain_c() {
    let user = r#"
        #define KANGA_DECLARATIONS_ONLY
        #include "schedule.cu"
        int status(kanga_cuda_comm *comm) { return kanga_status(comm); }
    "#;
    let folder = tempfile::tempdir().unwrap();
    let text = emit(&HOSTILE_NAMES.map(schedule_named));
    fs::write(folder.path().join("schedule.cu"), text).unwrap();
    fs::write(folder.path().join("user.c"), user).unwrap();
    let arguments = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-c", "user.c"];
    expect_status(0, Command::new("cc").current_dir(&folder).args(arguments));
}
