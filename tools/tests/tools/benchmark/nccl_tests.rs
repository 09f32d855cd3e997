//! Tests logs in every layout that nccl-tests has had, as launchers and scripts leave them.

use super::*;

#[test]
fn a_whole_log_gives_its_ranks_and_times() {
    let sweep = only_sweep(&whole_log());
    assert_eq!(sweep.setup.kind, Kind::AllReduce);
    assert_eq!(sweep.setup.ranks, 4..=4);
    assert_eq!(sweep.setup.seats, [0, 0, 1, 1].map(seat_on));
    assert_eq!(samples(&sweep), [(1000, 20.0), (1_000_000_000, 10_000.0)]);
}

#[test]
fn prefixes_and_other_lines_change_nothing() {
    let log = whole_log();
    let around_each_line = |prefix: &str, suffix: &str| -> String {
        log.lines()
            .flat_map(|line| [prefix, line, suffix])
            .collect()
    };
    let debug_line = "\nleft:7:7 [0] NCCL INFO 4 coll channels, 0 nvls\n";
    for changed in [
        around_each_line(" 0: ", "\r\n"),
        around_each_line("[1,0]<stdout>:", "\n"),
        around_each_line("2025-01-02T03:04:05Z \t", debug_line),
        format!("Here is my run:\n```\n{}```", log.replace(' ', "\u{a0}")),
    ] {
        assert_eq!(only_sweep(&changed), only_sweep(&log), "{changed}");
    }
}

#[test]
fn only_a_byte_order_mark_names_another_encoding() {
    check_encodings(&whole_log(), try_read);
    check_encodings(TABLE, try_read);
}

#[test]
fn a_stray_byte_is_harmless_or_named() {
    let log = whole_log();
    check_harmless(
        &format!("# Run by Ren@\n{DEVICES}x:1:1 [0] NCCL INFO @@@\n{ROWS}"),
        try_read,
    );
    check_harmless(
        &format!("Mesur@ par Ren@\n{}", TABLE.replace('X', "caf@")),
        try_read,
    );
    check_refused(&log.replace("20.00", "20@.00"), try_read);
    check_refused(&log.replacen("left", "l@eft", 1), try_read);
    check_refused(&TABLE.replace("0.012", "0.012@"), try_read);
    check_every_place(&log, try_read);
    check_every_place(TABLE, try_read);
}

#[test]
fn bare_rows_tell_their_collective_and_the_ranks_that_they_allow() {
    const ANY: RangeInclusive<u32> = 1..=limits::RANKS;
    let check = |cells: &str, kind: Kind, ranks: RangeInclusive<u32>| {
        let setup = only_sweep(&format!("1000000000 500000000 half {cells}")).setup;
        assert_eq!(setup.kind, kind, "{cells}");
        assert_eq!(setup.ranks, ranks, "{cells}");
    };
    check(
        "sum -1 10000 100.00 175.00 0 10000 100.00 175.00 0",
        Kind::AllReduce,
        8..=8,
    );
    check(
        "sum 10000 100.00 175.00 2e-07 10000 100.00 175.00 2e-07",
        Kind::AllReduce,
        8..=8,
    );
    check(
        "sum -1 1.0e+06 1.00 1.00 0 1.0e+06 1.00 1.00 0",
        Kind::AllReduce,
        2..=2,
    );
    check(
        "sum -1 10000 100.00 199.61 0 10000 100.00 199.61 0",
        Kind::AllReduce,
        494..=533,
    );
    check(
        "sum 0 10000 100.00 100.00 0 10000 100.00 100.00 0",
        Kind::Reduce,
        ANY,
    );
    check(
        "0 10000 100.00 100.00 0e+00 10000 100.00 100.00 0e+00",
        Kind::Broadcast,
        ANY,
    );
    check(
        "sum -1 10000 100.00 100.00 0 10000 100.00 100.00 N/A",
        Kind::Permute,
        ANY,
    );
}

#[test]
fn bare_rows_with_a_block_for_each_rank_tell_their_ranks_exactly() {
    let check = |cells: &str, kind: Kind| {
        let sweep = only_sweep(&format!("1000000000 25000000 double {cells}"));
        assert_eq!(sweep.setup.kind, kind, "{cells}");
        assert_eq!(sweep.setup.ranks, 5..=5, "{cells}");
        assert_eq!(samples(&sweep), [(1_000_000_000, 10_000.0)]);
    };
    check(
        "none -1 10000 100.00 80.00 0 10000 100.00 80.00 0",
        Kind::AllGather,
    );
    check(
        "10000 100.00 80.00 0e+00 10000 100.00 80.00 0e+00",
        Kind::AllGather,
    );
    check(
        "10000 80.00 80.00 0e+00 10000 80.00 80.00 0e+00",
        Kind::AllGather,
    );
    check(
        "sum -1 10000 100.00 80.00 0 10000 100.00 80.00 0",
        Kind::ReduceScatter,
    );
    check(
        "sum 10000 80.00 80.00 2e-07 10000 80.00 80.00 2e-07",
        Kind::ReduceScatter,
    );
    check(
        "none -1 10000 100.00 80.00 0 10000 100.00 80.00 N/A",
        Kind::AllToAll,
    );
}

#[test]
fn the_oldest_layout_counts_milliseconds() {
    let oldest = "
        # Rank 0 on left device 0 [0x05] Tesla V100
        # Rank 1 on right device 0 [0x05] Tesla V100
        # bytes N type op time algbw busbw res time algbw busbw res
        4 1 float sum 1.500 0.00 0.00 N/A 1.500 0.00 0.00 N/A
        4000000 1000000 float sum 2.000 2.00 2.00 N/A 2.000 2.00 2.00 N/A";
    let newer_titles = "# size count type redop root time algbw busbw #wrong";
    let sweeps = read(&format!("{oldest}\n{DEVICES}{newer_titles}\n{ROWS}")).sweeps;
    assert_eq!(samples(&sweeps[0]), [(4, 1500.0), (4_000_000, 2000.0)]);
    assert_eq!(sweeps[0].setup.seats, [0, 1].map(seat_on));
    assert_eq!(sweeps[1], only_sweep(&whole_log()));
}

#[test]
fn a_row_that_debug_output_splits_is_joined() {
    let debug =
        "left:7:7 [0] NCCL INFO Connected 4 rings\nright:7:7 [1] NCCL INFO 8 coll channels\n";
    let times = "10000 100.00 100.00 0";
    for cells in [
        "float sum -1",
        "float sum",
        "float sum 0",
        "float none 0",
        "float",
    ] {
        let start = format!("1000000000 250000000 {cells}");
        let expected = only_sweep(&format!("{start} {times} {times}"));
        for split in [
            format!("{start}{debug} {times} {times}"),
            format!("{start} {times}{debug} {times}"),
        ] {
            assert_eq!(only_sweep(&split), expected, "{split}");
            let prefixed = format!("0: {}", split.replace('\n', "\n0: "));
            assert_eq!(only_sweep(&prefixed), expected, "{prefixed}");
        }
    }
}

#[test]
fn no_row_is_left_out_in_silence() {
    let inconsistent = "2000 500 float sum -1 20.00 9.00 9.00 0";
    let cut_short = "2000000000 500000000 float sum -1";
    let log = read(&format!("{DEVICES}{ROWS}{inconsistent}\n{cut_short}"));
    assert_eq!(log.sweeps, [only_sweep(&whole_log())]);
    assert_eq!(
        log.warnings,
        ["left out 2 rows with no time that fits its size and algbw, first on line 10"]
    );
}

#[test]
fn runs_with_the_same_algorithm_make_one_sweep() {
    let debug = "x:1:1 [0] NCCL INFO NCCL_ALGO set by environment to ring";
    let log = read(&format!(
        "### ALGO=Ring\n{ROWS}### ALGO=Tree\n{ROWS}{debug}\n{ROWS}"
    ));
    let [ring, tree] = &log.sweeps[..] else {
        panic!("{log:?}");
    };
    assert_eq!(ring.setup.algorithm.as_deref(), Some("ring"));
    assert_eq!(ring.samples.len(), 4);
    assert_eq!(tree.setup.algorithm.as_deref(), Some("tree"));
    assert_eq!(tree.samples.len(), 2);
}

#[test]
fn a_run_of_an_unknown_program_is_left_out() {
    let log = read(&format!(
        "{DEVICES}{ROWS}$ ./build/hypercube_perf -g 4\n{ROWS}"
    ));
    assert_eq!(log.sweeps.len(), 1);
    assert_eq!(
        log.warnings,
        ["the rows from line 12 are left out: kanga has no collective like hypercube"]
    );
}

#[test]
fn only_a_setting_that_holds_and_leaves_one_algorithm_states_it() {
    let per_collective = "export NCCL_ALGO=\"ring;allreduce:Tree;broadcast:ring\"";
    for (line, algorithm) in [
        (per_collective, Some("tree")),
        ("+ NCCL_ALGO=allgather:pat", None),
        ("NCCL_ALGO=Ring,Tree", None),
        ("NCCL_ALGO=^NVLS", None),
        ("NCCL_ALGO=$ALGO", None),
        ("# export NCCL_ALGO=Tree", None),
        ("$ NCCL_ALGO=Ring ./all_reduce_perf -g 4", Some("ring")),
    ] {
        let setup = only_sweep(&format!("{line}\n{DEVICES}{ROWS}")).setup;
        assert_eq!(setup.algorithm.as_deref(), algorithm, "{line}");
    }
}

#[test]
fn lists_of_algorithms_and_protocols_say_what_is_allowed() {
    use kanga_compiler::nccl::Algorithm::{Nvls, Ring, Tree};
    use kanga_ir::Protocol::{Ll, Ll128, Simple};
    let allowed = |lines: &str| {
        only_sweep(&format!("{lines}\n{DEVICES}{ROWS}"))
            .setup
            .allowed
    };

    let both = allowed("export NCCL_ALGO=Ring,Tree\nexport NCCL_PROTO=^LL128");
    assert_eq!(both.algorithms, [Ring, Tree]);
    assert_eq!(both.protocols, [Ll, Simple]);
    let debug_line = "n0:1:1 [0] NCCL INFO NCCL_PROTO set by environment to LL128";
    assert_eq!(allowed(debug_line).protocols, [Ll128]);
    let negated = allowed("NCCL_ALGO=^NVLS").algorithms;
    assert!(negated.contains(&Ring) && !negated.contains(&Nvls));
    assert_eq!(allowed("NCCL_PROTO=$PROTO").protocols, []);
}

#[test]
fn a_setting_on_a_command_line_holds_for_that_run_alone() {
    let log = read(&format!(
        "NCCL_ALGO=Ring all_reduce_perf\n{}",
        whole_log().repeat(2)
    ));
    assert_eq!(log.sweeps[1].setup.algorithm, None);
}

#[test]
fn a_list_of_ranks_that_was_cut_short_is_not_believed() {
    let two_ranks = DEVICES.lines().take(4).join("\n");
    let setup = only_sweep(&format!("{two_ranks}\n...\n{ROWS}")).setup;
    assert_eq!(setup.ranks, 4..=4);
    assert_eq!(setup.seats, []);
}

#[test]
fn only_a_switch_explains_more_than_the_links_carry() {
    let row = "1000000000 250000000 float sum -1 3200.0 312.50 468.75 0 3200.0 312.50 468.75 0";
    let fast = format!("{DEVICES}{row}");
    assert!(only_sweep(&fast).was_reduced_in_switch());
    assert!(!only_sweep(&fast.replace("H100", "B200")).was_reduced_in_switch());
    assert!(!only_sweep(&whole_log()).was_reduced_in_switch());
}

#[test]
fn a_file_with_nothing_to_use_says_why() {
    let check = |text: &str, cause: &str| {
        let error = try_read(text.as_bytes()).unwrap_err();
        assert!(error.contains(cause), "{error}");
    };
    check(DEVICES, "no row of times");
    check(
        "8 2 float sum -1 20.00 0.00 0.00 2 20.00 0.00 0.00 2",
        "wrong results",
    );
    check(
        "1000000000 250000000 float sum -1 10000 100.00 123.00 0",
        "fit no all_reduce",
    );
    check(
        &TABLE.replace("0.012", "soon"),
        "line 2: `soon` is not a time",
    );
    check(&TABLE.replace("0.012", ""), "must hold a time is empty");
    check(
        &TABLE.replace(",4,", ",0,"),
        "line 2: `0` is not a number of GPUs",
    );
}

#[test]
fn a_launcher_may_repeat_its_prefix_inside_a_row() {
    let pieces = [
        "1000000000 250000000 float sum -1",
        " 10000 100.00 150.00 0",
    ];
    let [head, times] = pieces;
    let expected = only_sweep(&format!("{head}{times}{times}"));
    for (first, later) in [
        ("[0] ", "[0]"),
        ("[1,0]<stdout>:", "[1,0]<stdout>:"),
        ("[job-7@1,0]<stdout>: ", "[job-7@1,0]<stdout>: "),
        (" 0: ", "0: "),
        ("node7: ", "node7: "),
        ("2025-01-02T03:04:05Z 0: ", "0: "),
        (
            "Thu Jan 2 03:04:05 2025<stdout>:",
            "Thu Jan 2 03:04:06 2025<stdout>:",
        ),
    ] {
        let row = format!("{first}{head}{later}{times}{later}{times}");
        assert_eq!(only_sweep(&row), expected, "{row}");
        let wrong = row.replace("150.00 0", "150.00 3");
        assert!(runs(&wrong)[0].has_wrong_values, "{wrong}");
    }
}

#[test]
fn bandwidths_may_have_any_number_of_decimals() {
    let ranks = |figures: &str| {
        let row = format!("3000000000 750000000 float sum -1 7001.0 {figures} 0");
        only_sweep(&row).setup.ranks
    };
    assert_eq!(ranks("428.5 803.5"), 16..=16);
    assert_eq!(ranks("428.510 803.457"), 16..=16);
    assert_eq!(ranks("429 803"), 16..=16);
    assert!(ranks("4.3e+02 8.0e+02").contains(&16));
}
