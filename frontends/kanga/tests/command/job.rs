//! Tests the commands that look at a whole job: `explain`, `sweep` and `simulate --together`.

use serde_json::json;

use crate::{
    assert_contains, assert_starts_with, folder, items, kanga, number, printed_json, read_file,
    succeed, write_file,
};

const JOB: &str = "topology t { use dgx_h100(nodes = 2) }
    layout { tp = 8  dp = auto }
    collective inner = all_gather(over = tp, size = 64 MiB, calls = 80)
    collective twin  = all_gather(over = tp, size = 64 MiB, calls = 2)
    collective outer = all_reduce(over = dp, size = 1 KiB .. 1 GiB)";

/// Each collective keeps the ports of its two ranks busy for 1 ms. `apart` uses other ports.
const RIVALS: &str = "topology t { node { gpu = switch(4, bandwidth = 1 GB/s) } }
    collective a     = all_gather(groups = [[0, 1]], size = 2 MB)
    collective b     = all_to_all_v(groups = [[0, 1]], size = 1 MB, counts = [[0, 1], [1, 0]])
    collective apart = all_gather(groups = [[2, 3]], size = 2 MB)";

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!(
        (found - expected).abs() <= 1e-8 * expected,
        "{found} is not {expected}"
    );
}

#[test]
fn explain_adds_up_the_calls() {
    let folder = folder();
    let explanation = printed_json(&folder, "explain - --json", JOB);
    let mut total = 0.0;
    for (collective, calls) in items(&explanation["collectives"])
        .iter()
        .zip([80.0, 2.0, 1.0])
    {
        assert_eq!(number(&collective["calls"]), calls);
        total += calls * number(&items(&collective["bands"]).last().unwrap()["time_us"]);
    }
    assert_close(number(&explanation["job"]["total_us"]), total);

    let text = succeed(&folder, "explain -", JOB);
    let titles = text.lines().next().unwrap();
    for title in [
        "algorithm",
        "calls",
        "share",
        "over the bound",
        "against NCCL",
    ] {
        assert_contains(titles, title);
    }
    let uneven = "topology t { use dgx_h100 } collective c = all_to_all_v(size = 1 MiB)";
    assert_contains(
        &succeed(&folder, "explain -", uneven),
        "assume equal counts",
    );
}

#[test]
fn each_row_has_the_prices_that_explain_gives() {
    let folder = folder();
    let sweep = "sweep - --vary nodes:tp=2:8,3:4 --vary inner.size=4K,1GB --orders --json";
    let rows = printed_json(&folder, sweep, JOB);
    assert_eq!(items(&rows).len(), 8);
    let expected = json!({ "nodes": "2", "tp": "8", "inner.size": "4K", "layout": "[dp,tp]" });
    assert_eq!(rows[1]["settings"], expected);

    let totals = items(&rows).iter().map(|row| number(&row["total_us"]));
    let least = totals.fold(f64::INFINITY, f64::min);
    for row in items(&rows) {
        let mut explain = String::from("explain - --json");
        for (key, value) in row["settings"].as_object().unwrap() {
            explain += &format!(" --set {key}={}", value.as_str().unwrap());
        }
        let job = &printed_json(&folder, &explain, JOB)["job"];
        assert_eq!(row["total_us"], job["total_us"], "{explain}");
        for field in ["name", "chosen", "calls", "time_us"] {
            assert_eq!(row["collectives"][0][field], job["collectives"][0][field]);
        }
        assert_eq!(row["best"], number(&row["total_us"]) == least);
    }
}

#[test]
fn a_row_that_is_not_legal_stops_no_other() {
    let folder = folder();
    let text = succeed(
        &folder,
        "sweep - --vary tp=3,8 --vary algorithm=tree,ring",
        JOB,
    );
    assert_contains(
        &text,
        "not legal: this layout covers a multiple of 3 ranks, not 16",
    );
    assert_contains(&text, "not legal: `inner` cannot use tree");
    assert_contains(&text, "The best is tp=8 algorithm=ring");

    let none_legal = kanga(&folder, "sweep - --vary tp=3,5", JOB);
    assert_eq!(none_legal.status, 1);
    assert_contains(&none_legal.out, "multiple of 5");
    for (flags, cause) in [
        ("--vary tpp=2,4", "did you mean `tp`?"),
        ("--vary tp=2,,4", "a value is missing"),
        ("--vary tp:dp=2:8,4", "1 value for 2 keys"),
        ("--vary tp=2 --vary tp=4", "varied twice"),
    ] {
        kanga(&folder, &format!("sweep - {flags}"), JOB).assert_wrong_usage(cause);
    }
    kanga(&folder, "sweep four.kanga --orders", "").assert_refused("needs a layout");
}

#[test]
fn values_stay_text_in_csv_and_in_the_chart() {
    let folder = folder();
    let sweep = "sweep - --vary tp=8,=1+1,@a;-b,<i>&\" --csv --chart out.svg";
    let csv = succeed(&folder, sweep, JOB);
    let lines: Vec<&str> = csv.lines().collect();
    assert_starts_with(
        lines[0],
        "tp,total_us,best,ranks,inner/chosen,inner/calls,inner/time_us,",
    );
    assert_starts_with(lines[2], "'=1+1,,");
    assert_starts_with(lines[3], "'@a;'-b,,");
    assert_starts_with(lines[4], "\"<i>&\"\"\",,");
    let chart = read_file(&folder, "out.svg");
    assert_contains(&chart, "tp=&#60;i&#62;&#38;&#34;");
    assert!(!chart.contains("<i>"));

    // kanga replaces its own chart, and no other file.
    succeed(&folder, sweep, JOB);
    write_file(&folder, "out.svg", "a drawing of mine");
    kanga(&folder, sweep, JOB).assert_wrong_usage("--force");
}

#[test]
fn collectives_slow_each_other_only_on_the_links_that_they_share() {
    let folder = folder();
    let report = printed_json(
        &folder,
        "simulate - --together a,b,apart --json --trace t.json",
        RIVALS,
    );
    assert_close(number(&report["time_us"]), 2000.0);
    assert_close(number(&report["in_turn_us"]), 3000.0);
    for (collective, slowdown) in items(&report["collectives"]).iter().zip([2.0, 2.0, 1.0]) {
        assert_close(number(&collective["alone_us"]), 1000.0);
        assert_close(number(&collective["slowdown"]), slowdown);
    }
    let beside = &report["collectives"][0]["beside"];
    assert_eq!(
        beside[0],
        json!({ "name": "b", "time_us": 2000.0, "slowdown": 2.0 })
    );
    assert_eq!(
        beside[1],
        json!({ "name": "apart", "time_us": 1000.0, "slowdown": 1.0 })
    );
    assert_contains(&read_file(&folder, "t.json"), "b: from r0");

    // Ranks that are late are late only once.
    let late = "simulate - --together a,b,apart --json --late 0..1=1s";
    let report = printed_json(&folder, late, RIVALS);
    assert_close(number(&report["in_turn_us"]), 1_003_000.0);

    // A stored schedule keeps its counts.
    succeed(&folder, "compile - -o rivals.txt", RIVALS);
    let text = succeed(
        &folder,
        "simulate rivals.txt --together b,a --late 0=1ms",
        "",
    );
    assert_contains(&text, "all have ended after 3 ms");
    kanga(&folder, "simulate - --together a,c", RIVALS).assert_refused("no collective c");
}

#[test]
fn a_slower_network_is_never_predicted_to_be_faster() {
    let source = "topology t { use dgx_h100(nodes = 8) } collective c = all_reduce(size = 64 KiB)";
    let command = "sweep - --json --vary host.latency=2us,14us,20us,100us";
    let rows = printed_json(&folder(), command, source);
    let totals: Vec<f64> = items(&rows)
        .iter()
        .map(|row| number(&row["total_us"]))
        .collect();
    assert!(totals.is_sorted_by(|a, b| a < b), "{totals:?}");
}

#[test]
fn a_dead_port_does_not_speed_nccl_up() {
    let nccl_us = |faults: &str| {
        let source = format!(
            "topology t {{ use dgx_h100(nodes = 2) faults {{ {faults} }} }}
             collective c = permute(pairs = [[11, 0]], size = 64 MiB, calls = 1)"
        );
        number(&printed_json(&folder(), "explain - --json", &source)["job"]["nccl_us"])
    };
    assert!(nccl_us("down(11, axis = host)") >= nccl_us(""));
}

#[test]
fn a_sweep_shows_the_ranks_that_are_left_when_replicas_are_dropped() {
    let source = "topology t { use dgx_h100(nodes = 4) faults { absent(9) } }
        layout { tp = 8  dp = replicas(auto) }
        collective c = all_reduce(over = dp)";
    let rows = printed_json(&folder(), "sweep - --json --vary tp=4,16", source);
    assert_eq!([&rows[0]["ranks"], &rows[1]["ranks"]], [28, 16]);
    assert_contains(
        &succeed(&folder(), "sweep - --vary tp=4,16", source),
        "ranks in use",
    );
}
