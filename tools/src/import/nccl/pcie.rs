//! Reads the PCIe tree from the nested `<pci>` elements.

use kanga_ir::units::Bandwidth;
use roxmltree::{Node, NodeId};
use rustc_hash::FxHashMap;

use super::links;
use crate::import::{
    assumed,
    element::{attribute, bus_id, children, descendants, error_at, number},
    error::Error,
    gpu::Gpu,
    server::{Pcie, PcieTree, Uplink, Vertex},
};

const MAX_LANES: u32 = 32;
/// Linux reports this width for a link that it cannot query.
const UNKNOWN_LANES: u32 = 255;
// NCCL takes a link of unknown width or speed to have these.
const DEFAULT_LANES: u32 = 16;
const DEFAULT_GIGATRANSFERS: f64 = 8.0;

/// `slots` holds the `<pci>` element of each GPU. `model` gives the speeds that the file lacks.
pub fn read<'a>(
    cpus: &[Node<'a, 'a>],
    slots: &'a [Node<'a, 'a>],
    model: Option<&'a Gpu>,
) -> Result<Tree<'a>, Error> {
    let mut tree = Tree {
        slots,
        model,
        vertices: FxHashMap::default(),
        tree: PcieTree::default(),
    };
    for &cpu in cpus {
        let vertex = tree.tree.add_cpu(cpu_link_rate(cpu)?);
        tree.add_children(cpu, vertex)?;
    }
    tree.link_switches(cpus);
    Ok(tree)
}

fn cpu_link_rate(cpu: Node) -> Result<Bandwidth, Error> {
    Ok(assumed::cpu_link_rate(
        attribute(cpu, "arch"),
        attribute(cpu, "vendor"),
        number(cpu, "familyid")?.unwrap_or(0),
        number(cpu, "modelid")?.unwrap_or(0),
    ))
}

/// Returns the link from a `<pci>` element to its parent.
pub fn uplink(pci: Node) -> Result<Uplink, Error> {
    let stated_lanes = match number(pci, "link_width")? {
        None | Some(0 | UNKNOWN_LANES) => None,
        Some(lanes @ ..=MAX_LANES) => Some(lanes),
        Some(_) => {
            let cause = format!("`link_width` is over {MAX_LANES}, the most lanes that PCIe has");
            return Err(error_at(pci, cause));
        }
    };
    let lanes = stated_lanes.unwrap_or(DEFAULT_LANES);
    let rate = gigatransfers(pci).and_then(|speed| assumed::pcie_rate(speed, lanes));
    Ok(match (rate, stated_lanes) {
        (Some(rate), Some(_)) => Uplink::stated(rate),
        (Some(rate), None) => Uplink::assumed(rate),
        (None, _) => {
            let rate = assumed::pcie_rate(DEFAULT_GIGATRANSFERS, lanes);
            Uplink::assumed(rate.unwrap_or(assumed::PCIE_RATE))
        }
    })
}

/// Reads the number in a speed such as `16.0 GT/s PCIe`.
fn gigatransfers(pci: Node) -> Option<f64> {
    let ends_number = |character: char| !character.is_ascii_digit() && character != '.';
    attribute(pci, "link_speed")
        .split(ends_number)
        .next()?
        .parse()
        .ok()
}

/// The PCIe tree, and the vertex in it of each `<pci>` element.
pub struct Tree<'a> {
    slots: &'a [Node<'a, 'a>],
    model: Option<&'a Gpu>,
    vertices: FxHashMap<NodeId, Vertex>,
    tree: PcieTree,
}

impl Tree<'_> {
    /// Whether an element reaches some GPU without passing through a CPU.
    pub fn is_near_gpu(&self, element: Node) -> bool {
        let mut ancestors = element.ancestors();
        let vertex = ancestors.find_map(|ancestor| self.vertices.get(&ancestor.id()));
        vertex.is_some_and(|&vertex| self.tree.is_near_gpu(vertex))
    }

    /// There must be some GPU.
    pub fn into_pcie(self) -> Pcie {
        self.tree.into_pcie()
    }

    fn add_children(&mut self, element: Node, parent: Vertex) -> Result<(), Error> {
        for pci in children(element, "pci") {
            let vertex = self.add(pci, parent)?;
            self.vertices.insert(pci.id(), vertex);
            self.add_children(pci, vertex)?;
        }
        Ok(())
    }

    fn add(&mut self, pci: Node, parent: Vertex) -> Result<Vertex, Error> {
        let mut uplink = uplink(pci)?;
        if let Some(model) = self.model
            && attribute(pci, "link_speed").is_empty()
        {
            uplink = Uplink::assumed(model.pcie_rate());
        }
        let Some(device) = self.slots.iter().position(|slot| slot.id() == pci.id()) else {
            let has_one_lane = number(pci, "link_width")? == Some(1);
            return Ok(self.tree.add_bridge(parent, uplink, has_one_lane));
        };
        let is_below = |slot: &Node| slot.ancestors().skip(1).any(|above| above.id() == pci.id());
        if self.slots.iter().any(is_below) {
            let cause = "this <pci> holds a GPU, and further GPUs below it";
            return Err(error_at(pci, cause));
        }
        let vertex = self.tree.add_gpu(parent, uplink, device);
        if let Some(gpu) = children(pci, "gpu").next()
            && let Some(rate) = links::rate_to_cpu(gpu)?
        {
            self.tree.link_to_cpu(vertex, rate);
        }
        Ok(vertex)
    }

    /// NCCL passes over a `<pcilink>` whose target is not in the file, and so does this.
    fn link_switches(&mut self, cpus: &[Node]) {
        let mut by_bus_id = FxHashMap::default();
        for pci in descendants(cpus, "pci") {
            if let Some(id) = bus_id(pci, "busid")
                && let Some(&vertex) = self.vertices.get(&pci.id())
            {
                by_bus_id.insert(id, vertex);
            }
        }
        for link in descendants(cpus, "pcilink") {
            let switch = link.parent().and_then(|pci| self.vertices.get(&pci.id()));
            let target = bus_id(link, "target").and_then(|id| by_bus_id.get(&id));
            if let (Some(&switch), Some(&target)) = (switch, target) {
                self.tree.link_switches(switch, target);
            }
        }
    }
}
