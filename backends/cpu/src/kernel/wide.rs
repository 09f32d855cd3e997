//! The loop for reductions whose partial sums are wider than their elements.
//!
//! It differs from the one in `fold` in that each source, and the destination, may be of either
//! width. A partial sum is stored as the accumulator that it was computed in.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use super::{
    accumulator::Accumulator,
    fold::{load_batch, store_batch},
    operators::Combine,
    stored::{Stored, map_array},
    work::{Loop, Source, Work},
};

pub(super) struct WideLoop<S, O>(PhantomData<(S, O)>);

impl<S: Stored, O: Combine<S::Accumulator>> Loop for WideLoop<S, O> {
    #[inline(always)]
    unsafe fn run(work: &Work) {
        // SAFETY: the caller vouches for the memory, and each loop starts where the last stopped.
        unsafe {
            let done = match const { size_of::<S::Accumulator>() } {
                4 => fold_batches::<S, O, 32>(work, 0),
                8 => fold_batches::<S, O, 8>(work, 0),
                // No vector unit adds 128-bit integers.
                _ => 0,
            };
            fold_batches::<S, O, 1>(work, done);
        }
    }
}

/// Folds whole batches of `N` elements from `index` on, and returns the index of the first one left.
#[inline(always)]
unsafe fn fold_batches<S: Stored, O: Combine<S::Accumulator>, const N: usize>(
    work: &Work,
    mut index: usize,
) -> usize {
    // The copy keeps the compiler from reading the fields again after every store.
    let work = *work;
    let length = work.bytes / size_of::<S>();
    let [first, others @ ..] = work.sources else {
        return length;
    };
    while length - index >= N {
        // SAFETY: the batch lies within every source and destination, at that one's width. If the
        // output is a source too, it is read before it is written.
        unsafe {
            let mut totals = load::<S, O, N>(first, index, work.ranks);
            for source in others {
                let operands = load::<S, O, N>(source, index, work.ranks);
                for element in 0..N {
                    totals[element] = O::apply(totals[element], operands[element]);
                }
            }
            if work.makes_partial_sum {
                if let Some(slot) = work.slot {
                    store_batch(slot, index, totals);
                }
            } else {
                let finish = |sum| O::finish(sum, work.ranks).canonical();
                let results = S::narrow_in_order(map_array(totals, finish));
                if let Some(slot) = work.slot {
                    store_batch(slot, index, results);
                }
                if let Some(output) = work.output {
                    store_batch(output, index, results);
                }
            }
        }
        index += N;
    }
    index
}

/// # Safety
/// The source has `N` elements or partial sums from `index` on.
#[inline(always)]
unsafe fn load<S: Stored, O: Combine<S::Accumulator>, const N: usize>(
    source: &Source,
    index: usize,
    ranks: u32,
) -> [S::Accumulator; N] {
    if source.is_partial_sum {
        // SAFETY: the caller vouches for the range.
        return unsafe { load_batch(source, index) };
    }
    // Nothing is added to a result, so any other operand is an input.
    // SAFETY: the caller vouches for the range.
    let inputs = S::widen_in_order(unsafe { load_batch(source, index) });
    map_array(inputs, |input| O::prepare(input, ranks))
}
