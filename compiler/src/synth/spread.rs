//! Spreads chunks to all members, greedily and step by step.
//!
//! In a step, each link may carry a whole number of chunks. Edges into a region go first, with chunks
//! that the whole region lacks. Then the members take turns. Each asks for the chunk that is rarest
//! around it, as BitTorrent does, and matches its chunks to its edges by augmenting paths.

use std::{cmp::Reverse, collections::BinaryHeap, mem};

use fastrand::Rng;
use fixedbitset::FixedBitSet;
use itertools::Itertools;
use kanga_ir::{ByProtocol, cost::Cost};

use super::{
    attempt::SpreadAttempt,
    graph::{Graph, Leg},
};

/// In a larger group, counting a chunk's copies among the neighbours costs more than it gains.
const COUNTS_NEIGHBOURS_UP_TO: usize = 256;

pub struct Spread {
    pub steps: Vec<Vec<Delivery>>,
    /// The size that it is for is that of one chunk.
    pub cost: ByProtocol<Cost>,
}

#[derive(Clone, Copy)]
pub struct Delivery {
    pub from: u32,
    pub to: u32,
    pub chunk: u32,
}

/// Chunk i starts at `origins[i]`. Returns `None` if the attempt leaves out a link that is needed.
pub fn spread(graph: &Graph, origins: &[usize], attempt: &SpreadAttempt) -> Option<Spread> {
    let mut state = State::new(graph, origins, attempt.seed);
    let mut rng = Rng::with_seed(attempt.seed.into());
    let mut order = (0..graph.members()).collect_vec();
    let has_wasteful_edges = graph.edges.iter().any(|edge| edge.is_wasteful);
    let mut missing = origins.len() * (graph.members() - 1);
    let mut steps = vec![];
    let mut cost = ByProtocol::<Cost>::default();
    while missing > 0 {
        state.budgets = attempt.budgets(&graph.bandwidths, steps.len());
        // Members that share a link must not always come to it in the same order.
        rng.shuffle(&mut order);
        state.fill_step(&order, false);
        if has_wasteful_edges {
            state.fill_step(&order, true);
        }
        let cost_of_step = state.cost_of_step();
        cost = ByProtocol::from_fn(|protocol| cost[protocol] + cost_of_step[protocol]);
        let step = state.finish_step();
        if step.is_empty() {
            return None;
        }
        missing -= step.len();
        steps.push(step);
    }
    Some(Spread { steps, cost })
}

/// It orders chunks from the most urgent on. The chunk's number is in the low bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Urgency(Reverse<u64>);

impl Urgency {
    const CHUNK_BITS: u32 = 24;

    /// The fewest copies nearby count first, then the fewest in all, and then the 16-bit `hash`.
    fn new(copies_nearby: u8, copies: u32, hash: u32, chunk: usize) -> Urgency {
        let rarity = u64::from(copies_nearby) << 16 | u64::from(copies);
        let order = rarity << 16 | u64::from(hash);
        Urgency(Reverse(order << Urgency::CHUNK_BITS | chunk as u64))
    }

    fn chunk(self) -> u32 {
        self.0.0 as u32 & ((1 << Urgency::CHUNK_BITS) - 1)
    }
}

type Queue = BinaryHeap<Urgency>;

/// An edge that the search for an augmenting path has come to.
struct Visit {
    edge: usize,
    /// Unless it offers the new chunk itself, it could take over one chunk of an earlier visit.
    takes_over: Option<Takeover>,
}

#[derive(Clone, Copy)]
struct Takeover {
    visit: usize,
    /// This is the chunk's place among those that the earlier edge carries.
    place: usize,
}

struct State<'a> {
    graph: &'a Graph,
    seed: u32,
    /// These are the chunks that each member has before this step.
    has: Vec<FixedBitSet>,
    /// These are the chunks that each member, and each region, has after it.
    will_have: Vec<FixedBitSet>,
    region_will_have: Vec<FixedBitSet>,
    regions_of_member: Vec<Vec<usize>>,
    /// This says how many members have each chunk.
    copies: Vec<u32>,
    /// For each member, this says how many of its senders have each chunk. A large group has zeros.
    copies_nearby: Vec<Vec<u8>>,
    /// These are the members whose counts a member's chunks go into.
    counting_receivers: Vec<Vec<usize>>,
    /// These say how many chunks each link may carry in this step, and how many it does.
    budgets: Vec<f64>,
    loads: Vec<f64>,
    /// These are the chunks that each edge carries in this step.
    carried: Vec<Vec<u32>>,
    /// Whether it is known that no room can be made on an edge.
    is_closed: Vec<bool>,
    /// Wasteful edges get only the room that the others leave.
    allows_waste: bool,
}

impl<'a> State<'a> {
    fn new(graph: &'a Graph, origins: &[usize], seed: u32) -> State<'a> {
        let empty_sets = |count| vec![FixedBitSet::with_capacity(origins.len()); count];
        let mut regions_of_member = vec![vec![]; graph.members()];
        for (number, region) in graph.regions.iter().enumerate() {
            for &member in region {
                regions_of_member[member].push(number);
            }
        }
        let mut counting_receivers = vec![vec![]; graph.members()];
        if graph.members() <= COUNTS_NEIGHBOURS_UP_TO {
            for edge in &graph.edges {
                counting_receivers[edge.from].push(edge.to);
            }
        }
        let mut state = State {
            graph,
            seed,
            has: empty_sets(graph.members()),
            will_have: empty_sets(graph.members()),
            region_will_have: empty_sets(graph.regions.len()),
            regions_of_member,
            copies: vec![0; origins.len()],
            copies_nearby: vec![vec![0; origins.len()]; graph.members()],
            counting_receivers,
            budgets: vec![],
            loads: vec![0.0; graph.bandwidths.len()],
            carried: vec![vec![]; graph.edges.len()],
            is_closed: vec![false; graph.edges.len()],
            allows_waste: false,
        };
        for (chunk, &origin) in origins.iter().enumerate() {
            state.promise(origin, chunk as u32);
            state.deliver(origin, chunk);
        }
        state
    }

    fn fill_step(&mut self, order: &[usize], allows_waste: bool) {
        self.allows_waste = allows_waste;
        self.enter_regions(order);
        self.take_turns(order);
    }

    fn cost_of_step(&self) -> ByProtocol<Cost> {
        let edges = self
            .graph
            .edges
            .iter()
            .zip(self.carried.iter().map(Vec::len));
        self.graph
            .cost_of_step(edges.filter(|&(_, chunks)| chunks > 0))
    }

    fn finish_step(&mut self) -> Vec<Delivery> {
        let mut step = vec![];
        for (edge, chunks) in self.graph.edges.iter().zip(&mut self.carried) {
            for chunk in chunks.drain(..) {
                step.push(Delivery {
                    from: edge.from as u32,
                    to: edge.to as u32,
                    chunk,
                });
            }
        }
        for delivery in &step {
            self.deliver(delivery.to as usize, delivery.chunk as usize);
        }
        self.loads.fill(0.0);
        step
    }

    fn deliver(&mut self, member: usize, chunk: usize) {
        self.has[member].insert(chunk);
        self.copies[chunk] += 1;
        for &receiver in &self.counting_receivers[member] {
            self.copies_nearby[receiver][chunk] += 1;
        }
    }

    fn enter_regions(&mut self, order: &[usize]) {
        let graph = self.graph;
        let entrances = |&member: &usize| {
            let edges = graph.incoming[member].clone();
            edges
                .filter(|&it| graph.edges[it].entered_region.is_some())
                .enumerate()
        };
        // Each member's nearest sender goes first. On a switch, all then send the same distance, and
        // none collide.
        let edges = order
            .iter()
            .flat_map(entrances)
            .sorted_by_key(|&(nearness, _)| nearness);
        let mut open = edges.map(|(_, edge)| (edge, None)).collect_vec();
        while !open.is_empty() {
            open.retain_mut(|(edge, queue)| {
                self.has_room(*edge) && self.enter_region(*edge, queue)
            });
        }
    }

    /// Sends one chunk that the region lacks over `edge`, if its sender has one.
    fn enter_region(&mut self, index: usize, queue: &mut Option<Queue>) -> bool {
        let edge = &self.graph.edges[index];
        let region = edge.entered_region.expect("it is an entrance");
        let inside = &self.region_will_have[region];
        let queue = queue.get_or_insert_with(|| {
            let lacking = self.has[edge.from].difference(inside);
            lacking
                .map(|chunk| self.urgency(edge.to, chunk, 0))
                .collect()
        });
        while let Some(chunk) = queue.pop().map(Urgency::chunk) {
            if !inside.contains(chunk as usize) {
                self.carry(index, chunk);
                self.promise(edge.to, chunk);
                return true;
            }
        }
        false
    }

    fn take_turns(&mut self, order: &[usize]) {
        for edge in 0..self.is_closed.len() {
            self.is_closed[edge] = !self.has_room(edge);
        }
        let with_queue = |&member: &usize| (member, self.wanted_chunks(member));
        let mut turns = order.iter().map(with_queue).collect_vec();
        while !turns.is_empty() {
            turns.retain_mut(|(member, queue)| self.take_one(*member, queue));
        }
    }

    fn wanted_chunks(&self, member: usize) -> Queue {
        let offered = self.offered_chunks(member);
        let copies_nearby = &self.copies_nearby[member];
        let mut urgencies = Vec::with_capacity(offered.count_ones(..));
        for chunk in offered.ones() {
            urgencies.push(self.urgency(member, chunk, copies_nearby[chunk]));
        }
        Queue::from(urgencies)
    }

    /// Returns the chunks that `member` lacks and that its open edges offer.
    fn offered_chunks(&self, member: usize) -> FixedBitSet {
        let mut offered = FixedBitSet::with_capacity(self.copies.len());
        for edge in self.graph.incoming[member].clone() {
            if !self.is_closed[edge] {
                offered.union_with(&self.has[self.graph.edges[edge].from]);
            }
        }
        offered.difference_with(&self.will_have[member]);
        offered
    }

    /// A hash breaks ties, so that neighbours do not all want the same chunk.
    fn urgency(&self, member: usize, chunk: usize, copies_nearby: u8) -> Urgency {
        let key = chunk as u32 ^ (member as u32) << 20 ^ self.seed.wrapping_mul(0x85eb_ca6b);
        let mixed = key.wrapping_mul(0x9e37_79b9);
        let hash = (mixed ^ mixed >> 15).wrapping_mul(0x2c1b_3c6d) >> 16;
        Urgency::new(copies_nearby, self.copies[chunk], hash, chunk)
    }

    /// Returns whether the member got one more chunk.
    fn take_one(&mut self, member: usize, queue: &mut Queue) -> bool {
        while self.graph.incoming[member]
            .clone()
            .any(|edge| self.has_room(edge))
            && let Some(chunk) = queue.pop().map(Urgency::chunk)
        {
            if self.place_directly(member, chunk) || self.place_by_augmenting(member, chunk) {
                self.promise(member, chunk);
                return true;
            }
            let offered = self.offered_chunks(member);
            queue.retain(|urgency| offered.contains(urgency.chunk() as usize));
        }
        false
    }

    /// Puts the chunk on the least loaded edge that offers it and has room.
    fn place_directly(&mut self, member: usize, chunk: u32) -> bool {
        let graph = self.graph;
        let seconds = |leg: &Leg| (self.loads[leg.link] + leg.share) / graph.bandwidths[leg.link];
        let load = |&edge: &usize| graph.edges[edge].legs.iter().map(seconds).sum::<f64>();
        let edges = graph.incoming[member].clone();
        let edges = edges.filter(|&edge| self.offers(edge, chunk) && self.has_room(edge));
        let Some(edge) = edges.min_by(|a, b| load(a).total_cmp(&load(b))) else {
            return false;
        };
        self.carry(edge, chunk);
        true
    }

    /// Makes room for the chunk by moving the member's earlier chunks to other edges. If that cannot
    /// be done, the edges that were tried are closed.
    fn place_by_augmenting(&mut self, member: usize, chunk: u32) -> bool {
        let edges = self.graph.incoming[member].clone();
        let mut visits = vec![];
        for edge in edges.clone() {
            if !self.is_closed[edge] && self.offers(edge, chunk) {
                let takes_over = None;
                visits.push(Visit { edge, takes_over });
            }
        }

        let mut current = 0;
        while let Some(&Visit { edge, .. }) = visits.get(current) {
            if self.has_room(edge) {
                self.augment(&visits, current, chunk);
                return true;
            }
            for other in edges.clone() {
                if !self.is_closed[other]
                    && visits.iter().all(|visit| visit.edge != other)
                    && let Some(place) = self.carried[edge]
                        .iter()
                        .position(|&it| self.offers(other, it))
                {
                    let visit = current;
                    visits.push(Visit {
                        edge: other,
                        takes_over: Some(Takeover { visit, place }),
                    });
                }
            }
            current += 1;
        }
        for visit in visits {
            self.is_closed[visit.edge] = true;
        }
        false
    }

    /// The edge of the `last` visit has room. Each edge on the way back takes over a chunk from the
    /// one before it, and the first gets the new `chunk`.
    fn augment(&mut self, visits: &[Visit], last: usize, chunk: u32) {
        let mut visit = &visits[last];
        let mut free_place = self.carried[visit.edge].len();
        self.carry(visit.edge, chunk);
        while let Some(takeover) = visit.takes_over {
            let earlier = &visits[takeover.visit];
            let moved = mem::replace(&mut self.carried[earlier.edge][takeover.place], chunk);
            self.carried[visit.edge][free_place] = moved;
            visit = earlier;
            free_place = takeover.place;
        }
    }

    fn has_room(&self, edge: usize) -> bool {
        let edge = &self.graph.edges[edge];
        let fits = |leg: &Leg| self.loads[leg.link] + leg.share <= self.budgets[leg.link] + 1e-9;
        (self.allows_waste || !edge.is_wasteful) && edge.legs.iter().all(fits)
    }

    fn offers(&self, edge: usize, chunk: u32) -> bool {
        self.has[self.graph.edges[edge].from].contains(chunk as usize)
    }

    fn carry(&mut self, edge: usize, chunk: u32) {
        self.carried[edge].push(chunk);
        for leg in &self.graph.edges[edge].legs {
            self.loads[leg.link] += leg.share;
        }
    }

    fn promise(&mut self, member: usize, chunk: u32) {
        self.will_have[member].insert(chunk as usize);
        for &region in &self.regions_of_member[member] {
            self.region_will_have[region].insert(chunk as usize);
        }
    }
}
