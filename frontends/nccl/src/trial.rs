//! Tries a new communicator's schedules against NCCL, for their results and for their speed.
//!
//! The sizes rise until the memory or the time runs out. After each, the ranks pool what they have
//! found, so they all stop at the same one and come to the same verdicts.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use bytemuck::{Pod, Zeroable};
use itertools::Itertools;
use kanga_cuda::loader::{Buffer, Device, Error, Event, Samples};
use kanga_ir::{Kind, units::Bytes};

use crate::{
    abi,
    call::Call,
    exchange::Exchange,
    service::Service,
    verdict::{Timing, Verdict},
};

const FIRST_SIZE: usize = 1 << 10;
const LAST_SIZE: usize = 256 << 20;
const GROWTH: usize = 4;
/// The trial has three buffers, each of which takes at most this part of the free memory.
const SHARES_OF_MEMORY: usize = 16;
/// No size is begun that would end after this, if it took `GROWTH` times as long as the one before.
const BUDGET: Duration = Duration::from_secs(1);
/// All ranks have just met, so a kernel that waits this long for a peer will never hear from it.
const KERNEL_TIMEOUT: Duration = Duration::from_secs(10);
/// Calls up to this size are short, so more of them are timed.
const SMALL_SIZE: usize = 4 << 20;
const ELEMENT_BYTES: usize = 2;

pub type Verdicts = BTreeMap<Kind, Verdict>;

/// Fails at every rank if any result differs from NCCL's.
pub fn run(service: &Service, exchange: &Exchange, device: Device) -> Result<Verdicts, Error> {
    let free_bytes = exchange.together(|| device.free_bytes())?;
    let least_free = exchange.gather(free_bytes)?.into_iter().min().unwrap_or(0);
    let largest = (least_free / SHARES_OF_MEMORY).min(LAST_SIZE);
    // An element for each rank must fit even in the first size.
    let buffer_bytes = largest
        .max(FIRST_SIZE)
        .max(2 * ELEMENT_BYTES * service.size);
    let trial = exchange.together(|| Trial::new(service, exchange, device, buffer_bytes))?;

    let mut verdicts = Verdicts::new();
    let mut spent = Duration::ZERO;
    let mut size = FIRST_SIZE;
    for step in 0.. {
        let start = Instant::now();
        for kind in service.offers.iter().map(|offer| offer.kind).unique() {
            let verdict = verdicts.entry(kind).or_default();
            verdict.timings.push(trial.try_size(kind, size, step)?);
            verdict.reaches_full_bandwidth = size == LAST_SIZE;
        }
        let took = exchange.gather(start.elapsed().as_secs_f64())?;
        let took = Duration::from_secs_f64(took.into_iter().fold(0.0, f64::max));
        // The first size includes NCCL's connecting, which says nothing about the next.
        if step > 0 {
            spent += took;
            if spent + took * GROWTH as u32 > BUDGET {
                break;
            }
        }
        size *= GROWTH;
        if size > largest {
            break;
        }
    }
    Ok(verdicts)
}

struct Trial<'a> {
    service: &'a Service,
    exchange: &'a Exchange<'a>,
    samples: Samples<'a>,
    input: Buffer<'a>,
    kangas_output: Buffer<'a>,
    nccls_output: Buffer<'a>,
    /// NCCL's calls are timed between the first two, and kanga's between the last two.
    events: [Event; 4],
}

/// What one rank has found at one size.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Finding {
    kanga_seconds: f64,
    nccl_seconds: f64,
    is_wrong: u64,
}

impl<'a> Trial<'a> {
    fn new(
        service: &'a Service,
        exchange: &'a Exchange,
        device: Device,
        buffer_bytes: usize,
    ) -> Result<Trial<'a>, Error> {
        service.runtime.set_timeout(KERNEL_TIMEOUT)?;
        let stream = &exchange.stream;
        let event = Event::with_timing;
        Ok(Trial {
            service,
            exchange,
            samples: Samples::new(device, stream, service.rank, service.size)?,
            input: stream.allocate(buffer_bytes)?,
            kangas_output: stream.allocate(buffer_bytes)?,
            nccls_output: stream.allocate(buffer_bytes)?,
            events: [event()?, event()?, event()?, event()?],
        })
    }

    fn try_size(&self, kind: Kind, size: usize, step: usize) -> Result<Timing, Error> {
        // The roots take turns.
        let offers = &self.service.offers;
        let schedules = offers.iter().positions(|it| it.kind == kind).collect_vec();
        let schedule = schedules[step % schedules.len()];
        let blocks = kind.blocks_per_size(self.service.size) as usize;
        let count = (size / blocks / ELEMENT_BYTES).max(2);
        let repeats = if size <= SMALL_SIZE { 10 } else { 3 };

        // One element fewer gives ragged ends and misaligned blocks. That call also warms both up.
        self.compare_calls(schedule, count - 1, 1)?;
        self.compare_calls(schedule, count, repeats)?;
        self.exchange.drain()?;
        let [nccl_start, nccl_end, kanga_start, kanga_end] = &self.events;
        let finding = self.exchange.together(|| {
            self.service.runtime.status()?;
            Ok(Finding {
                kanga_seconds: kanga_end.seconds_since(kanga_start)? / f64::from(repeats),
                nccl_seconds: nccl_end.seconds_since(nccl_start)? / f64::from(repeats),
                is_wrong: self.samples.has_difference()?.into(),
            })
        })?;

        let mut timing = Timing {
            size: size as u64,
            kanga_seconds: 0.0,
            nccl_seconds: 0.0,
        };
        for (rank, finding) in self.exchange.gather(finding)?.into_iter().enumerate() {
            if finding.is_wrong != 0 {
                let size = Bytes(timing.size);
                return Err(Error(format!(
                    "at rank {rank}, kanga's {kind} of {size} gave another result than NCCL's"
                )));
            }
            timing.kanga_seconds = timing.kanga_seconds.max(finding.kanga_seconds);
            timing.nccl_seconds = timing.nccl_seconds.max(finding.nccl_seconds);
        }
        Ok(timing)
    }

    /// Enqueues the same calls for both libraries, and then a comparison of their outputs.
    fn compare_calls(&self, schedule: usize, count: usize, repeats: u32) -> Result<(), Error> {
        let offer = &self.service.offers[schedule];
        let stream = self.exchange.stream.stream();
        let for_nccl = Call {
            kind: offer.kind,
            input: self.input.address(),
            output: self.nccls_output.address(),
            count,
            dtype: abi::BFLOAT16,
            op: abi::SUM,
            root: offer.root as i32,
            comm: self.exchange.comm,
            stream,
        };
        let with_own_output = Call {
            output: self.kangas_output.address(),
            ..for_nccl
        };
        let for_kanga = self.service.translate(&with_own_output, schedule);
        let for_kanga = for_kanga.expect("a sum of bf16 can be served");
        let bytes = self.service.size_of(&for_kanga) as usize;
        let [nccl_start, nccl_end, kanga_start, kanga_end] = &self.events;

        self.exchange.in_step(|| {
            self.samples.fill(&self.input, bytes, count as u64)?;
            // Both outputs start alike, so the comparison also covers what must stay untouched.
            self.samples.fill(&self.nccls_output, bytes, 0)?;
            self.samples.fill(&self.kangas_output, bytes, 0)?;
            nccl_start.record(stream)?;
            for _ in 0..repeats {
                // SAFETY: each buffer has room for the larger of the call's input and output.
                unsafe { self.exchange.call_nccl(&for_nccl)? };
            }
            nccl_end.record(stream)?;
            kanga_start.record(stream)?;
            for _ in 0..repeats {
                // SAFETY: as above, and this thread opens no group.
                if let Err(error) = unsafe { self.service.launch(&for_kanga) } {
                    // This rank must still keep up with the others' calls of NCCL. They all learn
                    // of the failure when they pool their findings.
                    tracing::warn!(%error, "a call of the trial failed");
                    self.service.runtime.abort();
                    break;
                }
            }
            kanga_end.record(stream)?;
            let found = &self.kangas_output;
            self.samples.compare(found, &self.nccls_output, bytes)
        })
    }
}
