//! Finds the GPUs among the objects, and their model.

use itertools::Itertools;
use kanga_support::figures::counted;
use roxmltree::Node;

use super::object::{AMD, NVIDIA, has_type, info, os_devices, pci_class, pci_vendor};
use crate::import::{
    element::{attribute, bus_id},
    error::Error,
    gpu::Gpu,
    server::check_device_count,
};

/// The libraries name a GPU by one of these and its number. The first two count as `nvidia-smi`
/// and `rocm-smi` do.
const LIBRARIES: [&str; 3] = ["nvml", "rsmi", "cuda"];
/// These are the PCI classes of display controllers and of processing accelerators.
const GPU_CLASSES: [&str; 2] = ["03", "12"];
const VGA_CLASS: &str = "0300";

/// Returns the object of each GPU, in the order of their numbers or else of their bus ids.
pub fn find<'a>(
    topology: Node<'a, 'a>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Node<'a, 'a>>, Error> {
    let is_outside_pcie = |object: &Node| {
        has_type(*object, "OSDev")
            && !object
                .parent()
                .is_some_and(|parent| has_type(parent, "PCIDev"))
    };
    let devices = topology
        .descendants()
        .filter(|&object| has_type(object, "PCIDev"));
    let mut gpus = devices
        .filter(|&device| number(device).is_some() || has_gpu_class(device))
        .collect_vec();
    if gpus.is_empty() {
        // If hwloc sees no PCI device, each library's name for a GPU is an object of its own.
        gpus = topology.descendants().filter(is_outside_pcie).collect();
        gpus.retain(|&gpu| number(gpu).is_some());
        gpus = gpus.into_iter().unique_by(|&gpu| number(gpu)).collect();
    }
    let listed = gpus.len();
    // A GPU that the libraries do not show is hidden from the job, or only drives a monitor.
    gpus = gpus
        .into_iter()
        .max_set_by_key(|&gpu| (number(gpu).is_some(), is_known(gpu)));
    if gpus.len() < listed {
        let devices = counted((listed - gpus.len()) as u64, "device");
        warnings.push(format!(
            "the import leaves out {devices} of a GPU's class that the job does not seem to use"
        ));
    }
    if gpus.is_empty() {
        return Err(Error::refused(
            "hwloc's XML lists no GPU of NVIDIA's or AMD's: \
             write it with `lstopo --whole-io --of xml` on a machine that has some",
        ));
    }
    check_device_count(gpus.len())?;
    gpus.sort_by_key(|&gpu| (number(gpu), bus_id(gpu, "pci_busid")));
    Ok(gpus)
}

/// Returns the number that a library has for this GPU, if any has.
pub fn number(gpu: Node) -> Option<u32> {
    for library in LIBRARIES {
        for device in os_devices(gpu) {
            if let Some(Ok(number)) = attribute(device, "name")
                .strip_prefix(library)
                .map(str::parse)
            {
                return Some(number);
            }
        }
    }
    None
}

pub fn is_amd(gpu: Node) -> bool {
    let is_rsmi = |device: Node| attribute(device, "name").starts_with("rsmi");
    pci_vendor(gpu) == AMD || os_devices(gpu).any(is_rsmi)
}

/// Returns the model that `--gpu` gives, or else the one that the file names.
pub fn model<'a>(gpus: &[Node], flag: Option<&'a Gpu>) -> Result<Option<&'a Gpu>, Error> {
    let named = gpus.iter().find_map(|&gpu| named_model(gpu));
    let Some(flag) = flag else {
        return Ok(named);
    };
    let actual = match named {
        Some(named) if named.architecture != flag.architecture => named.name,
        _ if flag.is_amd() == is_amd(gpus[0]) => return Ok(Some(flag)),
        _ if flag.is_amd() => "NVIDIA's",
        _ => "AMD's",
    };
    Err(Error::Flag(format!(
        "--gpu {} contradicts the file, whose GPUs are {actual}",
        flag.name
    )))
}

fn has_gpu_class(device: Node) -> bool {
    let class = pci_class(device);
    [NVIDIA, AMD].contains(&pci_vendor(device))
        && GPU_CLASSES.iter().any(|prefix| class.starts_with(prefix))
}

/// Whether a library shows this device, or it is made for computing and not for a monitor.
fn is_known(gpu: Node) -> bool {
    number(gpu).is_some() || pci_class(gpu) != VGA_CLASS || named_model(gpu).is_some()
}

fn named_model(gpu: Node) -> Option<&'static Gpu> {
    let by_library = os_devices(gpu).filter_map(|device| info(device, "GPUModel"));
    // The list of PCI ids has names such as `GA100 [A100 SXM4 80GB]`.
    let by_pci_id = info(gpu, "PCIDevice").and_then(|name| name.split(['[', ']']).nth(1));
    by_library.chain(by_pci_id).find_map(Gpu::named)
}
