//! The programs for GPUs under the race checker, and their two written forms.

use std::{collections::BTreeSet, ops::Range};

use fastrand::Rng;
use kanga_ir::{Buffer, Kind, Rank, Run, Step};
use kanga_lower::{
    Aliasing,
    push::{ENCODING_VERSION, Fold, Lowering, Operand, Program, Stage, Target},
    sample,
};

use crate::{
    calls::{
        Call, chunks_of_pieces, direct_broadcast, random_hosts, random_passes, random_schedule,
    },
    checker::{self, Action, Envelope, Fault, Job, Location, Tick},
};

#[test]
fn random_schedules_have_no_deadlock_race_or_wrong_value() {
    for seed in 0..1200 {
        let rng = &mut Rng::with_seed(seed);
        let schedule = random_schedule(seed, rng);
        let nodes = random_hosts(Call::apart(&schedule).size(), rng);
        let calls = [(); 4].map(|()| {
            let mut call = LoweredCall::new(Call::random(&schedule, rng), &nodes);
            call.uses_cells = rng.bool();
            call
        });
        let passes = random_passes(&calls, rng);
        assert_eq!(check(&passes, rng), Ok(()), "seed {seed}");
    }
}

#[test]
fn every_wait_names_an_earlier_step_and_every_target_lies_within_the_scratch() {
    for seed in 0..1200 {
        let rng = &mut Rng::with_seed(seed);
        let schedule = random_schedule(seed, rng);
        let call = Call::random(&schedule, rng);
        let lowering = lower(&call, &random_hosts(call.size(), rng));
        let scratch_of = |position: usize| lowering.scratch(position, call.aliasing[position]);
        for position in 0..call.size() {
            let program = lowering.program(position, call.aliasing[position]);
            let scratch = scratch_of(position);
            assert_eq!(
                program == lowering.program(position, Aliasing::Apart),
                scratch == lowering.scratch(position, Aliasing::Apart)
            );
            for fold in program.stages.iter().flat_map(|stage| &stage.folds) {
                for wait in &fold.waits {
                    assert!(wait.step < fold.step && program.peers.contains(&wait.peer));
                }
                for (index, target) in fold.targets.iter().enumerate() {
                    let is_allowed = match *target {
                        Target::Output { .. } => index + 1 == fold.targets.len(),
                        Target::Local { slot } => slot < scratch.slots,
                        Target::ToPeer { peer, slot, cell } => {
                            let peers_scratch = scratch_of(peer as usize);
                            slot < peers_scratch.slots && cell < peers_scratch.cells
                        }
                        Target::Staging { buffer } => buffer < scratch.staging_buffers,
                    };
                    assert!(is_allowed, "seed {seed}: {fold}");
                }
            }
        }
    }
}

/// A kernel makes many passes over the same slots, so nothing in them is left for the next one.
#[test]
fn a_kernel_reads_only_slots_that_were_written_in_its_own_stage() {
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let schedule = random_schedule(seed, rng);
        let call = Call::random(&schedule, rng);
        let nodes = random_hosts(call.size(), rng);
        let programs = LoweredCall::new(call, &nodes).programs;
        for stage in 0..programs[0].stages.len() {
            let mut written = BTreeSet::new();
            let mut read = BTreeSet::new();
            for (program, position) in programs.iter().zip(0..) {
                for fold in &program.stages[stage].folds {
                    for operand in &fold.operands {
                        if let Operand::Local { slot } | Operand::FromPeer { slot, .. } = *operand {
                            read.insert((position, slot));
                        }
                    }
                    for target in &fold.targets {
                        match *target {
                            Target::Local { slot } => written.insert((position, slot)),
                            Target::ToPeer { peer, slot, .. } => written.insert((peer, slot)),
                            Target::Output { .. } | Target::Staging { .. } => continue,
                        };
                    }
                }
            }
            assert_eq!(read, written, "seed {seed}");
        }
    }
}

#[test]
fn a_ring_needs_three_slots_and_one_kernel_for_each_hop_across_the_network() {
    let schedule = sample::proved(sample::ring(16, 100));
    let call = Call::apart(&schedule);
    let in_place = Aliasing::in_place(Kind::AllReduce, 0);
    let one_node = lower(&call, &[0; 16]);
    assert_eq!(one_node.scratch(0, in_place).slots, 3);
    assert_eq!(one_node.program(0, in_place).stages.len(), 1);
    let nodes: Vec<usize> = (0..16).map(|position| position / 8).collect();
    assert_eq!(
        lower(&call, &nodes).program(0, in_place).stages.len(),
        1 + 30
    );
}

#[test]
fn each_dropped_wait_of_a_ring_is_a_race() {
    let schedule = sample::proved(sample::ring(5, 1));
    let right = LoweredCall::new(Call::apart(&schedule), &[0; 5]);
    let mut dropped = 0;
    for (index, fold) in right.programs[0].stages[0].folds.iter().enumerate() {
        for wait in 0..fold.waits.len() {
            let mut broken = right.clone();
            broken.programs[0].stages[0].folds[index].waits.remove(wait);
            let outcome = check(&[&broken], &mut Rng::with_seed(dropped));
            assert_eq!(outcome, Err(Fault::Race), "{fold}");
            dropped += 1;
        }
    }
    assert_eq!(
        dropped,
        8 + 5,
        "eight values arrive, and five slots are reused"
    );
}

#[test]
fn dropped_signals_are_a_deadlock() {
    let schedule = sample::proved(sample::ring(3, 1));
    let mut broken = LoweredCall::new(Call::apart(&schedule), &[0; 3]);
    for fold in &mut broken.programs[1].stages[0].folds {
        fold.signals.clear();
    }
    assert_eq!(
        check(&[&broken], &mut Rng::with_seed(1)),
        Err(Fault::Deadlock)
    );
}

#[test]
fn a_pass_that_does_not_wait_for_its_peers_is_caught_with_slots_and_with_cells() {
    let rng = &mut Rng::with_seed(1);
    let schedule = direct_broadcast(2, 1);
    let mut call = LoweredCall::new(Call::apart(&schedule), &[0; 2]);
    assert_eq!(check(&[&call; 3], rng), Ok(()));
    for program in &mut call.programs {
        program.peers.clear();
    }
    assert_eq!(check(&[&call; 3], rng), Err(Fault::Race));
    // A reader whose cell is overwritten too early waits for ever for the flag of its own pass.
    call.uses_cells = true;
    let outcome = check(&[&call; 3], rng);
    assert!(
        matches!(outcome, Err(Fault::Race | Fault::Deadlock)),
        "{outcome:?}"
    );
}

#[test]
fn a_cell_that_is_used_twice_in_a_pass_is_caught() {
    let schedule = direct_broadcast(2, 2);
    let mut broken = LoweredCall::new(Call::apart(&schedule), &[0; 2]);
    broken.uses_cells = true;
    for program in &mut broken.programs {
        for fold in &mut program.stages[0].folds {
            if let Operand::FromPeer { cell, .. } = &mut fold.operands[0] {
                *cell = 0;
            }
            if let Target::ToPeer { cell, .. } = &mut fold.targets[0] {
                *cell = 0;
            }
        }
    }
    for seed in 0..20 {
        let outcome = check(&[&broken], &mut Rng::with_seed(seed));
        assert!(
            matches!(outcome, Err(Fault::Race | Fault::WrongValue)),
            "{outcome:?}"
        );
    }
}

#[test]
fn faults_in_the_messages_are_caught() {
    let schedule = sample::proved(sample::exchange(2));
    let right = LoweredCall::new(Call::apart(&schedule), &[0, 1]);
    let with_fault = |plant: fn(&mut [Program])| {
        let mut broken = right.clone();
        plant(&mut broken.programs);
        check(&[&broken], &mut Rng::with_seed(1))
    };
    assert_eq!(with_fault(|_| {}), Ok(()));

    let no_send = with_fault(|programs| programs[0].stages[0].sends.clear());
    assert_eq!(no_send, Err(Fault::Deadlock));

    let other_length = with_fault(|programs| programs[0].stages[0].receives[0].chunks.end += 1);
    assert_eq!(other_length, Err(Fault::UnmatchedMessage));

    let receive_over_send = with_fault(|programs| {
        let buffer = programs[0].stages[0].sends[0].buffer;
        programs[0].stages[0].receives[0].buffer = buffer;
        programs[1].stages[0].sends[0].receivers_buffer = buffer;
    });
    assert_eq!(receive_over_send, Err(Fault::Race));

    let cut_too_late = with_fault(|programs| {
        let reader = programs[0].stages[1].folds.remove(0);
        programs[0].stages[0].folds.push(reader);
    });
    assert_eq!(cut_too_late, Err(Fault::Race));
}

#[test]
fn a_call_in_place_gives_wrong_values_without_its_spills() {
    let mut caught = 0;
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let schedule = random_schedule(seed, rng);
        let in_place = Call::random(&schedule, rng);
        let nodes = random_hosts(in_place.size(), rng);
        let mut apart = in_place.clone();
        apart.aliasing.fill(Aliasing::Apart);
        let mut broken = LoweredCall::new(apart, &nodes);
        broken.call = in_place;
        if let Err(fault) = check(&[&broken], rng) {
            assert_eq!(fault, Fault::WrongValue, "seed {seed}");
            caught += 1;
        }
    }
    assert!(caught > 20, "only {caught} schedules needed a spill");
}

#[test]
fn programs_print_for_people() {
    let schedule = sample::proved(sample::ring(3, 2));
    let call = Call::apart(&schedule);
    let within_a_node = lower(&call, &[0; 3]).program(0, Aliasing::Apart);
    let across_nodes = lower(&call, &[0, 0, 1]).program(1, Aliasing::Apart);
    insta::assert_snapshot!(format!("{within_a_node}\n{across_nodes}"));
}

/// If these bytes change, the version must change too, and so must the decoder in C++.
#[test]
fn version_2_has_these_bytes() {
    // A number of chunks over 127 takes two bytes.
    let mut step = Step::default();
    for rank in 0..3 {
        let inputs = (0..3).map(|source| Rank(source).at(Buffer::IN));
        step.push(&[Run::new(0, 300)], Rank(rank).at(Buffer::OUT), inputs);
    }
    let schedule = sample::proved(sample::over_all_ranks(Kind::AllReduce, 3, 300, vec![step]));
    let program = lower(&Call::apart(&schedule), &[0, 0, 1]).program(0, Aliasing::Apart);

    let chunks: &[u8] = &[0, 0xac, 0x02];
    #[rustfmt::skip]
    let expected: &[&[u8]] = &[
        &[2],                                 // the version
        &[1, 1],                              // one peer
        &[2],                                 // two stages
        &[1, 0], chunks,                      // one fold, in step 0
        &[0],                                 //   no wait
        &[1, 0, 0],                           //   from the input
        &[0, 0],                              //   no partial sum
        &[1, 3, 0],                           //   to a staging buffer
        &[0],                                 //   no signal
        &[1, 2, 0], chunks, &[0, 1],          // one send
        &[1, 2, 1], chunks, &[0],             // one receive
        &[2, 0], chunks,                      // two folds, of which the first forwards the input
        &[0],                                 //   no wait
        &[1, 0, 0],                           //   from the input
        &[0, 0],                              //   no partial sum
        &[1, 2, 1, 0, 0],                     //   to a peer
        &[1, 1],                              //   one signal
        &[1], chunks,                         // the second, in step 1
        &[1, 1, 0],                           //   one wait
        &[3, 0, 0, 2, 1, 0, 0, 3, 1],         //   from the input, a peer and a staging buffer
        &[0, 0],                              //   no partial sum
        &[1, 0, 0],                           //   to the output
        &[0],                                 //   no signal
        &[0, 0],                              // no send and no receive
    ];
    assert_eq!(ENCODING_VERSION, 2);
    assert_eq!(program.encode(), expected.concat(), "{program}");
}

/// `nodes` has the node of each position.
fn lower(call: &Call, nodes: &[usize]) -> Lowering {
    Lowering::new(call.graph(), |a, b| nodes[a as usize] == nodes[b as usize])
}

#[derive(Clone)]
struct LoweredCall<'a> {
    call: Call<'a>,
    pieces: Vec<Range<u64>>,
    programs: Vec<Program>,
    /// Under ll and ll128, a call uses cells in place of its peers' slots, and skips waits and signals.
    uses_cells: bool,
}

impl<'a> LoweredCall<'a> {
    fn new(call: Call<'a>, nodes: &[usize]) -> LoweredCall<'a> {
        let lowering = lower(&call, nodes);
        let program = |position| lowering.program(position, call.aliasing[position]);
        LoweredCall {
            pieces: chunks_of_pieces(lowering.graph()),
            programs: (0..call.size()).map(program).collect(),
            uses_cells: false,
            call,
        }
    }
}

/// Each item of `rounds` is one round of that call, in which each kernel makes one pass.
fn check(rounds: &[&LoweredCall], rng: &mut Rng) -> Result<(), Fault> {
    let mut job = Job::default();
    for (round, lowered) in rounds.iter().enumerate() {
        lowered
            .call
            .add_expectations(&mut job, round, &lowered.pieces);
    }
    for position in 0..rounds[0].programs.len() {
        // Bands share the memory, so a pass waits for the peers of every band.
        let mut peers = BTreeSet::new();
        for lowered in rounds {
            peers.extend(&lowered.programs[position].peers);
        }
        let mut actions = vec![];
        let mut pass = 0;
        for (round, lowered) in rounds.iter().enumerate() {
            for stage in &lowered.programs[position].stages {
                let mut lane = Lane {
                    lowered,
                    position,
                    round,
                    pass,
                    actions: &mut actions,
                };
                lane.run_pass(stage, &peers);
                lane.exchange_messages(stage);
                pass += 1;
            }
        }
        job.actions_by_rank.push(actions);
    }
    checker::check(&job, rng)
}

/// Records the actions that one lane of the CUDA kernel takes for one rank in one pass.
struct Lane<'a> {
    lowered: &'a LoweredCall<'a>,
    position: usize,
    round: usize,
    pass: usize,
    actions: &'a mut Vec<Action>,
}

impl Lane<'_> {
    fn run_pass(&mut self, stage: &Stage, peers: &BTreeSet<u32>) {
        if let Some(earlier) = self.pass.checked_sub(2) {
            for &peer in peers {
                self.wait(peer, Tick::end_of(earlier));
            }
        }
        for fold in &stage.folds {
            self.run_fold(fold);
        }
        for &peer in peers {
            self.signal(peer, Tick::end_of(self.pass));
        }
    }

    fn run_fold(&mut self, fold: &Fold) {
        let pass = self.pass;
        if !self.lowered.uses_cells {
            for wait in &fold.waits {
                let step = wait.step;
                self.wait(wait.peer, Tick { pass, step });
            }
        }
        let operands = fold.operands.iter().map(|operand| match *operand {
            Operand::Input { block } => self.in_buffer(Buffer::IN, block, fold),
            Operand::Local { slot } => self.slot(self.position, slot),
            Operand::FromPeer { slot, cell, .. } => self.slot_or_cell(self.position, slot, cell),
            Operand::Staging { buffer } => staging(self.position, buffer),
        });
        let targets = fold.targets.iter().map(|target| match *target {
            Target::Output { block } => self.in_buffer(Buffer::OUT, block, fold),
            Target::Local { slot } => self.slot(self.position, slot),
            Target::ToPeer { peer, slot, cell } => self.slot_or_cell(peer as usize, slot, cell),
            Target::Staging { buffer } => staging(self.position, buffer),
        });
        let action = Action::Fold {
            pass,
            operands: operands.collect(),
            targets: targets.collect(),
        };
        self.actions.push(action);
        if !self.lowered.uses_cells {
            for &peer in &fold.signals {
                let step = fold.step;
                self.signal(peer, Tick { pass, step });
            }
        }
    }

    fn exchange_messages(&mut self, stage: &Stage) {
        for send in &stage.sends {
            let peer = send.receiver as usize;
            self.actions.push(Action::Send {
                peer,
                from: staging(self.position, send.buffer),
                envelope: Envelope {
                    chunks: send.chunks.clone(),
                    into: staging(peer, send.receivers_buffer),
                },
            });
        }
        for receive in &stage.receives {
            self.actions.push(Action::Receive {
                peer: receive.sender as usize,
                envelope: Envelope {
                    chunks: receive.chunks.clone(),
                    into: staging(self.position, receive.buffer),
                },
            });
        }
        self.actions.push(Action::FinishSends);
    }

    fn wait(&mut self, peer: u32, tick: Tick) {
        let peer = peer as usize;
        self.actions.push(Action::Wait { peer, tick });
    }

    fn signal(&mut self, peer: u32, tick: Tick) {
        let peer = peer as usize;
        self.actions.push(Action::Signal { peer, tick });
    }

    fn in_buffer(&self, buffer: Buffer, block: u32, fold: &Fold) -> Location {
        let chunks = fold.chunks.start.into()..fold.chunks.end.into();
        let call = &self.lowered.call;
        call.locate(self.position, self.round, buffer, block, chunks)
    }

    fn slot(&self, owner: usize, slot: u32) -> Location {
        let half = self.pass % 2;
        Location::Slot { owner, half, slot }
    }

    fn slot_or_cell(&self, owner: usize, slot: u32, cell: u32) -> Location {
        if !self.lowered.uses_cells {
            return self.slot(owner, slot);
        }
        let half = self.pass % 2;
        Location::Cell { owner, half, cell }
    }
}

fn staging(owner: usize, buffer: u32) -> Location {
    Location::Staging { owner, buffer }
}
