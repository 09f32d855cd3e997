//! Picks those of a machine's network ports that a collective would use, and makes them an axis.

use itertools::Itertools;
use kanga_ir::{
    topology::{Scope, Wiring, source::in_bits},
    units::{Bandwidth, Latency},
};
use kanga_support::figures::counted;

use crate::import::{
    assumed,
    description::{Assumption, DescribedAxis},
    gpu::{Gpu, Mount},
};

pub struct Network {
    /// There is always at least one port.
    pub ports: Vec<Port>,
    /// Whether the number of ports comes from the file.
    pub is_count_stated: bool,
    /// What the ports of one device usually carry together, if the device's model is known.
    pub usual_rate_per_device: Option<Bandwidth>,
    pub latency: Latency,
}

#[derive(Clone, Copy, Default)]
pub struct Port {
    /// Its speed, if the file gives one.
    pub rate: Option<Bandwidth>,
    /// Its share of its card's PCIe link, if the file gives that link's speed.
    pub pcie_share: Option<Bandwidth>,
    /// Whether it reaches some GPU without passing through a CPU.
    pub is_near_gpu: bool,
    /// The number of its rail, if the file gives one.
    pub rail: Option<u32>,
}

impl Network {
    /// If the file lists no ports, each GPU on a board gets its own, and PCIe cards share one.
    pub fn of_gpus(mut ports: Vec<Port>, model: Option<&Gpu>, gpus: usize) -> Network {
        let is_count_stated = !ports.is_empty();
        if !is_count_stated {
            let is_on_board = model.is_some_and(|model| model.mount != Mount::Card);
            let count = if is_on_board { gpus } else { 1 };
            ports = vec![Port::default(); count];
        }
        Network {
            ports,
            is_count_stated,
            usual_rate_per_device: model.map(Gpu::port_rate),
            latency: assumed::NETWORK_LATENCY,
        }
    }

    pub(super) fn has_stated_rate(&self) -> bool {
        self.ports.iter().any(|port| port.rate.is_some())
    }

    /// Returns one switch that joins `size` pods, each of whose nodes has so many `devices`.
    pub(super) fn axis(
        &self,
        devices: usize,
        size: u32,
        warnings: &mut Vec<String>,
    ) -> DescribedAxis {
        let used = self.ports_for_collectives();
        let stated_rate = used[0].rate;
        let pcie_share = used.iter().filter_map(|port| port.pcie_share).min();
        let port_rate = stated_rate
            .unwrap_or_else(|| self.likely_rate(used.len().div_ceil(devices), pcie_share));
        let usable_rate = match pcie_share {
            Some(share) if !is_wide_enough(share, port_rate) => share,
            _ => port_rate,
        };

        let ports_per_rail = ports_per_rail(&used, warnings);
        // The language has one port on each rail, so those that share a rail are merged.
        let merged = ports_per_rail.unwrap_or(1);
        let wiring = Wiring::Switch {
            ports: Some((used.len() / merged) as u32),
            rails: ports_per_rail.is_some(),
        };
        let mut switch = DescribedAxis::new(Scope::Cluster, "host", size as usize, wiring);
        switch.axis.bandwidth = Bandwidth(usable_rate.0 * merged as u64);
        switch.axis.latency = self.latency;
        switch.comment = self.comment(used.len(), port_rate, usable_rate);
        switch.comment += &rails_comment(&used, ports_per_rail);
        if !self.is_count_stated {
            switch.assume(Assumption::Ports);
        }
        if stated_rate.is_none() {
            switch.assume(Assumption::Bandwidth);
            if size > 1 {
                warnings.push(format!(
                    "the file gives no network speed, so each node is assumed to have {} of {}",
                    counted(used.len() as u64, "port"),
                    in_bits(usable_rate)
                ));
            }
        }
        switch
    }

    /// Keeps the ports of the speed that carries most in all, and of those the ones near a GPU if
    /// there are any. The rest usually serve storage and management.
    fn ports_for_collectives(&self) -> Vec<&Port> {
        let rates = self.ports.iter().filter_map(|port| port.rate).sorted();
        let main_rate = rates
            .dedup_with_count()
            .max_by_key(|&(count, rate)| rate.0 * count as u64)
            .map(|(_, rate)| rate);
        let main_ports = self.ports.iter().filter(|port| port.rate == main_rate);
        main_ports.max_set_by_key(|port| port.is_near_gpu)
    }

    /// Takes the model's usual rate or the speed that the card's PCIe link was made for, whichever
    /// is lower.
    fn likely_rate(&self, ports_per_device: usize, pcie_share: Option<Bandwidth>) -> Bandwidth {
        let per_port = |per_device: Bandwidth| Bandwidth(per_device.0 / ports_per_device as u64);
        let by_model = self.usual_rate_per_device.map(per_port);
        let by_pcie = pcie_share.and_then(fastest_port_on);
        let lower = [by_model, by_pcie].into_iter().flatten().min();
        lower.unwrap_or(per_port(assumed::PORT_RATE))
    }

    fn comment(&self, used: usize, port_rate: Bandwidth, usable_rate: Bandwidth) -> String {
        let ports = counted(used as u64, "network port");
        let mut comment = format!("{ports} of {}", in_bits(port_rate));
        if usable_rate < port_rate {
            comment += &format!(", held to {} by PCIe", in_bits(usable_rate));
        }
        let unused = self.ports.len() - used;
        if unused > 0 {
            comment += &format!(", leaving out {unused} of another speed or far from the GPUs");
        }
        comment.push('.');
        comment
    }
}

/// Returns `None` unless the file puts the ports on several rails, with equally many on each.
fn ports_per_rail(ports: &[&Port], warnings: &mut Vec<String>) -> Option<usize> {
    let counts = ports.iter().counts_by(|port| port.rail);
    if counts.len() == 1 {
        return None;
    }
    match counts.values().all_equal_value() {
        Ok(&count) if !counts.contains_key(&None) => Some(count),
        _ => {
            warnings.push(
                "some network ports have no `rail`, or the rails differ in their numbers of \
                 ports, so the import has no rails"
                    .into(),
            );
            None
        }
    }
}

fn rails_comment(ports: &[&Port], ports_per_rail: Option<usize>) -> String {
    match ports_per_rail {
        Some(1) => " The file gives each a rail of its own.".into(),
        Some(count) => format!(" The file puts {count} on each rail, and those count as one port."),
        None if ports.len() > 1 && ports[0].rail.is_none() => {
            " If port k reaches only port k of the other hosts, add `rails = true`.".into()
        }
        None => String::new(),
    }
}

fn fastest_port_on(pcie_rate: Bandwidth) -> Option<Bandwidth> {
    let mut rates = assumed::STANDARD_PORT_RATES.into_iter();
    rates.rfind(|&port_rate| is_wide_enough(pcie_rate, port_rate))
}

/// A port may be a few percent faster than the PCIe link that was made for it, so 90% is enough.
fn is_wide_enough(pcie_rate: Bandwidth, port_rate: Bandwidth) -> bool {
    pcie_rate.0 >= port_rate.0 / 10 * 9
}
