//! Settles the easy cases, and keeps the expressions of a band for as long as they are needed.

use kanga_ir::{Band, Collective, Op, order_matters};

use super::{
    block_pair::BlockPair,
    expressions::{ExpressionTable, OutputBlock},
    search,
    verdict::Verdict,
};
use crate::diff::{sides::Sides, size_range::SizeRange};

/// Compares the order of summation of two collectives, for one range of sizes after another.
pub struct SummationComparer<'a> {
    collectives: Sides<&'a Collective>,
    ranks_may_disagree: bool,
    table: ExpressionTable,
    /// A band may serve the next range too, and finding its expressions takes as long as its proof.
    latest: Sides<Option<BandOutputs>>,
}

struct BandOutputs {
    band_index: usize,
    blocks: Vec<OutputBlock>,
}

impl<'a> SummationComparer<'a> {
    pub fn new(collectives: Sides<&'a Collective>, ranks_may_disagree: bool) -> Self {
        SummationComparer {
            collectives,
            ranks_may_disagree,
            table: ExpressionTable::default(),
            latest: Sides::new(None, None),
        }
    }

    /// Returns `None` if neither side sums anything.
    pub fn compare(&mut self, band_indices: Sides<usize>, sizes: SizeRange) -> Option<Verdict> {
        let Sides { old, new } = self.collectives;
        if !old.kind.reduces() && !new.kind.reduces() {
            return None;
        }
        if let Some(reason) = reason_not_to_compare(old, new) {
            return Some(Verdict::NotCompared(reason));
        }
        if !order_matters(new.dtype, new.op) {
            return Some(Verdict::Irrelevant(new.dtype, new.op));
        }

        if new.op == Op::Avg && old.wide_type() != new.wide_type() {
            return Some(Verdict::OneDividesInF32);
        }

        // Nothing is known of a switch's order, not even that it stays the same from call to call.
        let old_sums_in_switch = sums_in_switch(&old.bands[band_indices.old]);
        let new_sums_in_switch = sums_in_switch(&new.bands[band_indices.new]);
        if old_sums_in_switch && new_sums_in_switch {
            return Some(Verdict::NotCompared("a switch sums in an order of its own"));
        } else if old_sums_in_switch || new_sums_in_switch {
            return Some(Verdict::OneSumsInSwitch);
        }

        let latest = std::mem::take(&mut self.latest);
        let outputs = Sides {
            old: self.outputs_of(old, band_indices.old, latest.old),
            new: self.outputs_of(new, band_indices.new, latest.new),
        };
        let mut pairs = vec![];
        for (old_block, new_block) in outputs.old.blocks.iter().zip(&outputs.new.blocks) {
            pairs.push(BlockPair::new(
                Sides::new(old_block, new_block),
                new.dtype,
                sizes,
            ));
        }
        let verdict = search::judge(&pairs, sizes);
        self.latest = outputs.map(Some);
        Some(verdict)
    }

    fn outputs_of(
        &mut self,
        collective: &Collective,
        band_index: usize,
        latest: Option<BandOutputs>,
    ) -> BandOutputs {
        if let Some(outputs) = latest
            && outputs.band_index == band_index
        {
            return outputs;
        }
        let band = &collective.bands[band_index];
        let blocks = self
            .table
            .output_blocks(collective, band, self.ranks_may_disagree);
        BandOutputs { band_index, blocks }
    }
}

/// A multicast only copies, and so changes no bit.
fn sums_in_switch(band: &Band) -> bool {
    let mut in_switch = band.steps.iter().flat_map(|step| step.in_switch());
    in_switch.any(|instruction| instruction.from.len() > 1)
}

fn reason_not_to_compare(old: &Collective, new: &Collective) -> Option<&'static str> {
    if old.kind != new.kind {
        Some("the kinds differ")
    } else if old.dtype != new.dtype {
        Some("the types differ")
    } else if old.op != new.op {
        Some("the operators differ")
    } else if old.groups != new.groups {
        Some("the groups differ")
    } else {
        None
    }
}
