//! Builds graphs from a proved schedule, by replaying its instructions on the ids of values.

use std::slice;

use cranelift_entity::PrimaryMap;
use kanga_ir::{Blocks, Buffer, Content, Instruction, Place, Proved};
use kanga_support::memory;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    graph::{Dataflow, Role, Value, ValueId},
    part::Part,
    pieces::{GlobalPiece, Pieces},
};
use crate::{
    error::{MAX_OPERANDS, TooLarge},
    lists::Lists,
};

/// An operand takes at least this much memory while it is lowered.
pub(super) const LEAST_BYTES_PER_OPERAND: u64 = 24;

/// Returns the graph of each band for one group. Each is built only when it is asked for.
///
/// # Panics
/// If the schedule has no such collective or group.
pub fn graphs_of_bands(
    proved: &Proved,
    collective: usize,
    group: usize,
) -> Result<impl Iterator<Item = Dataflow>, TooLarge> {
    let collective = &proved.collectives[collective];
    let groups = slice::from_ref(&collective.groups[group]);
    let bands = collective.bands.iter();
    let parts = bands.flat_map(|band| Part::split(collective, band, groups));
    build_within_limits(&collective.name, parts.collect())
}

/// Returns the graph of each group in one band. Each is built only when it is asked for.
///
/// # Panics
/// If the schedule has no such collective or band.
pub fn graphs_of_groups(
    proved: &Proved,
    collective: usize,
    band: usize,
) -> Result<impl Iterator<Item = Dataflow>, TooLarge> {
    let collective = &proved.collectives[collective];
    let parts = Part::split(collective, &collective.bands[band], &collective.groups);
    build_within_limits(&collective.name, parts)
}

/// Refuses, before anything large is built, if the parts together are too large.
fn build_within_limits<'a>(
    name: &str,
    parts: Vec<Part<'a>>,
) -> Result<impl Iterator<Item = Dataflow> + use<'a>, TooLarge> {
    // Finding the pieces visits every range of chunks, so the first check bounds that work.
    check_operands(parts.iter().map(Part::least_operands))?;
    let pieces: Vec<Pieces> = parts.iter().map(Part::pieces).collect();
    let counts = (0..parts.len()).map(|index| parts[index].operands(&pieces[index]));
    let operands = check_operands(counts)?;
    tracing::info!(
        collective = name,
        graphs = parts.len(),
        operands,
        "building dataflow graphs"
    );
    let cut_parts = parts.into_iter().zip(pieces);
    Ok(cut_parts.map(|(part, pieces)| build(&part, pieces)))
}

fn check_operands(counts: impl Iterator<Item = u64>) -> Result<u64, TooLarge> {
    let operands = counts.fold(0, u64::saturating_add);
    if operands > MAX_OPERANDS {
        return Err(TooLarge::Operands(operands));
    }
    memory::check(operands * LEAST_BYTES_PER_OPERAND)?;
    Ok(operands)
}

fn build(part: &Part, pieces: Pieces) -> Dataflow {
    let size = part.positions.len();
    let mut builder = Builder {
        part,
        pieces: &pieces,
        values: PrimaryMap::new(),
        contributions: PrimaryMap::new(),
        operands: Lists::default(),
        contents: vec![FxHashMap::default(); size],
        pending_writes: vec![],
    };
    for (step, instructions) in part.steps() {
        for (index, instruction) in instructions {
            builder.replay(instruction, step, index);
        }
        builder.end_step();
    }
    builder.mark_outputs();
    let Builder {
        values, operands, ..
    } = builder;
    tracing::debug!(
        algorithm = part.band.algorithm,
        ranks = size,
        pieces = pieces.per_block(),
        values = values.len(),
        "built a dataflow graph"
    );
    Dataflow::new(size, part.band.steps.len() as u32, pieces, values, operands)
}

struct Builder<'a> {
    part: &'a Part<'a>,
    pieces: &'a Pieces,
    values: PrimaryMap<ValueId, Value>,
    /// How many members' inputs each value holds. The proof says that it holds none twice.
    contributions: PrimaryMap<ValueId, u32>,
    operands: Lists<ValueId, ValueId>,
    /// For each position, what its buffers held before the current step.
    contents: Vec<FxHashMap<Location, ValueId>>,
    /// All reads of a step see the state before it, so its writes wait here until it ends.
    pending_writes: Vec<(Location, ValueId)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Location {
    buffer: Buffer,
    piece: GlobalPiece,
}

impl Builder<'_> {
    fn replay(&mut self, instruction: Instruction, step: u32, index_in_step: u32) {
        let owner = self.part.positions[&instruction.to.rank];
        let buffer = instruction.to.buffer;
        let mut operands = SmallVec::<[ValueId; 8]>::new();
        for range in instruction.chunk_ranges() {
            for piece in self.pieces.covering(range) {
                for &source in instruction.from {
                    operands.push(self.read(source, piece));
                }
                let contributions = operands.iter().map(|&id| self.contributions[id]).sum();
                self.contributions.push(contributions);
                let id = self.values.push(Value {
                    owner,
                    step,
                    instruction: index_in_step,
                    piece: self.pieces.within_block(piece),
                    role: Role::Intermediate,
                    content: Content::of(contributions as usize, self.contents.len()),
                });
                self.operands.push(operands.drain(..));
                self.pending_writes.push((Location { buffer, piece }, id));
            }
        }
    }

    fn read(&mut self, source: Place, piece: GlobalPiece) -> ValueId {
        let owner = self.part.positions[&source.rank];
        let size = self.contents.len();
        let buffer = source.buffer;
        let content = self.contents[owner as usize].entry(Location { buffer, piece });
        // The proof says that only the input is read without having been written.
        *content.or_insert_with(|| {
            let blocks = self.part.collective.input_blocks(size, owner as usize);
            let block = block_in_buffer(blocks, self.pieces.block_of(piece));
            self.operands.push([]);
            self.contributions.push(1);
            self.values.push(Value {
                owner,
                step: 0,
                instruction: 0,
                piece: self.pieces.within_block(piece),
                role: Role::Input { block },
                content: Content::Input,
            })
        })
    }

    fn end_step(&mut self) {
        for (location, id) in self.pending_writes.drain(..) {
            let owner = self.values[id].owner;
            self.contents[owner as usize].insert(location, id);
        }
    }

    /// What `out` held earlier was only a temporary, and never needs to reach the caller's buffer.
    fn mark_outputs(&mut self) {
        let size = self.contents.len();
        for (position, contents) in self.contents.iter().enumerate() {
            let blocks = self.part.collective.output_blocks(size, position);
            for (location, &id) in contents {
                if location.buffer == Buffer::OUT {
                    let block = block_in_buffer(blocks, self.pieces.block_of(location.piece));
                    self.values[id].role = Role::Output { block };
                }
            }
        }
    }
}

pub(super) fn block_in_buffer(buffer: Blocks, block: u64) -> u32 {
    let position = buffer.position(block);
    position.expect("the proof puts the block in this buffer") as u32
}
