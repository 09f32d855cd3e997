//! Internal to kanga, with no stable API: from source to schedules, with the reasons and the price.

mod algorithm;
mod diagnostic;
mod elaborate;
mod policy;
mod request;

pub use algorithm::{Algorithm, Metaring, Pattern};
pub use diagnostic::{Diagnostic, Diagnostics, Sources, Span, nearest};
pub use elaborate::elaborate;
pub use policy::{Level, Limit, Policy, Rdh, Select};
pub use request::{Overrides, Program, Request, Source};
