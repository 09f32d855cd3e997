//! Runs the checks of `emulated` on whatever real GPUs there are.

use std::{env, process::Command, sync::Mutex};

use kanga_cuda::Toolchain;

use crate::{
    suite::Suite,
    support::{TINY_SCRATCH, build_api_test, expect_status},
};

/// The tests build side by side, and take turns at the GPUs.
static GPUS: Mutex<()> = Mutex::new(());

#[test]
#[ignore = "needs a GPU"]
fn every_algorithm_in_few_passes() {
    check(Suite::algorithms(), &[]);
}

#[test]
#[ignore = "needs a GPU"]
fn every_algorithm_in_many_passes() {
    check(Suite::algorithms(), TINY_SCRATCH);
}

#[test]
#[ignore = "needs a GPU"]
fn every_type_and_operator_even_with_fast_math() {
    check(Suite::arithmetic(), &["--use_fast_math"]);
}

#[test]
#[ignore = "needs a GPU"]
fn every_type_and_operator_under_ll128() {
    check(Suite::arithmetic().under_ll128(), &[]);
}

#[test]
#[ignore = "needs a GPU"]
fn processes_and_failures() {
    let program = build_api_test(&Toolchain::nvcc_for_this_machine());
    let _turn = GPUS.lock();
    let printed = expect_status(0, &mut Command::new(program.path()));
    // The program says what it left out for lack of GPUs.
    println!("{printed}");
    assert!(printed.contains("all scenarios passed"));
}

/// Runs on the first GPU alone, and a part of the suite on all. Each group that crosses a network
/// takes NCCL a second or more to connect.
fn check(mut suite: Suite, flags: &[&str]) {
    suite.counts.extend([8193, 300_007]);
    let visible_gpus = env::var("CUDA_VISIBLE_DEVICES").unwrap_or("0".into());
    let only_first_gpu = (
        "CUDA_VISIBLE_DEVICES",
        visible_gpus.split(',').next().unwrap(),
    );
    let driver = suite.build(&Toolchain::nvcc_for_this_machine().with(flags));
    let _turn = GPUS.lock();
    // An odd seed uses a graph. That is tried on one GPU only, because NCCL's graphs can deadlock
    // when one thread launches them for several.
    assert_eq!(suite.check(&driver, 1, &[only_first_gpu]), Ok(()));
    suite.stride = 5;
    assert_eq!(suite.check(&driver, 0, &[]), Ok(()));
}
