//! The oracle: it carries out a schedule as written, one element at a time.
//!
//! It shares nothing with lowering or with the kernels, so a fault in those cannot hide in both.
//! Where partial sums are wide, it runs the whole schedule in the wide type and rounds the outputs.
//! That has the bits of rounding each result where it is made, since results are only copied.

use std::{cmp, ops::Range};

use bytemuck::Pod;
use kanga_ir::{
    Band, Buffer, Instruction, Op, Place, Proved, Rank, WideType, chunk_start, units::Bytes,
};
use rustc_hash::FxHashMap;

use crate::{
    buffers::zeros,
    element::{Element, Number, Scalar},
    error::Error,
    group_rank::{Group, check_type},
};

/// Returns each member's output, given each member's input. A member that the collective gives no
/// output gets an empty one.
pub fn interpret<T: Element>(
    proved: &Proved,
    collective: usize,
    group: usize,
    inputs: &[Vec<T>],
) -> Result<Vec<Vec<T>>, Error> {
    let found = Group::find(proved, collective, group)?;
    let count = found.common_count(inputs)?;
    let size = Bytes((count * found.ranks[0].larger_blocks() * size_of::<T>()) as u64);
    check_type::<T>(0, found.collective.dtype)?;
    let setting = Setting {
        band: &found.collective.bands[found.collective.band_for(size)],
        members: &found.collective.groups[group],
        group: &found,
        block_length: &|_| count,
    };
    match found.collective.wide_type() {
        None => setting.run(inputs),
        Some(_) if inputs.len() == 1 => Ok(inputs.to_vec()),
        Some(WideType::F32) => setting.run_in::<f32, T>(inputs),
        Some(WideType::I32) => setting.run_in::<i32, T>(inputs),
        Some(WideType::I64) => setting.run_in::<i64, T>(inputs),
        Some(WideType::I128) => setting.run_in::<i128, T>(inputs),
    }
}

/// Does the same for all_to_all_v, in which member s sends `send_counts[s][d]` elements to member d.
/// Like the runtime, it takes the last band.
pub fn interpret_v<T: Element>(
    proved: &Proved,
    collective: usize,
    group: usize,
    inputs: &[Vec<T>],
    send_counts: &[Vec<usize>],
) -> Result<Vec<Vec<T>>, Error> {
    let found = Group::find(proved, collective, group)?;
    found.check_one_each(inputs)?;
    found.check_one_each(send_counts)?;
    for rank in &found.ranks {
        rank.check_send_counts(inputs[rank.position].len(), &send_counts[rank.position])?;
    }
    let size = found.ranks.len();
    check_type::<T>(0, found.collective.dtype)?;
    let setting = Setting {
        band: found.collective.bands.last().expect("there is a band"),
        members: &found.collective.groups[group],
        group: &found,
        block_length: &|block| send_counts[block as usize / size][block as usize % size],
    };
    setting.run(inputs)
}

#[derive(Clone, Copy)]
struct Setting<'a> {
    group: &'a Group<'a>,
    members: &'a [Rank],
    band: &'a Band,
    block_length: &'a dyn Fn(u64) -> usize,
}

impl Setting<'_> {
    fn run<T: Pod + Scalar>(self, inputs: &[Vec<T>]) -> Result<Vec<Vec<T>>, Error> {
        let replay = Replay {
            setting: self,
            blocks: FxHashMap::default(),
        };
        replay.run(inputs)
    }

    fn run_in<Wide: Pod + Scalar, T: Scalar>(
        self,
        inputs: &[Vec<T>],
    ) -> Result<Vec<Vec<T>>, Error> {
        let outputs = self.run::<Wide>(&convert(inputs))?;
        Ok(convert(&outputs))
    }
}

fn convert<From: Scalar, To: Scalar>(buffers: &[Vec<From>]) -> Vec<Vec<To>> {
    let mut converted = vec![];
    for buffer in buffers {
        converted.push(
            buffer
                .iter()
                .map(|it| To::from_number(it.number()))
                .collect(),
        );
    }
    converted
}

struct Replay<'a, T> {
    setting: Setting<'a>,
    /// What each block of each buffer holds.
    blocks: FxHashMap<(Place, u64), Vec<T>>,
}

/// Elements that a step will write to part of a block.
struct Write<T> {
    to: Place,
    block: u64,
    start: usize,
    elements: Vec<T>,
}

impl<T: Pod + Scalar> Replay<'_, T> {
    fn run(mut self, inputs: &[Vec<T>]) -> Result<Vec<Vec<T>>, Error> {
        for (position, input) in inputs.iter().enumerate() {
            self.load_input(position, input);
        }
        for step in instructions(self.setting.band, self.setting.members) {
            // All reads of a step see the state before that step.
            let mut writes = vec![];
            for instruction in step {
                for (block, chunks) in by_block(instruction, self.setting.band.chunks) {
                    writes.push(self.evaluate(instruction, block, chunks));
                }
            }
            for write in writes {
                self.store(write)?;
            }
        }
        let positions = 0..self.setting.members.len();
        Ok(positions
            .map(|position| self.take_output(position))
            .collect())
    }

    fn load_input(&mut self, position: usize, mut input: &[T]) {
        let place = self.setting.members[position].at(Buffer::IN);
        for block in self.setting.group.ranks[position].input.iter() {
            let (elements, rest) = input.split_at((self.setting.block_length)(block));
            let mut elements = elements.to_vec();
            if self.is_average() {
                for element in &mut elements {
                    *element = before_average(*element, self.setting.members.len());
                }
            }
            self.blocks.insert((place, block), elements);
            input = rest;
        }
    }

    fn evaluate(&self, instruction: Instruction, block: u64, chunks: Range<u64>) -> Write<T> {
        let length = (self.setting.block_length)(block) as u64;
        let start = chunk_start(chunks.start, self.setting.band.chunks, length) as usize;
        let end = chunk_start(chunks.end, self.setting.band.chunks, length) as usize;
        let sources = instruction.from.iter();
        let sources: Vec<&Vec<T>> = sources.map(|&from| &self.blocks[&(from, block)]).collect();
        let op = self.setting.group.collective.op;
        Write {
            to: instruction.to,
            block,
            start,
            elements: (start..end).map(|at| fold(op, &sources, at)).collect(),
        }
    }

    fn store(&mut self, write: Write<T>) -> Result<(), Error> {
        let key = (write.to, write.block);
        let mut block = match self.blocks.remove(&key) {
            Some(block) => block,
            None => zeros((self.setting.block_length)(write.block))?,
        };
        block[write.start..][..write.elements.len()].copy_from_slice(&write.elements);
        self.blocks.insert(key, block);
        Ok(())
    }

    fn take_output(&mut self, position: usize) -> Vec<T> {
        let place = self.setting.members[position].at(Buffer::OUT);
        let mut output = vec![];
        for block in self.setting.group.ranks[position].output.iter() {
            output.extend(self.blocks.remove(&(place, block)).unwrap_or_default());
        }
        if self.is_average() {
            for element in &mut output {
                *element = after_average(*element, self.setting.members.len());
            }
        }
        output
    }

    fn is_average(&self) -> bool {
        self.setting.group.collective.kind.reduces() && self.setting.group.collective.op == Op::Avg
    }
}

/// Returns at most how many blocks the interpreter holds beside its inputs and outputs.
pub fn interpreter_blocks(band: &Band, members: &[Rank], all_blocks: u64) -> f64 {
    let mut written: FxHashMap<Place, f64> = FxHashMap::default();
    let mut largest_step: f64 = 0.0;
    for step in instructions(band, members) {
        let mut this_step = 0.0;
        for instruction in step {
            let blocks = instruction.chunk_count() as f64 / band.chunks as f64;
            *written.entry(instruction.to).or_default() += blocks;
            this_step += blocks;
        }
        largest_step = largest_step.max(this_step);
    }
    let held = written.values().map(|blocks| blocks.min(all_blocks as f64));
    held.sum::<f64>() + largest_step
}

/// Returns the instructions of one group, step by step.
fn instructions<'a>(
    band: &'a Band,
    members: &[Rank],
) -> impl Iterator<Item = Vec<Instruction<'a>>> + use<'a> {
    let mut sorted = members.to_vec();
    sorted.sort_unstable();
    let is_ours =
        move |instruction: &Instruction| sorted.binary_search(&instruction.to.rank).is_ok();
    let steps = band.steps.iter();
    steps.map(move |step| step.iter().filter(&is_ours).collect())
}

/// Returns an instruction's chunks as ranges within blocks, each with the number of its block.
fn by_block(
    instruction: Instruction<'_>,
    chunks_per_block: u64,
) -> impl Iterator<Item = (u64, Range<u64>)> {
    let ranges = instruction.chunks.iter().flat_map(|run| run.ranges());
    ranges.flat_map(move |Range { start, end }| {
        let blocks = start / chunks_per_block..end.div_ceil(chunks_per_block);
        blocks.map(move |block| {
            let first_chunk = block * chunks_per_block;
            let start = start.saturating_sub(first_chunk);
            let end = chunks_per_block.min(end - first_chunk);
            (block, start..end)
        })
    })
}

/// Folds element `at` of all sources from left to right, and rounds once.
pub(crate) fn fold<T: Scalar>(op: Op, sources: &[&Vec<T>], at: usize) -> T {
    if let [only] = sources {
        // A copy keeps every bit, even those of a NaN.
        return only[at];
    }
    let mut total = sources[0][at].number();
    for source in &sources[1..] {
        total = match (total, source[at].number()) {
            (Number::Integer(a), Number::Integer(b)) => Number::Integer(combine_integers(op, a, b)),
            (a, b) if size_of::<T>() == size_of::<f64>() => {
                Number::Float(combine_floats(op, a.float(), b.float()))
            }
            // An f64 has over twice the digits of an f32, so rounding twice gives the same result
            // as f32 arithmetic does.
            (a, b) => Number::Float(f64::from(combine_floats(op, a.float(), b.float()) as f32)),
        };
    }
    T::from_number(total)
}

pub fn combine_integers(op: Op, a: i128, b: i128) -> i128 {
    match op {
        Op::Sum | Op::Avg => a.wrapping_add(b),
        Op::Prod => a.wrapping_mul(b),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
    }
}

pub fn combine_floats(op: Op, a: f64, b: f64) -> f64 {
    match op {
        Op::Sum | Op::Avg => a + b,
        Op::Prod => a * b,
        Op::Min | Op::Max if a.is_nan() || b.is_nan() => f64::NAN,
        Op::Min => cmp::min_by(a, b, f64::total_cmp),
        Op::Max => cmp::max_by(a, b, f64::total_cmp),
    }
}

/// Floats are scaled down first, so that their sum cannot overflow. A power of two loses no digits.
pub(crate) fn before_average<T: Scalar>(input: T, ranks: usize) -> T {
    match input.number() {
        Number::Integer(_) => input,
        Number::Float(input) => {
            T::from_number(Number::Float(input / ranks.next_power_of_two() as f64))
        }
    }
}

pub(crate) fn after_average<T: Scalar>(sum: T, ranks: usize) -> T {
    let rest_of_divisor = ranks as f64 / ranks.next_power_of_two() as f64;
    T::from_number(match sum.number() {
        Number::Integer(sum) => Number::Integer(sum / ranks as i128),
        Number::Float(sum) => Number::Float(sum / rest_of_divisor),
    })
}
