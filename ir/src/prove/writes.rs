//! Holds back the writes of a step until the step ends, and finds any two that overlap.

use super::trees::Value;
use crate::{Place, Run, chunk_map::Interval};

#[derive(Default)]
pub struct PendingWrites(Vec<Write>);

/// One value that one instruction writes.
struct Write {
    place: Place,
    /// The index of the instruction in its step.
    instruction: u32,
    value: Value,
    chunks: Run,
}

impl PendingWrites {
    /// Adds a write. Where it continues the one before, the two are kept as one strided run, so
    /// that a strided instruction takes no more memory here than it does in the schedule.
    #[inline]
    pub fn push(&mut self, place: Place, instruction: u32, written: Interval<Value>) {
        let chunks = Run::new(written.start, written.length());
        if let Some(last) = self.0.last_mut()
            && last.instruction == instruction
            && last.value == written.value
            && last.chunks.ends_before(chunks)
            && let Some(joined) = last.chunks.join(chunks)
        {
            last.chunks = joined;
            return;
        }
        self.0.push(Write {
            place,
            instruction,
            value: written.value,
            chunks,
        });
    }

    pub fn by_destination(&mut self) -> impl Iterator<Item = WritesToBuffer<'_>> {
        let writes = &mut self.0;
        writes.sort_unstable_by_key(|write| (write.place, write.instruction));
        writes
            .chunk_by(|a, b| a.place == b.place)
            .map(WritesToBuffer)
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

/// All writes of a step to one buffer. There is at least one.
pub struct WritesToBuffer<'a>(&'a [Write]);

/// One range of the chunks of a write.
#[derive(Clone, Copy)]
pub struct WrittenInterval {
    pub interval: Interval<Value>,
    /// The index of the instruction in its step.
    pub instruction: u32,
}

impl WritesToBuffer<'_> {
    #[inline]
    pub fn place(&self) -> Place {
        self.0[0].place
    }

    /// Fills `sorted` with the written intervals in rising order. If two overlap, the error is the
    /// later one, whose first chunk is written twice.
    #[inline]
    pub fn sort_into(&self, sorted: &mut Vec<WrittenInterval>) -> Result<(), WrittenInterval> {
        sorted.clear();
        for write in self.0 {
            for chunks in write.chunks.ranges() {
                sorted.push(WrittenInterval {
                    interval: Interval::new(chunks, write.value),
                    instruction: write.instruction,
                });
            }
        }
        // The sort is stable, so of two writes that start together the later instruction is blamed.
        sorted.sort_by_key(|written| written.interval.start);
        for [earlier, later] in sorted.array_windows() {
            if earlier.interval.end > later.interval.start {
                return Err(*later);
            }
        }
        Ok(())
    }
}

/// Joins the neighbours in `sorted` that touch and have the same value.
pub fn merged(sorted: &[WrittenInterval]) -> impl Iterator<Item = Interval<Value>> {
    let continues = |earlier: &WrittenInterval, later: &WrittenInterval| {
        earlier.interval.end == later.interval.start
            && earlier.interval.value == later.interval.value
    };
    sorted.chunk_by(continues).map(|alike| Interval {
        end: alike[alike.len() - 1].interval.end,
        ..alike[0].interval
    })
}
