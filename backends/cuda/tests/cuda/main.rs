//! Tests of the CUDA back end.
//!
//! Those that need an outside tool are ignored by default. `.ci/cuda` runs
//! them, except for those in `gpu`, which `check-on-gpu` runs.

mod emulated;
mod faults;
mod gpu;
mod launches;
mod nvcc;
mod suite;
mod support;
mod text;
