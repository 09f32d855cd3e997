//! Converts f16 and bf16 to and from f32, with operations that every vector unit has.
//!
//! The `half` crate's conversions branch, so the compiler cannot vectorise them. These compute the
//! result of every case, and then select one.

use bytemuck::{Pod, Zeroable};

use super::stored::{Stored, map_array};

/// A bf16 is the upper half of an f32.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Bf16(u16);

const HALF_BITS: u32 = 16;
const UPPER_HALF: u32 = 0xffff_0000;

impl Stored for Bf16 {
    type Accumulator = f32;

    const REORDERS: bool = true;

    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.0) << HALF_BITS)
    }

    #[inline(always)]
    fn narrow(value: f32) -> Bf16 {
        Bf16(shift_right_rounding(value.to_bits(), HALF_BITS) as u16)
    }

    /// Takes the lower halves of all 32-bit words, and then the upper halves. That needs a shift and
    /// a mask, but no shuffle.
    #[inline(always)]
    fn widen_all<const N: usize>(batch: [Bf16; N]) -> [f32; N] {
        // The loop overwrites all of these, unless the batch has one element and so no pair.
        let mut values = map_array(batch, Bf16::widen);
        let (pairs, _) = batch.as_chunks::<2>();
        for (index, &pair) in pairs.iter().enumerate() {
            let word: u32 = bytemuck::cast(pair);
            values[index] = f32::from_bits(word << HALF_BITS);
            values[N / 2 + index] = f32::from_bits(word & UPPER_HALF);
        }
        values
    }

    #[inline(always)]
    fn narrow_all<const N: usize>(values: [f32; N]) -> [Bf16; N] {
        let mut batch = map_array(values, Bf16::narrow);
        let (pairs, _) = batch.as_chunks_mut::<2>();
        for (index, pair) in pairs.iter_mut().enumerate() {
            let lower = shift_right_rounding(values[index].to_bits(), HALF_BITS);
            let upper = shift_right_rounding(values[N / 2 + index].to_bits(), HALF_BITS);
            *pair = bytemuck::cast(lower | upper << HALF_BITS);
        }
        batch
    }

    /// Arithmetic on bf16 values makes only NaNs whose lower half is zero, so no NaN is rounded up.
    #[inline(always)]
    fn round_all<const N: usize>(values: [f32; N]) -> [f32; N] {
        map_array(values, |value| {
            f32::from_bits(shift_right_rounding(value.to_bits(), HALF_BITS) << HALF_BITS)
        })
    }
}

/// An f16 is the binary16 of IEEE 754, with 5 bits of exponent and 10 of fraction.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(super) struct F16(pub u16);

const F16_SIGN: u32 = 0x8000;
const F16_MAGNITUDE: u32 = 0x7fff;
const F16_INFINITY: u32 = 0x7c00;
const F16_CANONICAL_NAN: u32 = 0x7e00;
const F16_LEAST_NORMAL_BITS: u32 = 0x0400;
const F16_LEAST_NORMAL: f32 = 1.0 / 16384.0;
const F16_LEAST_SUBNORMAL: f32 = F16_LEAST_NORMAL / 1024.0;
/// An f32 has this many more bits of fraction than an f16.
const EXTRA_FRACTION_BITS: u32 = 13;
/// This is the difference between the biases of the two exponents, in an f32's exponent field.
const BIAS_DIFFERENCE: u32 = (127 - 15) << 23;

impl Stored for F16 {
    type Accumulator = f32;

    #[inline(always)]
    fn widen(self) -> f32 {
        let sign = u32::from(self.0) & F16_SIGN;
        let magnitude = u32::from(self.0) & F16_MAGNITUDE;
        // Twice the difference takes the greatest exponent of an f16 to the greatest of an f32.
        let is_infinite_or_nan = magnitude >= F16_INFINITY;
        let rebias = if is_infinite_or_nan {
            2 * BIAS_DIFFERENCE
        } else {
            BIAS_DIFFERENCE
        };
        let normal = (magnitude << EXTRA_FRACTION_BITS) + rebias;
        // Older vector units convert only signed integers.
        let subnormal = (magnitude as i32 as f32 * F16_LEAST_SUBNORMAL).to_bits();

        let is_subnormal = magnitude < F16_LEAST_NORMAL_BITS;
        let unsigned = if is_subnormal { subnormal } else { normal };
        f32::from_bits(sign << HALF_BITS | unsigned)
    }

    #[inline(always)]
    fn narrow(value: f32) -> F16 {
        let sign = value.to_bits() >> HALF_BITS & F16_SIGN;
        let magnitude = value.abs();
        let rebiased = magnitude.to_bits().wrapping_sub(BIAS_DIFFERENCE);
        let normal = shift_right_rounding(rebiased, EXTRA_FRACTION_BITS).min(F16_INFINITY);
        // The last place of 0.5 is worth the least subnormal f16, so the addition does the rounding.
        let subnormal = (magnitude + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());

        let is_subnormal = magnitude < F16_LEAST_NORMAL;
        let number = if is_subnormal { subnormal } else { normal };
        let unsigned = if value.is_nan() {
            F16_CANONICAL_NAN
        } else {
            number
        };
        F16((sign | unsigned) as u16)
    }
}

/// Drops the lowest `bits`, and rounds to nearest with ties to even.
#[inline(always)]
fn shift_right_rounding(value: u32, bits: u32) -> u32 {
    let just_under_half = (1 << (bits - 1)) - 1;
    let is_odd = value >> bits & 1;
    value.wrapping_add(just_under_half + is_odd) >> bits
}
