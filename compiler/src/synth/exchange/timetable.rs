//! Says in which step each parcel makes each hop, by list scheduling (Graham, 1966).
//!
//! In a step, every link may be busy for the same time. The parcels that have the most ahead of
//! them go first, so that the links further on do not run dry. One that does not fit is split.

use std::{cmp::Reverse, ops::Range};

use kanga_ir::Buffer;

use super::parcels::Parcel;
use crate::flow::{Demand, Graph};

/// Even a hop over idle links takes a step. It counts as this part of a hop over the busiest link.
const WEIGHT_OF_AN_IDLE_HOP: f64 = 0.25;
/// Priorities that differ by less than one in this many count as equal.
const PRIORITY_LEVELS: f64 = 8.0;

/// Some chunks of one block, crossing one edge.
pub struct Hop {
    pub message: Message,
    pub demand: usize,
    pub chunks: Range<usize>,
    /// These are its bytes, as a part of the call's size.
    pub amount: f64,
}

/// The hops of a step that agree in all this are one instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Message {
    pub edge: usize,
    pub from: Buffer,
    pub to: Buffer,
}

/// Returns the hops of each step, sorted by their messages. A step lasts for the busiest link's
/// time divided by `rounds`, so there are at least about that many.
pub fn timetable(
    graph: &Graph,
    demands: &[Demand],
    mut waiting: Vec<Parcel>,
    rounds: usize,
) -> Vec<Vec<Hop>> {
    let mut busy = vec![0.0; graph.link_count];
    for parcel in &waiting {
        for leg in graph.legs(parcel.edges) {
            busy[leg.link] += parcel.chunks.len() as f64 * parcel.chunk_amount * leg.seconds;
        }
    }
    let busiest = busy.iter().copied().fold(0.0, f64::max);
    let relay_buffers = relay_buffers(demands);

    let mut steps = vec![];
    while !waiting.is_empty() {
        sort_by_priority(graph, &busy, &mut waiting);
        let mut room = Room::new(graph, busiest / rounds as f64);
        let mut hops = vec![];
        let mut still_waiting = vec![];
        for mut parcel in waiting {
            let count = room.take(&parcel);
            if count > 0 {
                let moved = parcel.chunks.start..parcel.chunks.start + count;
                parcel.chunks.start = moved.end;
                let hop = hop(graph, demands, &relay_buffers, &parcel, moved.clone());
                for leg in &graph.edges[hop.message.edge].legs {
                    busy[leg.link] -= hop.amount * leg.seconds;
                }
                hops.push(hop);
                if parcel.edges.len() > 1 {
                    still_waiting.push(Parcel {
                        chunks: moved,
                        edges: &parcel.edges[1..],
                        ..parcel
                    });
                }
            }
            if !parcel.chunks.is_empty() {
                still_waiting.push(parcel);
            }
        }
        hops.sort_by_key(|hop| hop.message);
        steps.push(hops);
        waiting = still_waiting;
    }
    steps
}

/// A permute may send one block to several members, and two of its copies could meet at a relay.
/// So each further copy has a temporary of its own.
fn relay_buffers(demands: &[Demand]) -> Vec<Buffer> {
    let mut buffers = vec![];
    for copies in demands.chunk_by(|a, b| a.block == b.block) {
        buffers.extend((0..copies.len() as u32).map(Buffer::temp));
    }
    buffers
}

fn hop(
    graph: &Graph,
    demands: &[Demand],
    relay_buffers: &[Buffer],
    parcel: &Parcel,
    chunks: Range<usize>,
) -> Hop {
    let edge = parcel.edges[0];
    let is_first = graph.edges[edge].from == demands[parcel.demand].from;
    let is_last = parcel.edges.len() == 1;
    let relay = relay_buffers[parcel.demand];
    Hop {
        message: Message {
            edge,
            from: if is_first { Buffer::IN } else { relay },
            to: if is_last { Buffer::OUT } else { relay },
        },
        demand: parcel.demand,
        amount: chunks.len() as f64 * parcel.chunk_amount,
        chunks,
    }
}

/// `busy` says how much each link still has to do.
fn sort_by_priority(graph: &Graph, busy: &[f64], parcels: &mut [Parcel]) {
    let busiest = busy.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let weight = |edge: &usize| {
        let loads = graph.edges[*edge].legs.iter().map(|leg| busy[leg.link]);
        WEIGHT_OF_AN_IDLE_HOP + loads.fold(0.0, f64::max) / busiest
    };
    parcels.sort_by_cached_key(|parcel| {
        let ahead: f64 = parcel.edges.iter().map(weight).sum();
        // On a switch, all ranks then send the same distance at once, and none collide.
        let edge = &graph.edges[parcel.edges[0]];
        let distance = (edge.to + graph.vertex_count() - edge.from) % graph.vertex_count();
        (Reverse((ahead * PRIORITY_LEVELS).round() as u64), distance)
    });
}

/// How long each link can still be busy in one step.
struct Room<'a> {
    graph: &'a Graph,
    step_seconds: f64,
    seconds: Vec<f64>,
}

impl<'a> Room<'a> {
    fn new(graph: &'a Graph, step_seconds: f64) -> Room<'a> {
        Room {
            graph,
            step_seconds,
            seconds: vec![step_seconds; graph.link_count],
        }
    }

    /// Returns how many chunks of the parcel make their next hop in this step.
    fn take(&mut self, parcel: &Parcel) -> usize {
        let legs = &self.graph.edges[parcel.edges[0]].legs;
        let mut count = parcel.chunks.len();
        for leg in legs {
            let room = self.seconds[leg.link];
            let fitting = (room / (parcel.chunk_amount * leg.seconds) + 1e-6) as usize;
            // An idle link takes a chunk even if that is too much for it, or the chunk would never move.
            let is_idle = room == self.step_seconds;
            count = count.min(fitting.max(usize::from(is_idle)));
        }
        for leg in legs {
            self.seconds[leg.link] -= count as f64 * parcel.chunk_amount * leg.seconds;
        }
        count
    }
}
