//! Arithmetic on single values, written without branches so that the compiler can vectorise it.

/// A type in which a fold computes.
pub(super) trait Accumulator: Copy + Default {
    fn sum(self, other: Self) -> Self;

    fn product(self, other: Self) -> Self;

    /// For floats this is the `minimum` of IEEE 754-2019: a NaN spreads, and −0 is less than +0.
    fn least(self, other: Self) -> Self;

    fn greatest(self, other: Self) -> Self;

    /// Replaces any NaN by the positive quiet one, since processors differ in which they produce.
    fn canonical(self) -> Self;
}

/// An accumulator in which averages are taken.
pub(super) trait Averaging: Accumulator {
    /// An average does this to each input before the fold.
    #[inline(always)]
    fn prepare_average(self, _ranks: u32) -> Self {
        self
    }

    /// An average does this to the sum after the fold.
    fn finish_average(self, ranks: u32) -> Self;
}

macro_rules! integer_accumulator {
    ($($integer:ident),*) => {$(
        impl Accumulator for $integer {
            #[inline(always)]
            fn sum(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn product(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            #[inline(always)]
            fn least(self, other: Self) -> Self {
                self.min(other)
            }

            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                self.max(other)
            }

            #[inline(always)]
            fn canonical(self) -> Self {
                self
            }
        }
    )*};
}

integer_accumulator!(i8, u8, i16, u16, i32, u32, i64, u64, i128);

impl Averaging for i32 {
    /// Vector units divide only floats. An f64 has enough digits for the quotient to be exact.
    #[inline(always)]
    fn finish_average(self, ranks: u32) -> i32 {
        let quotient = f64::from(self) / f64::from(ranks.max(1));
        // A checked conversion would not be vectorised.
        // SAFETY: the quotient is finite and lies between zero and the sum, so it fits the type.
        #[allow(unsafe_code)]
        unsafe {
            quotient.to_int_unchecked()
        }
    }
}

impl Averaging for i64 {
    /// The sum is of at most 2²⁰ numbers of 32 bits, so here too an f64 has enough digits.
    #[inline(always)]
    fn finish_average(self, ranks: u32) -> i64 {
        (self as f64 / f64::from(ranks)) as i64
    }
}

impl Averaging for i128 {
    #[inline(always)]
    fn finish_average(self, ranks: u32) -> i128 {
        self / i128::from(ranks)
    }
}

macro_rules! float_accumulator {
    ($float:ident, canonical_nan: $nan:literal) => {
        impl Accumulator for $float {
            #[inline(always)]
            fn sum(self, other: Self) -> Self {
                self + other
            }

            #[inline(always)]
            fn product(self, other: Self) -> Self {
                self * other
            }

            /// Each of the two picks is one instruction. They differ only for zeros and NaNs, and
            /// then the union of their bits has the minus sign, or is some NaN.
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                let first_pick = if self < other { self } else { other };
                let second_pick = if other < self { other } else { self };
                $float::from_bits(first_pick.to_bits() | second_pick.to_bits())
            }

            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                -(-self).least(-other)
            }

            #[inline(always)]
            fn canonical(self) -> Self {
                if self.is_nan() {
                    $float::from_bits($nan)
                } else {
                    self
                }
            }
        }

        impl Averaging for $float {
            /// Scaling by a power of two keeps the sum from overflowing, and loses no digits of a
            /// result that is still normal.
            #[inline(always)]
            fn prepare_average(self, ranks: u32) -> Self {
                self * (1.0 / ranks.next_power_of_two() as $float)
            }

            #[inline(always)]
            fn finish_average(self, ranks: u32) -> Self {
                self / (ranks as $float / ranks.next_power_of_two() as $float)
            }
        }
    };
}

float_accumulator!(f32, canonical_nan: 0x7fc0_0000);
float_accumulator!(f64, canonical_nan: 0x7ff8_0000_0000_0000);
