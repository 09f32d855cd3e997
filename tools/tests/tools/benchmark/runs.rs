//! Tests what a log says of how each run went.

use super::*;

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
