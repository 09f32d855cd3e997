//! Gives values their slots, and works out the waits that guard those.

use cranelift_entity::{SecondaryMap, packed_option::PackedOption};
use kanga_ir::Content;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::{
    program::{Fold, Message, Operand, Program, Slot},
    share_slots::RankSlots,
};
use crate::{
    aliasing::Aliasing,
    dataflow::{Dataflow, Role, Share, ValueId},
    fold_order::{OrderedFold, ends_step, fold_order, write_step},
    linear_scan::LinearScan,
    spills::Spills,
    waits::{Wait, WaitHistory, Waits},
};

/// What the ranks of a group must agree on for one band: the slot of each value. With that
/// settled, a rank's program costs only that rank's share.
pub struct Lowering {
    graph: Dataflow,
    /// The ranks whose programs it can make, by position.
    ranks: FxHashMap<usize, GroupRank>,
    allocations: SecondaryMap<ValueId, Allocation>,
}

struct GroupRank {
    folds: Vec<OrderedFold>,
    /// This leaves out the slots of spills.
    slots: u32,
}

#[derive(Clone, Default)]
struct Allocation {
    slot: PackedOption<Slot>,
    /// The value that had the slot before.
    overwrites: PackedOption<ValueId>,
    is_overwritten: bool,
}

impl Lowering {
    /// Lowers the whole group.
    pub fn new(graph: Dataflow) -> Lowering {
        let mut allocations = SecondaryMap::new();
        let mut ranks = FxHashMap::default();
        for position in 0..graph.size() {
            let folds = fold_order(&graph, position);
            let slots = allocate_slots(&graph, &folds, &mut allocations);
            ranks.insert(position, GroupRank { folds, slots });
        }
        tracing::info!(
            ranks = ranks.len(),
            folds = ranks.values().map(|rank| rank.folds.len()).sum::<usize>(),
            most_slots = ranks.values().map(|rank| rank.slots).max(),
            "ran the pull pass"
        );
        Lowering {
            graph,
            ranks,
            allocations,
        }
    }

    /// Lowers one rank, and can make no other rank's program. It numbers the slots otherwise than
    /// [`Lowering::new`] does, so all ranks of a group must be lowered in the same one of the two
    /// ways.
    pub fn of_share(share: Share) -> Lowering {
        let position = share.position;
        let mut allocations = SecondaryMap::<ValueId, Allocation>::new();
        let mut slots = 0;
        for (owner, lifetimes) in &share.lifetimes {
            let rank_slots = RankSlots::allocate(lifetimes);
            for &id in share.graph.values_of(*owner) {
                if let Some(taken) = share.ordinals[id].and_then(|ordinal| rank_slots.of(ordinal)) {
                    allocations[id].slot = taken.slot.into();
                    allocations[id].is_overwritten = taken.is_overwritten;
                }
            }
            if *owner == position {
                slots = rank_slots.count();
            }
        }

        let folds = fold_order(&share.graph, position);
        let mut occupants = SecondaryMap::<Slot, PackedOption<ValueId>>::new();
        for fold in &folds {
            if let Some(slot) = allocations[fold.value].slot.expand() {
                allocations[fold.value].overwrites = occupants[slot];
                occupants[slot] = fold.value.into();
            }
        }
        tracing::info!(
            position,
            folds = folds.len(),
            slots,
            "ran the pull pass for one rank"
        );
        Lowering {
            graph: share.graph,
            ranks: FxHashMap::from_iter([(position, GroupRank { folds, slots })]),
            allocations,
        }
    }

    pub fn graph(&self) -> &Dataflow {
        &self.graph
    }

    pub fn program(&self, position: usize, aliasing: Aliasing) -> Program {
        let rank = &self.ranks[&position];
        let spills = Spills::find(&self.graph, &rank.folds, aliasing);
        let mut history = WaitHistory::default();
        let mut is_step_awaited = false;
        let mut folds = Vec::with_capacity(rank.folds.len() + spills.count() as usize);
        for (index, fold) in rank.folds.iter().enumerate() {
            let value = &self.graph[fold.value];
            if let Some(spill) = spills.before(index) {
                folds.push(Fold {
                    step: fold.step,
                    piece: value.piece,
                    waits: smallvec![],
                    operands: smallvec![Operand::Input { block: spill.block }],
                    content: Content::Input,
                    slot: Some(Slot(rank.slots + spill.slot)),
                    output: None,
                    signals: false,
                });
            }
            let operands = fold.operands(&self.graph).iter();
            let operands = operands.map(|&id| self.operand(id, value.owner, &spills, index));
            is_step_awaited |= self.messages_after(fold).next().is_some();
            let is_last_of_step = ends_step(&rank.folds, index);
            folds.push(Fold {
                step: fold.step,
                piece: value.piece,
                waits: history.remove_covered(self.needed_waits(fold.value)),
                operands: operands.collect(),
                content: value.content,
                slot: self.allocations[fold.value].slot.expand(),
                output: value.output_block(),
                signals: is_last_of_step && is_step_awaited,
            });
            if is_last_of_step {
                is_step_awaited = false;
            }
        }
        Program {
            folds,
            slots: rank.slots + spills.slot_count(),
            spills: spills.count(),
            readers: self.readers(rank),
        }
    }

    /// Returns the slots of a rank's program, without making the program.
    pub fn slots(&self, position: usize, aliasing: Aliasing) -> u32 {
        let rank = &self.ranks[&position];
        rank.slots + Spills::find(&self.graph, &rank.folds, aliasing).slot_count()
    }

    /// Returns all that a rank would send in one pass if no peer could see its memory, in rising
    /// order. Each peer waits for the step of each message, or for a later one.
    pub fn messages(&self, position: usize) -> Vec<Message> {
        let mut messages = vec![];
        for fold in &self.ranks[&position].folds {
            messages.extend(self.messages_after(fold));
        }
        messages.sort_unstable();
        messages.dedup();
        messages
    }

    /// Returns where fold number `index` of the rank at `position` finds a value.
    fn operand(&self, id: ValueId, position: u32, spills: &Spills, index: usize) -> Operand {
        let owner = self.graph[id].owner;
        let slot = match self.graph[id].role {
            Role::Input { block } if owner == position => match spills.slot_of(id, index) {
                Some(spill_slot) => Slot(self.ranks[&(owner as usize)].slots + spill_slot),
                None => return Operand::Input { block },
            },
            _ => self.allocations[id].slot.expect("what is read has a slot"),
        };
        let content = self.graph[id].content;
        Operand::Slot {
            owner,
            slot,
            content,
        }
    }

    /// A fold waits for the writers of its operands, and for the readers of what it overwrites.
    fn needed_waits(&self, id: ValueId) -> Waits {
        let graph = &self.graph;
        let wait_for = |other: ValueId| Wait {
            peer: graph[other].owner,
            step: write_step(graph, other),
        };
        let mut waits: Waits = graph.remote_operands(id).map(wait_for).collect();
        if let Some(overwritten) = self.allocations[id].overwrites.expand() {
            waits.extend(graph.remote_readers(overwritten).map(wait_for));
        }
        waits
    }

    /// Returns the other ends of those waits: a message for each peer that reads the fold's result,
    /// and one for each peer that will overwrite an operand.
    fn messages_after(&self, fold: &OrderedFold) -> impl Iterator<Item = Message> {
        let graph = &self.graph;
        let OrderedFold { step, value, .. } = *fold;
        let data = graph.remote_readers(value).map(move |reader| Message {
            step,
            peer: graph[reader].owner,
            slot: self.allocations[value].slot.expand(),
        });
        let credits = graph
            .remote_operands(value)
            .filter(|&operand| self.allocations[operand].is_overwritten)
            .map(move |operand| Message {
                step,
                peer: graph[operand].owner,
                slot: None,
            });
        data.chain(credits)
    }

    fn readers(&self, rank: &GroupRank) -> Vec<u32> {
        let mut readers = vec![];
        for fold in &rank.folds {
            let values = self.graph.remote_readers(fold.value);
            readers.extend(values.map(|reader| self.graph[reader].owner));
        }
        readers.sort_unstable();
        readers.dedup();
        readers.shrink_to_fit();
        readers
    }
}

/// Allocates the slots of one rank, and returns their number.
///
/// Time counts steps. So a slot is free only in the step after its last read, and a wait for its
/// readers names an earlier step than the waiter's own.
fn allocate_slots(
    graph: &Dataflow,
    folds: &[OrderedFold],
    allocations: &mut SecondaryMap<ValueId, Allocation>,
) -> u32 {
    let mut scan = LinearScan::default();
    let mut occupants: Vec<ValueId> = vec![];
    for fold in folds {
        let Some(last_reader) = last_reader_of_slot(graph, fold.value) else {
            continue;
        };
        let slot = scan.allocate(fold.step, graph[last_reader].step).index;
        allocations[fold.value].slot = Slot(slot).into();
        match occupants.get_mut(slot as usize) {
            Some(occupant) => {
                allocations[*occupant].is_overwritten = true;
                allocations[fold.value].overwrites = (*occupant).into();
                *occupant = fold.value;
            }
            None => occupants.push(fold.value),
        }
    }
    scan.place_count()
}

/// A rank reads its own input from the caller's buffer, even if it has staged it for peers.
fn last_reader_of_slot(graph: &Dataflow, id: ValueId) -> Option<ValueId> {
    if graph[id].is_input() {
        graph.remote_readers(id).next_back()
    } else {
        graph.readers(id).last().copied()
    }
}
