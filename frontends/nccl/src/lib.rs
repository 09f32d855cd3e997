//! `libkanga_nccl.so`, which has no Rust API.
//!
//! It sits in front of NCCL, serves collectives with kanga's schedules, and hands all other calls
//! on. A program keeps NCCL's own `ncclComm_t`, so every function that is not caught here works as
//! it always did.
//!
//! ```text
//! ncclCommInitRank ─→ NCCL ─→ forming: greet, load schedules, connect, try them against NCCL
//! ncclAllReduce    ─→ routing ─┬─ kanga's runtime, at once or when the group of calls ends
//!                              ├─ NCCL
//!                              └─ an error, if NCCL would break a promised order or accumulator
//! ```
//!
//! Ranks that choose differently for one call hang. So a choice rests only on what NCCL requires to
//! be the same at all ranks, and on what they settled together when the communicator formed.
#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

mod abi;
mod call;
mod communicator;
mod exchange;
mod exports;
mod forming;
mod grouping;
mod machine;
mod real;
mod registry;
mod report;
mod routing;
mod service;
mod settings;
mod trial;
mod verdict;
