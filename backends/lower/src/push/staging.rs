//! Gives a staging buffer to each value that outlives the kernel in which a rank gets it.
//!
//! A rank's kernels and messages follow each other within a round, so these buffers need no waits.
//! Here the kernel of stage k runs at time 2k, and the messages after it move at time 2k + 1.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    routes::Arrival,
    stages::{StagedFold, Stages},
};
use crate::{dataflow::ValueId, linear_scan::LinearScan};

#[derive(Default)]
pub(super) struct Staging {
    /// One buffer serves all receivers of a value, and the rank's own later reads of it.
    pub buffers: FxHashMap<ValueId, u32>,
    pub buffer_count: u32,
    /// The values that the rank sends or receives, in rising order.
    pub messages: Vec<ValueId>,
}

struct LiveRange {
    value: ValueId,
    first_use: u32,
    last_use: u32,
}

impl Staging {
    /// `kept` has the stage of the last read of each value that the rank keeps for a later kernel.
    /// `sent` has the values that any rank sends as messages, and `received` those that this one gets.
    pub fn allocate(
        folds: &[StagedFold],
        kept: &FxHashMap<ValueId, usize>,
        sent: &FxHashSet<ValueId>,
        received: &[Arrival],
        stages: &Stages,
    ) -> Staging {
        let kernel_time = |stage: usize| 2 * stage as u32;
        let mut staging = Staging::default();
        let mut live_ranges = vec![];
        let mut seen = FxHashSet::default();
        for &StagedFold { stage, fold } in folds {
            let value = fold.value;
            let is_sent = sent.contains(&value);
            // Only the first fold of a value fills its buffer. Later ones forward it.
            if !(is_sent || kept.contains_key(&value)) || !seen.insert(value) {
                continue;
            }
            if is_sent {
                staging.messages.push(value);
            }
            live_ranges.push(LiveRange {
                value,
                first_use: kernel_time(stage),
                last_use: match kept.get(&value) {
                    Some(&last_stage) => kernel_time(last_stage),
                    None => kernel_time(stage) + 1,
                },
            });
        }
        for arrival in received {
            staging.messages.push(arrival.value);
            live_ranges.push(LiveRange {
                value: arrival.value,
                first_use: kernel_time(stages.of_step(arrival.written)) + 1,
                last_use: kernel_time(stages.of_step(arrival.last_read)),
            });
        }
        staging.messages.sort_unstable();

        live_ranges.sort_by_key(|range| range.first_use);
        let mut scan = LinearScan::default();
        for range in live_ranges {
            let buffer = scan.allocate(range.first_use, range.last_use).index;
            staging.buffers.insert(range.value, buffer);
        }
        staging.buffer_count = scan.place_count();
        staging
    }
}
