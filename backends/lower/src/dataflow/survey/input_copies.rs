//! Finds the values of a reduction that are mere copies of one member's input, as those of a relay
//! are. They are stored in the element type, even where partial sums are wider.

use kanga_ir::{
    Buffer, Instruction, Place,
    chunk_map::{ChunkMap, Interval},
};
use rustc_hash::FxHashMap;

use super::view::BandView;

/// The chunks at which an instruction of a watched member copies an input, by the instruction's
/// step and index.
#[derive(Default)]
pub(super) struct InputCopies(FxHashMap<(u32, u32), ChunkMap<bool>>);

/// The chunks at which each buffer holds a copy of an input. Most buffers never hold one, and are
/// left out.
type Holders = FxHashMap<Place, ChunkMap<bool>>;

impl InputCopies {
    pub fn find(view: &BandView, is_watched: &[bool]) -> InputCopies {
        let mut copies = InputCopies::default();
        if !view.part.collective.kind.reduces() {
            return copies;
        }
        let mut holders = Holders::default();
        let mut writes = vec![];
        for (step, instructions) in view.part.steps() {
            for (index, instruction) in instructions {
                let to = instruction.to;
                for written in written_by(view, &holders, step, index, instruction) {
                    if written.value && is_watched[view.position(to.rank)] {
                        let copied = copies.0.entry((step, index)).or_default();
                        copied.set(written.chunks(), true, view.chunk_count);
                    }
                    if written.value || holders.contains_key(&to) {
                        writes.push((to, written));
                    }
                }
            }
            for (to, written) in writes.drain(..) {
                let holder = holders.entry(to).or_default();
                holder.set(written.chunks(), written.value, view.chunk_count);
            }
        }
        copies
    }

    pub fn contains(&self, step: u32, index: u32, chunk: u64) -> bool {
        let copied = self.0.get(&(step, index));
        copied.is_some_and(|copied| copied.get(chunk))
    }
}

/// Lists the intervals that an instruction writes, each with whether it is a copy of an input.
fn written_by(
    view: &BandView,
    holders: &Holders,
    step: u32,
    index: u32,
    instruction: Instruction,
) -> Vec<Interval<bool>> {
    let ranges = view.ranges(step, index, instruction);
    if let [source] = instruction.from {
        if source.buffer == Buffer::IN {
            return ranges.map(|range| Interval::new(range, true)).collect();
        }
        if let Some(holder) = holders.get(source) {
            return ranges.flat_map(|range| holder.intervals(range)).collect();
        }
    }
    if !holders.contains_key(&instruction.to) {
        return vec![];
    }
    ranges.map(|range| Interval::new(range, false)).collect()
}
