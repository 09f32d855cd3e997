//! Expression trees over the members of a group.
//!
//! A leaf is the input of the member at some position, and an inner node is a fold of two or more
//! operands from left to right. Trees are hash-consed (Filliâtre and Conchon, "Type-Safe Modular
//! Hash-Consing", 2006): each distinct tree is stored once, so equal ids mean equal expressions and
//! hence equal bits.

use std::{hash::BuildHasher, mem, ops::Range};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::{
    fault::InstructionId,
    leaf_sets::{self, Forest, LeafSets},
};
use crate::left_of_pairwise_sum;

/// What one chunk of a buffer holds. It is the id of a tree, or one of two marks.
///
/// A chunk never mixes with another, so a value need not say which chunk it is. Neighbouring chunks
/// can therefore share one value, and so can different groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(u32);

impl Default for Value {
    fn default() -> Value {
        Value::UNWRITTEN
    }
}

impl Value {
    pub const UNWRITTEN: Value = Value(u32::MAX);
    /// This stands for the chunk's result, which is the first complete tree that was made for it.
    pub const RESULT: Value = Value(u32::MAX - 1);

    #[inline]
    pub fn leaf(position: usize) -> Value {
        Value(position as u32)
    }

    pub fn number(self) -> usize {
        self.0 as usize
    }
}

/// Says where a fold was first made, so that a fault can point there.
#[derive(Clone, Copy)]
pub struct Origin {
    pub instruction: InstructionId,
    pub chunk: u64,
}

/// Who adds the operands of a fold up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Summer {
    /// All ranks fold from left to right, and so get the same bits from the same operands.
    AnyRank,
    /// A switch has an order of its own, which may differ for each member that asks. This is that
    /// member's position.
    SwitchFor(u32),
}

/// A fold that counts the member at `position` twice.
pub struct DoubledLeaf {
    pub origin: Origin,
    pub position: usize,
}

pub struct Trees {
    /// The values below this are leaves, and the folds are numbered on from it.
    first_fold: u32,
    folds: Vec<Fold>,
    /// The operands of all folds, one fold after another.
    operands: Vec<Value>,
    table: HashTable<TableEntry>,
    /// For each leaf, the number of the last walk that met it. Numbering the walks saves clearing
    /// this.
    last_walk_of_leaf: Vec<u32>,
    walk_count: u32,
    leaf_sets: LeafSets,
}

struct Fold {
    /// Its operands begin where those of the fold before it end.
    operands_end: usize,
    /// A leaf that occurs twice is counted twice.
    leaf_count: u32,
    /// Whether it is part of a larger fold, whose walk will cover it.
    is_operand: bool,
    /// Whether it is an operand more than once.
    is_shared: bool,
    /// Whether a walk from this fold has found its leaves to be distinct.
    is_checked: bool,
    summer: Summer,
    origin: Origin,
}

/// An entry keeps its hash, so that the table can grow without reading any operands.
#[derive(Clone, Copy)]
struct TableEntry {
    fold: Value,
    hash: u32,
}

/// A fold on the path of a depth-first walk.
struct Frame {
    fold: Value,
    operands_entered: usize,
}

impl Trees {
    pub fn new(largest_group: usize) -> Trees {
        Trees {
            first_fold: largest_group as u32,
            folds: vec![],
            operands: vec![],
            table: HashTable::new(),
            last_walk_of_leaf: vec![0; largest_group],
            walk_count: 0,
            leaf_sets: LeafSets::default(),
        }
    }

    /// Returns the fold of two or more trees. It is made only if no equal one exists.
    pub fn fold(&mut self, operands: &[Value], summer: Summer, origin: Origin) -> Value {
        let hash = FxBuildHasher.hash_one((operands, summer)) as u32;
        let is_same = |entry: &TableEntry| {
            entry.hash == hash
                && self.operands_of(entry.fold) == operands
                && self.summer_of(entry.fold) == summer
        };
        if let Some(entry) = self.table.find(widen(hash), is_same) {
            return entry.fold;
        }
        let fold = self.add_fold(operands, summer, origin);
        let entry = TableEntry { fold, hash };
        let table = &mut self.table;
        table.insert_unique(widen(hash), entry, |entry| widen(entry.hash));
        fold
    }

    fn add_fold(&mut self, operands: &[Value], summer: Summer, origin: Origin) -> Value {
        let mut leaf_count = 0u32;
        for &operand in operands {
            leaf_count = leaf_count.saturating_add(self.leaf_count(operand));
            if let Some(index) = self.fold_index(operand) {
                self.folds[index].is_shared = self.folds[index].is_operand;
                self.folds[index].is_operand = true;
            }
        }
        let fold = self.fold_at(self.folds.len());
        self.operands.extend_from_slice(operands);
        self.folds.push(Fold {
            operands_end: self.operands.len(),
            leaf_count,
            is_operand: false,
            is_shared: false,
            is_checked: false,
            summer,
            origin,
        });
        fold
    }

    #[inline]
    pub fn leaf_count(&self, tree: Value) -> u32 {
        match self.fold_index(tree) {
            Some(index) => self.folds[index].leaf_count,
            None => 1,
        }
    }

    /// Returns the position of the leftmost leaf.
    pub fn first_leaf(&self, mut tree: Value) -> usize {
        while let Some(&first) = self.operands_of(tree).first() {
            tree = first;
        }
        tree.number()
    }

    /// Whether `tree` is a single fold of all the members' inputs, in the order of their positions.
    pub fn is_one_fold_in_order(&self, tree: Value, group_size: usize) -> bool {
        if self.is_leaf(tree) {
            return group_size == 1;
        }
        let inputs = (0..group_size).map(Value::leaf);
        self.operands_of(tree).iter().copied().eq(inputs)
    }

    /// Whether `tree` is the pairwise sum of the inputs at these positions. The two operands of
    /// each addition may stand either way round.
    pub fn is_pairwise_sum(&self, tree: Value, positions: Range<usize>) -> bool {
        if positions.len() == 1 {
            return tree == Value::leaf(positions.start);
        }
        let &[mut left, mut right] = self.operands_of(tree) else {
            return false;
        };
        let middle = positions.start + left_of_pairwise_sum(positions.len());
        if self.first_leaf(left) >= middle {
            mem::swap(&mut left, &mut right);
        }
        self.is_pairwise_sum(left, positions.start..middle)
            && self.is_pairwise_sum(right, middle..positions.end)
    }

    /// Lists the operands of every tree, in the order of the trees' numbers.
    pub fn operands_of_all(&self) -> impl Iterator<Item = &[Value]> {
        let end = self.fold_at(self.folds.len());
        (0..end.0).map(|number| self.operands_of(Value(number)))
    }

    /// Checks that no leaf occurs twice in `tree`. A tree that has passed is not walked again.
    pub fn check_leaves_distinct(&mut self, tree: Value) -> Result<(), DoubledLeaf> {
        if let Some(index) = self.fold_index(tree)
            && !self.folds[index].is_checked
        {
            if !self.is_cleared_by_leaf_sets(tree) {
                self.walk(tree)?;
            }
            self.folds[index].is_checked = true;
        }
        Ok(())
    }

    /// This is the quick way for a large fold, but only a walk can say where a leaf was doubled.
    fn is_cleared_by_leaf_sets(&mut self, fold: Value) -> bool {
        if !leaf_sets::is_large(self, fold.number()) {
            return false;
        }
        let mut leaf_sets = mem::take(&mut self.leaf_sets);
        let are_distinct = leaf_sets.are_distinct(self, fold.number());
        self.leaf_sets = leaf_sets;
        are_distinct
    }

    /// Checks the folds that never became part of a complete tree. After this, all trees are
    /// checked.
    pub fn check_remaining(&mut self) -> Result<(), DoubledLeaf> {
        for index in 0..self.folds.len() {
            if !self.folds[index].is_operand {
                self.check_leaves_distinct(self.fold_at(index))?;
            }
        }
        Ok(())
    }

    /// Visits the leaves of a fold from left to right, and stops at the first that it has met
    /// before.
    ///
    /// A ring's tree is as deep as its group is large, so the path is kept on the heap.
    fn walk(&mut self, root: Value) -> Result<(), DoubledLeaf> {
        self.walk_count += 1;
        let enter = |fold| Frame {
            fold,
            operands_entered: 0,
        };
        let mut path = vec![enter(root)];
        while let Some(frame) = path.last_mut() {
            let Some(&operand) = self.operands_of(frame.fold).get(frame.operands_entered) else {
                path.pop();
                continue;
            };
            frame.operands_entered += 1;
            if !self.is_leaf(operand) {
                path.push(enter(operand));
            } else if self.last_walk_of_leaf[operand.number()] == self.walk_count {
                return Err(self.find_doubling_fold(&path, operand));
            } else {
                self.last_walk_of_leaf[operand.number()] = self.walk_count;
            }
        }
        Ok(())
    }

    /// Finds the innermost fold on `path` that had already taken in `leaf` through an earlier
    /// operand.
    fn find_doubling_fold(&self, path: &[Frame], leaf: Value) -> DoubledLeaf {
        let held_it_before = |frame: &&Frame| {
            let earlier = &self.operands_of(frame.fold)[..frame.operands_entered - 1];
            self.any_contains(earlier, leaf)
        };
        let frame = path.iter().rfind(held_it_before);
        let frame = frame.expect("the walk has met the leaf before");
        let index = self.fold_index(frame.fold).expect("a path has only folds");
        DoubledLeaf {
            origin: self.folds[index].origin,
            position: leaf.number(),
        }
    }

    fn any_contains(&self, trees: &[Value], leaf: Value) -> bool {
        let mut unvisited = trees.to_vec();
        while let Some(tree) = unvisited.pop() {
            if tree == leaf {
                return true;
            }
            unvisited.extend(self.operands_of(tree));
        }
        false
    }

    fn summer_of(&self, fold: Value) -> Summer {
        let index = self.fold_index(fold).expect("the table holds only folds");
        self.folds[index].summer
    }

    /// A leaf has no operands.
    #[inline]
    fn operands_of(&self, tree: Value) -> &[Value] {
        match self.fold_index(tree) {
            Some(index) => &self.operands[self.operand_range(index)],
            None => &[],
        }
    }

    #[inline]
    fn operand_range(&self, index: usize) -> Range<usize> {
        let start = match index {
            0 => 0,
            _ => self.folds[index - 1].operands_end,
        };
        start..self.folds[index].operands_end
    }

    #[inline]
    fn is_leaf(&self, tree: Value) -> bool {
        tree.0 < self.first_fold
    }

    /// Returns the index of `tree` among the folds, or `None` if it is a leaf.
    #[inline]
    fn fold_index(&self, tree: Value) -> Option<usize> {
        let index = tree.0.checked_sub(self.first_fold)?;
        Some(index as usize)
    }

    #[inline]
    fn fold_at(&self, index: usize) -> Value {
        Value(self.first_fold + index as u32)
    }
}

impl Forest for Trees {
    fn member_count(&self) -> usize {
        self.first_fold as usize
    }

    fn operands(&self, fold: usize) -> impl Iterator<Item = usize> {
        let operands = self.operands_of(Value(fold as u32));
        operands.iter().copied().map(Value::number)
    }

    fn leaves_in(&self, fold: usize) -> usize {
        self.leaf_count(Value(fold as u32)) as usize
    }

    fn is_shared(&self, fold: usize) -> bool {
        self.folds[fold - self.member_count()].is_shared
    }
}

/// Repeats a hash in both halves of a word, because the table uses both its low and its high bits.
#[inline]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn leaf_sets_clear_exactly_the_large_trees_whose_leaves_are_distinct() {
        const MEMBERS: usize = 400;
        const LEAVES_PER_LINE: usize = 20;
        let origin = Origin {
            instruction: InstructionId { step: 0, index: 0 },
            chunk: 0,
        };
        let mut rng = fastrand::Rng::with_seed(1);
        let mut trees = Trees::new(MEMBERS);
        let mut made = vec![];
        for _ in 0..30 {
            let first = rng.usize(0..MEMBERS - LEAVES_PER_LINE);
            let mut leaves = (first..first + LEAVES_PER_LINE).collect_vec();
            leaves[0] += usize::from(rng.usize(0..10) == 0);
            let operands = leaves.iter().copied().map(Value::leaf).collect_vec();
            made.push((trees.fold(&operands, Summer::AnyRank, origin), leaves));
        }
        let mut verdicts = vec![];
        for round in 0..1000 {
            let (left, left_leaves) = made[rng.usize(0..30 + round / 10)].clone();
            let (right, right_leaves) = made[rng.usize(0..30 + round / 10)].clone();
            let fold = trees.fold(&[left, right], Summer::AnyRank, origin);
            let leaves = [left_leaves, right_leaves].concat();
            let are_distinct = leaves.iter().all_unique();
            assert_eq!(trees.is_cleared_by_leaf_sets(fold), are_distinct);
            verdicts.push(are_distinct);
            made.push((fold, leaves));
        }
        let counts = verdicts.into_iter().counts();
        assert!(counts[&true] > 200 && counts[&false] > 200, "{counts:?}");
    }
}
