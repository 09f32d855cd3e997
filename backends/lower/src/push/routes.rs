//! Decides how each value reaches each rank that reads it, and which slot or cell it lands in.
//!
//! Nothing in a slot outlives its kernel. So if a peer reads a value in a later stage than the one
//! that makes it, its owner keeps it, and **forwards** it in that stage, just before it is needed.

use rustc_hash::FxHashMap;

use super::stages::{MessageSpan, Stages};
use crate::{
    dataflow::{Dataflow, ValueId},
    fold_order::{OrderedFold, write_step},
    linear_scan::LinearScan,
};

/// A slot stays unused for this many steps after its last read. By then the reader's signal has
/// usually arrived, and the next writer does not stall.
const IDLE_STEPS: u32 = 1;

/// A value that one rank needs from another, and the steps in which it is read.
pub(super) struct Arrival {
    pub value: ValueId,
    pub written: u32,
    pub first_read: u32,
    pub last_read: u32,
}

/// What one rank needs from others.
#[derive(Default)]
pub(super) struct Arrivals {
    pub messages: Vec<Arrival>,
    pub from_peers: Vec<Arrival>,
}

/// A value, and a stage in which peers read it.
pub(super) type Delivery = (ValueId, usize);

/// Where a peer stores a value at its reader.
#[derive(Clone, Copy)]
pub(super) struct Landing {
    /// The peer's step that writes it.
    pub written: u32,
    pub slot: u32,
    /// Under ll and ll128, this takes the place of the slot.
    pub cell: u32,
    /// The reader's step after which the slot is free, if this kernel has used it before.
    pub free_after: Option<u32>,
}

/// The slots and cells of one rank that its peers write.
#[derive(Default)]
pub(super) struct Landings {
    pub by_delivery: FxHashMap<Delivery, Landing>,
    pub slots: u32,
    pub cells: u32,
}

impl Arrivals {
    /// Lists each read by itself. `merge_reads` follows, once the stages are known.
    pub fn of_rank(
        graph: &Dataflow,
        position: u32,
        folds: &[OrderedFold],
        are_peers: &mut impl FnMut(u32, u32) -> bool,
    ) -> Arrivals {
        let mut arrivals = Arrivals::default();
        for fold in folds {
            for value in graph.remote_operands(fold.value) {
                let arrival = Arrival {
                    value,
                    written: write_step(graph, value),
                    first_read: fold.step,
                    last_read: fold.step,
                };
                if are_peers(graph[value].owner, position) {
                    arrivals.from_peers.push(arrival);
                } else {
                    arrivals.messages.push(arrival);
                }
            }
        }
        arrivals
    }

    pub fn message_spans(&self) -> impl Iterator<Item = MessageSpan> {
        self.messages.iter().map(|arrival| MessageSpan {
            written: arrival.written,
            first_read: arrival.first_read,
        })
    }

    /// Leaves one arrival for each message, and one for each delivery, in the order in which they
    /// are written. `forwarding_steps` has the step of each delivery that must be forwarded.
    pub fn merge_reads(
        &mut self,
        graph: &Dataflow,
        stages: &Stages,
        forwarding_steps: &FxHashMap<Delivery, u32>,
    ) {
        for arrival in &mut self.from_peers {
            if let Some(&step) = forwarding_steps.get(&arrival.delivery(stages)) {
                arrival.written = step;
            }
        }
        merge(graph, &mut self.messages, |_| 0);
        merge(graph, &mut self.from_peers, |it| it.delivery(stages).1);
    }
}

/// Merges the reads of a value that have the same `stage`.
fn merge(graph: &Dataflow, arrivals: &mut Vec<Arrival>, stage: impl Fn(&Arrival) -> usize) {
    // The sort is stable, so the reads of one value stay in the order of their steps.
    arrivals.sort_by_key(|it| (stage(it), it.written, graph[it.value].owner, it.value));
    arrivals.dedup_by(|later, earlier| {
        let is_same = later.value == earlier.value && stage(later) == stage(earlier);
        if is_same {
            earlier.last_read = later.last_read;
        }
        is_same
    });
}

/// Returns the step of each delivery that must be forwarded: the one before any peer first reads it.
pub(super) fn forwarding_steps(all: &[Arrivals], stages: &Stages) -> FxHashMap<Delivery, u32> {
    let mut steps = FxHashMap::default();
    for arrival in all.iter().flat_map(|arrivals| &arrivals.from_peers) {
        if stages.of_step(arrival.written) != stages.of_step(arrival.first_read) {
            let step = steps.entry(arrival.delivery(stages)).or_insert(u32::MAX);
            *step = (arrival.first_read - 1).min(*step);
        }
    }
    steps
}

impl Arrival {
    pub fn delivery(&self, stages: &Stages) -> Delivery {
        (self.value, stages.of_step(self.first_read))
    }
}

impl Landings {
    /// Each kernel has passes of its own, so it starts with all slots and cells free.
    pub fn allocate(from_peers: &[Arrival], stages: &Stages) -> Landings {
        let mut landings = Landings::default();
        for of_stage in from_peers.chunk_by(|a, b| a.delivery(stages).1 == b.delivery(stages).1) {
            let mut scan = LinearScan::default();
            for (arrival, cell) in of_stage.iter().zip(0..) {
                let first_use = arrival.written.saturating_sub(IDLE_STEPS);
                let allocation = scan.allocate(first_use, arrival.last_read);
                let landing = Landing {
                    written: arrival.written,
                    slot: allocation.index,
                    cell,
                    free_after: allocation.previous_use,
                };
                let delivery = arrival.delivery(stages);
                landings.by_delivery.insert(delivery, landing);
            }
            landings.slots = landings.slots.max(scan.place_count());
            landings.cells = landings.cells.max(of_stage.len() as u32);
        }
        landings
    }
}
