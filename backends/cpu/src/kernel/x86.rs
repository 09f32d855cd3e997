//! AVX2 and AVX-512. They use the same loop as the baseline, but the processor converts f16.
#![allow(unsafe_code)]

use std::arch::x86_64::{
    _MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph, _mm512_cvtph_ps, _mm512_cvtps_ph,
};

use bytemuck::{Pod, Zeroable, cast};

use super::{
    half_floats::F16,
    stored::Stored,
    target::Target,
    work::{FoldFunction, Loop, Work},
};

/// One list of features serves both the detection and the compiler, so they cannot drift apart.
macro_rules! target {
    ($target:ident, name: $name:literal, features: [$($feature:tt),*], f16: $f16:ident,) => {
        pub(super) struct $target;

        impl Target for $target {
            const NAME: &str = $name;

            type F16 = $f16;

            fn is_available() -> bool {
                $(is_x86_feature_detected!($feature))&&*
            }

            fn compile<L: Loop>() -> FoldFunction {
                $(#[target_feature(enable = $feature)])*
                unsafe fn with_features<L: Loop>(work: &Work) {
                    // SAFETY: the caller's promises are passed on unchanged.
                    unsafe { L::run(work) }
                }
                with_features::<L>
            }
        }
    };
}

target! {
    Avx512,
    name: "AVX-512",
    features: ["avx512f", "avx512bw", "avx512dq", "avx512vl"],
    f16: Avx512F16,
}

target! {
    Avx2,
    name: "AVX2",
    features: ["avx2", "f16c"],
    f16: Avx2F16,
}

/// Declares an f16 that is converted `$width` elements at a time, by the two intrinsics.
///
/// Only the kernels of a target that has those instructions may use the type.
macro_rules! hardware_f16 {
    ($name:ident, width: $width:literal, widen: $widen:ident, narrow: $narrow:ident) => {
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        #[repr(transparent)]
        pub(super) struct $name(u16);

        impl Stored for $name {
            type Accumulator = f32;

            #[inline(always)]
            fn widen(self) -> f32 {
                F16(self.0).widen()
            }

            #[inline(always)]
            fn narrow(value: f32) -> $name {
                $name(F16::narrow(value).0)
            }

            #[inline(always)]
            fn widen_all<const N: usize>(batch: [$name; N]) -> [f32; N] {
                map_vectors::<_, _, N, $width>(batch, $name::widen, |vector| {
                    // SAFETY: this runs only in a kernel of a target that has the instruction.
                    cast(unsafe { $widen(cast(vector)) })
                })
            }

            #[inline(always)]
            fn narrow_all<const N: usize>(values: [f32; N]) -> [$name; N] {
                map_vectors::<_, _, N, $width>(values, $name::narrow, |vector| {
                    // SAFETY: this runs only in a kernel of a target that has the instruction.
                    cast(unsafe { $narrow::<_MM_FROUND_TO_NEAREST_INT>(cast(vector)) })
                })
            }
        }
    };
}

hardware_f16!(Avx512F16, width: 16, widen: _mm512_cvtph_ps, narrow: _mm512_cvtps_ph);
hardware_f16!(Avx2F16, width: 8, widen: _mm256_cvtph_ps, narrow: _mm256_cvtps_ph);

/// Converts whole vectors of `WIDTH` values at once, and what is left one by one.
#[inline(always)]
fn map_vectors<A: Copy, B: Copy + Default, const N: usize, const WIDTH: usize>(
    values: [A; N],
    convert_one: impl Fn(A) -> B,
    convert_vector: impl Fn([A; WIDTH]) -> [B; WIDTH],
) -> [B; N] {
    let mut results = [B::default(); N];
    let (vectors, _) = values.as_chunks();
    let (result_vectors, _) = results.as_chunks_mut();
    for (result, vector) in result_vectors.iter_mut().zip(vectors) {
        *result = convert_vector(*vector);
    }
    for index in N / WIDTH * WIDTH..N {
        results[index] = convert_one(values[index]);
    }
    results
}
