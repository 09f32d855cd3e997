//! The functions of `nccl.h`. Each has the same contract as NCCL's own.
//!
//! vLLM looks up every function in the one library that it is given, so those that kanga has no
//! interest in are here too.

mod collectives;
mod forwarded;
mod groups;
mod lifetime;
