//! What the meshes of two tiers share.
//!
//! Members lie in *cells*, which are chips or nodes. In each cell, one *agent* handles a member's
//! share. The agent is the rank at the same place in its cell as that member.

use itertools::Itertools;
use kanga_ir::{ChunkSet, Place};

use super::{Emit, Steps, Sum, Task, sum_in_turns};

pub struct Cells {
    cells: Vec<Vec<usize>>,
    /// There is one for each member.
    locations: Vec<Location>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Location {
    place: usize,
    cell: usize,
}

impl Cells {
    /// Each member must be in one of the cells.
    pub fn new(cells: Vec<Vec<usize>>) -> Cells {
        let mut locations = vec![Location::default(); cells.iter().map(Vec::len).sum()];
        for (cell, members) in cells.iter().enumerate() {
            for (place, &member) in members.iter().enumerate() {
                locations[member] = Location { place, cell };
            }
        }
        Cells { cells, locations }
    }

    pub fn count(&self) -> usize {
        self.cells.len()
    }

    pub fn member_count(&self) -> usize {
        self.locations.len()
    }

    pub fn members(&self, cell: usize) -> &[usize] {
        &self.cells[cell]
    }

    pub fn cell_of(&self, member: usize) -> usize {
        self.locations[member].cell
    }

    /// In a cell that is smaller than the owner's, some agents handle several places.
    pub fn agent(&self, cell: usize, owner: usize) -> usize {
        let members = &self.cells[cell];
        members[self.locations[owner].place % members.len()]
    }

    /// Deals an all-reduce's chunks so that those of one agent lie together.
    pub fn shares(&self, task: &Task) -> Vec<ChunkSet> {
        let members = 0..self.member_count();
        task.shares_dealt_to(members.sorted_by_key(|&member| self.locations[member]))
    }

    /// Each agent folds its cell's inputs to all shares that it handles. Returns the number of steps.
    pub fn fold_inside(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps) -> usize {
        let by_place = self.chunks_by_place(shares);
        let handled = |&Location { place, cell }: &Location| match self.cells[cell].len() {
            1 => ChunkSet::default(),
            size => handled_chunks(&by_place, place, size),
        };
        let chunks = self.locations.iter().map(handled).collect_vec();
        sum_in_turns(task, out, 0, self.member_count(), by_place.len(), |agent| {
            let members = self.cells[self.cell_of(agent)].iter();
            Sum {
                chunks: &chunks[agent],
                to: task.work(agent),
                from: members.map(|&member| task.input(member)).collect(),
            }
        })
    }

    /// From step `first` on, each owner folds all cells' sums of its share. Returns the number of steps.
    pub fn fold_across(
        &self,
        task: &Task,
        shares: &[ChunkSet],
        out: &mut Steps,
        first: usize,
    ) -> usize {
        sum_in_turns(task, out, first, shares.len(), self.count(), |owner| {
            let cells = 0..self.count();
            Sum {
                chunks: &shares[owner],
                to: task.output(owner),
                from: cells.map(|it| self.partial_sum(task, it, owner)).collect(),
            }
        })
    }

    /// Returns where a cell's sum of `owner`'s share lies after [`Cells::fold_inside`].
    pub fn partial_sum(&self, task: &Task, cell: usize, owner: usize) -> Place {
        task.partial_sum(self.agent(cell, owner), self.cells[cell].len() > 1)
    }

    /// Fills one step, in which each member copies what the agents of its cell have in their outputs.
    pub fn copy_inside(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps, index: usize) {
        let by_place = self.chunks_by_place(shares);
        out.fill_in_turns(index, self.member_count(), |to, step| {
            let members = &self.cells[self.cell_of(to)];
            for (place, &agent) in members.iter().enumerate() {
                let chunks = handled_chunks(&by_place, place, members.len());
                step.copy(&chunks, task.output(to), task.output(agent));
            }
        });
    }

    /// Returns, for each place in a cell, the chunks that the members at that place own.
    fn chunks_by_place(&self, shares: &[ChunkSet]) -> Vec<ChunkSet> {
        let places = self.cells.iter().map(Vec::len).max().unwrap_or(0);
        let mut by_place = vec![vec![]; places];
        for (location, share) in self.locations.iter().zip(shares) {
            by_place[location.place].push(share);
        }
        by_place.into_iter().map(ChunkSet::union).collect()
    }
}

fn handled_chunks(by_place: &[ChunkSet], place: usize, cell_size: usize) -> ChunkSet {
    ChunkSet::union(by_place[place..].iter().step_by(cell_size))
}
