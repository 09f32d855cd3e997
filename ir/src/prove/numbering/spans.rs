//! Cuts the chunks of a band into spans, which are the elementary intervals of its sets.
//!
//! No range of any set starts or ends inside a span, so a set holds a span whole or not at all.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::Run;

/// A span takes about 100 bytes, and a short file can name billions.
const MAX_SPANS: usize = 1 << 22;

pub struct Spans {
    /// Span i has the chunks from border i up to border i + 1. The first border is zero.
    borders: Vec<u64>,
    index_of_border: FxHashMap<u64, u32>,
    covered: u64,
}

impl Spans {
    /// Returns `None` if there are too many spans, or if [`Spans::covered`] is over `max_work`.
    pub fn cut(runs: impl Iterator<Item = Run> + Clone, max_work: u64) -> Option<Spans> {
        let mut index_of_border = FxHashMap::from_iter([(0, 0)]);
        for range in runs.clone().flat_map(Run::ranges) {
            index_of_border.insert(range.start, 0);
            index_of_border.insert(range.end, 0);
            if index_of_border.len() > MAX_SPANS {
                return None;
            }
        }
        let borders = index_of_border.keys().copied().sorted().collect_vec();
        for (index, &border) in (0..).zip(&borders) {
            index_of_border.insert(border, index);
        }
        let mut spans = Spans {
            borders,
            index_of_border,
            covered: 0,
        };
        for range in runs.flat_map(Run::ranges) {
            spans.covered += spans.covering(range).len() as u64;
            if spans.covered > max_work {
                return None;
            }
        }
        Some(spans)
    }

    /// Returns how many spans the runs cover, counting each as often as it is covered.
    pub fn covered(&self) -> u64 {
        self.covered
    }

    pub fn count(&self) -> usize {
        self.borders.len() - 1
    }

    pub fn chunks(&self, span: usize) -> Range<u64> {
        self.borders[span]..self.borders[span + 1]
    }

    /// Lists the spans of a set, each as often as the set names it. Its runs must be among those
    /// that made the cut.
    pub fn of_set(&self, set: &[Run]) -> impl Iterator<Item = usize> {
        let ranges = set.iter().flat_map(|run| run.ranges());
        ranges.flat_map(|range| self.covering(range))
    }

    #[inline]
    fn covering(&self, chunks: Range<u64>) -> Range<usize> {
        let first = self.index_of_border[&chunks.start] as usize;
        // Most ranges are one span, and those need no second look-up.
        if self.borders[first + 1] == chunks.end {
            return first..first + 1;
        }
        first..self.index_of_border[&chunks.end] as usize
    }
}
