//! Checks the outputs that a band leaves against the definition of its collective.

use super::{
    blame,
    fault::{Disagreement, Fault, Problem},
    group::Group,
    state::State,
    trees::Value,
};
use crate::{
    Band, Buffer, Collective, Kind, Order, Place, chunk_map::Interval, numbering::Numbering,
    order_matters,
};

/// Says whether the ranks of an all-reduce must fold each chunk in the same order.
#[derive(Clone, Copy, PartialEq)]
pub enum Agreement {
    /// They must, if the order can change their bits and the collective has not accepted that.
    Required,
    /// They may differ, unless the collective promises an order.
    Optional,
}

impl Agreement {
    /// Whether two ranks of this collective are at fault if they fold in different orders.
    pub fn binds(self, collective: &Collective) -> bool {
        // Only the first member's output is compared with a promised order.
        if collective.order != Order::Any {
            return true;
        }
        self == Agreement::Required
            && order_matters(collective.dtype, collective.op)
            && !collective.ranks_may_differ
    }
}

/// Checks every output. Where ranks may disagree, it returns the first two that do.
pub fn check(
    collective: &Collective,
    band: &Band,
    numbering: &Numbering,
    state: &State,
    agreement: Agreement,
) -> Result<Option<Disagreement>, Fault> {
    let mut checker = OutputChecker {
        numbering,
        state,
        must_agree: agreement.binds(collective),
        first_disagreement: None,
        last_in_order: None,
    };
    for index in 0..collective.groups.len() {
        let group = Group::new(collective, band, index);
        for position in 0..group.size() {
            checker.check_member(&group, position)?;
        }
    }
    Ok(checker.first_disagreement)
}

struct OutputChecker<'a> {
    numbering: &'a Numbering,
    state: &'a State,
    must_agree: bool,
    first_disagreement: Option<Disagreement>,
    /// The tree that was last found to have the promised order. Most outputs hold the same one.
    last_in_order: Option<Value>,
}

impl OutputChecker<'_> {
    fn check_member(&mut self, group: &Group, position: usize) -> Result<(), Fault> {
        let place = group.members[position].at(Buffer::OUT);
        let output = self.state.buffer(place);
        // Only an all-reduce puts one sum in several outputs. Whatever holds for the first member's
        // holds for every output that equals it.
        let must_match_first = group.collective.kind == Kind::AllReduce && position > 0;
        let output_chunks = group.output_chunks(position);
        for required in self.numbering.buffer_ranges(&output_chunks) {
            for held in output.intervals(required) {
                if !self.is_complete(group, held.value) {
                    let chunk = self.numbering.original(held.start);
                    return Err(blame::missing_contribution(group, place, chunk));
                }
                if must_match_first {
                    self.check_agreement(group, place, held)?;
                } else {
                    self.check_order(group, place, held)?;
                }
            }
        }
        Ok(())
    }

    /// Execution has shown that no tree has a leaf twice, so it is enough to count the leaves.
    fn is_complete(&self, group: &Group, value: Value) -> bool {
        match value {
            Value::UNWRITTEN => false,
            Value::RESULT => true,
            tree => self.state.has_enough_leaves(group, tree),
        }
    }

    /// Compares an interval of the output at `place` with the output of the group's first member.
    fn check_agreement(
        &mut self,
        group: &Group,
        place: Place,
        held: Interval<Value>,
    ) -> Result<(), Fault> {
        let first_member = group.members[0];
        let first_output = self.state.buffer(first_member.at(Buffer::OUT));
        let mut expected = first_output.intervals(held.chunks());
        let Some(differing) = expected.find(|expected| expected.value != held.value) else {
            return Ok(());
        };
        let chunk = self.numbering.original(differing.start);
        let disagreement = Disagreement {
            rank: place.rank,
            other: first_member,
            chunk,
        };
        if self.must_agree {
            let problem = Problem::Disagree(disagreement);
            return Err(blame::wrong_output(group, place, chunk, problem));
        }
        self.first_disagreement.get_or_insert(disagreement);
        Ok(())
    }

    /// Checks that an interval of the output at `place` was folded in the order that was asked for.
    fn check_order(
        &mut self,
        group: &Group,
        place: Place,
        held: Interval<Value>,
    ) -> Result<(), Fault> {
        if group.collective.order == Order::Any || !group.collective.kind.reduces() {
            return Ok(());
        }
        for result in self.state.results[group.index].intervals(held.chunks()) {
            let tree = match held.value {
                Value::RESULT => result.value,
                tree => tree,
            };
            if self.last_in_order == Some(tree) {
                continue;
            }
            let trees = &self.state.trees;
            let chunk = self.numbering.original(result.start);
            let problem = match group.collective.order {
                Order::Fixed if !trees.is_one_fold_in_order(tree, group.size()) => {
                    Problem::OutOfOrder { place, chunk }
                }
                Order::Tree if !trees.is_pairwise_sum(tree, 0..group.size()) => {
                    Problem::NotPairwise { place, chunk }
                }
                Order::Any | Order::Fixed | Order::Tree => {
                    self.last_in_order = Some(tree);
                    continue;
                }
            };
            return Err(blame::wrong_output(group, place, chunk, problem));
        }
        Ok(())
    }
}
