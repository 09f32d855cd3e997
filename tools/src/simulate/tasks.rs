//! Turns the dataflow graphs of calls into tasks, and says which task waits for which.
//!
//! Values are too fine a grain to simulate. All that a rank reads from one peer in one step travels
//! as one transfer, and a value is only remembered as the task at whose end it exists.

use std::{mem, ops::Range};

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use itertools::Itertools;
use kanga_ir::{Content, Counts, Rank, Step};
use kanga_lower::{
    Lists,
    dataflow::{Dataflow, Role, ValueId, graphs_of_groups},
};
use rustc_hash::FxHashMap;

use super::{
    call::{Call, Progress},
    connection::{Connection, ConnectionId, SwitchTree},
    error::Error,
    switch_work,
};

#[derive(Default)]
pub struct TaskGraph {
    /// Each task comes after those that it needs.
    pub tasks: PrimaryMap<TaskId, Task>,
    /// The tasks that must end before each one starts. For a transfer, those that make its data
    /// come first.
    pub needs: Lists<TaskId, TaskId>,
    /// No two calls share a connection, even between the same ranks.
    pub connections: PrimaryMap<ConnectionId, Connection>,
    /// The index of the call that each connection serves.
    pub call_indices: SecondaryMap<ConnectionId, u32>,
    /// The numbers of each call's tasks.
    task_ranges: Vec<Range<usize>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(u32);
entity_impl!(TaskId);

#[derive(Clone, Copy)]
pub enum Task {
    /// The rank makes the call, and waits out the start-up.
    Enter(Rank),
    Transfer {
        connection: ConnectionId,
        step: u32,
        bytes: f64,
        /// The schedule's instructions make it of this many messages.
        messages: u32,
    },
    /// The last operand of a fold arrives. This takes no time.
    Join,
}

impl TaskGraph {
    pub fn new(calls: &[Call], progress: Progress) -> Result<TaskGraph, Error> {
        let mut graph = TaskGraph::default();
        for (index, call) in calls.iter().enumerate() {
            let first_task = graph.tasks.len();
            let first_connection = graph.connections.len();
            graph.add_call(call, &mut |done| {
                progress("lowering", (index as f64 + done) / calls.len() as f64);
            })?;
            graph.task_ranges.push(first_task..graph.tasks.len());
            for connection in graph.connections.keys().skip(first_connection) {
                graph.call_indices[connection] = index as u32;
            }
        }
        Ok(graph)
    }

    fn add_call(&mut self, call: &Call, progress: &mut dyn FnMut(f64)) -> Result<(), Error> {
        progress(0.0);
        let groups = &call.collective().groups;
        let dataflows = graphs_of_groups(call.schedule, call.collective, call.band_index())?;
        for (index, (group, dataflow)) in groups.iter().zip(dataflows).enumerate() {
            let mut builder = GroupBuilder::new(self, call, &dataflow, group);
            builder.add_steps(&call.band().steps, &mut |done| {
                progress((index as f64 + done) / groups.len() as f64);
            });
        }
        Ok(())
    }

    pub fn call_count(&self) -> usize {
        self.task_ranges.len()
    }

    pub fn tasks_of_call(&self, index: usize) -> impl Iterator<Item = TaskId> + use<> {
        self.task_ranges[index].clone().map(TaskId::new)
    }

    /// Returns the bytes that each connection carries in all.
    pub fn bytes_by_connection(&self) -> SecondaryMap<ConnectionId, f64> {
        let mut sent = SecondaryMap::new();
        for task in self.tasks.values() {
            if let Task::Transfer {
                connection, bytes, ..
            } = *task
            {
                sent[connection] += bytes;
            }
        }
        sent
    }

    fn push(&mut self, task: Task, needs: impl IntoIterator<Item = TaskId>) -> TaskId {
        self.needs.push(needs);
        self.tasks.push(task)
    }
}

/// Adds the tasks of one group.
struct GroupBuilder<'a> {
    graph: &'a mut TaskGraph,
    dataflow: &'a Dataflow,
    counts: Option<&'a Counts>,
    /// These are the bytes of a chunk under equal counts.
    chunk_bytes: f64,
    /// A partial sum is this many times as large as an element.
    partial_sum_width: u64,
    ranks: Vec<GroupRank>,
    /// The connection of each tree that a switch has used so far.
    trees: FxHashMap<SwitchTree, OpenConnection>,
    /// For each value that is computed and later read, the task at whose end it exists.
    makers: SecondaryMap<ValueId, TaskId>,
}

struct GroupRank {
    rank: Rank,
    enter: TaskId,
    /// The connection from each peer that it has read from so far.
    incoming: FxHashMap<u32, OpenConnection>,
}

struct OpenConnection {
    connection: ConnectionId,
    /// The next transfer waits for this task. Before the first transfer, it is the receiver's entry.
    latest: TaskId,
}

struct RemoteRead {
    peer: u32,
    maker: TaskId,
    /// It is as large as this many plain chunks.
    weight: f64,
    /// Whether it is the first piece that its instruction reads from this source.
    starts_message: bool,
}

impl<'a> GroupBuilder<'a> {
    fn new(
        graph: &'a mut TaskGraph,
        call: &'a Call,
        dataflow: &'a Dataflow,
        group: &[Rank],
    ) -> GroupBuilder<'a> {
        let collective = call.collective();
        let chunks = collective.kind.blocks_per_size(group.len()) * call.band().chunks;
        let mut ranks = vec![];
        for &rank in group {
            ranks.push(GroupRank {
                rank,
                enter: graph.push(Task::Enter(rank), []),
                incoming: FxHashMap::default(),
            });
        }
        GroupBuilder {
            graph,
            dataflow,
            counts: collective.counts.as_ref(),
            chunk_bytes: call.size.0 as f64 / chunks as f64,
            partial_sum_width: collective.partial_sum_width().unwrap_or(1.0) as u64,
            ranks,
            trees: FxHashMap::default(),
            makers: SecondaryMap::new(),
        }
    }

    /// The order in which tasks are added decides which of several tied critical paths is shown.
    fn add_steps(&mut self, steps: &[Step], progress: &mut dyn FnMut(f64)) {
        let dataflow = self.dataflow;
        let computed = dataflow.values().filter(|&id| !dataflow[id].is_input());
        for (step, values) in &computed.chunk_by(|&id| dataflow[id].step) {
            progress(f64::from(step - 1) / f64::from(dataflow.last_step()));
            let mut values = values.collect_vec();
            let instructions = &steps[step as usize - 1];
            if instructions.in_switch().next().is_some() {
                let is_in_switch = |id: &mut ValueId| {
                    instructions
                        .get(dataflow[*id].instruction as usize)
                        .in_switch
                };
                let in_switch = values.extract_if(.., is_in_switch).collect_vec();
                self.add_switch_transfers(step, instructions, &in_switch);
            }
            values.sort_by_cached_key(|&id| (dataflow[id].owner, dataflow.has_remote_operand(id)));
            for values in values.chunk_by(|&a, &b| dataflow[a].owner == dataflow[b].owner) {
                let position = dataflow[values[0]].owner as usize;
                self.add_transfers(position, step, values);
                self.note_makers(position, values);
            }
        }
    }

    /// Adds one transfer for each tree on which a switch makes `values`. It needs every rank that
    /// sends or receives, so one that is late holds up all the others.
    fn add_switch_transfers(&mut self, step: u32, instructions: &Step, values: &[ValueId]) {
        for (tree, work) in switch_work::gather(self.dataflow, instructions, values) {
            let mut needs = vec![];
            let mut width = 1;
            for &id in &work.results {
                let operands = self.dataflow.operands(id).iter();
                width = operands
                    .clone()
                    .map(|&it| self.width(it))
                    .fold(width, u64::max);
                needs.extend(operands.map(|&operand| self.maker(operand)));
                needs.push(self.ranks[self.dataflow[id].owner as usize].enter);
            }
            needs.sort_unstable();
            needs.dedup();

            let connection = match self.trees.get(&tree) {
                Some(open) => {
                    needs.push(open.latest);
                    open.connection
                }
                None => {
                    let connection = Connection::InSwitch(Box::new(tree.clone()));
                    self.graph.connections.push(connection)
                }
            };
            let transfer = Task::Transfer {
                connection,
                step,
                bytes: (work.chunks * width) as f64 * self.chunk_bytes,
                messages: work.messages,
            };
            let latest = self.graph.push(transfer, needs);
            self.trees
                .insert(tree, OpenConnection { connection, latest });
            for id in work.results {
                self.makers[id] = latest;
            }
        }
    }

    /// Returns how many plain chunks hold as much as a value does.
    fn weight(&self, id: ValueId) -> f64 {
        let chunks = self.dataflow.chunks(id);
        let plain_chunks = ((chunks.end - chunks.start) * self.width(id)) as f64;
        let Some(counts) = self.counts else {
            return plain_chunks;
        };
        // An all-to-all only copies, so each value is some input, which names its sender and receiver.
        let mut origin = id;
        loop {
            let value = &self.dataflow[origin];
            if let Role::Input { block } = value.role {
                return plain_chunks * counts.weight(value.owner as usize, block as usize);
            }
            origin = self.dataflow.operands(origin)[0];
        }
    }

    fn width(&self, id: ValueId) -> u64 {
        match self.dataflow[id].content {
            Content::PartialSum => self.partial_sum_width,
            Content::Input | Content::Result => 1,
        }
    }

    /// Adds one transfer for each peer that a rank's `values` of one step are made from.
    fn add_transfers(&mut self, position: usize, step: u32, values: &[ValueId]) {
        let mut reads = vec![];
        let mut previous_instruction = None;
        for &id in values {
            // The values of one instruction are neighbours.
            let instruction = Some(self.dataflow[id].instruction);
            let starts_message = instruction != previous_instruction;
            previous_instruction = instruction;
            for operand in self.dataflow.remote_operands(id) {
                reads.push(RemoteRead {
                    peer: self.dataflow[operand].owner,
                    maker: self.maker(operand),
                    weight: self.weight(operand),
                    starts_message,
                });
            }
        }
        reads.sort_unstable_by_key(|read| (read.peer, read.maker));
        for reads in reads.chunk_by(|a, b| a.peer == b.peer) {
            let peer = reads[0].peer;
            let sender = self.ranks[peer as usize].rank;
            let reader = &mut self.ranks[position];
            let receiver = reader.rank;
            let incoming = reader
                .incoming
                .entry(peer)
                .or_insert_with(|| OpenConnection {
                    connection: self
                        .graph
                        .connections
                        .push(Connection::Pair { sender, receiver }),
                    latest: reader.enter,
                });
            let weight: f64 = reads.iter().map(|read| read.weight).sum();
            let transfer = Task::Transfer {
                connection: incoming.connection,
                step,
                bytes: weight * self.chunk_bytes,
                messages: reads.iter().filter(|read| read.starts_message).count() as u32,
            };
            let makers = reads.iter().map(|read| read.maker).dedup();
            incoming.latest = self.graph.push(transfer, makers.chain([incoming.latest]));
        }
    }

    /// Notes what each of a rank's `values` of one step waits for. Values that wait for the same
    /// tasks share one join.
    fn note_makers(&mut self, position: usize, values: &[ValueId]) {
        let rank = &self.ranks[position];
        let mut joins = FxHashMap::default();
        let mut needs = vec![];
        for &id in values {
            if self.dataflow.readers(id).is_empty() {
                continue;
            }
            needs.clear();
            for &operand in self.dataflow.operands(id) {
                let owner = self.dataflow[operand].owner;
                let task = if owner as usize == position {
                    self.maker(operand)
                } else {
                    rank.incoming[&owner].latest
                };
                // Everything else that a rank has comes after its entry, so that adds no wait.
                if task != rank.enter {
                    needs.push(task);
                }
            }
            self.makers[id] = match needs[..] {
                [] => rank.enter,
                [only] => only,
                _ => *joins
                    .entry(mem::take(&mut needs))
                    .or_insert_with_key(|needs| self.graph.push(Task::Join, needs.iter().copied())),
            };
        }
    }

    fn maker(&self, id: ValueId) -> TaskId {
        let value = &self.dataflow[id];
        if value.is_input() {
            self.ranks[value.owner as usize].enter
        } else {
            self.makers[id]
        }
    }
}
