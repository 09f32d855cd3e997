//! Inputs on which a wrong result shows.

use fastrand::Rng;
use kanga_cpu::{Element, Format, Group, Number, zeros};
use kanga_ir::{Collective, DType, Op};

use super::error::Error;

pub(super) struct Inputs<T> {
    /// There is a buffer for each member.
    pub buffers: Vec<Vec<T>>,
    /// The elements per block, unless there are `send_counts`.
    pub count: usize,
    /// The counts of an all_to_all_v, by sender and then by receiver.
    pub send_counts: Option<Vec<Vec<usize>>>,
}

impl<T: Element> Inputs<T> {
    pub fn random(
        group: &Group,
        count: usize,
        has_random_counts: bool,
        seed: u64,
    ) -> Result<Inputs<T>, Error> {
        let rng = &mut Rng::with_seed(seed);
        let size = group.ranks.len();
        let mut send_counts: Option<Vec<Vec<usize>>> = None;
        if has_random_counts {
            let random_row = |_| (0..size).map(|_| rng.usize(0..=2 * count)).collect();
            send_counts = Some((0..size).map(random_row).collect());
        }
        let mut buffers = vec![];
        for rank in &group.ranks {
            let length = match &send_counts {
                Some(counts) => counts[rank.position].iter().sum(),
                None => rank.input.count as usize * count,
            };
            let mut buffer = zeros(length)?;
            fill(&mut buffer, group.collective, rank.position, size, rng);
            buffers.push(buffer);
        }
        Ok(Inputs {
            buffers,
            count,
            send_counts,
        })
    }
}

fn fill<T: Element>(
    buffer: &mut [T],
    collective: &Collective,
    position: usize,
    size: usize,
    rng: &mut Rng,
) {
    let (reduces, op) = (collective.kind.reduces(), collective.op);
    if reduces && let Some(format) = T::FORMAT {
        for (index, element) in buffer.iter_mut().enumerate() {
            let magnitude = if index.is_multiple_of(2) {
                exact_magnitude(op, format.precision, size, position + index / 2, rng)
            } else if op == Op::Avg && T::DTYPE == DType::F16 {
                inexact_magnitude(op, size, rng) * scale_for_f16_average(format, index / 2)
            } else {
                inexact_magnitude(op, size, rng)
            };
            let sign = if rng.bool() { 1.0 } else { -1.0 };
            *element = T::from_number(Number::Float(sign * magnitude));
        }
        return;
    }
    rng.fill(bytemuck::cast_slice_mut(buffer));
    if reduces && op == Op::Prod {
        // A product of many even integers wraps to zero, whichever of them are in it.
        for element in buffer {
            *element = T::from_number(Number::Integer(element.number().integer() | 1));
        }
    }
}

/// An f16 average must be right where dividing each input would leave nothing of it, and where the
/// sum does not fit in an f16.
fn scale_for_f16_average(format: Format, turn: usize) -> f64 {
    match turn % 4 {
        1 => format.least_normal / 64.0,
        2 => format.largest / 2.0,
        _ => 1.0,
    }
}

/// Returns a float that folds without rounding, so that the definition gives the exact result.
///
/// In a large group the result would outgrow the type's digits. So the ranks take turns from one
/// element to the next, and those whose `turn` it is not give the operator's neutral value.
fn exact_magnitude(op: Op, precision: u32, size: usize, turn: usize, rng: &mut Rng) -> f64 {
    match op {
        Op::Min | Op::Max => 1.0 + rng.f64(),
        Op::Prod if turn.is_multiple_of(size.div_ceil(4)) => rng.u8(2..=3).into(),
        Op::Prod => 1.0,
        Op::Sum | Op::Avg => {
            let largest_sum = (1 << precision.min(20)) - 1;
            let spacing = (4 * size).div_ceil(largest_sum);
            if !turn.is_multiple_of(spacing) {
                return 0.0;
            }
            let contributors = size.div_ceil(spacing);
            rng.usize(1..=largest_sum / contributors) as f64
        }
    }
}

/// Returns a float that uses every digit, so that the order of folding shows in the result's bits.
fn inexact_magnitude(op: Op, size: usize, rng: &mut Rng) -> f64 {
    match op {
        Op::Sum | Op::Avg | Op::Min | Op::Max => 1.0 + rng.f64(),
        // Factors close to one keep the product in range.
        Op::Prod => 1.0 + (rng.f64() - 0.5) / size as f64,
    }
}
