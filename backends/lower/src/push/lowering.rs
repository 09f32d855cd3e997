//! Puts the routes of a group together, works out the waits that guard them, and makes programs.

use std::ops::Range;

use itertools::Itertools;
use kanga_ir::Content;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::{
    local_values::LocalValues,
    program::{Fold, Operand, Program, Receive, Send, Stage, Target},
    routes::{Arrivals, Landing, Landings, forwarding_steps},
    stages::{StagedFold, Stages},
    staging::Staging,
};
use crate::{
    aliasing::Aliasing,
    dataflow::{Dataflow, Role, ValueId},
    fold_order::{OrderedFold, fold_order, write_step},
    spills::{Spill, Spills},
    waits::{Wait, WaitHistory, Waits},
};

/// What the ranks of a group must agree on for one band: the stages, where each value lands, and
/// who waits for which step. With that settled, a rank's program costs only that rank's share.
pub struct Lowering {
    graph: Dataflow,
    stages: Stages,
    ranks: Vec<GroupRank>,
}

/// How much memory of each kind a program needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scratch {
    pub slots: u32,
    pub cells: u32,
    pub staging_buffers: u32,
}

/// A rank's slots are first those that peers write, and then its local ones. Spills come after
/// those, or after the staging buffers if the band has several stages.
struct GroupRank {
    folds: Vec<StagedFold>,
    landings: Landings,
    staging: Staging,
    /// The slot of each value that the rank computes and reads again within one kernel.
    local_slots: FxHashMap<ValueId, u32>,
    slots: u32,
    /// The peers that wait for each stage and step of it, in rising order.
    waiters: FxHashMap<(usize, u32), SmallVec<[u32; 2]>>,
}

impl Lowering {
    /// `are_peers` says whether the ranks at two positions can write to each other's memory. It
    /// must give the same answer both ways, because a reader writes back to free a slot.
    pub fn new(graph: Dataflow, mut are_peers: impl FnMut(u32, u32) -> bool) -> Lowering {
        let mut folds_by_rank = vec![];
        let mut arrivals_by_rank = vec![];
        for position in 0..graph.size() {
            let folds = fold_order(&graph, position);
            let arrivals = Arrivals::of_rank(&graph, position as u32, &folds, &mut are_peers);
            arrivals_by_rank.push(arrivals);
            folds_by_rank.push(folds);
        }
        let spans = arrivals_by_rank.iter().flat_map(Arrivals::message_spans);
        let stages = Stages::fewest(spans.collect());
        let forwarding_steps = forwarding_steps(&arrivals_by_rank, &stages);

        let mut sent_values = FxHashSet::default();
        let mut deliveries = FxHashSet::default();
        for arrivals in &mut arrivals_by_rank {
            arrivals.merge_reads(&graph, &stages, &forwarding_steps);
            sent_values.extend(arrivals.messages.iter().map(|it| it.value));
            deliveries.extend(arrivals.from_peers.iter().map(|it| it.delivery(&stages)));
        }

        let mut staged_by_rank = vec![vec![]; graph.size()];
        for fold in folds_by_rank.into_iter().flatten() {
            let stage = stages.of_step(fold.step);
            // An input that only later stages need is forwarded there, and is not staged here.
            if !fold.is_forwarding
                || sent_values.contains(&fold.value)
                || deliveries.contains(&(fold.value, stage))
            {
                staged_by_rank[graph[fold.value].owner as usize].push(StagedFold { stage, fold });
            }
        }
        for ((value, stage), step) in forwarding_steps.into_iter().sorted() {
            let fold = OrderedFold {
                step,
                value,
                is_forwarding: true,
            };
            staged_by_rank[graph[value].owner as usize].push(StagedFold { stage, fold });
        }

        let mut ranks = vec![];
        for (mut folds, arrivals) in staged_by_rank.into_iter().zip(arrivals_by_rank) {
            // As in `fold_order`, the folds of a step that need no peer go first.
            folds.sort_by_cached_key(|StagedFold { stage, fold }| {
                let may_wait = !fold.is_forwarding && graph.has_remote_operand(fold.value);
                (*stage, fold.step, may_wait)
            });
            ranks.push(GroupRank::new(
                &graph,
                folds,
                &arrivals,
                &sent_values,
                &stages,
            ));
        }
        tracing::info!(
            ranks = ranks.len(),
            folds = ranks.iter().map(|rank| rank.folds.len()).sum::<usize>(),
            most_slots = ranks.iter().map(|rank| rank.slots).max(),
            messages = sent_values.len(),
            stages = stages.count(),
            "ran the push pass"
        );
        let mut lowering = Lowering {
            graph,
            stages,
            ranks,
        };
        lowering.find_waiters();
        lowering
    }

    pub fn graph(&self) -> &Dataflow {
        &self.graph
    }

    /// Returns the number of kernels in a round, which is the same at every rank.
    pub fn stage_count(&self) -> usize {
        self.stages.count()
    }

    /// Returns the memory of a rank's program, without making the program. If the result is the
    /// same as for buffers that lie apart, then so is the program.
    pub fn scratch(&self, position: usize, aliasing: Aliasing) -> Scratch {
        let rank = &self.ranks[position];
        let spills = self.spills(rank, aliasing);
        let mut scratch = Scratch {
            slots: rank.slots,
            cells: rank.landings.cells,
            staging_buffers: rank.staging.buffer_count,
        };
        if self.spills_to_staging() {
            scratch.staging_buffers += spills.slot_count();
        } else {
            scratch.slots += spills.slot_count();
        }
        scratch
    }

    pub fn program(&self, position: usize, aliasing: Aliasing) -> Program {
        let rank = &self.ranks[position];
        let spills = self.spills(rank, aliasing);
        let mut stages = vec![Stage::default(); self.stages.count()];
        for (index, waits) in self.waits_by_fold(rank).into_iter().enumerate() {
            let StagedFold { stage, fold } = &rank.folds[index];
            let folds = &mut stages[*stage].folds;
            if let Some(spill) = spills.before(index) {
                folds.push(self.spill_fold(rank, fold, spill));
            }
            folds.push(self.fold(rank, index, &spills, waits));
        }
        self.add_messages(position, &mut stages);
        Program {
            peers: peers_of(&stages),
            stages,
        }
    }

    fn fold(&self, rank: &GroupRank, index: usize, spills: &Spills, waits: Waits) -> Fold {
        let staged = &rank.folds[index];
        let fold = &staged.fold;
        let mut operands = SmallVec::new();
        let mut partial_operands = SmallVec::new();
        for (&id, number) in fold.operands(&self.graph).iter().zip(0..) {
            operands.push(match spills.slot_of(id, index) {
                Some(slot) => self.spilled_operand(rank, slot),
                None => self.operand(id, staged),
            });
            if self.is_partial_sum(id) {
                partial_operands.push(number);
            }
        }
        let time = |it: &StagedFold| (it.stage, it.fold.step);
        let ends_step = rank.folds.get(index + 1).map(time) != Some(time(staged));
        let signals = match rank.waiters.get(&time(staged)) {
            Some(waiters) if ends_step => waiters.clone(),
            _ => smallvec![],
        };
        Fold {
            step: fold.step,
            chunks: self.chunks(fold.value),
            waits,
            operands,
            partial_operands,
            is_partial_sum: self.is_partial_sum(fold.value),
            targets: self.targets(staged),
            signals,
        }
    }

    fn spills(&self, rank: &GroupRank, aliasing: Aliasing) -> Spills {
        let folds = rank.folds.iter().map(|staged| staged.fold).collect_vec();
        Spills::find(&self.graph, &folds, aliasing)
    }

    /// A spilled input may be read by a later kernel, which would not find it in a slot.
    fn spills_to_staging(&self) -> bool {
        self.stages.count() > 1
    }

    fn spill_fold(&self, rank: &GroupRank, fold: &OrderedFold, spill: Spill) -> Fold {
        let target = if self.spills_to_staging() {
            let buffer = rank.staging.buffer_count + spill.slot;
            Target::Staging { buffer }
        } else {
            let slot = rank.slots + spill.slot;
            Target::Local { slot }
        };
        Fold {
            step: fold.step,
            chunks: self.chunks(fold.value),
            waits: smallvec![],
            operands: smallvec![Operand::Input { block: spill.block }],
            partial_operands: smallvec![],
            is_partial_sum: false,
            targets: smallvec![target],
            signals: smallvec![],
        }
    }

    fn spilled_operand(&self, rank: &GroupRank, spill_slot: u32) -> Operand {
        if self.spills_to_staging() {
            let buffer = rank.staging.buffer_count + spill_slot;
            Operand::Staging { buffer }
        } else {
            let slot = rank.slots + spill_slot;
            Operand::Local { slot }
        }
    }

    /// A signal is a store to a peer's memory, so a rank sends only those that are waited for.
    fn find_waiters(&mut self) {
        for position in 0..self.ranks.len() {
            let waits_by_fold = self.waits_by_fold(&self.ranks[position]);
            for (index, waits) in waits_by_fold.into_iter().enumerate() {
                let stage = self.ranks[position].folds[index].stage;
                for wait in waits {
                    let waiters = &mut self.ranks[wait.peer as usize].waiters;
                    let of_step = waiters.entry((stage, wait.step)).or_default();
                    of_step.push(position as u32);
                }
            }
        }
    }

    /// A wait covers later ones only within its own kernel.
    fn waits_by_fold(&self, rank: &GroupRank) -> Vec<Waits> {
        let mut all = vec![];
        for of_stage in rank.folds.chunk_by(|a, b| a.stage == b.stage) {
            let mut history = WaitHistory::default();
            for staged in of_stage {
                all.push(history.remove_covered(self.needed_waits(rank, staged)));
            }
        }
        all
    }

    /// A fold waits for the peers that write its operands, and for a credit from each peer whose
    /// slot it overwrites.
    fn needed_waits(&self, rank: &GroupRank, staged: &StagedFold) -> Waits {
        let mut waits = Waits::new();
        for &id in staged.fold.operands(&self.graph) {
            if let Some(landing) = rank.landings.by_delivery.get(&(id, staged.stage)) {
                waits.push(Wait {
                    peer: self.graph[id].owner,
                    step: landing.written,
                });
            }
        }
        for (peer, landing) in self.landings_at_readers(staged) {
            if let Some(step) = landing.free_after {
                waits.push(Wait { peer, step });
            }
        }
        waits
    }

    /// Returns where a fold finds a value that has not been spilled.
    fn operand(&self, id: ValueId, staged: &StagedFold) -> Operand {
        let reader = self.graph[staged.fold.value].owner;
        let rank = &self.ranks[reader as usize];
        let peer = self.graph[id].owner;
        if let Some(&Landing { slot, cell, .. }) =
            rank.landings.by_delivery.get(&(id, staged.stage))
        {
            return Operand::FromPeer { peer, slot, cell };
        }
        if peer == reader
            && let Role::Input { block } = self.graph[id].role
        {
            return Operand::Input { block };
        }
        match rank.local_slots.get(&id) {
            Some(&slot) => Operand::Local { slot },
            None => Operand::Staging {
                buffer: rank.staging.buffers[&id],
            },
        }
    }

    fn targets(&self, staged: &StagedFold) -> SmallVec<[Target; 2]> {
        let id = staged.fold.value;
        let rank = &self.ranks[self.graph[id].owner as usize];
        let mut targets = SmallVec::new();
        for (peer, Landing { slot, cell, .. }) in self.landings_at_readers(staged) {
            targets.push(Target::ToPeer { peer, slot, cell });
        }
        if staged.fold.is_forwarding && staged.stage > self.stage_of(id) {
            return targets;
        }
        if let Some(&buffer) = rank.staging.buffers.get(&id) {
            targets.push(Target::Staging { buffer });
        }
        if let Some(&slot) = rank.local_slots.get(&id) {
            targets.push(Target::Local { slot });
        }
        if let Some(block) = self.graph[id].output_block() {
            targets.push(Target::Output { block });
        }
        targets
    }

    /// Sends and receives are both listed in the order of their values, so the two ends match.
    fn add_messages(&self, position: usize, stages: &mut [Stage]) {
        let staging = &self.ranks[position].staging;
        for &id in &staging.messages {
            let stage = &mut stages[self.stage_of(id)];
            let buffer = staging.buffers[&id];
            let is_partial_sum = self.is_partial_sum(id);
            let sender = self.graph[id].owner;
            if sender as usize != position {
                stage.receives.push(Receive {
                    sender,
                    buffer,
                    chunks: self.chunks(id),
                    is_partial_sum,
                });
                continue;
            }
            for receiver in self.remote_readers(id) {
                let at_receiver = &self.ranks[receiver as usize].staging;
                if let Some(&receivers_buffer) = at_receiver.buffers.get(&id) {
                    stage.sends.push(Send {
                        receiver,
                        buffer,
                        chunks: self.chunks(id),
                        is_partial_sum,
                        receivers_buffer,
                    });
                }
            }
        }
    }

    /// Returns each peer that reads a fold's value in the fold's stage, and where it lands there.
    fn landings_at_readers(&self, staged: &StagedFold) -> impl Iterator<Item = (u32, Landing)> {
        let delivery = (staged.fold.value, staged.stage);
        let readers = self.remote_readers(staged.fold.value).into_iter();
        readers.filter_map(move |peer| {
            let landings = &self.ranks[peer as usize].landings;
            Some((peer, *landings.by_delivery.get(&delivery)?))
        })
    }

    /// Returns each other rank that reads a value. The list starts at the next position up, so
    /// that ranks which all multicast do not crowd one port at a time.
    fn remote_readers(&self, id: ValueId) -> SmallVec<[u32; 8]> {
        let graph = &self.graph;
        let readers = graph.remote_readers(id).map(|reader| graph[reader].owner);
        let mut readers: SmallVec<[u32; 8]> = readers.collect();
        readers.sort_unstable_by_key(|reader| reader.wrapping_sub(graph[id].owner));
        readers.dedup();
        readers
    }

    fn is_partial_sum(&self, id: ValueId) -> bool {
        self.graph[id].content == Content::PartialSum
    }

    fn stage_of(&self, id: ValueId) -> usize {
        self.stages.of_step(write_step(&self.graph, id))
    }

    fn chunks(&self, id: ValueId) -> Range<u32> {
        let chunks = self.graph.chunks(id);
        chunks.start as u32..chunks.end as u32
    }
}

impl GroupRank {
    fn new(
        graph: &Dataflow,
        folds: Vec<StagedFold>,
        arrivals: &Arrivals,
        sent_values: &FxHashSet<ValueId>,
        stages: &Stages,
    ) -> GroupRank {
        let landings = Landings::allocate(&arrivals.from_peers, stages);
        let local = LocalValues::allocate(graph, &folds, landings.slots);
        let received = &arrivals.messages;
        let staging = Staging::allocate(&folds, &local.kept, sent_values, received, stages);
        GroupRank {
            folds,
            landings,
            staging,
            local_slots: local.slots,
            slots: local.end_of_slots,
            waiters: FxHashMap::default(),
        }
    }
}

impl Scratch {
    /// Returns enough memory for either program.
    pub fn max(self, other: Scratch) -> Scratch {
        Scratch {
            slots: self.slots.max(other.slots),
            cells: self.cells.max(other.cells),
            staging_buffers: self.staging_buffers.max(other.staging_buffers),
        }
    }
}

fn peers_of(stages: &[Stage]) -> Vec<u32> {
    let mut peers = vec![];
    for fold in stages.iter().flat_map(|stage| &stage.folds) {
        for operand in &fold.operands {
            if let Operand::FromPeer { peer, .. } = *operand {
                peers.push(peer);
            }
        }
        for target in &fold.targets {
            if let Target::ToPeer { peer, .. } = *target {
                peers.push(peer);
            }
        }
    }
    peers.sort_unstable();
    peers.dedup();
    peers
}
