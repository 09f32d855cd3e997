//! Chunks, which are the parts of a block that a schedule moves, and sets of them.
//!
//! A band cuts every block into the same number of chunks, c. Chunk k of block b has the index
//! b·c + k, and keeps that index wherever it goes.

use std::ops::Deref;

use smallvec::SmallVec;

use crate::Run;

/// Large chunks start on a multiple of this many elements, so that vector loads are aligned.
const CHUNK_ALIGNMENT: u64 = 64;
/// Shorter chunks are not aligned, since that would make their lengths too unequal.
const MIN_ALIGNED_CHUNK_LENGTH: u64 = 4096;
/// A union of so few runs is not searched for any that recur.
const MAX_RUNS_LEFT_AS_THEY_ARE: usize = 4;

/// Returns the first element of chunk `index`, in a block of `elements` that is cut into `chunks`.
///
/// An `index` that equals `chunks` gives the end of the block. This rule is part of what a stored
/// schedule means, because it decides in which order each element is summed.
pub fn chunk_start(index: u64, chunks: u64, elements: u64) -> u64 {
    let start = (u128::from(index) * u128::from(elements) / u128::from(chunks)) as u64;
    if index < chunks && elements / MIN_ALIGNED_CHUNK_LENGTH >= chunks {
        start - start % CHUNK_ALIGNMENT
    } else {
        start
    }
}

/// A set of chunks, held as disjoint runs in the rising order of their starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ChunkSet(SmallVec<[Run; 1]>);

impl ChunkSet {
    pub fn range(start: u64, length: u64) -> ChunkSet {
        ChunkSet(SmallVec::from_buf([Run::new(start, length)]))
    }

    /// Cuts every range of the set into `count` parts, as equal as its length allows, and returns
    /// part `index` of each.
    pub fn piece(&self, index: usize, count: usize) -> ChunkSet {
        if count == 1 {
            return self.clone();
        }
        let mut piece = ChunkSet::default();
        for run in &self.0 {
            let offset_of_part = |part: usize| run.length * part as u64 / count as u64;
            let offset = offset_of_part(index);
            let length = offset_of_part(index + 1) - offset;
            if length > 0 {
                let part = Run::strided(run.start + offset, length, run.stride, run.repeats);
                piece.0.push(part);
            }
        }
        piece
    }

    /// Returns every [`piece`](ChunkSet::piece) of `count`.
    pub fn pieces(&self, count: usize) -> Vec<ChunkSet> {
        (0..count).map(|index| self.piece(index, count)).collect()
    }

    /// Unites disjoint sets. It joins neighbouring runs wherever they form one, and then runs that
    /// recur among others, if that makes the set much shorter.
    pub fn union<'a>(sets: impl IntoIterator<Item = &'a ChunkSet>) -> ChunkSet {
        let mut runs: SmallVec<[Run; 4]> = SmallVec::new();
        for set in sets {
            runs.extend_from_slice(set);
        }
        runs.sort_unstable_by_key(|run| run.start);

        let mut joined: SmallVec<[Run; 1]> = SmallVec::new();
        for mut run in runs {
            // A run that has grown may now fit the one before it too.
            while let Some(last) = joined.last()
                && let Some(longer) = last.join(run)
            {
                joined.pop();
                run = longer;
            }
            joined.push(run);
        }
        // Each round removes a third of the runs or more, so all of them take near-linear time.
        while joined.len() > MAX_RUNS_LEFT_AS_THEY_ARE {
            let shorter = join_recurring(&joined);
            if 3 * shorter.len() > 2 * joined.len() {
                break;
            }
            joined = shorter;
        }
        ChunkSet(joined)
    }
}

/// Joins runs of one shape that recur at even distances, whatever lies between them.
///
/// ```text
/// aa.b..aa.b..aa.b    six runs of one range become two runs of three
/// a.a...a.a...a.a     three runs of two ranges become two runs of three
/// ```
fn join_recurring(runs: &[Run]) -> SmallVec<[Run; 1]> {
    let shape = |run: &Run| (run.length, run.stride, run.repeats);
    let mut by_shape = runs.to_vec();
    by_shape.sort_unstable_by_key(|run| (shape(run), run.start));

    let mut joined: SmallVec<[Run; 1]> = SmallVec::new();
    for mut alike in by_shape.chunk_by(|a, b| shape(a) == shape(b)) {
        while let [first, second, ..] = *alike {
            let distance = second.start - first.start;
            let is_even = |[a, b]: &&[Run; 2]| b.start - a.start == distance;
            let count = 1 + alike.array_windows().take_while(is_even).count();
            if count as u64 > first.repeats {
                for range in first.ranges() {
                    let run = Run::strided(range.start, first.length, distance, count as u64);
                    joined.push(run);
                }
            } else {
                joined.extend_from_slice(&alike[..count]);
            }
            alike = &alike[count..];
        }
        joined.extend_from_slice(alike);
    }
    joined.sort_unstable_by_key(|run| run.start);
    joined
}

impl Deref for ChunkSet {
    type Target = [Run];

    fn deref(&self) -> &[Run] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn set_of(chunks: &[u64]) -> ChunkSet {
        let singles = chunks.iter().map(|&chunk| ChunkSet::range(chunk, 1));
        ChunkSet::union(&singles.collect_vec())
    }

    fn chunks_in(set: &ChunkSet) -> Vec<u64> {
        set.iter().flat_map(|run| run.chunks()).sorted().collect()
    }

    fn borders(chunks: u64, elements: u64) -> Vec<u64> {
        let starts = (0..=chunks).map(|index| chunk_start(index, chunks, elements));
        starts.collect()
    }

    #[test]
    fn large_blocks_start_chunks_on_multiples_of_64() {
        assert_eq!(borders(4, 3), [0, 0, 1, 2, 3]);
        assert_eq!(borders(3, 12_287), [0, 4095, 8191, 12_287]);
        assert_eq!(borders(3, 12_400), [0, 4096, 8256, 12_400]);
        assert_eq!(chunk_start(7, 8, u64::MAX), (u64::MAX / 8 * 7) & !63);
    }

    #[test]
    fn regular_unions_are_one_run() {
        assert_eq!(*set_of(&[4, 5, 6, 7]), [Run::new(4, 4)]);
        assert_eq!(*set_of(&[1, 9, 17]), [Run::strided(1, 1, 8, 3)]);
        let interleaved = ChunkSet::union(&[set_of(&[0, 8]), set_of(&[4, 12])]);
        assert_eq!(*interleaved, [Run::strided(0, 1, 4, 4)]);
        let side_by_side = ChunkSet::union(&[set_of(&[0, 2]), set_of(&[1, 3])]);
        assert_eq!(*side_by_side, [Run::new(0, 4)]);
    }

    #[test]
    fn alternating_ranges_become_one_run_of_each_kind() {
        let alternating = |ranges: &[(u64, u64)]| {
            let mut sets = vec![];
            for period in 0..1000 {
                for &(start, length) in ranges {
                    sets.push(ChunkSet::range(56 * period + start, length));
                }
            }
            let expected = ranges.iter();
            let expected = expected.map(|&(start, length)| Run::strided(start, length, 56, 1000));
            assert_eq!(*ChunkSet::union(&sets), expected.collect_vec());
        };
        alternating(&[(7, 7), (50, 1)]);
        alternating(&[(7, 1), (50, 1)]);
        alternating(&[(0, 7), (20, 1), (31, 1)]);
        alternating(&[(0, 7), (10, 1), (20, 7), (40, 2)]);
    }

    #[test]
    fn unions_and_pieces_keep_every_chunk_once() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let set_count = rng.usize(1..5);
            // Chunks are dealt into one pile more than there are sets, so that the union has gaps.
            let mut piles = vec![vec![]; set_count + 1];
            for chunk in 0..rng.u64(1..120) {
                piles[rng.usize(0..=set_count)].push(chunk);
            }
            piles.pop();
            let expected = piles.iter().flatten().copied().sorted().collect_vec();

            let sets = piles.iter().map(|pile| set_of(pile)).collect_vec();
            let union = ChunkSet::union(&sets);
            assert_eq!(chunks_in(&union), expected);
            let reunited = ChunkSet::union(&union.pieces(set_count));
            assert_eq!(chunks_in(&reunited), expected);
        }
    }
}
