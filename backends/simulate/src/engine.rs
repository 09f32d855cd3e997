//! The event loop. All that happens at one moment is taken together, and then the links are shared anew.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use cranelift_entity::{EntityRef, SecondaryMap};
use kanga_ir::{Rank, units::Latency};

use crate::{
    Error, Progress,
    graph::{Connection, Graph, Task, TaskId},
    network::Network,
    sharing::Sharing,
};

/// Times that differ by less than this fraction are one moment.
const TIE: f64 = 1e-12;

/// When each task ends, in seconds.
pub type Times = SecondaryMap<TaskId, f64>;

pub fn run(
    graph: &Graph,
    network: &Network,
    late: &BTreeMap<Rank, Latency>,
    progress: Progress,
) -> Result<Times, Error> {
    let mut engine = Engine::new(graph, network);
    for (id, task) in graph.tasks.iter() {
        if let Task::Enter(rank) = task {
            engine.agenda.set(id, late.get(rank).map_or(0.0, |late| late.seconds()));
        }
    }
    let mut shown = 0;
    while let Some(now) = engine.agenda.next_time() {
        while let Some(task) = engine.agenda.take_due(now * (1.0 + TIE)) {
            engine.wake(task, now);
        }
        engine.share(now)?;
        let thousandths = 1000 * engine.ended / graph.tasks.len();
        if std::mem::replace(&mut shown, thousandths + 1) <= thousandths {
            progress("simulating", thousandths as f64 / 1000.0);
        }
    }
    Ok(engine.agenda.times)
}

struct Engine<'a> {
    graph: &'a Graph,
    network: &'a Network,
    sharing: Sharing<'a>,
    agenda: Agenda,
    waiters: Waiters,
    /// How many of its needs each task still waits for.
    unmet: SecondaryMap<TaskId, u32>,
    moving: SecondaryMap<Connection, Option<Moving>>,
    ended: usize,
}

/// A transfer whose latency is over.
#[derive(Clone, Copy)]
struct Moving {
    task: TaskId,
    /// What was left when it got this rate.
    bytes: f64,
    since: f64,
    rate: f64,
}

impl<'a> Engine<'a> {
    fn new(graph: &'a Graph, network: &'a Network) -> Engine<'a> {
        let mut unmet = SecondaryMap::with_capacity(graph.tasks.len());
        graph.tasks.keys().for_each(|task| unmet[task] = graph.needs(task).len() as u32);
        let (sharing, waiters, moving) = (Sharing::new(network), Waiters::new(graph), SecondaryMap::new());
        Engine { graph, network, sharing, agenda: Agenda::default(), waiters, unmet, moving, ended: 0 }
    }

    /// A transfer wakes when its latency is over, and again when its bytes have arrived. Other tasks wake to end.
    fn wake(&mut self, task: TaskId, now: f64) {
        if let Task::Transfer { connection, bytes, .. } = self.graph.tasks[task]
            && bytes * self.network.routes[connection].per_byte > 0.0
        {
            let starts = self.moving[connection].is_none();
            self.moving[connection] = starts.then_some(Moving { task, bytes, since: now, rate: 0.0 });
            self.sharing.set_moving(connection, starts);
            if starts {
                return;
            }
        }
        self.agenda.times[task] = now;
        self.ended += 1;
        for &waiter in self.waiters.of(task) {
            self.unmet[waiter] -= 1;
            if self.unmet[waiter] == 0 {
                let latency = match self.graph.tasks[waiter] {
                    Task::Transfer { connection, .. } => self.network.routes[connection].latency,
                    _ => 0.0,
                };
                self.agenda.set(waiter, now + latency);
            }
        }
    }

    fn share(&mut self, now: f64) -> Result<(), Error> {
        self.sharing.settle(|connection, rate| {
            if let Some(moving) = self.moving[connection].as_mut().filter(|moving| moving.rate != rate) {
                let bytes = (moving.bytes - moving.rate * (now - moving.since)).max(0.0);
                *moving = Moving { bytes, since: now, rate, ..*moving };
                self.agenda.set(moving.task, now + bytes / rate);
            }
        })
    }
}

/// When tasks wake next. Times are never negative, so their bits sort as they do.
#[derive(Default)]
struct Agenda {
    /// A task that is moved leaves its old entry behind.
    queue: BinaryHeap<Reverse<(u64, TaskId)>>,
    times: Times,
    is_set: SecondaryMap<TaskId, bool>,
    live: usize,
}

impl Agenda {
    fn set(&mut self, task: TaskId, time: f64) {
        self.live += usize::from(!std::mem::replace(&mut self.is_set[task], true));
        self.times[task] = time;
        self.queue.push(Reverse((time.to_bits(), task)));
        if self.queue.len() > 4 * self.live + 1024 {
            let mut entries = std::mem::take(&mut self.queue).into_vec();
            entries.retain(|entry| self.holds(entry.0));
            self.queue = entries.into();
        }
    }

    fn holds(&self, (time, task): (u64, TaskId)) -> bool {
        self.is_set[task] && self.times[task].to_bits() == time
    }

    fn next_time(&mut self) -> Option<f64> {
        while !self.holds(self.queue.peek()?.0) {
            self.queue.pop();
        }
        self.queue.peek().map(|entry| f64::from_bits(entry.0.0))
    }

    fn take_due(&mut self, by: f64) -> Option<TaskId> {
        self.next_time().filter(|&time| time <= by)?;
        let Reverse((_, task)) = self.queue.pop()?;
        (self.is_set[task], self.live) = (false, self.live - 1);
        Some(task)
    }
}

/// [`Graph::needs`], turned round.
struct Waiters {
    starts: Vec<u32>,
    tasks: Vec<TaskId>,
}

impl Waiters {
    fn new(graph: &Graph) -> Waiters {
        let edges = || graph.tasks.keys().flat_map(|task| graph.needs(task).iter().map(move |&need| (need, task)));
        let mut starts = vec![0; graph.tasks.len() + 1];
        edges().for_each(|(need, _)| starts[need.index()] += 1);
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut tasks = vec![TaskId::default(); starts[graph.tasks.len()] as usize];
        for (need, task) in edges() {
            starts[need.index()] -= 1;
            tasks[starts[need.index()] as usize] = task;
        }
        Waiters { starts, tasks }
    }

    fn of(&self, task: TaskId) -> &[TaskId] {
        &self.tasks[self.starts[task.index()] as usize..self.starts[task.index() + 1] as usize]
    }
}
