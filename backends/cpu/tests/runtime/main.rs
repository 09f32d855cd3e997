//! The runtime, on sample schedules. Every rank is a thread, however the group is connected.

mod arithmetic;
mod eager;
mod faults;
mod forming;
mod groups;
mod member;
mod mismatches;
mod portions;
mod queue;
mod shapes;
mod strict_network;
mod tcp;
