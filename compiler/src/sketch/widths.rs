//! Says which sources of a sketched stage are wide.
//!
//! A built band shows this in its dataflow, but a sketch has too little of that. So where partial
//! sums are wide, a task keeps them in a buffer of their own, and the buffer gives the width.

use kanga_ir::{Buffer, Place, Step};
use rustc_hash::FxHashMap;

use crate::compose::Task;

/// Each width is a multiple of the size of an element.
#[derive(Clone, Copy)]
pub struct StageWidths {
    partial_sum: f64,
    input: f64,
    output: f64,
}

impl StageWidths {
    /// A partial sum is `partial_sum` times as large as an element.
    pub fn new(task: &Task, partial_sum: f64) -> StageWidths {
        let width = |buffer| {
            if buffer == task.work {
                partial_sum
            } else {
                1.0
            }
        };
        StageWidths {
            partial_sum,
            input: width(task.input),
            output: width(task.output),
        }
    }
}

/// Follows the steps of a stage, since relays and composers also keep data in other temporaries.
pub struct WidthTracker {
    stage: StageWidths,
    temporaries: FxHashMap<Place, f64>,
}

impl WidthTracker {
    pub fn new(stage: StageWidths) -> WidthTracker {
        WidthTracker {
            stage,
            temporaries: FxHashMap::default(),
        }
    }

    /// Returns the width of each source of the next step.
    pub fn next_step(&mut self, step: &Step) -> Vec<f64> {
        let sources = step.iter().flat_map(|instruction| instruction.from);
        let widths: Vec<f64> = sources.map(|&source| self.width(source)).collect();
        for (index, instruction) in step.iter().enumerate() {
            if instruction.to.buffer.temp_number().is_some() {
                let width = match *instruction.from {
                    [_] => widths[step.first_source(index)],
                    _ if instruction.to.buffer == Task::PARTIAL_SUMS => self.stage.partial_sum,
                    // Of the sums in spare temporaries, peers read only the stage's outputs.
                    _ => self.stage.output,
                };
                self.temporaries.insert(instruction.to, width);
            }
        }
        widths
    }

    fn width(&self, place: Place) -> f64 {
        if let Some(&width) = self.temporaries.get(&place) {
            return width;
        }
        match place.buffer {
            Buffer::IN | Buffer::OUT => 1.0,
            Task::PARTIAL_SUMS => self.stage.partial_sum,
            // The sketch has left out the step that copied the stage's input here.
            _ => self.stage.input,
        }
    }
}
