//! Shows other tools the expression trees that a proof builds, so that they can compare two
//! schedules.

use std::ops::Range;

use super::{execute::execute_proved, state::State, trees::Value};
use crate::{Band, Buffer, Collective, Rank, numbering::Numbering};

/// The trees of one band, by number.
///
/// The first trees are the inputs, each numbered by its member's position in the group. Each later
/// tree is a fold that some instruction makes.
pub struct Folds(State);

impl Folds {
    /// Runs a band of a proved schedule on symbols once more, and keeps its trees.
    ///
    /// # Panics
    /// It panics if the collective does not reduce, and may do so if the band was never proved.
    pub fn new(collective: &Collective, band: &Band) -> Folds {
        assert!(collective.kind.reduces());
        let numbering = Numbering::as_written(band);
        Folds(execute_proved(collective, band, &numbering, None))
    }

    /// Lists the operands of each tree, from left to right.
    ///
    /// An input has no operands, and those of a fold have lower numbers than the fold.
    pub fn trees(&self) -> impl Iterator<Item = impl Iterator<Item = usize>> {
        let trees = self.0.trees.operands_of_all();
        trees.map(|operands| operands.iter().copied().map(Value::number))
    }

    /// Returns the numbers of the trees that `chunks` hold in the output of `rank`.
    ///
    /// `rank` must be a member of the group with index `group`, and its output must have those
    /// chunks.
    pub fn output(&self, group: usize, rank: Rank, chunks: Range<u64>) -> Vec<(Range<u64>, usize)> {
        let mut output = vec![];
        for held in self.0.buffer(rank.at(Buffer::OUT)).intervals(chunks) {
            if held.value == Value::RESULT {
                let results = self.0.results[group].intervals(held.chunks());
                output.extend(results.map(|result| (result.chunks(), result.value.number())));
            } else {
                output.push((held.chunks(), held.value.number()));
            }
        }
        output
    }
}
