//! Loads, proves and runs schedules for collective communication.
//!
//! ```
//! # #[cfg(feature = "compiler")] {
//! let schedule = kanga::Schedule::compile(
//!     "topology box { node { gpu = switch(4, bandwidth = 100 GB/s) } }
//!      collective sum = all_reduce(dtype = i32)",
//! )?;
//! let communicators = schedule.threads("sum", 0)?;
//! std::thread::scope(|scope| {
//!     for mut communicator in communicators {
//!         scope.spawn(move || {
//!             let mut data = [1, communicator.position() as i32];
//!             communicator.run_in_place(&mut data).unwrap();
//!             assert_eq!(data, [4, 6]);
//!         });
//!     }
//! });
//! # }
//! # Ok::<(), kanga::Error>(())
//! ```
//!
//! A program that only loads schedules can turn the default features off, and then links no compiler.

#![warn(missing_docs)]

#[cfg(feature = "command")]
#[doc(hidden)]
pub mod command;
mod communicator;
mod error;
mod schedule;

pub use communicator::{Communicator, Element};
pub use error::Error;
pub use schedule::Schedule;
