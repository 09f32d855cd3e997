//! The links that accelerators have of their own, apart from PCIe.

use std::collections::BTreeMap;

use itertools::Itertools;
use kanga_ir::{
    topology::{Scope, Wiring},
    units::{Bandwidth, Latency},
};
use kanga_support::figures::counted;
use petgraph::unionfind::UnionFind;

use crate::import::{
    assumed,
    description::{Assumption, DescribedAxis},
    gpu::{Gpu, Mount},
};

pub struct Fabric {
    pub technology: Technology,
    /// The number of devices.
    pub size: usize,
    /// The rate of one link.
    pub rate: Bandwidth,
    /// The number of links from one device to another. A two-way link has an entry for each way.
    pub direct: BTreeMap<(usize, usize), u32>,
    pub switches: Vec<SwitchPorts>,
    /// Whether the links come from the model's usual board, and not from the file.
    pub is_assumed: bool,
}

/// The number of links to one switch, from each device that has any.
pub type SwitchPorts = BTreeMap<usize, u32>;

#[derive(Clone, Copy, PartialEq)]
pub enum Technology {
    NvLink,
    Xgmi,
    NeuronLink,
}

impl Fabric {
    /// Returns a fabric with no links yet.
    pub fn new(technology: Technology, size: usize, rate: Bandwidth) -> Fabric {
        Fabric {
            technology,
            size,
            rate,
            direct: BTreeMap::new(),
            switches: vec![],
            is_assumed: false,
        }
    }

    /// Returns the links that so many GPUs have on their model's usual board, for a file that
    /// shows none. Cards get no links, since those need a bridge.
    pub fn of_usual_board(model: &Gpu, size: usize) -> Fabric {
        let full_mesh = |links: u32| {
            let pairs = (0..size).permutations(2);
            pairs.map(|pair| ((pair[0], pair[1]), links)).collect()
        };
        let mut fabric = Fabric::new(Technology::of(model), size, model.link_rate());
        fabric.is_assumed = true;
        match model.mount {
            Mount::Card | Mount::Board => {}
            Mount::Mesh { .. } => fabric.direct = full_mesh(model.links_per_pair()),
            // Each of four GPUs shares its links out among the other three.
            Mount::Hgx if size == 4 => fabric.direct = full_mesh(model.link_count / 3),
            Mount::Hgx | Mount::Switched => {
                let ports = (0..size).map(|gpu| (gpu, model.link_count));
                fabric.switches.push(ports.collect());
            }
        }
        fabric
    }

    /// Says why the model does not settle how so many GPUs are wired, if it does not.
    pub fn why_no_usual_board(model: &Gpu, size: usize) -> Option<String> {
        let name = model.name;
        let link = Technology::of(model).link_name();
        match model.mount {
            Mount::Board if size > 1 => Some(format!(
                "the file has no {link}s, and machines differ in how they wire those of {name}"
            )),
            Mount::Mesh { gpus } if size > gpus as usize => Some(format!(
                "the file has more GPUs than one mesh of {name} joins"
            )),
            _ => None,
        }
    }

    /// All of a machine's NVSwitches act as one switch, so the links to any of them add up.
    pub fn add_switch_links(&mut self, device: usize, links: u32) {
        self.switches.resize_with(1, BTreeMap::new);
        *self.switches[0].entry(device).or_default() += links;
    }

    pub fn is_empty(&self) -> bool {
        self.direct.is_empty() && self.switches.is_empty()
    }

    /// Returns the number of direct links from one device to another.
    pub fn links(&self, from: usize, to: usize) -> u32 {
        self.direct.get(&(from, to)).copied().unwrap_or(0)
    }

    /// Returns the number of links that leave a device, to other devices and to switches.
    pub fn links_from(&self, device: usize) -> u32 {
        let direct = (0..self.size).map(|peer| self.links(device, peer));
        let switched = self.switches.iter().filter_map(|ports| ports.get(&device));
        direct.sum::<u32>() + switched.sum::<u32>()
    }

    pub fn is_symmetric(&self) -> bool {
        let mut direct = self.direct.iter();
        direct.all(|(&(from, to), &links)| self.links(to, from) == links)
    }

    /// Whether switches and two-way links join all the devices.
    pub fn is_connected(&self) -> bool {
        let mut components = UnionFind::new(self.size);
        for &(from, to) in self.direct.keys() {
            if self.links(to, from) > 0 {
                components.union(from, to);
            }
        }
        for ports in &self.switches {
            for (&device, &next) in ports.keys().tuple_windows() {
                components.union(device, next);
            }
        }
        components.into_labeling().iter().all_equal()
    }

    /// If all devices have equal ports on one switch and no other link, returns a port's links.
    pub fn links_to_only_switch(&self) -> Option<u32> {
        match &self.switches[..] {
            [ports] if ports.len() == self.size && self.direct.is_empty() => {
                ports.values().copied().all_equal_value().ok()
            }
            _ => None,
        }
    }

    /// Returns the devices that are on no switch, in a machine that has switches.
    pub(super) fn devices_off_the_switches(&self) -> Vec<usize> {
        if self.switches.is_empty() {
            return vec![];
        }
        let is_off = |device: &usize| !self.switches.iter().any(|ports| ports.contains_key(device));
        (0..self.size).filter(is_off).collect()
    }

    /// Returns an axis on which each connection is a bundle of `links` links of this fabric.
    pub(super) fn axis(
        &self,
        name: &str,
        size: usize,
        wiring: Wiring,
        links: u32,
    ) -> DescribedAxis {
        let mut described = DescribedAxis::new(Scope::Node, name, size, wiring);
        described.axis.bandwidth = Bandwidth(self.rate.0 * u64::from(links));
        described.axis.latency = self.technology.latency();
        described.assume(Assumption::LinkRate);
        if self.is_assumed {
            described.assume(Assumption::Wiring);
        }
        described
    }

    /// Returns words such as `6 NVLinks of 20.6 GB/s`.
    pub(super) fn describe_bundle(&self, links: u32) -> String {
        let links = counted(links.into(), self.technology.link_name());
        format!("{links} of {}", self.rate)
    }
}

impl Technology {
    pub fn of(model: &Gpu) -> Technology {
        if model.is_amd() {
            Technology::Xgmi
        } else {
            Technology::NvLink
        }
    }

    pub fn link_name(self) -> &'static str {
        match self {
            Technology::NvLink => "NVLink",
            Technology::Xgmi => "xGMI link",
            Technology::NeuronLink => "NeuronLink",
        }
    }

    pub(super) fn axis_name(self) -> &'static str {
        match self {
            Technology::NvLink | Technology::Xgmi => "gpu",
            Technology::NeuronLink => "device",
        }
    }

    pub(super) fn latency(self) -> Latency {
        match self {
            Technology::NvLink | Technology::Xgmi => assumed::GPU_LINK_LATENCY,
            Technology::NeuronLink => assumed::NEURON_LINK_LATENCY,
        }
    }

    /// Whether a device passes traffic on. A GPU reaches only its neighbours' memory.
    pub(super) fn is_routed(self) -> bool {
        self == Technology::NeuronLink
    }
}
