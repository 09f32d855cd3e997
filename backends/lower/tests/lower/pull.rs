//! The programs for CPUs under the race checker.

use std::ops::Range;

use fastrand::Rng;
use kanga_ir::{Buffer, Content, Kind};
use kanga_lower::{
    Aliasing,
    pull::{Fold, Lowering, Message, Operand, Program, Slot},
    sample,
};

use crate::{
    calls::{
        Call, chunks_of_pieces, direct_broadcast, random_hosts, random_passes, random_schedule,
        renumbered_schedule,
    },
    checker::{self, Action, Fault, Job, Location, Tick},
};

#[test]
fn random_schedules_have_no_deadlock_race_or_wrong_value() {
    for seed in 0..1200 {
        let rng = &mut Rng::with_seed(seed);
        let schedule = random_schedule(seed, rng);
        let calls = [(); 4].map(|()| LoweredCall::new(Call::random(&schedule, rng)));
        let hosts = random_hosts(calls[0].programs.len(), rng);
        let passes = random_passes(&calls, rng);
        assert_eq!(check(&passes, &hosts, rng), Ok(()), "seed {seed}");
    }
}

#[test]
fn ranks_that_lower_only_themselves_have_no_deadlock_race_or_wrong_value() {
    for seed in 0..1200 {
        let rng = &mut Rng::with_seed(seed);
        let schedule = random_schedule(seed, rng);
        let calls = [(); 4].map(|()| LoweredCall::rank_by_rank(Call::random(&schedule, rng)));
        let hosts = random_hosts(calls[0].programs.len(), rng);
        let passes = random_passes(&calls, rng);
        assert_eq!(check(&passes, &hosts, rng), Ok(()), "seed {seed}");
    }
}

#[test]
fn ranks_that_lower_only_themselves_agree_on_renumbered_chunks() {
    let rng = &mut Rng::with_seed(1);
    let schedule = renumbered_schedule(Kind::AllReduce, 2);
    let call = LoweredCall::rank_by_rank(Call::apart(&schedule));
    let hosts = random_hosts(call.programs.len(), rng);
    assert_eq!(check(&[&call], &hosts, rng), Ok(()));
}

#[test]
fn every_wait_names_an_earlier_step_and_every_fold_has_a_use() {
    for seed in 0..1200 {
        let rng = &mut Rng::with_seed(seed);
        let schedule = random_schedule(seed, rng);
        let call = Call::random(&schedule, rng);
        let lowering = Lowering::new(call.graph());
        for (&aliasing, owner) in call.aliasing.iter().zip(0..) {
            let program = lowering.program(owner as usize, aliasing);
            assert_eq!(program.slots, lowering.slots(owner as usize, aliasing));
            assert!(program.folds.is_sorted_by_key(|fold| fold.step));
            for fold in &program.folds {
                for wait in &fold.waits {
                    assert!(wait.step < fold.step && wait.peer != owner, "seed {seed}");
                }
                assert!(fold.slot.is_some() || fold.output.is_some(), "seed {seed}");
                if let Some(slot) = fold.slot {
                    assert!(slot.0 < program.slots, "seed {seed}");
                    for content in [Content::Input, Content::PartialSum, Content::Result] {
                        assert!(!fold.operands.contains(&Operand::Slot {
                            owner,
                            slot,
                            content
                        }));
                    }
                }
            }
        }
    }
}

#[test]
fn a_ring_needs_two_slots_and_no_spill_however_many_chunks_it_has() {
    let schedule = sample::proved(sample::ring(128, 10_000));
    let lowering = Lowering::new(Call::apart(&schedule).graph());
    assert_eq!(lowering.graph().pieces().per_block(), 128);
    for position in 0..128 {
        let program = lowering.program(position, Aliasing::in_place(Kind::AllReduce, position));
        assert_eq!(program.folds.len(), 1 + 2 * 127);
        assert_eq!(program.slots, 2);
        assert_eq!(program.spills, 0);
        assert_eq!(program.readers, [(position as u32 + 1) % 128]);
    }
}

#[test]
fn each_dropped_wait_of_a_ring_is_a_race() {
    // In a smaller ring, some waits follow from others.
    let schedule = sample::proved(sample::ring(5, 1));
    let right = LoweredCall::new(Call::apart(&schedule));
    let mut dropped = 0;
    for (index, fold) in right.programs[0].folds.iter().enumerate() {
        for wait in 0..fold.waits.len() {
            let mut broken = right.clone();
            broken.programs[0].folds[index].waits.remove(wait);
            let outcome = check(&[&broken], &[0; 5], &mut Rng::with_seed(dropped));
            assert_eq!(outcome, Err(Fault::Race), "{fold:?}");
            dropped += 1;
        }
    }
    assert_eq!(
        dropped,
        8 + 6,
        "eight values arrive, and six slots are reused"
    );
}

#[test]
fn dropped_signals_are_a_deadlock() {
    let schedule = sample::proved(sample::ring(3, 1));
    let mut broken = LoweredCall::new(Call::apart(&schedule));
    for fold in &mut broken.programs[1].folds {
        fold.signals = false;
    }
    let outcome = check(&[&broken], &[0; 3], &mut Rng::with_seed(1));
    assert_eq!(outcome, Err(Fault::Deadlock));
}

#[test]
fn a_message_that_leaves_its_slot_behind_is_caught_between_hosts() {
    let rng = &mut Rng::with_seed(1);
    let schedule = direct_broadcast(2, 1);
    let mut broken = LoweredCall::new(Call::apart(&schedule));
    broken.messages[0][0].slot = None;
    assert_eq!(check(&[&broken], &[0, 0], rng), Ok(()));
    assert_eq!(check(&[&broken], &[0, 1], rng), Err(Fault::Race));
}

#[test]
fn a_pass_that_does_not_wait_for_the_readers_of_its_half_is_a_race() {
    let rng = &mut Rng::with_seed(1);
    let schedule = direct_broadcast(2, 1);
    let mut call = LoweredCall::new(Call::apart(&schedule));
    assert_eq!(check(&[&call; 3], &[0; 2], rng), Ok(()));
    call.programs[0].readers.clear();
    assert_eq!(check(&[&call; 3], &[0; 2], rng), Err(Fault::Race));
}

#[test]
fn a_call_in_place_gives_wrong_values_without_its_spills() {
    let mut caught = 0;
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let schedule = random_schedule(seed, rng);
        let mut call = LoweredCall::new(Call::random(&schedule, rng));
        let has_spills = call.programs.iter().any(|program| program.spills > 0);
        let lowering = Lowering::new(call.call.graph());
        for (position, program) in call.programs.iter_mut().enumerate() {
            *program = lowering.program(position, Aliasing::Apart);
        }
        if let Err(fault) = check(&[&call], &vec![0; call.programs.len()], rng) {
            assert_eq!(fault, Fault::WrongValue, "seed {seed}");
            assert!(has_spills, "seed {seed}");
            caught += 1;
        }
    }
    assert!(caught > 20, "only {caught} schedules needed a spill");
}

#[derive(Clone)]
struct LoweredCall<'a> {
    call: Call<'a>,
    pieces: Vec<Range<u64>>,
    programs: Vec<Program>,
    messages: Vec<Vec<Message>>,
}

impl<'a> LoweredCall<'a> {
    fn new(call: Call<'a>) -> LoweredCall<'a> {
        let lowering = Lowering::new(call.graph());
        let program = |position| lowering.program(position, call.aliasing[position]);
        LoweredCall {
            pieces: chunks_of_pieces(lowering.graph()),
            programs: (0..call.size()).map(program).collect(),
            messages: (0..call.size()).map(|it| lowering.messages(it)).collect(),
            call,
        }
    }

    fn rank_by_rank(call: Call<'a>) -> LoweredCall<'a> {
        let mut programs = vec![];
        let mut messages = vec![];
        for (position, &aliasing) in call.aliasing.iter().enumerate() {
            let lowering = Lowering::of_share(call.survey(position).share(position));
            programs.push(lowering.program(position, aliasing));
            messages.push(lowering.messages(position));
        }
        LoweredCall {
            pieces: chunks_of_pieces(&call.survey(0).share(0).graph),
            programs,
            messages,
            call,
        }
    }
}

/// Each item of `passes` is one pass of that call. `hosts` has the host of each position.
fn check(passes: &[&LoweredCall], hosts: &[usize], rng: &mut Rng) -> Result<(), Fault> {
    let mut job = Job::default();
    for (pass, lowered) in passes.iter().enumerate() {
        lowered
            .call
            .add_expectations(&mut job, pass, &lowered.pieces);
    }
    for position in 0..hosts.len() {
        let mut executor = Executor {
            passes,
            hosts,
            position,
            actions: vec![],
        };
        for pass in 0..passes.len() {
            executor.run_pass(pass);
        }
        job.actions_by_rank.push(executor.actions);
    }
    checker::check(&job, rng)
}

/// Records the actions that the CPU's executor takes for one rank.
struct Executor<'a> {
    passes: &'a [&'a LoweredCall<'a>],
    hosts: &'a [usize],
    position: usize,
    actions: Vec<Action>,
}

impl Executor<'_> {
    fn run_pass(&mut self, pass: usize) {
        if let Some(earlier) = pass.checked_sub(2) {
            for &reader in &self.passes[earlier].programs[self.position].readers {
                self.wait(reader, Tick::end_of(earlier));
            }
        }
        for fold in &self.passes[pass].programs[self.position].folds {
            for wait in &fold.waits {
                let step = wait.step;
                self.wait(wait.peer, Tick { pass, step });
            }
            self.fold(pass, fold);
            if fold.signals {
                let step = fold.step;
                self.signal(Tick { pass, step });
            }
        }
        for peer in 0..self.hosts.len() {
            let tick = Tick::end_of(pass);
            self.actions.push(Action::Signal { peer, tick });
        }
    }

    fn wait(&mut self, peer: u32, tick: Tick) {
        let peer = peer as usize;
        self.actions.push(Action::Wait { peer, tick });
    }

    fn fold(&mut self, pass: usize, fold: &Fold) {
        let position = self.position;
        let lowered = self.passes[pass];
        let chunks = &lowered.pieces[fold.piece as usize];
        let in_buffer = |buffer, block| {
            lowered
                .call
                .locate(position, pass, buffer, block, chunks.clone())
        };
        let operands = fold.operands.iter().map(|operand| match *operand {
            Operand::Input { block } => in_buffer(Buffer::IN, block),
            Operand::Slot { owner, slot, .. } => {
                self.slot_seen_by(position, owner as usize, pass, slot)
            }
        });
        let mut targets = vec![];
        if let Some(slot) = fold.slot {
            targets.push(self.slot_seen_by(position, position, pass, slot));
        }
        if let Some(block) = fold.output {
            targets.push(in_buffer(Buffer::OUT, block));
        }
        self.actions.push(Action::Fold {
            pass,
            operands: operands.collect(),
            targets,
        });
    }

    /// All ranks of the same host see a signal. A rank on another host hears only of the steps that
    /// have a message for it, and the slots of those messages are first copied to its mirror.
    fn signal(&mut self, tick: Tick) {
        let position = self.position;
        let pass = tick.pass;
        for peer in 0..self.hosts.len() {
            if self.hosts[peer] != self.hosts[position] {
                let mut messages = self.passes[pass].messages[position].clone();
                messages.retain(|it| it.step == tick.step && it.peer as usize == peer);
                if messages.is_empty() {
                    continue;
                }
                for slot in messages.iter().filter_map(|message| message.slot) {
                    self.actions.push(Action::Fold {
                        pass,
                        operands: vec![self.slot_seen_by(position, position, pass, slot)],
                        targets: vec![self.slot_seen_by(peer, position, pass, slot)],
                    });
                }
            }
            self.actions.push(Action::Signal { peer, tick });
        }
    }

    fn slot_seen_by(&self, reader: usize, owner: usize, pass: usize, Slot(slot): Slot) -> Location {
        let half = pass % 2;
        if self.hosts[reader] == self.hosts[owner] {
            return Location::Slot { owner, half, slot };
        }
        Location::Mirror {
            reader,
            owner,
            half,
            slot,
        }
    }
}
