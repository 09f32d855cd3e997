//! Makes a server from the lines of a printout that are about one host.

use itertools::Itertools;
use kanga_ir::units::Bandwidth;
use rustc_hash::FxHashMap;

use super::{
    links::LinkKind,
    outline::{Item, UNLIMITED},
};
use crate::import::{
    assumed,
    error::Error,
    gpu::{Gpu, counted_gpus},
    server::{Fabric, Host, Network, PcieTree, Port, Server, Uplink, Vertex, check_device_count},
};

/// `items` has the lines of all hosts. The one with this `number` must have a GPU.
pub fn read(
    items: &[Item],
    number: u64,
    link_kind: LinkKind,
    model: Option<&Gpu>,
) -> Result<Host, Error> {
    let mut reader = Reader {
        items,
        own_items: (0..items.len())
            .filter(|&index| host_of(items, index) == number)
            .collect(),
        gpus: vec![],
        tree: PcieTree::default(),
        vertices: FxHashMap::default(),
    };
    reader.find_gpus()?;
    reader.build_tree(model);

    let gpus = reader.gpus.len();
    let ranks = reader
        .gpus
        .iter()
        .map(|&gpu| rank_of(&items[gpu]))
        .collect_vec();
    let what = counted_gpus(gpus, model);
    let line = items[reader.own_items[0]].line;
    let fabric = reader.fabric(link_kind);
    let network = Network::of_gpus(reader.ports(), model, gpus);
    let mut pcie = reader.tree.into_pcie();
    pcie.has_peer_access = model.is_none_or(|model| model.has_peer_access);
    let server = Server {
        heading: vec![format!("From NCCL's debug log: {what}.")],
        device_numbers: (0..gpus as u32).collect(),
        cores: None,
        generation: link_kind.generation,
        fabric,
        pcie,
        network,
        hosts_per_pod: 1,
    };
    Ok(Host {
        server,
        line,
        ranks,
    })
}

/// A line belongs to the host of the CPU that it is under, wherever its link leads.
fn host_of(items: &[Item], mut index: usize) -> u64 {
    while let Some(parent) = items[index].parent {
        index = parent;
    }
    items[index].host
}

fn rank_of(gpu: &Item) -> Option<u32> {
    match gpu.kind {
        "GPU" => gpu.detail.parse().ok(),
        _ => None,
    }
}

/// All its numbers are indices into `items`.
struct Reader<'a> {
    items: &'a [Item<'a>],
    own_items: Vec<usize>,
    /// These are in the order of their ranks, or else of their bus ids.
    gpus: Vec<usize>,
    tree: PcieTree,
    vertices: FxHashMap<usize, Vertex>,
}

impl Reader<'_> {
    fn find_gpus(&mut self) -> Result<(), Error> {
        let items = self.items;
        self.gpus = self.own_items.clone();
        self.gpus.retain(|&index| items[index].is_gpu());
        check_device_count(self.gpus.len())?;
        if self.gpus.is_empty() {
            return Err(Error::refused(
                "a GPU in the log is under a CPU of another host",
            ));
        }
        if let Some(&repeat) = self.gpus.iter().duplicates_by(|&&gpu| items[gpu].id).next() {
            let cause = "this GPU is listed twice, as if the lines of several ranks were mixed: \
                         import the log with its prefixes, as NCCL wrote it";
            return Err(Error::at(items[repeat].line, cause));
        }
        self.gpus
            .sort_by_key(|&gpu| (rank_of(&items[gpu]), items[gpu].id));
        Ok(())
    }

    fn build_tree(&mut self, model: Option<&Gpu>) {
        let cpu_link_rate = self.cpu_link_rate(model);
        let mut switches_by_id = FxHashMap::default();
        for &index in &self.own_items {
            let item = &self.items[index];
            let uplink = Uplink::stated(item.rate);
            let vertex = match (self.start_of(item), self.device_at(index)) {
                (None, _) if item.link.is_empty() => self.tree.add_cpu(cpu_link_rate),
                (Some(parent), Some(device)) => self.tree.add_gpu(parent, uplink, device),
                (Some(parent), None) if item.link == "PCI" => {
                    self.tree.add_bridge_by_rate(parent, uplink)
                }
                _ => continue,
            };
            self.vertices.insert(index, vertex);
            if item.is_pcie_switch() {
                switches_by_id.insert(item.id, vertex);
            }
        }
        for &index in &self.own_items {
            let item = &self.items[index];
            match (self.start_of(item), item.link, item.kind) {
                (Some(gpu), "NVL" | "C2C", "CPU" | "CXB") => self.tree.link_to_cpu(gpu, item.rate),
                (Some(switch), "LOC", "PCI") => {
                    if let Some(&other) = switches_by_id.get(&item.id) {
                        self.tree.link_switches(switch, other);
                    }
                }
                _ => {}
            }
        }
    }

    /// Early versions set no limit between AMD's CPUs, which is of no use for a prediction.
    fn cpu_link_rate(&self, model: Option<&Gpu>) -> Bandwidth {
        let links = self
            .own()
            .filter(|item| item.link == "SYS" && item.rate < UNLIMITED);
        let usual_rate = model.map_or(assumed::CPU_LINK_RATE, Gpu::cpu_link_rate);
        links.map(|link| link.rate).min().unwrap_or(usual_rate)
    }

    fn fabric(&self, link_kind: LinkKind) -> Fabric {
        let mut fabric = Fabric::new(link_kind.technology, self.gpus.len(), link_kind.rate);
        for bundle in self.own().filter(|item| item.is_gpu_link()) {
            let links = link_kind.count(bundle);
            let Some(from) = bundle.parent.and_then(|parent| self.device_at(parent)) else {
                continue;
            };
            let to = self
                .gpus
                .iter()
                .position(|&gpu| self.items[gpu].id == bundle.id);
            match (bundle.kind, to) {
                _ if links == 0 => {}
                ("NVS", _) => fabric.add_switch_links(from, links),
                ("GPU" | "DEV", Some(to)) if to != from => {
                    fabric.direct.insert((from, to), links);
                }
                _ => {}
            }
        }
        fabric
    }

    fn ports(&self) -> Vec<Port> {
        let is_port = |item: &&Item| item.link == "NET" && item.kind == "NET" && item.rate.0 > 0;
        let nets = self.own().filter(is_port).collect_vec();
        let ports_per_card = nets.iter().counts_by(|net| net.parent);
        let mut ports = vec![];
        for net in nets {
            let pcie_rate = net.parent.map(|card| self.items[card].rate);
            let sharers = ports_per_card[&net.parent] as u64;
            ports.push(Port {
                rate: Some(exact_rate(net)),
                pcie_share: pcie_rate.map(|rate| Bandwidth((rate.0 / sharers).max(1))),
                is_near_gpu: self
                    .start_of(net)
                    .is_some_and(|card| self.tree.is_near_gpu(card)),
                rail: None,
            });
        }
        ports
    }

    fn own(&self) -> impl Iterator<Item = &Item<'_>> {
        self.own_items.iter().map(|&index| &self.items[index])
    }

    /// Returns the vertex of the PCIe tree at which an item's link starts.
    fn start_of(&self, item: &Item) -> Option<Vertex> {
        self.vertices.get(&item.parent?).copied()
    }

    fn device_at(&self, index: usize) -> Option<usize> {
        self.gpus.iter().position(|&gpu| gpu == index)
    }
}

/// A port's rate comes again at the end of its line, with enough digits for 25 Gb/s.
fn exact_rate(net: &Item) -> Bandwidth {
    const ROUNDING: u64 = assumed::gigabytes(0.05).0;
    let last_detail = net.detail.rsplit('/').next().unwrap_or_default();
    match last_detail.parse().map(assumed::gigabytes) {
        Ok(rate) if rate.0.abs_diff(net.rate.0) <= ROUNDING => rate,
        _ => net.rate,
    }
}
