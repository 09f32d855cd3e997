//! Reads the properties of an `<object>` element.

use roxmltree::Node;

use crate::import::element::{attribute, children};

pub const NVIDIA: &str = "10de";
pub const AMD: &str = "1002";

pub fn has_type(object: Node, name: &str) -> bool {
    object.has_tag_name("object") && attribute(object, "type") == name
}

/// Returns the value of the `<info>` child with this name.
pub fn info<'a>(object: Node<'a, 'a>, name: &str) -> Option<&'a str> {
    let info = children(object, "info").find(|&info| attribute(info, "name") == name)?;
    Some(attribute(info, "value"))
}

/// Returns the class from a `pci_type` such as `0302 [10de:20b0] [10de:134f] a1`.
pub fn pci_class<'a>(object: Node<'a, 'a>) -> &'a str {
    let pci_type = attribute(object, "pci_type");
    pci_type.split(' ').next().unwrap_or_default()
}

pub fn pci_vendor<'a>(object: Node<'a, 'a>) -> &'a str {
    let pci_type = attribute(object, "pci_type");
    pci_type.split(['[', ':']).nth(1).unwrap_or_default()
}

/// Returns the devices that drivers and libraries have made of an object, or the object itself if
/// it is such a device.
pub fn os_devices<'a>(object: Node<'a, 'a>) -> impl Iterator<Item = Node<'a, 'a>> {
    let candidates = std::iter::once(object).chain(object.children());
    candidates.filter(|&candidate| has_type(candidate, "OSDev"))
}
