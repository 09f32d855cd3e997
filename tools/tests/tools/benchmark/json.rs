//! Tests the JSON that nccl-tests and rccl-tests write.

use super::*;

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
