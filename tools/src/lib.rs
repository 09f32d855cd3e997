//! Internal to kanga: the tools that read or judge schedules and machines.
//!
//! Each public module is one tool. Only [`calibrate`], [`diagnose`] and [`sweep`] may use the
//! compiler, and none knows an algorithm.

pub mod calibrate;
pub mod diagnose;
pub mod diff;
pub mod harness;
pub mod import;
pub mod msccl;
pub mod simulate;
pub mod sweep;
pub mod view;
mod xml;
