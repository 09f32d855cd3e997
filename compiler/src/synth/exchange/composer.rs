//! Writes a timetable as instructions.

use std::rc::Rc;

use itertools::Itertools;
use kanga_ir::{ChunkSet, Kind};

use super::timetable::Hop;
use crate::{
    compose::{Composer, Emit, Steps, Task},
    flow::{Demand, Graph},
};

pub struct Exchange {
    pub graph: Rc<Graph>,
    pub demands: Rc<[Demand]>,
    /// The hops count so many chunks to a block.
    pub chunks: usize,
    pub steps: Vec<Vec<Hop>>,
}

impl Composer for Exchange {
    fn chunks(&self, _: Kind) -> usize {
        self.chunks
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        copy_own_blocks(task, out);
        for (index, hops) in self.steps.iter().enumerate() {
            for hops in hops.chunk_by(|a, b| a.message == b.message) {
                let message = hops[0].message;
                let edge = &self.graph.edges[message.edge];
                let sets = hops.iter().map(|hop| self.chunks_in_task(task, hop));
                out.at(index).copy(
                    &ChunkSet::union(&sets.collect_vec()),
                    task.members[edge.to].at(message.to),
                    task.members[edge.from].at(message.from),
                );
            }
        }
    }
}

impl Exchange {
    /// The task's blocks are single ranges, which may have more chunks than the hops count.
    fn chunks_in_task(&self, task: &Task, hop: &Hop) -> ChunkSet {
        let block = task.block(self.demands[hop.demand].block)[0];
        let offset = |chunk: usize| block.length * chunk as u64 / self.chunks as u64;
        let start = offset(hop.chunks.start);
        ChunkSet::range(block.start + start, offset(hop.chunks.end) - start)
    }
}

fn copy_own_blocks(task: &Task, out: &mut Steps) {
    let p = task.members.len();
    for member in 0..p {
        let block = match task.kind {
            Kind::Permute if task.pairs.contains(&(member, member)) => member,
            Kind::Permute => continue,
            _ => member * p + member,
        };
        let step = out.at(0);
        step.copy(&task.block(block), task.output(member), task.input(member));
    }
}
