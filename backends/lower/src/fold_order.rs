//! The order in which a rank runs its folds. The pull pass and the push pass use the same one.
//!
//! A rank has one fold for each value that it computes. Peers cannot see its input, so it also has
//! one for each piece of input that a peer reads. That fold stages the piece: it copies it to
//! where the peer can read it, in the step before the first peer does.

use std::slice;

use crate::dataflow::{Dataflow, ValueId};

#[derive(Clone, Copy)]
pub(crate) struct OrderedFold {
    pub step: u32,
    pub value: ValueId,
    /// Whether it only passes on a value that is there already, as one that stages an input does.
    pub is_forwarding: bool,
}

pub(crate) fn fold_order(graph: &Dataflow, position: usize) -> Vec<OrderedFold> {
    let mut folds = Vec::with_capacity(graph.values_of(position).len());
    for &value in graph.values_of(position) {
        if !graph[value].is_input() || graph.remote_readers(value).next().is_some() {
            let step = write_step(graph, value);
            folds.push(OrderedFold {
                step,
                value,
                is_forwarding: graph[value].is_input(),
            });
        }
    }
    // Within a step, the folds that need no peer go first, and fill the time until data arrives.
    folds.sort_by_cached_key(|fold| (fold.step, graph.has_remote_operand(fold.value)));
    folds
}

/// Returns the step of the fold that computes or stages `value`.
///
/// # Panics
/// If it is an input that no peer reads.
pub(crate) fn write_step(graph: &Dataflow, value: ValueId) -> u32 {
    if !graph[value].is_input() {
        return graph[value].step;
    }
    let first_read = graph.first_remote_read(value);
    first_read.expect("an input is staged only for a peer") - 1
}

impl OrderedFold {
    /// Returns what the fold reads. One that forwards a value reads that value itself.
    pub fn operands<'a>(&'a self, graph: &'a Dataflow) -> &'a [ValueId] {
        if self.is_forwarding {
            slice::from_ref(&self.value)
        } else {
            graph.operands(self.value)
        }
    }
}

/// Returns whether fold number `index` is the last of its step, and so the one that may signal.
pub(crate) fn ends_step(folds: &[OrderedFold], index: usize) -> bool {
    match folds.get(index + 1) {
        Some(next) => next.step > folds[index].step,
        None => true,
    }
}
