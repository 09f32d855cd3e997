//! Calls for the race checker to run, and their right results, which are read off the schedule
//! itself and owe nothing to the graph.

use std::{hash::BuildHasher, ops::Range};

use fastrand::Rng;
use kanga_ir::{Buffer, Kind, Place, Proved, Rank, Run, Step, numbering::Numbering};
use kanga_lower::{
    Aliasing,
    dataflow::{Dataflow, Survey, graphs_of_bands},
    sample,
};
use rustc_hash::FxBuildHasher;
use strum::VariantArray;

use crate::checker::{Job, Location, Symbol, fold_symbols};

/// A call of the first collective by its first group.
#[derive(Clone)]
pub struct Call<'a> {
    schedule: &'a Proved,
    band: usize,
    /// Each rank decides for itself whether it calls in place.
    pub aliasing: Vec<Aliasing>,
}

pub fn random_schedule(seed: u64, rng: &mut Rng) -> Proved {
    let kind = Kind::VARIANTS[seed as usize % Kind::VARIANTS.len()];
    let size = rng.usize(1..=5);
    sample::proved(sample::random(kind, size, rng))
}

/// Returns a schedule that is large enough for a survey to renumber its chunks.
pub fn renumbered_schedule(kind: Kind, width: u64) -> Proved {
    let extent = if kind == Kind::AllReduce { 6 } else { 7 };
    let collective = sample::nested_meshes(kind, extent, 3, width);
    let numbering = Numbering::choose(&collective, &collective.bands[0], u64::MAX);
    assert!(!numbering.is_as_written());
    sample::proved(collective)
}

/// Returns a broadcast in which every rank copies each chunk from the root, one chunk to a step.
pub fn direct_broadcast(size: u32, chunks: u64) -> Proved {
    let mut steps = vec![];
    for chunk in 0..chunks {
        let mut step = Step::default();
        for rank in 0..size {
            let root = Rank(0).at(Buffer::IN);
            step.push(&[Run::new(chunk, 1)], Rank(rank).at(Buffer::OUT), [root]);
        }
        steps.push(step);
    }
    sample::proved(sample::over_all_ranks(Kind::Broadcast, size, chunks, steps))
}

/// Puts each of `size` ranks on one of up to three hosts.
pub fn random_hosts(size: usize, rng: &mut Rng) -> Vec<usize> {
    let host_count = rng.usize(1..=3);
    (0..size).map(|_| rng.usize(..host_count)).collect()
}

/// Returns the passes of four calls in a row. Nothing joins the ranks between calls, so a fast rank
/// runs as far ahead as its waits allow.
pub fn random_passes<'a, T>(calls: &'a [T], rng: &mut Rng) -> Vec<&'a T> {
    let mut passes = vec![];
    for _ in 0..4 {
        let call = &calls[rng.usize(..calls.len())];
        passes.extend(vec![call; rng.usize(1..=3)]);
    }
    passes
}

impl<'a> Call<'a> {
    pub fn apart(schedule: &'a Proved) -> Call<'a> {
        let size = schedule.collectives[0].groups[0].len();
        Call {
            schedule,
            band: 0,
            aliasing: vec![Aliasing::Apart; size],
        }
    }

    /// Returns a call of any band, whose buffers also overlap in ways that no runtime offers.
    pub fn random(schedule: &'a Proved, rng: &mut Rng) -> Call<'a> {
        let collective = &schedule.collectives[0];
        let mut call = Call::apart(schedule);
        call.band = rng.usize(..collective.bands.len());
        for (position, aliasing) in call.aliasing.iter_mut().enumerate() {
            *aliasing = match rng.u8(..4) {
                0 => Aliasing::Apart,
                1 => Aliasing::Shared {
                    input_at: rng.u32(..3),
                    output_at: rng.u32(..3),
                },
                _ => Aliasing::in_place(collective.kind, position),
            };
        }
        call
    }

    pub fn size(&self) -> usize {
        self.aliasing.len()
    }

    pub fn graph(&self) -> Dataflow {
        let mut graphs = graphs_of_bands(self.schedule, 0, 0).unwrap();
        graphs.nth(self.band).unwrap()
    }

    /// Surveys the band as the rank at `position` does.
    pub fn survey(&self, position: usize) -> Survey<'a> {
        Survey::new(self.schedule, 0, 0, self.band, &[position]).unwrap()
    }

    /// Returns where a tile of a rank's input or output lies. In place, both are in one buffer.
    pub fn locate(
        &self,
        owner: usize,
        pass: usize,
        buffer: Buffer,
        block: u32,
        chunks: Range<u64>,
    ) -> Location {
        let (buffer, first_block) = match self.aliasing[owner] {
            Aliasing::Apart => (buffer, 0),
            Aliasing::Shared { input_at, .. } if buffer == Buffer::IN => (Buffer::IN, input_at),
            Aliasing::Shared { output_at, .. } => (Buffer::IN, output_at),
        };
        Location::Caller {
            owner,
            pass,
            buffer,
            block: first_block + block,
            chunks,
        }
    }

    /// Adds to `job` what the caller's buffers hold before and after one pass of this call.
    pub fn add_expectations(&self, job: &mut Job, pass: usize, pieces: &[Range<u64>]) {
        let collective = &self.schedule.collectives[0];
        let band = &collective.bands[self.band];
        for (position, rank) in collective.groups[0].iter().enumerate() {
            let input = collective.input_blocks(self.size(), position);
            let output = collective.output_blocks(self.size(), position);
            for chunks in pieces {
                for (block, index) in input.iter().zip(0..) {
                    let location = self.locate(position, pass, Buffer::IN, index, chunks.clone());
                    let symbol = input_symbol(*rank, block * band.chunks + chunks.start, pass);
                    job.callers_memory_before.insert(location.clone(), symbol);
                    job.callers_memory_after.insert(location, symbol);
                }
                for (block, index) in output.iter().zip(0..) {
                    let location = self.locate(position, pass, Buffer::OUT, index, chunks.clone());
                    let chunk = block * band.chunks + chunks.start;
                    let symbol = evaluate(&band.steps, rank.at(Buffer::OUT), chunk, pass);
                    job.callers_memory_after.insert(location, symbol);
                }
            }
        }
    }
}

/// Returns the chunks of each piece of a block.
pub fn chunks_of_pieces(graph: &Dataflow) -> Vec<Range<u64>> {
    let pieces = graph.pieces();
    (0..pieces.per_block())
        .map(|piece| pieces.chunks(piece))
        .collect()
}

/// Returns what the schedule says that `place` holds of `chunk` after `steps`.
pub fn evaluate(steps: &[Step], place: Place, chunk: u64, pass: usize) -> Symbol {
    let Some((last, earlier)) = steps.split_last() else {
        return input_symbol(place.rank, chunk, pass);
    };
    for instruction in last.iter() {
        if instruction.to == place && instruction.chunks.iter().any(|run| run.contains(chunk)) {
            let sources = instruction.from.iter();
            let operands = sources.map(|&source| evaluate(earlier, source, chunk, pass));
            return fold_symbols(&operands.collect::<Vec<_>>());
        }
    }
    evaluate(earlier, place, chunk, pass)
}

pub fn input_symbol(rank: Rank, chunk: u64, pass: usize) -> Symbol {
    FxBuildHasher.hash_one((rank, chunk, pass))
}
