//! The bandwidth of a layer's ports, as rated and as faults leave it.

use super::{
    layer::Layer,
    spec::{Scope, Wiring},
};
use crate::Rank;

impl Layer {
    /// Returns the bytes per second of the site's [`Layer::port`]. On a ring, a line or a full
    /// axis, it returns those of one link at the site.
    pub fn port_bandwidth(&self, site: Rank) -> f64 {
        self.rated_port_bandwidth(site) * self.slow_factor(site)
    }

    /// Whether the site's own port on this switch, or its switch's uplink to this spine, is down.
    pub fn is_port_dead(&self, site: Rank) -> bool {
        self.has_dead_ports && self.slow_factor(site) == 0.0
    }

    /// Whether no dead port or uplink lies between the site and this switch or spine.
    #[inline]
    pub fn is_attached(&self, site: Rank) -> bool {
        !self.and_those_below().any(|layer| layer.is_port_dead(site))
    }

    /// Whether a dead port or uplink keeps any site from this switch or spine.
    pub fn has_detached_sites(&self) -> bool {
        self.and_those_below().any(|layer| layer.has_dead_ports)
    }

    /// Gives a spine whose uplinks have a bandwidth of their own the ratio that follows from that.
    pub(super) fn derive_oversubscription(&mut self) {
        if let Some(below) = self.below()
            && self.axis.bandwidth.0 > 0
        {
            let ports = below.rated_instance_bandwidth(Rank(0));
            let oversubscription = ports / self.axis.bandwidth.0 as f64;
            self.axis.wiring = Wiring::Spine { oversubscription };
        }
    }

    /// Returns the fraction of its bandwidth that the site's port has left.
    pub(super) fn slow_factor(&self, site: Rank) -> f64 {
        if self.slow_factors.is_empty() {
            1.0
        } else {
            self.slow_factors[self.port(site) as usize]
        }
    }

    /// Returns what [`Layer::port_bandwidth`] would be without faults.
    pub fn rated_port_bandwidth(&self, site: Rank) -> f64 {
        let one_port = self.axis.bandwidth.0 as f64;
        if let Wiring::Spine { oversubscription } = self.axis.wiring
            && let Some(below) = self.below()
            && self.axis.bandwidth.0 == 0
        {
            return below.rated_instance_bandwidth(site) / oversubscription;
        }
        // A chip that has several ports uses them as one.
        if let Wiring::Switch { ports, .. } = self.axis.wiring
            && let Some(ports) = ports
            && ports > self.chips_per_node
        {
            let chip = self.site_index(site) % self.chips_per_node;
            let first = self.first_port_of_chip(chip, ports);
            let end = self.first_port_of_chip(chip + 1, ports);
            return one_port * f64::from(end - first);
        }
        one_port
    }

    /// Returns the sum over all ports of the switch, rail or spine that `site` is on.
    fn rated_instance_bandwidth(&self, site: Rank) -> f64 {
        let size = f64::from(self.axis.size);
        let one_port = self.axis.bandwidth.0 as f64;
        match (&self.axis.wiring, self.below()) {
            (Wiring::Spine { .. }, Some(below)) if self.axis.bandwidth.0 > 0 => {
                size * f64::from(below.rail_count()) * one_port
            }
            (Wiring::Spine { oversubscription }, Some(below)) => {
                let uplinks = size * below.rails_by_bandwidth(site);
                uplinks * below.rated_instance_bandwidth(site) / oversubscription
            }
            (Wiring::Switch { rails: true, .. }, _) => {
                self.nodes_per_instance() * self.rated_port_bandwidth(site)
            }
            (Wiring::Switch { ports, .. }, _) if self.axis.scope == Scope::Cluster => {
                self.nodes_per_instance() * f64::from(self.ports_per_node(*ports)) * one_port
            }
            _ => size * one_port,
        }
    }

    /// Returns how many rails like that of `site` it takes to match all rails together. Rails can
    /// differ, since a node's ports may not divide evenly among its chips.
    fn rails_by_bandwidth(&self, site: Rank) -> f64 {
        let Wiring::Switch { rails: true, ports } = self.axis.wiring else {
            return 1.0;
        };
        let whole_node = f64::from(self.ports_per_node(ports)) * self.axis.bandwidth.0 as f64;
        whole_node / self.rated_port_bandwidth(site)
    }

    /// A chip that has several ports is on one rail, since it uses them as one.
    fn rail_count(&self) -> u32 {
        match self.axis.wiring {
            Wiring::Switch { rails: true, .. } => {
                self.shared_ports().unwrap_or(self.chips_per_node)
            }
            _ => 1,
        }
    }

    /// This holds only for a cluster's switch, whose span is one run from the chips outward.
    fn nodes_per_instance(&self) -> f64 {
        f64::from(self.span[0].end / self.ranks_per_site / self.chips_per_node)
    }

    fn ports_per_node(&self, stated: Option<u32>) -> u32 {
        stated.unwrap_or(self.chips_per_node)
    }
}
