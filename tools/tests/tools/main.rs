//! The tests of all tools. They share one program, since linking takes longer than running them.

mod benchmark;
mod diagnose;
mod diff;
mod harness;
mod import;
mod msccl;
mod simulate;
mod stray_bytes;
mod topology_source;
