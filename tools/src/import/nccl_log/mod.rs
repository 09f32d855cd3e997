//! Reads the topology that NCCL and RCCL log with `NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=GRAPH`.
//!
//! ```text
//! === System : maxBw 24.0 totalBw 240.0 ===
//! CPU/0-0 (1/1/2)
//! + PCI[24.0] - PCI/0-10000 (1000c0101000ffff)
//!               + PCI[24.0] - GPU/0-11000 (0)
//!                             + NVL[240.0] - NVS/0-0
//!               + PCI[24.0] - NIC/0-12000
//!                             + NET[25.0] - NET/0-0 (0/1a2b/1/25.000000)
//! + SYS[10.0] - CPU/0-1
//! ==========================================
//! ```
//!
//! Each line is a link with its rate in GB/s, and its indentation says where the link starts. The
//! rates are those that NCCL plans with, so the import takes them as they are.

mod host;
mod links;
mod outline;
mod printout;

use itertools::Itertools;
pub use printout::is_present;

use super::{
    error::Error,
    gpu::Gpu,
    server::{self, Server, check_host_count},
};

pub fn read(text: &str, model: Option<&Gpu>, warnings: &mut Vec<String>) -> Result<Server, Error> {
    let lines = printout::find_largest(text, warnings);
    let items = outline::read(&lines)?;
    let host_numbers = items
        .iter()
        .filter(|item| item.is_gpu())
        .map(|gpu| gpu.host);
    let host_numbers = host_numbers.unique().collect_vec();
    check_host_count(host_numbers.len())?;
    if host_numbers.is_empty() {
        return Err(Error::refused(
            "the topology in the log has no GPU: is it cut short?",
        ));
    }
    let link_kind = links::LinkKind::find(&items, model, text.contains("RCCL"))?;
    let mut hosts = vec![];
    for number in host_numbers {
        hosts.push(host::read(&items, number, link_kind, model)?);
    }
    server::join_hosts(hosts)
}
