//! The settings of one synthesis.

use smallvec::{SmallVec, smallvec};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SpreadAttempt {
    /// Each block is cut into this many chunks.
    pub chunks: usize,
    /// A *round* is the time of one chunk on a link of this many bytes per second.
    pub(super) reference_bandwidth: u64,
    /// These are the rounds of the first steps. The last entry holds for all later ones.
    pub(super) rounds: SmallVec<[u32; 4]>,
    pub(super) seed: u32,
}

impl SpreadAttempt {
    /// A flood puts no limit on any link, and so takes the fewest steps.
    pub(super) fn flood(chunks: usize) -> SpreadAttempt {
        SpreadAttempt::even(chunks, 1, u32::MAX)
    }

    pub(super) fn is_a_flood(&self) -> bool {
        self.rounds[0] == u32::MAX
    }

    /// All its steps have the same number of rounds.
    pub(super) fn even(chunks: usize, reference_bandwidth: u64, rounds: u32) -> SpreadAttempt {
        SpreadAttempt {
            chunks,
            reference_bandwidth,
            rounds: smallvec![rounds],
            seed: 0,
        }
    }

    /// Returns how many whole chunks each link can carry in a step.
    pub(super) fn budgets(&self, bandwidths: &[f64], step: usize) -> Vec<f64> {
        let rounds = f64::from(self.rounds[step.min(self.rounds.len() - 1)]);
        let reference = self.reference_bandwidth as f64;
        let chunks = |bandwidth: &f64| (rounds * bandwidth / reference + 1e-6).floor();
        bandwidths.iter().map(chunks).collect()
    }
}
