//! A machine that has been checked, and what it tells about its ranks.

use itertools::Itertools;
use rangemap::RangeSet;

use super::{
    charges::Charges,
    check::{self, ValidationError},
    faults,
    layer::{Layer, RankCounts},
    route::{Link, Route},
    spec::{Fault, Scope, TopologySpec},
    terms::{Generation, Terms},
};
use crate::{Protocol, Rank, units::Latency};

/// A spec that has been checked, with its links laid out and its faults applied.
#[derive(Clone, Debug)]
pub struct Topology {
    name: String,
    startup: Latency,
    launch: Latency,
    nccl: Option<Generation>,
    /// Whether any axis has terms besides its bandwidth and latency.
    has_terms: bool,
    faults: Vec<Fault>,
    layers: Vec<Layer>,
    /// The number of ranks in one chip, node, pod and cluster.
    ranks_per_scope: [u32; 4],
    absent: RangeSet<u32>,
}

impl PartialEq for Topology {
    fn eq(&self, other: &Topology) -> bool {
        self.spec() == other.spec()
    }
}

impl Topology {
    pub fn new(spec: TopologySpec) -> Result<Topology, Vec<ValidationError>> {
        let errors = check::check(&spec);
        if !errors.is_empty() {
            return Err(errors);
        }
        let TopologySpec {
            name,
            startup,
            launch,
            nccl,
            axes,
            faults,
        } = spec;
        let ranks_in = |scope| {
            let inner_axes = axes.iter().filter(|axis| axis.scope <= scope);
            inner_axes.map(|axis| axis.size).product()
        };
        let ranks_per_scope = [Scope::Chip, Scope::Node, Scope::Pod, Scope::Cluster].map(ranks_in);
        let counts = RankCounts {
            per_chip: ranks_in(Scope::Chip),
            per_node: ranks_in(Scope::Node),
            total: ranks_in(Scope::Cluster),
        };
        let mut layers = vec![];
        for axis in axes {
            let mut layer = Layer::new(axis, &layers, counts);
            layer.derive_oversubscription();
            layers.push(layer);
        }
        faults::damage_links(&faults, &mut layers, counts.per_chip)?;
        Ok(Topology {
            name,
            startup,
            launch,
            nccl,
            has_terms: layers.iter().any(|it| it.axis.terms != Terms::default()),
            absent: faults::absent_ranks(&faults),
            faults,
            layers,
            ranks_per_scope,
        })
    }

    pub fn spec(&self) -> TopologySpec {
        TopologySpec {
            name: self.name.clone(),
            startup: self.startup,
            launch: self.launch,
            nccl: self.nccl,
            axes: self.layers.iter().map(|layer| layer.axis.clone()).collect(),
            faults: self.faults.clone(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the seconds that every call takes before anything moves.
    pub fn startup(&self) -> f64 {
        self.startup.seconds()
    }

    /// Returns the seconds that the host needs to launch a call. No call takes less.
    pub fn launch(&self) -> f64 {
        self.launch.seconds()
    }

    /// Returns the generation of the GPUs, if NCCL runs on this machine.
    pub fn nccl(&self) -> Option<Generation> {
        self.nccl
    }

    /// Whether some axis offers the protocol.
    pub fn offers(&self, protocol: Protocol) -> bool {
        protocol == Protocol::Simple || self.layers.iter().any(|it| it.charges.offers(protocol))
    }

    #[inline]
    pub fn charges_of_route(&self, route: &Route) -> Charges {
        if !self.has_terms {
            return self.layers[0].charges;
        }
        let axes = route.legs.iter().map(|leg| self.axis_of(leg.link));
        let charges = axes.dedup().map(|axis| self.layers[axis].charges);
        charges.reduce(Charges::worst).expect("a route has a leg")
    }

    /// Returns the part of a link's bandwidth that a protocol reaches.
    pub fn efficiency(&self, link: Link, protocol: Protocol) -> f64 {
        self.layers[self.axis_of(link)].charges.efficiency[protocol]
    }

    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }

    /// Returns one layer for each axis, from the innermost to the outermost.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// Returns the number of ranks, absent ones included.
    pub fn ranks(&self) -> u32 {
        self.width(Scope::Cluster)
    }

    /// Returns the number of ranks in one chip, node, pod or cluster.
    pub fn width(&self, scope: Scope) -> u32 {
        self.ranks_per_scope[scope as usize]
    }

    /// Returns the number of the chip, node or pod that holds `rank`.
    pub fn container(&self, scope: Scope, rank: Rank) -> u32 {
        rank.0 / self.width(scope)
    }

    /// Returns the innermost scope that holds both ranks.
    pub fn common_scope(&self, a: Rank, b: Rank) -> Scope {
        for scope in [Scope::Chip, Scope::Node, Scope::Pod] {
            let ranks = self.width(scope);
            // Every transfer comes through here, and the first test saves most of them a division.
            if a.0.abs_diff(b.0) < ranks && a.0 / ranks == b.0 / ranks {
                return scope;
            }
        }
        Scope::Cluster
    }

    /// Returns the first rank of the chip that holds `rank`.
    pub fn chip(&self, rank: Rank) -> Rank {
        match self.width(Scope::Chip) {
            1 => rank,
            ranks => Rank(rank.0 - rank.0 % ranks),
        }
    }

    pub fn is_absent(&self, rank: Rank) -> bool {
        self.absent.contains(&rank.0)
    }

    /// Returns the innermost switch or spine on which the port of `rank` is down.
    pub fn layer_with_dead_port(&self, rank: Rank) -> Option<&Layer> {
        let mut layers = self.layers.iter();
        layers.find(|layer| layer.has_dead_ports && layer.is_port_dead(layer.site(rank)))
    }

    /// Returns the ranks that are not absent, in rising order.
    pub fn present(&self) -> Vec<Rank> {
        let all = 0..self.ranks();
        self.absent.gaps(&all).flatten().map(Rank).collect()
    }

    /// Returns the index of the axis that `link` belongs to.
    pub fn axis_of(&self, link: Link) -> usize {
        self.layers
            .partition_point(|layer| layer.link_ids.end <= link.0)
    }

    /// Returns the layers that can carry a transfer which stays within `scope`. The layers of
    /// `chip` carry nothing that leaves a chip, because all its ranks share its outside links.
    pub(super) fn layers_within(&self, scope: Scope) -> &[Layer] {
        let end_of = |scope| {
            self.layers
                .partition_point(|layer| layer.axis.scope <= scope)
        };
        let axes = match scope {
            Scope::Chip => 0..end_of(Scope::Chip),
            _ => end_of(Scope::Chip)..end_of(scope),
        };
        &self.layers[axes]
    }
}
