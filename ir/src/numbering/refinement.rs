//! Orders the spans so that those of each set lie together, as far as that is possible.
//!
//! The method is partition refinement (Paige and Tarjan, "Three Partition Refinement Algorithms",
//! 1987). All spans start in one class, and each set splits every class into the spans that it
//! holds and the others. The two halves stay neighbours for good. If any two sets are nested or
//! disjoint, and the larger comes first, each set is one class in its turn, and ends as one range.
//!
//! Of two halves, the one with the lowest span goes first. Sets that slide along the written order,
//! as the windows of a circulant algorithm do, thus keep that order and stay a few ranges each.

use itertools::Itertools;

use super::spans::Spans;
use crate::Run;

/// Returns the spans in their new order.
pub fn order(spans: &Spans, largest_first: &[&[Run]]) -> Vec<usize> {
    let mut partition = Partition::new(spans.count());
    for set in largest_first {
        partition.refine(&spans.of_set(set));
    }
    partition.into_order()
}

struct Partition {
    class_of_span: Vec<usize>,
    classes: Vec<Class>,
    /// The two halves of each split, which form a binary tree. The root is the first node, and a
    /// node that has not been split has no halves.
    halves_of_node: Vec<Option<[usize; 2]>>,
    /// Whether a span is in the current set.
    is_held: Vec<bool>,
}

struct Class {
    size: usize,
    /// Its leaf in the tree of splits.
    node: usize,
    /// How many of its spans are in the current set.
    held: usize,
    /// The class into which those spans go, which may be this one.
    class_of_held: usize,
}

impl Partition {
    fn new(span_count: usize) -> Partition {
        let everything = Class {
            size: span_count,
            node: 0,
            held: 0,
            class_of_held: 0,
        };
        Partition {
            class_of_span: vec![0; span_count],
            classes: vec![everything],
            halves_of_node: vec![None],
            is_held: vec![false; span_count],
        }
    }

    /// Takes time in proportion to the set, however large the classes are that it splits.
    fn refine(&mut self, set: &[usize]) {
        for &span in set {
            // A wrong schedule may name a chunk twice.
            if !self.is_held[span] {
                self.is_held[span] = true;
                self.classes[self.class_of_span[span]].held += 1;
            }
        }
        for &span in set {
            let class = self.class_of_span[span];
            if self.classes[class].held > 0 {
                self.classes[class].class_of_held = self.split(class);
            }
            if self.is_held[span] {
                self.is_held[span] = false;
                self.class_of_span[span] = self.classes[class].class_of_held;
            }
        }
    }

    /// Returns the class that takes over the spans of `class` that are in the current set.
    fn split(&mut self, class: usize) -> usize {
        let old = &mut self.classes[class];
        let held = std::mem::take(&mut old.held);
        if held == old.size {
            return class;
        }
        let held_node = self.halves_of_node.len();
        let other_node = held_node + 1;
        self.halves_of_node[old.node] = Some([held_node, other_node]);
        self.halves_of_node.extend([None, None]);
        old.size -= held;
        old.node = other_node;

        let new_class = self.classes.len();
        self.classes.push(Class {
            size: held,
            node: held_node,
            held: 0,
            class_of_held: new_class,
        });
        new_class
    }

    /// Lists the classes as a depth-first walk of the tree meets them.
    fn into_order(self) -> Vec<usize> {
        let lowest_span = self.lowest_span_of_nodes();
        let mut visit_of_node = vec![0; self.halves_of_node.len()];
        let mut unvisited = vec![0];
        let mut visit = 0;
        while let Some(node) = unvisited.pop() {
            visit_of_node[node] = visit;
            visit += 1;
            if let Some(mut halves) = self.halves_of_node[node] {
                halves.sort_by_key(|&half| lowest_span[half]);
                unvisited.extend(halves.into_iter().rev());
            }
        }
        let mut order = (0..self.class_of_span.len()).collect_vec();
        order.sort_by_cached_key(|&span| visit_of_node[self.node_of_span(span)]);
        order
    }

    fn lowest_span_of_nodes(&self) -> Vec<usize> {
        let mut lowest_span = vec![usize::MAX; self.halves_of_node.len()];
        for span in (0..self.class_of_span.len()).rev() {
            lowest_span[self.node_of_span(span)] = span;
        }
        // A node's halves have higher numbers than the node, so they are done before it.
        for (node, halves) in self.halves_of_node.iter().enumerate().rev() {
            if let &Some([first, second]) = halves {
                lowest_span[node] = lowest_span[first].min(lowest_span[second]);
            }
        }
        lowest_span
    }

    fn node_of_span(&self, span: usize) -> usize {
        self.classes[self.class_of_span[span]].node
    }
}
