//! Reads NCCL's and RCCL's topology XML.
//!
//! ```text
//! <system>
//!   <cpu>                      One for each NUMA domain
//!     <pci>                    Bridges and devices, nested as in the PCIe tree
//!       <pcilink/>             A link from this switch to another one
//!       <pci> <gpu> <nvlink/>  A GPU, and its links to other GPUs and to NVSwitches
//!       <pci> <nic> <net/>     A network card, and its ports
//! ```
//!
//! Such a file is either a dump from a running job, or a cloud vendor's hints. Hints have the PCIe
//! tree but no `<gpu>`, because NCCL adds the GPUs when it starts.

mod device;
mod dump;
mod hints;
mod links;
mod pcie;
mod ports;

use itertools::Itertools;

use super::{
    document,
    element::{children, descendants, error_at},
    error::Error,
    gpu::Gpu,
    server::Server,
};

const ROOT: &str = "system";

pub fn is_present(text: &str) -> bool {
    document::is_present(text, ROOT)
}

pub fn read(text: &str, model: Option<&Gpu>, warnings: &mut Vec<String>) -> Result<Server, Error> {
    let xml = document::extract(text, ROOT, warnings)?;
    let document = document::parse(&xml, ROOT)?;
    let system = document.root_element();
    let cpus = children(system, "cpu").collect_vec();
    if cpus.is_empty() {
        let cause = "this <system> has no <cpu>, so it describes no machine";
        return Err(error_at(system, cause));
    }
    if descendants(&cpus, "gpu").next().is_some() {
        dump::read(&cpus, model, warnings)
    } else {
        hints::read(&cpus, model, warnings)
    }
}
