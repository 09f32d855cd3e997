//! The loop of every kernel. It takes a batch of elements through all sources, and then stores it.
//!
//! A batch stays in registers, so each source is read once and each destination written once.
#![allow(unsafe_code)]

use std::{marker::PhantomData, mem::MaybeUninit};

use kanga_ir::limits;

use super::{
    batch::{Batch, Total},
    operators::Combine,
    work::{Loop, Source, Work},
};

/// Folds each batch in the order `R`.
pub(super) struct Fold<B, R>(PhantomData<(B, R)>);

impl<B: Batch, R: SourceOrder> Loop for Fold<B, R> {
    #[inline(always)]
    unsafe fn run(work: &Work) {
        // SAFETY: the caller vouches for the memory, and the second loop starts where the first stopped.
        unsafe {
            // A batch of accumulators has at most 128 bytes, which is four AVX2 registers.
            let done = match const { size_of::<Total<B>>() } {
                1 | 2 => fold_batches::<B, R, 64>(work, 0),
                4 => fold_batches::<B, R, 32>(work, 0),
                8 => fold_batches::<B, R, 16>(work, 0),
                // No vector unit adds 128-bit integers.
                _ => 0,
            };
            fold_batches::<B, R, 1>(work, done);
        }
    }
}

/// Folds whole batches of `N` elements from `index` on, and returns the index of the first one left.
#[inline(always)]
unsafe fn fold_batches<B: Batch, R: SourceOrder, const N: usize>(
    work: &Work,
    mut index: usize,
) -> usize {
    // The fields are copied, or the compiler would have to read them again after every store.
    let work = *work;
    let length = work.bytes / size_of::<B::Element>();
    if work.sources.is_empty() {
        return length;
    }
    while length - index >= N {
        // SAFETY: the batch lies within every source and destination. If the output is a source too,
        // it is read before it is written.
        unsafe {
            let totals = R::fold::<B, N>(work.sources, index, work.ranks);
            B::store(&work, index, totals);
        }
        index += N;
    }
    index
}

/// An order in which to combine the sources of a fold.
pub(super) trait SourceOrder {
    /// # Safety
    /// There is a source, and each has `N` values from `index` on.
    unsafe fn fold<B: Batch, const N: usize>(
        sources: &[Source],
        index: usize,
        ranks: u32,
    ) -> [Total<B>; N];
}

pub(super) struct LeftToRight;

impl SourceOrder for LeftToRight {
    #[inline(always)]
    unsafe fn fold<B: Batch, const N: usize>(
        sources: &[Source],
        index: usize,
        ranks: u32,
    ) -> [Total<B>; N] {
        // SAFETY: the caller vouches for the range.
        let mut totals = unsafe { B::load(&sources[0], index, ranks) };
        for source in &sources[1..] {
            // SAFETY: the caller vouches for the range.
            totals = combine::<B, N>(totals, unsafe { B::load(source, index, ranks) });
        }
        totals
    }
}

/// Takes the pairwise sum, in which each addition rounds.
///
/// It works like a binary counter. The sums that still lack a partner wait on a stack, and pair
/// number k joins as many of them as k has trailing ones. The last pair joins all that are left.
pub(super) struct Pairwise;

/// The stack has at most one sum for each bit in the number of a pair.
const MAX_WAITING: usize = limits::RANKS.ilog2() as usize;

impl SourceOrder for Pairwise {
    #[inline(always)]
    unsafe fn fold<B: Batch, const N: usize>(
        sources: &[Source],
        index: usize,
        ranks: u32,
    ) -> [Total<B>; N] {
        let mut waiting = [const { MaybeUninit::<[Total<B>; N]>::uninit() }; MAX_WAITING];
        let mut depth = 0;
        let mut number = 0usize;
        loop {
            let first = 2 * number;
            // SAFETY: the caller vouches for the range.
            let mut sum = unsafe { B::load(&sources[first], index, ranks) };
            if let Some(second) = sources.get(first + 1) {
                // SAFETY: the caller vouches for the range.
                sum = combine::<B, N>(sum, unsafe { B::load(second, index, ranks) });
            }
            let is_last = first + 2 >= sources.len();
            let joined = if is_last {
                depth
            } else {
                number.trailing_ones() as usize
            };
            for _ in 0..joined {
                depth -= 1;
                // SAFETY: every entry below the depth has been written.
                let left = unsafe { waiting[depth].assume_init() };
                sum = combine::<B, N>(left, B::round_partial_sums(sum));
            }
            if is_last {
                return sum;
            }
            waiting[depth].write(B::round_partial_sums(sum));
            depth += 1;
            number += 1;
        }
    }
}

#[inline(always)]
fn combine<B: Batch, const N: usize>(
    mut left: [Total<B>; N],
    right: [Total<B>; N],
) -> [Total<B>; N] {
    for element in 0..N {
        left[element] = B::Operator::apply(left[element], right[element]);
    }
    left
}
