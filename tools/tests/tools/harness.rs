//! The harness, on sample schedules.

use fastrand::Rng;
use kanga_cpu::MAX_MEMBERS;
use kanga_ir::{Buffer, Collective, DType, Kind, Op, Proved, Rank, Run, Step, units::Bytes};
use kanga_lower::sample;
use kanga_tools::harness::{Error, Launcher, Report, TestRun};
use serde_json::{Value, json};
use strum::VariantArray;

fn random_schedule(kind: Kind, ranks: usize, dtype: DType) -> Proved {
    let collective = sample::random(kind, ranks, &mut Rng::with_seed(1));
    sample::proved(Collective {
        dtype,
        ..collective
    })
}

fn run_once(proved: &Proved, count: usize) -> Result<Report, Error> {
    Launcher::Threads.run_random(&TestRun::once(proved), count, 1)
}

/// Sums the arrays of two ranks.
fn sum(dtype: DType, inputs: Value) -> Result<Value, String> {
    let proved = sample::proved(Collective {
        dtype,
        ..sample::exchange(2)
    });
    let inputs: Vec<Vec<Value>> = serde_json::from_value(inputs).unwrap();
    match Launcher::Threads.run_given(&TestRun::once(&proved), &inputs) {
        Ok((_, outputs)) => Ok(json!(outputs)),
        Err(error) => Err(error.to_string()),
    }
}

#[test]
fn random_schedules_of_every_kind_type_and_operator_pass() {
    let rng = &mut Rng::with_seed(1);
    for &kind in Kind::VARIANTS {
        for &dtype in DType::NUMBERS {
            for &op in Op::VARIANTS {
                let collective = sample::random(kind, rng.usize(1..=6), rng);
                let proved = sample::proved(Collective {
                    dtype,
                    op,
                    ..collective
                });
                let run = TestRun {
                    group: rng.usize(..proved.collectives[0].groups.len()),
                    in_place: rng.bool(),
                    ..TestRun::once(&proved)
                };
                let count = rng.usize(..2000) >> rng.u32(..10);
                let outcome = Launcher::Threads.run_random(&run, count, rng.u64(..));
                assert_eq!(outcome.err(), None, "{kind} of {count} {dtype}, {op}");
            }
        }
    }
}

#[test]
fn the_band_goes_by_the_larger_buffer() {
    let proved = random_schedule(Kind::AllGather, 4, DType::F32);
    for (count, size, band) in [(16, Bytes(256), 0), (17, Bytes(272), 1)] {
        let report = run_once(&proved, count).unwrap();
        assert_eq!((report.size, report.band, report.calls), (size, band, 1));
    }
}

#[test]
fn given_inputs_come_back_in_the_same_form() {
    let inputs = json!([
        [0.1, "nan", "inf", 3e38, "inf", 1e-45],
        [0, 1, 1, 3e38, "-inf", -3e-45]
    ]);
    let output = json!([0.1, "nan", "inf", "inf", "nan", -1e-45]);
    assert_eq!(sum(DType::F32, inputs), Ok(json!([output, output])));

    let inputs = json!([[u64::MAX, 2.0], [0, 1e3]]);
    let output = json!([u64::MAX, 1002]);
    assert_eq!(sum(DType::U64, inputs), Ok(json!([output, output])));

    assert_eq!(sum(DType::I8, json!([[], []])), Ok(json!([[], []])));
}

#[test]
fn given_inputs_must_fit() {
    let check = |dtype, inputs, ending: &str| {
        let error = sum(dtype, inputs).unwrap_err();
        assert!(error.ends_with(ending), "{error}");
    };
    let whole = "and i8 takes whole numbers from -128 to 127";
    let too_large = format!("element 0 of position 1's input is 128, {whole}");
    check(DType::I8, json!([[1], [128]]), &too_large);
    check(DType::I8, json!([[1.5], [1]]), &format!("is 1.5, {whole}"));
    let word = format!("is \"nan\", {whole}");
    check(DType::I8, json!([["nan"], [1]]), &word);
    check(DType::U16, json!([[-1], [1]]), "from 0 to 65535");
    let halves = r#"up to ±6.5504e4, "nan", "inf" and "-inf""#;
    check(DType::F16, json!([[1e5], [1]]), halves);
    let uneven = "position 1's input has length 2, and this all_reduce needs 1";
    check(DType::F32, json!([[1], [1, 2]]), uneven);
    let too_few = "the group has 2 ranks, so it needs as many inputs, not 1";
    check(DType::F32, json!([[1]]), too_few);
}

#[test]
fn runs_that_the_memory_cannot_hold_are_refused() {
    for kind in [Kind::AllReduce, Kind::AllToAllV] {
        for count in [1 << 44, usize::MAX] {
            let outcome = run_once(&random_schedule(kind, 3, DType::F64), count);
            assert!(matches!(outcome, Err(Error::Memory(_))), "{outcome:?}");
        }
    }
}

#[test]
fn a_group_that_is_too_large_for_one_host_is_refused() {
    let ranks = MAX_MEMBERS + 1;
    let mut step = Step::default();
    for rank in 0..ranks as u32 {
        let output = Rank(rank).at(Buffer::OUT);
        step.push(&[Run::new(0, 1)], output, [Rank(0).at(Buffer::IN)]);
    }
    let broadcast = sample::over_all_ranks(Kind::Broadcast, ranks as u32, 1, vec![step]);
    let refusal = kanga_cpu::Error::GroupSize { ranks };
    assert_eq!(run_once(&sample::proved(broadcast), 1), Err(refusal.into()));
}
