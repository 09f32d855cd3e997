//! Reads the XML that cloud vendors supply as hints for NCCL.
//!
//! Hints list no `<gpu>` and no NVLink, because NCCL finds those when it starts. Here they come
//! from the model that `--gpu` names, wired as on that model's usual board.

use itertools::Itertools;
use kanga_support::figures::counted;
use roxmltree::Node;

use super::{
    device::{has_gpu_class, is_in_pcie_tree},
    pcie, ports,
};
use crate::import::{
    element::{bus_id, descendants, error_at},
    error::Error,
    gpu::{Gpu, Mount},
    server::{Fabric, Network, Pcie, Port, Server, check_device_count},
};

const GPUS_PER_BOARD: usize = 8;
const IMPORT_ANOTHER_FILE: &str =
    "import the output of `nvidia-smi topo -m`, or the file that NCCL_TOPO_DUMP_FILE writes";

pub fn read(
    cpus: &[Node],
    model: Option<&Gpu>,
    warnings: &mut Vec<String>,
) -> Result<Server, Error> {
    let devices = descendants(cpus, "pci").collect_vec();
    if devices.is_empty() {
        return Err(Error::refused(format!(
            "the file lists no GPU and no PCI device: {IMPORT_ANOTHER_FILE}"
        )));
    }
    let mut slots = devices.clone();
    slots.retain(|&pci| has_gpu_class(pci));
    check_device_count(slots.len())?;
    // CUDA numbers GPUs of one model by their bus ids.
    slots.sort_by_key(|&slot| bus_id(slot, "busid"));

    let model = check_model(model, slots.len())?;
    let count = gpu_count(slots.len());
    if let Some(&slot) = slots.iter().find(|&&slot| !is_in_pcie_tree(slot)) {
        let cause = "this GPU is not in the tree of <pci> elements under its <cpu>";
        return Err(error_at(slot, cause));
    }
    let tree = pcie::read(cpus, &slots, Some(model))?;
    let mut network = Network::of_gpus(ports::read(cpus, &tree, warnings)?, Some(model), count);
    let gpus = counted(count as u64, "GPU");
    let mut title = format!(
        "From NCCL topology hints: {gpus} ({}, from --gpu)",
        model.name
    );
    let mut pcie = if slots.is_empty() {
        warnings.push(format!(
            "the file marks no device as a GPU, so a board of {GPUS_PER_BOARD} is assumed"
        ));
        title += ". Their number is assumed.";
        take_unmarked_devices_as_ports(&devices, &mut network);
        Pcie::flat(count, model.pcie_rate())
    } else {
        title += ", in the order of their bus ids.";
        tree.into_pcie()
    };
    pcie.has_peer_access = model.has_peer_access;
    if model.mount == Mount::Card && model.link_count > 0 {
        warnings.push(format!(
            "the file cannot show NVLink bridges, and none is assumed; \
             if there are any, {IMPORT_ANOTHER_FILE}"
        ));
    }
    Ok(Server {
        heading: vec![title],
        device_numbers: (0..count as u32).collect(),
        cores: None,
        generation: model.generation(),
        fabric: Fabric::of_usual_board(model, count),
        pcie,
        network,
        hosts_per_pod: 1,
    })
}

/// `marked` counts the devices of a GPU's class. Some vendors mark none.
fn gpu_count(marked: usize) -> usize {
    if marked == 0 { GPUS_PER_BOARD } else { marked }
}

fn check_model(model: Option<&Gpu>, marked: usize) -> Result<&Gpu, Error> {
    let Some(model) = model else {
        let mut cause = "this file holds hints with no <gpu> and no NVLink, \
                         and taken literally would turn an NVSwitch machine into a PCIe one"
            .to_string();
        if marked == 0 {
            cause += &format!(
                ". It marks no device as a GPU either, so for PCIe cards {IMPORT_ANOTHER_FILE}. \
                 For a board of {GPUS_PER_BOARD}"
            );
        }
        let models = Gpu::names_where(|model| objection(model, marked).is_none());
        return Err(Error::NeedsGpu { cause, models });
    };
    match objection(model, marked) {
        Some(reason) => Err(Error::refused(format!("{reason}: {IMPORT_ANOTHER_FILE}"))),
        None => Ok(model),
    }
}

/// Says why hints and a model do not add up to one definite machine, if they do not.
fn objection(model: &Gpu, marked: usize) -> Option<String> {
    let name = model.name;
    match model.mount {
        Mount::Card if marked == 0 => Some(format!(
            "the file marks no device as a GPU, and a machine may hold any number of {name}"
        )),
        _ => Fabric::why_no_usual_board(model, gpu_count(marked)),
    }
}

/// Devices with no class must be network cards if they are too many to be the GPUs, and there are
/// equally many for each GPU.
fn take_unmarked_devices_as_ports(devices: &[Node], network: &mut Network) {
    let is_unmarked =
        |pci: &&Node| !pci.has_attribute("class") && pci.first_element_child().is_none();
    let unmarked = devices.iter().filter(is_unmarked).count();
    if !network.is_count_stated
        && unmarked > GPUS_PER_BOARD
        && unmarked.is_multiple_of(GPUS_PER_BOARD)
    {
        network.ports = vec![Port::default(); unmarked];
    }
}
