//! Tests the checker of MSCCL XML.
//!
//! `faults` and `reading` hold it to its messages on chosen files. `mutation` holds it to the
//! verdicts of an independent `executor` on thousands of random ones.

mod examples;
mod executor;
mod faults;
mod generate;
mod mutation;
mod outcome;
mod program;
mod reading;
mod runtimes;
