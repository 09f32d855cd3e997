//! The reduction operators as types, so that each gets a loop of its own.

use std::ops::{BitAnd, BitOr, BitXor};

use super::{
    accumulator::{Accumulator, Averaging},
    stored::map_array,
};

/// A reduction operator on accumulators of type `A`.
pub(super) trait Combine<A> {
    /// Whether inputs are scaled before the fold, and outputs divided after it.
    const IS_AVERAGE: bool = false;

    fn apply(a: A, b: A) -> A;

    #[inline(always)]
    fn prepare<const N: usize>(inputs: [A; N], _ranks: u32) -> [A; N] {
        inputs
    }

    #[inline(always)]
    fn finish<const N: usize>(sums: [A; N], _ranks: u32) -> [A; N] {
        sums
    }
}

macro_rules! operator {
    ($name:ident, $method:ident, $bound:path) => {
        pub(super) struct $name;

        impl<A: $bound> Combine<A> for $name {
            #[inline(always)]
            fn apply(a: A, b: A) -> A {
                a.$method(b)
            }
        }
    };
}

operator!(Sum, sum, Accumulator);
operator!(Prod, product, Accumulator);
operator!(Min, least, Accumulator);
operator!(Max, greatest, Accumulator);
operator!(And, bitand, BitAnd<Output = A>);
operator!(Or, bitor, BitOr<Output = A>);
operator!(Xor, bitxor, BitXor<Output = A>);

pub(super) struct Avg;

impl<A: Averaging> Combine<A> for Avg {
    const IS_AVERAGE: bool = true;

    #[inline(always)]
    fn apply(a: A, b: A) -> A {
        a.sum(b)
    }

    #[inline(always)]
    fn prepare<const N: usize>(inputs: [A; N], ranks: u32) -> [A; N] {
        map_array(inputs, |input| input.prepare_average(ranks))
    }

    #[inline(always)]
    fn finish<const N: usize>(sums: [A; N], ranks: u32) -> [A; N] {
        map_array(sums, |sum| sum.finish_average(ranks))
    }
}
