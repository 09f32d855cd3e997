//! Cuts the chunks of a band into spans, which are the elementary intervals of its sets.
//!
//! No range of any set starts or ends inside a span, so a set holds a span whole or not at all.

use std::ops::Range;

use crate::Run;

/// A span takes about 100 bytes, and a short file can name billions.
const MAX_SPANS: usize = 1 << 22;
/// A chunk takes two bits.
const MAX_CHUNKS: u64 = 1 << 29;
const CHUNKS_PER_WORD: u64 = u64::BITS as u64;

pub struct Spans {
    /// Span i has the chunks from border i up to border i + 1. The first border is zero.
    borders: Vec<u64>,
    /// The same borders as a bit vector with a rank directory (Jacobson, 1989), which finds the
    /// index of a border with one read of memory.
    words: Vec<Word>,
    covered: u64,
}

#[derive(Clone, Copy, Default)]
struct Word {
    is_border: u64,
    borders_before: usize,
}

impl Spans {
    /// Returns `None` if there are too many spans, or if [`Spans::covered`] is over `max_work`.
    /// No run may reach beyond `chunk_count`.
    pub fn cut(
        runs: impl Iterator<Item = Run> + Clone,
        chunk_count: u64,
        max_work: u64,
    ) -> Option<Spans> {
        let word_count = chunk_count / CHUNKS_PER_WORD + 1;
        if chunk_count > MAX_CHUNKS || word_count > max_work {
            return None;
        }
        let mut spans = Spans {
            borders: vec![],
            words: vec![Word::default(); word_count as usize],
            covered: 0,
        };
        spans.mark_border(0);
        for range in runs.clone().flat_map(Run::ranges) {
            spans.mark_border(range.start);
            spans.mark_border(range.end);
        }
        spans.list_borders()?;
        for range in runs.flat_map(Run::ranges) {
            spans.covered += spans.covering(range).len() as u64;
            if spans.covered > max_work {
                return None;
            }
        }
        Some(spans)
    }

    #[inline]
    fn mark_border(&mut self, chunk: u64) {
        let word = &mut self.words[(chunk / CHUNKS_PER_WORD) as usize];
        word.is_border |= 1 << (chunk % CHUNKS_PER_WORD);
    }

    fn list_borders(&mut self) -> Option<()> {
        for (index, word) in (0..).zip(&mut self.words) {
            word.borders_before = self.borders.len();
            let mut unlisted = word.is_border;
            while unlisted != 0 {
                let bit = u64::from(unlisted.trailing_zeros());
                self.borders.push(index * CHUNKS_PER_WORD + bit);
                unlisted ^= 1 << bit;
            }
            if self.borders.len() > MAX_SPANS {
                return None;
            }
        }
        Some(())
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
    pub fn of_set(&self, set: &[Run]) -> Vec<usize> {
        let mut spans = vec![];
        for run in set {
            spans.reserve(run.repeats as usize);
            for range in run.ranges() {
                spans.extend(self.covering(range));
            }
        }
        spans
    }

    #[inline]
    pub fn holding(&self, chunk: u64) -> usize {
        self.borders_before(chunk + 1) - 1
    }

    #[inline]
    fn covering(&self, chunks: Range<u64>) -> Range<usize> {
        self.borders_before(chunks.start)..self.borders_before(chunks.end)
    }

    #[inline]
    fn borders_before(&self, chunk: u64) -> usize {
        let word = self.words[(chunk / CHUNKS_PER_WORD) as usize];
        let lower_bits = (1 << (chunk % CHUNKS_PER_WORD)) - 1;
        word.borders_before + (word.is_border & lower_bits).count_ones() as usize
    }
}
