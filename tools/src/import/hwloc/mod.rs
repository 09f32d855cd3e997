//! Reads hwloc's XML, which `lstopo --of xml` writes.
//!
//! ```text
//! <topology>
//!   <object type="Machine"> <object type="Package">    The CPUs, with their caches and cores
//!     <object type="Bridge">                           Bridges, nested as in the PCIe tree
//!       <object type="PCIDev">                         A GPU or a network card
//!         <object type="OSDev" name="nvml0"/>          Its name in a driver or a library
//!   <distances2hetero name="NVLinkBandwidth">          The links between GPUs
//! ```
//!
//! Only a build of hwloc with NVML or ROCm SMI sees the GPUs' names and links. Others show the bare
//! PCI devices, and then the links are those of the model's usual board.

mod gpus;
mod links;
mod object;
mod pcie;

use super::{
    document,
    error::Error,
    gpu::{Gpu, counted_gpus},
    server::{Network, Server},
};

const ROOT: &str = "topology";

pub fn is_present(text: &str) -> bool {
    text.contains("<object") && document::is_present(text, ROOT)
}

pub fn read(text: &str, flag: Option<&Gpu>, warnings: &mut Vec<String>) -> Result<Server, Error> {
    let xml = document::extract(text, ROOT, warnings)?;
    let document = document::parse(&xml, ROOT)?;
    let topology = document.root_element();
    let gpus = gpus::find(topology, warnings)?;
    let model = gpus::model(&gpus, flag)?;
    let links = links::read(topology, &gpus, model, warnings)?;
    let (pcie, ports) = pcie::read(topology, &gpus, model, &links.rates_to_cpu);

    let mut what = counted_gpus(gpus.len(), flag);
    if let (None, Some(named)) = (flag, model) {
        what += &format!(" ({})", named.name);
    }
    let numbers = gpus.iter().zip(0..);
    Ok(Server {
        heading: vec![format!("From hwloc's XML: {what}.")],
        device_numbers: numbers
            .map(|(&gpu, index)| gpus::number(gpu).unwrap_or(index))
            .collect(),
        cores: None,
        generation: model.and_then(Gpu::generation),
        fabric: links.fabric,
        pcie,
        network: Network::of_gpus(ports, model, gpus.len()),
        hosts_per_pod: 1,
    })
}
