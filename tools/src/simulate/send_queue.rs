//! Makes a rank send in the order of its steps, wherever its transfers would otherwise compete.
//!
//! The root of a binomial tree has the data for all its children at once. If they shared its port,
//! the child with the most left to do would be the slower for it. A transfer that is not ready yet
//! holds up no other, and nor does one of another call.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use kanga_ir::Rank;
use rustc_hash::FxHashMap;

use super::{
    connection::ConnectionId,
    network::Network,
    tasks::{TaskGraph, TaskId},
};

pub struct SendQueues<'a> {
    graph: &'a TaskGraph,
    network: &'a Network,
    /// For each call and sender, the transfers that have all they need and have not ended.
    unfinished: Vec<SecondaryMap<Rank, BTreeSet<ReadyTransfer>>>,
    /// The transfers that may have become free to start.
    candidates: Vec<ReadyTransfer>,
    /// The other transfers that have not started, listed under the one that they wait behind.
    blocked: FxHashMap<TaskId, Vec<ReadyTransfer>>,
    /// For each transfer that had to wait, the last one that it waited behind.
    pub waited_behind: FxHashMap<TaskId, TaskId>,
}

/// These sort by their steps.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReadyTransfer {
    pub step: u32,
    pub task: TaskId,
    pub connection: ConnectionId,
}

impl<'a> SendQueues<'a> {
    pub fn new(graph: &'a TaskGraph, network: &'a Network) -> SendQueues<'a> {
        SendQueues {
            graph,
            network,
            unfinished: vec![SecondaryMap::new(); graph.call_count()],
            candidates: vec![],
            blocked: FxHashMap::default(),
            waited_behind: FxHashMap::default(),
        }
    }

    pub fn add(&mut self, transfer: ReadyTransfer) {
        let (call, sender) = self.queue_of(transfer);
        self.unfinished[call][sender].insert(transfer);
        self.candidates.push(transfer);
    }

    pub fn finish(&mut self, transfer: ReadyTransfer) {
        let (call, sender) = self.queue_of(transfer);
        self.unfinished[call][sender].remove(&transfer);
        if let Some(followers) = self.blocked.remove(&transfer.task) {
            self.candidates.extend(followers);
        }
    }

    /// Removes a transfer that can start now. All that happens at this moment must be known first.
    pub fn pop_startable(&mut self) -> Option<ReadyTransfer> {
        while let Some(transfer) = self.candidates.pop() {
            let Some(ahead) = self.transfer_ahead_of(transfer) else {
                return Some(transfer);
            };
            self.blocked.entry(ahead).or_default().push(transfer);
            self.waited_behind.insert(transfer.task, ahead);
        }
        None
    }

    /// Returns the sender's latest transfer of an earlier step that needs one of the same links.
    fn transfer_ahead_of(&self, transfer: ReadyTransfer) -> Option<TaskId> {
        let first_of_step = ReadyTransfer {
            task: TaskId::default(),
            ..transfer
        };
        let (call, sender) = self.queue_of(transfer);
        let earlier = self.unfinished[call][sender].range(..first_of_step);
        for other in earlier.rev() {
            if self
                .network
                .share_a_link(other.connection, transfer.connection)
            {
                return Some(other.task);
            }
        }
        None
    }

    /// Returns the index of the transfer's call, and its sender.
    fn queue_of(&self, transfer: ReadyTransfer) -> (usize, Rank) {
        let call = self.graph.call_indices[transfer.connection] as usize;
        (call, self.graph.connections[transfer.connection].sender())
    }
}
