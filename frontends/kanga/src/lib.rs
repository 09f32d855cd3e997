//! Runs collective communication among threads, processes and hosts, on schedules that are proved right.
//!
//! ```
//! # #[cfg(feature = "compiler")] {
//! use kanga::{Buffers, Communicator, Op};
//!
//! let communicators = Communicator::threads(4)?;
//! std::thread::scope(|scope| {
//!     for mut communicator in communicators {
//!         scope.spawn(move || {
//!             let mut data = [1, communicator.position() as i32];
//!             communicator.all_reduce(Buffers::InPlace(&mut data), Op::Sum).unwrap();
//!             assert_eq!(data, [4, 6]);
//!         });
//!     }
//! });
//! # }
//! # Ok::<(), kanga::Error>(())
//! ```
//!
//! A [`Communicator`] compiles its schedules for the machine that it finds, unless it is told to
//! [`load`](Communicator::load) a [`Schedule`]. A program that only loads them can turn the default features off, and
//! then links no compiler.

#![warn(missing_docs)]

#[cfg(feature = "bindings")]
pub mod bindings;
#[cfg(feature = "compiler")]
pub mod builder;
mod call;
#[cfg(feature = "command")]
#[doc(hidden)]
pub mod command;
mod communicator;
mod error;
#[cfg(feature = "compiler")]
mod machine;
mod recent;
mod schedule;
mod summation;

pub use call::{Buffers, Element, Op};
pub use communicator::Communicator;
pub use error::Error;
pub use kanga_support::ErrorKind;
pub use schedule::Schedule;
pub use summation::{Accumulate, Order};
