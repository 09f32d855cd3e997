//! What `--target cuda` chooses and predicts, beside what the back end does with it.

use std::process::Command;

use itertools::Itertools;
use kanga_compiler::{Program, Target, compile_quietly};
use kanga_cuda::Toolchain;
use kanga_ir::cost::Messaging;

use crate::support::{UNOPTIMISED, build, edited, elaborate, emit, expect_status};

const README_JOB: &str = "topology cluster { use dgx_h100(nodes = 16) }
    collective gradients = all_reduce(dtype = bf16, size = 1 GiB)";

fn for_cuda(source: &str) -> Program {
    let mut program = elaborate(source);
    program.requests[0].policy.target = Some(Target::Cuda);
    program
}

struct Prediction {
    microseconds: f64,
    launches: Option<u64>,
    pod_axes_with_messages: Vec<String>,
}

fn predict(program: &Program) -> Prediction {
    let mut explanation = kanga_compiler::explain(program, u64::MAX).unwrap();
    let band = explanation.collectives[0].bands.remove(0);
    Prediction {
        microseconds: band.time.time_us,
        launches: band.launches,
        pod_axes_with_messages: band.pod_axes_with_messages,
    }
}

#[test]
fn the_readmes_job_takes_few_launches_little_more_time_and_a_small_file() {
    let unconstrained = predict(&elaborate(README_JOB));
    let program = for_cuda(README_JOB);
    let on_cuda = predict(&program);
    assert_eq!(unconstrained.launches, None);
    assert!(on_cuda.launches.unwrap() <= 64);
    let ratio = on_cuda.microseconds / unconstrained.microseconds;
    assert!(ratio > 1.0 && ratio <= 1.25, "{ratio}");
    let bytes = emit(&[compile_quietly(&program).unwrap()]).len();
    assert!(bytes <= 3_000_000, "{bytes}");
}

#[test]
fn only_what_leaves_a_node_is_priced_as_messages() {
    let source = |ranks| {
        format!(
            "topology rack {{ use gb200_nvl72 }}
             collective c = all_reduce(size = 64 MiB, groups = [{ranks}], algorithm = mesh)"
        )
    };
    let in_a_tray = source("[0, 1, 2, 3]");
    let on_cuda = predict(&for_cuda(&in_a_tray));
    assert_eq!(on_cuda.launches, Some(1));
    assert_eq!(
        on_cuda.microseconds,
        predict(&elaborate(&in_a_tray)).microseconds
    );

    let across_trays = source("[0, 4, 8, 12]");
    let on_cuda = predict(&for_cuda(&across_trays));
    assert_eq!(on_cuda.pod_axes_with_messages, ["tray"]);
    assert!(on_cuda.microseconds > 1.2 * predict(&elaborate(&across_trays)).microseconds);
}

/// The calls are captured in a graph that never runs, so they need neither memory nor time.
#[test]
#[ignore = "needs a C++ compiler"]
fn the_back_end_makes_the_launches_that_were_predicted() {
    let cases = [
        (16, "all_reduce(dtype = bf16, size = 1 GiB)"),
        (1, "all_reduce(size = 1 GiB)"),
        (2, "all_reduce(size = 4 KiB)"),
        (2, "all_reduce(size = 8 GiB)"),
        (2, "all_reduce(size = 64 MiB, algorithm = ring)"),
        (4, "all_reduce(size = 1 GiB, algorithm = hier, slices = 3)"),
        (4, "all_reduce(size = 1 GiB, over = host)"),
        (
            4,
            "all_reduce(dtype = bf16, size = 512 MiB, order = tree, accumulate = f32)",
        ),
        (4, "all_gather(size = 2 GiB)"),
        (3, "reduce_scatter(size = 768 MiB)"),
        (2, "all_to_all(size = 256 MiB)"),
        (2, "broadcast(size = 128 MiB)"),
    ];
    let mut schedules = vec![];
    let mut sizes = vec![];
    let mut predicted = vec![];
    for (nodes, collective) in cases {
        let program = for_cuda(&format!(
            "topology t {{ use dgx_h100(nodes = {nodes}) }} collective c = {collective}"
        ));
        sizes.push(
            program.requests[0]
                .collective
                .sizes
                .unwrap()
                .max
                .0
                .to_string(),
        );
        predicted.push(predict(&program).launches.unwrap());
        let name = format!("c{}", schedules.len());
        let schedule = compile_quietly(&program).unwrap();
        schedules.push(edited(&schedule, |it| it.collectives[0].name = name));
    }
    let main = r#"
        #include "schedule.cu"
        #include "local_group.h"
        int main(int, char **sizes) {
            printf("%d %d %d %d\n", KANGA_MOST_ROUND_BYTES, KANGA_LEAST_ROUND_BYTES, KANGA_LAUNCHES,
                   int(kanga::LAUNCHES_TO_AGREE));
            for (const kanga::Collective &collective : kanga::collectives()) {
                kanga::LocalGroup ranks(collective, 0);
                const size_t count = atoll(*++sizes) / ranks.element_bytes / ranks.group.blocks_per_size;
                const std::vector<const void *> in(ranks.size, reinterpret_cast<void *>(1ull << 40));
                const std::vector<void *> out(ranks.size, reinterpret_cast<void *>(1ull << 41));
                emulator::Machine &machine = emulator::machine;
                machine.kernels_launched = machine.nccl_groups_launched = 0;
                for (const cudaStream_t stream : ranks.streams) cudaStreamBeginCapture(stream, 0);
                kanga::expect_success(kanga_launch(ranks.comm, in.data(), out.data(), count, ranks.streams.data()));
                cudaGraph_t graph;
                for (const cudaStream_t stream : ranks.streams) KANGA_CALL(cudaStreamEndCapture, stream, &graph);
                printf("%ld\n", kanga::divide_up(machine.kernels_launched + machine.nccl_groups_launched, ranks.size));
                ranks.close();
            }
        }"#;
    let toolchain = Toolchain::emulator().with(UNOPTIMISED);
    let program = build(&toolchain, &emit(&schedules), main);
    let printed = expect_status(0, Command::new(program.path()).args(sizes));

    let cuda = Messaging::CUDA;
    let settings = [
        cuda.most_round_bytes,
        cuda.least_round_bytes,
        cuda.launch_budget,
        cuda.launches_to_agree,
    ];
    let numbers = printed.split_whitespace().map(|it| it.parse().unwrap());
    assert_eq!(
        numbers.collect::<Vec<u64>>(),
        settings.into_iter().chain(predicted).collect_vec()
    );
}
