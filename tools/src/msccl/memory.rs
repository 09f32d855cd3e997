//! Lays out the buffers of all GPUs as one array of cells, each of which holds one chunk.
//!
//! In an in-place call the input and the output overlap, so two slots can name the same cell. The
//! later passes work on cells, and so need not know about that.

use std::ops::Range;

use kanga_ir::Kind;

use super::{
    algo::{Algo, Placement, Slot},
    bounds::CallChunks,
    fault::Fault,
    limits,
};

pub struct Memory {
    pub placement: Placement,
    pub cell_count: usize,
    /// For each GPU, the first cell of its input, its output and its scratch.
    first_cells: Vec<[usize; 3]>,
}

impl Memory {
    /// If the sizes of the `call` are not known, each buffer is as large as the steps need.
    pub fn new(
        algo: &Algo,
        call: Option<CallChunks>,
        placement: Placement,
    ) -> Result<Memory, Fault> {
        let mut cell_count = 0;
        let mut first_cells = vec![];
        // Scratch that no step reaches takes no room, however much is declared.
        for (gpu, [mut input, mut output, scratch]) in (0..).zip(chunks_reached(algo)) {
            if let Some(call) = call {
                input = call.input.into();
                output = call.output.into();
            }
            let mut input_start = 0;
            let mut output_start = 0;
            match (placement, algo.collective.kind()) {
                (Placement::OutOfPlace, _) | (_, None) => output_start = input,
                // The smaller buffer is this GPU's own part of the larger one.
                (Placement::InPlace, Some(Kind::AllGather)) => input_start = gpu * input,
                (Placement::InPlace, Some(Kind::ReduceScatter)) => output_start = gpu * output,
                (Placement::InPlace, Some(_)) => {}
            }
            let scratch_start = u64::max(input_start + input, output_start + output);
            let starts = [input_start, output_start, scratch_start];
            first_cells.push(starts.map(|start| (cell_count + start) as usize));
            cell_count += scratch_start + scratch;
        }
        limits::check("chunks in its buffers", cell_count, limits::CHUNKS)?;
        Ok(Memory {
            placement,
            cell_count: cell_count as usize,
            first_cells,
        })
    }

    pub fn cell(&self, gpu: u32, slot: Slot) -> usize {
        self.first_cells[gpu as usize][slot.buffer as usize] + slot.offset as usize
    }

    /// Returns the cells of a step's source or destination. There are none if it has no such slot.
    pub fn cells(&self, gpu: u32, first: Option<Slot>, count: u32) -> Range<usize> {
        let Some(first) = first else {
            return 0..0;
        };
        let start = self.cell(gpu, first);
        start..start + count as usize
    }
}

/// Returns for each GPU how far into its input, its output and its scratch any step reaches.
fn chunks_reached(algo: &Algo) -> Vec<[u64; 3]> {
    let mut reached = vec![[0; 3]; algo.gpus.len()];
    for (id, step) in &algo.steps {
        for slot in step.slots() {
            let end = &mut reached[algo.gpu_of(id) as usize][slot.buffer as usize];
            *end = u64::max(*end, (slot.offset + step.count).into());
        }
    }
    reached
}
