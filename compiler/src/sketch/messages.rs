//! Says what a pipeline asks of a back end that moves messages between kernels.

use fixedbitset::FixedBitSet;
use kanga_ir::{
    ByProtocol, Protocol, Topology,
    cost::{Cost, Messaging, Rounds},
    topology::Scope,
    units::Bytes,
};

use super::{pipeline::Track, profile::Profile, slicing::Slicing};
use crate::Request;

/// The steps of one slice that have messages, and what each stage does to the two kinds of link.
pub struct Messages {
    messaging: Messaging,
    steps: FixedBitSet,
    /// The stages of all tracks. With one track, they follow each other.
    stages: Vec<StageLoad>,
    has_one_track: bool,
    busiest_per_byte: f64,
    agreement: f64,
    /// The axes over which it sends messages.
    pub axes: Vec<usize>,
}

/// Seconds and bytes are for each byte of the call's size.
struct StageLoad {
    cost: ByProtocol<Cost>,
    message_seconds: f64,
    /// A kernel ends before its messages move, so these seconds do not overlap theirs.
    direct_seconds: f64,
    sent_bytes: f64,
}

impl Messages {
    /// Returns `None` if the request's target needs no message for these tracks.
    pub fn new(topology: &Topology, request: &Request, tracks: &[Track]) -> Option<Messages> {
        let messaging = request.policy.messaging()?;
        let layers = topology.layers();
        let has_messages = |axis: usize| messaging.sends_messages_over(&layers[axis].axis);
        let mut messages = Messages {
            messaging,
            steps: FixedBitSet::new(),
            stages: vec![],
            has_one_track: tracks.len() == 1,
            busiest_per_byte: 0.0,
            agreement: 0.0,
            axes: vec![],
        };
        let mut seconds_by_axis = vec![0.0; layers.len()];
        let mut least_latency = f64::INFINITY;
        for track in tracks {
            let mut first_step = 0;
            for (profile, part) in track {
                let links = profile.links();
                let links = links.filter(|&link| has_messages(topology.axis_of(link)));
                for step in profile.steps_that_use(links) {
                    messages.steps.grow_and_insert(first_step + step);
                    let latencies = profile.latencies[step].values().copied();
                    least_latency = latencies.fold(least_latency, f64::min);
                }
                let busy = profile.busy_seconds_by_axis(topology);
                for (total, seconds) in seconds_by_axis.iter_mut().zip(&busy) {
                    *total += part * seconds;
                }
                let load = StageLoad::new(topology, messaging, profile, *part, &busy);
                messages.stages.push(load);
                first_step += profile.steps();
            }
        }
        if messages.steps.is_clear() {
            return None;
        }
        let is_used = |&axis: &usize| has_messages(axis) && seconds_by_axis[axis] > 0.0;
        messages.axes = (0..layers.len()).filter(is_used).collect();
        messages.busiest_per_byte = seconds_by_axis.into_iter().fold(0.0, f64::max);
        // The ranks agree by a tiny all-reduce, which goes up a tree of the nodes and down again.
        let neighbours = request.collective.groups[0].windows(2);
        let nodes = 1 + neighbours
            .filter(|it| topology.common_scope(it[0], it[1]) > Scope::Node)
            .count();
        let depth = nodes.max(2).next_power_of_two().ilog2();
        messages.agreement = 2.0 * f64::from(depth) * least_latency;
        Some(messages)
    }

    /// `cost_of_steps` is that of the whole schedule under the simple protocol. The library that
    /// moves the messages has protocols of its own, so `protocol` holds only outside the middle.
    pub fn rounds(&self, slicing: Slicing, protocol: Protocol, cost_of_steps: Cost) -> Rounds {
        let mut middle_stages = 0..self.stages.len();
        // Slices and tracks put messages into every part of a schedule.
        if slicing.slices == 1 && self.has_one_track {
            let has_messages = |stage: &StageLoad| stage.message_seconds > 0.0;
            let first = self.stages.iter().position(has_messages);
            let last = self.stages.iter().rposition(has_messages);
            middle_stages = first.unwrap_or(0)..last.map_or(self.stages.len(), |it| it + 1);
        }
        let before = &self.stages[..middle_stages.start];
        let after = &self.stages[middle_stages.end..];
        let within = &self.stages[middle_stages];
        let cost = |stages: &[StageLoad], protocol| -> Cost {
            stages.iter().map(|stage| stage.cost[protocol]).sum()
        };

        let mut middle = cost_of_steps;
        if within.len() < self.stages.len() {
            middle = cost(within, Protocol::Simple);
        }
        if self.has_one_track {
            let in_turns = within
                .iter()
                .map(|it| it.message_seconds + it.direct_seconds);
            middle.per_byte = middle.per_byte.max(in_turns.sum());
        }
        Rounds {
            messaging: self.messaging,
            groups: self.groups(slicing),
            sent_per_byte: self.stages.iter().map(|stage| stage.sent_bytes).sum(),
            first: cost(before, protocol),
            middle,
            last: cost(after, protocol),
            busiest_per_byte: self.busiest_per_byte,
            agreement: self.agreement,
        }
    }

    /// Returns the launches of a call that has one slice.
    pub fn launches(&self, size: Bytes) -> u64 {
        let one_slice = Slicing {
            slices: 1,
            widest: 1,
            stagger: 1,
        };
        let rounds = self.rounds(one_slice, Protocol::Simple, Cost::default());
        rounds.launches(size.0 as f64)
    }

    /// Counts the steps in which any slice has a message.
    fn groups(&self, slicing: Slicing) -> u64 {
        let length = self.steps.len() + (slicing.slices - 1) * slicing.stagger;
        // This has, for each step, how many slices ago the latest one with a message there began.
        let mut slices_since = vec![usize::MAX; length];
        for step in 0..length {
            if self.steps.contains(step) {
                slices_since[step] = 0;
            } else if let Some(earlier) = step.checked_sub(slicing.stagger) {
                slices_since[step] = slices_since[earlier].saturating_add(1);
            }
        }
        let has_message = |&&since: &&usize| since < slicing.slices;
        slices_since.iter().filter(has_message).count() as u64
    }
}

impl StageLoad {
    /// `busy` has the seconds of the busiest link of each axis.
    fn new(
        topology: &Topology,
        messaging: Messaging,
        profile: &Profile,
        part: f64,
        busy: &[f64],
    ) -> StageLoad {
        let mut message_seconds = 0.0f64;
        let mut direct_seconds = 0.0f64;
        let mut bytes_on_a_link = 0.0f64;
        let mut leaves_by_direct_links = false;
        for (layer, &seconds) in topology.layers().iter().zip(busy) {
            let axis = &layer.axis;
            if !messaging.sends_messages_over(axis) {
                direct_seconds = direct_seconds.max(seconds);
            } else if seconds > 0.0 {
                message_seconds = message_seconds.max(seconds);
                bytes_on_a_link = bytes_on_a_link.max(seconds * axis.bandwidth.0 as f64);
                // A pod's fabric continues that of its nodes, whose load is then that of messages.
                leaves_by_direct_links |= axis.scope == Scope::Pod;
            }
        }
        if leaves_by_direct_links {
            direct_seconds = 0.0;
        }
        let mut sent_bytes = 0.0;
        if message_seconds > 0.0 {
            sent_bytes = profile.bytes_sent;
            if direct_seconds > 0.0 && bytes_on_a_link > 0.0 {
                // Some of what the busiest rank sends stays in its node.
                sent_bytes = sent_bytes.min(bytes_on_a_link);
            }
        }
        StageLoad {
            cost: ByProtocol::from_fn(|protocol| profile.cost[protocol].on_part(part)),
            message_seconds: part * message_seconds,
            direct_seconds: part * direct_seconds,
            sent_bytes: part * sent_bytes,
        }
    }
}
