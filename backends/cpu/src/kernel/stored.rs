//! Converts between elements as they lie in memory and the type in which they are folded.

use super::accumulator::Accumulator;

/// An element as it lies in memory.
pub(super) trait Stored: Copy + Default {
    type Accumulator: Accumulator;

    /// Whether `widen_all` changes the order of a batch, and `narrow_all` changes it back.
    const REORDERS: bool = false;

    fn widen(self) -> Self::Accumulator;

    /// Rounds to nearest, with ties to even. A NaN must be the canonical one, and stays so.
    fn narrow(value: Self::Accumulator) -> Self;

    #[inline(always)]
    fn widen_all<const N: usize>(batch: [Self; N]) -> [Self::Accumulator; N] {
        map_array(batch, Self::widen)
    }

    #[inline(always)]
    fn narrow_all<const N: usize>(values: [Self::Accumulator; N]) -> [Self; N] {
        map_array(values, Self::narrow)
    }

    /// Rounds to this type, but keeps the values in the accumulator. A NaN stays some NaN.
    #[inline(always)]
    fn round_all<const N: usize>(values: [Self::Accumulator; N]) -> [Self::Accumulator; N] {
        Self::widen_all(Self::narrow_all(values))
    }

    /// Unlike `widen_all`, this keeps the order, as it must for values that go to memory.
    #[inline(always)]
    fn widen_in_order<const N: usize>(batch: [Self; N]) -> [Self::Accumulator; N] {
        if Self::REORDERS {
            map_array(batch, Self::widen)
        } else {
            Self::widen_all(batch)
        }
    }

    #[inline(always)]
    fn narrow_in_order<const N: usize>(values: [Self::Accumulator; N]) -> [Self; N] {
        if Self::REORDERS {
            map_array(values, Self::narrow)
        } else {
            Self::narrow_all(values)
        }
    }
}

/// All types but f16 and bf16 are folded as they are.
impl<A: Accumulator> Stored for A {
    type Accumulator = A;

    #[inline(always)]
    fn widen(self) -> A {
        self
    }

    #[inline(always)]
    fn narrow(value: A) -> A {
        value
    }
}

/// An integer that is averaged, and so is summed in a type in which it cannot wrap.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(super) struct Exact<I>(I);

macro_rules! exact_sums {
    ($($integer:ident in $wide:ident),*) => {$(
        impl Stored for Exact<$integer> {
            type Accumulator = $wide;

            #[inline(always)]
            fn widen(self) -> $wide {
                self.0.into()
            }

            #[inline(always)]
            fn narrow(average: $wide) -> Self {
                Exact(average as $integer)
            }
        }
    )*};
}

exact_sums!(i8 in i32, u8 in i32, i16 in i64, u16 in i64, i32 in i64, u32 in i64);
exact_sums!(i64 in i128, u64 in i128);

/// Does what `array::map` does, but is sure to be inlined.
#[inline(always)]
pub(super) fn map_array<A: Copy, B: Copy + Default, const N: usize>(
    values: [A; N],
    function: impl Fn(A) -> B,
) -> [B; N] {
    let mut results = [B::default(); N];
    for index in 0..N {
        results[index] = function(values[index]);
    }
    results
}
