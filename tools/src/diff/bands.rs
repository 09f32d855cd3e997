//! Compares the bands of two collectives, range of sizes by range of sizes.

use kanga_ir::{
    Band, Collective, Topology,
    cost::{band_time, bytes_sent},
    units::Bytes,
};
use kanga_support::figures::duration;

use super::{
    instructions::{StepDifference, first_difference},
    sides::Sides,
    size_range::{SizeRange, common_ranges},
    summation::{SummationComparer, Verdict},
};

/// What the comparison of bands must know of the whole schedules.
pub struct Context<'a> {
    pub topologies: Sides<Option<&'a Topology>>,
    /// On another machine, even equal steps may take another time.
    pub machine_changed: bool,
    /// Whether the ranks of some all-reduce sum in different orders.
    pub ranks_may_disagree: bool,
}

/// A range of sizes in which the two sides differ.
pub struct ChangedRange<'a> {
    pub sizes: SizeRange,
    pub bands: Sides<PricedBand<'a>>,
    pub first_difference: Option<StepDifference<'a>>,
    /// This is `None` if nothing is summed, or if only the time has changed.
    pub summation: Option<Verdict>,
}

/// A band, and its figures at the typical size of a range.
pub struct PricedBand<'a> {
    pub band: &'a Band,
    /// The bytes of the rank that sends most.
    pub bytes_sent: f64,
    /// This is `None` for a schedule that names no machine.
    pub seconds: Option<f64>,
}

pub fn compare<'a>(collectives: Sides<&'a Collective>, context: &Context) -> Vec<ChangedRange<'a>> {
    let mut comparer = SummationComparer::new(collectives, context.ranks_may_disagree);
    // The same instructions send other bytes and round elsewhere if their partial sums are wider.
    let widths_are_equal = collectives.map(Collective::wide_type).are_equal();
    let mut changed = vec![];
    for sizes in common_ranges(collectives) {
        let indices = collectives.map(|collective| collective.band_for(sizes.typical));
        let bands = collectives
            .zip(indices)
            .map(|(collective, index)| &collective.bands[index]);
        let first_difference = first_difference(bands);
        let headers = bands.map(|band| (&band.algorithm, band.protocol, band.chunks));
        let bands_are_equal = first_difference.is_none() && headers.are_equal() && widths_are_equal;
        if bands_are_equal && !context.machine_changed && !may_differ_in_messages(bands, context) {
            continue;
        }

        let on_machines = collectives.zip(context.topologies);
        let priced = on_machines
            .map(|(collective, topology)| PricedBand::new(collective, topology, sizes.typical));
        let mut summation = None;
        if !bands_are_equal {
            summation = comparer.compare(indices, sizes);
        } else if visible_change_of_time(&priced).is_none() {
            continue;
        }
        changed.push(ChangedRange {
            sizes,
            bands: priced,
            first_difference,
            summation,
        });
    }
    changed
}

/// Bands that mean the same may gather their chunks into different instructions. That changes the
/// time where messages have a cost, and where it decides which copies make one multicast.
fn may_differ_in_messages(bands: Sides<&Band>, context: &Context) -> bool {
    let Some(topology) = context.topologies.new else {
        return false;
    };
    let messages_cost = topology.layers().iter().any(|it| it.charges.message > 0.0);
    (messages_cost || bands.new.uses_a_switch()) && bands.old.steps != bands.new.steps
}

/// Returns both times if there are two, and they differ in the digits that the report prints.
pub fn visible_change_of_time(bands: &Sides<PricedBand>) -> Option<Sides<f64>> {
    let seconds = Sides::new(bands.old.seconds?, bands.new.seconds?);
    let is_visible = !seconds.map(duration).are_equal();
    is_visible.then_some(seconds)
}

impl<'a> PricedBand<'a> {
    fn new(collective: &'a Collective, topology: Option<&Topology>, size: Bytes) -> PricedBand<'a> {
        let band = &collective.bands[collective.band_for(size)];
        PricedBand {
            band,
            bytes_sent: bytes_sent(collective, band, size),
            seconds: topology.map(|topology| band_time(topology, collective, band).seconds(size)),
        }
    }
}
