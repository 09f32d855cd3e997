//! Proves one band, under the numbering of its chunks that takes the least work.

use super::{
    context::Context,
    execute::execute,
    fault::{Disagreement, Fault},
    outputs::{self, Agreement},
};
use crate::{Band, Collective, Step, numbering::Numbering};

/// Where a fault affects many chunks, the numbering decides which of them is named. So a wrong band
/// is proved again as it is written, if that takes no more reads than this, which is about a second.
const MAX_READS_TO_REPEAT: u64 = 1 << 24;

#[derive(Clone, Copy)]
pub struct BandProof<'a> {
    pub collective: &'a Collective,
    pub band: &'a Band,
    pub agreement: Agreement,
}

/// Where ranks may disagree, a right band comes with the first two that do.
pub type Verdict = Result<Option<Disagreement>, Fault>;

impl BandProof<'_> {
    /// `context` must already know the collective's members.
    pub fn run(self, context: &mut Context, after_step: &mut dyn FnMut(&Step)) -> Verdict {
        let budget_before = context.budget;
        let max_work = budget_before.work_to_renumber();
        let numbering = Numbering::choose(self.collective, self.band, max_work);
        let verdict = self.run_under(&numbering, context, after_step);
        if verdict == Ok(None) || numbering.is_as_written() {
            return verdict;
        }
        let as_written = Numbering::as_written(self.band);
        if as_written.reads() > MAX_READS_TO_REPEAT.min(budget_before.reads_left()) {
            return verdict;
        }
        context.budget = budget_before;
        self.run_under(&as_written, context, &mut |_| {})
    }

    pub fn run_under(
        self,
        numbering: &Numbering,
        context: &mut Context,
        after_step: &mut dyn FnMut(&Step),
    ) -> Verdict {
        let BandProof {
            collective,
            band,
            agreement,
        } = self;
        let reserved = context.budget.reserve_reads(numbering.work());
        reserved.map_err(Fault::of_file)?;
        let state = execute(context, collective, band, numbering, after_step, None)?;
        outputs::check(collective, band, numbering, &state, agreement)
    }
}
