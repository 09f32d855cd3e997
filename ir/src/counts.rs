//! How much each member of an `all_to_all_v` is expected to send to each.
//!
//! A schedule is right for any counts, so these only decide prices.

use itertools::Itertools;
use kanga_support::figures::counted;

use crate::Run;

/// A square of relative amounts, with a row for each sender and a column for each receiver.
///
/// The amounts are scaled so that the largest row adds up to the call's size. Only
/// [`Counts::rows`] may be asked of counts that have not passed [`Counts::check`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    rows: Vec<Vec<f64>>,
    largest_row_sum: f64,
}

/// The parts of a call's size that cross the border of some set of members.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Exchanged {
    pub sent: f64,
    pub received: f64,
}

impl Counts {
    pub fn new(rows: Vec<Vec<f64>>) -> Counts {
        let mut counts = Counts::default();
        for row in rows {
            counts.push_row(row);
        }
        counts
    }

    pub fn push_row(&mut self, row: Vec<f64>) {
        self.largest_row_sum = self.largest_row_sum.max(row.iter().sum());
        self.rows.push(row);
    }

    pub fn rows(&self) -> &[Vec<f64>] {
        &self.rows
    }

    /// Says what is wrong, if these are not the counts of a group with so many members.
    pub fn check(&self, members: usize) -> Result<(), String> {
        let group = counted(members as u64, "member");
        if self.rows.len() != members {
            let rows = counted(self.rows.len() as u64, "row");
            return Err(format!("`counts` has {rows}, but a group has {group}"));
        }
        for (sender, row) in self.rows.iter().enumerate() {
            if row.len() != members {
                let amounts = counted(row.len() as u64, "amount");
                return Err(format!(
                    "row {sender} of `counts` has {amounts}, but a group has {group}"
                ));
            }
            if row.iter().any(|amount| amount.is_nan() || *amount < 0.0) {
                return Err(format!(
                    "row {sender} of `counts` has an amount that is not a number from 0 up"
                ));
            }
        }
        if self.largest_row_sum == 0.0 {
            return Err("all `counts` are zero, so they cannot be scaled to a size".into());
        }
        if self.largest_row_sum.is_infinite() {
            return Err("the `counts` are too large to add up".into());
        }
        Ok(())
    }

    /// Returns the part of the call's size that goes from one position to another.
    pub fn share(&self, sender: usize, receiver: usize) -> f64 {
        self.rows[sender][receiver] / self.largest_row_sum
    }

    /// Returns how many times as large a block is as it would be under equal counts.
    pub fn weight(&self, sender: usize, receiver: usize) -> f64 {
        self.share(sender, receiver) * self.rows.len() as f64
    }

    /// Returns how many chunks of equal blocks hold as much as these do.
    pub(crate) fn weight_of_chunks(&self, chunks: &[Run], chunks_per_block: u64) -> f64 {
        let members = self.rows.len();
        let mut total = 0.0;
        for range in chunks.iter().flat_map(|run| run.ranges()) {
            for block in range.start / chunks_per_block..range.end.div_ceil(chunks_per_block) {
                let start = range.start.max(block * chunks_per_block);
                let end = range.end.min((block + 1) * chunks_per_block);
                let block = block as usize;
                total += (end - start) as f64 * self.weight(block / members, block % members);
            }
        }
        total
    }

    /// Returns what the positions `inside` send to the positions `outside`, and receive from them.
    pub fn exchanged(&self, inside: &[usize], outside: &[usize]) -> Exchanged {
        let mut exchanged = Exchanged::default();
        for (&near, &far) in inside.iter().cartesian_product(outside) {
            exchanged.sent += self.share(near, far);
            exchanged.received += self.share(far, near);
        }
        exchanged
    }

    /// Returns the position that receives the most, and the part of the call's size that it gets.
    /// Of equally busy ones, it takes the first.
    pub fn busiest_receiver(&self) -> (usize, f64) {
        let positions = 0..self.rows.len();
        let mut busiest = (0, 0.0);
        for receiver in positions.clone() {
            let shares = positions.clone().map(|sender| self.share(sender, receiver));
            let received: f64 = shares.sum();
            if received > busiest.1 {
                busiest = (receiver, received);
            }
        }
        busiest
    }
}
