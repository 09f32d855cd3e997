//! The prover holds a schedule to the tree order, and the time model prices wide partial sums.

use kanga_ir::{DType, Proved, Schedule, cost::bytes_sent, json, listing, prove, units::Bytes};

/// Rank 0 takes the pairwise sum of five members.
const PAIRWISE: &str = "kanga-listing version=1 ranks=5
    collective c reduce dtype=bf16 op=sum root=0 order=tree accumulate=f32
    group 0..4
    band mine chunks=1
    step 1
    r1.t0 = r0.in + r1.in @ 0
    r2.t0 = r2.in + r3.in @ 0
    step 2
    r2.t1 = r1.t0 + r2.t0 @ 0
    step 3
    r0.out = r2.t1 + r4.in @ 0
    end";

fn proved(text: &str) -> Result<Proved, String> {
    prove(Schedule::read(text.as_bytes()).unwrap()).map_err(|fault| fault.to_string())
}

fn edited(edits: &[(&str, &str)]) -> String {
    let mut text = PAIRWISE.to_string();
    for (old, new) in edits {
        assert!(text.contains(old), "{old}");
        text = text.replace(old, new);
    }
    text
}

#[test]
fn two_operands_may_stand_either_way_round() {
    proved(PAIRWISE).unwrap();
    let swapped = [
        ("r2.in + r3.in", "r3.in + r2.in"),
        ("r1.t0 + r2.t0", "r2.t0 + r1.t0"),
        ("r2.t1 + r4.in", "r4.in + r2.t1"),
    ];
    proved(&edited(&swapped)).unwrap();
}

#[test]
fn any_other_order_is_refused() {
    let reorderings: [&[(&str, &str)]; 4] = [
        &[
            ("r0.in + r1.in", "r0.in + r2.in"),
            ("r2.in + r3.in", "r1.in + r3.in"),
        ],
        &[
            ("r2.in + r3.in", "r2.in + r4.in"),
            ("r2.t1 + r4.in", "r2.t1 + r3.in"),
        ],
        &[
            ("r1.t0 + r2.t0", "r4.in + r2.t0"),
            ("r2.t1 + r4.in", "r2.t1 + r1.t0"),
        ],
        // One fold of three rounds once, where two additions round twice.
        &[("r2.t1 + r4.in", "r1.t0 + r2.t0 + r4.in")],
    ];
    for edits in reorderings {
        let text = edited(edits);
        let fault = proved(&text).unwrap_err();
        assert!(fault.contains("is not the pairwise sum"), "{fault}");
        proved(&text.replace(" order=tree", "")).unwrap();
    }
}

#[test]
fn a_switch_cannot_keep_sums_in_f32() {
    let in_switch = [
        (" order=tree", ""),
        ("r0.in + r1.in", "switch(r0.in + r1.in)"),
    ];
    let text = edited(&in_switch);
    assert!(proved(&text).unwrap_err().contains("accumulates in f32"));
    proved(&text.replace(" accumulate=f32", "")).unwrap();
}

#[test]
fn an_8_bit_float_cannot_be_reduced() {
    let fault = proved(&edited(&[("bf16", "f8e4m3")])).unwrap_err();
    assert!(fault.contains("f8e4m3 can only be moved"), "{fault}");
}

#[test]
fn both_file_forms_keep_and_require_the_promises() {
    let schedule = proved(PAIRWISE).unwrap();
    let writers = [json::write, listing::write];
    let requirements = [
        r#""requires": ["tree_order","accumulate"]"#,
        "requires=tree_order requires=accumulate",
    ];
    for (write, requirement) in writers.into_iter().zip(requirements) {
        let mut bytes = vec![];
        write(&schedule, &mut bytes).unwrap();
        let text = String::from_utf8(bytes).unwrap();
        assert!(text.contains(requirement), "{text}");
        assert_eq!(proved(&text).unwrap(), schedule);
    }
}

#[test]
fn only_partial_sums_are_priced_as_wide() {
    // Rank 1 sends a partial sum and then the result, both from `out`.
    let text = "kanga-listing version=1 ranks=3
        collective c all_reduce dtype=TYPE
        group 0..2
        band mine chunks=1
        step 1
        r1.out = r0.in + r1.in @ 0
        step 2
        r2.out = r1.out + r2.in @ 0
        step 3
        r1.out = r2.out @ 0
        step 4
        r0.out = r1.out @ 0
        end";
    let sent = |arithmetic: &str| {
        let schedule = proved(&text.replace("TYPE", arithmetic)).unwrap();
        let collective = &schedule.collectives[0];
        bytes_sent(collective, &collective.bands[0], Bytes(100))
    };
    assert_eq!(sent("bf16 op=avg"), 200.0);
    assert_eq!(sent("bf16 op=max accumulate=f32"), 200.0);
    assert_eq!(sent("bf16 accumulate=f32"), 300.0);
    assert_eq!(sent("f16 op=avg"), 300.0);
    assert_eq!(sent("i8 op=avg"), 500.0);
}

/// Each of three ranks adds the inputs up from its own on.
const ROTATED: &str = "kanga-listing version=1 ranks=3
    collective c all_reduce ARGUMENTS
    group 0..2
    band mine chunks=1
    step 1
    r0.out = r0.in + r1.in + r2.in @ 0
    r1.out = r1.in + r2.in + r0.in @ 0
    r2.out = r2.in + r0.in + r1.in @ 0
    end";

fn rotated(arguments: &str) -> Result<Proved, String> {
    proved(&ROTATED.replace("ARGUMENTS", arguments))
}

#[test]
fn ranks_may_differ_in_order_exactly_where_that_cannot_change_a_bit() {
    for dtype in DType::NUMBERS {
        for op in ["sum", "prod", "avg", "min", "max"] {
            let is_integer = dtype.to_string().starts_with(['i', 'u']);
            let verdict = rotated(&format!("dtype={dtype} op={op}"));
            if is_integer || op.starts_with('m') {
                assert!(verdict.unwrap().needs_exact_arithmetic(0));
            } else {
                assert!(verdict.unwrap_err().contains("in different orders"));
            }
        }
    }
}

#[test]
fn differing_orders_are_recorded_in_both_forms() {
    for arguments in ["dtype=i32", "dtype=f32 ranks_may_differ=true"] {
        let schedule = rotated(arguments).unwrap();
        assert_eq!(schedule.needs_exact_arithmetic(0), arguments == "dtype=i32");
        for write in [json::write, listing::write] {
            let mut text = vec![];
            write(&schedule, &mut text).unwrap();
            let text = String::from_utf8(text).unwrap();
            assert!(text.lines().next().unwrap().contains("differing_orders"));
            assert_eq!(proved(&text).unwrap(), schedule);
        }
    }
}

#[test]
fn differing_orders_excuse_nothing_else() {
    for arguments in [
        "dtype=i32",
        "dtype=f32 op=max",
        "dtype=f32 ranks_may_differ=true",
    ] {
        let text = ROTATED.replace("ARGUMENTS", arguments);
        let fault = |sum| proved(&text.replace("r2.in + r0.in + r1.in", sum)).unwrap_err();
        assert!(fault("r2.in + r0.in").contains("without the contribution of r1"));
        assert!(fault("r2.in + r0.in + r0.in").contains("twice"));
    }
    let fault = |arguments| rotated(arguments).unwrap_err();
    assert!(fault("dtype=i32 order=fixed").contains("in different orders"));
    assert!(fault("dtype=f32 order=fixed ranks_may_differ=true").contains("contradicts"));
    let reduce = edited(&[("order=tree", "ranks_may_differ=true")]);
    assert!(
        proved(&reduce)
            .unwrap_err()
            .contains("is for an all_reduce")
    );
}
