//! `synth` makes a schedule for the graph as it is, with its switches, mixed speeds and faults.
//!
//! All-gather and broadcast *spread* chunks greedily, by matching chunks to links step by step, as
//! TACOS does (Won et al., 2024). A reduce-scatter is an all-gather on the reversed graph, run
//! backwards, and a reduce is such a broadcast. An all-reduce is a reduce-scatter and an all-gather
//! in turn. All-to-all and permute copy nothing twice, and so have a search of their own in `exchange`.
//!
//! How finely to cut blocks, and how much to move in a step, depends on the size. The attempts that
//! promise most are made, within a budget, and the fastest is kept.

mod attempt;
mod candidates;
mod composer;
mod exchange;
mod graph;
mod pairs;
mod regions;
mod route_limits;
mod spread;
mod spreader;
mod synthesiser;

pub use synthesiser::{Attempt, Synthesiser};
