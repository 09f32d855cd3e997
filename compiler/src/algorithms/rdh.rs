//! Recursive halving and doubling, which is Rabenseifner's algorithm (Thakur et al., 2005).
//!
//! ```text
//! step 1   0 ↔ 1   2 ↔ 3   half         Partners' ids differ in one bit, and each keeps half of
//! step 2   0 ↔ 2   1 ↔ 3   a quarter    what is left. Doubling takes the same bits backwards.
//! ```
//!
//! Each half takes log2 p steps, and each rank sends (p − 1)S/p in it, as in a ring. Inner axes give
//! the low bits, so the largest exchanges stay on the chip. Ids follow the wiring, so that partners
//! are neighbours where they can be. If p is not a power of two, [`Circulant`] serves instead.

use itertools::Itertools;
use kanga_ir::{
    ChunkSet, Kind, Order, Rank,
    topology::{Layer, Wiring},
};

use super::{
    circulant::Circulant,
    hub::Hub,
    spec::{
        Composition, Construction, FixedOrder, MeshRole, Metaring, Need, NeuronLabels, PhaseRole,
        Pipelining, SHARDED, Spec, TreeOrder, sources_from_peers,
    },
};
use crate::{
    Limit, Rdh,
    compose::{Composer, Emit, ScatterGather, Steps, Task, chunks_to_share},
    machine::{Machine, positions_by_rank},
};

pub const INTRA_SPEC: Spec = Spec {
    collectives: SHARDED,
    needs: &[Need::OneNode, Need::Routes],
    size_limits: &[Limit::RdhMin, Limit::RdhMax],
    is_off_by_default: false,
    mesh_role: MeshRole::ReliesOnMesh,
    fixed_order: FixedOrder::OnlyAsHub,
    tree_order: TreeOrder::Yes,
    pipelining: Pipelining::Never,
    neuron: NeuronLabels::mesh(5),
    construction: CONSTRUCTION,
};

pub const INTER_SPEC: Spec = Spec {
    collectives: SHARDED,
    needs: &[Need::SeveralNodes, Need::OneRankPerNode, Need::SeveralPods],
    size_limits: &[Limit::RdhMax],
    is_off_by_default: false,
    mesh_role: MeshRole::Unrelated,
    fixed_order: FixedOrder::OnlyAsHub,
    tree_order: TreeOrder::Yes,
    pipelining: Pipelining::Never,
    neuron: NeuronLabels::ring(7, Metaring::Rdh),
    construction: CONSTRUCTION,
};

const CONSTRUCTION: Construction = Construction::Composed(Composition {
    fit: |machine, members, options| match options.rdh {
        Rdh::Halving if members.len().is_power_of_two() => {
            Box::new(Halving::new(machine, members, options.order))
        }
        Rdh::Halving => Box::new(Circulant::new(members)),
        Rdh::Hub => Box::new(Hub::new(machine, members)),
    },
    fewest_sources: |shape, kind, rdh| match rdh {
        Rdh::Halving => sources_from_peers(shape, kind, shape.ranks.ilog2() as usize),
        Rdh::Hub => shape.ranks as f64,
    },
    other_channels: |_| None,
    phase: Some(PhaseRole::ScatterOrGather),
});

/// On a graph with more sites than this, no hypercube is looked for.
const MAX_EMBEDDED_SITES: usize = 256;
/// The search for a hypercube tries this many vertices in all.
const EMBEDDING_BUDGET: usize = 100_000;

struct Halving {
    /// The member that has each id.
    members: Vec<usize>,
}

impl Composer for Halving {
    fn chunks(&self, kind: Kind) -> usize {
        chunks_to_share(kind, self.members.len())
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        self.scatter_then_gather(task, out);
    }
}

impl ScatterGather for Halving {
    /// An all-reduce deals its chunks by reversed id, so that each half that a rank keeps is one range.
    fn shares(&self, task: &Task) -> Vec<ChunkSet> {
        let reversed = |id: usize| id.reverse_bits() >> (usize::BITS as usize - self.bits());
        let ids = 0..self.members.len();
        task.shares_dealt_to(ids.map(|id| self.members[reversed(id)]))
    }

    fn scatter(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps) -> usize {
        for (bit, kept) in self.kept_chunks(shares).iter().enumerate() {
            let is_last = bit + 1 == self.bits();
            out.fill_in_turns(bit, shares.len(), |id, step| {
                let member = self.members[id];
                let partner = self.members[id ^ (1 << bit)];
                let sources = [member, partner].map(|it| task.partial_sum(it, bit > 0));
                let to = task.sum_into(member, is_last);
                step.fold(&kept[id % kept.len()], to, sources);
            });
        }
        self.bits()
    }

    fn gather(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps, first: usize) {
        for (bit, kept) in self.kept_chunks(shares).iter().enumerate().rev() {
            let turn = self.bits() - 1 - bit;
            out.fill_in_turns(first + turn, shares.len(), |id, step| {
                let to = task.output(self.members[id]);
                for holder in [id, id ^ (1 << bit)] {
                    let from = task.held(self.members[holder], turn == 0);
                    step.copy(&kept[holder % kept.len()], to, from);
                }
            });
        }
    }
}

impl Halving {
    fn new(machine: &Machine, ranks: &[Rank], order: Order) -> Halving {
        if order == Order::Tree {
            let members = (0..ranks.len()).collect();
            return Halving { members };
        }
        let sorted = positions_by_rank(ranks);
        let mut axes = vec![];
        for layer in machine.topology.layers() {
            let coordinates = ranks.iter().map(|&rank| layer.coordinate(rank));
            axes.push((layer, coordinates.sorted().dedup().collect_vec()));
        }
        let box_size: usize = axes.iter().map(|(_, taken)| taken.len()).product();
        if box_size != ranks.len() {
            return Halving { members: sorted };
        }

        // The group is a box, so each axis gives its own bits of the id.
        let mut places = vec![0];
        for (layer, coordinates) in axes {
            let inner_places = std::mem::take(&mut places);
            for index in order_on_axis(layer, ranks[0], &coordinates) {
                let first = index * inner_places.len();
                places.extend(inner_places.iter().map(|inner| first + inner));
            }
        }
        let members = places.into_iter().map(|place| sorted[place]).collect();
        Halving { members }
    }

    fn bits(&self) -> usize {
        self.members.len().ilog2() as usize
    }

    /// Returns, for each bit, the chunks that a rank keeps in that step. They depend only on the bits
    /// of its id up to that one, which are the index.
    fn kept_chunks(&self, shares: &[ChunkSet]) -> Vec<Vec<ChunkSet>> {
        let own_shares = self.members.iter().map(|&member| shares[member].clone());
        let mut kept = vec![own_shares.collect_vec()];
        for _ in 1..self.bits() {
            let later = &kept[kept.len() - 1];
            let (low, high) = later.split_at(later.len() / 2);
            let pairs = low.iter().zip(high);
            kept.push(pairs.map(|(a, b)| ChunkSet::union([a, b])).collect());
        }
        kept.reverse();
        kept
    }
}

/// Returns, for each id on one axis, the index into `coordinates` of the site that has it.
fn order_on_axis(layer: &Layer, rank: Rank, coordinates: &[u32]) -> Vec<usize> {
    let count = coordinates.len();
    let mut order = (0..count).collect_vec();
    match layer.axis.wiring {
        Wiring::Ring => {
            // In a Gray code, neighbours on the ring differ in one bit.
            for index in 0..count {
                order[index ^ (index >> 1)] = index;
            }
        }
        Wiring::Graph { .. } if count <= MAX_EMBEDDED_SITES => {
            let site = |index: usize| layer.moved(layer.site(rank), coordinates[index]);
            let has_hop = |from, to| layer.hop(site(from), site(to)).is_some();
            let are_linked = |a, b| has_hop(a, b) && has_hop(b, a);
            let mut cube = vec![0];
            let mut budget = EMBEDDING_BUDGET;
            if embed_hypercube(&mut cube, count, &are_linked, &mut budget) {
                order = cube;
            }
        }
        _ => {}
    }
    order
}

/// Extends `cube` by backtracking to all `size` vertices, such that ids which differ in one bit are
/// linked. Returns whether that succeeded within the budget.
fn embed_hypercube(
    cube: &mut Vec<usize>,
    size: usize,
    are_linked: &impl Fn(usize, usize) -> bool,
    budget: &mut usize,
) -> bool {
    let id = cube.len();
    if id == size {
        return true;
    }
    let partners = (0..=id.ilog2()).map(|bit| id ^ (1 << bit));
    let placed_partners = partners.filter(|&partner| partner < id).collect_vec();
    for vertex in 0..size {
        *budget = budget.saturating_sub(1);
        if *budget == 0 {
            return false;
        }
        let is_linked_to = |&partner: &usize| are_linked(cube[partner], vertex);
        if cube.contains(&vertex) || !placed_partners.iter().all(is_linked_to) {
            continue;
        }
        cube.push(vertex);
        if embed_hypercube(cube, size, are_linked, budget) {
            return true;
        }
        cube.pop();
    }
    false
}
