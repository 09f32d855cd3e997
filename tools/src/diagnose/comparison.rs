//! Sets the runs of one benchmark side by side, and measures each against a healthy one.
//!
//! All that follows works on *slowness*, which is the natural logarithm of a run's time over the
//! healthy time. It is 0 for a healthy run and 0.18 for one that takes 20% longer.
//!
//! The healthy time is not the median of all runs, since most of them may be slow: in a cluster of
//! three racks, two thirds of the pairs cross between racks. It is the centre of the fastest
//! cluster of times. That is found by mean shift (Fukunaga and Hostetler, 1975) with a median in
//! place of the mean. The noise is then the median absolute deviation of the runs that are faster
//! than that centre, which no fault can have touched.

use std::collections::BTreeMap;

use itertools::Itertools;
use kanga_ir::{Kind, units::Bytes};
use kanga_support::figures::counted;

use super::{
    evidence::{Evidence, Record},
    hosts::Host,
    statistics::{median, quantile, spread},
};
use crate::import::benchmark::{Maker, Sample, Setup};

/// One measurement must take this many times as long as a healthy one to be called slow. Healthy
/// pairs in public logs differ by up to 1.12 times, with the switches that lie between them.
const SLOW_ALONE: f64 = 1.15;
/// The median of several is surer, and so it may be nearer to healthy.
const SLOW_TOGETHER: f64 = 1.125;
/// Normal noise passes this many standard deviations once in 300,000 measurements.
const DEVIATIONS: f64 = 4.5;
/// The median of n values has this many times the error of their mean.
const ERROR_OF_MEDIAN: f64 = 1.253;
/// A slowness up to this one is taken as healthy while the healthy time is sought.
pub const HEALTHY_WIDTH: f64 = 0.09;
/// More noise than this is itself a fault, and must not hide others.
const MOST_NOISE: f64 = 0.1;
/// These join the distances from which the noise is estimated, so that one or two odd runs do not
/// decide it in a small cluster. They stand for a noise of 2%.
const USUAL_LEADS: [f64; 3] = [0.0135; 3];

/// Smaller calls show latency, which varies far more from run to run than bandwidth does.
const SMALLEST_STEADY_SIZE: Bytes = Bytes(1 << 20);
/// A run is judged by those sizes that are at least this fraction of its largest.
const SIZE_RANGE: u64 = 16;
/// Sizes within this factor of each other, such as 1 GB and 1 GiB, reach the same bandwidth.
const NEAR_SIZES: f64 = 1.08;

/// One benchmark, on any number of different sets of hosts.
pub struct Comparison {
    pub setup: Setup,
    /// There is at least one.
    pub measurements: Vec<Measurement>,
    /// The times of a healthy run at the largest sizes, which rise.
    pub healthy: Vec<Sample>,
    /// The standard deviation of the slowness of healthy runs.
    pub noise: f64,
}

/// All runs of one benchmark on one set of hosts.
pub struct Measurement {
    pub hosts: Vec<Host>,
    pub logs: Vec<String>,
    /// There is one for each size, and the sizes rise.
    pub samples: Vec<Sample>,
    pub slowness: f64,
    /// At the largest size, its slowest repeat took this many times as long as its fastest.
    pub unsteadiness: f64,
}

/// Returns the comparisons, those with the fewest hosts in a run first.
pub fn compare(evidence: &Evidence) -> Vec<Comparison> {
    let mut comparisons = vec![];
    for (setup, records) in by_benchmark(evidence) {
        let mut by_place: BTreeMap<_, Vec<&Record>> = BTreeMap::new();
        for record in records {
            by_place.entry(record.place()).or_default().push(record);
        }
        let mut rest = by_place.values().map(|it| join_repeats(it)).collect_vec();
        while !rest.is_empty() {
            comparisons.push(Comparison::take_from(&mut rest, &setup));
        }
    }
    comparisons.sort_by_key(Comparison::hosts_per_run);
    comparisons
}

/// Runs are alike if they differ in nothing but their hosts, the model of their GPUs, and the order
/// in which their ranks were dealt out to the hosts.
fn by_benchmark(evidence: &Evidence) -> Vec<(Setup, Vec<&Record>)> {
    let mut benchmarks: Vec<(Setup, Vec<&Record>)> = vec![];
    let mut keys = vec![];
    for record in evidence.records.iter().filter(|it| !it.has_failed()) {
        let Some(sweep) = &record.run.sweep else {
            continue;
        };
        let key = (record.hosts.len(), canonical(&sweep.setup));
        match keys.iter().position(|known| *known == key) {
            Some(index) => benchmarks[index].1.push(record),
            None => {
                keys.push(key);
                benchmarks.push((sweep.setup.clone(), vec![record]));
            }
        }
    }
    benchmarks
}

fn canonical(setup: &Setup) -> Setup {
    let mut setup = setup.clone();
    if let Maker::Nccl { gpu } = &mut setup.maker {
        *gpu = None;
    }
    setup.seats.sort_by_key(|seat| (seat.group, seat.host));
    setup
}

/// Takes the median time at each size. Of two it takes the shorter, as a disturbance only adds time.
fn join_repeats(records: &[&Record]) -> Measurement {
    let sweeps = records.iter().flat_map(|record| &record.run.sweep);
    let times = times_by_size(sweeps.flat_map(|sweep| &sweep.samples).collect());
    let median_sample = |(size, times): (Bytes, Vec<f64>)| Sample {
        size,
        seconds: quantile(&times, 0.5),
    };
    let logs = records.iter().map(|record| &record.log).unique();
    let at_largest_size = times.values().next_back().expect("a sweep has a sample");
    Measurement {
        unsteadiness: quantile(at_largest_size, 1.0) / quantile(at_largest_size, 0.0),
        hosts: records[0].hosts.clone(),
        logs: logs.cloned().collect(),
        samples: times.into_iter().map(median_sample).collect(),
        slowness: 0.0,
    }
}

fn times_by_size(samples: Vec<&Sample>) -> BTreeMap<Bytes, Vec<f64>> {
    let mut times: BTreeMap<Bytes, Vec<f64>> = BTreeMap::new();
    for sample in samples {
        times.entry(sample.size).or_default().push(sample.seconds);
    }
    times
}

impl Comparison {
    /// Takes those `candidates` that were timed at the sizes that most of them share.
    fn take_from(candidates: &mut Vec<Measurement>, setup: &Setup) -> Comparison {
        let reference = reference_times(candidates);
        let mut measurements = vec![];
        for mut candidate in std::mem::take(candidates) {
            match slowness_against(&reference, &candidate) {
                Some(slowness) => {
                    candidate.slowness = slowness;
                    measurements.push(candidate);
                }
                None => candidates.push(candidate),
            }
        }
        let centre = healthy_centre(&measurements);
        let mut leads = USUAL_LEADS.to_vec();
        for measurement in &mut measurements {
            measurement.slowness -= centre;
            if measurement.slowness < 0.0 {
                leads.push(-measurement.slowness);
            }
        }
        let healthy_sample = |(&size, seconds): (&Bytes, &f64)| Sample {
            size,
            seconds: seconds * centre.exp(),
        };
        let healthy = reference.iter().map(healthy_sample).collect_vec();
        Comparison {
            setup: setup.clone(),
            measurements,
            healthy: largest_sizes(&healthy, SIZE_RANGE).to_vec(),
            noise: spread(&leads).min(MOST_NOISE),
        }
    }

    /// This is zero if the logs name no hosts.
    pub fn hosts_per_run(&self) -> usize {
        self.measurements[0].hosts.len()
    }

    /// Whether there are several sets of hosts that can be set against each other.
    pub fn has_peers(&self) -> bool {
        self.hosts_per_run() > 0 && self.measurements.len() > 1
    }

    /// Returns the hosts that are in every measurement. Their speed sets what counts as healthy.
    pub fn shared_hosts(&self) -> Vec<Host> {
        let mut hosts = self.measurements[0].hosts.clone();
        hosts.retain(|host| self.measurements.iter().all(|it| it.hosts.contains(host)));
        hosts
    }

    /// Returns the slowness above which the median of `count` measurements is slow.
    pub fn threshold(&self, count: usize) -> f64 {
        threshold(self.noise, count)
    }

    pub fn largest_size(&self) -> Bytes {
        self.healthy[self.healthy.len() - 1].size
    }

    /// Returns the bytes per second of a run with this slowness, at the largest size.
    pub fn bus_bandwidth(&self, slowness: f64) -> f64 {
        let Sample { size, seconds } = self.healthy[self.healthy.len() - 1];
        let ranks = *self.setup.ranks.start() as usize;
        size.0 as f64 / (seconds * slowness.exp()) * self.setup.kind.bus_factor(ranks)
    }

    /// Writes a phrase such as `all_reduce on 2 hosts of 8 ranks`.
    pub fn title(&self) -> String {
        let mut title = match self.setup.kind {
            Kind::Permute => "sendrecv".into(),
            kind => kind.to_string(),
        };
        if let Some(algorithm) = &self.setup.algorithm {
            title += &format!(" by {algorithm}");
        }
        let hosts = self.hosts_per_run();
        if hosts > 0 {
            title += &format!(" on {}", counted(hosts as u64, "host"));
        }
        let (ranks, most_ranks) = self.setup.ranks.clone().into_inner();
        let ranks_in_all = self.setup.seats.len().max(ranks as usize);
        if ranks == most_ranks && hosts == 0 {
            title += &format!(" on {}", counted(ranks.into(), "rank"));
        } else if ranks == most_ranks && ranks_in_all.is_multiple_of(hosts) {
            title += &format!(" of {}", counted((ranks_in_all / hosts) as u64, "rank"));
        }
        title
    }
}

/// Does as [`Comparison::threshold`] for measurements with another `noise`.
pub fn threshold(noise: f64, count: usize) -> f64 {
    if count == 1 {
        return SLOW_ALONE.ln().max(DEVIATIONS * noise);
    }
    let error = ERROR_OF_MEDIAN * noise / (count as f64).sqrt();
    SLOW_TOGETHER.ln().max(DEVIATIONS * error)
}

/// Returns the samples whose size is at least the largest divided by `range`. The sizes must rise.
pub fn largest_sizes(samples: &[Sample], range: u64) -> &[Sample] {
    let largest = samples.last().map_or(0, |sample| sample.size.0);
    &samples[samples.partition_point(|sample| sample.size.0 < largest / range)..]
}

/// Returns a time for each size that most of the measurements have. Only its shape over the sizes
/// matters. The lower quartile stays among the healthy runs where the median would not.
fn reference_times(measurements: &[Measurement]) -> BTreeMap<Bytes, f64> {
    let times = times_by_size(measurements.iter().flat_map(|it| &it.samples).collect());
    let highest_count = times.values().map(Vec::len).max().unwrap_or(0);
    let mut reference = BTreeMap::new();
    for (size, times) in times {
        if 2 * times.len() > highest_count {
            reference.insert(size, quantile(&times, 0.25));
        }
    }
    reference
}

/// Returns `None` if the measurement shares none of the sizes that count.
fn slowness_against(reference: &BTreeMap<Bytes, f64>, measurement: &Measurement) -> Option<f64> {
    let mut shared = measurement.samples.clone();
    shared.retain(|sample| reference_at(reference, sample.size).is_some());
    let (&largest, _) = reference.last_key_value()?;
    if shared.last()?.size < largest.min(SMALLEST_STEADY_SIZE) {
        return None;
    }
    let slowness =
        |sample: &Sample| Some((sample.seconds / reference_at(reference, sample.size)?).ln());
    let at_each_size = largest_sizes(&shared, SIZE_RANGE).iter().flat_map(slowness);
    Some(median(&at_each_size.collect_vec()))
}

/// Scales the time at the nearest size, if one is near.
fn reference_at(reference: &BTreeMap<Bytes, f64>, size: Bytes) -> Option<f64> {
    let below = reference.range(..size).next_back();
    let above = reference.range(size..).next();
    let neighbours = below.into_iter().chain(above);
    let (&nearest, seconds) = neighbours.min_by_key(|(other, _)| other.0.abs_diff(size.0))?;
    let ratio = size.0 as f64 / nearest.0 as f64;
    if ratio.max(1.0 / ratio) > NEAR_SIZES {
        return None;
    }
    Some(seconds * ratio)
}

fn healthy_centre(measurements: &[Measurement]) -> f64 {
    const MOST_SHIFTS: usize = 50;
    // The search starts at a speed that a third of the hosts reach with some partner. A few runs
    // that are oddly fast thus do not make all others slow.
    let mut best_of_host: BTreeMap<Option<Host>, f64> = BTreeMap::new();
    for measurement in measurements {
        let mut hosts = measurement.hosts.iter().copied().map(Some).collect_vec();
        hosts.resize(hosts.len().max(1), None);
        for host in hosts {
            let best = best_of_host.entry(host).or_insert(f64::INFINITY);
            *best = best.min(measurement.slowness);
        }
    }
    let mut centre = quantile(&best_of_host.into_values().collect_vec(), 1.0 / 3.0);
    for _ in 0..MOST_SHIFTS {
        let mut healthy = measurements.iter().map(|it| it.slowness).collect_vec();
        healthy.retain(|&slowness| slowness <= centre + HEALTHY_WIDTH);
        let shifted = median(&healthy);
        if shifted <= centre {
            return shifted;
        }
        centre = shifted;
    }
    centre
}
