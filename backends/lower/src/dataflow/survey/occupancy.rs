//! Counts the values that are live at once, which is how many slots linear-scan allocation takes.

/// Neighbouring changes mostly have the same few steps, so this many are searched for one to add to.
const RECENT_CHANGES: usize = 4;

#[derive(Clone, Default)]
pub(super) struct Occupancy(Vec<Change>);

#[derive(Clone)]
struct Change {
    step: u32,
    values: i64,
}

impl Occupancy {
    /// Adds so many values that are live from one step to another, both included.
    pub fn add(&mut self, first_step: u32, last_step: u32, values: u64) {
        self.change(first_step, values as i64);
        self.change(last_step + 1, -(values as i64));
    }

    fn change(&mut self, step: u32, values: i64) {
        let mut recent = self.0.iter_mut().rev().take(RECENT_CHANGES);
        match recent.find(|change| change.step == step) {
            Some(change) => change.values += values,
            None => self.0.push(Change { step, values }),
        }
    }

    pub fn peak(mut self) -> u64 {
        // Within a step the falls come first, so that no count on the way is too high.
        let changes = &mut self.0;
        changes.sort_unstable_by_key(|change| (change.step, change.values));
        let mut live = 0;
        let mut peak = 0;
        for change in changes {
            live += change.values;
            peak = peak.max(live);
        }
        peak as u64
    }
}
