//! Reads the XML that a running job dumps, which lists its GPUs and their links.

use itertools::Itertools;
use kanga_ir::topology::Generation;
use kanga_support::figures::counted;
use roxmltree::Node;

use super::{
    device::{class, has_class, has_gpu_class, is_in_pcie_tree},
    links, pcie, ports,
};
use crate::import::{
    assumed,
    element::{attribute, bus_id, children, descendants, error_at, line_of, number},
    error::Error,
    excerpt::excerpt,
    gpu::Gpu,
    server::{self, Host, Network, Server, check_device_count, check_host_count},
};

/// At least one of the `cpus` must hold a `<gpu>`.
pub fn read(
    cpus: &[Node],
    model: Option<&Gpu>,
    warnings: &mut Vec<String>,
) -> Result<Server, Error> {
    let mut hosts = vec![];
    // The first host's warnings speak for all of them.
    let mut further_warnings = vec![];
    for cpus in hosts_with_gpus(cpus)? {
        let warnings = if hosts.is_empty() {
            &mut *warnings
        } else {
            &mut further_warnings
        };
        hosts.push(read_host(&cpus, model, warnings)?);
    }
    server::join_hosts(hosts)
}

/// Groups the `<cpu>` elements by host. A job in an NVLink domain of several hosts dumps them all.
fn hosts_with_gpus<'a>(cpus: &[Node<'a, 'a>]) -> Result<Vec<Vec<Node<'a, 'a>>>, Error> {
    let cpus = cpus.iter().copied();
    let by_hash = cpus.into_group_map_by(|&cpu| attribute(cpu, "host_hash"));
    check_host_count(by_hash.len())?;
    let mut hosts = by_hash.into_values().collect_vec();
    hosts.retain(|cpus| descendants(cpus, "gpu").next().is_some());
    hosts.sort_by_key(|cpus| cpus[0].range().start);
    Ok(hosts)
}

fn read_host(
    cpus: &[Node],
    model: Option<&Gpu>,
    warnings: &mut Vec<String>,
) -> Result<Host, Error> {
    let listed = gpus_in_rank_order(cpus, warnings)?;
    let gpus = listed.iter().map(|gpu| gpu.element).collect_vec();
    let architectures = architectures(&gpus)?;
    if let Some(model) = model {
        check_model(model, &architectures)?;
        warnings.push(
            "--gpu adds no link, only rates that are missing: the file says how its GPUs are wired"
                .into(),
        );
    }
    let mut heading = vec![title(&gpus, &architectures)];
    let fabric = links::read(&gpus, model, &mut heading, warnings)?;

    let slots = gpus.iter().filter_map(Node::parent_element).collect_vec();
    let tree = pcie::read(cpus, &slots, model)?;
    let ports = ports::read(cpus, &tree, warnings)?;
    let mut pcie = tree.into_pcie();
    pcie.has_peer_access = !gpus.iter().all(|&gpu| seems_to_be_geforce(gpu));
    let device_numbers = listed.iter().zip(0..);
    let device_numbers = device_numbers.map(|(gpu, index)| gpu.device_number.unwrap_or(index));
    let server = Server {
        heading,
        device_numbers: device_numbers.collect(),
        cores: None,
        generation: oldest_generation(&architectures).or(model.and_then(Gpu::generation)),
        fabric,
        pcie,
        network: Network::of_gpus(ports, model, gpus.len()),
        hosts_per_pod: 1,
    };
    Ok(Host {
        server,
        line: line_of(cpus[0]),
        ranks: listed.iter().map(|gpu| gpu.rank).collect(),
    })
}

/// NCCL tunes itself for the oldest of the GPUs.
fn oldest_generation(architectures: &[String]) -> Option<Generation> {
    let capability = |name: &String| name.strip_prefix("sm")?.parse().ok();
    let oldest = architectures.iter().filter_map(capability).min();
    oldest.map(assumed::generation)
}

struct ListedGpu<'a> {
    element: Node<'a, 'a>,
    rank: Option<u32>,
    device_number: Option<u32>,
    bus_id: Option<u64>,
}

/// If some GPU has no rank, they are sorted by device number and then by bus id.
fn gpus_in_rank_order<'a>(
    cpus: &[Node<'a, 'a>],
    warnings: &mut Vec<String>,
) -> Result<Vec<ListedGpu<'a>>, Error> {
    let is_misplaced = |gpu: &Node| !gpu.parent().is_some_and(is_in_pcie_tree);
    if let Some(gpu) = descendants(cpus, "gpu").find(is_misplaced) {
        let cause = "this <gpu> is not directly inside a <pci> of the tree under its <cpu>";
        return Err(error_at(gpu, cause));
    }

    let mut gpus = vec![];
    let mut unused_gpus = 0;
    let mut has_shared_gpu = false;
    for slot in descendants(cpus, "pci") {
        let mut in_slot = children(slot, "gpu");
        if let Some(element) = in_slot.next() {
            gpus.push(ListedGpu {
                element,
                rank: number(element, "rank")?,
                device_number: number(element, "dev")?,
                bus_id: bus_id(slot, "busid"),
            });
            has_shared_gpu |= in_slot.next().is_some();
        } else if has_gpu_class(slot) {
            unused_gpus += 1;
        }
    }
    check_device_count(gpus.len())?;
    if unused_gpus > 0 {
        let devices = counted(unused_gpus, "device");
        warnings.push(format!(
            "the import leaves out {devices} of a GPU's class with no <gpu> inside"
        ));
    }
    if has_shared_gpu {
        warnings.push("several ranks share a GPU, which is imported as one rank".into());
    }
    let with_bus_id = gpus.iter().filter(|gpu| gpu.bus_id.is_some());
    if let Some(repeat) = with_bus_id.duplicates_by(|gpu| gpu.bus_id).next() {
        return Err(error_at(
            repeat.element,
            "this GPU has the `busid` of another",
        ));
    }

    gpus.sort_by_key(|gpu| (gpu.device_number, gpu.bus_id));
    if gpus.iter().all(|gpu| gpu.rank.is_some()) {
        gpus.sort_by_key(|gpu| gpu.rank);
    }
    Ok(gpus)
}

/// Returns the different architectures that the GPUs name, such as `sm90` or `gfx942`.
fn architectures(gpus: &[Node]) -> Result<Vec<String>, Error> {
    let mut names = vec![];
    for &gpu in gpus {
        // Features may follow the name, as in `gfx90a:sramecc+`.
        let gcn = attribute(gpu, "gcn").split(':').next().unwrap_or_default();
        // In RCCL's files `sm` counts compute units, so it is read only if there is no `gcn`.
        match gcn.trim_start_matches("gfx") {
            "" => names.extend(number(gpu, "sm")?.map(|sm| format!("sm{sm}"))),
            "910" => names.push("gfx90a".into()),
            code => names.push(format!("gfx{}", excerpt(code))),
        }
    }
    Ok(names.into_iter().unique().collect())
}

fn check_model(model: &Gpu, architectures: &[String]) -> Result<(), Error> {
    let expected = model.architecture.family();
    if architectures.is_empty() || architectures.iter().any(|name| name.starts_with(&expected)) {
        return Ok(());
    }
    Err(Error::Flag(format!(
        "--gpu {} contradicts the file, whose GPUs are {}",
        model.name,
        architectures.join(" and ")
    )))
}

fn title(gpus: &[Node], architectures: &[String]) -> String {
    let is_amd = gpus.iter().any(|gpu| gpu.has_attribute("gcn"));
    let library = if is_amd { "RCCL" } else { "NCCL" };
    let mut what = counted(gpus.len() as u64, "GPU");
    if !architectures.is_empty() {
        what += &format!(" ({})", architectures.join(" and "));
    }
    format!("From {library} topology XML: {what}.")
}

/// The file names no product. But an NVIDIA card that drives a monitor and cannot do GPUDirect RDMA
/// is most likely a GeForce.
fn seems_to_be_geforce(gpu: Node) -> bool {
    gpu.attribute("gdr") == Some("0")
        && !gpu.has_attribute("gcn")
        && gpu.parent().is_some_and(|slot| has_class(slot, class::VGA))
}
