//! A machine's PCIe tree, cut down to the links that devices share.

use itertools::Itertools;
use kanga_ir::units::Bandwidth;

use crate::import::{
    assumed,
    description::{Assumption, DescribedAxis},
    gpu::Gpu,
};

pub struct Pcie {
    pub root: Branch,
    /// Whether the devices can reach each other's memory over PCIe.
    pub has_peer_access: bool,
    /// These matter only if the description turns out to need the tree.
    pub warnings: Vec<String>,
}

/// A device, or a point at which several branches meet.
pub struct Branch {
    pub uplink: Uplink,
    pub(super) kind: BranchKind,
    /// The lowest index of any device in it.
    pub(super) first_device: usize,
    /// A device has no children, and any other branch has at least two.
    pub(super) children: Vec<Branch>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum BranchKind {
    Device,
    Switch,
    Cpu,
    /// The interconnect that joins the CPUs.
    System,
}

/// The link from a branch to its parent. Uplinks are ordered by their rate first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Uplink {
    pub rate: Bandwidth,
    pub is_assumed: bool,
    pub(super) is_between_cpus: bool,
}

/// One level of a tree in which all branches of the same depth are alike.
pub(super) struct Level {
    /// How many branches of this level meet in each parent.
    pub fan_in: usize,
    pub meets_at: BranchKind,
    pub uplink: Uplink,
}

impl Pcie {
    /// Returns a tree in which all devices hang off one CPU, by links of an assumed rate.
    pub fn flat(devices: usize, rate: Bandwidth) -> Pcie {
        let branches = (0..devices).map(|device| Branch::device(device, Uplink::assumed(rate)));
        let cpu = Branch::join(BranchKind::Cpu, branches.collect(), Uplink::UNLIMITED);
        Pcie {
            root: cpu.expect("a machine has a device"),
            has_peer_access: true,
            warnings: vec![],
        }
    }

    /// Completes a tree from a matrix, which gives no speeds. `cpus` has the branches under each.
    pub fn of_model(cpus: Vec<Vec<Branch>>, model: Option<&Gpu>, devices: usize) -> Pcie {
        let mut warnings = vec![];
        if model.is_none() && devices > 1 {
            warnings.push(format!(
                "the matrix gives no PCIe speed, so {} is assumed: give --gpu MODEL to set it",
                assumed::PCIE_RATE
            ));
        }
        let cpu_link_rate = model.map_or(assumed::CPU_LINK_RATE, Gpu::cpu_link_rate);
        Pcie {
            root: Branch::system(cpus, cpu_link_rate),
            has_peer_access: model.is_none_or(|model| model.has_peer_access),
            warnings,
        }
    }

    /// Returns the levels from the devices up, if the tree is regular and has them in order.
    pub(super) fn regular_levels(&self) -> Option<Vec<Level>> {
        if self.root.kind == BranchKind::Device {
            return Some(vec![Level {
                fan_in: 1,
                meets_at: BranchKind::Device,
                uplink: self.root.uplink,
            }]);
        }
        let mut levels = vec![];
        let mut parents = vec![&self.root];
        while parents.iter().any(|parent| !parent.children.is_empty()) {
            let children = parents
                .iter()
                .flat_map(|parent| &parent.children)
                .collect_vec();
            let mut fan_ins = parents.iter().map(|parent| parent.children.len());
            if !children.iter().map(|child| child.uplink.rate).all_equal() {
                return None;
            }
            levels.push(Level {
                fan_in: fan_ins.all_equal_value().ok()?,
                meets_at: parents[0].kind,
                // The rates are equal, so this picks an assumed uplink if there is one.
                uplink: children.iter().map(|child| child.uplink).max()?,
            });
            parents = children;
        }
        if !parents.is_sorted_by_key(|device| device.first_device) {
            return None;
        }
        levels.reverse();
        Some(levels)
    }

    /// No file says that peer access is missing. It is only ever inferred from the kind of card.
    pub(super) fn apply_peer_access(&self, described: &mut DescribedAxis) {
        if !self.has_peer_access {
            described.axis.peer = false;
            described.assume(Assumption::Peer);
        }
    }
}

impl Branch {
    pub fn device(device: usize, uplink: Uplink) -> Branch {
        Branch {
            uplink,
            kind: BranchKind::Device,
            first_device: device,
            children: vec![],
        }
    }

    /// Returns `None` if no device is under the switch.
    pub fn switch(children: Vec<Branch>, uplink: Uplink) -> Option<Branch> {
        Branch::join(BranchKind::Switch, children, uplink)
    }

    /// Returns the root of a tree, given the branches under each CPU. There must be some device.
    ///
    /// Each CPU is taken to have one link to all the others.
    pub fn system(mut cpus: Vec<Vec<Branch>>, cpu_link_rate: Bandwidth) -> Branch {
        cpus.retain(|children| !children.is_empty());
        let mut uplink = Uplink::UNLIMITED;
        if cpus.len() > 1 {
            uplink = Uplink::assumed(cpu_link_rate);
            uplink.is_between_cpus = true;
        }
        let cpus = cpus
            .into_iter()
            .filter_map(|children| Branch::join(BranchKind::Cpu, children, uplink));
        Branch::join(BranchKind::System, cpus.collect(), Uplink::UNLIMITED)
            .expect("a machine has a device")
    }

    fn join(kind: BranchKind, mut children: Vec<Branch>, uplink: Uplink) -> Option<Branch> {
        if children.len() <= 1 {
            // Links in series act as one link, which is as narrow as the narrowest.
            let mut only_child = children.pop()?;
            only_child.uplink = only_child.uplink.min(uplink);
            return Some(only_child);
        }
        children.sort_by_key(|child| child.first_device);
        Some(Branch {
            uplink,
            kind,
            first_device: children[0].first_device,
            children,
        })
    }
}

impl Uplink {
    /// This stands for a link that no traffic crosses, such as that of the root.
    pub(super) const UNLIMITED: Uplink = Uplink::stated(Bandwidth(u64::MAX));

    pub const fn stated(rate: Bandwidth) -> Uplink {
        Uplink {
            rate,
            is_assumed: false,
            is_between_cpus: false,
        }
    }

    pub const fn assumed(rate: Bandwidth) -> Uplink {
        Uplink {
            is_assumed: true,
            ..Uplink::stated(rate)
        }
    }
}
