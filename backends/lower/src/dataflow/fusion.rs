//! Fuses the additions of a pairwise sum that one rank makes in a row.
//!
//! ```text
//! t0 = a + b
//! t1 = c + d        becomes        out = pairwise(a, b, c, d)
//! out = t0 + t1
//! ```
//!
//! The additions and their roundings stay as they are. What goes is the memory between them.

use super::graph::{Dataflow, Role, ValueId};
use crate::lists::Lists;

/// Returns the graph of a collective with `order = tree`, with fewer and larger folds.
///
/// In the new graph, a value is the **pairwise sum** of its operands, and not their fold from left
/// to right. A fused value keeps the id and the step of its last addition.
pub fn fuse_pairwise_sums(graph: Dataflow) -> Dataflow {
    let mut fused = Lists::default();
    for id in graph.all_ids() {
        let operands = fused_operands(&graph, &fused, id);
        fused.push(operands.unwrap_or_else(|| graph.operands(id).to_vec()));
    }
    graph.with_operands(fused)
}

fn fused_operands(
    graph: &Dataflow,
    fused: &Lists<ValueId, ValueId>,
    id: ValueId,
) -> Option<Vec<ValueId>> {
    // An addition that waits for a peer stays apart, or earlier transfers would wait for it too.
    if graph.has_remote_operand(id) {
        return None;
    }
    let terms = |operand: ValueId| {
        if graph[operand].role == Role::Intermediate && graph.readers(operand).len() == 1 {
            fused[operand].to_vec()
        } else {
            vec![operand]
        }
    };
    let &[left, right] = graph.operands(id) else {
        return None;
    };
    let mut halves = [terms(left), terms(right)];
    if halves[0].len() < halves[1].len() {
        // Two operands commute exactly.
        halves.reverse();
    }
    if !halves[0].len().is_power_of_two() {
        return None;
    }
    Some(halves.concat())
}
