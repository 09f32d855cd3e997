//! Counts the partial sums that each source reads, so that the time model can price them as wide.

use super::{execute::execute_proved, fault::InstructionId};
use crate::{Band, Collective, numbering::Numbering};

/// Returns, for each step, how many chunks of each of its sources hold a partial sum. The sources
/// of a step are numbered through all of its instructions.
///
/// # Panics
/// It panics if the band is wrong.
pub(crate) fn partial_reads(collective: &Collective, band: &Band) -> Vec<Vec<u64>> {
    let steps = band.steps.iter();
    let mut counts: Vec<_> = steps.map(|step| vec![0; step.source_count()]).collect();
    let mut count = |id: InstructionId, source: usize, chunks: u64| {
        let first = band.steps[id.step as usize].first_source(id.index as usize);
        counts[id.step as usize][first + source] += chunks;
    };
    let numbering = Numbering::choose(collective, band, u64::MAX);
    execute_proved(collective, band, &numbering, Some(&mut count));
    counts
}
