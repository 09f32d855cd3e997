//! Holds every instruction set that this machine has to the interpreter, bit for bit.
//!
//! Only an optimised build vectorises the loop, so CI also runs these with `--release`.
#![allow(unsafe_code)]

use fastrand::Rng;
use half::{bf16, f16};
use kanga_ir::{Accumulate, Collective, DType, Op, Order, WideType};
use kanga_lower::sample;
use strum::VariantArray;

use super::{
    dispatch::InstructionSet,
    work::{Source, Work},
};
use crate::{
    element::{Element, Number, Visitor, same_bits, visit},
    interpret::{self, after_average, before_average},
    summation::Summation,
};

/// These lie on both sides of the lengths of batches.
const LENGTHS: [usize; 10] = [0, 1, 15, 16, 31, 33, 64, 127, 200, 3000];
const SOURCE_COUNTS: [usize; 5] = [1, 2, 3, 7, 12];
/// The larger ones do not fit an i8 or an f16.
const GROUP_SIZES: [usize; 6] = [1, 2, 3, 7, 200, 70_000];

#[test]
fn every_type_and_operator_matches_the_interpreter() {
    struct RandomFolds;

    impl Visitor for RandomFolds {
        type Output = ();

        fn visit<T: Element>(self) {
            let mut rng = Rng::with_seed(1);
            for length in LENGTHS {
                for source_count in SOURCE_COUNTS {
                    let mut sources = vec![vec![T::zeroed(); length]; source_count];
                    for source in &mut sources {
                        source.fill_with(|| awkward_element(&mut rng));
                    }
                    check_all_operators(&sources, &mut rng);
                }
            }
        }
    }

    for &dtype in DType::NUMBERS {
        visit(dtype, RandomFolds);
    }
}

#[test]
fn every_half_float_converts_and_rounds_as_the_interpreter_does() {
    let mut rng = Rng::with_seed(2);
    let in_order: Vec<u16> = (0..=u16::MAX).collect();
    let mut shuffled = in_order.clone();
    for _ in 0..4 {
        rng.shuffle(&mut shuffled);
        let bits = [&in_order[..], &shuffled[..]];
        let zeros = vec![0; in_order.len()];
        let three = [bits[0], &zeros, bits[1]];
        check_wide_sums::<f16>(&three.map(bytemuck::pod_collect_to_vec), Op::Avg);
        check_wide_sums::<bf16>(&three.map(bytemuck::pod_collect_to_vec), Op::Avg);
        check_all_operators::<f16>(&bits.map(bytemuck::pod_collect_to_vec), &mut rng);
        check_all_operators::<bf16>(&bits.map(bytemuck::pod_collect_to_vec), &mut rng);
    }
}

/// Returns an element of the kinds that go wrong most easily, or now and then any bits at all.
fn awkward_element<T: Element>(rng: &mut Rng) -> T {
    // The finite ones are near the largest f16 and the largest bf16.
    const EXTREMES: [f64; 4] = [f64::INFINITY, f64::NEG_INFINITY, 65504.0, 3.38e38];
    let sign_bit = 1u64 << (8 * size_of::<T>() - 1);
    let magnitude = match rng.u8(..8) {
        0 => 0,
        // As a float, this is subnormal.
        1 => rng.u64(..9),
        // As a float, this is a NaN with a payload.
        2 => sign_bit - 1 - rng.u64(..3),
        3 => return T::from_number(Number::Float(rng.choice(EXTREMES).unwrap())),
        4 | 5 => return T::from_number(Number::Float(rng.f64() * 200.0 - 100.0)),
        _ => rng.u64(..sign_bit),
    };
    let sign = if rng.bool() { sign_bit } else { 0 };
    let bytes = (sign | magnitude).to_le_bytes();
    bytemuck::pod_read_unaligned(&bytes[..size_of::<T>()])
}

fn check_all_operators<T: Element>(sources: &[Vec<T>], rng: &mut Rng) {
    for &op in Op::VARIANTS {
        check_wide_sums(sources, op);
        check_pairwise_sums(sources, op);
        if WideType::of(T::DTYPE, op, Accumulate::None).is_some() {
            continue;
        }
        // The only source of an average is an input, since the runtime copies any other.
        let is_input = |_| sources.len() == 1 || rng.bool();
        let case = Case {
            sources,
            is_input: sources.iter().map(is_input).collect(),
            op,
            ranks: rng.choice(GROUP_SIZES).unwrap(),
        };
        let expected = case.interpret();
        for instruction_set in InstructionSet::available() {
            let actual = case.run(instruction_set);
            for (index, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
                assert!(
                    same_bits(actual.slot, expected.slot)
                        && same_bits(actual.output, expected.output),
                    "{} gives {actual:?}, not {expected:?}, for the {} {op} over {} ranks of {:?}",
                    instruction_set.name(),
                    T::DTYPE,
                    case.ranks,
                    sources
                        .iter()
                        .map(|source| source[index])
                        .collect::<Vec<T>>(),
                );
            }
        }
    }
}

/// Folds all sources but the last into a partial sum, and that with the last into a result.
fn check_wide_sums<T: Element>(sources: &[Vec<T>], op: Op) {
    let accumulate = Accumulate::F32;
    if WideType::of(T::DTYPE, op, accumulate).is_none() || sources.len() < 3 {
        return;
    }
    let summation = Summation {
        accumulate,
        ..Summation::default()
    };
    let exchange = sample::exchange(sources.len() as u32);
    let expected = &interpreted(exchange, sources, op, accumulate);
    let inputs = as_inputs(sources);
    let (&last, earlier) = inputs.split_last().unwrap();
    for instruction_set in InstructionSet::available() {
        let kernel = instruction_set.kernel(T::DTYPE, op.into(), summation);
        let mut output = vec![T::zeroed(); expected.len()];
        let bytes = size_of_val(output.as_slice());
        let mut slot = vec![0u8; bytes << kernel.width_shift()];
        let first = Work {
            sources: earlier,
            slot: Some(slot.as_mut_ptr()),
            output: None,
            bytes,
            ranks: sources.len() as u32,
            makes_partial_sum: true,
        };
        let partial_sum = Source {
            start: slot.as_ptr(),
            is_input: false,
            is_partial_sum: true,
        };
        let second = Work {
            sources: &[partial_sum, last],
            slot: None,
            output: Some(output.as_mut_ptr().cast()),
            makes_partial_sum: false,
            ..first
        };
        // SAFETY: all vectors have equally many values, and none overlap.
        unsafe {
            kernel.run(&first);
            kernel.run(&second);
        }
        assert_same_bits(&output, expected, instruction_set, op);
    }
}

fn check_pairwise_sums<T: Element>(sources: &[Vec<T>], op: Op) {
    if sources.len() < 3 || !T::DTYPE.is_float() {
        return;
    }
    for &accumulate in Accumulate::VARIANTS {
        let exchange = sample::pairwise_exchange(sources.len() as u32);
        let expected = interpreted(exchange, sources, op, accumulate);
        let order = Order::Tree;
        for instruction_set in InstructionSet::available() {
            let kernel =
                instruction_set.kernel(T::DTYPE, op.into(), Summation { order, accumulate });
            let mut output = vec![T::zeroed(); expected.len()];
            let work = Work {
                sources: &as_inputs(sources),
                slot: None,
                output: Some(output.as_mut_ptr().cast()),
                bytes: size_of_val(expected.as_slice()),
                ranks: sources.len() as u32,
                makes_partial_sum: false,
            };
            // SAFETY: all vectors are equally long, and none overlap.
            unsafe { kernel.run(&work) };
            assert_same_bits(&output, &expected, instruction_set, op);
        }
    }
}

/// Returns what an all-reduce of the sources gives.
fn interpreted<T: Element>(
    collective: Collective,
    sources: &[Vec<T>],
    op: Op,
    accumulate: Accumulate,
) -> Vec<T> {
    let proved = sample::proved(Collective {
        dtype: T::DTYPE,
        op,
        accumulate,
        ..collective
    });
    interpret::interpret(&proved, 0, 0, sources)
        .unwrap()
        .swap_remove(0)
}

fn as_inputs<T>(sources: &[Vec<T>]) -> Vec<Source> {
    let input = |elements: &Vec<T>| Source {
        start: elements.as_ptr().cast(),
        is_input: true,
        is_partial_sum: false,
    };
    sources.iter().map(input).collect()
}

#[track_caller]
fn assert_same_bits<T: Element>(actual: &[T], expected: &[T], set: InstructionSet, op: Op) {
    for (&actual, &expected) in actual.iter().zip(expected) {
        assert!(
            same_bits(actual, expected),
            "{} gives {actual:?}, not {expected:?}, for the {} {op}",
            set.name(),
            T::DTYPE
        );
    }
}

struct Case<'a, T> {
    sources: &'a [Vec<T>],
    is_input: Vec<bool>,
    op: Op,
    ranks: usize,
}

/// What a fold writes for one element.
#[derive(Debug)]
struct Written<T> {
    slot: T,
    output: T,
}

impl<T: Element> Case<'_, T> {
    fn interpret(&self) -> Vec<Written<T>> {
        let is_average = self.op == Op::Avg;
        let mut operands = self.sources.to_vec();
        for (operand, &is_input) in operands.iter_mut().zip(&self.is_input) {
            if is_average && is_input {
                for element in operand {
                    *element = before_average(*element, self.ranks);
                }
            }
        }
        let operands: Vec<&Vec<T>> = operands.iter().collect();
        let mut written = vec![];
        for index in 0..self.sources[0].len() {
            let slot = interpret::fold(self.op, &operands, index);
            let output = if is_average {
                after_average(slot, self.ranks)
            } else {
                slot
            };
            written.push(Written { slot, output });
        }
        written
    }

    /// Folds into a slot, and over the first source as a call in place does.
    fn run(&self, instruction_set: InstructionSet) -> Vec<Written<T>> {
        let mut buffers = self.sources.to_vec();
        let mut slot = vec![T::zeroed(); buffers[0].len()];
        let mut sources = vec![];
        for (buffer, &is_input) in buffers.iter_mut().zip(&self.is_input) {
            let start = buffer.as_mut_ptr().cast();
            sources.push(Source {
                start,
                is_input,
                is_partial_sum: false,
            });
        }
        let work = Work {
            sources: &sources,
            bytes: size_of_val(slot.as_slice()),
            slot: Some(slot.as_mut_ptr().cast()),
            output: Some(sources[0].start.cast_mut()),
            ranks: self.ranks as u32,
            makes_partial_sum: false,
        };
        let kernel = instruction_set.kernel(T::DTYPE, self.op.into(), Summation::default());
        // SAFETY: all vectors are equally long, and only the output is also a source.
        unsafe { kernel.run(&work) };

        let results = slot.into_iter().zip(buffers.swap_remove(0));
        results
            .map(|(slot, output)| Written { slot, output })
            .collect()
    }
}
