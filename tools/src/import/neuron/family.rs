//! The families of Neuron devices, their rates, and how to tell which one a machine has.

use kanga_ir::units::Bandwidth;

use super::inventory::Inventory;
use crate::import::assumed::{gibibytes, gigabits, gigabytes};

pub struct Family {
    /// The start of the names of its instance types.
    pub name: &'static str,
    /// The rate of one NeuronLink, one way. AWS gives only a figure for a whole chip, in GiB/s,
    /// which is taken to count both directions of all its links.
    pub link_rate: Bandwidth,
    pub on_chip_rate: Bandwidth,
    pub port_rate: Bandwidth,
    pub devices_per_port: usize,
}

const INF1: Family = Family {
    name: "inf1",
    link_rate: gibibytes(8),
    on_chip_rate: gigabytes(25.0),
    port_rate: gigabits(100.0),
    devices_per_port: 16,
};
const INF2: Family = Family {
    name: "inf2",
    devices_per_port: 12,
    ..TRN1
};
const TRN1: Family = Family {
    name: "trn1",
    link_rate: gibibytes(48),
    on_chip_rate: gigabytes(400.0),
    port_rate: gigabits(100.0),
    devices_per_port: 2,
};
const TRN1N: Family = Family {
    name: "trn1n",
    devices_per_port: 1,
    ..TRN1
};
const TRN2: Family = Family {
    name: "trn2",
    link_rate: gibibytes(128),
    on_chip_rate: gigabytes(700.0),
    port_rate: gigabits(200.0),
    devices_per_port: 1,
};

/// A device of inf1 has the first of these, one of inf2 or trn1 the second, and one of trn2 the
/// third.
const KNOWN_GIBIBYTES: [u64; 3] = [8, 32, 96];

impl Family {
    /// Goes by the instance type or, failing that, by the devices. There must be at least one.
    pub fn identify(inventory: &Inventory, warnings: &mut Vec<String>) -> &'static Family {
        let instance_type = inventory.instance_type.as_deref();
        // trn1n is tried before trn1, whose name it starts with.
        for family in [&INF1, &INF2, &TRN1N, &TRN1, &TRN2] {
            if instance_type.is_some_and(|name| name.starts_with(family.name)) {
                return family;
            }
        }
        let family = Family::most_like(inventory);
        let memory = inventory.devices[0].memory_gibibytes;
        let has_known_memory = memory.is_some_and(|memory| KNOWN_GIBIBYTES.contains(&memory));
        if instance_type.is_some() || !has_known_memory {
            warnings.push(format!(
                "kanga has no figures for this kind of device, so those of {} are assumed",
                family.name
            ));
        }
        family
    }

    fn most_like(inventory: &Inventory) -> &'static Family {
        let devices = &inventory.devices;
        match (devices[0].memory_gibibytes, devices[0].cores) {
            (Some(..=16), _) => &INF1,
            (Some(..=64), _) | (None, ..=2) => {
                // The two have like devices, but trn1 wires them as a torus and inf2 as a ring.
                let is_torus = devices.iter().any(|device| device.neighbours.len() > 2);
                if is_torus { &TRN1 } else { &INF2 }
            }
            _ => &TRN2,
        }
    }
}
