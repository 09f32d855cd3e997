//! Reads the network ports: the `<net>` elements or, if there are none, the network cards.

use itertools::Itertools;
use kanga_ir::units::Bandwidth;
use kanga_support::figures::counted;
use roxmltree::Node;

use super::{
    device::{class, has_class},
    pcie::{self, Tree},
};
use crate::import::{
    element::{attribute, descendants, number},
    error::Error,
    server::Port,
};

/// The names of bridges, tunnels and containers' interfaces start with these.
const VIRTUAL_PREFIXES: [&str; 14] = [
    "br-", "cali", "cilium", "cni", "docker", "flannel", "kube", "lo", "lxc", "tap", "tun", "veth",
    "virbr", "vxlan",
];
/// Some network plug-ins report a thousand times their port's speed, so a higher one is not
/// believed.
const MAX_MEGABITS: u32 = 10_000_000;
const BYTES_PER_MEGABIT: u64 = 125_000;

pub fn read(cpus: &[Node], tree: &Tree, warnings: &mut Vec<String>) -> Result<Vec<Port>, Error> {
    let nets = physical_nets(cpus, warnings);
    let mut ports = vec![];
    if nets.is_empty() {
        for card in descendants(cpus, "pci").filter(|&pci| has_class(pci, class::NETWORK)) {
            ports.push(Port {
                pcie_share: pcie_share(card, 1)?,
                is_near_gpu: tree.is_near_gpu(card),
                ..Port::default()
            });
        }
        return Ok(ports);
    }

    let ports_per_card = nets
        .iter()
        .filter_map(|&net| card_of(net))
        .counts_by(|card| card.id());
    let mut has_absurd_speed = false;
    for net in nets {
        let mut port = Port {
            is_near_gpu: tree.is_near_gpu(net),
            rail: number(net, "rail")?,
            ..Port::default()
        };
        match number(net, "speed")? {
            None | Some(0) => {}
            Some(megabits @ ..=MAX_MEGABITS) => {
                port.rate = Some(Bandwidth(u64::from(megabits) * BYTES_PER_MEGABIT));
            }
            Some(_) => has_absurd_speed = true,
        }
        if let Some(card) = card_of(net) {
            port.pcie_share = pcie_share(card, ports_per_card[&card.id()])?;
        }
        ports.push(port);
    }
    if has_absurd_speed {
        warnings.push("a network port claims over 10 Tb/s, so its speed counts as unknown".into());
    }
    Ok(ports)
}

/// Returns one `<net>` element for each port that is real hardware.
fn physical_nets<'a>(cpus: &[Node<'a, 'a>], warnings: &mut Vec<String>) -> Vec<Node<'a, 'a>> {
    let mut nets = descendants(cpus, "net").collect_vec();
    // Ports that NCCL has fused into one stay in the file, marked net="0".
    nets.retain(|&net| attribute(net, "net") != "0");

    let listed = nets.len();
    let has_pci_port = nets.iter().any(|&net| is_on_pcie(net));
    nets.retain(|&net| !is_virtual(net, has_pci_port));
    if nets.len() < listed {
        let rows = counted((listed - nets.len()) as u64, "row");
        warnings.push(format!(
            "the import leaves out {rows} of virtual network interfaces"
        ));
    }

    // Each rank adds its own copy of an interface that has no place in the PCIe tree.
    let identity = |&net: &Node<'a, 'a>| {
        let nic = if is_on_pcie(net) { net.parent() } else { None };
        let nic = nic.map(|nic| nic.id());
        (nic, attribute(net, "dev"), attribute(net, "name"))
    };
    nets.into_iter().unique_by(identity).collect()
}

/// An interface outside the PCIe tree is virtual if its name says so. It is also virtual if it is a
/// plain socket, which has port 0, in a machine that has real cards besides.
fn is_virtual(net: Node, has_pci_port: bool) -> bool {
    if is_on_pcie(net) {
        return false;
    }
    let name = attribute(net, "name");
    let has_virtual_name = VIRTUAL_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix));
    has_virtual_name || (has_pci_port && attribute(net, "port") == "0")
}

fn is_on_pcie(net: Node) -> bool {
    net.ancestors().any(|ancestor| ancestor.has_tag_name("pci"))
}

/// A sandbox may hang many ports under one made-up bridge. That is no card, and its link means
/// nothing.
fn card_of<'a>(net: Node<'a, 'a>) -> Option<Node<'a, 'a>> {
    let pci = net
        .ancestors()
        .find(|ancestor| ancestor.has_tag_name("pci"))?;
    let may_be_card = has_class(pci, class::NETWORK) || attribute(pci, "class").is_empty();
    if may_be_card { Some(pci) } else { None }
}

/// Returns `None` if the file does not give the card's link, so that no guess limits a port.
fn pcie_share(card: Node, ports: usize) -> Result<Option<Bandwidth>, Error> {
    let uplink = pcie::uplink(card)?;
    if uplink.is_assumed {
        return Ok(None);
    }
    Ok(Some(Bandwidth(uplink.rate.0 / ports as u64)))
}
