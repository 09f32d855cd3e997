//! Cuts across rings and lines, which set the time of an all-to-all on them.
//!
//! ```text
//! 0 ─ 1 ┼ 2 ─ 3 ─ 4 ┼ 5      A *slab* has all ranks whose coordinate on one axis lies in a range.
//! └─────────────────────┘    What it sends to the others must cross its two faces.
//! ```
//!
//! Trying the slabs of an axis takes time in proportion to the ranks.

use itertools::Itertools;
use kanga_ir::{
    Collective, Counts, Rank, Topology,
    topology::{Layer, Router, Scope, Wiring},
};

use super::{
    demand::{Direction, all_to_all_demand},
    witness::Witnesses,
};

/// The collective must be an all-to-all.
pub fn add_cuts(witnesses: &mut Witnesses, router: &Router, collective: &Collective) {
    let topology = router.topology();
    let is_one_chip = topology.width(Scope::Chip) == topology.ranks();
    for layer in topology.layers() {
        let is_ring_or_line = matches!(layer.axis.wiring, Wiring::Ring | Wiring::Line);
        // The ranks of a chip share its outside links, which would lead round any cut through it.
        let can_be_cut = layer.axis.scope > Scope::Chip || is_one_chip;
        if is_ring_or_line && can_be_cut && layer.axis.size > 1 {
            let planes = planes(router, layer, collective);
            let cut = tightest_slab(&planes, collective);
            let ranks = cut.ranks(topology, layer);
            witnesses.add_cut(cut.demand, cut.bandwidth, Direction::Out, ranks);
        }
    }
}

/// The ranks that have one coordinate on the axis.
#[derive(Clone, Default)]
struct Plane {
    /// This has the group of each member in the plane, and its position in that group.
    members: Vec<(usize, usize)>,
    /// The links between this plane and the next carry this much each way.
    onward_bandwidth: f64,
    /// This much can leave the plane by a network that joins it to all others.
    network_bandwidth: f64,
}

fn planes(router: &Router, layer: &Layer, collective: &Collective) -> Vec<Plane> {
    let topology = router.topology();
    let size = layer.axis.size;
    let mut planes = vec![Plane::default(); size as usize];
    for (index, group) in collective.groups.iter().enumerate() {
        for (position, &rank) in group.iter().enumerate() {
            planes[layer.coordinate(rank) as usize]
                .members
                .push((index, position));
        }
    }

    let outermost = router.outermost_scope();
    // What passes a spine has passed the ports below it.
    let is_network = |other: &&Layer| {
        let is_switch = matches!(other.axis.wiring, Wiring::Switch { .. });
        is_switch && other.spans(layer) && other.axis.scope <= outermost
    };
    let networks = topology.layers().iter().filter(is_network).collect_vec();
    for site in (0..topology.ranks()).step_by(layer.unit() as usize) {
        let site = Rank(site);
        let here = layer.coordinate(site);
        let plane = &mut planes[here as usize];
        // On an axis of two, the link from the last plane to the first is the one that is counted.
        if size > 2 || here == 0 {
            let link = layer.hop(site, layer.moved(site, (here + 1) % size));
            plane.onward_bandwidth += link.map_or(0.0, |link| link.width);
        }
        for network in &networks {
            plane.network_bandwidth += network.port_bandwidth(site);
        }
    }
    planes
}

#[derive(Clone, Copy)]
struct Cut {
    first: usize,
    length: usize,
    demand: f64,
    bandwidth: f64,
}

impl Cut {
    fn ranks(self, topology: &Topology, layer: &Layer) -> impl Iterator<Item = Rank> {
        let size = layer.axis.size as usize;
        let is_inside = move |&rank: &Rank| {
            (layer.coordinate(rank) as usize + size - self.first) % size < self.length
        };
        (0..topology.ranks()).map(Rank).filter(is_inside)
    }

    fn tighter(self, other: Cut) -> Cut {
        if other.demand * self.bandwidth > self.demand * other.bandwidth * (1.0 + 1e-9) {
            other
        } else {
            self
        }
    }
}

/// Tries every slab that starts at the weakest face, which on a line is its end, and every half.
fn tightest_slab(planes: &[Plane], collective: &Collective) -> Cut {
    let size = planes.len();
    let bandwidth_before = |plane: usize| planes[(plane + size - 1) % size].onward_bandwidth;
    let weakest = (0..size).map(bandwidth_before);
    let weakest = weakest.position_min_by(f64::total_cmp).unwrap_or(0);

    let mut slab = Slab::empty(planes, collective, weakest);
    slab.grow();
    let mut tightest = slab.cut();
    while slab.length + 1 < size {
        slab.grow();
        tightest = tightest.tighter(slab.cut());
    }
    while slab.length > size / 2 {
        slab.shrink();
    }
    for _ in 0..size {
        slab.grow();
        slab.shrink();
        tightest = tightest.tighter(slab.cut());
    }
    tightest
}

struct Slab<'a> {
    planes: &'a [Plane],
    collective: &'a Collective,
    first: usize,
    length: usize,
    /// This says how many members of each group are inside.
    inside: Vec<usize>,
    /// This says which they are, by their groups and positions.
    is_inside: Vec<Vec<bool>>,
    demand: f64,
    network_bandwidth: f64,
}

impl<'a> Slab<'a> {
    fn empty(planes: &'a [Plane], collective: &'a Collective, first: usize) -> Slab<'a> {
        Slab {
            planes,
            collective,
            first,
            length: 0,
            inside: vec![0; collective.groups.len()],
            is_inside: collective
                .groups
                .iter()
                .map(|group| vec![false; group.len()])
                .collect(),
            demand: 0.0,
            network_bandwidth: 0.0,
        }
    }

    fn plane(&self, offset: usize) -> &'a Plane {
        &self.planes[(self.first + offset) % self.planes.len()]
    }

    /// Takes in the plane after the last.
    fn grow(&mut self) {
        self.count(self.plane(self.length), 1);
        self.length += 1;
    }

    /// Gives up the first plane.
    fn shrink(&mut self) {
        self.count(self.plane(0), -1);
        self.first = (self.first + 1) % self.planes.len();
        self.length -= 1;
    }

    fn count(&mut self, plane: &Plane, change: isize) {
        self.network_bandwidth += change as f64 * plane.network_bandwidth;
        for &(group, position) in &plane.members {
            self.is_inside[group][position] = change > 0;
            if let Some(counts) = &self.collective.counts {
                self.demand +=
                    change as f64 * added_demand(counts, &self.is_inside[group], position);
                continue;
            }
            let p = self.collective.groups[group].len();
            let inside = &mut self.inside[group];
            self.demand -= all_to_all_demand(p, *inside);
            *inside = inside.saturating_add_signed(change);
            self.demand += all_to_all_demand(p, *inside);
        }
    }

    fn cut(&self) -> Cut {
        let before = self.plane(self.planes.len() - 1).onward_bandwidth;
        let after = self.plane(self.length - 1).onward_bandwidth;
        let bandwidth = before + after + self.network_bandwidth;
        // No group spans a cut without links, so any demand that is left there is rounding noise.
        let has_links = bandwidth >= 1.0;
        Cut {
            first: self.first,
            length: self.length,
            demand: if has_links { self.demand } else { 0.0 },
            bandwidth: bandwidth.max(1.0),
        }
    }
}

/// Returns how much more leaves a slab if `member` is inside it than if it is not.
fn added_demand(counts: &Counts, is_inside: &[bool], member: usize) -> f64 {
    let mut added = 0.0;
    for other in (0..is_inside.len()).filter(|&other| other != member) {
        if is_inside[other] {
            added -= counts.share(other, member);
        } else {
            added += counts.share(member, other);
        }
    }
    added
}
