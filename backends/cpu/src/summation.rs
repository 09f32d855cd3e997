//! What a communicator or a schedule promises about its sums.

use std::fmt;

use kanga_ir::{Accumulate, Order};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summation {
    pub order: Order,
    pub accumulate: Accumulate,
}

/// It prints each promise after a comma, and so nothing for the default.
impl fmt::Display for Summation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.order != Order::Any {
            write!(f, ", order = {}", self.order)?;
        }
        if self.accumulate != Accumulate::None {
            write!(f, ", accumulate = {}", self.accumulate)?;
        }
        Ok(())
    }
}
