//! Tests logs in every layout that nccl-tests has had, as launchers and scripts leave them.

use std::ops::RangeInclusive;

use itertools::Itertools;
use kanga_ir::{Kind, limits};
use kanga_tools::import::benchmark::{self, Ending, Log, Maker, Run, Seat, Sweep};

use crate::stray_bytes::{check_encodings, check_every_place, check_harmless, check_refused};

const DEVICES: &str = "\
# Collective test starting: all_reduce_perf
# Using devices
#  Rank  0 Group  0 Pid 7 on left device  0 [0000:1b:00] NVIDIA H100 80GB HBM3
#  Rank  1 Group  0 Pid 8 on left device  1 [0000:2b:00] NVIDIA H100 80GB HBM3
#  Rank  2 Group  0 Pid 7 on right device  0 [0000:1b:00] NVIDIA H100 80GB HBM3
#  Rank  3 Group  0 Pid 8 on right device  1 [0000:2b:00] NVIDIA H100 80GB HBM3
";
/// These are the rows of an all-reduce on four ranks.
const ROWS: &str = "\
0 0 float sum -1 0.20 0.00 0.00 0 0.20 0.00 0.00 0
1000 250 float sum -1 20.00 0.05 0.08 0 21.00 0.05 0.07 0
1000000000 250000000 float sum -1 10000 100.00 150.00 0 10010 99.90 149.85 0
";
const TABLE: &str = "\
device,op_name,nccl_dtype,num_gpus,message_size,latency
X,alltoall,half,4,512,0.012
";

fn whole_log() -> String {
    format!("{DEVICES}{ROWS}")
}

fn try_read(bytes: &[u8]) -> Result<Log, String> {
    benchmark::read(bytes).map_err(|error| error.to_string())
}

#[track_caller]
fn read(text: &str) -> Log {
    try_read(text.as_bytes()).unwrap()
}

/// Reads a log that must hold one sweep, and give no warning.
#[track_caller]
fn only_sweep(text: &str) -> Sweep {
    let log = read(text);
    assert!(log.warnings.is_empty(), "{:?}", log.warnings);
    log.sweeps.into_iter().exactly_one().unwrap()
}

/// Returns the bytes and the microseconds of each sample.
fn samples(sweep: &Sweep) -> Vec<(u64, f64)> {
    let samples = sweep.samples.iter();
    samples
        .map(|sample| (sample.size.0, (sample.seconds * 1e6).round()))
        .collect()
}

fn seat_on(host: usize) -> Seat {
    Seat { group: 0, host }
}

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
fn the_table_counts_elements_and_milliseconds() {
    let sweep = only_sweep(TABLE);
    assert_eq!(sweep.setup.kind, Kind::AllToAll);
    assert_eq!(sweep.setup.maker, Maker::Nccl { gpu: None });
    assert_eq!(samples(&sweep), [(1024, 12.0)]);
}

#[test]
fn the_table_may_have_been_through_a_spreadsheet() {
    let decimal_commas = TABLE.replace(',', ";").replace('.', ",");
    let tabs = TABLE
        .replace(',', "\t")
        .replace("op_name", "OP_NAME")
        .replace("512", "512.0");
    let pasted = format!("```\n{},,,,,\n```", TABLE.replace('X', "\"a, b\""));
    for table in [decimal_commas, tabs, pasted] {
        assert_eq!(only_sweep(&table), only_sweep(TABLE), "{table}");
    }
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

#[test]
fn a_table_may_lack_a_time_but_not_a_column() {
    for row in [
        "X,alltoall,half,4,1024,",
        "X,alltoall,half,4,1024,NaN",
        "X,alltoall,half,4,1024",
    ] {
        let log = read(&format!("{TABLE}{row}\n"));
        assert_eq!(log.sweeps, [only_sweep(TABLE)]);
        assert!(log.warnings[0].starts_with("left out 1 row"), "{log:?}");
        assert!(log.warnings[0].ends_with("line 3"), "{log:?}");
    }
    let error = try_read(TABLE.replace("num_gpus", "gpus").as_bytes()).unwrap_err();
    assert!(error.contains("no column `num_gpus`"), "{error}");
}

#[track_caller]
fn runs(text: &str) -> Vec<Run> {
    benchmark::read_runs(text.as_bytes()).unwrap().runs
}

const OPTIONS: &str = "# nThread 1 nGpus 1 minBytes 8 maxBytes 4000000000 step: 2(factor)\n";
const SUMMARY: &str = "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 50\n";

#[test]
fn each_run_tells_its_hosts_and_how_it_ended() {
    let error = "left: Test NCCL failure common.cu:9 'a network error / '\n";
    let reported = || Ending::Error("Test NCCL failure: a network error".into());
    let reduced = "# Reducing maxBytes to 1500000000 due to memory limitation\n";
    let last_cells = "2000000000 500000000 float sum -1";
    for (log, ending) in [
        (format!("{DEVICES}{ROWS}{SUMMARY}"), Ending::Concluded),
        (format!("{DEVICES}{ROWS}"), Ending::Unknown),
        (
            format!("{OPTIONS}{DEVICES}{reduced}{ROWS}"),
            Ending::Unknown,
        ),
        (format!("{OPTIONS}{DEVICES}{ROWS}"), Ending::CutShort),
        (format!("{DEVICES}{ROWS}{last_cells}\n"), Ending::CutShort),
        (DEVICES.into(), Ending::CutShort),
        (format!("{DEVICES}{error}{error}"), reported()),
        (format!("{DEVICES}{ROWS}{last_cells}{error}"), reported()),
    ] {
        // Without that line, only the repeated header shows where the second run starts.
        let log = log.replace("# Collective test starting: all_reduce_perf\n", "");
        let twice = runs(&format!("{log}{}", log.replace("right", "other")));
        let endings = twice.iter().map(|run| &run.ending).collect_vec();
        assert_eq!(endings, [&ending, &ending], "{log}");
        assert_eq!(twice[0].hosts, ["left", "right"]);
        assert_eq!(twice[1].hosts, ["left", "other"]);
    }
}

#[test]
fn any_failed_check_marks_its_run() {
    let with_iterations = "1000 250 float sum -1 20.00 0.05 0.08 0 19.0 21.0 21.0 1.5 \
        20.00 0.05 0.08 WRONG 19.0 21.0 21.0 1.5";
    assert!(!runs(&with_iterations.replace("WRONG", "0"))[0].has_wrong_values);
    for log in [
        with_iterations.replace("WRONG", "2"),
        ROWS.replace("150.00 0", "150.00 7"),
        ROWS.replace("149.85 0", "149.85 7"),
        format!("{ROWS}{}", SUMMARY.replace("0 OK", "1 FAILED")),
    ] {
        let run = runs(&log).into_iter().exactly_one().unwrap();
        assert!(run.has_wrong_values, "{log}");
    }
}

/// This is a report of two processes with two GPUs each, which timed the rows of `ROWS`.
const REPORT: &str = r#"{"version":2,"args":["\/opt\/all_reduce_perf","-g","2"],
"env":["ALGO=Tree","NCCL_ALGO=Ring"],"config":{"nthreads":1,"ngpus":2,"devices":[
{"rank":0,"group":0,"hostname":"left","device_info":"NVIDIA H100 80GB HBM3"},
{"rank":2,"group":0,"hostname":"right","device_info":"NVIDIA H100 80GB HBM3"}]},"results":[
{"size":0,"count":0,"type":"float","redop":"sum","root":"    -1",
 "out_of_place":{"time":0.2,"alg_bw":"nan","bus_bw":"nan","nwrong":null}},
{"size":1000,"count":250,"type":"float","redop":"sum","root":"    -1","out_of_place":null,
 "in_place":{"time":20.000000,"alg_bw":0.050000,"bus_bw":0.075000,"nwrong":null}},
{"size":1000000000,"count":250000000,"type":"float","redop":"sum","root":"    -1",
 "out_of_place":{"time":10000.000000,"alg_bw":100.000000,"bus_bw":150.000000,"nwrong":0.000000},
 "in_place":{"time":20000.000000,"alg_bw":50.000000,"bus_bw":75.000000,"nwrong":0.000000}}],
"out_of_bounds":{"count":0,"okay":"true"},"errors":[""]}"#;

#[test]
fn the_report_of_nccl_tests_says_what_its_log_does() {
    let options = "NCCL_ALGO=Ring all_reduce_perf\n# nThread 1 nGpus 2\n";
    let ranks = DEVICES.lines().skip(1).join("\n");
    let printed = runs(&format!("{options}{ranks}\n{ROWS}{SUMMARY}"));
    assert_eq!(runs(REPORT), printed);
    assert_eq!(runs(&format!("My run:\n```json\n{REPORT}\n```\n")), printed);
    assert_eq!(runs(&format!("{REPORT}\n{REPORT}")).len(), 2);
    assert_eq!(read(REPORT).warnings, [""; 0]);
    check_encodings(REPORT, try_read);
}

#[test]
fn a_report_may_be_wrong_cut_short_or_damaged() {
    let wrong = REPORT.replace("75.000000,\"nwrong\":0", "75.000000,\"nwrong\":5");
    assert!(runs(&wrong)[0].has_wrong_values);
    assert_eq!(runs(&REPORT[..300])[0].ending, Ending::CutShort);
    let check = |text: &str, cause: &str| {
        let error = try_read(text.as_bytes()).unwrap_err();
        assert!(error.contains(cause), "{error}");
    };
    check(&REPORT[..300], "the JSON is cut short");
    check(
        &REPORT.replace("0.2,", "0.2,,"),
        "line 6: this is not valid JSON",
    );
    check(&REPORT.replace("\"time\"", "\"cpu_time\""), "no `time`");
}

#[test]
fn rccl_tests_writes_a_list_of_records_or_one_on_each_line() {
    let record = |ranks: &str, in_place: u32, time: u32| {
        format!(
            r#"{{"name":"ReduceScatter", {ranks}, "size":1000000000, "type":"float", "redop":"sum",
            "inPlace":{in_place}, "time":{time}, "algBw":100.000000, "busBw":87.500000, "wrong":"0"}}"#
        )
    };
    for ranks in [
        r#""gpus":8"#,
        r#""nodes":1, "ranks":2, "ranksPerNode":2, "gpusPerRank":4"#,
        r#""nodes":2, "ranks":16, "ranksPerNode":8, "gpusPerRank":1"#,
    ] {
        let records = [record(ranks, 0, 10_000), record(ranks, 1, 9000)];
        for text in [records.join("\n"), format!("[\n{}\n]", records.join(",\n"))] {
            let sweep = only_sweep(&text);
            assert_eq!(sweep.setup.kind, Kind::ReduceScatter);
            assert_eq!(sweep.setup.ranks, 8..=8);
            assert_eq!(samples(&sweep), [(1_000_000_000, 10_000.0)]);
            assert!(runs(&text.replace("\"0\"", "\"4\""))[0].has_wrong_values);
        }
    }
}

const NCCOM: &str = "\
    size(B)  count(elems)  type  time(us)  algbw(GB/s)  busbw(GB/s)
 1073741824     268435456  fp32     20000        50.00        87.50
Avg bus bandwidth:  87.5GB/s
";

#[test]
fn nccom_test_counts_in_either_kind_of_gigabyte() {
    let decimal = NCCOM.replace("50.00", "53.69").replace("87.50", "93.95");
    let prefixed = NCCOM.lines().map(|line| format!("[1,0]<stdout>:{line}"));
    let report = r#"{"results": [{"size(B)": 1073741824, "type": "fp32", "time:p99(us)": 30000,
        "algbw(GB/s)": 53.6870912, "busbw(GB/s)": 93.9524096, "time:avg(us)": 20000}]}"#;
    for log in [NCCOM, &decimal, &prefixed.collect_vec().join("\n"), report] {
        let sweep = only_sweep(log);
        assert_eq!(sweep.setup.kind, Kind::AllReduce);
        assert_eq!(sweep.setup.maker, Maker::Neuron);
        assert_eq!(sweep.setup.ranks, 8..=8);
        assert_eq!(samples(&sweep), [(1 << 30, 20_000.0)]);
    }
}

#[test]
fn the_command_of_nccom_test_says_what_its_table_does_not() {
    let table = "\
        size(B) count(elems) total_input_size(B) type time:p25(us) time:avg(us) \
        algbw(GB/s) busbw(GB/s) algorithm
        1000 250 1000 fp32 9 10.0 0.10 0.08 mesh
        1000000 250000 1000000 fp32 90 100.0 10.00 7.50 ring";
    let command = "$ nccom-test -r 4 -N 2 --hosts left right redsct --show-algorithm";
    let [small, large] = &runs(&format!("{command}\n{table}"))[..] else {
        panic!("each algorithm has a run");
    };
    assert_eq!(small.hosts, ["left", "right"]);
    let sweep = large.sweep.as_ref().unwrap();
    assert_eq!(sweep.setup.kind, Kind::ReduceScatter);
    assert_eq!(sweep.setup.seats, [0, 0, 1, 1].map(seat_on));
    assert_eq!(sweep.setup.algorithm.as_deref(), Some("ring"));
    assert_eq!(samples(sweep), [(1_000_000, 100.0)]);

    assert!(read(table).warnings[0].contains("taken to be all_gather"));
    let failed = NCCOM.replace(
        "Avg bus bandwidth:  87.5GB/s",
        "1 errors found - test failed",
    );
    assert!(matches!(runs(&failed)[0].ending, Ending::Error(_)));
}
