//! Prices a schedule from its sketch, without building it.
//!
//! The rule of what a step costs is in [`kanga_ir::cost`]. This module applies it to sketched steps,
//! and works out from that the cost at any number of slices. `docs/design/pricing.md` explains why
//! the result is that of the built schedule.

mod estimate;
mod messages;
mod pipeline;
mod profile;
mod routing;
mod slicing;
mod uniform;
mod widths;

pub use messages::Messages;
pub use pipeline::{Pipeline, Track};
pub use profile::Profile;
pub use routing::Setting;
pub use slicing::Slicing;
pub use uniform::uniform_exchange;
pub use widths::StageWidths;
