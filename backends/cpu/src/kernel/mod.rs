//! The kernels that fold sources into a destination, with the bits that docs/runtime.md defines.
//!
//! There are two loops: `wide` if partial sums are wider than elements, and `fold` if not. They are
//! generic over the stored type and the operator, and are written so that the compiler vectorises
//! them. `target` compiles them for each pair of those and for each instruction set, and `dispatch`
//! picks the best set at run time. That is function multiversioning.
//!
//! Everything that a loop calls is `#[inline(always)]`. A call that was not inlined would be
//! compiled for the baseline instruction set, and not for its caller's.

mod accumulator;
mod dispatch;
mod fold;
mod half_floats;
mod operators;
mod pairwise;
mod stored;
mod target;
#[cfg(test)]
mod tests;
mod wide;
mod work;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(crate) use dispatch::Kernel;
pub use dispatch::simd_level;
pub(crate) use work::{Source, Work};
