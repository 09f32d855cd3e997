//! The pull pass, which makes programs for CPUs.
//!
//! A value stays in a slot of the rank that made it, and its readers fetch it from there. So it is
//! written once, however many ranks read it.

mod lowering;
mod program;
mod share_slots;
mod twins;

pub use lowering::Lowering;
pub use program::{Fold, Message, Operand, Program, Slot};
pub use twins::{OwnedSlot, Twins};
