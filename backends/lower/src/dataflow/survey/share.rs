//! Cuts one rank's share of the graph out of a survey.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap};
use itertools::Itertools;
use kanga_ir::{Buffer, Content, Instruction, Place, chunk_map::ChunkMap};
use rustc_hash::FxHashMap;

use super::{
    extents::{Extent, Extents},
    input_copies::InputCopies,
    view::BandView,
};
use crate::{
    dataflow::{
        build::block_in_buffer,
        graph::{Dataflow, Role, Value, ValueId},
        pieces::GlobalPiece,
    },
    lists::Lists,
};

/// One rank's part of a band's graph.
pub struct Share {
    pub position: usize,
    /// It has the rank's own values with all their operands and readers. A peer's value is in it
    /// only as such an operand or reader, and has only its edges to and from this rank.
    ///
    /// Ids rise with the step, the instruction, the owner and the piece, so any two shares list the
    /// values that they have in common in the same order.
    pub graph: Dataflow,
    /// The lifetimes of all values of this rank, and of each peer that it reads from.
    pub(crate) lifetimes: Vec<(usize, Vec<Lifetime>)>,
    /// The place of each of those ranks' values among all that its owner has. Input that is not
    /// staged has none.
    pub(crate) ordinals: PrimaryMap<ValueId, Option<usize>>,
}

/// Values of one rank that are written in one step, and last read from their slots in another.
pub(crate) struct Lifetime {
    pub ordinals: Range<usize>,
    pub written: u32,
    pub last_read: Option<u32>,
}

pub(super) fn build(
    view: &BandView,
    extents: &Extents,
    input_copies: &InputCopies,
    position: usize,
) -> Share {
    let builder = Builder {
        view,
        extents,
        input_copies,
        position,
    };
    builder.make_share(builder.find_edges())
}

/// Names a value, in the order of the ids.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Node {
    step: u32,
    instruction: u32,
    owner: u32,
    piece: GlobalPiece,
}

struct Edge {
    reader: Node,
    operand: Node,
}

/// For each buffer, the step and the index of the instruction that last wrote each chunk.
type Writers = FxHashMap<Place, ChunkMap<(u32, u32)>>;

struct Builder<'a> {
    view: &'a BandView<'a>,
    extents: &'a Extents,
    input_copies: &'a InputCopies,
    position: usize,
}

impl Builder<'_> {
    /// Returns the edges that begin or end at the rank. Those of one reader are in the order of its
    /// sources.
    fn find_edges(&self) -> Vec<Edge> {
        let view = self.view;
        let mut edges = vec![];
        let mut writers = Writers::default();
        let mut writes = vec![];
        for (step, instructions) in view.part.steps() {
            for (index, instruction) in instructions {
                // A member that the survey has not watched has no dealings with this rank.
                let owner = view.position(instruction.to.rank);
                if !self.extents.of(owner).is_empty() {
                    self.add_edges(step, index, instruction, &writers, &mut edges);
                    writes.push((index, instruction));
                }
            }
            for (index, instruction) in writes.drain(..) {
                let buffer = writers.entry(instruction.to).or_default();
                for chunks in view.ranges(step, index, instruction) {
                    buffer.set(chunks, (step, index), view.chunk_count);
                }
            }
        }
        edges.sort_by_key(|edge| edge.reader);
        edges
    }

    fn add_edges(
        &self,
        step: u32,
        index: u32,
        instruction: Instruction,
        writers: &Writers,
        edges: &mut Vec<Edge>,
    ) {
        let view = self.view;
        let own_rank = view.members[self.position];
        let concerns_us =
            |source: &&Place| instruction.to.rank == own_rank || source.rank == own_rank;
        let sources = instruction.from.iter().filter(concerns_us).collect_vec();
        if sources.is_empty() {
            return;
        }
        let owner = view.position(instruction.to.rank);
        let ranges = instruction.chunk_ranges();
        for piece in ranges.flat_map(|range| view.pieces.covering(range)) {
            let chunk = view.chunk_of(piece);
            let is_dead = self.extents.find(owner, step, index, chunk).is_none();
            if is_dead {
                continue;
            }
            let reader = Node {
                step,
                instruction: index,
                owner: owner as u32,
                piece,
            };
            for &source in &sources {
                let (step, instruction) = match source.buffer {
                    Buffer::IN => (0, 0),
                    _ => writers[source].get(chunk),
                };
                let operand = Node {
                    step,
                    instruction,
                    owner: view.position(source.rank) as u32,
                    piece,
                };
                edges.push(Edge { reader, operand });
            }
        }
    }

    fn make_share(&self, edges: Vec<Edge>) -> Share {
        let view = self.view;
        let ends = edges.iter().flat_map(|edge| [edge.reader, edge.operand]);
        let nodes = ends.sorted_unstable().dedup().collect_vec();
        let lifetimes = self.lifetimes_of_writers(&edges);

        let mut values = PrimaryMap::with_capacity(nodes.len());
        let mut ordinals = PrimaryMap::with_capacity(nodes.len());
        let mut first_remote_reads = FxHashMap::default();
        for &node in &nodes {
            let owner = node.owner as usize;
            let chunk = view.chunk_of(node.piece);
            let index = self.extents.find(owner, node.step, node.instruction, chunk);
            let extent = index.map(|index| &self.extents.of(owner)[index]);
            let id = values.push(self.value(node, extent, chunk));
            ordinals.push(None);
            if let (Some(index), Some(extent)) = (index, extent)
                && let Some(lifetimes) = lifetimes.get(&owner)
            {
                let offset = view.pieces_in(extent.chunks.start..chunk) as usize;
                ordinals[id] = Some(lifetimes[index].ordinals.start + offset);
                if node.step == 0 && owner != self.position {
                    first_remote_reads.insert(id, extent.written + 1);
                }
            }
        }
        let graph = Dataflow::of_one_rank(
            view.size(),
            view.part.band.steps.len() as u32,
            view.pieces.clone(),
            values,
            operands_of(&nodes, &edges),
            first_remote_reads,
        );
        Share {
            position: self.position,
            graph,
            lifetimes: lifetimes.into_iter().collect(),
            ordinals,
        }
    }

    /// Returns a lifetime for each extent of each rank that owns an operand, and of this one.
    fn lifetimes_of_writers(&self, edges: &[Edge]) -> FxHashMap<usize, Vec<Lifetime>> {
        let owners = edges.iter().map(|edge| edge.operand.owner as usize);
        let mut of_writers = FxHashMap::default();
        for owner in owners.chain([self.position]).dedup().unique() {
            let mut lifetimes = vec![];
            let mut start = 0;
            for extent in self.extents.of(owner) {
                let end = start + self.view.pieces_in(extent.chunks.clone()) as usize;
                lifetimes.push(Lifetime {
                    ordinals: start..end,
                    written: extent.written,
                    last_read: match extent.need.last_read {
                        0 => None,
                        step => Some(step),
                    },
                });
                start = end;
            }
            of_writers.insert(owner, lifetimes);
        }
        of_writers
    }

    /// Only input can lack an extent.
    fn value(&self, node: Node, extent: Option<&Extent>, chunk: u64) -> Value {
        let view = self.view;
        let collective = view.part.collective;
        let need = extent.map(|extent| extent.need).unwrap_or_default();
        let block = view.pieces.block_of(node.piece);
        let role = if node.step == 0 {
            let blocks = collective.input_blocks(view.size(), node.owner as usize);
            let block = block_in_buffer(blocks, block);
            Role::Input { block }
        } else if need.is_output {
            let blocks = collective.output_blocks(view.size(), node.owner as usize);
            let block = block_in_buffer(blocks, block);
            Role::Output { block }
        } else {
            Role::Intermediate
        };
        let holds_one_input = !collective.kind.reduces()
            || node.step == 0
            || self
                .input_copies
                .contains(node.step, node.instruction, chunk);
        let content = if holds_one_input {
            Content::Input
        } else if need.is_result {
            Content::Result
        } else {
            Content::PartialSum
        };
        Value {
            owner: node.owner,
            step: node.step,
            instruction: node.instruction,
            piece: view.pieces.within_block(node.piece),
            role,
            content,
        }
    }
}

/// The nodes must be sorted, and the edges sorted by their readers.
fn operands_of(nodes: &[Node], edges: &[Edge]) -> Lists<ValueId, ValueId> {
    let id_of = |node: Node| ValueId::new(nodes.partition_point(|&other| other < node));
    let mut edges = edges.iter().peekable();
    let mut operands = Lists::default();
    for &node in nodes {
        let own_edges = edges.peeking_take_while(|edge| edge.reader == node);
        operands.push(own_edges.map(|edge| id_of(edge.operand)));
    }
    operands
}
