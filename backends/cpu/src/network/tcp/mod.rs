//! TCP as the network between hosts, for jobs that have no MPI.

mod address;
mod admission;
mod forming;
mod meeting;
mod network;
mod stream;

pub use address::Interface;
pub use forming::{Settings, connect};
pub use meeting::{Meeting, TcpBootstrap};
