//! Collects a PCIe tree one device at a time, for the readers of files that list all of it.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use kanga_ir::units::Bandwidth;

use super::pcie::{Branch, Pcie, Uplink};
use crate::import::assumed;

// These are about the narrowest and the widest link that PCIe has. They keep the ratios between
// links within what a spine's `oversubscription` can express.
const MIN_RATE: Bandwidth = assumed::gigabytes(0.1875);
const MAX_RATE: Bandwidth = assumed::gigabytes(1000.0);

const ASSUMED_RATES: &str = "some PCIe links have no speed or width, \
                             so the topology's comments mark the rates that are assumed for them";
const WIDENED_BRIDGE: &str = "a bridge claims a single lane, as virtual ones do, \
                              so it is taken to be as wide as what is under it";

/// A CPU, a bridge or a device.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Vertex(u32);
entity_impl!(Vertex);

#[derive(Default)]
pub struct PcieTree {
    parts: PrimaryMap<Vertex, Part>,
    gpus: Vec<Vertex>,
    /// This is the lowest rate that any CPU has to the others.
    cpu_link_rate: Option<Bandwidth>,
}

struct Part {
    /// Only a CPU has no parent.
    parent: Option<Vertex>,
    uplink: Uplink,
    role: Role,
}

#[derive(Clone, Copy)]
enum Role {
    Cpu,
    /// Any device but a GPU counts as a bridge, which may have nothing under it.
    Bridge {
        has_one_lane: bool,
    },
    Gpu {
        device: usize,
        /// On POWER and Grace, a GPU has links of its own to its CPU, which replace PCIe.
        rate_to_cpu: Option<Bandwidth>,
    },
    /// This switch has become a part of another one.
    MergedInto(Vertex),
}

impl PcieTree {
    pub fn add_cpu(&mut self, link_rate: Bandwidth) -> Vertex {
        let link_rate = link_rate.clamp(MIN_RATE, MAX_RATE);
        self.cpu_link_rate = Some(self.cpu_link_rate.unwrap_or(link_rate).min(link_rate));
        self.parts.push(Part {
            parent: None,
            uplink: Uplink::UNLIMITED,
            role: Role::Cpu,
        })
    }

    pub fn add_bridge(&mut self, parent: Vertex, uplink: Uplink, has_one_lane: bool) -> Vertex {
        self.add(parent, uplink, Role::Bridge { has_one_lane })
    }

    /// Adds a bridge from a file that gives its rate and not its lanes.
    pub fn add_bridge_by_rate(&mut self, parent: Vertex, uplink: Uplink) -> Vertex {
        // Virtual machines make up bridges with one lane of the first generation.
        let has_one_lane = uplink.rate < Bandwidth(2 * MIN_RATE.0);
        self.add_bridge(parent, uplink, has_one_lane)
    }

    /// `device` is the GPU's index in its server. Nothing may be added under a GPU but cards.
    pub fn add_gpu(&mut self, parent: Vertex, uplink: Uplink, device: usize) -> Vertex {
        let role = Role::Gpu {
            device,
            rate_to_cpu: None,
        };
        let gpu = self.add(parent, uplink, role);
        self.gpus.push(gpu);
        gpu
    }

    pub fn link_to_cpu(&mut self, gpu: Vertex, rate: Bandwidth) {
        if let Role::Gpu { rate_to_cpu, .. } = &mut self.parts[gpu].role {
            *rate_to_cpu = Some(rate.clamp(MIN_RATE, MAX_RATE));
        }
    }

    /// Joins two switches that have a link of their own, as the halves of a Broadcom switch do.
    ///
    /// NCCL takes such a link to have no limit, so the two become one switch with both uplinks.
    /// It has the place of the higher one, which keeps the tree from growing deeper.
    pub fn link_switches(&mut self, first: Vertex, second: Vertex) {
        let mut switches = [self.after_merging(first), self.after_merging(second)];
        switches.sort_by_key(|&switch| (self.path_to_cpu(switch).count(), switch.0));
        let [higher, lower] = switches;
        let is_bridge = |vertex| matches!(self.parts[vertex].role, Role::Bridge { .. });
        let are_in_line = self.path_to_cpu(lower).any(|vertex| vertex == higher);
        if are_in_line || !is_bridge(higher) || !is_bridge(lower) {
            return;
        }
        let lower_uplink = self.parts[lower].uplink;
        let uplink = &mut self.parts[higher].uplink;
        uplink.rate = Bandwidth(uplink.rate.0 + lower_uplink.rate.0).min(MAX_RATE);
        uplink.is_assumed |= lower_uplink.is_assumed;
        self.parts[lower].role = Role::MergedInto(higher);
    }

    /// Whether a device reaches some GPU without passing through a CPU.
    pub fn is_near_gpu(&self, device: Vertex) -> bool {
        let top = self.topmost_below_cpu(device);
        let mut gpus = self.gpus.iter();
        gpus.any(|&gpu| self.topmost_below_cpu(gpu) == top)
    }

    /// Cuts the tree down to the links that GPUs depend on. There must be some GPU.
    pub fn into_pcie(self) -> Pcie {
        let mut pruner = Pruner {
            tree: &self,
            children: SecondaryMap::new(),
            linked_to_cpu: vec![],
            warnings: vec![],
        };
        let mut cpus = vec![];
        for (vertex, part) in &self.parts {
            match part.parent {
                Some(parent) => pruner.children[self.after_merging(parent)].push(vertex),
                None => cpus.push(vertex),
            }
        }
        let mut branches_by_cpu = vec![];
        for cpu in cpus {
            let mut branches = pruner.branches_under(cpu);
            branches.append(&mut pruner.linked_to_cpu);
            branches_by_cpu.push(branches);
        }
        let cpu_link_rate = self.cpu_link_rate.unwrap_or(assumed::CPU_LINK_RATE);
        Pcie {
            root: Branch::system(branches_by_cpu, cpu_link_rate),
            has_peer_access: true,
            warnings: pruner.warnings,
        }
    }

    fn add(&mut self, parent: Vertex, mut uplink: Uplink, role: Role) -> Vertex {
        uplink.rate = uplink.rate.clamp(MIN_RATE, MAX_RATE);
        self.parts.push(Part {
            parent: Some(parent),
            uplink,
            role,
        })
    }

    fn after_merging(&self, mut vertex: Vertex) -> Vertex {
        while let Role::MergedInto(other) = self.parts[vertex].role {
            vertex = other;
        }
        vertex
    }

    /// The path starts with the vertex itself.
    fn path_to_cpu(&self, vertex: Vertex) -> impl Iterator<Item = Vertex> {
        let parent = |&vertex: &Vertex| Some(self.after_merging(self.parts[vertex].parent?));
        std::iter::successors(Some(self.after_merging(vertex)), parent)
    }

    fn topmost_below_cpu(&self, vertex: Vertex) -> Option<Vertex> {
        let path = self.path_to_cpu(vertex);
        path.take_while(|&vertex| self.parts[vertex].parent.is_some())
            .last()
    }
}

struct Pruner<'a> {
    tree: &'a PcieTree,
    children: SecondaryMap<Vertex, Vec<Vertex>>,
    /// The GPUs that bypass PCIe, under the CPU that is being pruned.
    linked_to_cpu: Vec<Branch>,
    warnings: Vec<String>,
}

impl Pruner<'_> {
    fn branches_under(&mut self, parent: Vertex) -> Vec<Branch> {
        let mut branches = vec![];
        for child in std::mem::take(&mut self.children[parent]) {
            branches.extend(self.branch(child));
        }
        branches
    }

    /// Returns `None` if no GPU depends on this vertex's uplink.
    fn branch(&mut self, vertex: Vertex) -> Option<Branch> {
        let Part {
            mut uplink, role, ..
        } = self.tree.parts[vertex];
        let below = match role {
            Role::Cpu | Role::MergedInto(_) => return None,
            Role::Gpu {
                device,
                rate_to_cpu: Some(rate),
            } => {
                let branch = Branch::device(device, Uplink::assumed(rate));
                self.linked_to_cpu.push(branch);
                return None;
            }
            Role::Gpu { device, .. } => vec![Branch::device(device, uplink)],
            Role::Bridge { .. } => self.branches_under(vertex),
        };
        let widest_below = below.iter().map(|branch| branch.uplink.rate).max()?;
        if uplink.is_assumed {
            self.warn(ASSUMED_RATES);
        }
        if matches!(role, Role::Bridge { has_one_lane: true }) && uplink.rate < widest_below {
            self.warn(WIDENED_BRIDGE);
            uplink = Uplink::assumed(widest_below);
        }
        Branch::switch(below, uplink)
    }

    fn warn(&mut self, warning: &str) {
        if !self.warnings.iter().any(|given| given == warning) {
            self.warnings.push(warning.into());
        }
    }
}
