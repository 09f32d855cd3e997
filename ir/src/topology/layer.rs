//! Where one axis lies in the grid of ranks: its coordinates, sites and instances.
//!
//! A rank's number is its coordinates in mixed radix, with the innermost axis as the lowest digit.
//! With `gpu = ring(4)` inside `host = ring(2)`:
//!
//! ```text
//!          gpu 0  gpu 1  gpu 2  gpu 3
//! host 0     0 ---- 1 ---- 2 ---- 3      `gpu` has stride 1, and its instances are 0 and 4.
//!            |      |      |      |
//! host 1     4 ---- 5 ---- 6 ---- 7      `host` has stride 4, and its instances are 0 to 3.
//! ```
//!
//! The other methods of [`Layer`] are in `ports`, `links`, `hops`, `capacity` and `link_names`.
//! Each of those files uses only the ones before it.

use std::{ops::Range, sync::Arc};

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::{
    charges::Charges,
    graph::Graph,
    spec::{Axis, Scope, Wiring},
};
use crate::Rank;

/// The links of one axis, in all its instances.
#[derive(Clone, Debug)]
pub struct Layer {
    pub axis: Axis,
    /// The distance in rank numbers between neighbours on this axis.
    pub stride: u32,
    pub charges: Charges,
    pub(super) ranks_per_site: u32,
    pub(super) site_count: u32,
    pub(super) chips_per_node: u32,
    /// The digits in which the sites of one instance differ. Most axes vary only their own. A
    /// cluster's switch also serves all chips inside it, and a spine all that its switch serves.
    pub(super) span: Span,
    /// The ids that this axis's links may have. Not all of them are used.
    pub(super) link_ids: Range<u64>,
    /// For a spine, this is the switch or spine whose instances it joins.
    pub(super) below: Option<Box<Layer>>,
    graph: Option<Arc<Graph>>,
    /// The fraction of its bandwidth that each port has left. It is empty if nothing is slow.
    pub(super) slow_factors: Vec<f64>,
    /// Whether any of those fractions is zero.
    pub(super) has_dead_ports: bool,
    /// The pairs of sites whose link is down, each with the lower site first.
    pub(super) down: FxHashSet<(Rank, Rank)>,
}

/// Each range is a run of digits: those of the axes whose strides it contains.
type Span = SmallVec<[Range<u32>; 1]>;

#[derive(Clone, Copy)]
pub(super) struct RankCounts {
    pub per_chip: u32,
    pub per_node: u32,
    pub total: u32,
}

impl Layer {
    /// `inner` has the layers of all axes before this one.
    pub(super) fn new(mut axis: Axis, inner: &[Layer], ranks: RankCounts) -> Layer {
        let stride = inner.last().map_or(1, |last| last.stride * last.axis.size);
        let own_digit = stride..stride * axis.size;
        let ranks_per_site = match axis.scope {
            Scope::Chip => 1,
            _ => ranks.per_chip,
        };
        let site_count = ranks.total / ranks_per_site;

        let mut span: Span = smallvec![own_digit.clone()];
        let mut below: Option<Box<Layer>> = None;
        let mut graph = None;
        match &axis.wiring {
            Wiring::Switch { .. } if axis.scope == Scope::Cluster => span[0].start = ranks_per_site,
            Wiring::Spine { .. } => {
                let switch = &inner[last_switched(inner)];
                span = extended(&switch.span, own_digit);
                // Whether a chip forwards depends on the link at the chip, which is the switch's.
                axis.routed = switch.axis.routed;
                below = Some(Box::new(switch.clone()));
            }
            Wiring::Graph { switches, edges } => {
                graph = Some(Arc::new(Graph::new(axis.size, switches.len(), edges)));
            }
            Wiring::Switch { .. } | Wiring::Full | Wiring::Ring | Wiring::Line => {}
        }

        // `links.rs` says how these ids are dealt out.
        let id_count = match (&graph, &axis.wiring) {
            (Some(graph), _) => u64::from(site_count / axis.size) * graph.arc_count(),
            (None, Wiring::Full) => u64::from(site_count) * u64::from(axis.size),
            (None, _) => 2 * u64::from(site_count),
        };
        let first_id = inner.last().map_or(0, |last| last.link_ids.end);
        Layer {
            charges: Charges::new(&axis, below.as_ref().map(|it| &it.charges)),
            axis,
            stride,
            ranks_per_site,
            site_count,
            chips_per_node: ranks.per_node / ranks.per_chip,
            span,
            link_ids: first_id..first_id + id_count,
            below,
            graph,
            slow_factors: vec![],
            has_dead_ports: false,
            down: FxHashSet::default(),
        }
    }

    pub fn coordinate(&self, rank: Rank) -> u32 {
        rank.0 / self.stride % self.axis.size
    }

    /// Returns `rank`, moved along this axis to `coordinate`.
    pub fn moved(&self, rank: Rank, coordinate: u32) -> Rank {
        Rank(rank.0 - self.coordinate(rank) * self.stride + coordinate * self.stride)
    }

    /// Returns the number of ranks in one site.
    pub fn unit(&self) -> u32 {
        self.ranks_per_site
    }

    /// Returns the site that holds `rank`.
    pub fn site(&self, rank: Rank) -> Rank {
        Rank(rank.0 - rank.0 % self.ranks_per_site)
    }

    pub(super) fn sites(&self) -> impl Iterator<Item = Rank> {
        (0..self.site_count).map(|index| self.site_at(index))
    }

    pub(super) fn site_index(&self, site: Rank) -> u32 {
        site.0 / self.ranks_per_site
    }

    pub(super) fn site_at(&self, index: u32) -> Rank {
        Rank(index * self.ranks_per_site)
    }

    /// Whether the sites that this axis joins can differ in their coordinate on `other`.
    pub fn spans(&self, other: &Layer) -> bool {
        let mut runs = self.span.iter();
        runs.any(|digits| digits.contains(&other.stride))
    }

    /// For a spine, returns the switch or spine whose instances it joins.
    pub fn below(&self) -> Option<&Layer> {
        self.below.as_deref()
    }

    /// Returns this layer, and for a spine the spines and the switch on which it stands.
    pub fn and_those_below(&self) -> impl Iterator<Item = &Layer> {
        std::iter::successors(Some(self), |layer| layer.below())
    }

    pub(super) fn graph(&self) -> Option<&Graph> {
        self.graph.as_deref()
    }

    /// Names the instance that `site` is on. The name is the instance's first site, except that
    /// rail k takes the name of the node's chip k.
    pub fn instance(&self, site: Rank) -> Rank {
        let first = self.span.iter().fold(site.0, clear_digits);
        match self.axis.wiring {
            Wiring::Switch { rails: true, .. } => {
                let rail = self.port(site) % self.chips_per_node;
                Rank(first + rail * self.ranks_per_site)
            }
            _ => Rank(first),
        }
    }

    /// Returns all sites of the instance that `site` is on, itself included.
    pub(super) fn sites_of_instance(&self, site: Rank) -> Vec<Rank> {
        let mut sites = vec![site];
        for digits in &self.span {
            let vary = |site: Rank| {
                let first = clear_digits(site.0, digits);
                (first..first + digits.end).step_by(digits.start as usize)
            };
            sites = sites.into_iter().flat_map(vary).map(Rank).collect();
        }
        // The span of a switch with rails covers all its rails.
        let instance = self.instance(site);
        sites.retain(|&other| self.instance(other) == instance);
        sites
    }

    /// Numbers what `site` attaches to on this axis: its own port, one that it shares, or for a
    /// spine the uplink of its switch. The number is below the number of sites.
    pub fn port(&self, site: Rank) -> u32 {
        if let Some(below) = self.below() {
            return self.site_index(below.instance(site));
        }
        let index = self.site_index(site);
        match self.shared_ports() {
            Some(ports) => {
                let chip = index % self.chips_per_node;
                index - chip + self.first_port_of_chip(chip, ports)
            }
            None => index,
        }
    }

    /// Returns the number of ports on a node, if there are too few for each chip to have its own.
    pub(super) fn shared_ports(&self) -> Option<u32> {
        match self.axis.wiring {
            Wiring::Switch {
                ports: Some(ports), ..
            } if ports < self.chips_per_node => Some(ports),
            _ => None,
        }
    }

    /// A node's `ports` are dealt to its chips in order, as evenly as they go.
    pub(super) fn first_port_of_chip(&self, chip: u32, ports: u32) -> u32 {
        (u64::from(chip) * u64::from(ports) / u64::from(self.chips_per_node)) as u32
    }

    /// Returns the fewest hops on this axis between the coordinates of two ranks, were no link
    /// down. On a graph it is only a lower bound: at most 1.
    pub fn distance(&self, a: Rank, b: Rank) -> u32 {
        let apart = self.coordinate(a).abs_diff(self.coordinate(b));
        match self.axis.wiring {
            Wiring::Ring => apart.min(self.axis.size - apart),
            Wiring::Line => apart,
            _ => apart.min(1),
        }
    }

    /// Whether a link joins the last coordinate to the first. A ring of two has only one link, and
    /// so is a line.
    pub(super) fn wraps(&self) -> bool {
        matches!(self.axis.wiring, Wiring::Ring) && self.axis.size > 2
    }
}

/// Returns the index of the layer on which a spine stands, given the layers before that spine.
pub(super) fn last_switched(inner: &[Layer]) -> usize {
    let mut layers = inner.iter();
    let index = layers.rposition(|layer| layer.axis.wiring.is_switched());
    index.expect("a spine was checked to have a switch before it")
}

fn extended(span: &Span, digit: Range<u32>) -> Span {
    let mut span = span.clone();
    match span.last_mut() {
        Some(last) if last.end == digit.start => last.end = digit.end,
        _ => span.push(digit),
    }
    span
}

/// Sets a run of a rank's coordinates to zero.
fn clear_digits(rank: u32, digits: &Range<u32>) -> u32 {
    rank - (rank % digits.end - rank % digits.start)
}
