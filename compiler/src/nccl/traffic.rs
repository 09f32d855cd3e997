//! Finds how much bandwidth a collective's groups have on each axis.
//!
//! An axis joins *parts*, each of which holds all axes before it. A ring enters and leaves each part
//! once, and NCCL lays enough rings side by side to use all links of the part's members.

use std::collections::BTreeMap;

use itertools::Itertools;
use kanga_ir::{
    Collective, Counts, Rank, Topology,
    topology::{Layer, Route, Router, Scope, Wiring},
};

/// Every pair of this many members of a graph is routed. Any further members are taken to be alike.
const MOST_ROUTED_MEMBERS: usize = 32;

/// What the links of one axis offer to the group that fares worst on it.
pub struct AxisTraffic<'a> {
    pub layer: &'a Layer,
    /// The bytes per second that can leave a part.
    pub bandwidth: f64,
    /// The seconds that an all-to-all needs for each byte of the call's size.
    pub all_to_all_per_byte: f64,
}

/// Returns an entry for each axis that the `judged` groups use. They share its ports with all other
/// groups of the collective.
pub fn on_each_axis<'a>(
    topology: &'a Topology,
    collective: &Collective,
    judged: &[&[Rank]],
) -> Vec<AxisTraffic<'a>> {
    let mut axes = vec![];
    for layer in topology.layers() {
        let mut users = judged.to_vec();
        users.retain(|group| uses(topology, group, layer));
        let Some(first_user) = users.first() else {
            continue;
        };
        let links = AxisLinks {
            layer,
            groups_on_port: groups_on_each_port(topology, collective, layer),
            graph_bandwidth: graph_bandwidth(topology, layer, first_user),
        };
        let mut traffic = AxisTraffic {
            layer,
            bandwidth: f64::INFINITY,
            all_to_all_per_byte: 0.0,
        };
        for group in users {
            add_group(
                &mut traffic,
                topology,
                &links,
                group,
                collective.counts.as_ref(),
            );
        }
        axes.push(traffic);
    }
    axes
}

/// Returns the seconds that a permute needs on its busiest link, for each byte of the call's size.
pub fn permute_per_byte(topology: &Topology, collective: &Collective) -> f64 {
    let mut router = Router::new(topology);
    let mut busy = BTreeMap::new();
    let mut slowest_detour: f64 = 0.0;
    for group in &collective.groups {
        for &(sender, receiver) in collective.pairs.iter().filter(|(from, to)| from != to) {
            let ends = [group[sender], group[receiver]];
            let Some(route) = router.route(ends[0], ends[1]) else {
                slowest_detour = slowest_detour.max(detour_per_byte(topology, ends));
                continue;
            };
            for leg in &route.legs {
                *busy.entry(leg.link).or_insert(0.0) += leg.share / leg.bandwidth;
            }
        }
    }
    busy.into_values().fold(slowest_detour, f64::max)
}

/// Where there is no route, NCCL takes another rank's port. That is no faster than a sound one.
fn detour_per_byte(topology: &Topology, ends: [Rank; 2]) -> f64 {
    let mut per_byte: f64 = 0.0;
    for layer in topology.layers() {
        let bandwidth = layer.rated_port_bandwidth(layer.site(ends[0]));
        if bandwidth > 0.0 && uses(topology, &ends, layer) {
            per_byte = per_byte.max(1.0 / bandwidth);
        }
    }
    per_byte
}

/// A group uses an axis if it spreads along it, or along a spine that stands on it.
fn uses(topology: &Topology, group: &[Rank], layer: &Layer) -> bool {
    topology.layers().iter().any(|outer| {
        let mut stack = outer.and_those_below();
        let mut coordinates = group.iter().map(|&rank| outer.coordinate(rank));
        stack.any(|it| it.axis.name == layer.axis.name) && !coordinates.all_equal()
    })
}

fn add_group(
    traffic: &mut AxisTraffic,
    topology: &Topology,
    links: &AxisLinks,
    group: &[Rank],
    counts: Option<&Counts>,
) {
    let layer = traffic.layer;
    let members = group.iter().copied().sorted().collect_vec();
    let coordinates = members.iter().map(|&rank| layer.coordinate(rank));
    let coordinates = coordinates.sorted().dedup().count();
    // What leaves an NVLink domain takes the network, and so does not load the axes inside.
    let reach = topology.width(layer.axis.scope.max(Scope::Pod));
    for peers in members.chunk_by(|a, b| a.0 / reach == b.0 / reach) {
        for part in peers.chunk_by(|a, b| a.0 / layer.stride == b.0 / layer.stride) {
            let bandwidth = links.out_of(part, coordinates);
            let blocks = part.len() as f64 * (peers.len() - part.len()) as f64;
            let per_byte = match counts {
                Some(counts) => links.per_byte_by_counts(counts, group, peers, part, bandwidth),
                None => blocks / group.len() as f64 / bandwidth,
            };
            traffic.bandwidth = traffic.bandwidth.min(bandwidth);
            traffic.all_to_all_per_byte = traffic.all_to_all_per_byte.max(per_byte);
        }
    }
}

struct AxisLinks<'a> {
    layer: &'a Layer,
    /// The number of groups that use each port, by the port's number.
    groups_on_port: Vec<u32>,
    graph_bandwidth: f64,
}

impl AxisLinks<'_> {
    /// NCCL gives each of its rings the same share of the data, so the slowest port sets the pace
    /// of all. The group has members at this many `coordinates` of the axis.
    fn out_of(&self, part: &[Rank], coordinates: usize) -> f64 {
        let layer = self.layer;
        let sites = part.iter().map(|&rank| layer.site(rank));
        let mut sites = sites.unique_by(|&site| layer.port(site)).collect_vec();
        // NCCL leaves dead ports out. Where that leaves none, only the bound knows the detour's price.
        sites.retain(|&site| !layer.is_port_dead(site));
        if sites.is_empty() {
            return layer.rated_port_bandwidth(layer.site(part[0]));
        }
        let share = |&site: &Rank| {
            let groups = self.groups_on_port[layer.port(site) as usize];
            self.out_of_site(site, coordinates) / f64::from(groups.max(1))
        };
        let slowest = sites.iter().map(share).fold(f64::INFINITY, f64::min);
        slowest * sites.len() as f64
    }

    /// Returns the seconds of the part's busiest port for each byte of the call's size. NCCL sends
    /// a block through the ports of its own ranks, however large it is. `peers` and `part` are sorted,
    /// and `bandwidth` is that of all ports of the part.
    fn per_byte_by_counts(
        &self,
        counts: &Counts,
        group: &[Rank],
        peers: &[Rank],
        part: &[Rank],
        bandwidth: f64,
    ) -> f64 {
        let is_in = |ranks: &[Rank], rank: &Rank| ranks.binary_search(rank).is_ok();
        let is_outside = |rank: &Rank| is_in(peers, rank) && !is_in(part, rank);
        let outside = group.iter().positions(is_outside).collect_vec();
        let mut positions_by_port = BTreeMap::<u32, Vec<usize>>::new();
        for position in group.iter().positions(|rank| is_in(part, rank)) {
            let port = self.layer.port(self.layer.site(group[position]));
            positions_by_port.entry(port).or_default().push(position);
        }
        let mut busiest = 0.0f64;
        for inside in positions_by_port.values() {
            let exchanged = counts.exchanged(inside, &outside);
            busiest = busiest.max(exchanged.sent).max(exchanged.received);
        }
        busiest * positions_by_port.len() as f64 / bandwidth
    }

    fn out_of_site(&self, site: Rank, coordinates: usize) -> f64 {
        let layer = self.layer;
        let is_whole_axis = coordinates == layer.axis.size as usize;
        match layer.axis.wiring {
            Wiring::Graph { .. } => self.graph_bandwidth.min(layer.capacity(site, false)),
            Wiring::Full | Wiring::Ring if is_whole_axis => layer.capacity(site, false),
            Wiring::Full => layer.port_bandwidth(site) * (coordinates - 1) as f64,
            _ => layer.port_bandwidth(site),
        }
    }
}

fn groups_on_each_port(topology: &Topology, collective: &Collective, layer: &Layer) -> Vec<u32> {
    let mut counts = vec![0; (topology.ranks() / layer.unit()) as usize];
    for group in &collective.groups {
        if uses(topology, group, layer) {
            let ports = group.iter().map(|&rank| layer.port(layer.site(rank)));
            for port in ports.sorted().dedup() {
                counts[port as usize] += 1;
            }
        }
    }
    counts
}

/// Returns the least that a member of the group can send to the others on a graph. It is infinite
/// for any other wiring.
fn graph_bandwidth(topology: &Topology, layer: &Layer, group: &[Rank]) -> f64 {
    if !matches!(layer.axis.wiring, Wiring::Graph { .. }) {
        return f64::INFINITY;
    }
    let coordinates = group.iter().map(|&rank| layer.coordinate(rank)).unique();
    let members = coordinates.map(|coordinate| layer.moved(group[0], coordinate));
    let members = members.take(MOST_ROUTED_MEMBERS).collect_vec();
    let mut router = Router::new(topology);
    let mut least = f64::INFINITY;
    for &sender in &members {
        let mut routes = vec![];
        for &receiver in members.iter().filter(|&&other| other != sender) {
            routes.extend(router.route(sender, receiver).map(|it| it.into_owned()));
        }
        least = least.min(bandwidth_of_routes(&routes));
    }
    least
}

/// Routes that start on different links add up, as direct NVLinks do. Of those that start on the
/// same link the narrowest counts, because a ring must also cross the bridge between two sockets.
fn bandwidth_of_routes(routes: &[Route]) -> f64 {
    let fewest_hops = routes.iter().map(|route| route.hops).min();
    let mut by_first_link = BTreeMap::new();
    for route in routes.iter().filter(|it| Some(it.hops) == fewest_hops) {
        let widths = route.legs.iter().map(|leg| leg.bandwidth / leg.share);
        let entry = by_first_link.entry(route.legs[0].link);
        let narrowest = entry.or_insert(f64::INFINITY);
        *narrowest = widths.fold(*narrowest, f64::min);
    }
    let total = by_first_link.into_values().reduce(|sum, it| sum + it);
    total.unwrap_or(f64::INFINITY)
}
