//! Writes a spread as instructions. It is copied as it is, or run backwards to fold.

use std::rc::Rc;

use itertools::Itertools;
use kanga_ir::{ChunkSet, Kind, Place, Step};
use smallvec::{SmallVec, smallvec};

use super::spread::{Delivery, Spread};
use crate::compose::{Composer, Emit, Steps, Task, chunks_to_share};

pub struct Synthesised {
    pub ranks: usize,
    /// Each block is cut into this many chunks of the spread.
    pub chunks: usize,
    /// There is one for each half of the collective.
    pub spreads: Rc<[Spread]>,
}

/// One chunk of the spread, with the member that it starts at and its chunks in the task.
struct Owned {
    owner: usize,
    chunks: ChunkSet,
}

/// An instruction on one chunk of the spread.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Move {
    to: Place,
    from: SmallVec<[Place; 2]>,
    chunk: usize,
}

impl Composer for Synthesised {
    fn chunks(&self, kind: Kind) -> usize {
        chunks_to_share(kind, self.ranks) * self.chunks
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        let blocks: Vec<(usize, ChunkSet)> = match task.kind {
            Kind::Broadcast | Kind::Reduce => vec![(task.root, task.block(0))],
            _ => task.shares().into_iter().enumerate().collect(),
        };
        let mut pieces = vec![];
        for &(owner, ref block) in &blocks {
            let chunks = block.pieces(self.chunks).into_iter();
            pieces.extend(chunks.map(|chunks| Owned { owner, chunks }));
        }

        let mut task = *task;
        let mut first = 0;
        if task.kind.reduces() {
            fold_backwards(&task, &self.spreads[0], &pieces, out);
            first = self.spreads[0].steps.len();
            task = task.then_gather();
        }
        if !matches!(task.kind, Kind::ReduceScatter | Kind::Reduce) {
            for &(owner, ref block) in &blocks {
                out.at(first)
                    .copy(block, task.output(owner), task.input(owner));
            }
            let spread = &self.spreads[self.spreads.len() - 1];
            copy_forwards(&task, spread, &pieces, out, first);
        }
    }
}

fn copy_forwards(task: &Task, spread: &Spread, pieces: &[Owned], out: &mut Steps, first: usize) {
    let copy = |delivery: &Delivery| {
        let from = delivery.from as usize;
        let chunk = delivery.chunk as usize;
        Move {
            to: task.output(delivery.to as usize),
            from: smallvec![task.held(from, from == pieces[chunk].owner)],
            chunk,
        }
    };
    for (index, deliveries) in (first..).zip(&spread.steps) {
        emit(deliveries.iter().map(copy).collect(), pieces, out.at(index));
    }
}

/// The spread of a chunk is a tree. Run backwards, each parent folds in the sums of its children.
fn fold_backwards(task: &Task, spread: &Spread, pieces: &[Owned], out: &mut Steps) {
    let node = |member: u32, chunk: u32| member as usize * pieces.len() + chunk as usize;
    let node_count = task.members.len() * pieces.len();
    let mut has_folded = vec![false; node_count];
    let mut awaited_children = vec![0u16; node_count];
    for delivery in spread.steps.iter().flatten() {
        awaited_children[node(delivery.from, delivery.chunk)] += 1;
    }

    for (index, deliveries) in spread.steps.iter().rev().enumerate() {
        let mut deliveries = deliveries.clone();
        deliveries.sort_unstable_by_key(|it| (it.from, it.chunk, it.to));
        let mut moves = vec![];
        for siblings in deliveries.chunk_by(|a, b| (a.from, a.chunk) == (b.from, b.chunk)) {
            let Delivery {
                from: parent,
                chunk,
                ..
            } = siblings[0];
            let members = siblings.iter().map(|it| it.to).chain([parent]);
            let sums = members.map(|it| task.partial_sum(it as usize, has_folded[node(it, chunk)]));
            let from = sums.collect();

            has_folded[node(parent, chunk)] = true;
            awaited_children[node(parent, chunk)] -= siblings.len() as u16;
            let is_owner = parent as usize == pieces[chunk as usize].owner;
            let is_complete = is_owner && awaited_children[node(parent, chunk)] == 0;
            moves.push(Move {
                to: task.sum_into(parent as usize, is_complete),
                from,
                chunk: chunk as usize,
            });
        }
        emit(moves, pieces, out.at(index));
    }
}

/// Chunks with the same destination and sources share an instruction.
fn emit(moves: Vec<Move>, pieces: &[Owned], step: &mut Step) {
    let moves = moves.into_iter().sorted_unstable().collect_vec();
    for alike in moves.chunk_by(|a, b| a.to == b.to && a.from == b.from) {
        let chunks = ChunkSet::union(alike.iter().map(|it| &pieces[it.chunk].chunks));
        step.fold(&chunks, alike[0].to, alike[0].from.iter().copied());
    }
}
