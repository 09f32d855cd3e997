//! Tells what kind of device a `<pci>` element is, and whether it is in its place.

use roxmltree::Node;

use crate::import::element::attribute;

/// The leading digits of the PCI class codes that tell devices apart.
pub mod class {
    pub const NETWORK: &str = "0x02";
    /// NVIDIA's GPUs are display controllers, even those with no display.
    pub const DISPLAY: &str = "0x03";
    /// This is the kind of display controller that drives a monitor.
    pub const VGA: &str = "0x0300";
    /// AMD's recent GPUs are processing accelerators.
    pub const ACCELERATOR: &str = "0x12";
    /// This is the end of an NVLink at a POWER9 CPU.
    pub const NVLINK_TO_CPU: &str = "0x068001";
}

/// Whether this is a `<pci>` with nothing but other `<pci>` elements between it and its `<cpu>`.
pub fn is_in_pcie_tree(element: Node) -> bool {
    let path: Vec<Node> = element.ancestors().filter(Node::is_element).collect();
    let [below_cpu @ .., _cpu, _system] = &path[..] else {
        return false;
    };
    !below_cpu.is_empty() && below_cpu.iter().all(|node| node.has_tag_name("pci"))
}

pub fn has_class(pci: Node, prefix: &str) -> bool {
    attribute(pci, "class").starts_with(prefix)
}

pub fn has_gpu_class(pci: Node) -> bool {
    has_class(pci, class::DISPLAY) || has_class(pci, class::ACCELERATOR)
}
