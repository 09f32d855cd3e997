//! Where composers put their instructions.
//!
//! The same composer either builds a schedule or *sketches* it. A sketch holds what the time model
//! needs and no more. Of steps with equal traffic it holds one, and of a huge step it may hold a
//! sample. `docs/design/pricing.md` explains why its price is that of the built schedule.

use std::{collections::BTreeMap, mem, ops::Range};

use itertools::Itertools;
use kanga_ir::{ChunkSet, Step};

/// A sketch overlooks small differences between steps only if there are more of them than this.
const MAX_DISTINGUISHED_STEPS: usize = 256;

#[derive(Default)]
pub struct Steps {
    /// A sketch takes one in this many turns of a step. It is `None` when the schedule is built.
    sampling_stride: Option<usize>,
    singles: Vec<SingleStep>,
    /// A sketch has one step here for each range of steps that are alike, by its start and end.
    repeated: BTreeMap<(usize, usize), Step>,
    is_approximate: bool,
}

#[derive(Default)]
struct SingleStep {
    step: Step,
    offered_turns: usize,
    taken_turns: usize,
    /// In a sample, this is how many instructions the step had after each turn that was taken.
    turn_ends: Vec<usize>,
}

pub struct SketchedStep {
    pub step: Step,
    /// This many steps in a row have this traffic.
    pub repeats: usize,
    /// Each instruction here stands for this many. It is 1 unless the step is a sample.
    pub weight: f64,
    /// In a sample, this is where the instructions of each turn end.
    pub turn_ends: Vec<usize>,
}

impl SketchedStep {
    pub fn whole(step: Step) -> SketchedStep {
        SketchedStep {
            step,
            repeats: 1,
            weight: 1.0,
            turn_ends: vec![],
        }
    }
}

impl Steps {
    pub fn sketch(sampling_stride: usize) -> Steps {
        Steps {
            sampling_stride: Some(sampling_stride),
            ..Steps::default()
        }
    }

    pub fn at(&mut self, index: usize) -> &mut Step {
        &mut self.single(index).step
    }

    /// Fills steps that move equal amounts between the same ranks. `fill` gets 0 for the first.
    pub fn fill_alike(&mut self, steps: Range<usize>, mut fill: impl FnMut(usize, &mut Step)) {
        if self.sampling_stride.is_none() {
            self.fill_each(steps, fill);
        } else if !steps.is_empty() {
            let step = self.repeated.entry((steps.start, steps.end)).or_default();
            fill(0, step);
        }
    }

    /// Fills steps in which `shares` move round a cycle. The steps are alike if the shares are equal.
    pub fn fill_rotating(
        &mut self,
        steps: Range<usize>,
        shares: &[ChunkSet],
        fill: impl FnMut(usize, &mut Step),
    ) {
        let chunk_count = |share: &ChunkSet| share.iter().map(|run| run.count()).sum::<u64>();
        if shares.iter().map(chunk_count).all_equal() {
            self.fill_alike(steps, fill);
        } else if steps.len() > MAX_DISTINGUISHED_STEPS {
            self.is_approximate = true;
            self.fill_alike(steps, fill);
        } else {
            self.fill_each(steps, fill);
        }
    }

    /// Fills one step in turns that are much alike, so that a sample of them can stand for all.
    pub fn fill_in_turns(
        &mut self,
        index: usize,
        turns: usize,
        mut fill: impl FnMut(usize, &mut Step),
    ) {
        let stride = self.sampling_stride.unwrap_or(1);
        let single = self.single(index);
        // The stride runs on from the turns of the groups before this one.
        let first = single.offered_turns.next_multiple_of(stride) - single.offered_turns;
        for turn in (first..turns).step_by(stride) {
            fill(turn, &mut single.step);
            single.taken_turns += 1;
            if stride > 1 {
                single.turn_ends.push(single.step.len());
            }
        }
        single.offered_turns += turns;
    }

    fn fill_each(&mut self, steps: Range<usize>, mut fill: impl FnMut(usize, &mut Step)) {
        for (turn, index) in steps.enumerate() {
            fill(turn, self.at(index));
        }
    }

    fn single(&mut self, index: usize) -> &mut SingleStep {
        if self.singles.len() <= index {
            self.singles.resize_with(index + 1, SingleStep::default);
        }
        &mut self.singles[index]
    }

    /// Estimates how many sources the sampled steps would have if they were whole.
    /// Returns `None` if no step is a sample.
    pub fn sources_if_whole(&self) -> Option<f64> {
        self.singles
            .iter()
            .filter(|single| single.taken_turns < single.offered_turns)
            .map(|single| single.step.source_count() as f64 * single.weight())
            .sum1()
    }

    /// Whether a sketch has overlooked differences between steps.
    pub fn is_approximate(&self) -> bool {
        self.is_approximate
    }

    /// Returns the steps of a schedule that was built.
    pub fn into_steps(self) -> Vec<Step> {
        let steps = self.singles.into_iter().map(|single| single.step);
        steps.filter(|step| !step.is_empty()).collect()
    }

    /// Returns the steps of a sketch.
    pub fn into_sketch(mut self) -> Vec<SketchedStep> {
        // Groups of different sizes repeat over different ranges, so all are cut wherever one ends.
        let mut cuts = vec![];
        for index in self.singles.iter().positions(|it| !it.step.is_empty()) {
            cuts.extend([index, index + 1]);
        }
        for &(start, end) in self.repeated.keys() {
            cuts.extend([start, end]);
        }
        let ranges = cuts.into_iter().sorted().dedup().tuple_windows();
        let steps = ranges.map(|(start, end)| self.take_range(start, end));
        steps.filter(|it| !it.step.is_empty()).collect()
    }

    /// Gathers all that happens in each of the steps `start..end`, which are alike.
    fn take_range(&mut self, start: usize, end: usize) -> SketchedStep {
        let single = self.singles.get_mut(start).map(mem::take);
        let single = single.unwrap_or_default();
        let weight = single.weight();
        let mut step = single.step;
        for (&(_, part_end), part) in self.repeated.range_mut(..=(start, usize::MAX)) {
            if part_end == end && step.is_empty() {
                // No later range needs this part, so it need not be copied.
                step = mem::take(part);
            } else if part_end >= end {
                step.append(part);
            }
        }
        SketchedStep {
            step,
            repeats: end - start,
            weight,
            turn_ends: single.turn_ends,
        }
    }
}

impl SingleStep {
    fn weight(&self) -> f64 {
        match self.taken_turns {
            0 => 1.0,
            taken => self.offered_turns as f64 / taken as f64,
        }
    }
}
