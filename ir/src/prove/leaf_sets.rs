//! Finds whether a large tree has a leaf twice, without walking its shared subtrees again.
//!
//! On a torus, every chunk has a complete tree of its own, but those are made of the same few sums
//! over lines and planes. The leaves of such a sum are kept as a bit set, so that adding it to a
//! larger tree costs one operation for each 64 members.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

/// A bit set is quicker than a walk if it holds at least one in so many members.
const MAX_MEMBERS_PER_LEAF: usize = 256;
/// A subtree with fewer leaves is quicker to walk than to look up.
const MIN_LEAVES: usize = 16;
/// All sets are forgotten when they have this many bits together, which take 64 MiB.
const MAX_BITS_KEPT: usize = 1 << 29;

/// What this needs to know about trees, which it names by their numbers.
pub trait Forest {
    /// The trees with lower numbers than this are the leaves.
    fn member_count(&self) -> usize;
    fn operands(&self, fold: usize) -> impl Iterator<Item = usize>;
    fn leaves_in(&self, fold: usize) -> usize;
    /// Whether it is an operand of several folds.
    fn is_shared(&self, fold: usize) -> bool;
}

/// The leaves of some folds, of which none has a leaf twice.
#[derive(Default)]
pub struct LeafSets(FxHashMap<usize, FixedBitSet>);

pub fn is_large(forest: &impl Forest, fold: usize) -> bool {
    let leaves = forest.leaves_in(fold);
    leaves >= MIN_LEAVES && leaves >= forest.member_count() / MAX_MEMBERS_PER_LEAF
}

impl LeafSets {
    pub fn are_distinct(&mut self, forest: &impl Forest, root: usize) -> bool {
        self.leaves_of(forest, root, true).is_some()
    }

    /// Returns `None` if a leaf occurs twice. Only the outermost shared subtrees are kept, so the
    /// recursion is one level deep.
    fn leaves_of(&mut self, forest: &impl Forest, root: usize, keep: bool) -> Option<FixedBitSet> {
        let member_count = forest.member_count();
        let mut leaves = FixedBitSet::with_capacity(member_count);
        let mut unvisited = Vec::from_iter(forest.operands(root));
        while let Some(tree) = unvisited.pop() {
            if tree < member_count {
                let was_met_before = leaves.put(tree);
                if was_met_before {
                    return None;
                }
                continue;
            }
            if forest.is_shared(tree) && is_large(forest, tree) {
                if keep && !self.0.contains_key(&tree) {
                    self.keep(forest, tree)?;
                }
                if let Some(kept) = self.0.get(&tree) {
                    if !leaves.is_disjoint(kept) {
                        return None;
                    }
                    leaves.union_with(kept);
                    continue;
                }
            }
            unvisited.extend(forest.operands(tree));
        }
        Some(leaves)
    }

    fn keep(&mut self, forest: &impl Forest, fold: usize) -> Option<()> {
        let leaves = self.leaves_of(forest, fold, false)?;
        if self.0.len() * leaves.len() >= MAX_BITS_KEPT {
            self.0.clear();
        }
        self.0.insert(fold, leaves);
        Some(())
    }
}
