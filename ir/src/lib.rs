//! Internal to kanga, with no stable API: topologies, schedules, their two file forms, their cost,
//! and the prover. This crate knows no algorithm and no back end.
//!
//! A [`Schedule`] has [`Collective`]s. Each says what is to be computed, and has a [`Band`] for
//! each range of message sizes. A band is a list of [`Step`]s, and a step is a set of
//! [`Instruction`]s. [`prove()`] turns a schedule into a [`Proved`], which is all that writers and
//! back ends accept.

mod arithmetic;
mod band;
mod blocks;
pub mod chunk_map;
mod chunks;
mod collective;
pub mod cost;
mod counts;
mod file_format;
mod ids;
pub mod json;
mod kinds;
pub mod limits;
pub mod listing;
pub mod numbering;
mod protocol;
pub mod prove;
mod push;
mod read;
mod run;
mod schedule;
mod step;
pub mod topology;
pub mod units;

pub use arithmetic::{Content, WideType, left_of_pairwise_sum, order_matters};
pub use band::{Band, describe_band};
pub use blocks::Blocks;
pub use chunks::{ChunkSet, chunk_start};
pub use collective::{Collective, Sizes};
pub use counts::{Counts, Exchanged};
pub use file_format::{FORMAT_VERSION, ReadError};
pub use ids::{Buffer, Place, Rank};
pub use kinds::{Accumulate, DType, Kind, Op, Order};
pub use protocol::{ByProtocol, Protocol};
pub use prove::{Proved, prove};
pub use run::Run;
pub use schedule::Schedule;
pub use step::{Instruction, Step};
pub use topology::Topology;
