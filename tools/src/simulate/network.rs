//! The links in use, numbered densely, and each connection's route over them.

use cranelift_entity::{PrimaryMap, entity_impl};
use kanga_ir::{
    Topology,
    topology::{Link, Router},
};
use kanga_lower::Lists;
use rustc_hash::FxHashMap;

use super::{
    call::{Call, Progress},
    connection::ConnectionId,
    error::{Error, MAX_LEGS},
    tasks::TaskGraph,
};

const ROUTES_PER_PROGRESS_REPORT: usize = 256;

#[derive(Default)]
pub struct Network {
    pub links: PrimaryMap<LinkId, UsedLink>,
    pub routes: PrimaryMap<ConnectionId, Route>,
    /// The links of each route, in rising order.
    pub legs: Lists<ConnectionId, Leg>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinkId(u32);
entity_impl!(LinkId);

pub struct UsedLink {
    /// The topology's name for it.
    pub link: Link,
    /// What it carries for the first route that crosses it, under that route's protocol.
    pub bytes_per_second: f64,
    /// The bytes that cross it in the whole call.
    pub bytes: f64,
}

pub struct Route {
    pub latency: f64,
    /// The seconds that the sender pays for each message.
    pub message: f64,
    /// The time that a byte takes when nothing else moves.
    pub seconds_per_byte: f64,
}

#[derive(Clone, Copy)]
pub struct Leg {
    pub link: LinkId,
    /// The fraction of the route's bytes that cross the link. It is less than 1 where paths tie.
    ///
    /// A link is slower for a switch's sums and multicasts than for plain transfers, and for one
    /// protocol than for another. Where it carries several, this is scaled so that the bytes take
    /// the right time at the link's one rate.
    pub fraction: f64,
}

impl Network {
    pub fn new(
        topology: &Topology,
        calls: &[Call],
        graph: &TaskGraph,
        progress: Progress,
    ) -> Result<Network, Error> {
        let mut network = Network::default();
        let mut router = Router::new(topology);
        let mut link_ids = FxHashMap::default();
        let sent = graph.bytes_by_connection();
        for (index, (id, connection)) in graph.connections.iter().enumerate() {
            if index % ROUTES_PER_PROGRESS_REPORT == 0 {
                progress("routing", index as f64 / graph.connections.len() as f64);
            }
            let protocol = calls[graph.call_indices[id] as usize].band().protocol;
            let route = connection.route(&mut router);
            let route = route.expect("the proof found a route");
            let mut legs = Vec::with_capacity(route.legs.len());
            for leg in &route.legs {
                let bytes_per_second = leg.bandwidth * topology.efficiency(leg.link, protocol);
                let link = *link_ids.entry(leg.link).or_insert_with(|| {
                    network.links.push(UsedLink {
                        link: leg.link,
                        bytes_per_second,
                        bytes: 0.0,
                    })
                });
                let used = &mut network.links[link];
                used.bytes += sent[id] * leg.share;
                let fraction = leg.share * (used.bytes_per_second / bytes_per_second);
                legs.push(Leg { link, fraction });
            }
            let charges = topology.charges_of_route(&route);
            let latency = charges.under(protocol, route.latency);
            network.add_route(latency, charges.message, legs);
            if network.legs.item_count() as u64 > MAX_LEGS {
                return Err(Error::TooManyLegs);
            }
        }
        Ok(network)
    }

    /// Adds the route of the next connection. Tied paths may each name the same link.
    pub fn add_route(&mut self, latency: f64, message: f64, mut legs: Vec<Leg>) {
        legs.sort_by_key(|leg| leg.link);
        let merged = legs.chunk_by(|a, b| a.link == b.link).map(|same| Leg {
            link: same[0].link,
            fraction: same.iter().map(|leg| leg.fraction).sum(),
        });
        let connection = self.legs.push(merged);
        let mut seconds_per_byte: f64 = 0.0;
        for leg in &self.legs[connection] {
            let on_this_link = leg.fraction / self.links[leg.link].bytes_per_second;
            seconds_per_byte = seconds_per_byte.max(on_this_link);
        }
        self.routes.push(Route {
            latency,
            message,
            seconds_per_byte,
        });
    }

    pub fn share_a_link(&self, a: ConnectionId, b: ConnectionId) -> bool {
        let is_crossed_by_b = |link| {
            self.legs[b]
                .binary_search_by_key(&link, |leg| leg.link)
                .is_ok()
        };
        self.legs[a].iter().any(|leg| is_crossed_by_b(leg.link))
    }
}
