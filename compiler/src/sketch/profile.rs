//! What one slice of a stage does to the links, step by step.

use std::{collections::BTreeMap, hash::Hash, iter};

use itertools::Itertools;
use kanga_ir::{
    Band, ByProtocol, Collective, Protocol, Rank, Topology,
    cost::{ChunkShares, Cost, Loads, SparseSum},
    topology::{Link, Router},
};
use rustc_hash::FxHashMap;
use strum::VariantArray;

use super::routing::{Setting, StepRouter};
use crate::compose::SketchedStep;

/// Bytes, and the seconds for which a link is busy, are for each byte of the call's size.
#[derive(Default)]
pub struct Profile {
    pub cost: ByProtocol<Cost>,
    /// There is one for each step. They leave the messages out.
    pub latencies: Vec<ByProtocol<f64>>,
    /// Under the tree order, a step is followed by local ones, which have no place of their own in a
    /// pipeline. This has their number for each step that has any.
    pub local_steps: BTreeMap<usize, usize>,
    /// These are the bytes of the rank that sends the most.
    pub bytes_sent: f64,
    pub instructions: f64,
    pub sources: f64,
    pub has_relays: bool,
    pub is_estimate: bool,
    histories: FxHashMap<Link, History>,
    /// These say when each rank pays for messages. Their seconds do not depend on the size.
    sender_histories: FxHashMap<Rank, History>,
    uses: Vec<Use>,
}

/// When a link is busy, and for how long. It is the index of the last of a chain of uses.
///
/// Most links of a regular schedule have the same history, so they are stored and priced once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct History(usize);

/// A link is busy for `seconds` in each step of a series.
struct Use {
    before: Option<History>,
    steps: Series,
    seconds: f64,
    /// This includes all uses before it.
    total_seconds: f64,
}

/// The steps `first`, `first + period` and so on, `repeats` in all.
#[derive(Clone, Copy)]
struct Series {
    first: usize,
    period: usize,
    repeats: usize,
}

impl Profile {
    pub fn new(router: &mut Router, sketch: Vec<SketchedStep>, setting: Setting) -> Profile {
        let mut profile = Profile::default();
        let topology = router.topology();
        let mut step_router = StepRouter::new(router, setting, &sketch);
        let mut sent_by_rank = SparseSum::default();
        for sketched in sketch {
            let routed = step_router.route(&sketched);
            let repeats = sketched.repeats as f64;
            profile.instructions += repeats * routed.instructions;
            profile.sources += repeats * routed.sources;
            profile.has_relays |= routed.loads.len() > 1;
            profile.is_estimate |= routed.estimated_bytes_sent.is_some();
            profile.bytes_sent += repeats * routed.estimated_bytes_sent.unwrap_or(0.0);
            for (rank, bytes) in routed.loads.iter().flat_map(Loads::senders) {
                sent_by_rank.add(rank.0.into(), repeats * bytes);
            }
            let is_local = routed.loads.iter().all(|it| it.links().next().is_none());
            if setting.attaches_local_steps && is_local && profile.steps() > 0 {
                *profile.local_steps.entry(profile.steps() - 1).or_default() += sketched.repeats;
                continue;
            }
            profile.append(topology, &routed.loads, sketched.repeats);
        }
        profile.bytes_sent += sent_by_rank.greatest();
        profile
    }

    /// Returns the loads and costs of a band that has been built. It leaves the counts at zero.
    pub fn of_band(router: &mut Router, collective: &Collective, band: &Band) -> Profile {
        let shares = ChunkShares::new(collective, band);
        let mut profile = Profile::default();
        for step in 0..band.steps.len() {
            profile.append(router.topology(), &[shares.loads(router, step)], 1);
        }
        profile
    }

    /// Returns the profile of a single step. The caller fills in the counts.
    pub(super) fn of_step(topology: &Topology, loads: Loads) -> Profile {
        let mut profile = Profile::default();
        profile.append(topology, &[loads], 1);
        profile
    }

    /// Appends a sequence of steps that is run `repeats` times over.
    fn append(&mut self, topology: &Topology, sequence: &[Loads], repeats: usize) {
        let start = self.latencies.len();
        let period = sequence.len();
        let mut latencies = vec![];
        for (first, loads) in (start..).zip(sequence) {
            for &protocol in Protocol::VARIANTS {
                self.cost[protocol] += loads.cost(topology, protocol).repeated(repeats);
            }
            latencies.push(loads.waits().latency);
            let steps = Series {
                first,
                period,
                repeats,
            };
            extend_histories(&mut self.histories, &mut self.uses, loads.links(), steps);
            extend_histories(
                &mut self.sender_histories,
                &mut self.uses,
                loads.messages(),
                steps,
            );
        }
        self.latencies.extend(latencies.repeat(repeats));
    }

    /// Returns the time of the stage alone, under the protocol that suits this size best.
    pub fn least_seconds(&self, bytes: f64) -> f64 {
        let times = self.cost.values().map(|cost| cost.seconds(bytes));
        times.fold(f64::INFINITY, f64::min)
    }

    pub fn steps(&self) -> usize {
        self.latencies.len()
    }

    /// Returns the links in use, in no particular order.
    pub fn links(&self) -> impl Iterator<Item = Link> {
        self.histories.keys().copied()
    }

    pub fn history(&self, link: Link) -> Option<History> {
        self.histories.get(&link).copied()
    }

    /// Returns the ranks that pay for messages, in no particular order.
    pub fn senders(&self) -> impl Iterator<Item = Rank> {
        self.sender_histories.keys().copied()
    }

    pub fn sender_history(&self, rank: Rank) -> Option<History> {
        self.sender_histories.get(&rank).copied()
    }

    /// Returns each step in which a link with this history is busy, with its seconds.
    pub fn busy_steps(&self, history: History) -> impl Iterator<Item = (usize, f64)> {
        let earlier = |later: &&Use| later.before.map(|before| &self.uses[before.0]);
        iter::successors(Some(&self.uses[history.0]), earlier).flat_map(|usage| {
            let steps = (usage.steps.first..).step_by(usage.steps.period);
            let steps = steps.take(usage.steps.repeats);
            steps.map(|step| (step, usage.seconds))
        })
    }

    /// Returns the steps in which any of `links` is busy. A step may come several times.
    pub fn steps_that_use(&self, links: impl Iterator<Item = Link>) -> impl Iterator<Item = usize> {
        let histories = links.filter_map(|link| self.history(link)).unique();
        histories.flat_map(|history| self.busy_steps(history).map(|(step, _)| step))
    }

    /// Returns how long a link is busy over all steps.
    pub fn busy_seconds(&self, link: Link) -> f64 {
        let history = self.history(link);
        history.map_or(0.0, |history| self.uses[history.0].total_seconds)
    }

    /// Returns, for each axis, how long its busiest link is busy.
    pub fn busy_seconds_by_axis(&self, topology: &Topology) -> Vec<f64> {
        let mut busiest = vec![0.0f64; topology.layers().len()];
        for (&link, history) in &self.histories {
            let axis = topology.axis_of(link);
            busiest[axis] = busiest[axis].max(self.uses[history.0].total_seconds);
        }
        busiest
    }
}

/// Notes that each of some links or senders is busy for its seconds in each of the `steps`.
fn extend_histories<Resource: Copy + Eq + Hash>(
    histories: &mut FxHashMap<Resource, History>,
    uses: &mut Vec<Use>,
    loads: impl Iterator<Item = (Resource, f64)>,
    steps: Series,
) {
    let mut extended = FxHashMap::default();
    for (resource, seconds) in loads {
        let before = histories.get(&resource).copied();
        // Sums that differ only in their rounding count as equal.
        let key = (before, (seconds as f32).to_bits());
        let history = *extended.entry(key).or_insert_with(|| {
            let earlier = before.map_or(0.0, |before| uses[before.0].total_seconds);
            uses.push(Use {
                before,
                steps,
                seconds,
                total_seconds: earlier + steps.repeats as f64 * seconds,
            });
            History(uses.len() - 1)
        });
        histories.insert(resource, history);
    }
}
