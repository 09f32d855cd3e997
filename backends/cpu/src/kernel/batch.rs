//! How a loop reads, rounds and writes a batch of elements, which stays in registers in between.
#![allow(unsafe_code)]

use std::{marker::PhantomData, ptr};

use super::{
    accumulator::Accumulator,
    operators::Combine,
    stored::{Stored, map_array},
    work::{Source, Work},
};

/// One element type and operator, with partial sums of one width.
pub(super) trait Batch {
    type Element: Stored;
    type Operator: Combine<Total<Self>>;

    /// # Safety
    /// The source has `N` values from `index` on.
    unsafe fn load<const N: usize>(source: &Source, index: usize, ranks: u32) -> [Total<Self>; N];

    /// Rounds as storing a partial sum and loading it again would.
    fn round_partial_sums<const N: usize>(sums: [Total<Self>; N]) -> [Total<Self>; N];

    /// # Safety
    /// Each destination has room for `N` values from `index` on.
    unsafe fn store<const N: usize>(work: &Work, index: usize, totals: [Total<Self>; N]);
}

/// The type in which a batch is folded.
pub(super) type Total<B> = <<B as Batch>::Element as Stored>::Accumulator;

/// Partial sums have the type of the elements. An average scales inputs as it reads them from the
/// caller's buffer, and divides results as it writes them there.
pub(super) struct Narrow<S, O>(PhantomData<(S, O)>);

impl<S: Stored, O: Combine<S::Accumulator>> Batch for Narrow<S, O> {
    type Element = S;
    type Operator = O;

    #[inline(always)]
    unsafe fn load<const N: usize>(source: &Source, index: usize, ranks: u32) -> [Total<Self>; N] {
        // SAFETY: the caller vouches for the range.
        let values = S::widen_all(unsafe { read(source, index) });
        if O::IS_AVERAGE && source.is_input {
            S::round_all(O::prepare(values, ranks))
        } else {
            values
        }
    }

    #[inline(always)]
    fn round_partial_sums<const N: usize>(sums: [Total<Self>; N]) -> [Total<Self>; N] {
        S::round_all(sums)
    }

    #[inline(always)]
    unsafe fn store<const N: usize>(work: &Work, index: usize, totals: [Total<Self>; N]) {
        let mut results = S::narrow_all(map_array(totals, Accumulator::canonical));
        if let Some(slot) = work.slot {
            // SAFETY: the caller vouches for the range.
            unsafe { write(slot, index, results) }
        }
        if let Some(output) = work.output {
            if O::IS_AVERAGE {
                let averages = O::finish(S::widen_all(results), work.ranks);
                results = S::narrow_all(map_array(averages, Accumulator::canonical));
            }
            // SAFETY: the caller vouches for the range.
            unsafe { write(output, index, results) }
        }
    }
}

/// Partial sums are stored as the accumulators that they were computed in. The fold that completes
/// a sum divides it, if it is an average, and rounds it.
pub(super) struct Wide<S, O>(PhantomData<(S, O)>);

impl<S: Stored, O: Combine<S::Accumulator>> Batch for Wide<S, O> {
    type Element = S;
    type Operator = O;

    #[inline(always)]
    unsafe fn load<const N: usize>(source: &Source, index: usize, ranks: u32) -> [Total<Self>; N] {
        // SAFETY: the caller vouches for the range, at the source's own width.
        unsafe {
            if source.is_partial_sum {
                read(source, index)
            } else {
                // Nothing is added to a result, so any other operand is an input.
                O::prepare(S::widen_in_order(read(source, index)), ranks)
            }
        }
    }

    #[inline(always)]
    fn round_partial_sums<const N: usize>(sums: [Total<Self>; N]) -> [Total<Self>; N] {
        sums
    }

    #[inline(always)]
    unsafe fn store<const N: usize>(work: &Work, index: usize, totals: [Total<Self>; N]) {
        if work.makes_partial_sum {
            if let Some(slot) = work.slot {
                // SAFETY: the caller vouches for the range.
                unsafe { write(slot, index, totals) }
            }
            return;
        }
        let finished = O::finish(totals, work.ranks);
        let results = S::narrow_in_order(map_array(finished, Accumulator::canonical));
        for destination in [work.slot, work.output].into_iter().flatten() {
            // SAFETY: the caller vouches for the range.
            unsafe { write(destination, index, results) }
        }
    }
}

/// # Safety
/// The source has `N` values of type `T` from `index` on, and any bits are a valid one.
#[inline(always)]
unsafe fn read<T, const N: usize>(source: &Source, index: usize) -> [T; N] {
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
/// The destination has room for `N` values from `index` on.
#[inline(always)]
unsafe fn write<T, const N: usize>(destination: *mut u8, index: usize, batch: [T; N]) {
    // SAFETY: the caller vouches for the range.
    unsafe {
        let place = destination.cast::<T>().add(index);
        place.cast::<[T; N]>().write_unaligned(batch);
    }
}
