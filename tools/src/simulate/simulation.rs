//! What a simulation found. Times are in seconds from the call of the ranks that are not late.

use std::ops::Add;

use cranelift_entity::SecondaryMap;
use kanga_ir::{
    Rank, Topology,
    topology::{Link, SwitchRole},
};

use super::{
    call::Call,
    connection::{Connection, ConnectionId},
    engine::History,
    network::{LinkId, Network},
    tasks::{Task, TaskGraph, TaskId},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Simulation {
    /// When the last rank finishes.
    pub seconds: f64,
    /// What those seconds are spent on, along the critical path.
    pub parts: TimeParts,
    /// The members of all groups, in rising order of their ranks.
    pub members: Vec<RankTimes>,
    /// The links that any route crosses, in rising order. They count the traffic of all calls that
    /// were played at once.
    pub links: Vec<LinkUse>,
    /// These are listed group by group, and within a group in the order of their steps.
    pub transfers: Vec<Transfer>,
    /// Each of these starts as the one before ends, from one rank's call to the last transfer.
    pub critical_path: Vec<Transfer>,
    /// The rank whose call the critical path starts from.
    pub critical_start: RankTimes,
}

/// These add up to [`Simulation::seconds`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeParts {
    /// The rank that the critical path starts from makes the call this late.
    pub late: f64,
    pub startup: f64,
    pub messages: f64,
    pub latency: f64,
    /// The time that the bytes would take if nothing else moved.
    pub moving: f64,
    pub sharing: f64,
    pub ramp: f64,
    /// The time from the end of all work until the last host has launched the call.
    pub launch: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RankTimes {
    pub rank: Rank,
    /// When it makes the call.
    pub start: f64,
    /// This is the end of the last transfer to or from it plus the ramp, or the end of its launch
    /// if that is later.
    pub finish: f64,
}

/// The traffic over one direction of one link or port.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinkUse {
    pub link: Link,
    pub bytes: f64,
    /// The time that those bytes take at the bandwidth that their protocol or switch reaches.
    pub busy: f64,
}

/// All that one rank reads from another in one step, or that a switch sums or multicasts on one
/// tree in one step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    pub step: u32,
    pub from: Rank,
    pub to: Rank,
    /// If a switch carries it out, `from` and `to` are both the root, and `bytes` are one leaf's.
    pub in_switch: Option<SwitchRole>,
    pub(super) connection: ConnectionId,
    pub bytes: f64,
    pub start: f64,
    pub end: f64,
    /// The time until the sender had paid for its messages, and for those before and beside them.
    pub messages: f64,
    pub latency: f64,
    /// The time that its bytes would take if nothing else moved.
    pub alone: f64,
}

impl Simulation {
    /// `call_index` says which of the calls in the graph it is.
    pub(super) fn new(
        call: &Call,
        call_index: usize,
        graph: &TaskGraph,
        network: &Network,
        history: &History,
    ) -> Simulation {
        let run = FinishedRun {
            graph,
            network,
            history,
        };
        let transfers = run.transfers_among(graph.tasks_of_call(call_index));
        let ramp = call.ramp_seconds();
        let members = run.members(call, call_index, &transfers, ramp);

        let last = run.last_to_end(graph.tasks_of_call(call_index));
        let last = last.expect("a group has a member");
        let path = run.path_to(last);
        let Task::Enter(first_rank) = graph.tasks[path[0]] else {
            unreachable!("only an entry needs no other task")
        };
        let critical_start = members[members.partition_point(|member| member.rank < first_rank)];
        let critical_path = run.transfers_among(path);

        let seconds = members.iter().map(|it| it.finish).fold(0.0, f64::max);
        let total = |part: fn(&Transfer) -> f64| critical_path.iter().map(part).fold(0.0, Add::add);
        let parts = TimeParts {
            late: critical_start.start,
            startup: call.topology().startup(),
            messages: total(|transfer| transfer.messages),
            latency: total(|transfer| transfer.latency),
            moving: total(|transfer| transfer.alone),
            sharing: total(Transfer::sharing),
            ramp,
            launch: seconds - (history.ends[last] + ramp),
        };
        Simulation {
            seconds,
            parts,
            members,
            links: run.link_use(),
            transfers,
            critical_path,
            critical_start,
        }
    }
}

impl LinkUse {
    pub fn name(&self, topology: &Topology) -> String {
        topology.layers()[topology.axis_of(self.link)].describe(self.link)
    }
}

impl Transfer {
    /// Names where its data comes from and where it goes, such as `r0` and `r1`, or
    /// `sum in switch` and `r1`.
    pub fn ends(&self) -> [String; 2] {
        let from = self.from.to_string();
        let to = self.to.to_string();
        match self.in_switch {
            None => [from, to],
            Some(SwitchRole::Sum) => ["sum in switch".into(), to],
            Some(SwitchRole::Multicast) => [from, "multicast in switch".into()],
        }
    }

    /// Returns the time that it lost to other transfers on its links.
    pub fn sharing(&self) -> f64 {
        const ROUNDING_ERROR: f64 = 1e-10;
        let lost = self.end - self.start - self.messages - self.latency - self.alone;
        if lost > ROUNDING_ERROR * self.end {
            lost
        } else {
            0.0
        }
    }
}

struct FinishedRun<'a> {
    graph: &'a TaskGraph,
    network: &'a Network,
    history: &'a History,
}

impl FinishedRun<'_> {
    fn transfers_among(&self, tasks: impl IntoIterator<Item = TaskId>) -> Vec<Transfer> {
        let mut transfers = vec![];
        for task in tasks {
            let Task::Transfer {
                connection,
                step,
                bytes,
                ..
            } = self.graph.tasks[task]
            else {
                continue;
            };
            let route = &self.network.routes[connection];
            let cause = self.cause_of(task).expect("a transfer needs its data");
            let way = &self.graph.connections[connection];
            let (to, in_switch) = match way {
                Connection::Pair { receiver, .. } => (*receiver, None),
                Connection::InSwitch(tree) => (tree.root, Some(tree.role)),
            };
            transfers.push(Transfer {
                step,
                from: way.sender(),
                to,
                in_switch,
                connection,
                bytes,
                start: self.history.ends[cause],
                end: self.history.ends[task],
                messages: self.history.message_waits[task],
                latency: route.latency,
                alone: bytes * route.seconds_per_byte,
            });
        }
        transfers
    }

    fn members(
        &self,
        call: &Call,
        call_index: usize,
        transfers: &[Transfer],
        ramp: f64,
    ) -> Vec<RankTimes> {
        let mut last_ends = SecondaryMap::<Rank, f64>::new();
        for transfer in transfers {
            let peers = self.graph.connections[transfer.connection].peers();
            for &rank in peers.iter().chain([&transfer.from]) {
                last_ends[rank] = last_ends[rank].max(transfer.end);
            }
        }
        let mut members = vec![];
        for id in self.graph.tasks_of_call(call_index) {
            if let Task::Enter(rank) = self.graph.tasks[id] {
                let start = call.start_of(rank);
                let end_of_work = self.history.ends[id].max(last_ends[rank]) + ramp;
                members.push(RankTimes {
                    rank,
                    start,
                    finish: end_of_work.max(start + call.topology().launch()),
                });
            }
        }
        members.sort_unstable_by_key(|member| member.rank);
        members
    }

    fn link_use(&self) -> Vec<LinkUse> {
        let mut load = SecondaryMap::<LinkId, f64>::new();
        for (connection, bytes) in self.graph.bytes_by_connection().iter() {
            for leg in &self.network.legs[connection] {
                load[leg.link] += bytes * leg.fraction;
            }
        }
        let mut links = vec![];
        for (id, used) in &self.network.links {
            links.push(LinkUse {
                link: used.link,
                bytes: used.bytes,
                busy: load[id] / used.bytes_per_second,
            });
        }
        links.sort_unstable_by_key(|used| used.link);
        links
    }

    /// Returns the chain of tasks from a rank's entry to `last`, in which each starts the next.
    fn path_to(&self, last: TaskId) -> Vec<TaskId> {
        let mut path = vec![last];
        while let Some(cause) = self.cause_of(path[path.len() - 1]) {
            path.push(cause);
        }
        path.reverse();
        path
    }

    /// Returns the task whose end let this one start.
    fn cause_of(&self, task: TaskId) -> Option<TaskId> {
        match self.history.waited_behind.get(&task) {
            Some(&ahead) => Some(ahead),
            None => self.last_to_end(self.graph.needs[task].iter().copied()),
        }
    }

    /// Of tasks that end together, this returns the first.
    fn last_to_end(&self, tasks: impl Iterator<Item = TaskId>) -> Option<TaskId> {
        let ends = &self.history.ends;
        tasks.reduce(|last, task| if ends[task] > ends[last] { task } else { last })
    }
}
