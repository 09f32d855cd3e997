//! Decides where each fault of a topology is marked.
//!
//! A fault is named by its index in [`Topology::faults`].

use std::ops::Range;

use itertools::Itertools;
use kanga_ir::{
    Rank, Topology,
    topology::{Fault, Layer, Wiring},
};
use rustc_hash::FxHashMap;

use super::links::DirectedLink;

/// The faults that are marked on the wires of one axis.
pub struct WireFaults<'a> {
    layer: &'a Layer,
    /// The key has the two sites in rising order.
    down: FxHashMap<[Rank; 2], usize>,
    /// For each site, this is the fault that slows it most, since that one alone takes effect.
    slow: FxHashMap<Rank, Slowdown>,
}

#[derive(Clone, Copy)]
struct Slowdown {
    fault: usize,
    factor: f64,
}

impl<'a> WireFaults<'a> {
    pub fn new(topology: &Topology, layer: &'a Layer) -> WireFaults<'a> {
        let mut down = FxHashMap::default();
        let mut slow = FxHashMap::default();
        for (index, fault) in topology.faults().iter().enumerate() {
            match *fault {
                Fault::Down { between } => {
                    let [a, b] = between.map(|rank| layer.site(rank));
                    down.insert([a.min(b), a.max(b)], index);
                }
                Fault::Slow {
                    first,
                    last,
                    ref axis,
                    factor,
                } if *axis == layer.axis.name && !marks_tiles(layer) => {
                    let slowdown = Slowdown {
                        fault: index,
                        factor,
                    };
                    for rank in first.0..=last.0 {
                        let worst = slow.entry(layer.site(Rank(rank))).or_insert(slowdown);
                        if factor < worst.factor {
                            *worst = slowdown;
                        }
                    }
                }
                Fault::Slow { .. } | Fault::PortDown { .. } | Fault::Absent { .. } => {}
            }
        }
        WireFaults { layer, down, slow }
    }

    pub fn of_link(&self, link: &DirectedLink) -> Vec<usize> {
        let sites = || link.sites(self.layer);
        let slowdowns = sites().filter_map(|site| self.slow.get(&site));
        let mut faults = slowdowns.map(|slowdown| slowdown.fault).collect_vec();
        if link.link.is_none()
            && let Some(ends) = sites().sorted().collect_array()
        {
            faults.extend(self.down.get(&ends));
        }
        faults
    }
}

/// Returns the faults that make some of these ranks absent.
pub fn absences(topology: &Topology, ranks: &Range<u32>) -> Vec<usize> {
    let is_absence = |fault: &Fault| match fault {
        Fault::Absent { first, last } => overlaps(ranks, *first, *last),
        Fault::Down { .. } | Fault::PortDown { .. } | Fault::Slow { .. } => false,
    };
    topology.faults().iter().positions(is_absence).collect()
}

/// Returns the faults that slow or kill a port of these ranks, and that are marked on their tile.
pub fn slow_ports(topology: &Topology, ranks: &Range<u32>) -> Vec<usize> {
    let is_slow_port = |fault: &Fault| match fault {
        Fault::Slow {
            first, last, axis, ..
        } => overlaps(ranks, *first, *last) && layer_named(topology, axis).is_some_and(marks_tiles),
        Fault::PortDown { first, last, .. } => overlaps(ranks, *first, *last),
        Fault::Down { .. } | Fault::Absent { .. } => false,
    };
    topology.faults().iter().positions(is_slow_port).collect()
}

pub fn layer_named<'a>(topology: &'a Topology, axis: &str) -> Option<&'a Layer> {
    topology
        .layers()
        .iter()
        .find(|layer| layer.axis.name == axis)
}

/// Says whether a slow port of this axis is marked on its rank's tile, and not on its wire.
///
/// Where a switch joins whole nodes, a port's wire starts at the node's frame. A mark there would
/// seem to belong to whichever rank happens to be drawn next to it.
fn marks_tiles(layer: &Layer) -> bool {
    let cell_has_several_sites = layer.stride > layer.unit();
    matches!(layer.axis.wiring, Wiring::Switch { .. }) && cell_has_several_sites
}

fn overlaps(ranks: &Range<u32>, first: Rank, last: Rank) -> bool {
    first.0 < ranks.end && ranks.start <= last.0
}
