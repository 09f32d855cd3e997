//! How ranks on different hosts find each other and exchange messages.

mod blocking;
mod bootstrap;
mod interface;
mod measuring;
pub mod mpi;
mod spare_buffers;
pub mod tcp;

pub use bootstrap::{Bootstrap, all_gather, fail_together};
pub use interface::Network;
pub(crate) use measuring::measure;
