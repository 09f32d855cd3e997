//! What algorithms are written with: a task to do, and steps to put instructions in.
//!
//! This module knows no algorithm.

mod cells;
mod composer;
mod emit;
pub mod relay;
mod steps;
mod sum;
mod task;

pub use cells::Cells;
pub use composer::{Composer, LoneMember, ScatterGather, chunks_to_share};
pub use emit::Emit;
pub use steps::{SketchedStep, Steps};
pub use sum::{Sum, sum_in_turns};
pub use task::{Blocks, StagePosition, Task};
