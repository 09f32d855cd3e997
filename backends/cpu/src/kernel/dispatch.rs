//! Picks the kernel for a type and an operator, from the best instruction set that this machine has.
#![allow(unsafe_code)]

use std::{ptr, sync::LazyLock};

use kanga_ir::{DType, Order};

use super::{
    target::{Baseline, Target, fold_function},
    work::{FoldFunction, Work},
};
use crate::{operation::Operator, summation::Summation};

/// The fold of one type and operator.
#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    fold: FoldFunction,
    /// In an average with narrow partial sums, even a fold of one source is more than a copy.
    scales_copies: bool,
    width_shift: u8,
}

impl Kernel {
    #[inline]
    pub fn new(dtype: DType, operator: Operator, summation: Summation) -> Kernel {
        InstructionSet::best().kernel(dtype, operator, summation)
    }

    /// Returns a kernel for programs that only copy.
    #[inline]
    pub fn copy() -> Kernel {
        Kernel::new(DType::U8, Operator::Sum, Summation::default())
    }

    #[inline]
    pub fn scales_copies(self) -> bool {
        self.scales_copies
    }

    /// A partial sum has 2 to this power times the bytes of an element.
    #[inline]
    pub fn width_shift(self) -> u32 {
        self.width_shift.into()
    }

    /// # Safety
    /// There is at least one source. Each source can be read, and each destination written, for
    /// `work.bytes`, or for as many partial sums if it holds those. No other thread writes to any of
    /// them, or reads a destination. The output may be exactly the same range as a source, but
    /// nothing else overlaps a destination.
    #[inline]
    pub unsafe fn run(self, work: &Work) {
        if let [source] = work.sources
            && !self.scales_copies
        {
            let mut bytes = work.bytes;
            if source.is_partial_sum {
                bytes <<= self.width_shift;
            }
            // A copy keeps every bit, even of a NaN, which the loop would make canonical.
            for destination in [work.slot, work.output].into_iter().flatten() {
                if !ptr::eq(destination, source.start) {
                    // SAFETY: the caller vouches for both ranges, and they are not the same one.
                    unsafe { ptr::copy_nonoverlapping(source.start, destination, bytes) }
                }
            }
            return;
        }
        // SAFETY: the caller vouches for the memory, and this machine has the instruction set.
        unsafe { (self.fold)(work) }
    }
}

/// Returns the instruction set that folds use here: `AVX-512`, `AVX2`, `NEON` or `portable`.
pub fn simd_level() -> &'static str {
    InstructionSet::best().name()
}

/// An instruction set that this machine has. The fields are private, so that there can be no other.
#[derive(Clone, Copy)]
pub(super) struct InstructionSet {
    name: &'static str,
    fold_function: fn(DType, Operator, bool, Order) -> FoldFunction,
}

impl InstructionSet {
    fn best() -> InstructionSet {
        static BEST: LazyLock<InstructionSet> = LazyLock::new(|| {
            let mut available = InstructionSet::available();
            available.next().expect("every machine has the baseline")
        });
        *BEST
    }

    /// The best one comes first. This allocates nothing, since a first call may come this way.
    pub fn available() -> impl Iterator<Item = InstructionSet> {
        let candidates = [
            #[cfg(target_arch = "x86_64")]
            InstructionSet::detect::<super::x86::Avx512>(),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::detect::<super::x86::Avx2>(),
            InstructionSet::detect::<Baseline>(),
        ];
        candidates.into_iter().flatten()
    }

    fn detect<T: Target>() -> Option<InstructionSet> {
        if !T::is_available() {
            return None;
        }
        Some(InstructionSet {
            name: T::NAME,
            fold_function: fold_function::<T>,
        })
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    #[inline]
    pub fn kernel(self, dtype: DType, operator: Operator, summation: Summation) -> Kernel {
        let wide_type = operator.wide_type(dtype, summation.accumulate);
        let width_shift = wide_type.map_or(0, |wide| wide.bytes().ilog2() - dtype.bytes().ilog2());
        Kernel {
            fold: (self.fold_function)(dtype, operator, wide_type.is_some(), summation.order),
            scales_copies: operator == Operator::Avg && wide_type.is_none(),
            width_shift: width_shift as u8,
        }
    }
}
