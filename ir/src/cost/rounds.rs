//! The time of a call on a back end that cannot write across a network, and so moves messages
//! between kernels.
//!
//! Such a back end cuts a call into rounds. A round is a first kernel, a middle in which groups of
//! messages and kernels take turns, and a last kernel. The middle of one round runs beside the
//! first and last kernels of its neighbours, which makes a flow shop of two machines:
//!
//! ```text
//! node       first 0 | first 1 |    | last 0 | first 2 |  | last 1 |      | last 2
//! network    agree   | middle 0     | middle 1            | middle 2      |
//! ```

use super::time::Cost;
use crate::topology::{Axis, Scope};

/// What such a back end can do, and how it cuts a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Messaging {
    /// Ranks write to each other's memory only within this scope, and over axes that allow it.
    pub direct_scope: Scope,
    /// In one round, a rank sends at most this many bytes as messages.
    pub most_round_bytes: u64,
    /// More rounds overlap more. A call gets them while each sends at least this many bytes, and
    /// while the call stays within `launch_budget`.
    pub least_round_bytes: u64,
    pub launch_budget: u64,
    /// A call starts with this many launches, in which its ranks check that they agree on it.
    pub launches_to_agree: u64,
}

impl Messaging {
    /// These are the settings of `backends/cuda/runtime`, and a test there compares the two.
    pub const CUDA: Messaging = Messaging {
        direct_scope: Scope::Node,
        most_round_bytes: 96 << 20,
        least_round_bytes: 16 << 20,
        launch_budget: 64,
        launches_to_agree: 3,
    };

    pub fn sends_messages_over(self, axis: &Axis) -> bool {
        !axis.peer || axis.scope > self.direct_scope
    }
}

/// What one schedule asks of such a back end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rounds {
    pub messaging: Messaging,
    /// The groups of messages in one round. There is at least one.
    pub groups: u64,
    /// What the busiest rank sends as messages, for each byte of the call's size.
    pub sent_per_byte: f64,
    /// These three are the costs of a call that has one round.
    pub first: Cost,
    pub middle: Cost,
    pub last: Cost,
    /// The seconds of the busiest link for each byte. No overlap can hide those.
    pub busiest_per_byte: f64,
    /// The seconds that the ranks take to agree, apart from the launches.
    pub agreement: f64,
}

impl Rounds {
    pub fn count(&self, bytes: f64) -> u64 {
        let messaging = self.messaging;
        let sent = (self.sent_per_byte * bytes).round() as u64;
        let affordable = (messaging.launch_budget - messaging.launches_to_agree) / self.per_round();
        let for_overlap = affordable.min(sent / messaging.least_round_bytes);
        let for_memory = sent.div_ceil(messaging.most_round_bytes);
        for_overlap.max(for_memory).max(1)
    }

    /// Returns the kernels and the groups of messages that one rank enqueues for one call.
    pub fn launches(&self, bytes: f64) -> u64 {
        let in_rounds = self.count(bytes).saturating_mul(self.per_round());
        in_rounds.saturating_add(self.messaging.launches_to_agree)
    }

    /// Each kernel and each group pays `startup`.
    pub(super) fn seconds(&self, bytes: f64, startup: f64) -> f64 {
        let rounds = self.count(bytes) as f64;
        let of_round = bytes / rounds;
        let first = startup + self.first.seconds(of_round);
        let middle = (self.per_round() - 2) as f64 * startup + self.middle.seconds(of_round);
        let last = startup + self.last.seconds(of_round);
        let agreement = self.messaging.launches_to_agree as f64 * startup + self.agreement;
        let period = middle
            .max(first + last)
            .max(self.busiest_per_byte * of_round);
        let mut seconds = first.max(agreement) + middle + last;
        // A period that is infinite must not be multiplied by zero.
        if rounds > 1.0 {
            seconds += (rounds - 1.0) * period;
        }
        seconds
    }

    fn per_round(&self) -> u64 {
        2 * self.groups + 1
    }
}
