//! The cost of stages that follow each other, when the data is cut into slices that overlap.
//!
//! ```text
//!            step 0   1   2   3   4
//! slice 0         a   b   c              With a stagger of 1, step 2 carries
//! slice 1             a   b   c          c, b and a at once, and their loads
//! slice 2                 a   b   c      add up on the links that they share.
//! ```

use std::{
    cell::{Cell, OnceCell, RefCell},
    rc::Rc,
};

use itertools::{Itertools, izip};
use kanga_ir::{ByProtocol, Protocol, Topology, cost::Cost, topology::Link};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Profile, Slicing, profile::History};

/// Setting up a sum takes as long as adding this many terms.
const TERMS_OF_ANY_SUM: usize = 100;
/// Adding this many terms takes as long as building and proving one source.
const TERMS_PER_UNIT_OF_WORK: f64 = 100.0;

/// A sequence of stages, each with the part of the call's size that it works on.
pub type Track = Vec<(Rc<Profile>, f64)>;

pub struct Pipeline<'a> {
    topology: &'a Topology,
    stages: Vec<PlacedStage>,
    /// There is one for each step of one slice.
    latencies: Vec<ByProtocol<f64>>,
    /// Each has the index of the axis that its links are on.
    link_timelines: OnceCell<Vec<(usize, Timeline)>>,
    sender_timelines: OnceCell<Vec<Timeline>>,
    by_slice_count: RefCell<FxHashMap<PricingKey, (Cost, Slicing)>>,
    /// This counts the numbers that all prices so far have added up.
    terms_added: Cell<usize>,
}

/// It has the number of slices, their stagger and their protocol.
type PricingKey = (usize, usize, Protocol);

struct PlacedStage {
    profile: Rc<Profile>,
    first_step: usize,
    part_of_size: f64,
}

/// How long some link or sender is busy in each step of one slice, from its first busy step on.
struct Timeline {
    first_step: usize,
    seconds: Vec<f64>,
}

/// The history of one link or sender in each stage.
type Histories = SmallVec<[Option<History>; 3]>;

impl<'a> Pipeline<'a> {
    /// The `tracks` run at once.
    pub fn new(topology: &'a Topology, tracks: Vec<Track>) -> Pipeline<'a> {
        let mut stages = vec![];
        let mut latencies: Vec<ByProtocol<f64>> = vec![];
        for track in tracks {
            let mut first_step = 0;
            for (profile, part_of_size) in track {
                let end = first_step + profile.steps();
                latencies.resize(latencies.len().max(end), ByProtocol::default());
                for (longest, &own) in latencies[first_step..].iter_mut().zip(&profile.latencies) {
                    *longest = longest.max(own);
                }
                stages.push(PlacedStage {
                    profile,
                    first_step,
                    part_of_size,
                });
                first_step = end;
            }
        }
        Pipeline {
            topology,
            stages,
            latencies,
            link_timelines: OnceCell::new(),
            sender_timelines: OnceCell::new(),
            by_slice_count: RefCell::default(),
            terms_added: Cell::new(0),
        }
    }

    /// Counts the steps of the built schedule.
    pub fn steps(&self, slicing: Slicing) -> usize {
        let mut most_local_steps = FxHashMap::<usize, usize>::default();
        for (stage, slice) in self.stages.iter().cartesian_product(0..slicing.slices) {
            for (step, &count) in &stage.profile.local_steps {
                let place = stage.first_step + step + slice * slicing.stagger;
                let most = most_local_steps.entry(place).or_default();
                *most = count.max(*most);
            }
        }
        self.length(slicing) + most_local_steps.values().sum::<usize>()
    }

    fn length(&self, slicing: Slicing) -> usize {
        self.latencies.len() + (slicing.slices - 1) * slicing.stagger
    }

    /// Whether the machine and all its routes offer the protocol.
    pub fn offers(&self, protocol: Protocol) -> bool {
        self.topology.offers(protocol) && self.latencies.iter().all(|it| it[protocol].is_finite())
    }

    /// Returns the cheaper way to cut the data into this many slices, and its cost.
    pub fn cheapest(&self, slices: usize, stagger: usize, protocol: Protocol) -> (Cost, Slicing) {
        let mut known = self.by_slice_count.borrow_mut();
        *known.entry((slices, stagger, protocol)).or_insert_with(|| {
            let priced = |slicing| (self.cost(slicing, protocol), slicing);
            let tapered = Slicing {
                slices,
                widest: Slicing::WIDEST,
                stagger,
            };
            let even = priced(tapered.evened());
            if slices <= 2 || self.stages.len() == 1 {
                return even;
            }
            let tapered = priced(tapered);
            let is_worth_its_chunks = tapered.0.per_byte < 0.999 * even.0.per_byte;
            if is_worth_its_chunks { tapered } else { even }
        })
    }

    /// Returns the work that its prices have taken so far.
    pub fn work(&self) -> f64 {
        self.terms_added.get() as f64 / TERMS_PER_UNIT_OF_WORK
    }

    /// Adds up what the busiest sender of each stage sends, for each byte of the call's size.
    pub fn bytes_sent(&self) -> f64 {
        let of_stage = |stage: &PlacedStage| stage.profile.bytes_sent * stage.part_of_size;
        self.stages.iter().map(of_stage).sum()
    }

    /// Returns the link that is busy for longest, and its seconds for each byte of the call's size.
    pub fn busiest_link(&self) -> Option<(Link, f64)> {
        let with_seconds = |link| {
            let in_stage = |it: &PlacedStage| it.profile.busy_seconds(link) * it.part_of_size;
            (link, self.stages.iter().map(in_stage).sum::<f64>())
        };
        let links = self.links().map(with_seconds).collect_vec();
        let most = links.iter().map(|(_, seconds)| *seconds).reduce(f64::max)?;
        let ties = links.into_iter().filter(|it| it.1 >= most * (1.0 - 1e-6));
        ties.min_by_key(|(link, _)| *link)
    }

    pub fn cost(&self, slicing: Slicing, protocol: Protocol) -> Cost {
        let of_stage =
            |stage: &PlacedStage| stage.profile.cost[protocol].on_part(stage.part_of_size);
        let in_a_row: Cost = self.stages.iter().map(of_stage).sum();
        let is_one_track = self.stages[1..].iter().all(|stage| stage.first_step > 0);
        if (slicing.slices == 1 && is_one_track) || !self.offers(protocol) {
            return in_a_row;
        }
        let slices_to_fill = self.latencies.len().div_ceil(slicing.stagger) + 2 * slicing.widest;
        let overlapped = if slicing.slices > 3 * slices_to_fill {
            self.extrapolated_cost(slicing, protocol, slices_to_fill)
        } else {
            self.overlaid_cost(slicing, protocol)
        };
        Cost {
            ramp: in_a_row.ramp,
            ..overlapped
        }
    }

    /// Once the pipeline is full and its slices are at their widest, each further one adds the same.
    fn extrapolated_cost(
        &self,
        slicing: Slicing,
        protocol: Protocol,
        slices_to_fill: usize,
    ) -> Cost {
        // These costs are for units of a fixed size, and not for a call of a fixed size.
        let [full, one_more] = [slices_to_fill, slices_to_fill + 1].map(|slices| {
            let slicing = Slicing { slices, ..slicing };
            self.overlaid_cost(slicing, protocol)
                .on_part(slicing.units() as f64)
        });
        let further = (one_more - full).repeated(slicing.slices - slices_to_fill);
        (full + further).on_part(1.0 / slicing.units() as f64)
    }

    fn overlaid_cost(&self, slicing: Slicing, protocol: Protocol) -> Cost {
        let latencies = self.overlaid_latencies(slicing, protocol);
        let mut busiest_link = vec![0.0; latencies.len()];
        for (axis, timeline) in self.link_timelines() {
            let efficiency = self.topology.layers()[*axis].charges.efficiency[protocol];
            let seconds = self.overlaid(&timeline.seconds, slicing);
            let under_protocol = seconds.into_iter().map(|it| it / efficiency);
            raise(&mut busiest_link[timeline.first_step..], under_protocol);
        }
        // A slice has the same messages however wide it is.
        let mut busiest_sender = vec![0.0; latencies.len()];
        for timeline in self.sender_timelines() {
            let seconds = self.overlaid(&timeline.seconds, slicing.evened());
            raise(&mut busiest_sender[timeline.first_step..], seconds);
        }
        let steps = izip!(latencies, busiest_sender, busiest_link);
        let step_cost = |(latency, messages, busy)| Cost::of_step(latency + messages, [busy]);
        let cost: Cost = steps.map(step_cost).sum();
        cost.on_part(1.0 / slicing.units() as f64)
    }

    /// Returns, for each step, the longest latency among the slices that are under way.
    fn overlaid_latencies(&self, slicing: Slicing, protocol: Protocol) -> Vec<f64> {
        let latencies = self.latencies.iter().map(|it| it[protocol]);
        let mut longest = vec![0.0f64; self.length(slicing)];
        // There are few distinct latencies, so each is overlaid on its own by counting.
        for latency in latencies.clone().unique_by(|it| it.to_bits()) {
            let occurs = latencies.clone().map(|it| f64::from(it == latency));
            let counts = self.overlaid(&occurs.collect_vec(), slicing.evened());
            for (longest, count) in longest.iter_mut().zip(counts) {
                if count > 0.0 {
                    *longest = longest.max(latency);
                }
            }
        }
        longest
    }

    /// Returns, for each step, the sum of one unit's `values` over all units that are under way.
    fn overlaid(&self, values: &[f64], slicing: Slicing) -> Vec<f64> {
        // If slices went on starting for ever, the sums would be these prefix sums.
        let mut endless = values.to_vec();
        endless.resize(values.len() + (slicing.slices - 1) * slicing.stagger, 0.0);
        for step in slicing.stagger..endless.len() {
            endless[step] += endless[step - slicing.stagger];
        }
        (self.terms_added).update(|it| it + TERMS_OF_ANY_SUM + endless.len() * slicing.widest);
        // A range of slices is the difference of two endless series.
        let mut sums = vec![0.0; endless.len()];
        for tier in slicing.tiers() {
            for (slice, sign) in [(tier.start, 1.0), (tier.end, -1.0)] {
                let from_its_start = sums.iter_mut().skip(slice * slicing.stagger);
                for (sum, value) in from_its_start.zip(&endless) {
                    *sum += sign * value;
                }
            }
        }
        sums
    }

    /// A link may come several times.
    fn links(&self) -> impl Iterator<Item = Link> {
        self.stages.iter().flat_map(|stage| stage.profile.links())
    }

    fn link_timelines(&self) -> &[(usize, Timeline)] {
        self.link_timelines.get_or_init(|| {
            let key = |link| {
                (
                    self.topology.axis_of(link),
                    self.histories(|it| it.history(link)),
                )
            };
            let distinct: FxHashSet<(usize, Histories)> = self.links().map(key).collect();
            let timeline =
                |(axis, histories)| (axis, self.timeline(&histories, |it| it.part_of_size));
            distinct.into_iter().map(timeline).collect()
        })
    }

    fn sender_timelines(&self) -> &[Timeline] {
        self.sender_timelines.get_or_init(|| {
            let senders = self.stages.iter().flat_map(|stage| stage.profile.senders());
            let key = |rank| self.histories(|it| it.sender_history(rank));
            let distinct: FxHashSet<Histories> = senders.map(key).collect();
            distinct
                .iter()
                .map(|it| self.timeline(it, |_| 1.0))
                .collect()
        })
    }

    fn histories(&self, history_in: impl Fn(&Profile) -> Option<History>) -> Histories {
        let profiles = self.stages.iter().map(|stage| &*stage.profile);
        profiles.map(history_in).collect()
    }

    /// `scale` gives the factor on the seconds of each stage.
    fn timeline(&self, histories: &Histories, scale: impl Fn(&PlacedStage) -> f64) -> Timeline {
        let mut busy_steps = vec![];
        for (stage, history) in self.stages.iter().zip(histories) {
            for (step, seconds) in history.iter().flat_map(|&it| stage.profile.busy_steps(it)) {
                busy_steps.push((stage.first_step + step, seconds * scale(stage)));
            }
        }
        let ends = busy_steps.iter().map(|&(step, _)| step).minmax();
        let (first_step, last_step) = ends.into_option().unwrap_or_default();
        let mut seconds = vec![0.0; last_step - first_step + 1];
        for (step, busy) in busy_steps {
            seconds[step - first_step] += busy;
        }
        Timeline {
            first_step,
            seconds,
        }
    }
}

fn raise(maxima: &mut [f64], values: impl IntoIterator<Item = f64>) {
    for (maximum, value) in maxima.iter_mut().zip(values) {
        *maximum = maximum.max(value);
    }
}
