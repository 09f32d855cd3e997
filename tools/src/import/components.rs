//! Groups GPUs by a relation between pairs, such as sharing a CPU.

use itertools::Itertools;
use petgraph::unionfind::UnionFind;

/// Splits `gpus` into the connected components of a relation, ordered by their first GPUs.
pub fn components(gpus: &[usize], are_joined: impl Fn(usize, usize) -> bool) -> Vec<Vec<usize>> {
    let mut sets = UnionFind::new(gpus.len());
    for [first, second] in (0..gpus.len()).array_combinations() {
        if are_joined(gpus[first], gpus[second]) {
            sets.union(first, second);
        }
    }
    let labelled = sets.into_labeling().into_iter().zip(gpus.iter().copied());
    labelled.into_group_map().into_values().sorted().collect()
}
