//! Finds the groups or pairs that repeat the one before them, so that a digest need not list them.

/// `count` entries follow, and each has every number `by` higher than the entry before it.
#[derive(Clone, Copy)]
pub struct Shifts {
    pub by: u64,
    pub count: usize,
}

/// To list fewer entries than this takes hardly more room than to describe them.
const FEWEST_WORTH_A_LINE: usize = 3;

impl Shifts {
    /// Returns the shifts of the first entry that follow it, if there are enough of them.
    pub fn of_first(entries: &[Vec<u64>]) -> Option<Shifts> {
        let by = entries.get(1)?[0].checked_sub(entries[0][0])?;
        let is_shifted = |[before, after]: &&[Vec<u64>; 2]| {
            let shifted = before.iter().map(|number| number + by);
            shifted.eq(after.iter().copied())
        };
        let count = entries.array_windows().take_while(is_shifted).count();
        if count < FEWEST_WORTH_A_LINE {
            return None;
        }
        Some(Shifts { by, count })
    }
}
