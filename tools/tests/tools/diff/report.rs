//! What counts as a difference, and how the report tells it.

use itertools::Itertools;
use kanga_ir::Proved;

use super::fixtures::{load, report};

const MACHINE: &str = "kanga-listing version=1 ranks=4
    topology t
    axis g node graph size=4 bandwidth=0B/s latency=0ns routed=true peer=true
    link 0 -- 1 links=1 bandwidth=1GB/s latency=1us
    link 1 -- 2 links=1 bandwidth=1GB/s latency=1us
    link 2 -- 3 links=1 bandwidth=1GB/s latency=1us
    absent 2..3";

const SUM: &str = "collective sum all_reduce dtype=f32 op=sum
    group 0..1
    band small chunks=1 max=1kB
    step 1
    r0.out = r0.in + r1.in @ 0
    r1.out = r0.in + r1.in @ 0
    band large chunks=4
    step 1
    r0.out = r0.in + r1.in @ 0 every 2 x2
    r1.out = r0.in + r1.in @ 1, 3
    step 2
    r0.out = r1.out @ 1, 3
    r1.out = r0.out @ 0, 2";

const SHIFT: &str = "collective shift permute dtype=u8
    group 0..1
    pair 0 -> 1
    band mesh chunks=1
    step 1
    r1.out = r0.in @ 0";

fn listing_of(collectives: &[&str]) -> String {
    format!("{MACHINE}\n{}\nend", collectives.join("\n"))
}

/// Compares the listing of [`SUM`] with a copy in which each first text is replaced by the second.
fn report_after(edits: &[(&str, &str)]) -> String {
    let original = listing_of(&[SUM]);
    let mut edited = original.clone();
    for (old, new) in edits {
        assert!(edited.contains(old), "{old} is not in the listing");
        edited = edited.replace(old, new);
    }
    report(&load(&original), &load(&edited))
}

#[track_caller]
fn check(edits: &[(&str, &str)], expected: &str) {
    assert_eq!(report_after(edits).trim(), expected.trim());
}

#[track_caller]
fn assert_ends_with(report: &str, ending: &str) {
    assert!(report.trim_end().ends_with(ending), "{report}");
}

#[test]
fn the_spelling_of_chunks_is_no_difference() {
    check(&[("0 every 2 x2", "2, 0"), ("1, 3", "1 every 2 x2")], "");
    let split = ("r0.out = r1.out @ 1, 3", "r0.out = r1.out @ 3");
    let rest_comes_later = ("0, 2", "0, 2\nr0.out=r1.out@1 # late");
    check(&[split, rest_comes_later], "");
}

#[test]
fn the_order_of_links_faults_and_collectives_is_no_difference() {
    check(
        &[
            ("link 0 -- 1", "link 3 -- 2"),
            ("link 2 -- 3", "link 1 -- 0"),
        ],
        "",
    );
    check(&[("absent 2..3", "absent 3..3\nabsent 2..2")], "");
    let sum_first = load(&listing_of(&[SUM, SHIFT]));
    let sum_last = load(&listing_of(&[SHIFT, SUM]));
    assert_eq!(report(&sum_first, &sum_last), "");
}

#[test]
fn a_band_that_is_split_into_two_equal_ones_is_no_difference() {
    let twice = "band small chunks=1 max=10B
        step 1
        r0.out = r0.in + r1.in @ 0
        r1.out = r0.in + r1.in @ 0
        band small";
    check(&[("band small", twice)], "");
}

#[test]
fn a_border_that_moved_shows_the_sizes_that_changed_hands() {
    check(
        &[("max=1kB", "max=4kB")],
        "
collective sum: all_reduce, f32 sum, every size, 2 ranks
  over 1 kB, up to 4 kB, priced at 4 kB
    - large, 4 chunks, 2 steps, 4 kB sent per rank, 6 us
    + small, 1 chunk, 1 step, 4 kB sent per rank, 5 us (-16.7%)
    order of summation: the same
    first difference: step 1
    + r0.out = r0.in + r1.in  @ 0  # with 1 chunk to a block",
    );
}

#[test]
fn an_instruction_is_shown_with_just_the_chunks_that_differ() {
    let sums_again = "r1.out = r0.out @ 0\nr1.out = r0.in + r1.in @ 2";
    assert_ends_with(
        &report_after(&[("r1.out = r0.out @ 0, 2", sums_again)]),
        "
    first difference: step 2
    - r1.out = r0.out  @ 2
    + r1.out = r0.in + r1.in  @ 2",
    );
    assert_ends_with(
        &report_after(&[("end", "r0.t0 = r1.in @ 1..3\nend")]),
        "
    first difference: step 2
    + r0.t0 = r1.in  @ 1..3",
    );
    assert_ends_with(
        &report_after(&[("end", "step 3\nend")]),
        "step 3, which is empty on one side and missing on the other",
    );
}

#[test]
fn finer_chunks_for_the_same_elements_are_the_same_instructions() {
    let finer = [
        ("chunks=4", "chunks=8"),
        ("0 every 2 x2", "0..1, 4..5"),
        ("1, 3", "2..3, 6..7"),
        ("0, 2", "0..1, 4..5"),
    ];
    assert_ends_with(
        &report_after(&finer),
        "order of summation: the same\n    no instruction differs",
    );
}

#[test]
fn the_same_chunk_numbers_for_other_elements_are_a_difference() {
    let copy_in_two_steps = |chunks: u64| {
        let last = chunks - 1;
        load(&format!(
            "kanga-listing version=1 ranks=1
            collective c all_gather dtype=u8
            group 0
            band b chunks={chunks}
            step 1
            r0.out = r0.in @ 0
            step 2
            r0.out = r0.in @ 1..{last}
            end"
        ))
    };
    assert_ends_with(
        &report(&copy_in_two_steps(2), &copy_in_two_steps(3)),
        "step 1\n    - r0.out = r0.in  @ 0  # with 2 chunks to a block",
    );
}

#[test]
fn a_slower_link_shows_in_the_times_of_equal_steps() {
    let slower = ("1 links=1 bandwidth=1GB/s", "1 links=1 bandwidth=0.5GB/s");
    check(
        &[slower, ("absent 2..3", "absent 3..3")],
        "
topology
  g link 0 -- 1: 1 × 1 GB/s, 1 us → 1 × 500 MB/s, 1 us
  absent(2 .. 3): a fault → none
  absent(3): none → a fault

collective sum: all_reduce, f32 sum, every size, 2 ranks
  up to 1 kB, priced at 1 kB
    - small, 1 chunk, 1 step, 1 kB sent per rank, 2 us
    + small, 1 chunk, 1 step, 1 kB sent per rank, 3 us (+50.0%)
    no instruction differs
  over 1 kB, priced at 1 GiB
    - large, 4 chunks, 2 steps, 1.074 GB sent per rank, 1.074 s
    + large, 4 chunks, 2 steps, 1.074 GB sent per rank, 2.147 s (+100.0%)
    no instruction differs

Only the topology has changed, and the steps are the same.",
    );
}

#[test]
fn a_change_of_the_machine_that_leaves_the_times_alone_lists_no_band() {
    check(
        &[("topology t", "topology u")],
        "topology\n  name: t → u\n\nOnly the topology has changed, and the steps are the same.",
    );
}

#[test]
fn collectives_are_matched_by_name() {
    let only_sum = load(&listing_of(&[SUM]));
    let added = "\ncollective shift is added: permute, u8, every size, 2 ranks\n";
    assert_eq!(report(&only_sum, &load(&listing_of(&[SUM, SHIFT]))), added);

    let removed = "\ncollective sum is removed: all_reduce, f32 sum, every size, 2 ranks\n";
    let replaced = report(&only_sum, &load(&listing_of(&[SHIFT])));
    assert_eq!(replaced, [removed, added].concat());
}

#[test]
fn a_lone_collective_of_the_same_kind_counts_as_renamed() {
    check(
        &[
            ("collective sum", "collective \"a\\nb\""),
            ("f32 op=sum", "i8 op=max size=1B..1MB"),
            ("group 0..1", "group 1, 0"),
        ],
        r#"
collective "a\u000ab": all_reduce, i8 max, 1 B .. 1 MB, 2 ranks
  name: sum → "a\u000ab"
  dtype: f32 → i8
  op: sum → max
  size: every size → 1 B .. 1 MB
  group 0: r0, r1 (2 ranks) → r1, r0 (2 ranks)"#,
    );
}

fn reduce_in_order(ranks: impl Iterator<Item = u32>) -> Proved {
    let sources = ranks.map(|rank| format!("r{rank}.in")).join(" + ");
    load(&format!(
        "kanga-listing version=1 ranks=99
        collective c reduce dtype=f32 root=0
        group 0..98
        band b chunks=1
        step 1
        r0.out = {sources} @ 0
        end"
    ))
}

#[test]
fn a_long_instruction_is_cut_to_where_it_differs() {
    let rising = reduce_in_order(0..99);
    let half_reversed = reduce_in_order((0..50).chain((50..99).rev()));
    assert_ends_with(
        &report(&rising, &half_reversed),
        "+ r0.out = … + r46.in + r47.in + r48.in + r49.in \
         + r98.in + r97.in + r96.in + r95.in + …  @ 0",
    );
}
