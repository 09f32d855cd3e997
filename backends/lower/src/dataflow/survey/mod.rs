//! Gives one rank its share of a band's graph, without building the graph of the whole group.
//!
//! A few facts depend on the whole group: which values are live, how long each is read, what it
//! holds, and how many slots the busiest rank needs. The survey finds those for intervals of
//! chunks and not for pieces, so its work follows the band's sources, as the proof's does. Only
//! the share itself is cut into pieces.
//!
//! `liveness` walks the band backwards and finds the `extents`, `input_copies` walks it forwards,
//! and `share` cuts out one rank's part.

mod extents;
mod input_copies;
mod liveness;
mod occupancy;
mod share;
mod view;

use extents::Extents;
use input_copies::InputCopies;
use kanga_ir::Proved;
use kanga_support::memory;
use rustc_hash::FxHashSet;
pub(crate) use share::Lifetime;
pub use share::Share;
use view::BandView;

use super::build::LEAST_BYTES_PER_OPERAND;
use crate::error::{MAX_OPERANDS, TooLarge};

/// What one pass over a band has found out, for the ranks that it was asked about.
pub struct Survey<'a> {
    view: BandView<'a>,
    positions: Vec<usize>,
    extents: Extents,
    input_copies: InputCopies,
    most_slots: u64,
    has_partial_sums: bool,
}

impl<'a> Survey<'a> {
    /// Surveys one band of one group, so that it can give the shares of these `positions`.
    ///
    /// It fails if the share of any member is too large, so that all ranks fail together.
    ///
    /// # Panics
    /// If the schedule has no such collective, group, band or position.
    pub fn new(
        proved: &'a Proved,
        collective: usize,
        group: usize,
        band: usize,
        positions: &[usize],
    ) -> Result<Survey<'a>, TooLarge> {
        let view = BandView::new(&proved.collectives[collective], group, band);
        let is_watched = with_peers(&view, positions);
        let found = liveness::find(&view, &is_watched)?;
        for (position, &operands) in found.operands.iter().enumerate() {
            if operands > MAX_OPERANDS {
                return Err(TooLarge::Share { position, operands });
            }
        }
        for &position in positions {
            memory::check(found.operands[position] * LEAST_BYTES_PER_OPERAND)?;
        }
        tracing::info!(
            algorithm = view.part.band.algorithm,
            ranks = view.size(),
            pieces = view.pieces.per_block(),
            most_slots = found.most_slots,
            "surveyed a band"
        );
        Ok(Survey {
            positions: positions.to_vec(),
            input_copies: InputCopies::find(&view, &is_watched),
            extents: found.extents,
            most_slots: found.most_slots,
            has_partial_sums: found.has_partial_sums,
            view,
        })
    }

    /// # Panics
    /// If the survey was not made for this position.
    pub fn share(&self, position: usize) -> Share {
        assert!(self.positions.contains(&position));
        share::build(&self.view, &self.extents, &self.input_copies, position)
    }

    /// Returns a number of slots that no member's pull program exceeds, even in a call in place.
    /// Every rank's survey finds the same number.
    pub fn most_slots(&self) -> u64 {
        self.most_slots
    }

    /// Whether any member has a value that is a [`kanga_ir::Content::PartialSum`].
    pub fn has_partial_sums(&self) -> bool {
        self.has_partial_sums
    }
}

/// Says of each member whether it is at one of `positions`, reads from one, or is read by one.
fn with_peers(view: &BandView, positions: &[usize]) -> Vec<bool> {
    let ranks: FxHashSet<_> = positions.iter().map(|&it| view.members[it]).collect();
    let mut is_watched = vec![false; view.size()];
    for &position in positions {
        is_watched[position] = true;
    }
    for (_, instructions) in view.part.steps() {
        for (_, instruction) in instructions {
            let is_ours = ranks.contains(&instruction.to.rank);
            for source in instruction.remote_sources() {
                if is_ours {
                    is_watched[view.position(source.rank)] = true;
                }
                if ranks.contains(&source.rank) {
                    is_watched[view.position(instruction.to.rank)] = true;
                }
            }
        }
    }
    is_watched
}
