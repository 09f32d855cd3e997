//! Reads the PCIe tree and the network cards in it.
//!
//! hwloc hangs each host bridge under the part of the machine that is nearest to it, such as a
//! package or a group of cores. Each such part counts as a CPU here.

use std::collections::BTreeMap;

use itertools::Itertools;
use kanga_ir::units::Bandwidth;
use roxmltree::Node;

use super::object::{has_type, info, os_devices, pci_class};
use crate::import::{
    assumed,
    element::{attribute, children},
    gpu::Gpu,
    server::{Pcie, PcieTree, Port, Uplink, Vertex},
};

/// These are the PCI classes of network controllers, and of older InfiniBand cards.
const NETWORK_CLASSES: [&str; 2] = ["02", "0c06"];
/// An idle GPU drops its link to the first generation, which has this rate on 16 lanes.
const IDLE_RATE: Bandwidth = assumed::gigabytes(3.0);

pub fn read(
    topology: Node,
    gpus: &[Node],
    model: Option<&Gpu>,
    rates_to_cpu: &BTreeMap<usize, Bandwidth>,
) -> (Pcie, Vec<Port>) {
    let fastest_gpu = gpus.iter().filter_map(|&gpu| link_rate(gpu)).max();
    let mut reader = Reader {
        gpus,
        rates_to_cpu,
        usual_rate: fastest_gpu
            .or(model.map(Gpu::pcie_rate))
            .unwrap_or(assumed::PCIE_RATE),
        cpu_link_rate: cpu_link_rate(topology, model),
        tree: PcieTree::default(),
        cards: vec![],
    };
    let machine = reader.tree.add_cpu(reader.cpu_link_rate);
    reader.add_children(topology, machine);
    let ports = reader.ports();

    let mut pcie = reader.tree.into_pcie();
    pcie.has_peer_access = model.is_none_or(|model| model.has_peer_access);
    let mut links_of_gpus = gpus.iter().flat_map(|gpu| gpu.ancestors().take(2));
    if links_of_gpus.any(|object| link_rate(object).is_some_and(|rate| rate <= IDLE_RATE)) {
        pcie.warnings.push(
            "a GPU's PCIe link is very slow. An idle GPU slows its link down to save power, \
             so run lstopo again while the GPUs are busy"
                .into(),
        );
    }
    (pcie, ports)
}

/// Returns the rate that NCCL would plan with, or `None` if the file has no speed.
///
/// hwloc gives the GB/s of the wire. Lanes and generations double that from about 1, and NCCL
/// expects three quarters of the round figure.
fn link_rate(object: Node) -> Option<Bandwidth> {
    const USABLE_PART: f64 = 0.75;
    let gigabytes: f64 = attribute(object, "pci_link_speed").parse().ok()?;
    if !gigabytes.is_normal() || gigabytes < 0.0 {
        return None;
    }
    Some(assumed::gigabytes(
        USABLE_PART * gigabytes.log2().round().exp2(),
    ))
}

fn cpu_link_rate(topology: Node, model: Option<&Gpu>) -> Bandwidth {
    let any_info = |name| topology.descendants().find_map(|object| info(object, name));
    let number = |name| {
        any_info(name)
            .and_then(|text| text.parse().ok())
            .unwrap_or(0)
    };
    if any_info("Architecture").is_some_and(|name| name.starts_with("ppc64")) {
        return assumed::cpu_link_rate("ppc64", "", 0, 0);
    }
    match any_info("CPUVendor") {
        Some(vendor) => assumed::cpu_link_rate(
            "",
            vendor,
            number("CPUFamilyNumber"),
            number("CPUModelNumber"),
        ),
        None => model.map_or(assumed::CPU_LINK_RATE, Gpu::cpu_link_rate),
    }
}

struct Reader<'a> {
    gpus: &'a [Node<'a, 'a>],
    rates_to_cpu: &'a BTreeMap<usize, Bandwidth>,
    /// This is assumed for a link that has no speed.
    usual_rate: Bandwidth,
    cpu_link_rate: Bandwidth,
    tree: PcieTree,
    cards: Vec<(Node<'a, 'a>, Vertex)>,
}

impl<'a> Reader<'a> {
    fn add_children(&mut self, object: Node<'a, 'a>, parent: Vertex) {
        for child in children(object, "object") {
            let uplink = link_rate(child).map_or(Uplink::assumed(self.usual_rate), Uplink::stated);
            let mut vertex = parent;
            if let Some(device) = self.gpus.iter().position(|gpu| gpu.id() == child.id()) {
                let gpu = self.tree.add_gpu(parent, uplink, device);
                if let Some(&rate) = self.rates_to_cpu.get(&device) {
                    self.tree.link_to_cpu(gpu, rate);
                }
            } else if has_type(child, "PCIDev") && is_network_card(child) {
                let card = self.tree.add_bridge_by_rate(parent, uplink);
                self.cards.push((child, card));
            } else if has_type(child, "Bridge") {
                // A host bridge is a part of its CPU, and has no bus id and no link.
                if child.has_attribute("pci_busid") {
                    vertex = self.tree.add_bridge_by_rate(parent, uplink);
                }
            } else if !has_type(child, "PCIDev") {
                vertex = self.tree.add_cpu(self.cpu_link_rate);
            }
            self.add_children(child, vertex);
        }
    }

    /// The file has no port's speed. A collective would use the cards that can do RDMA, if any can.
    fn ports(&self) -> Vec<Port> {
        let has_rdma = |card| os_devices(card).any(|device| info(device, "NodeGUID").is_some());
        let cards = self
            .cards
            .iter()
            .max_set_by_key(|&&(card, _)| has_rdma(card));
        // Each port of a card is a PCI function of its own, and they share the card's link.
        let slot_of = |card| attribute(card, "pci_busid").split('.').next();
        let ports_per_slot = cards.iter().counts_by(|&&(card, _)| slot_of(card));
        let mut ports = vec![];
        for &(card, vertex) in cards {
            let sharers = ports_per_slot[&slot_of(card)] as u64;
            ports.push(Port {
                pcie_share: link_rate(card).map(|rate| Bandwidth((rate.0 / sharers).max(1))),
                is_near_gpu: self.tree.is_near_gpu(vertex),
                ..Port::default()
            });
        }
        ports
    }
}

fn is_network_card(device: Node) -> bool {
    let class = pci_class(device);
    NETWORK_CLASSES
        .iter()
        .any(|prefix| class.starts_with(prefix))
}
