//! Reads the links under each `<gpu>`: `<nvlink>`, AMD's `<xgmi>`, and Grace's `<c2c>`.
//!
//! Each such element stands for `count` links to the device at the bus id `target`, whose PCI class
//! is `tclass`. Files from sandboxes, and files that people have edited, often get these wrong. The
//! import then makes the most likely sense of them, and warns.

use std::collections::{BTreeMap, BTreeSet};

use kanga_ir::units::Bandwidth;
use roxmltree::Node;

use super::device::class;
use crate::import::{
    assumed,
    element::{attribute, bus_id, error_at, number},
    error::Error,
    gpu::Gpu,
    server::{Fabric, Technology},
};

/// This is far more links than any GPU has, and few enough that no sum of them overflows.
const MAX_COUNT: u32 = 1024;

/// The `gpus` are in the order of their ranks.
pub fn read(
    gpus: &[Node],
    model: Option<&Gpu>,
    heading: &mut Vec<String>,
    warnings: &mut Vec<String>,
) -> Result<Fabric, Error> {
    let is_amd = |&gpu: &Node| gpu.has_attribute("gcn") || has_xgmi(gpu);
    let technology = if gpus.iter().any(is_amd) {
        Technology::Xgmi
    } else {
        Technology::NvLink
    };
    let mut reader = Reader {
        fabric: Fabric::new(technology, gpus.len(), slowest_link_rate(gpus, model)?),
        gpu_at_bus_id: gpus_by_bus_id(gpus),
        anomalies: BTreeSet::new(),
    };
    for (index, &gpu) in gpus.iter().enumerate() {
        reader.read_gpu(index, gpu)?;
    }

    let link = technology.link_name();
    if reader.anomalies.contains(&Anomaly::ToItself) {
        heading.push(format!(
            "{link}s that point at their own GPU are left out, \
             so the machine may be faster than this."
        ));
    }
    warnings.extend(reader.anomalies.iter().map(|anomaly| anomaly.warning(link)));
    if !reader.fabric.is_symmetric() {
        warnings.push(format!(
            "some {link}s are not listed alike at both ends, and are imported one way, as listed"
        ));
    }
    Ok(reader.fabric)
}

/// Returns the rate of a GPU's own links to its CPU, which replace PCIe on POWER9 and Grace.
pub fn rate_to_cpu(gpu: Node) -> Result<Option<Bandwidth>, Error> {
    const MEGABYTE: u64 = 1_000_000;
    let mut total = 0u64;
    for link in gpu.children() {
        let rate = match link.tag_name().name() {
            "nvlink" if leads_to_cpu(link) => {
                assumed::nvlink_rate(number(gpu, "sm")?.unwrap_or(0)).0
            }
            "c2c" => u64::from(number(link, "bw")?.unwrap_or(0)) * MEGABYTE,
            _ => continue,
        };
        total = total.saturating_add(rate * u64::from(count(link)?));
    }
    if total == 0 {
        return Ok(None);
    }
    Ok(Some(Bandwidth(total)))
}

struct Reader {
    fabric: Fabric,
    gpu_at_bus_id: BTreeMap<u64, usize>,
    /// This is a set, so that each kind of anomaly gets one warning.
    anomalies: BTreeSet<Anomaly>,
}

/// One element's links to the NVSwitches.
struct SwitchLinks {
    count: u32,
    /// Some sandboxes give a peer GPU as the target, although the class says that it is a switch.
    names_a_gpu: bool,
}

impl Reader {
    fn read_gpu(&mut self, from: usize, gpu: Node) -> Result<(), Error> {
        let is_amd = self.fabric.technology == Technology::Xgmi;
        let mut to_switches = vec![];
        let mut direct_count = 0;
        for link in link_elements(gpu).filter(|&link| !leads_to_cpu(link)) {
            let count = count(link)?;
            if count == 0 {
                continue;
            }
            let target_class = attribute(link, "tclass");
            let claims_a_gpu = is_amd || target_class.starts_with(class::DISPLAY);
            let target = bus_id(link, "target").and_then(|id| self.gpu_at_bus_id.get(&id));
            match target.copied() {
                Some(to) if to == from && claims_a_gpu => {
                    self.anomalies.insert(Anomaly::ToItself);
                }
                Some(to) if to != from && (claims_a_gpu || target_class.is_empty()) => {
                    *self.fabric.direct.entry((from, to)).or_default() += count;
                    direct_count += count;
                }
                None if claims_a_gpu => {
                    self.anomalies.insert(Anomaly::ToUnlistedGpu);
                }
                target => to_switches.push(SwitchLinks {
                    count,
                    names_a_gpu: target.is_some(),
                }),
            }
        }

        let mut switch_count = self.count_once(&to_switches);
        let model_limit = number(gpu, "sm")?.and_then(assumed::max_nvlinks);
        if !is_amd && let Some(limit) = model_limit {
            if switch_count > limit {
                self.anomalies.insert(Anomaly::TooManyToSwitches { limit });
                switch_count = limit;
            }
            if direct_count > limit {
                self.anomalies.insert(Anomaly::TooManyDirect { limit });
            }
        }
        if switch_count > 0 {
            self.fabric.add_switch_links(from, switch_count);
        }
        Ok(())
    }

    /// Links to different switches add up, but a list with an entry for each peer repeats one port.
    fn count_once(&mut self, to_switches: &[SwitchLinks]) -> u32 {
        let counts = to_switches.iter().map(|links| links.count);
        if to_switches.len() > 1 && to_switches.iter().all(|links| links.names_a_gpu) {
            self.anomalies.insert(Anomaly::RepeatedForEachPeer);
            return counts.max().unwrap_or(0);
        }
        counts.sum()
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Anomaly {
    ToItself,
    ToUnlistedGpu,
    RepeatedForEachPeer,
    TooManyToSwitches { limit: u32 },
    TooManyDirect { limit: u32 },
}

impl Anomaly {
    fn warning(&self, link: &str) -> String {
        match self {
            Anomaly::ToItself => format!(
                "{link}s that point at their own GPU are left out, as nothing says where they \
                 lead: import a dump from the machine, or the output of `nvidia-smi topo -m`"
            ),
            Anomaly::ToUnlistedGpu => {
                format!("{link}s to GPUs that the file does not list are left out")
            }
            Anomaly::RepeatedForEachPeer => {
                "a GPU's links to the NVSwitches are listed again for each peer, and count once"
                    .into()
            }
            Anomaly::TooManyToSwitches { limit } => format!(
                "a GPU lists more links to the NVSwitches than its model has, so {limit} count"
            ),
            Anomaly::TooManyDirect { limit } => {
                format!("a GPU lists more than the {limit} NVLinks of its model; all are kept")
            }
        }
    }
}

fn gpus_by_bus_id(gpus: &[Node]) -> BTreeMap<u64, usize> {
    let mut indices = BTreeMap::new();
    for (index, gpu) in gpus.iter().enumerate() {
        if let Some(id) = gpu.parent().and_then(|slot| bus_id(slot, "busid")) {
            indices.insert(id, index);
        }
    }
    indices
}

/// A fabric has one rate for all its links. It is zero if no GPU has any.
fn slowest_link_rate(gpus: &[Node], model: Option<&Gpu>) -> Result<Bandwidth, Error> {
    let mut rates = vec![];
    for &gpu in gpus {
        if link_elements(gpu).next().is_some() {
            rates.push(link_rate(gpu, model)?);
        }
    }
    Ok(rates.into_iter().min().unwrap_or_default())
}

fn link_rate(gpu: Node, model: Option<&Gpu>) -> Result<Bandwidth, Error> {
    let is_xgmi = has_xgmi(gpu);
    match (attribute(gpu, "gcn"), number(gpu, "sm")?, model) {
        ("", Some(sm), _) if !is_xgmi => Ok(assumed::nvlink_rate(sm)),
        ("", _, Some(model)) => Ok(model.link_rate()),
        ("", _, None) => Err(Error::NeedsGpu {
            cause: "a <gpu> has no `sm` or `gcn` to name its model, \
                    on which the rate of its links depends"
                .into(),
            models: Gpu::names_where(|model| model.link_count > 0 && model.is_amd() == is_xgmi),
        }),
        (architecture, ..) => Ok(assumed::xgmi_rate(architecture)),
    }
}

fn link_elements<'a>(gpu: Node<'a, 'a>) -> impl Iterator<Item = Node<'a, 'a>> {
    let is_link = |child: &Node| child.has_tag_name("nvlink") || child.has_tag_name("xgmi");
    gpu.children().filter(is_link)
}

fn has_xgmi(gpu: Node) -> bool {
    gpu.children().any(|child| child.has_tag_name("xgmi"))
}

fn leads_to_cpu(link: Node) -> bool {
    attribute(link, "tclass") == class::NVLINK_TO_CPU
}

fn count(link: Node) -> Result<u32, Error> {
    match number(link, "count")? {
        Some(count @ ..=MAX_COUNT) => Ok(count),
        _ => {
            let cause = format!("this link needs a `count` from 0 to {MAX_COUNT}");
            Err(error_at(link, cause))
        }
    }
}
