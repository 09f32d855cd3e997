//! How a block is cut into slices, and into how many.

use std::ops::Range;

/// From each end, slices are 1, 2, 3 and more *units* wide, up to `widest`.
///
/// In `hier`, the network idles while the first slice is on its way to it, and after the last one
/// has left it. So narrow ends can save time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slicing {
    pub slices: usize,
    pub widest: usize,
    /// Each slice starts this many steps after the one before it.
    pub stagger: usize,
}

impl Slicing {
    /// Steeper ramps gain little, and multiply the chunks.
    pub const WIDEST: usize = 8;

    /// A further slice makes the schedule larger, so it must gain more than this factor.
    pub const WORTHWHILE_GAIN: f64 = 1.02;

    pub fn evened(self) -> Slicing {
        Slicing { widest: 1, ..self }
    }

    pub fn units(self) -> usize {
        self.tiers().map(|tier| tier.len()).sum()
    }

    pub fn units_of(self, slice: usize) -> Range<usize> {
        let units_before = |slice: usize| {
            let in_tier = |tier: Range<usize>| slice.clamp(tier.start, tier.end) - tier.start;
            self.tiers().map(in_tier).sum()
        };
        units_before(slice)..units_before(slice + 1)
    }

    /// Returns the slices that have a first unit, then those that have a second, and so on.
    pub fn tiers(self) -> impl Iterator<Item = Range<usize>> {
        let count = self.widest.min(self.slices.div_ceil(2));
        (0..count).map(move |tier| tier..self.slices - tier)
    }

    /// Returns the fewest slices that come near the best time of up to `most`.
    pub fn fewest_slices(most: usize, time: impl Fn(usize) -> f64) -> usize {
        let mut enough = fastest_count(most, &time);
        let goal = Slicing::WORTHWHILE_GAIN * time(enough);
        let mut too_few = 0;
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            if time(middle) <= goal {
                enough = middle;
            } else {
                too_few = middle;
            }
        }
        enough
    }
}

/// The time falls and then rises with the slices. So doubling brackets the best count, and a
/// ternary search closes in on it.
fn fastest_count(most: usize, time: &impl Fn(usize) -> f64) -> usize {
    let mut best = 1;
    let mut slices = 1;
    while slices < most {
        slices = most.min(2 * slices);
        if time(slices) < time(best) {
            best = slices;
        } else if slices > 2 * best {
            break;
        }
    }

    let mut low = best / 2 + 1;
    let mut high = most.min(2 * best);
    while high > low + 2 {
        let third = (high - low) / 3;
        if time(low + third) <= time(high - third) {
            high -= third;
        } else {
            low += third;
        }
    }
    for slices in low..=high {
        if time(slices) < time(best) {
            best = slices;
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_widen_from_both_ends() {
        let spans = |slices, widest| -> Vec<_> {
            let slicing = Slicing {
                slices,
                widest,
                stagger: 1,
            };
            (0..slices).map(|slice| slicing.units_of(slice)).collect()
        };
        assert_eq!(spans(3, 1), [0..1, 1..2, 2..3]);
        assert_eq!(spans(5, 8), [0..1, 1..3, 3..6, 6..8, 8..9]);
        assert_eq!(spans(5, 2), [0..1, 1..3, 3..5, 5..7, 7..8]);
    }
}
