//! The event loop. It takes all that happens at one moment together, and then shares the links anew.

use cranelift_entity::SecondaryMap;
use kanga_lower::Lists;
use rustc_hash::FxHashMap;

use super::{
    call::{Call, Progress},
    connection::ConnectionId,
    error::Error,
    event_queue::EventQueue,
    fair_share::FairShare,
    message_clock::{Charge, MessageClocks},
    network::Network,
    send_queue::{ReadyTransfer, SendQueues},
    tasks::{Task, TaskGraph, TaskId},
};

/// Times that differ by less than this fraction are one moment, so that rounding does not part
/// transfers which are symmetric.
const TIME_TOLERANCE: f64 = 1e-12;

pub struct History {
    /// When each task ends, in seconds.
    pub ends: SecondaryMap<TaskId, f64>,
    /// For each transfer that was ready before it started, the one whose end let it start.
    pub waited_behind: FxHashMap<TaskId, TaskId>,
    /// How long each transfer waited for its sender to pay for messages.
    pub message_waits: SecondaryMap<TaskId, f64>,
}

pub fn run(
    graph: &TaskGraph,
    network: &Network,
    calls: &[Call],
    progress: Progress,
) -> Result<History, Error> {
    let mut engine = Engine::new(graph, network);
    for (index, call) in calls.iter().enumerate() {
        for id in graph.tasks_of_call(index) {
            if let Task::Enter(rank) = graph.tasks[id] {
                engine.events.schedule(id, call.entry_of(rank));
            }
        }
    }
    let mut reported_thousandths = None;
    while let Some(now) = engine.events.next_time() {
        engine.handle_events_at(now);
        engine.update_rates(now)?;
        let thousandths = 1000 * engine.ended_count / graph.tasks.len();
        if reported_thousandths != Some(thousandths) {
            reported_thousandths = Some(thousandths);
            progress("simulating", thousandths as f64 / 1000.0);
        }
    }
    Ok(History {
        ends: engine.ends,
        waited_behind: engine.send_queues.waited_behind,
        message_waits: engine.message_waits,
    })
}

struct Engine<'a> {
    graph: &'a TaskGraph,
    network: &'a Network,
    fair_share: FairShare<'a>,
    send_queues: SendQueues<'a>,
    message_clocks: MessageClocks,
    message_waits: SecondaryMap<TaskId, f64>,
    events: EventQueue,
    /// The tasks that need each task.
    dependents: Lists<TaskId, TaskId>,
    /// How many of its needs each task still waits for.
    unmet_needs: SecondaryMap<TaskId, u32>,
    moving: SecondaryMap<ConnectionId, Option<MovingTransfer>>,
    ends: SecondaryMap<TaskId, f64>,
    ended_count: usize,
}

/// A transfer whose latency is over.
#[derive(Clone, Copy)]
struct MovingTransfer {
    task: TaskId,
    /// In bytes per second.
    rate: f64,
    /// When it got that rate, and how many bytes it then had left.
    since: f64,
    bytes_left: f64,
}

impl<'a> Engine<'a> {
    fn new(graph: &'a TaskGraph, network: &'a Network) -> Engine<'a> {
        let mut unmet_needs = SecondaryMap::with_capacity(graph.tasks.len());
        for task in graph.tasks.keys() {
            unmet_needs[task] = graph.needs[task].len() as u32;
        }
        Engine {
            graph,
            network,
            fair_share: FairShare::new(network),
            send_queues: SendQueues::new(graph, network),
            message_clocks: MessageClocks::default(),
            message_waits: SecondaryMap::new(),
            events: EventQueue::default(),
            dependents: graph.needs.reversed(|_| true),
            unmet_needs,
            moving: SecondaryMap::new(),
            ends: SecondaryMap::with_capacity(graph.tasks.len()),
            ended_count: 0,
        }
    }

    /// This loops, because a transfer without latency is due again as soon as it starts.
    fn handle_events_at(&mut self, now: f64) {
        let deadline = now * (1.0 + TIME_TOLERANCE);
        while self.events.next_time().is_some_and(|time| time <= deadline) {
            while let Some(task) = self.events.pop_due(deadline) {
                self.wake(task, now);
            }
            while let Some(transfer) = self.send_queues.pop_startable() {
                self.start(transfer, now);
            }
            self.message_clocks.pay(now, |charge, departure| {
                let latency = self.network.routes[charge.connection].latency;
                self.message_waits[charge.task] = departure - now;
                self.events.schedule(charge.task, departure + latency);
            });
        }
    }

    /// A transfer whose messages are free does not wait for the sender's other messages.
    fn start(&mut self, transfer: ReadyTransfer, now: f64) {
        let ReadyTransfer {
            step,
            task,
            connection,
        } = transfer;
        let route = &self.network.routes[connection];
        if route.message > 0.0
            && let Task::Transfer { messages, .. } = self.graph.tasks[task]
        {
            self.message_clocks.add(Charge {
                sender: self.graph.connections[connection].sender(),
                call_index: self.graph.call_indices[connection],
                step,
                task,
                connection,
                seconds: route.message * f64::from(messages),
            });
        } else {
            self.events.schedule(task, now + route.latency);
        }
    }

    /// A transfer wakes when its latency is over, and again when its bytes have arrived. Any other
    /// task wakes only to end.
    fn wake(&mut self, task: TaskId, now: f64) {
        let Task::Transfer {
            connection,
            step,
            bytes,
            ..
        } = self.graph.tasks[task]
        else {
            return self.end(task, now);
        };
        if self.moving[connection].take().is_some() {
            self.fair_share.set_moving(connection, false);
        } else if bytes * self.network.routes[connection].seconds_per_byte > 0.0 {
            self.moving[connection] = Some(MovingTransfer {
                task,
                rate: 0.0,
                since: now,
                bytes_left: bytes,
            });
            return self.fair_share.set_moving(connection, true);
        }
        self.send_queues.finish(ReadyTransfer {
            step,
            task,
            connection,
        });
        self.end(task, now);
    }

    fn end(&mut self, ended: TaskId, now: f64) {
        self.ends[ended] = now;
        self.ended_count += 1;
        for &task in &self.dependents[ended] {
            self.unmet_needs[task] -= 1;
            if self.unmet_needs[task] > 0 {
                continue;
            }
            match self.graph.tasks[task] {
                Task::Transfer {
                    connection, step, ..
                } => self.send_queues.add(ReadyTransfer {
                    step,
                    task,
                    connection,
                }),
                Task::Enter(_) | Task::Join => self.events.schedule(task, now),
            }
        }
    }

    /// Moves the end of each transfer whose rate has changed.
    fn update_rates(&mut self, now: f64) -> Result<(), Error> {
        self.fair_share.update(|connection, rate| {
            if let Some(moving) = &mut self.moving[connection]
                && moving.rate != rate
            {
                let moved = moving.rate * (now - moving.since);
                moving.bytes_left = (moving.bytes_left - moved).max(0.0);
                moving.since = now;
                moving.rate = rate;
                self.events
                    .schedule(moving.task, now + moving.bytes_left / rate);
            }
        })
    }
}
