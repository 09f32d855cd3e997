//! Tests the logs of nccom-test.

use super::*;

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

#[test]
fn a_command_may_go_on_after_a_backslash() {
    for (command, table) in [
        (
            "nccom-test -r 8 -N 2 redsct",
            NCCOM.replace("87.50", "43.75"),
        ),
        ("NCCL_ALGO=Tree ./all_reduce_perf", whole_log().repeat(2)),
    ] {
        let continued = command.replace(' ', " \\\n  ");
        assert_eq!(
            runs(&format!("{continued}\n{table}")),
            runs(&format!("{command}\n{table}"))
        );
    }
}
