//! The schedule as a listing, which is the form that people review. `docs/schedules.md` defines it.
//!
//! A listing holds all that the JSON file does, and reads back as the same schedule. It opens with
//! a summary of its bands. A [`Digest`] is a listing without its steps.

mod claims;
mod digest;
mod hash;
mod parse;
mod shifts;
mod summary;
mod words;
mod write;

pub use claims::Claims;
pub use digest::Digest;
pub(crate) use parse::{form_of, parse};
pub use summary::BandSummary;
pub use write::write;
