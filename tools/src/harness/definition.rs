//! What a collective means, with no schedule in sight.

use std::ops::Range;

use kanga_cpu::{Element, Format, Number, combine_floats, combine_integers};
use kanga_ir::{Collective, Kind, Op, Order, left_of_pairwise_sum};

use super::{
    compare::{compare, describe},
    error::Error,
    inputs::Inputs,
};

const JUDGE: &str = "the collective's definition";

pub(super) fn check<T: Element>(
    collective: &Collective,
    inputs: &Inputs<T>,
    outputs: &[&[T]],
) -> Result<(), Error> {
    let (size, root) = (outputs.len(), collective.root);
    let check_reduction =
        |block, receivers| check_fold(collective, &column(inputs, block), outputs, receivers);
    let check_copies = |expected_at: &dyn Fn(usize) -> Vec<T>| {
        (0..size).try_for_each(|rank| compare(rank, outputs[rank], &expected_at(rank), JUDGE))
    };
    match collective.kind {
        Kind::AllReduce => check_reduction(0, 0..size),
        Kind::Reduce => check_reduction(0, root..root + 1),
        Kind::ReduceScatter => (0..size).try_for_each(|rank| check_reduction(rank, rank..rank + 1)),
        Kind::Broadcast => check_copies(&|_| inputs.buffers[root].clone()),
        Kind::AllGather => check_copies(&|_| inputs.buffers.concat()),
        Kind::AllToAll | Kind::AllToAllV => check_copies(&|rank| column(inputs, rank).concat()),
        Kind::Permute => check_copies(&|rank| {
            let mut pairs = collective.pairs.iter();
            match pairs.find(|&&(_, receiver)| receiver == rank) {
                Some(&(sender, _)) => inputs.buffers[sender].clone(),
                None => vec![],
            }
        }),
    }
}

/// Returns one block of every member's input.
fn column<T>(inputs: &Inputs<T>, block: usize) -> Vec<&[T]> {
    let mut blocks = vec![];
    for (sender, buffer) in inputs.buffers.iter().enumerate() {
        let (start, length) = match &inputs.send_counts {
            Some(counts) => (counts[sender][..block].iter().sum(), counts[sender][block]),
            None => (block * inputs.count, inputs.count),
        };
        blocks.push(&buffer[start..][..length]);
    }
    blocks
}

/// A result, and how far from it any order of folding can be.
struct Expected {
    value: Number,
    tolerance: f64,
}

impl Expected {
    fn exactly(value: Number) -> Expected {
        let tolerance = 0.0;
        Expected { value, tolerance }
    }

    fn accepts(&self, got: Number) -> bool {
        match (got, self.value) {
            _ if got == self.value => true,
            (Number::Float(got), Number::Float(value)) => {
                self.tolerance == f64::INFINITY
                    || (got - value).abs() <= self.tolerance
                    || got.is_nan() && value.is_nan()
            }
            _ => false,
        }
    }

    fn describe<T: Element>(&self) -> String {
        let value = describe(T::from_number(self.value));
        if self.tolerance > 0.0 {
            format!("{value} ± {:.1e}", self.tolerance)
        } else {
            value
        }
    }
}

fn check_fold<T: Element>(
    collective: &Collective,
    blocks: &[&[T]],
    outputs: &[&[T]],
    receivers: Range<usize>,
) -> Result<(), Error> {
    let op = collective.op;
    let is_wide = collective.wide_type().is_some();
    let is_pairwise = collective.order == Order::Tree && matches!(op, Op::Sum | Op::Prod);
    for element in 0..blocks[0].len() {
        let operands = blocks.iter().map(|block| block[element].number());
        let expected = match T::FORMAT {
            None => Expected::exactly(fold_integers::<T>(op, operands.map(Number::integer))),
            Some(_) if is_pairwise && is_wide => {
                let sum = pairwise::<f32, T>(op, blocks, element);
                Expected::exactly(T::from_number(sum).number())
            }
            Some(_) if is_pairwise => Expected::exactly(pairwise::<T, T>(op, blocks, element)),
            Some(format) if is_wide => fold_in_f32(op, format, operands.map(Number::float)),
            Some(format) => fold_floats(op, format, operands.map(Number::float)),
        };
        for position in receivers.clone() {
            let got = outputs[position][element];
            if !expected.accepts(got.number()) {
                return Err(Error::WrongResult {
                    position,
                    element,
                    got: describe(got),
                    judge: JUDGE,
                    expected: expected.describe::<T>(),
                });
            }
        }
    }
    Ok(())
}

/// A sum or a product wraps, but an average is that of the exact sum.
fn fold_integers<T: Element>(op: Op, operands: impl ExactSizeIterator<Item = i128>) -> Number {
    let divisor = if op == Op::Avg { operands.len() } else { 1 };
    let total = operands.reduce(|a, b| combine_integers(op, a, b));
    T::from_number(Number::Integer(total.unwrap_or(0) / divisor as i128)).number()
}

/// Returns the pairwise sum or product of one element, in which each operation rounds to `Partial`.
fn pairwise<Partial: Element, T: Element>(op: Op, blocks: &[&[T]], element: usize) -> Number {
    if let [only] = blocks {
        return only[element].number();
    }
    let (left, right) = blocks.split_at(left_of_pairwise_sum(blocks.len()));
    let left = pairwise::<Partial, T>(op, left, element).float();
    let right = pairwise::<Partial, T>(op, right, element).float();
    Partial::from_number(Number::Float(combine_floats(op, left, right))).number()
}

/// Allows for the errors of a fold in f32, and for one rounding to the `narrow` format.
fn fold_in_f32(
    op: Op,
    narrow: Format,
    operands: impl ExactSizeIterator<Item = f64> + Clone,
) -> Expected {
    let mut expected = fold_floats(op, Format::of::<f32>(), operands);
    let largest = expected.value.float().abs() + expected.tolerance;
    if largest > narrow.largest && op != Op::Avg {
        expected.tolerance = f64::INFINITY;
    } else if !largest.is_nan() {
        let half_a_place = 1.0 / (1u64 << narrow.precision) as f64;
        expected.tolerance += largest.max(narrow.least_normal) * half_a_place;
    }
    expected
}

/// The tolerance is infinite where some order of folding overflows or underflows. In groups of up
/// to a thousand ranks, only a user's own inputs do that.
fn fold_floats(
    op: Op,
    format: Format,
    operands: impl ExactSizeIterator<Item = f64> + Clone,
) -> Expected {
    let ranks = operands.len() as f64;
    let total = operands.clone().reduce(|a, b| combine_floats(op, a, b));
    let total = total.unwrap_or(0.0);
    let result = if op == Op::Avg { total / ranks } else { total };
    if matches!(op, Op::Min | Op::Max) || operands.clone().any(f64::is_nan) {
        return Expected::exactly(Number::Float(result));
    }

    // No partial result is larger than `largest`, and no partial product smaller than `smallest`.
    let sizes = operands.clone().map(f64::abs);
    let (largest, smallest): (f64, f64) = if op == Op::Prod {
        let growing = sizes.clone().filter(|&size| size > 1.0);
        let shrinking = sizes.filter(|&size| 0.0 < size && size < 1.0);
        (growing.product(), shrinking.product())
    } else {
        (sizes.sum(), 1.0)
    };
    // This is twice the error of one rounding, which leaves room for those of this calculation.
    let epsilon = 2.0 / (1u64 << format.precision) as f64;
    let drift = (1.0 + epsilon).powf(ranks + 1.0) - 1.0;
    let are_whole = operands.clone().all(|operand| operand.fract() == 0.0);
    let is_exact = are_whole && largest * epsilon < 2.0;
    let is_in_range =
        largest * (1.0 + drift) < format.largest && smallest > format.least_normal * (1.0 + drift);
    let tolerance = match op {
        Op::Avg if is_exact => result.abs() * epsilon,
        _ if is_exact => 0.0,
        _ if !is_in_range => f64::INFINITY,
        Op::Prod => result.abs() * drift,
        // Scaling can take an input below the normal range.
        Op::Avg => largest / ranks * drift + 2.0 * ranks * format.least_normal * epsilon,
        _ => largest * drift,
    };
    let value = Number::Float(result);
    Expected { value, tolerance }
}

#[cfg(test)]
mod tests {
    use kanga_cpu::{Group, Visitor, f16, interpret, visit};
    use kanga_ir::DType;
    use kanga_lower::sample;
    use strum::VariantArray;

    use super::*;

    /// Runs a ring rightly, and then with one rank's input replaced by another's. That loses one
    /// contribution and doubles another.
    struct ReplaceOneInput {
        op: Op,
        ranks: u32,
    }

    impl Visitor for ReplaceOneInput {
        type Output = ();

        fn visit<T: Element>(self) {
            let ReplaceOneInput { op, ranks } = self;
            let proved = sample::proved(Collective {
                dtype: T::DTYPE,
                op,
                ..sample::ring(ranks, 1)
            });
            let group = Group::find(&proved, 0, 0).unwrap();
            let inputs = Inputs::<T>::random(&group, 600, false, 1).unwrap();
            let verdict = |buffers: &[Vec<T>]| {
                let outputs = interpret(&proved, 0, 0, buffers).unwrap();
                let outputs: Vec<&[T]> = outputs.iter().map(Vec::as_slice).collect();
                check(group.collective, &inputs, &outputs)
            };
            let case = format!("{} {op} on {ranks}", T::DTYPE);
            assert_eq!(verdict(&inputs.buffers), Ok(()), "{case}");
            let mut wrong = inputs.buffers.clone();
            wrong[1] = wrong[0].clone();
            let is_caught = matches!(verdict(&wrong), Err(Error::WrongResult { .. }));
            assert!(is_caught, "{case}");
        }
    }

    #[test]
    fn a_lost_contribution_shows_for_every_type_and_operator() {
        for &dtype in DType::NUMBERS {
            for &op in Op::VARIANTS {
                for ranks in [3, 70] {
                    visit(dtype, ReplaceOneInput { op, ranks });
                }
            }
        }
    }

    #[test]
    fn an_average_is_judged_by_the_exact_sum() {
        fn accepts<T: Element>(ranks: u32, input: T, output: T) -> bool {
            let collective = Collective {
                dtype: T::DTYPE,
                op: Op::Avg,
                ..sample::exchange(ranks)
            };
            let inputs = Inputs {
                buffers: vec![vec![input]; ranks as usize],
                count: 1,
                send_counts: None,
            };
            check(&collective, &inputs, &vec![&[output][..]; ranks as usize]).is_ok()
        }
        assert!(accepts(2, 100i8, 100));
        assert!(!accepts(2, 100i8, -28));
        let tiny = f16::from_f32(1e-6);
        assert!(accepts(64, tiny, tiny));
        assert!(!accepts(64, tiny, f16::ZERO));
        assert!(!accepts(64, tiny, f16::from_bits(tiny.to_bits() + 1)));
        assert!(!accepts(2, f16::MAX, f16::INFINITY));
    }

    #[test]
    fn a_tree_order_is_judged_bit_for_bit() {
        let inputs = Inputs {
            buffers: vec![vec![1e8f32], vec![1.0], vec![-1e8], vec![1.0]],
            count: 1,
            send_counts: None,
        };
        let accepts = |collective, sum| check(&collective, &inputs, &[&[sum][..]; 4]).is_ok();
        assert!(accepts(sample::exchange(4), 1.0));
        assert!(!accepts(sample::pairwise_exchange(4), 1.0));
        assert!(accepts(sample::pairwise_exchange(4), 0.0));
    }

    #[test]
    fn a_misplaced_block_is_named_by_rank_and_element() {
        let collective = sample::random(Kind::AllGather, 2, &mut fastrand::Rng::with_seed(1));
        let inputs = Inputs {
            buffers: vec![vec![1f32], vec![2.0]],
            count: 1,
            send_counts: None,
        };
        let error = check(&collective, &inputs, &[&[1.0, 2.0], &[1.0, 1.0]]).unwrap_err();
        assert_eq!(
            error.to_string(),
            "element 1 of position 1's output is 1.0 (0x3f800000), \
             but the collective's definition gives 2.0 (0x40000000)"
        );
    }
}
