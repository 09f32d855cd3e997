//! A bijection of chunk numbers, which moves whole spans.

use std::ops::Range;

use itertools::Itertools;
use smallvec::SmallVec;

use super::spans::Spans;
use crate::Run;

/// Plain ranges in rising order. Mostly there is just one.
pub type Image = SmallVec<[Run; 1]>;

pub struct Permutation {
    spans: Spans,
    /// The span that stands at each place of the new order.
    order: Vec<usize>,
    place_of_span: Vec<usize>,
    /// The new number of the first chunk at each place, and last the number of all chunks.
    new_borders: Vec<u64>,
}

impl Permutation {
    /// Lays the spans end to end in this order.
    ///
    /// # Panics
    /// It panics unless `order` lists each span exactly once. Soundness rests on this check.
    pub fn new(spans: Spans, order: Vec<usize>) -> Permutation {
        let is_bijection = order.iter().copied().sorted().eq(0..spans.count());
        assert!(is_bijection, "the order must list each span exactly once");

        let mut place_of_span = vec![0; order.len()];
        let mut new_borders = vec![0];
        for (place, &span) in order.iter().enumerate() {
            let chunks = spans.chunks(span);
            place_of_span[span] = place;
            new_borders.push(new_borders[place] + (chunks.end - chunks.start));
        }
        Permutation {
            spans,
            order,
            place_of_span,
            new_borders,
        }
    }

    /// Returns the new numbers of a set's chunks. A chunk that the set names twice is in two of the
    /// ranges, so the proof still finds that it is written twice.
    pub fn image(&self, set: &[Run]) -> Image {
        let mut places = self.spans.of_set(set);
        for span in &mut places {
            *span = self.place_of_span[*span];
        }
        places.sort_unstable();
        let mut image = Image::new();
        for neighbours in places.chunk_by(|&earlier, &later| earlier + 1 == later) {
            let start = self.new_borders[neighbours[0]];
            let end = self.new_borders[neighbours[0] + neighbours.len()];
            image.push(Run::new(start, end - start));
        }
        image
    }

    #[inline]
    pub fn chunk_count(&self) -> u64 {
        self.new_borders[self.order.len()]
    }

    pub fn spans_in_order(&self) -> impl Iterator<Item = Range<u64>> {
        self.order.iter().map(|&span| self.spans.chunks(span))
    }

    /// Returns the new number of the chunk with this old one.
    #[inline]
    pub fn number_of(&self, original: u64) -> u64 {
        let span = self.spans.holding(original);
        let offset = original - self.spans.chunks(span).start;
        self.new_borders[self.place_of_span[span]] + offset
    }

    /// Returns the old number of the chunk with this new one.
    pub fn original(&self, chunk: u64) -> u64 {
        let place = self.new_borders.partition_point(|&start| start <= chunk) - 1;
        let offset = chunk - self.new_borders[place];
        self.spans.chunks(self.order[place]).start + offset
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn three_spans() -> Spans {
        Spans::cut([Run::new(2, 1), Run::new(0, 6)].into_iter(), 6, u64::MAX).unwrap()
    }

    #[test]
    fn spans_keep_their_lengths_and_their_inner_order() {
        let permutation = Permutation::new(three_spans(), vec![2, 0, 1]);
        let originals = (0..6).map(|chunk| permutation.original(chunk));
        assert_eq!(originals.collect_vec(), [3, 4, 5, 0, 1, 2]);
        assert!((0..6).all(|chunk| permutation.number_of(permutation.original(chunk)) == chunk));
        assert_eq!(*permutation.image(&[Run::new(2, 1)]), [Run::new(5, 1)]);
        assert_eq!(*permutation.image(&[Run::new(0, 6)]), [Run::new(0, 6)]);
    }

    #[test]
    #[should_panic(expected = "each span exactly once")]
    fn an_order_that_repeats_a_span_is_refused() {
        Permutation::new(three_spans(), vec![2, 0, 2]);
    }
}
