//! Sorts sites into *regions*, within which forwarding over two-way links reaches every site.
//!
//! These are the connected components of the routed links, found with a union-find structure. They
//! answer most questions of reachability without a search.

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::{forwarding::routed, graph::Graph, layer::Layer, spec::Wiring};
use crate::Rank;

pub(super) struct Regions {
    /// This is indexed by the site's rank.
    labels: Vec<u32>,
    /// If so, there may also be routes from one region to another.
    pub has_one_way_links: bool,
}

impl Regions {
    pub fn new(layers: &[Layer], ranks: u32) -> Regions {
        let mut sets = UnionFind::<u32>::new(ranks as usize);
        for layer in routed(layers) {
            match layer.graph() {
                Some(graph) => join_over_graph(&mut sets, layer, graph),
                None if layer.has_detached_sites() => join_attached_sites(&mut sets, layer),
                None => join_over_regular_axis(&mut sets, layer),
            }
        }
        let mut graphs = routed(layers).filter_map(Layer::graph);
        Regions {
            labels: sets.into_labeling(),
            has_one_way_links: graphs.any(Graph::has_one_way_arcs),
        }
    }

    /// Two sites have the same label exactly if they are in the same region.
    pub fn label(&self, site: Rank) -> u32 {
        self.labels[site.0 as usize]
    }
}

/// The site that names a switch may itself be cut off, so the first attached one stands for it.
fn join_attached_sites(sets: &mut UnionFind<u32>, layer: &Layer) {
    let mut first_sites = FxHashMap::default();
    for site in layer.sites().filter(|&site| layer.is_attached(site)) {
        let first = *first_sites.entry(layer.instance(site)).or_insert(site);
        sets.union(site.0, first.0);
    }
}

fn join_over_regular_axis(sets: &mut UnionFind<u32>, layer: &Layer) {
    // To split a full axis of n sites, at least n - 1 of its links must be down.
    let is_full = layer.axis.wiring == Wiring::Full;
    let survives_faults = is_full && layer.down.len() + 1 < layer.axis.size as usize;
    let are_instances_whole = layer.down.is_empty() || survives_faults;
    for site in layer.sites() {
        if are_instances_whole {
            sets.union(site.0, layer.instance(site).0);
            continue;
        }
        for next in layer.neighbours(site) {
            if !layer.is_down(site, next) {
                sets.union(site.0, next.0);
            }
        }
    }
}

fn join_over_graph(sets: &mut UnionFind<u32>, layer: &Layer, graph: &Graph) {
    for instance in layer.sites().filter(|&site| layer.instance(site) == site) {
        // Each instance has switches of its own.
        let switches: Vec<u32> = (0..graph.switch_count()).map(|_| sets.new_set()).collect();
        let set_of = |vertex: u32| match vertex.checked_sub(layer.axis.size) {
            Some(switch) => switches[switch as usize],
            None => layer.moved(instance, vertex).0,
        };
        for (a, b) in graph.two_way_pairs() {
            if layer.graph_link(instance, a, b).is_some() {
                sets.union(set_of(a), set_of(b));
            }
        }
    }
}
