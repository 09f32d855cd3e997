//! Works out a machine's xGMI links and its PCIe tree from what is said of each pair.
//!
//! The link type is `XGMI` for every pair that can talk over xGMI, even through a third GPU, and
//! the number of hops is then always 1. Only the bandwidth or the weight shows a direct link.

use itertools::Itertools;
use kanga_ir::units::Bandwidth;

use super::pairs::{LinkType, Pair, Pairs};
use crate::import::{
    assumed,
    components::components,
    error::Error,
    gpu::{Gpu, Mount},
    server::{Branch, Fabric, Pcie, Technology, Uplink},
};

const WEIGHT_OF_ONE_HOP: u32 = 15;
const HOPS_ACROSS_CPUS: u32 = 3;

pub fn fabric(
    pairs: &Pairs,
    model: Option<&Gpu>,
    warnings: &mut Vec<String>,
) -> Result<Fabric, Error> {
    let xgmi = XgmiPairs::new(pairs);
    let fits = |model: &Gpu| xgmi.wire(model).is_some();
    let Some(model) = model else {
        if xgmi.pairs.is_empty() {
            return Ok(Fabric::new(Technology::Xgmi, xgmi.gpus, Bandwidth(0)));
        }
        let cause = "the output names no GPU model, and the rate of an xGMI link depends on it";
        return Err(Error::NeedsGpu {
            cause: cause.into(),
            models: fitting_models(fits)?,
        });
    };
    let Some(fabric) = xgmi.wire(model) else {
        return Err(Error::Flag(format!(
            "--gpu {} does not fit this output; these do: {}",
            model.name,
            fitting_models(fits)?.join(", ")
        )));
    };
    warnings.extend(xgmi.warning(model, &fabric));
    Ok(fabric)
}

fn fitting_models(fits: impl Fn(&Gpu) -> bool) -> Result<Vec<&'static str>, Error> {
    let models = Gpu::names_where(fits);
    if models.is_empty() {
        return Err(Error::refused(
            "the output gives its GPUs more xGMI links than any model that kanga knows has. \
             If they are partitions, import the output of the unpartitioned mode, SPX",
        ));
    }
    Ok(models)
}

struct XgmiPairs {
    gpus: usize,
    pairs: Vec<([usize; 2], Pair)>,
    /// Some drivers give a bandwidth of 0 for every pair, which then says nothing.
    are_links_counted: bool,
    /// A pair of at most this weight has a direct link.
    direct_weight: u32,
}

impl XgmiPairs {
    fn new(all: &Pairs) -> XgmiPairs {
        let mut pairs = vec![];
        for [gpu, peer] in all.indices() {
            let pair = all.get(gpu, peer);
            if pair.link_type == Some(LinkType::Xgmi) {
                pairs.push(([gpu, peer], pair));
            }
        }
        let lowest_weight = pairs.iter().filter_map(|(_, pair)| pair.weight).min();
        XgmiPairs {
            gpus: all.gpu_numbers.len(),
            are_links_counted: pairs.iter().any(|(_, pair)| pair.links > Some(0)),
            direct_weight: lowest_weight.unwrap_or(0).max(WEIGHT_OF_ONE_HOP),
            pairs,
        }
    }

    /// Returns `None` if GPUs of this model cannot have these links.
    fn wire(&self, model: &Gpu) -> Option<Fabric> {
        if !model.is_amd() {
            return None;
        }
        let mut fabric = Fabric::new(Technology::Xgmi, self.gpus, model.link_rate());
        for &([gpu, peer], pair) in &self.pairs {
            let links = match pair.links {
                Some(links) if self.are_links_counted => links,
                _ if pair.weight > Some(self.direct_weight) => 0,
                _ => model.links_per_pair(),
            };
            if links > 0 {
                fabric.direct.insert((gpu, peer), links);
                fabric.direct.insert((peer, gpu), links);
            }
        }
        if (0..self.gpus).any(|gpu| fabric.links_from(gpu) > model.link_count) {
            return None;
        }
        Some(fabric)
    }

    fn warning(&self, model: &Gpu, fabric: &Fabric) -> Option<String> {
        let name = model.name;
        let ordered_pairs = self.gpus * (self.gpus - 1);
        match model.mount {
            Mount::Mesh { .. } if fabric.direct.len() < ordered_pairs => Some(format!(
                "some pairs of GPUs have no xGMI link, although a board of {name} joins them all: \
                 check the machine for a fault"
            )),
            Mount::Card | Mount::Board if !self.pairs.is_empty() && !self.are_links_counted => {
                let has_weights = self.pairs[0].1.weight.is_some();
                let pairs = if has_weights {
                    "each pair of neighbours"
                } else {
                    "every XGMI pair"
                };
                Some(format!(
                    "the output does not count the xGMI links, so {pairs} is assumed to have one: \
                     import the output of `rocm-smi --showtopo --shownodesbw` or `amd-smi topology`"
                ))
            }
            _ => None,
        }
    }
}

/// The tools do not show PCIe switches, so each GPU hangs off its CPU.
pub fn pcie(pairs: &Pairs, model: Option<&Gpu>) -> Pcie {
    let gpus = (0..pairs.gpu_numbers.len()).collect_vec();
    let has_numa_nodes = pairs.numa_nodes.len() == gpus.len();
    let share_cpu = |gpu: usize, peer: usize| {
        if has_numa_nodes {
            return pairs.numa_nodes[&gpu] == pairs.numa_nodes[&peer];
        }
        pairs.get(gpu, peer).hops < Some(HOPS_ACROSS_CPUS)
    };
    let uplink = Uplink::assumed(model.map_or(assumed::PCIE_RATE, Gpu::pcie_rate));
    let mut cpus = vec![];
    for under_cpu in components(&gpus, share_cpu) {
        let devices = under_cpu.into_iter().map(|gpu| Branch::device(gpu, uplink));
        cpus.push(devices.collect());
    }
    let mut pcie = Pcie::of_model(cpus, model, gpus.len());
    let lacks_access = |[gpu, peer]: [usize; 2]| pairs.get(gpu, peer).has_access == Some(false);
    pcie.has_peer_access = !pairs.indices().any(lacks_access);
    pcie
}
