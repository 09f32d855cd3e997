//! Recursive halving and doubling for a number of ranks that is not a power of two (Träff, 2024).
//!
//! ```text
//! p = 5    step 1   rank r takes 2 shares from rank r − 3     A rank holds partial sums of the shares
//!          step 2   rank r takes 1 share  from rank r − 2     from its own on, round the circle. Each
//!          step 3   rank r takes 1 share  from rank r − 1     step gives the far half of those away.
//! ```
//!
//! Each half takes ⌈log2 p⌉ steps, and each rank sends (p − 1)S/p in it. Doubling takes the same steps
//! backwards. These sums are not pairwise, so under the tree order [`binary_blocks`] does the halving.

use itertools::Itertools;
use kanga_ir::{ChunkSet, Kind, Order, Rank};

use super::binary_blocks;
use crate::{
    compose::{Composer, Emit, ScatterGather, Steps, Task, chunks_to_share},
    machine::positions_by_rank,
};

pub struct Circulant {
    /// The member at each place of the circle.
    members: Vec<usize>,
}

/// In one step of halving, a rank takes `count` shares from the one that is `distance` before it.
#[derive(Clone, Copy)]
struct Round {
    distance: usize,
    count: usize,
}

impl Circulant {
    pub fn new(ranks: &[Rank]) -> Circulant {
        Circulant {
            members: positions_by_rank(ranks),
        }
    }

    fn rounds(&self) -> Vec<Round> {
        let mut rounds = vec![];
        let mut held = self.members.len();
        while held > 1 {
            let distance = held.div_ceil(2);
            let count = held - distance;
            rounds.push(Round { distance, count });
            held = distance;
        }
        rounds
    }

    fn member(&self, place: usize) -> usize {
        self.members[place % self.members.len()]
    }

    fn windows(&self, shares: &[ChunkSet]) -> Windows {
        Windows::new(self.members.iter().map(|&it| shares[it].clone()).collect())
    }
}

impl Composer for Circulant {
    fn chunks(&self, kind: Kind) -> usize {
        chunks_to_share(kind, self.members.len())
    }

    fn has_nested_sets(&self) -> bool {
        false
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        self.scatter_then_gather(task, out);
    }
}

impl ScatterGather for Circulant {
    fn shares(&self, task: &Task) -> Vec<ChunkSet> {
        task.shares_dealt_to(self.members.iter().copied())
    }

    fn scatter(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps) -> usize {
        if task.order == Order::Tree {
            return binary_blocks::scatter(task, shares, out);
        }
        let p = self.members.len();
        let windows = self.windows(shares);
        let rounds = self.rounds();
        for (index, &Round { distance, count }) in rounds.iter().enumerate() {
            // With an odd p, the first step leaves one share alone. It is the last that the second takes.
            let untouched = usize::from(index == 1 && p % 2 == 1);
            let summed = count - untouched;
            out.fill_in_turns(index, p, |place, step| {
                let member = self.member(place);
                let sender = self.member(place + p - distance);
                let own = task.partial_sum(member, index > 0);
                let to = task.sum_into(member, index + 1 == rounds.len());
                let arrival = task.partial_sum(sender, index > 0);
                step.fold(&windows.get(place, summed), to, [own, arrival]);
                let chunks = windows.get(place + summed, untouched);
                step.fold(&chunks, to, [own, task.input(sender)]);
            });
        }
        rounds.len()
    }

    fn gather(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps, first: usize) {
        let windows = self.windows(shares);
        for (turn, &Round { distance, count }) in self.rounds().iter().rev().enumerate() {
            out.fill_in_turns(first + turn, self.members.len(), |place, step| {
                let member = self.member(place);
                if turn == 0 {
                    step.copy(&shares[member], task.output(member), task.input(member));
                }
                let from = task.held(self.member(place + distance), turn == 0);
                let chunks = windows.get(place + distance, count);
                step.copy(&chunks, task.output(member), from);
            });
        }
    }
}

/// Unites shares that follow each other round the circle. It is a sparse table: row k has the union of
/// 2^k shares from each place on.
struct Windows(Vec<Vec<ChunkSet>>);

impl Windows {
    fn new(shares: Vec<ChunkSet>) -> Windows {
        let p = shares.len();
        let mut rows = vec![shares];
        for bit in 1..p.ilog2() as usize {
            let halves = &rows[bit - 1];
            let second = |place: usize| &halves[(place + (1 << (bit - 1))) % p];
            let joined = (0..p).map(|place| ChunkSet::union([&halves[place], second(place)]));
            rows.push(joined.collect_vec());
        }
        Windows(rows)
    }

    /// `count` is at most half of all shares.
    fn get(&self, mut place: usize, count: usize) -> ChunkSet {
        let mut parts = vec![];
        for (bit, row) in self.0.iter().enumerate() {
            if count & (1 << bit) != 0 {
                parts.push(&row[place % row.len()]);
                place += 1 << bit;
            }
        }
        ChunkSet::union(parts)
    }
}
