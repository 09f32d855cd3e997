//! Which instruction sets this machine has, and the kernels compiled for each.

use std::sync::LazyLock;

use kanga_ir::{DType, Op};

use super::{
    Kernel, Work,
    fold::{self, Avg, Max, Min, Operator, Prod, Sum},
    lanes::{BF16, F16, Lane},
};

/// An instruction set that this machine has. The field is private so that there is no other.
#[derive(Clone, Copy)]
pub(super) struct Level(&'static str, fn(DType, Op) -> Kernel);

impl Level {
    pub fn best() -> Level {
        static BEST: LazyLock<Level> = LazyLock::new(|| Level::available()[0]);
        *BEST
    }

    /// Best first.
    pub fn available() -> Vec<Level> {
        // Every 64-bit Arm has NEON, so the compiler uses it unasked.
        let baseline = if cfg!(all(target_arch = "aarch64", target_feature = "neon")) { "NEON" } else { "portable" };
        let levels = [
            #[cfg(target_arch = "x86_64")]
            x86::Avx512::level(),
            #[cfg(target_arch = "x86_64")]
            x86::Avx2::level(),
            Some(Level(baseline, kernel::<Baseline>)),
        ];
        levels.into_iter().flatten().collect()
    }

    pub fn name(self) -> &'static str {
        self.0
    }

    pub fn kernel(self, dtype: DType, op: Op) -> Kernel {
        self.1(dtype, op)
    }
}

trait InstructionSet {
    type F16: Lane;

    fn compile<T: Lane, O: Operator>() -> unsafe fn(&Work);
}

struct Baseline;

impl InstructionSet for Baseline {
    type F16 = F16;

    fn compile<T: Lane, O: Operator>() -> unsafe fn(&Work) {
        fold::all::<T, O>
    }
}

fn kernel<I: InstructionSet>(dtype: DType, op: Op) -> Kernel {
    let for_type = match dtype {
        DType::F32 => for_op::<I, f32>,
        DType::F64 => for_op::<I, f64>,
        DType::F16 => for_op::<I, I::F16>,
        DType::Bf16 => for_op::<I, BF16>,
        DType::I8 => for_op::<I, i8>,
        DType::U8 => for_op::<I, u8>,
        DType::I16 => for_op::<I, i16>,
        DType::U16 => for_op::<I, u16>,
        DType::I32 => for_op::<I, i32>,
        DType::U32 => for_op::<I, u32>,
        DType::I64 => for_op::<I, i64>,
        DType::U64 => for_op::<I, u64>,
    };
    Kernel { fold: for_type(op), has_maps: op == Op::Avg }
}

fn for_op<I: InstructionSet, T: Lane>(op: Op) -> unsafe fn(&Work) {
    match op {
        Op::Sum => I::compile::<T, Sum>(),
        Op::Prod => I::compile::<T, Prod>(),
        Op::Min => I::compile::<T, Min>(),
        Op::Max => I::compile::<T, Max>(),
        Op::Avg => I::compile::<T, Avg>(),
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86 {
    use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};

    use bytemuck::cast;

    use super::*;

    /// One list of features serves both the test and the compiler, so they cannot drift apart.
    macro_rules! instruction_set {
        ($set:ident, $name:literal, $($feature:tt),*) => {
            pub struct $set;

            impl $set {
                pub fn level() -> Option<Level> {
                    ($(is_x86_feature_detected!($feature))&&*).then_some(Level($name, kernel::<$set>))
                }
            }

            impl InstructionSet for $set {
                type F16 = F16C;

                fn compile<T: Lane, O: Operator>() -> unsafe fn(&Work) {
                    $(#[target_feature(enable = $feature)])*
                    unsafe fn all<T: Lane, O: Operator>(work: &Work) {
                        // SAFETY: the caller's promises are passed on unchanged.
                        unsafe { fold::all::<T, O>(work) }
                    }
                    all::<T, O>
                }
            }
        };
    }

    instruction_set!(Avx512, "AVX-512", "avx512f", "avx512bw", "avx512dq", "avx512vl", "f16c");
    instruction_set!(Avx2, "AVX2", "avx2", "f16c");

    /// An f16 that the processor converts, eight at a time.
    #[derive(Clone, Copy, Default)]
    #[repr(transparent)]
    pub struct F16C(u16);

    impl Lane for F16C {
        type Wide = f32;

        #[inline(always)]
        fn widen(self) -> f32 {
            F16(self.0).widen()
        }

        #[inline(always)]
        fn narrow(wide: f32) -> F16C {
            F16C(F16::narrow(wide).0)
        }

        #[inline(always)]
        fn widen_all<const N: usize>(lanes: [F16C; N]) -> [f32; N] {
            // SAFETY: only the sets above use this type, and both have F16C.
            by_eights(lanes, F16C::widen, |eight| cast(unsafe { _mm256_cvtph_ps(cast(eight.map(|lane| lane.0))) }))
        }

        #[inline(always)]
        fn narrow_all<const N: usize>(wide: [f32; N]) -> [F16C; N] {
            by_eights(wide, F16C::narrow, |eight| {
                // SAFETY: as above.
                cast::<_, [u16; 8]>(unsafe { _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(eight)) }).map(F16C)
            })
        }
    }

    #[inline(always)]
    fn by_eights<A: Copy, B: Copy + Default, const N: usize>(
        from: [A; N],
        one: impl Fn(A) -> B,
        eight: impl Fn([A; 8]) -> [B; 8],
    ) -> [B; N] {
        let mut to = [B::default(); N];
        for (to, from) in to.as_chunks_mut().0.iter_mut().zip(from.as_chunks().0) {
            *to = eight(*from);
        }
        for at in N / 8 * 8..N {
            to[at] = one(from[at]);
        }
        to
    }
}
