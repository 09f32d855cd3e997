//! From the traffic of a step to the loads on the machine's resources.

use super::{Cost, SourceWidths, SparseSum, SwitchOperation, Transfer};
use crate::{
    ByProtocol, Protocol, Rank, Step, Topology,
    topology::{Link, Route, Router},
};

/// Limits the work of routing. Routes of several hops are slow to find, so their links are counted.
#[derive(Clone, Copy)]
pub struct RoutingBudget {
    pub links: usize,
}

impl RoutingBudget {
    pub const UNLIMITED: RoutingBudget = RoutingBudget { links: usize::MAX };

    /// Returns `None` if the budget does not cover the route.
    pub fn spend(&mut self, route: &Route) -> Option<()> {
        if route.hops > 1 {
            self.links = self.links.checked_sub(route.legs.len())?;
        }
        Some(())
    }
}

/// The budget ran out after this many transfers.
#[derive(Clone, Copy, Debug)]
pub struct OverBudget {
    pub routed: usize,
}

/// The longest waits among some routes, in seconds. A protocol that one of the routes does not
/// offer has an infinite latency.
#[derive(Clone, Copy, Debug, Default)]
pub struct Waits {
    pub latency: ByProtocol<f64>,
    pub ramp: ByProtocol<f64>,
}

impl Waits {
    pub fn max(self, other: Waits) -> Waits {
        Waits {
            latency: self.latency.max(other.latency),
            ramp: self.ramp.max(other.ramp),
        }
    }
}

/// What one step asks of the machine.
#[derive(Clone, Default)]
pub struct Loads {
    waits: Waits,
    /// The seconds for which each direction of each link is busy under the simple protocol, for
    /// each byte of the call's size.
    links: SparseSum,
    /// The seconds that each rank spends on its messages.
    messages: SparseSum,
    /// The bytes that each rank sends, for each byte of the call's size.
    sent: SparseSum,
}

impl Loads {
    /// Routes all that a step moves. `chunk_share` says what part of the call's size one chunk is
    /// at a rank.
    pub fn of(
        router: &mut Router,
        step: &Step,
        chunk_share: impl Fn(Rank) -> f64,
        widths: SourceWidths,
        budget: &mut RoutingBudget,
    ) -> Result<Loads, OverBudget> {
        let topology = router.topology();
        let mut loads = Loads::default();
        for (routed, transfer) in Transfer::all_of(step, &chunk_share, widths).enumerate() {
            match router.route(transfer.from, transfer.to) {
                Some(route) => {
                    budget.spend(&route).ok_or(OverBudget { routed })?;
                    loads.add(topology, transfer, &route);
                }
                None => loads.make_impossible(),
            }
        }
        for operation in SwitchOperation::all_of(step, &chunk_share, widths) {
            match operation.route(topology) {
                Some(route) => loads.add_in_switch(topology, &operation, &route),
                None => loads.make_impossible(),
            }
        }
        Ok(loads)
    }

    /// Takes the loads from an estimate, for a step that is too large to route.
    pub fn estimated(
        waits: Waits,
        links: impl IntoIterator<Item = (Link, f64)>,
        busiest_sender: Option<(Rank, f64)>,
    ) -> Loads {
        let mut loads = Loads {
            waits,
            ..Loads::default()
        };
        for (link, seconds) in links {
            loads.links.add(link.0, seconds);
        }
        if let Some((rank, seconds)) = busiest_sender {
            loads.messages.add(rank.0.into(), seconds);
        }
        loads
    }

    /// Adds a transfer whose route the caller has found already.
    #[inline]
    pub fn add(&mut self, topology: &Topology, transfer: Transfer, route: &Route) {
        self.sent.add(transfer.from.0.into(), transfer.share);
        self.add_message(topology, transfer.from, transfer.share, route);
    }

    /// Adds an operation whose route the caller has found already.
    pub fn add_in_switch(
        &mut self,
        topology: &Topology,
        operation: &SwitchOperation,
        route: &Route,
    ) {
        for sender in operation.senders() {
            self.sent.add(sender.0.into(), operation.share);
        }
        self.add_message(topology, operation.root, operation.share, route);
        // A switch would add up the flags of the other protocols along with the data.
        self.waits.latency[Protocol::Ll] = f64::INFINITY;
        self.waits.latency[Protocol::Ll128] = f64::INFINITY;
    }

    #[inline]
    fn add_message(&mut self, topology: &Topology, payer: Rank, share: f64, route: &Route) {
        let charges = topology.charges_of_route(route);
        self.waits = self.waits.max(Waits {
            latency: ByProtocol::from_fn(|protocol| charges.under(protocol, route.latency)),
            ramp: ByProtocol::from_fn(|protocol| charges.under(protocol, charges.ramp)),
        });
        if charges.message > 0.0 {
            self.messages.add(payer.0.into(), charges.message);
        }
        for leg in &route.legs {
            let seconds = share * leg.share / leg.bandwidth;
            self.links.add(leg.link.0, seconds);
        }
    }

    fn make_impossible(&mut self) {
        self.waits.latency = ByProtocol::from_fn(|_| f64::INFINITY);
    }

    pub fn cost(&self, topology: &Topology, protocol: Protocol) -> Cost {
        let latency = self.waits.latency[protocol];
        let busiest_link = if protocol == Protocol::Simple || latency.is_infinite() {
            self.links.greatest()
        } else {
            let busy = |(link, seconds)| seconds / topology.efficiency(link, protocol);
            self.links().map(busy).fold(0.0, f64::max)
        };
        Cost {
            latency: latency + self.messages.greatest(),
            per_byte: busiest_link,
            ramp: self.waits.ramp[protocol],
        }
    }

    pub fn waits(&self) -> Waits {
        self.waits
    }

    /// Returns the links in use in rising order, each with its busy seconds under the simple protocol.
    pub fn links(&self) -> impl Iterator<Item = (Link, f64)> {
        let entries = self.links.entries();
        entries.map(|(id, seconds)| (Link(id), seconds))
    }

    /// Returns the busy seconds of one link under the simple protocol.
    pub fn link(&self, link: Link) -> f64 {
        self.links.get(link.0)
    }

    /// Returns the ranks that pay for messages in rising order, each with its seconds.
    pub fn messages(&self) -> impl Iterator<Item = (Rank, f64)> {
        let entries = self.messages.entries();
        entries.map(|(rank, seconds)| (Rank(rank as u32), seconds))
    }

    /// Returns the seconds that one rank spends on its messages.
    pub fn messages_of(&self, rank: Rank) -> f64 {
        self.messages.get(rank.0.into())
    }

    /// Returns the ranks that send in rising order, each with its bytes.
    pub fn senders(&self) -> impl Iterator<Item = (Rank, f64)> {
        let entries = self.sent.entries();
        entries.map(|(rank, bytes)| (Rank(rank as u32), bytes))
    }
}
