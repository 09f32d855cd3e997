//! Predicts when each transfer of a schedule starts and ends.
//!
//! This is a discrete-event simulation with a fluid model of the network, as in SimGrid. It works
//! in four stages:
//!
//! 1. `tasks` reads each group's dataflow graph. All that one rank reads from one peer in one step
//!    becomes a [`Transfer`], and so does all that a switch sums or multicasts on one tree, which
//!    `switch_work` gathers. Work on a rank is free.
//! 2. `network` routes each `connection` that has a transfer, under the band's protocol.
//! 3. `engine` plays the events. A transfer is ready once both ranks have made the call, the sender
//!    has the data, and the transfer before it between the two has ended. It takes its turn in the
//!    sender's `send_queue`, is paid for on its `message_clock`, waits out its route's latency, and
//!    moves its bytes at the rate that `fair_share` gives it.
//! 4. `simulation` sums up what happened and adds the ramp and the launch, which belong to the whole
//!    call. `json` and `trace` write that down.
//!
//! `play` runs these stages for one call or for several at once, and `together` compares the two.

mod call;
mod connection;
mod engine;
mod error;
mod event_queue;
mod fair_share;
pub mod json;
mod message_clock;
mod network;
mod play;
mod send_queue;
mod simulation;
mod switch_work;
mod tasks;
mod together;
pub mod trace;

pub use call::{Call, Progress};
pub use error::Error;
pub use kanga_lower::MAX_OPERANDS;
pub use play::simulate;
pub use simulation::{LinkUse, RankTimes, Simulation, TimeParts, Transfer};
pub use together::{Contender, Together, simulate_together};
