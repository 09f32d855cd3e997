//! One machine as a file lists it, and the shortest description that is true to it.
//!
//! A file lists devices and links, while kanga's language has axes. The readers fill in a
//! [`Server`], and this module finds the axes. It prefers a switch or a grid, which the compiler
//! has the best algorithms for, and falls back on a graph that lists every link.

mod fabric;
mod graph;
mod grid;
mod hosts;
mod machine;
mod network;
mod node;
mod pcie;
mod pcie_tree;
mod terms;

pub use fabric::{Fabric, SwitchPorts, Technology};
pub use hosts::{Host, check_host_count, join_hosts};
pub use machine::{Server, check_device_count};
pub use network::{Network, Port};
pub use pcie::{Branch, Pcie, Uplink};
pub use pcie_tree::{PcieTree, Vertex};
