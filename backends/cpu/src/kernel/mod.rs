//! The kernels that fold sources into a destination, with the bits that docs/runtime.md defines.
//!
//! There is one loop, in `fold`. It is generic over the order of the sources, and over a `Batch`,
//! which has the stored type, the operator and the width of partial sums. It is written so that the
//! compiler vectorises it. `target` compiles it for each choice of those and for each instruction
//! set, and `dispatch` picks the best set at run time. That is function multiversioning.
//!
//! Everything that the loop calls is `#[inline(always)]`. A call that was not inlined would be
//! compiled for the baseline instruction set, and not for its caller's.

mod accumulator;
mod batch;
mod dispatch;
mod fold;
mod half_floats;
mod operators;
mod stored;
mod target;
#[cfg(test)]
mod tests;
mod work;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(crate) use dispatch::Kernel;
pub use dispatch::simd_level;
pub(crate) use work::{Source, Work};
