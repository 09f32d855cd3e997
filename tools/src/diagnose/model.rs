//! Asks the time model about a benchmark, which it prices just as a calibration does.

use itertools::Itertools;
use kanga_compiler::Policy;
use kanga_ir::{
    Kind, Rank, Topology,
    topology::{Fault, Scope, TopologySpec},
    units::Bytes,
};

use super::{comparison::largest_sizes, statistics::median};
use crate::{
    calibrate::{Subject, Workload, tier},
    import::benchmark::{Sample, Setup},
};

/// The model is best at large sizes, so only those count that are at least this fraction of the
/// largest.
const SIZE_RANGE: u64 = 4;
pub const SMALLEST_JUDGED_SIZE: Bytes = Bytes(16 << 20);
/// From each of these sizes up, healthy machines stay within that ratio of the model.
const TOLERANCES: [(Bytes, f64); 3] = [
    (Bytes(1_000_000_000), 1.15),
    (Bytes(250_000_000), 1.35),
    (SMALLEST_JUDGED_SIZE, 1.5),
];

/// A benchmark on certain ranks of a machine, and the times that it took.
pub struct Trial {
    workload: Workload,
    samples: Vec<Sample>,
    /// The outermost scope whose links it crosses.
    pub tier: Scope,
    /// These say what had to be assumed about the run.
    pub warnings: Vec<String>,
}

impl Trial {
    /// `nodes` has the node of each host, counted among those that are present. If it is empty, the
    /// hosts are the first nodes. It fails with the reason if the benchmark does not fit.
    pub fn new(
        topology: &Topology,
        setup: &Setup,
        nodes: &[usize],
        samples: &[Sample],
    ) -> Result<Trial, String> {
        let mut setup = setup.clone();
        for seat in &mut setup.seats {
            seat.host = nodes.get(seat.host).copied().unwrap_or(seat.host);
        }
        let subject = Subject {
            topology,
            source: None,
            schedule: None,
            sizes: Bytes(0)..=Bytes(u64::MAX),
            policy: Policy::default(),
            is_select_given: false,
        };
        let mut warnings = vec![];
        let workload = Workload::new(&subject, &setup, &mut warnings)?;
        let tier = tier::of_group(topology, workload.first_group());
        Ok(Trial {
            tier: tier.ok_or("a run on one rank uses no link")?,
            workload,
            warnings,
            samples: judged_samples(samples).to_vec(),
        })
    }

    pub fn ranks(&self) -> &[Rank] {
        self.workload.first_group()
    }

    /// Returns the seconds that the model gives to each of the [`judged_samples`].
    pub fn predict(&self, topology: &Topology) -> Result<Vec<f64>, String> {
        self.workload.predict(topology, &self.sizes())
    }

    /// Returns the measured time over that on a machine with the same ranks, if it can run there.
    pub fn ratio_on(&self, spec: TopologySpec) -> Option<f64> {
        let topology = Topology::new(spec).ok()?;
        let sizes = self.sizes();
        let predictions = match &self.workload {
            // A search asks this many times, and the bound would take most of its time.
            Workload::Nccl(run) => run.seconds_of(&topology, &run.picks(&topology, &sizes), &sizes),
            other => other.predict(&topology, &sizes).ok()?,
        };
        Some(ratio(&self.samples, &predictions))
    }

    fn sizes(&self) -> Vec<Bytes> {
        self.samples.iter().map(|sample| sample.size).collect()
    }

    /// Finds, by bisection, the factor up to 1 at which measured ÷ predicted time on a `machine` is
    /// this `ratio`. The machine must get no slower as the factor rises.
    pub fn solve(&self, ratio: f64, machine: &dyn Fn(f64) -> TopologySpec) -> Option<f64> {
        const LEAST_FACTOR: f64 = 1e-6;
        const HALVINGS: usize = 16;
        let is_too_fast = |factor| Some(self.ratio_on(machine(factor))? > ratio);
        let mut low = LEAST_FACTOR;
        let mut high = 1.0;
        if is_too_fast(low)? || !is_too_fast(high)? {
            return None;
        }
        for _ in 0..HALVINGS {
            let middle = (low * high).sqrt();
            if is_too_fast(middle)? {
                high = middle;
            } else {
                low = middle;
            }
        }
        Some(low)
    }
}

/// Returns those of the samples that are set against the model. Their sizes must rise.
pub fn judged_samples(samples: &[Sample]) -> &[Sample] {
    largest_sizes(samples, SIZE_RANGE)
}

/// Returns the median of measured ÷ predicted time.
pub fn ratio(samples: &[Sample], predictions: &[f64]) -> f64 {
    let pairs = samples.iter().zip(predictions);
    let ratios = pairs.map(|(sample, predicted)| sample.seconds / predicted);
    median(&ratios.collect_vec())
}

/// Returns the greatest ratio that the model's own error explains, in a run that goes up to this
/// size. It is `None` where latency decides the time, since the model may be far off there.
pub fn tolerance(setup: &Setup, largest_size: Bytes) -> Option<f64> {
    let mut tolerances = TOLERANCES.iter();
    let &(_, tolerance) = tolerances.find(|(size, _)| largest_size >= *size)?;
    // In public logs, a sendrecv with one rank on each host gets only half of a network port.
    let mut hosts = setup.seats.iter().map(|seat| seat.host);
    if setup.kind == Kind::Permute && !setup.seats.is_empty() && hosts.all_unique() {
        return Some(2.0 * tolerance);
    }
    Some(tolerance)
}

/// Returns the faults that leave some ranks only a `factor` of the bandwidth of their links in a tier.
pub fn slow_links(topology: &Topology, tier: Scope, ranks: [Rank; 2], factor: f64) -> Vec<Fault> {
    let [first, last] = ranks;
    let axes = tier::layers(topology, tier).map(|layer| &layer.axis);
    let slow = axes
        .filter(|axis| !tier::is_spine(axis))
        .map(|axis| Fault::Slow {
            first,
            last,
            axis: axis.name.clone(),
            factor,
        });
    slow.collect()
}

pub fn with_faults(topology: &Topology, faults: Vec<Fault>) -> TopologySpec {
    let mut spec = topology.spec();
    spec.faults.extend(faults);
    spec
}

pub fn all_ranks(topology: &Topology) -> [Rank; 2] {
    [Rank(0), Rank(topology.ranks() - 1)]
}

/// Returns the numbers of the nodes that have a rank which is present.
pub fn present_nodes(topology: &Topology) -> Vec<u32> {
    let ranks = topology.present().into_iter();
    let nodes = ranks.map(|rank| topology.container(Scope::Node, rank));
    nodes.dedup().collect()
}

/// Whether nothing but one switch joins the nodes, so that all pairs of them are alike.
pub fn has_flat_network(topology: &Topology) -> bool {
    let axes = topology.layers().iter().map(|layer| &layer.axis);
    match axes.filter(|axis| axis.scope > Scope::Node).collect_vec()[..] {
        [] => true,
        [only] => only.scope == Scope::Cluster && only.wiring.is_switched(),
        _ => false,
    }
}
