//! Checks what NVIDIA's compiler makes of the emitted text. Nothing here needs a GPU.

use std::{env, fs, process::Command};

use kanga_cuda::Toolchain;
use kanga_ir::Proved;

use crate::{
    suite::Suite,
    support::{
        API_SCHEDULE, build_api_test, build_self_check, compile, emit, expect_status, is_sweep,
    },
};

const STRICT: &[&str] = &[
    "--Werror",
    "all-warnings",
    "-Xcompiler",
    "-Wall,-Wextra,-Werror",
];

/// There are 60 pairs of type and operator. Signed integers share 8 of their kernels with unsigned
/// ones. Copies add 4 widths, and the accumulator adds 5, since an average of f16 always has it.
const KERNELS_PER_PROTOCOL: usize = 60 - 8 + 4 + 5;

/// This is how the protocols are mangled in the names of kernels.
const SIMPLE: &str = "ProtocolE0E";
const LL: &str = "ProtocolE1E";
const LL128: &str = "ProtocolE2E";

/// Each of these would mean a scope too narrow for peers, a stale cache, memory on the stack, or
/// arithmetic that gives other bits.
const BANNED_IN_PTX: &[&str] = &[
    ".gpu.",
    ".cta.global",
    ".nc.",
    ".local",
    "fma.",
    ".rn.ftz",
    "add.ftz",
    "mul.ftz",
    "approx",
];

#[test]
#[ignore = "needs nvcc"]
fn kernels_compile_well_for_sm_80() {
    check_kernels(&["-arch=sm_80"]);
}

#[test]
#[ignore = "needs nvcc"]
fn kernels_compile_well_for_sm_90_even_with_fast_math() {
    check_kernels(&["-arch=sm_90", "--use_fast_math"]);
}

#[test]
#[ignore = "needs nvcc"]
fn kernels_compile_well_for_sm_100() {
    check_kernels(&["-arch=sm_100"]);
}

#[test]
#[ignore = "needs nvcc and NCCL"]
fn the_programs_link_and_say_that_there_is_no_gpu() {
    let strict = |links_nccl| Toolchain::nvcc(links_nccl).with(STRICT);
    let within_a_node = emit(&[compile(include_str!(
        "../../../../golden/listings/ring.kanga"
    ))]);
    let across_nodes = emit(&[compile(API_SCHEDULE)]);
    let also_for_sm_100 = strict(true).with(&["-gencode=arch=compute_100,code=sm_100"]);
    let programs = [
        build_self_check(strict(false), &within_a_node),
        build_self_check(also_for_sm_100, &across_nodes),
        build_api_test(&strict(true)),
    ];
    for program in programs {
        // Every GPU is hidden, in case there is one.
        let mut command = Command::new(program.path());
        let printed = expect_status(77, command.env("CUDA_VISIBLE_DEVICES", ""));
        assert!(
            printed.contains("there is no CUDA driver and GPU"),
            "{printed}"
        );
    }
}

/// The kernels must give no warning, use no stack, and have the right accesses to memory.
fn check_kernels(flags: &[&str]) {
    let suite = Suite::arithmetic();
    let with_lines = all_or_sample(suite.under_ll128().schedules);
    let mut schedules = all_or_sample(suite.schedules);
    schedules.extend(with_lines);
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("all.cu"), emit(&schedules)).unwrap();
    let mut command = Command::new(env::var_os("NVCC").unwrap_or("nvcc".into()));
    command.current_dir(&folder).args(STRICT).args(flags);
    command.args([
        "-std=c++17",
        "--cubin",
        "--keep",
        "--resource-usage",
        "all.cu",
    ]);
    let report = expect_status(0, &mut command);

    let ptx = fs::read_to_string(folder.path().join("all.ptx")).unwrap();
    let kernels: Vec<&str> = ptx.split(".entry ").skip(1).collect();
    for protocol in [SIMPLE, LL, LL128] {
        let count = kernels.iter().filter(|it| is_for(protocol, it)).count();
        if is_sweep() {
            assert_eq!(count, KERNELS_PER_PROTOCOL, "{protocol}");
        } else {
            assert!(count >= 12, "only {count} kernels for {protocol}");
        }
    }
    for kernel in &kernels {
        check_instructions(kernel);
    }

    let frames: Vec<&str> = report
        .lines()
        .filter(|line| line.contains("spill"))
        .collect();
    assert!(frames.len() >= kernels.len(), "{report}");
    for frame in frames {
        let empty = "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads";
        assert_eq!(frame.trim(), empty, "{report}");
    }
}

/// Each type has ten schedules, so every seventh still meets every type and every operator.
fn all_or_sample(schedules: Vec<Proved>) -> Vec<Proved> {
    let step = if is_sweep() { 1 } else { 7 };
    schedules.into_iter().step_by(step).collect()
}

fn is_for(protocol: &str, kernel: &str) -> bool {
    kernel.lines().next().unwrap().contains(protocol)
}

fn check_instructions(kernel: &str) {
    let name = kernel.lines().next().unwrap();
    let mut needed = vec!["ld.acquire.sys.global.u64", "st.release.sys.global.u64"];
    if is_for(LL128, kernel) {
        // A line may leave only by a store that the whole warp makes together.
        let store = "st.relaxed.sys.global.v2.u64";
        let as_warp = "bar.warp.sync -1; @p st.relaxed.sys.global.v2.u64";
        assert_eq!(
            kernel.matches(store).count(),
            kernel.matches(as_warp).count(),
            "{name}"
        );
        needed.extend([as_warp, "vote.sync.all", "ld.relaxed.sys.global.v2.u64"]);
    } else if is_for(LL, kernel) {
        needed.extend([
            "ld.relaxed.sys.global.v2.u64",
            "st.relaxed.sys.global.v2.u64",
        ]);
    } else {
        needed.extend(["ld.global.v4.u32", "st.global.v4.u32"]);
    }
    for instruction in needed {
        assert!(kernel.contains(instruction), "{name} has no {instruction}");
    }
    for banned in BANNED_IN_PTX {
        assert!(!kernel.contains(banned), "{name} has {banned}");
    }
}
