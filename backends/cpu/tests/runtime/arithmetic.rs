//! Results that are known by hand, from the interpreter and from threads alike.

use kanga_cpu::{Call, Element, Operation, Operator, RawBuffers, bf16, f16, interpret};
use kanga_ir::{Accumulate, Collective, DType, Kind, Op};
use kanga_lower::sample::{self, exchange, pairwise_exchange, ring};

use crate::{groups::Joined, member::members};

/// Each rank's `inputs` are repeated, so that they meet both the vector loop and its tail.
#[track_caller]
fn check<T: Element>(collective: Collective, op: Op, inputs: &[&[T]], expected: &[T]) {
    let proved = sample::proved(Collective {
        dtype: T::DTYPE,
        op,
        ..collective
    });
    let mut runs = vec![(1, Joined::Threads), (333, Joined::Threads)];
    if proved.collectives[0].wide_type().is_some() {
        // Wide sums change how much a pass covers, and how long messages are.
        runs.extend([
            (3, Joined::Hosts(2)),
            (40_003, Joined::Hosts(2)),
            (40_003, Joined::SharedMemory),
        ]);
    }
    for (repeats, joined) in runs {
        let inputs: Vec<Vec<T>> = inputs.iter().map(|input| input.repeat(repeats)).collect();
        let mut outputs = members(joined, &proved, |mut member| {
            let mut buffer = inputs[member.position()].clone();
            member.run_in_place(&mut buffer).unwrap();
            buffer
        });
        outputs.extend(interpret(&proved, 0, 0, &inputs).unwrap());
        let bytes = bytemuck::cast_slice::<T, u8>;
        for output in outputs {
            let is_right = bytes(&output) == bytes(&expected.repeat(repeats));
            assert!(
                is_right,
                "{:?} is not {expected:?}",
                &output[..expected.len()]
            );
        }
    }
}

#[test]
fn a_ring_of_four_sums() {
    let inputs: [&[i32]; 4] = [
        &[1, 2, 3, 4],
        &[10, 20, 30, 40],
        &[100, 200, 300, 400],
        &[1000, 2000, 3000, 4000],
    ];
    check(ring(4, 1), Op::Sum, &inputs, &[1111, 2222, 3333, 4444]);
}

#[test]
fn integers_wrap_and_average_toward_zero() {
    check::<i32>(ring(2, 1), Op::Avg, &[&[-3, 1, 4], &[0, 2, 4]], &[-1, 1, 4]);
    check::<i16>(ring(2, 1), Op::Sum, &[&[16384], &[16384]], &[-32768]);
    check::<u8>(exchange(2), Op::Prod, &[&[16, 255], &[17, 255]], &[16, 1]);
}

#[test]
fn an_integer_average_is_that_of_the_exact_sum() {
    check::<i8>(
        exchange(2),
        Op::Avg,
        &[&[100, -128], &[100, -127]],
        &[100, -127],
    );
    check::<i8>(exchange(17), Op::Avg, &[&[127][..]; 17], &[127]);
    for collective in [ring(3, 1), exchange(3), pairwise_exchange(3)] {
        macro_rules! check_extremes {
            ($($integer:ident),*) => {$(
                let (min, max) = ($integer::MIN, $integer::MAX);
                let inputs: [&[_]; 3] = [&[max, min, max], &[max, min, max], &[max, min, max - 1]];
                check(collective.clone(), Op::Avg, &inputs, &[max, min, max - 1]);
            )*};
        }
        check_extremes!(i8, u8, i16, u16, i32, u32, i64, u64);
    }
}

#[test]
fn an_f16_average_keeps_tiny_numbers() {
    let tiny = [f16::from_f32(1e-6), f16::from_bits(1)];
    check(ring(7, 1), Op::Avg, &[&tiny[..]; 7], &tiny);
}

#[test]
fn an_accumulator_rounds_only_the_result() {
    let [large, one, pairwise, exact] = [256.0, 1.0, 258.0, 260.0].map(|x| [bf16::from_f32(x)]);
    let inputs: [&[bf16]; 5] = [&large, &one, &one, &one, &one];
    let in_f32 = |collective| Collective {
        accumulate: Accumulate::F32,
        ..collective
    };
    check(in_f32(ring(5, 1)), Op::Sum, &inputs, &exact);
    check(in_f32(pairwise_exchange(5)), Op::Sum, &inputs, &exact);
    check(pairwise_exchange(4), Op::Sum, &inputs[..4], &pairwise);
    let largest = [bf16::MAX];
    check(in_f32(ring(3, 1)), Op::Avg, &[&largest[..]; 3], &largest);
}

#[test]
fn the_tree_order_adds_neighbours_first() {
    let inputs: [&[f32]; 6] = [&[1e8], &[1.0], &[-1e8], &[1.0], &[0.5], &[0.25]];
    check(pairwise_exchange(6), Op::Sum, &inputs, &[0.75]);
    check(exchange(6), Op::Sum, &inputs, &[1.75]);
}

#[test]
fn a_float_average_scales_first_so_it_does_not_overflow() {
    check(
        ring(2, 1),
        Op::Avg,
        &[&[bf16::MAX], &[bf16::MAX]],
        &[bf16::MAX],
    );
    check(
        exchange(2),
        Op::Avg,
        &[&[f16::MAX], &[f16::MAX]],
        &[f16::MAX],
    );
    check::<f32>(ring(3, 1), Op::Avg, &[&[1.0], &[2.0], &[6.0]], &[3.0]);
}

#[test]
fn half_floats_round_once_per_instruction() {
    let [large, one, sum] = [256.0, 1.0, 260.0].map(|x| [bf16::from_f32(x)]);
    check(
        exchange(5),
        Op::Sum,
        &[&large, &one, &one, &one, &one],
        &sum,
    );
}

#[test]
fn sources_fold_left_to_right_at_every_size() {
    check::<f32>(
        exchange(4),
        Op::Sum,
        &[&[1e8], &[1.0], &[-1e8], &[1.0]],
        &[1.0],
    );
}

#[test]
fn min_and_max_spread_one_canonical_nan_and_order_the_zeros() {
    let (odd_nan, nan) = ([f32::from_bits(0xff80_1234)], [f32::from_bits(0x7fc0_0000)]);
    for (op, zero) in [(Op::Min, -0.0), (Op::Max, 0.0)] {
        for holder in 0..3 {
            let but_one = |usual, odd| [0, 1, 2].map(|g| if g == holder { odd } else { usual });
            let (zero, other_zero): (&[f32], &[f32]) = (&[zero], &[-zero]);
            for collective in [ring(3, 1), exchange(3)] {
                check(collective.clone(), op, &but_one(&[1.0][..], &odd_nan), &nan);
                check(collective, op, &but_one(other_zero, zero), zero);
            }
        }
    }
}

#[test]
fn a_copy_keeps_its_bits_and_subnormals_survive() {
    let odd_nan = [f64::from_bits(0xfff0_0000_0000_0001)];
    check(exchange(1), Op::Sum, &[&odd_nan], &odd_nan);
    check(
        exchange(2),
        Op::Sum,
        &[&[f32::from_bits(1)], &[f32::from_bits(2)]],
        &[f32::from_bits(3)],
    );
}

#[test]
#[allow(unsafe_code)]
fn bitwise_operators_fold_integers_and_refuse_floats() {
    let inputs = [0b0011_u16 << 7, 0b0101 << 7, 0b1101 << 7];
    let fold = |dtype, operator| {
        let mut outputs = members(
            Joined::Threads,
            &sample::proved(ring(3, 1)),
            |mut member| {
                let mut elements = vec![inputs[member.position()]; 333];
                let buffers = RawBuffers::InPlace {
                    buffer: elements.as_mut_ptr().cast(),
                    length: elements.len(),
                };
                let operation = Operation {
                    operator,
                    ..Operation::moving(dtype)
                };
                let call = Call::of(Kind::AllReduce);
                // SAFETY: the buffer holds that many elements of two bytes.
                unsafe { member.communicator.run_raw(call, operation, buffers) }.map(|()| elements)
            },
        );
        outputs.remove(0).map_err(|error| error.to_string())
    };
    let all = |bits: u16| Ok(vec![bits << 7; 333]);
    assert_eq!(fold(DType::U16, Operator::BitwiseAnd), all(0b0001));
    assert_eq!(fold(DType::U16, Operator::BitwiseOr), all(0b1111));
    assert_eq!(fold(DType::I16, Operator::BitwiseXor), all(0b1011));
    let refusal = fold(DType::F16, Operator::BitwiseOr).unwrap_err();
    assert!(refusal.ends_with("there is no bor of f16"), "{refusal}");
}
