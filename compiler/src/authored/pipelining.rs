//! Fits a user's algorithm to the machine, with the relays, slices and protocols of a built-in one.
//!
//! One slice is built and routed. [`Pipeline`] works out from that what any number of them cost.

use std::rc::Rc;

use kanga_ir::{
    Band, Collective, Protocol, Run, Step, cost::CallTime, limits::CHUNKS_PER_BLOCK, units::Bytes,
};
use kanga_support::{ErrorKind, figures::grouped, memory, text::word};
use num_integer::Integer;

use super::{
    data::too_many_chunks,
    declaration::Declaration,
    mistake::Mistake,
    placement::{Placement, Window},
};
use crate::{
    Request,
    compile::{BYTES_PER_INSTRUCTION, BYTES_PER_SOURCE},
    failure::Failure,
    machine::Machine,
    plan::{affordable_slices, with_relays},
    sketch::{Pipeline, Profile, Slicing},
    slow_routes::SlowRoutes,
};

/// Each slice starts this many steps after the one before it.
const STAGGER: usize = 1;

/// An algorithm with a certain number of channels, for all groups of one collective.
pub struct Fitted<'a> {
    pub declaration: &'a Declaration,
    request: &'a Request,
    /// For each group, there is one for each channel.
    placements: Vec<Vec<&'a Placement>>,
    /// This carries out the collective in one slice.
    unsliced: Band,
    pipeline: Pipeline<'a>,
    most_slices: usize,
}

/// All that is left to decide about a band.
#[derive(Clone, Copy, PartialEq)]
pub struct Tuning {
    pub slices: usize,
    pub protocol: Protocol,
    pub time: CallTime,
}

impl<'a> Fitted<'a> {
    pub fn new(
        machine: &mut Machine<'a>,
        request: &'a Request,
        declaration: &'a Declaration,
        placements: Vec<Vec<&'a Placement>>,
    ) -> Result<Fitted<'a>, Mistake> {
        let collective = &request.collective;
        let mut chunks = 1u64;
        for channels in &placements {
            for placement in channels {
                chunks = chunks.lcm(&(placement.group.chunks_per_block * channels.len() as u64));
                check_chunks(declaration, chunks)?;
            }
        }
        let unsliced = Band {
            max_bytes: None,
            algorithm: declaration.name.clone(),
            protocol: Protocol::Simple,
            chunks,
            steps: first_slice(machine, collective, &placements, chunks, 1),
        };
        let profile = Profile::of_band(&mut machine.router, collective, &unsliced);
        let reads: usize = placements.iter().flatten().map(|it| it.reads()).sum();
        let instructions = unsliced.instruction_count() as f64;
        Ok(Fitted {
            declaration,
            request,
            placements,
            unsliced,
            pipeline: Pipeline::new(machine.topology, vec![vec![(Rc::new(profile), 1.0)]]),
            most_slices: affordable_slices(collective, instructions, reads as f64, chunks as f64),
        })
    }

    /// Returns the slices and the protocol that serve `size` best, unless the policy gives them.
    pub fn tune(&self, machine: &Machine, size: Bytes) -> Result<Tuning, Failure> {
        let policy = &self.request.policy;
        let under = |protocol| {
            let cost = |slices| self.pipeline.cheapest(slices, STAGGER, protocol).0;
            let seconds = |slices| cost(slices).seconds(size.0 as f64);
            let fewest = || Slicing::fewest_slices(self.most_slices, seconds);
            let slices = policy.slices.unwrap_or_else(fewest);
            let tuning = Tuning {
                slices,
                protocol,
                time: CallTime::new(machine.topology, cost(slices)),
            };
            (tuning, seconds(slices))
        };
        let protocols = match policy.protocol {
            Some(protocol) => &[protocol][..],
            None => &[Protocol::Simple, Protocol::Ll128, Protocol::Ll],
        };
        let is_offered = |it: &Protocol| *it == Protocol::Simple || self.pipeline.offers(*it);
        let tunings = protocols.iter().copied().filter(is_offered).map(under);
        // The launch may hide a difference, so the steps alone are compared.
        match tunings.min_by(|(_, a), (_, b)| a.total_cmp(b)) {
            Some((tuning, _)) => Ok(tuning),
            None => Err(Failure::ProtocolNotOffered(protocols[0])),
        }
    }

    /// Counts the sources of a band with this many slices.
    pub fn sources(&self, slices: usize) -> u64 {
        self.unsliced.source_count() * slices as u64
    }

    pub fn build(
        &self,
        machine: &mut Machine,
        tuning: Tuning,
        max_sources: u64,
    ) -> Result<Band, Mistake> {
        let Tuning {
            slices, protocol, ..
        } = tuning;
        self.check_size(slices, max_sources)?;
        let chunks_per_slice = self.unsliced.chunks;
        let steps = if slices == 1 {
            self.unsliced.steps.clone()
        } else {
            let collective = &self.request.collective;
            let first = first_slice(
                machine,
                collective,
                &self.placements,
                chunks_per_slice,
                slices,
            );
            staggered(&first, chunks_per_slice, slices)
        };
        Ok(Band {
            max_bytes: None,
            algorithm: self.declaration.name.clone(),
            protocol,
            chunks: chunks_per_slice * slices as u64,
            steps,
        })
    }

    fn check_size(&self, slices: usize, max_sources: u64) -> Result<(), Mistake> {
        check_chunks(self.declaration, self.unsliced.chunks * slices as u64)?;
        let name = word(&self.declaration.name);
        let sources = self.sources(slices);
        if sources > max_sources {
            let message = format!(
                "{name} would have {} sources, over the limit of {}: \
                 ask for fewer slices, or raise `max_sources`",
                grouped(sources),
                grouped(max_sources)
            );
            return Err(Mistake::without_line(ErrorKind::Schedule, message));
        }
        let instructions = self.unsliced.instruction_count() as f64 * slices as f64;
        let bytes = BYTES_PER_INSTRUCTION * instructions + BYTES_PER_SOURCE * sources as f64;
        memory::check(bytes as u64).map_err(|shortage| {
            let message = format!("building the schedule of {name} {shortage}");
            Mistake::without_line(ErrorKind::OutOfMemory, message)
        })
    }
}

fn check_chunks(declaration: &Declaration, chunks: u64) -> Result<(), Mistake> {
    if chunks <= CHUNKS_PER_BLOCK {
        return Ok(());
    }
    let cause = too_many_chunks(chunks);
    let message = format!("for all its groups, channels and slices, {cause}");
    Err(Mistake::at(&declaration.line, ErrorKind::Schedule, message))
}

/// Returns the steps of the first of `slices`, which takes the first `chunks_per_slice` of each block.
fn first_slice(
    machine: &mut Machine,
    collective: &Collective,
    placements: &[Vec<&Placement>],
    chunks_per_slice: u64,
    slices: usize,
) -> Vec<Step> {
    let mut steps = vec![];
    for (members, channels) in collective.groups.iter().zip(placements) {
        let length = chunks_per_slice / channels.len() as u64;
        for (channel, placement) in (0..).zip(channels) {
            let window = Window {
                chunks_per_block: chunks_per_slice * slices as u64,
                start: channel * length,
                length,
            };
            placement.emit(members, window, &mut steps);
        }
    }
    // A transfer that has a route takes it, however slow it is, since that is what its author wrote.
    with_relays(machine, collective, &SlowRoutes::default(), steps)
}

/// Repeats the first slice on the chunks of each other one.
fn staggered(first: &[Step], chunks_per_slice: u64, slices: usize) -> Vec<Step> {
    let mut steps = vec![Step::default(); first.len() + (slices - 1) * STAGGER];
    let mut chunks = vec![];
    for slice in 0..slices {
        let shifted = |run: &Run| Run {
            start: run.start + slice as u64 * chunks_per_slice,
            ..*run
        };
        for (step, original) in steps[slice * STAGGER..].iter_mut().zip(first) {
            for instruction in original.iter() {
                chunks.clear();
                chunks.extend(instruction.chunks.iter().map(shifted));
                step.push(&chunks, instruction.to, instruction.from.iter().copied());
            }
        }
    }
    steps
}
