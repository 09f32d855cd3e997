//! What the tests share: compiling sources, emitting files, and building and running programs.

use std::{env, ops::Range, process::Command};

use kanga_compiler::Program;
use kanga_cuda::{CudaFile, Executable, Toolchain};
use kanga_ir::{Band, Protocol, Proved, Schedule, prove, units::Bytes};
use kanga_lower::sample;

/// With slots and cells this small, a few thousand elements take many passes.
pub const TINY_SCRATCH: &[&str] = &[
    "-DKANGA_SLOT_BYTES=4096",
    "-DKANGA_CELL_BYTES=512",
    "-DKANGA_LL128_CELL_BYTES=2048",
    "-DKANGA_TILE_UNIT=16",
    "-DKANGA_MOST_ROUND_BYTES=8192",
    "-DKANGA_LEAST_ROUND_BYTES=512",
];
pub const THREAD_SANITIZER: &[&str] = &["-fsanitize=thread", "-g1"];
pub const ADDRESS_SANITIZER: &[&str] = &[
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
    "-g1",
];
/// Most tests spend longer in the C++ compiler than in running.
pub const UNOPTIMISED: &[&str] = &["-O0"];

/// The schedule that `programs/api.cu` expects, besides one that has protocols.
pub const API_SCHEDULE: &str = "
    topology two {
        node { gpu = switch(4, bandwidth = 1 GB/s) }
        cluster { host = switch(2, bandwidth = 1 GB/s) }
    }
    collective ring = all_reduce(dtype = u32, over = gpu, algorithm = ring)
    collective mesh = all_reduce(dtype = u32, over = gpu, algorithm = mesh)
    collective across = all_reduce(dtype = u32, groups = [[0, 1, 4, 5]], algorithm = hier, slices = 1)";

/// Three nodes of four GPUs, whose links offer every protocol.
pub const WITH_PROTOCOLS: &str = "
    topology offering {
        node { gpu = switch(4, bandwidth = 1 GB/s, latency = 3 us, ll_latency = 1 us, ll128_latency = 2 us) }
        cluster { host = switch(3, bandwidth = 1 GB/s, latency = 9 us, ll_latency = 4 us, ll128_latency = 6 us) }
    }";

/// Each of these would end a string or a comment, or be misread, if it were not escaped.
pub const HOSTILE_NAMES: [&str; 8] = [
    "\"); abort(); (\"",
    "*/ #error /*",
    ")\"",
    "a\n#error\r",
    "ends in \\",
    "??/",
    "größe\u{202e}7",
    "%s%n",
];

/// With `KANGA_SWEEP=1`, the tests try every seed and every kernel, and take twice as long.
pub fn is_sweep() -> bool {
    env::var("KANGA_SWEEP").is_ok_and(|value| value == "1")
}

/// Returns `count` seeds in a sweep, and otherwise one.
pub fn seeds(count: u64) -> Range<u64> {
    if is_sweep() { 0..count } else { 0..1 }
}

pub fn compile(source: &str) -> Proved {
    kanga_compiler::compile_quietly(&elaborate(source)).unwrap()
}

pub fn elaborate(source: &str) -> Program {
    let source = kanga_compiler::Source {
        name: "test".into(),
        path: None,
        bytes: source.into(),
    };
    kanga_compiler::elaborate(source, &Default::default()).unwrap()
}

pub fn edited(proved: &Proved, edit: impl FnOnce(&mut Schedule)) -> Proved {
    let mut schedule = Schedule::clone(proved);
    edit(&mut schedule);
    prove(schedule).unwrap()
}

/// Returns a collective on `WITH_PROTOCOLS` with the same steps in several bands. Each band but the
/// last ends at one of `limits`.
pub fn with_bands(collective: &str, protocols: &[Protocol], limits: &[u64]) -> Proved {
    let compiled = compile(&format!("{WITH_PROTOCOLS} collective {collective}"));
    edited(&compiled, |schedule| {
        let bands = &mut schedule.collectives[0].bands;
        let model = bands.pop().unwrap();
        bands.clear();
        for (index, &protocol) in protocols.iter().enumerate() {
            bands.push(Band {
                protocol,
                max_bytes: limits.get(index).copied().map(Bytes),
                ..model.clone()
            });
        }
    })
}

/// Returns a small schedule whose collective and algorithm are both called `name`.
pub fn schedule_named(name: &str) -> Proved {
    let mut collective = sample::exchange(2);
    collective.name = name.into();
    collective.bands[0].algorithm = name.into();
    sample::proved(collective)
}

/// Returns one file that holds all the schedules.
pub fn emit(schedules: &[Proved]) -> String {
    let mut file = CudaFile::default();
    for schedule in schedules {
        file.add(schedule).unwrap();
    }
    let mut bytes = vec![];
    file.write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

pub fn replace_once(text: &str, old: &str, new: &str) -> String {
    assert_eq!(text.matches(old).count(), 1, "{old}");
    text.replace(old, new)
}

pub fn build(toolchain: &Toolchain, cuda_file: &str, main: &str) -> Executable {
    let built = toolchain.build(cuda_file.as_bytes(), main);
    built.unwrap_or_else(|error| panic!("{error}"))
}

pub fn build_self_check(toolchain: Toolchain, cuda_file: &str) -> Executable {
    let toolchain = toolchain.with(&["-DKANGA_MAIN"]);
    build(&toolchain, cuda_file, "#include \"schedule.cu\"")
}

pub fn build_api_test(toolchain: &Toolchain) -> Executable {
    let main = concat!(
        "#include \"schedule.cu\"\n#include \"local_group.h\"\n",
        include_str!("programs/processes.h"),
        include_str!("programs/api.cu"),
    );
    // No size would pick its protocol by itself in this order.
    let mixed = with_bands(
        "mixed = all_reduce(dtype = u32, over = gpu, algorithm = ring, slices = 1)",
        &[Protocol::Simple, Protocol::Ll128, Protocol::Ll],
        &[64, 8192],
    );
    build(toolchain, &emit(&[compile(API_SCHEDULE), mixed]), main)
}

/// Asserts that the command ends with `status`, and returns all that it printed.
pub fn expect_status(status: i32, command: &mut Command) -> String {
    let output = command.output();
    let output = output.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{printed}");
    printed
}
