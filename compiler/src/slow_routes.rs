//! Finds the routes that are slower than a relay through other members.
//!
//! A route takes the fewest hops, however slow they are. Two GPUs of a DGX-1 that no NVLink joins
//! have a route through their network cards, although two NVLinks in a row would be faster. This
//! module compares the figures of links, and knows no algorithm and no price.

use std::rc::Rc;

use itertools::{Itertools, iproduct};
use kanga_ir::{
    Rank, Topology,
    topology::{Fault, Layer, Scope, Wiring},
    units::Bytes,
};
use rustc_hash::FxHashSet;

use crate::machine::{Machine, SlowPairs, ranks_at};

/// Relays are compared among at most this many members, since that takes cubic time.
const MAX_COMPARED_MEMBERS: usize = 128;
/// A relay loads links that have traffic of their own. So it replaces a route in the same scope only
/// if it passes data on at least this much faster.
const MIN_GAIN: f64 = 1.5;

/// Which routes a schedule replaces by relays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Avoid {
    /// These have much less bandwidth than a relay.
    #[default]
    NarrowRoutes,
    /// These have more latency than a relay, or are single hops with more than each hop of a relay.
    LateRoutes,
    Nothing,
}

/// The routes that one schedule must not take.
#[derive(Default)]
pub struct SlowRoutes {
    pub pairs: FxHashSet<(Rank, Rank)>,
    /// The relay for each of those pairs stays within one of these sets of members.
    pub neighbourhoods: Vec<Vec<Rank>>,
}

impl SlowRoutes {
    pub fn new(machine: &mut Machine, groups: &[Vec<Rank>], avoid: Avoid) -> SlowRoutes {
        let mut slow = SlowRoutes::default();
        for group in groups {
            for ranks in neighbourhoods(machine, group) {
                let found = slow_pairs(machine, &ranks);
                let pairs = match avoid {
                    Avoid::NarrowRoutes => &found.narrow[..],
                    Avoid::LateRoutes => &found.late,
                    Avoid::Nothing => &[],
                };
                let pairs = pairs.iter().map(|&(from, to)| (ranks[from], ranks[to]));
                slow.pairs.extend(pairs);
                slow.neighbourhoods.push(ranks);
            }
        }
        slow
    }
}

/// Returns the size of a call from which a relay beats one of the group's narrow routes, if it has
/// any. A transfer is taken to be one member's share of the call.
pub fn size_for_relays(machine: &mut Machine, group: &[Rank]) -> Option<Bytes> {
    let neighbourhoods = neighbourhoods(machine, group).into_iter();
    let sizes = neighbourhoods.filter_map(|ranks| slow_pairs(machine, &ranks).break_even_bytes);
    let bytes = sizes.reduce(f64::min)?;
    Some(Bytes((bytes * group.len() as f64) as u64).truncated_to_digits(3))
}

/// Splits a group into the largest parts that can be compared, and returns those in which routes
/// may differ. Each is in rising order.
fn neighbourhoods(machine: &Machine, group: &[Rank]) -> Vec<Vec<Rank>> {
    let topology = machine.topology;
    for scope in [Scope::Cluster, Scope::Pod, Scope::Node] {
        if !may_have_slow_routes(topology, scope) {
            continue;
        }
        let parts = machine.split_by(scope, group);
        if parts.iter().all(|part| part.len() <= MAX_COMPARED_MEMBERS) {
            let with_a_relay = parts.iter().filter(|part| part.len() > 2);
            return with_a_relay.map(|part| ranks_at(group, part)).collect();
        }
    }
    vec![]
}

/// Whether the axes of a scope can give one pair a much better way than its route. The axes of a
/// chip count as its node's.
fn may_have_slow_routes(topology: &Topology, scope: Scope) -> bool {
    let layers = topology.layers().iter().filter(|it| it.axis.size > 1);
    let own = layers.filter(|it| it.axis.scope.max(Scope::Node) == scope);
    let own = own.collect_vec();
    if own
        .iter()
        .any(|it| matches!(it.axis.wiring, Wiring::Graph { .. }))
    {
        return true;
    }
    // No relay gets round a port, so a slow one is no reason to look.
    let is_damaged = |layer: &&Layer| {
        !layer.axis.wiring.is_switched() && topology.faults().iter().any(|it| damages(it, layer))
    };
    if own.iter().any(is_damaged) {
        return true;
    }
    // Otherwise a route is slow only if it has to leave the scope.
    let between_chips = own.iter().filter(|it| it.axis.scope == scope);
    let links = between_chips
        .filter(|it| it.below().is_none())
        .collect_vec();
    let joins_all_pairs = match links[..] {
        [only] if only.axis.wiring.is_switched() || only.axis.wiring == Wiring::Full => {
            scope == Scope::Node || only.axis.routed
        }
        _ => links.iter().all(|layer| layer.axis.routed),
    };
    let mut outer = topology.layers().iter().filter(|it| it.axis.scope > scope);
    !joins_all_pairs && outer.any(|layer| layer.axis.wiring.is_switched())
}

fn damages(fault: &Fault, layer: &Layer) -> bool {
    match fault {
        Fault::Down { .. } => true,
        Fault::Slow { axis, .. } => *axis == layer.axis.name,
        Fault::PortDown { .. } | Fault::Absent { .. } => false,
    }
}

fn slow_pairs(machine: &mut Machine, ranks: &[Rank]) -> Rc<SlowPairs> {
    let key = machine.canonical_key(ranks);
    if let Some(known) = machine.known_slow_pairs.get(&key) {
        return known.clone();
    }
    let found = Rc::new(compare_with_relays(machine, ranks));
    machine.known_slow_pairs.insert(key, found.clone());
    found
}

/// The figures of a route, or the sums over a relay's routes.
#[derive(Clone, Copy)]
struct Way {
    latency: f64,
    /// This is the latency of the slowest route along it.
    longest_wait: f64,
    seconds_per_byte: f64,
    /// This is the lowest bandwidth along it.
    width: f64,
}

impl Way {
    const NONE: Way = Way {
        latency: f64::INFINITY,
        longest_wait: f64::INFINITY,
        seconds_per_byte: f64::INFINITY,
        width: 0.0,
    };

    fn then(self, next: Way) -> Way {
        Way {
            latency: self.latency + next.latency,
            longest_wait: self.longest_wait.max(next.longest_wait),
            seconds_per_byte: self.seconds_per_byte + next.seconds_per_byte,
            width: self.width.min(next.width),
        }
    }
}

struct RoutedPair {
    from: usize,
    to: usize,
    is_one_hop: bool,
    leaves_its_scope: bool,
}

/// Every hop of a relay that wins is itself wider or quicker than the route that it beats. So the
/// members stay connected when all narrow routes, or all late ones, are left out.
fn compare_with_relays(machine: &mut Machine, ranks: &[Rank]) -> SlowPairs {
    let topology = machine.topology;
    let p = ranks.len();
    let mut routes = vec![vec![Way::NONE; p]; p];
    let mut pairs = vec![];
    for (from, to) in iproduct!(0..p, 0..p).filter(|(from, to)| from != to) {
        if let Some(route) = machine.router.route(ranks[from], ranks[to]) {
            routes[from][to] = Way {
                latency: route.latency,
                longest_wait: route.latency,
                seconds_per_byte: 1.0 / route.width,
                width: route.width,
            };
            let scope = topology.common_scope(ranks[from], ranks[to]);
            let mut axes = route.legs.iter().map(|leg| topology.axis_of(leg.link));
            let leaves_its_scope = axes.any(|axis| topology.layers()[axis].axis.scope > scope);
            pairs.push(RoutedPair {
                from,
                to,
                is_one_hop: route.hops == 1,
                leaves_its_scope,
            });
        }
    }
    let quickest = best_ways(routes.clone(), |way| way.latency);
    let steadiest = best_ways(routes.clone(), |way| way.longest_wait);
    let fastest = best_ways(routes.clone(), |way| way.seconds_per_byte);
    let widest = best_ways(routes.clone(), |way| -way.width);

    let mut found = SlowPairs::default();
    for RoutedPair {
        from,
        to,
        is_one_hop,
        leaves_its_scope,
    } in pairs
    {
        let route = routes[from][to];
        let relay = fastest[from][to];
        // A step waits for its slowest route, so even a long relay may be better than one slow hop.
        let least_wait = if is_one_hop {
            steadiest[from][to].longest_wait
        } else {
            quickest[from][to].latency
        };
        if least_wait < route.latency * (1.0 - 1e-9) {
            found.late.push((from, to));
        }
        // The ports to the outside are few and shared, so any wider way inside is better.
        let is_narrow = MIN_GAIN * relay.seconds_per_byte <= route.seconds_per_byte
            || (leaves_its_scope && widest[from][to].width > route.width);
        if is_narrow {
            found.narrow.push((from, to));
            let bytes = break_even_bytes(route, relay);
            found.break_even_bytes = Some(found.break_even_bytes.map_or(bytes, |it| it.min(bytes)));
        }
    }
    found
}

/// Returns the best way between each pair, by the algorithm of Floyd and Warshall.
fn best_ways(mut ways: Vec<Vec<Way>>, length: fn(Way) -> f64) -> Vec<Vec<Way>> {
    let p = ways.len();
    for (via, from, to) in iproduct!(0..p, 0..p, 0..p) {
        let relayed = ways[from][via].then(ways[via][to]);
        if length(relayed) < length(ways[from][to]) {
            ways[from][to] = relayed;
        }
    }
    ways
}

/// Returns the size of a transfer from which a relay's bandwidth makes up for its latency.
fn break_even_bytes(route: Way, relay: Way) -> f64 {
    let gain_per_byte = route.seconds_per_byte - relay.seconds_per_byte;
    if gain_per_byte > 0.0 {
        (relay.latency - route.latency).max(0.0) / gain_per_byte
    } else {
        0.0
    }
}
