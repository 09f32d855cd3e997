//! Tests of the graph and of both passes.
//!
//! `checker` is the one race checker. `pull` and `push` each translate their programs into its
//! actions, run it on random schedules, and plant faults to show that it can fail.

mod calls;
mod checker;
mod dataflow;
mod pull;
mod push;
mod shares;
