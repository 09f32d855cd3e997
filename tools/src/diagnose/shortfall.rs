//! Finds the runs that are slower than the user's topology allows for.

use itertools::Itertools;
use kanga_ir::Topology;
use rustc_hash::FxHashMap;

use super::{
    comparison::{Comparison, Measurement},
    explanation::{self, Explanations},
    hosts::{Host, printable},
    model::{self, SMALLEST_JUDGED_SIZE, Trial},
};

/// Runs whose ratios are within this factor of each other are reported together.
const ALIKE: f64 = 1.25;

/// Some runs of one benchmark that miss the model by about the same ratio.
pub struct Shortfall<'a> {
    pub comparison: &'a Comparison,
    pub measurements: Vec<&'a Measurement>,
    /// The median of their measured ÷ predicted times.
    pub ratio: f64,
    pub explanations: Explanations,
    /// If one of these guesses about the run is wrong, the shortfall may be no fault.
    assumptions: Vec<String>,
}

/// Fails if there are runs and none of them fits the topology, since a check must not pass then.
pub fn find<'a>(
    topology: &Topology,
    comparisons: &'a [Comparison],
    host_order: &[Host],
    warnings: &mut Vec<String>,
) -> Result<Vec<Shortfall<'a>>, Vec<String>> {
    let judge = Judge::new(topology, host_order);
    let mut shortfalls = vec![];
    let mut has_any_fit = false;
    for comparison in comparisons {
        if comparison.largest_size() < SMALLEST_JUDGED_SIZE {
            let log = printable(&comparison.measurements[0].logs[0]);
            warnings.push(format!(
                "{log}: its {} is not compared with the topology, which needs a size of at least \
                 {SMALLEST_JUDGED_SIZE}",
                comparison.title()
            ));
        }
        let mut misfits = vec![];
        shortfalls.extend(judge.shortfalls(comparison, &mut misfits));
        has_any_fit |= misfits.len() < comparison.measurements.len();
        if let Some((measurement, cause)) = misfits.first() {
            let log = printable(&measurement.logs[0]);
            warnings.push(format!(
                "{log}: its {} is not compared with the topology: {cause}",
                comparison.title()
            ));
        }
    }
    if !has_any_fit && !comparisons.is_empty() {
        return Err(std::mem::take(warnings));
    }
    for shortfall in &shortfalls {
        let log = printable(&shortfall.measurements[0].logs[0]);
        warnings.extend(
            shortfall
                .assumptions
                .iter()
                .map(|it| format!("{log}: {it}")),
        );
    }
    Ok(shortfalls)
}

struct Judge<'t> {
    topology: &'t Topology,
    /// The node of each host. It is empty if every run is taken to be on the first nodes.
    node_of: FxHashMap<Host, usize>,
}

impl<'t> Judge<'t> {
    /// A topology does not name its hosts. If it has a node for each, they are taken in order.
    fn new(topology: &'t Topology, host_order: &[Host]) -> Judge<'t> {
        let are_nodes_alike = model::has_flat_network(topology) && topology.faults().is_empty();
        let mut node_of = FxHashMap::default();
        if !are_nodes_alike && model::present_nodes(topology).len() == host_order.len() {
            node_of.extend(host_order.iter().copied().zip(0..));
        }
        Judge { topology, node_of }
    }

    /// It adds the measurements that do not fit the topology to `misfits`, each with the reason.
    fn shortfalls<'a>(
        &self,
        comparison: &'a Comparison,
        misfits: &mut Vec<(&'a Measurement, String)>,
    ) -> Vec<Shortfall<'a>> {
        let mut slow = self.slow_measurements(comparison, misfits);
        slow.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        let mut shortfalls = vec![];
        let mut rest = &slow[..];
        while let Some((least, _)) = rest.first() {
            let count = rest.partition_point(|(ratio, _)| *ratio <= least * ALIKE);
            let (alike, slower) = rest.split_at(count);
            let (ratio, middle) = alike[count / 2];
            let trial = self
                .trial(comparison, middle)
                .expect("a run on these nodes was priced");
            shortfalls.push(Shortfall {
                comparison,
                measurements: alike.iter().map(|&(_, it)| it).collect(),
                ratio,
                explanations: explanation::explain(self.topology, &trial),
                assumptions: trial.warnings,
            });
            rest = slower;
        }
        shortfalls
    }

    /// Returns each measurement that is too slow, after its ratio.
    fn slow_measurements<'a>(
        &self,
        comparison: &'a Comparison,
        misfits: &mut Vec<(&'a Measurement, String)>,
    ) -> Vec<(f64, &'a Measurement)> {
        // Most runs are on nodes that are alike and at the same sizes, so they share a prediction.
        let mut predictions = FxHashMap::default();
        let mut slow = vec![];
        for measurement in &comparison.measurements {
            let samples = model::judged_samples(&measurement.samples);
            let sizes = samples.iter().map(|sample| sample.size).collect_vec();
            let tolerance = model::tolerance(&comparison.setup, sizes[sizes.len() - 1]);
            let key = (self.nodes(measurement), sizes);
            let predict = || self.trial(comparison, measurement)?.predict(self.topology);
            let ratio = match predictions.entry(key).or_insert_with(predict) {
                Ok(predicted) => model::ratio(samples, predicted),
                Err(cause) => {
                    misfits.push((measurement, cause.clone()));
                    continue;
                }
            };
            if tolerance.is_some_and(|tolerance| ratio > tolerance) {
                slow.push((ratio, measurement));
            }
        }
        slow
    }

    fn nodes(&self, measurement: &Measurement) -> Vec<usize> {
        let hosts = measurement.hosts.iter();
        let nodes = hosts.filter_map(|host| self.node_of.get(host));
        nodes.copied().collect()
    }

    fn trial(&self, comparison: &Comparison, measurement: &Measurement) -> Result<Trial, String> {
        let nodes = self.nodes(measurement);
        Trial::new(
            self.topology,
            &comparison.setup,
            &nodes,
            &measurement.samples,
        )
    }
}
