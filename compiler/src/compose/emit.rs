//! Instructions as composers write them.

use kanga_ir::{Buffer, Place, Run, Step};
use smallvec::SmallVec;

/// An instruction without chunks is left out, and so is one that would copy a place to itself, or
/// to the `in` of a broadcast's root.
pub trait Emit {
    fn fold_in_order(&mut self, chunks: &[Run], to: Place, from: impl IntoIterator<Item = Place>);

    /// Leaves the sum to a switch. With one source, it is a copy that the switch multicasts.
    fn fold_in_switch(&mut self, chunks: &[Run], to: Place, from: impl IntoIterator<Item = Place>);

    /// Puts the sources in rank order, so that equal sums are the same expression on every rank.
    fn fold(&mut self, chunks: &[Run], to: Place, from: impl IntoIterator<Item = Place>) {
        let mut from: SmallVec<[Place; 4]> = from.into_iter().collect();
        from.sort_unstable();
        match from[..] {
            [only] => self.copy(chunks, to, only),
            _ => self.fold_in_order(chunks, to, from),
        }
    }

    fn copy(&mut self, chunks: &[Run], to: Place, from: Place) {
        if to != from && to.buffer != Buffer::IN {
            self.fold_in_order(chunks, to, [from]);
        }
    }
}

impl Emit for Step {
    fn fold_in_order(&mut self, chunks: &[Run], to: Place, from: impl IntoIterator<Item = Place>) {
        if !chunks.is_empty() {
            self.push(chunks, to, from);
        }
    }

    fn fold_in_switch(&mut self, chunks: &[Run], to: Place, from: impl IntoIterator<Item = Place>) {
        if !chunks.is_empty() && to.buffer != Buffer::IN {
            self.push(chunks, to, from);
            self.mark_last_in_switch();
        }
    }
}
