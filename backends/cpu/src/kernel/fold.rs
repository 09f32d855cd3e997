//! The usual loop. It takes a batch of elements through all sources, and then stores it.
//!
//! A batch stays in registers, so each source is read once and each destination written once.
#![allow(unsafe_code)]

use std::{hint, marker::PhantomData, ptr};

use super::{
    accumulator::Accumulator,
    operators::Combine,
    stored::{Stored, map_array},
    work::{Loop, Source, Work},
};

pub(super) struct NarrowLoop<S, O>(PhantomData<(S, O)>);

impl<S: Stored, O: Combine<S::Accumulator>> Loop for NarrowLoop<S, O> {
    #[inline(always)]
    unsafe fn run(work: &Work) {
        // SAFETY: the caller vouches for the memory, and the second loop starts where the first stopped.
        unsafe {
            // A batch of accumulators has at most 128 bytes, which is four AVX2 registers.
            let done = match const { size_of::<S::Accumulator>() } {
                1 | 2 => fold_batches::<S, O, 64>(work, 0),
                4 => fold_batches::<S, O, 32>(work, 0),
                _ => fold_batches::<S, O, 16>(work, 0),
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
    // The fields are copied, or the compiler would have to read them again after every store.
    let Work {
        sources,
        slot,
        output,
        bytes,
        ranks,
        makes_partial_sum: _,
    } = *work;
    let length = bytes / size_of::<S>();
    let [first, others @ ..] = sources else {
        return length;
    };
    while length - index >= N {
        // SAFETY: the batch lies within the source.
        let mut totals = unsafe { load::<S, O, N>(first, index, ranks) };
        for source in others {
            // SAFETY: the batch lies within the source.
            let operands = unsafe { load::<S, O, N>(source, index, ranks) };
            for element in 0..N {
                totals[element] = O::apply(totals[element], operands[element]);
            }
            if S::REORDERS && N > 1 {
                // Without this, the compiler restores the old order with shuffles, at half the speed.
                hint::black_box(&mut totals);
            }
        }

        let mut results = round::<S, N>(totals);
        if let Some(slot) = slot {
            // SAFETY: the batch lies within the slot.
            unsafe { store_batch(slot, index, results) }
        }
        if let Some(output) = output {
            if O::IS_AVERAGE {
                let sums = S::widen_all(results);
                results = round(map_array(sums, |sum| O::finish(sum, ranks)));
            }
            // SAFETY: the batch lies within the output. If that is a source too, it has been read.
            unsafe { store_batch(output, index, results) }
        }
        index += N;
    }
    index
}

/// # Safety
/// The source has `N` elements from `index` on.
#[inline(always)]
unsafe fn load<S: Stored, O: Combine<S::Accumulator>, const N: usize>(
    source: &Source,
    index: usize,
    ranks: u32,
) -> [S::Accumulator; N] {
    // SAFETY: the caller vouches for the range.
    let values = S::widen_all(unsafe { load_batch(source, index) });
    if O::IS_AVERAGE && source.is_input {
        let scaled = map_array(values, |value| O::prepare(value, ranks));
        S::widen_all(round::<S, N>(scaled))
    } else {
        values
    }
}

/// # Safety
/// The source has `N` values of type `T` from `index` on, and any bits are a valid one.
#[inline(always)]
pub(super) unsafe fn load_batch<T, const N: usize>(source: &Source, index: usize) -> [T; N] {
    // A volatile read makes the compiler vectorise along each source, and not across the sources
    // with slow gathers.
    // SAFETY: it reads through a reference.
    let start = unsafe { ptr::read_volatile(&source.start) };
    // SAFETY: the caller vouches for the range.
    unsafe {
        let place = start.cast::<T>().add(index);
        place.cast::<[T; N]>().read_unaligned()
    }
}

/// # Safety
/// The destination has room for `N` elements from `index` on.
#[inline(always)]
pub(super) unsafe fn store_batch<S, const N: usize>(
    destination: *mut u8,
    index: usize,
    batch: [S; N],
) {
    // SAFETY: the caller vouches for the range.
    unsafe {
        let place = destination.cast::<S>().add(index);
        place.cast::<[S; N]>().write_unaligned(batch);
    }
}

#[inline(always)]
fn round<S: Stored, const N: usize>(values: [S::Accumulator; N]) -> [S; N] {
    S::narrow_all(map_array(values, Accumulator::canonical))
}
