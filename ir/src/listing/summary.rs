//! Works out the comments that open a listing. They show a reviewer which bands changed, and at
//! what cost.

use kanga_support::figures::{amount, counted, duration};

use super::{hash::hash_of_steps, words::name_word};
use crate::{
    Band, Collective, Topology,
    cost::{band_time, bytes_sent, typical_size},
    units::Bytes,
};

/// What the summary says of a band, beyond what the band's own line does.
#[derive(Clone, Debug, PartialEq)]
pub struct BandSummary {
    /// This reads like `4 steps, 12 instructions`.
    pub counts: String,
    /// This hash stands for all that the steps do.
    pub digest: u64,
    /// The size at which the band is priced.
    pub size: Bytes,
    /// This reads like `4.194 MB sent per rank, 103.9 us predicted`.
    pub price: String,
}

impl BandSummary {
    /// Sums up each band of a proved collective.
    pub(super) fn of_all(topology: Option<&Topology>, collective: &Collective) -> Vec<BandSummary> {
        let mut summaries = vec![];
        for (index, band) in collective.bands.iter().enumerate() {
            let size = priced_size(collective, index);
            let sent = amount(bytes_sent(collective, band, size));
            let mut price = format!("{sent} sent per rank");
            if let Some(topology) = topology {
                let seconds = band_time(topology, collective, band).seconds(size);
                price += &format!(", {} predicted", duration(seconds));
            }
            let steps = counted(band.steps.len() as u64, "step");
            let instructions = counted(band.instruction_count(), "instruction");
            summaries.push(BandSummary {
                counts: format!("{steps}, {instructions}"),
                digest: hash_of_steps(band),
                size,
                price,
            });
        }
        summaries
    }

    /// Writes a text such as `ring, 3 chunks, 4 steps, 12 instructions, digest f51ce88bed63`.
    pub fn describe_steps(&self, band: &Band) -> String {
        let BandSummary { counts, digest, .. } = self;
        format!("{}, {counts}, digest {digest:012x}", describe_cut(band))
    }

    /// Writes a text such as `at 3 MiB: 4.194 MB sent per rank, 103.9 us predicted`.
    pub fn describe_price(&self) -> String {
        format!("at {}: {}", self.size, self.price)
    }
}

/// Returns the summary of one collective: a heading, and two lines for each band. Each line is to
/// follow a `#`.
pub fn lines(collective: &Collective, summaries: &[BandSummary]) -> Vec<String> {
    let name = name_word(&collective.name);
    let mut lines = vec![format!(" {name}: {}", collective.headline())];
    for (index, (band, summary)) in collective.bands.iter().zip(summaries).enumerate() {
        let sizes = collective.band_sizes(index);
        lines.push(format!("   {sizes}: {}", summary.describe_steps(band)));
        lines.push(format!("     {}", summary.describe_price()));
    }
    lines
}

pub fn priced_size(collective: &Collective, band: usize) -> Bytes {
    let above = collective.size_below_band(band);
    typical_size(collective, above, collective.bands[band].max_bytes)
}

fn describe_cut(band: &Band) -> String {
    format!("{}, {}", band.label(), counted(band.chunks, "chunk"))
}
