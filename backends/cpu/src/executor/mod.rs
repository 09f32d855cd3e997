//! Runs one rank's programs on bytes. The type and operator come with each call, as a schedule holds for all.

mod fixed;
mod routine;
mod tiling;
mod varying;
mod walk;

pub(crate) use routine::Routine;
pub(crate) use walk::Executor;
