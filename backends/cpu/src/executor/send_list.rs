//! What a rank sends to other hosts, and which of its slots that makes needless.

use kanga_lower::pull::{Fold, Message, Operand, Program, Slot};
use rustc_hash::{FxHashMap, FxHashSet};

/// A rank's dealings with other hosts.
pub(super) struct SendList {
    /// What it owes them, in the order of the steps.
    pub messages: Vec<Message>,
    /// The peers whose slots it reads.
    pub writers: Vec<u32>,
    /// The peers whose slots it reads, and those that read its own.
    pub partners: Vec<u32>,
}

impl SendList {
    pub fn new(
        program: &Program,
        messages: &[Message],
        is_remote: impl Fn(u32) -> bool,
    ) -> SendList {
        let only_remote = |mut peers: Vec<u32>| {
            peers.retain(|&peer| is_remote(peer));
            peers.sort_unstable();
            peers.dedup();
            peers
        };
        let mut writers = vec![];
        for operand in program.folds.iter().flat_map(|fold| &fold.operands) {
            if let Operand::Slot { owner, .. } = *operand {
                writers.push(owner);
            }
        }
        let writers = only_remote(writers);
        let remote_messages = messages.iter().filter(|message| is_remote(message.peer));
        SendList {
            messages: remote_messages.copied().collect(),
            partners: only_remote([&writers[..], &program.readers].concat()),
            writers,
        }
    }

    /// Returns the messages of one step, sorted by peer.
    pub fn of_step(&self, step: u32) -> &[Message] {
        let start = self.messages.partition_point(|message| message.step < step);
        let end = self
            .messages
            .partition_point(|message| message.step <= step);
        &self.messages[start..end]
    }
}

/// Says for each fold whether it may leave its slot unwritten. That is so if only other hosts read the
/// slot, and its value still lies in one of the caller's buffers when the step's messages leave.
pub(super) fn find_needless_slots(
    program: &Program,
    position: u32,
    messages: &[Message],
    is_remote: impl Fn(u32) -> bool,
) -> Vec<bool> {
    let mut read_by_peers_here: FxHashSet<(u32, Slot)> = FxHashSet::default();
    for message in messages.iter().filter(|message| !is_remote(message.peer)) {
        read_by_peers_here.extend(message.slot.map(|slot| (message.step, slot)));
    }

    let mut is_needless = vec![false; program.folds.len()];
    let mut latest_writers: FxHashMap<Slot, usize> = FxHashMap::default();
    let mut inputs_staged_in_step = vec![];
    for (index, fold) in program.folds.iter().enumerate() {
        for operand in &fold.operands {
            if let Operand::Slot { owner, slot, .. } = *operand
                && owner == position
            {
                is_needless[latest_writers[&slot]] = false;
            }
        }
        if index > 0 && program.folds[index - 1].step != fold.step {
            inputs_staged_in_step.clear();
        }
        // In a call in place, this may overwrite an input before it has been sent.
        if fold.output.is_some() {
            for staging in inputs_staged_in_step.drain(..) {
                is_needless[staging] = false;
            }
        }

        let Some(slot) = fold.slot else { continue };
        latest_writers.insert(slot, index);
        if read_by_peers_here.contains(&(fold.step, slot)) {
            continue;
        }
        if fold.output.is_some() {
            is_needless[index] = true;
        } else if copies_an_input(fold) {
            is_needless[index] = true;
            inputs_staged_in_step.push(index);
        }
    }
    is_needless
}

fn copies_an_input(fold: &Fold) -> bool {
    matches!(fold.operands[..], [Operand::Input { .. }])
}
