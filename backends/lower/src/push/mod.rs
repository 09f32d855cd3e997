//! The push pass, which makes programs for GPUs.
//!
//! A GPU writes to a peer's memory much faster than it reads from it. So the rank that makes a
//! value stores a copy at each rank that reads it, and every rank reads only its own memory.
//! Between ranks that cannot write to each other, a value goes as a message between two kernels.

mod display;
mod encoding;
mod local_values;
mod lowering;
mod program;
mod routes;
mod stages;
mod staging;

pub use encoding::ENCODING_VERSION;
pub use lowering::{Lowering, Scratch};
pub use program::{Fold, Operand, Program, Receive, Send, Stage, Target};
