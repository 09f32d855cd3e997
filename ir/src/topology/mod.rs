//! The machine: its ranks, links and routes.
//!
//! A [`TopologySpec`] is a machine as it is written down, and a [`Topology`] is one that has been
//! checked. Its ranks form a grid, with one [`Layer`] of links along each axis. Links are computed
//! from coordinates and never listed, so a million ranks cost no more than their description.
//!
//! These words have one meaning throughout the module:
//!
//! | Word | Meaning |
//! |---|---|
//! | site | What an axis joins. On the axes of `chip` it is a rank. On all others it is a chip, named by its first rank. |
//! | instance | One copy of an axis's wiring, such as one ring of a torus, one switch or one rail. |
//! | port | Where a site attaches to a switch, or a switch to its spine. |
//! | hop | A move from site to site that no third site forwards. It may pass through any number of switches. |
//! | width of a route | The lowest bandwidth along it. |
//!
//! A [`Router`] says which way a transfer goes. A [`Network`] lists all links of a small machine,
//! for algorithms that need a plain graph.

mod assumed;
mod capacity;
mod charges;
mod check;
mod faults;
mod forwarding;
mod graph;
mod hops;
mod in_switch;
mod layer;
mod link_names;
mod links;
mod network;
mod paths;
mod ports;
mod regions;
mod route;
mod router;
pub mod source;
mod spec;
mod terms;
mod validated;

pub use charges::Charges;
pub use check::{Part, ValidationError};
pub use in_switch::SwitchRole;
pub use layer::Layer;
pub use network::Network;
pub use route::{Leg, Link, Route};
pub use router::Router;
pub use spec::{Axis, Edge, Fault, Scope, TopologySpec, Wiring};
pub use terms::{Generation, ProtocolTerms, Terms};
pub use validated::Topology;
