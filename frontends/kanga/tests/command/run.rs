//! Tests of `kanga run` on threads.

use itertools::iproduct;
use kanga_support::text::NOT_UTF_8;
use serde_json::{Value, json};

use super::{FOUR, assert_contains, folder, kanga, printed_json, succeed, write_file};

/// Runs `four.kanga` on the `inputs`, and returns the outputs.
#[track_caller]
fn outputs(flags: &str, inputs: &Value) -> Value {
    let arguments = format!("run four.kanga --input - {flags}");
    printed_json(&folder(), &arguments, &inputs.to_string())
}

#[test]
fn it_prints_what_it_did() {
    let printed = succeed(&folder(), "run four.kanga --count 1_000_000 --in-place", "");
    assert_contains(&printed, "algorithm  intra_rdh");
    assert_contains(&printed, "steps      4");
    assert_contains(&printed, "size       4 MB");
    assert_contains(&printed, "predicted  124 us on four");
    assert_contains(&printed, "on 4 CPU threads");
    assert_contains(&printed, "result     ok");
}

#[test]
fn it_takes_and_gives_one_array_for_each_rank() {
    let inputs = json!([
        [1, 2, 3, 4],
        [10, 20, 30, 40],
        [100, 200, 300, 400],
        [1000, 2000, 3000, 4000]
    ]);
    let sums = json!(vec![[1111, 2222, 3333, 4444]; 4]);
    assert_eq!(outputs("--algorithm ring", &inputs), sums);
    assert_eq!(outputs("--algorithm binomial_tree", &inputs), sums);
}

#[test]
fn a_rank_in_no_group_gets_an_empty_output() {
    let sums = outputs("--set groups=[[3,0],[1]]", &json!([[1], [2], [4], [8]]));
    assert_eq!(sums, json!([[9], [2], [], [9]]));
}

#[test]
fn arrays_for_the_members_alone_are_in_rising_order_of_rank() {
    let flags = "--set groups=[[3,0]] --collective gather";
    let gathered = outputs(flags, &json!([[1], [8]]));
    assert_eq!(gathered, json!([[8.0, 1.0], [8.0, 1.0]]));
}

#[test]
fn a_fixed_order_gives_the_same_bits_at_every_size() {
    // Added from the left, these give 1. Most other orders give 0 or 2.
    const TERMS: [f64; 4] = [1e8, 1.0, -1e8, 1.0];
    let wirings = [
        "switch(4, bandwidth = 50 GB/s, latency = 1 us)",
        "line(4, bandwidth = 1 GB/s, routed = false)",
    ];
    let kinds = ["all_reduce", "reduce_scatter"];
    let folder = folder();
    for (wiring, kind, length) in iproduct!(wirings, kinds, [4, 9000]) {
        let source = format!(
            "topology t {{ node {{ gpu = {wiring} }} }}
             collective c = {kind}(order = fixed, mesh_max = 1 KiB)"
        );
        write_file(&folder, "fixed.kanga", &source);
        let inputs = json!(TERMS.map(|term| vec![term; length])).to_string();
        let sums = printed_json(&folder, "run fixed.kanga --input -", &inputs);

        let output_length = if kind == "all_reduce" {
            length
        } else {
            length / TERMS.len()
        };
        let ones = json!(vec![vec![1.0; output_length]; TERMS.len()]);
        assert!(sums == ones, "{length} elements with {source}");
    }
}

#[test]
fn bare_words_stand_for_nan_and_the_infinities() {
    let folder = folder();
    write_file(&folder, "floats.kanga", FOUR.replace("i32", "f32"));
    let inputs = "[[NaN, Infinity,-Infinity], [1, inf, 1], [1, 1, \"-inf\"], [nan,\n1, 1]]";
    let sums = printed_json(&folder, "run floats.kanga --input -", inputs);
    assert_eq!(sums[3], json!(["nan", "inf", "-inf"]));
    kanga(
        &folder,
        "run four.kanga --input -",
        "[[NaN], [1], [1], [1]]",
    )
    .assert_refused("whole numbers");
}

#[test]
fn arrays_that_do_not_fit_are_refused_with_the_cause() {
    let folder = folder();
    let run = |arrays| kanga(&folder, "run four.kanga --input -", arrays);
    run("[[1], [2]]").assert_refused("it has 2 arrays for 4 ranks");
    run("[[1], [2], [3], [4.5]]").assert_refused("4.5");
    run("[[], [2], [3], [4]]").assert_refused("r0 has 0 elements and r1 has 1");
    run("[1, 2, 3, 4]").assert_refused("one array for each rank");
}

#[test]
fn arrays_that_are_not_utf_8_are_refused_with_the_line() {
    let folder = folder();
    let run = |arrays: &[u8]| {
        write_file(&folder, "in.json", arrays);
        kanga(&folder, "run four.kanga --input in.json", "")
    };
    let on_line = |line: u32| format!("in.json: line {line}: {NOT_UTF_8}");

    // These are a no-break space and an accented letter of Windows-1252.
    run(b"[[1],\r\n\xa0[2], [3], [4]]").assert_refused(&on_line(2));
    run(b"[[1], [2], [3], [\"n\xe1n\"]]").assert_refused(&on_line(1));
    run(b"[[1], [2], [3], [4]]\n\n\xa0").assert_refused(&on_line(3));
    run(&utf_16("[[1], [2], [3], [4]]")).assert_refused(&on_line(1));
}

#[test]
fn arrays_may_be_in_the_encoding_that_a_byte_order_mark_names() {
    let folder = folder();
    let arrays = "\u{feff}[[1], [2],\r\n[3], [4]]\r\n";
    for bytes in [arrays.as_bytes().to_vec(), utf_16(arrays)] {
        write_file(&folder, "in.json", bytes);
        let sums = printed_json(&folder, "run four.kanga --input in.json", "");
        assert_eq!(sums, json!([[10], [10], [10], [10]]));
    }
}

fn utf_16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_count_that_cannot_fit_in_memory_is_refused() {
    kanga(&folder(), "run four.kanga --count 1e15", "").assert_refused("of memory");
}
