//! Makes each sender pay for its messages, one after another. This is the overhead of LogP.
//!
//! The transfers of one step that a rank starts at one moment set out together, once all their
//! messages are paid for. The step model assumes the same, and it keeps a symmetric schedule
//! symmetric, whatever the order of its instructions. A rank has one clock for all its calls.

use cranelift_entity::SecondaryMap;
use kanga_ir::Rank;

use super::{connection::ConnectionId, tasks::TaskId};

#[derive(Default)]
pub struct MessageClocks {
    /// When each rank will have paid for all the transfers that it has started.
    free_at: SecondaryMap<Rank, f64>,
    unpaid: Vec<Charge>,
}

/// What the messages of one transfer cost its sender.
pub struct Charge {
    pub sender: Rank,
    pub call_index: u32,
    pub step: u32,
    pub task: TaskId,
    pub connection: ConnectionId,
    pub seconds: f64,
}

impl MessageClocks {
    pub fn add(&mut self, charge: Charge) {
        self.unpaid.push(charge);
    }

    /// Tells `report` when each transfer that was added at this moment sets out.
    pub fn pay(&mut self, now: f64, mut report: impl FnMut(&Charge, f64)) {
        let batch_of = |charge: &Charge| (charge.sender, charge.call_index, charge.step);
        self.unpaid.sort_by_key(batch_of);
        for batch in self.unpaid.chunk_by(|a, b| batch_of(a) == batch_of(b)) {
            let seconds: f64 = batch.iter().map(|charge| charge.seconds).sum();
            let free_at = &mut self.free_at[batch[0].sender];
            *free_at = free_at.max(now) + seconds;
            for charge in batch {
                report(charge, *free_at);
            }
        }
        self.unpaid.clear();
    }
}
