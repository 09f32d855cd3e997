//! Maps each chunk of one buffer to a value. A chunk that was never set has the default value.

mod starts;

use std::ops::Range;

use starts::Starts;

/// A map with at most this many interval starts stays sparse, however few chunks it has.
const ALWAYS_SPARSE_STARTS: u64 = 8;
/// A map turns dense once its intervals are shorter than this on average. Its array then takes
/// memory in proportion to the intervals that were written.
const SHORTEST_SPARSE_INTERVAL: u64 = 32;
/// Scanning this many chunks of a dense map counts as the same work as visiting one interval.
const CHUNKS_PER_UNIT_OF_WORK: u64 = 64;

/// Neighbouring chunks that hold the same value.
#[derive(Clone, Copy)]
pub struct Interval<V> {
    pub start: u64,
    pub end: u64,
    pub value: V,
}

impl<V> Interval<V> {
    #[inline]
    pub fn new(chunks: Range<u64>, value: V) -> Interval<V> {
        Interval {
            start: chunks.start,
            end: chunks.end,
            value,
        }
    }

    #[inline]
    pub fn chunks(self) -> Range<u64> {
        self.start..self.end
    }

    #[inline]
    pub fn length(self) -> u64 {
        self.end - self.start
    }
}

/// An interval map, which turns into an array when neighbouring chunks mostly differ, as in a ring.
#[derive(Clone)]
pub enum ChunkMap<V> {
    Sparse(Starts<V>),
    /// The array has one value for each chunk.
    Dense(Vec<V>),
}

impl<V: Copy + Default + PartialEq> Default for ChunkMap<V> {
    fn default() -> ChunkMap<V> {
        ChunkMap::EMPTY
    }
}

impl<V: Copy + Default + PartialEq> ChunkMap<V> {
    pub const EMPTY: ChunkMap<V> = ChunkMap::Sparse(Starts::EMPTY);

    /// Returns the longest interval with which `chunks` begin. They must not be empty.
    #[inline]
    pub fn first_interval(&self, chunks: Range<u64>) -> Interval<V> {
        let Range { start, end } = chunks;
        match self {
            ChunkMap::Sparse(starts) => {
                let (value, end) = starts.first_value(start..end);
                Interval::new(start..end, value)
            }
            ChunkMap::Dense(values) => {
                let values = &values[start as usize..end as usize];
                let first = values[0];
                let length = values.iter().take_while(|&&value| value == first).count();
                Interval::new(start..start + length as u64, first)
            }
        }
    }

    /// Cuts `chunks` into intervals, each as long as it can be.
    pub fn intervals(&self, mut chunks: Range<u64>) -> impl Iterator<Item = Interval<V>> {
        std::iter::from_fn(move || {
            if chunks.is_empty() {
                return None;
            }
            let interval = self.first_interval(chunks.clone());
            chunks.start = interval.end;
            Some(interval)
        })
    }

    /// Stores `value` in `chunks`. `chunk_count` is the number of chunks that the buffer can have.
    pub fn set(&mut self, chunks: Range<u64>, value: V, chunk_count: u64) {
        match self {
            ChunkMap::Dense(values) => {
                values[chunks.start as usize..chunks.end as usize].fill(value);
            }
            ChunkMap::Sparse(starts) => {
                starts.set(chunks, value);
                let most_starts = ALWAYS_SPARSE_STARTS.max(chunk_count / SHORTEST_SPARSE_INTERVAL);
                if starts.count() as u64 > most_starts {
                    *self = ChunkMap::Dense(self.to_array(chunk_count));
                }
            }
        }
    }

    /// Returns the value of one chunk.
    #[inline]
    pub fn get(&self, chunk: u64) -> V {
        self.first_interval(chunk..chunk + 1).value
    }

    /// Returns the work of reading or writing an interval of `length` chunks, beyond that of
    /// finding it.
    #[inline]
    pub fn scan_cost(&self, length: u64) -> u64 {
        match self {
            ChunkMap::Sparse(_) => 0,
            ChunkMap::Dense(_) => length / CHUNKS_PER_UNIT_OF_WORK,
        }
    }

    fn to_array(&self, chunk_count: u64) -> Vec<V> {
        let mut values = Vec::with_capacity(chunk_count as usize);
        for interval in self.intervals(0..chunk_count) {
            values.resize(interval.end as usize, interval.value);
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_forms_match_a_plain_array() {
        const MAPS: usize = 300;
        let mut rng = fastrand::Rng::with_seed(1);
        let mut dense_maps = 0;
        let mut trees = 0;
        for _ in 0..MAPS {
            let chunk_count = rng.u64(1..800);
            let mut map = ChunkMap::EMPTY;
            let mut array = vec![0; chunk_count as usize];
            for _ in 0..rng.usize(1..30) {
                let start = rng.u64(0..chunk_count);
                let value = rng.u8(1..4);
                let end = chunk_count.min(start + rng.u64(1..20));
                map.set(start..end, value, chunk_count);
                array[start as usize..end as usize].fill(value);

                let expected: Vec<_> = array
                    .chunk_by(|a, b| a == b)
                    .map(|alike| (alike.len() as u64, alike[0]))
                    .collect();
                let found: Vec<_> = map
                    .intervals(0..chunk_count)
                    .map(|interval| (interval.length(), interval.value))
                    .collect();
                assert_eq!(found, expected);
            }
            match map {
                ChunkMap::Dense(_) => dense_maps += 1,
                ChunkMap::Sparse(Starts::Tree(_)) => trees += 1,
                ChunkMap::Sparse(Starts::Array(_)) => {}
            }
        }
        assert!(dense_maps > 0, "no map turned dense");
        assert!(trees > 0, "no map ended as a tree");
        assert!(dense_maps + trees < MAPS, "no map stayed a short array");
    }
}
