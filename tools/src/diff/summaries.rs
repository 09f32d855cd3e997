//! Compares the bands of two collectives by their summaries, where their steps are not at hand.

use kanga_ir::{Band, Collective, listing::BandSummary};

use super::{
    sides::Sides,
    size_range::{SizeRange, common_ranges},
};

/// A range of sizes in which the two summaries differ.
pub struct ChangedSummary<'a> {
    pub sizes: SizeRange,
    pub bands: Sides<(&'a Band, &'a BandSummary)>,
}

/// Each side has a summary for each of its bands.
pub fn compare<'a>(
    collectives: Sides<&'a Collective>,
    summaries: Sides<&'a [BandSummary]>,
) -> Vec<ChangedSummary<'a>> {
    let mut changed = vec![];
    for sizes in common_ranges(collectives) {
        let bands = collectives.zip(summaries).map(|(collective, summaries)| {
            let index = collective.band_for(sizes.typical);
            (&collective.bands[index], &summaries[index])
        });
        let descriptions = bands.map(|(band, summary)| summary.describe_steps(band));
        // A band whose border has moved is priced at another size, which is no change in this range.
        let Sides { old, new } = bands.map(|(_, summary)| summary);
        let price_changed = old.size == new.size && old.price != new.price;
        if price_changed || !descriptions.are_equal() {
            changed.push(ChangedSummary { sizes, bands });
        }
    }
    changed
}

impl ChangedSummary<'_> {
    pub fn has_the_same_steps(&self) -> bool {
        let steps = self
            .bands
            .map(|(band, summary)| (band.chunks, summary.digest));
        steps.are_equal()
    }
}
