//! Tests the proof under other chunk numbers against the proof of the band as it is written.

use std::mem::discriminant;

use fastrand::Rng;
use itertools::Itertools;

use super::{
    Problem,
    band::{BandProof, Verdict},
    context::Context,
    outputs::Agreement,
    prove_within,
};
use crate::{
    Band, Buffer, ChunkSet, Collective, Kind, Place, Protocol, Rank, Run, Schedule, Step, limits,
    numbering::Numbering,
};

#[test]
fn other_numbers_give_the_same_verdict() {
    let mut rng = Rng::with_seed(1);
    let mut accepted = 0;
    let mut refused = 0;
    let mut same_messages = 0;
    for _ in 0..4000 {
        let mut draft = Draft::random(&mut rng);
        for _ in 0..rng.usize(0..3) {
            draft.mutate(&mut rng);
        }
        let collective = draft.build();
        let band = &collective.bands[0];
        let Some(renumbered) = Numbering::renumbered(&collective, band, u64::MAX) else {
            continue;
        };
        let expected = verdict(&collective, &Numbering::as_written(band));
        match (expected, verdict(&collective, &renumbered)) {
            (Ok(_), Ok(_)) => accepted += 1,
            (Err(expected), Err(found)) => {
                refused += 1;
                if found == expected {
                    same_messages += 1;
                } else {
                    check_is_a_fault_of_its_chunk(&draft, &found.problem);
                }
            }
            (expected, found) => panic!("expected {expected:?}, but found {found:?}"),
        }
    }
    assert!(accepted > 1000, "only {accepted} were accepted");
    assert!(refused > 1000, "only {refused} were refused");
    assert!(
        10 * same_messages > 9 * refused,
        "{same_messages} of {refused}"
    );
}

/// The named chunk must still be at fault when the instructions on all other chunks are right.
fn check_is_a_fault_of_its_chunk(draft: &Draft, problem: &Problem) {
    let chunk = match *problem {
        Problem::Unwritten { chunk, .. }
        | Problem::WrittenTwice { chunk, .. }
        | Problem::NoPlace { chunk, .. }
        | Problem::Doubled { chunk, .. }
        | Problem::Missing { chunk, .. } => chunk,
        Problem::Disagree(disagreement) => disagreement.chunk,
        _ => panic!("this does not depend on the numbers: {problem}"),
    };
    let collective = draft.with_mutations_only_at(chunk).build();
    let as_written = Numbering::as_written(&collective.bands[0]);
    let alone = verdict(&collective, &as_written).unwrap_err();
    assert_eq!(discriminant(&*alone.problem), discriminant(problem));
}

#[test]
fn a_band_that_is_renumbered_gets_the_message_of_the_band_as_written() {
    let mut rng = Rng::with_seed(2);
    let mut refused = 0;
    for kind in [Kind::AllGather, Kind::ReduceScatter] {
        let original = Draft::by_digits(kind, &[4, 8, 8], 2);
        for _ in 0..10 {
            let mut draft = original.clone();
            draft.mutate(&mut rng);
            let collective = draft.build();
            let band = &collective.bands[0];
            let expected = verdict(&collective, &Numbering::as_written(band));
            let found = prove_within(schedule(collective), limits::SOURCES, &mut |_| {});
            assert_eq!(found.as_ref().err(), expected.as_ref().err());
            refused += usize::from(found.is_err());
        }
        let collective = original.build();
        let chosen = Numbering::choose(&collective, &collective.bands[0], u64::MAX);
        assert!(!chosen.is_as_written());
    }
    assert!(refused > 10, "only {refused} were refused");
}

#[test]
fn nested_sets_cost_one_read_for_each_source() {
    for kind in [Kind::AllGather, Kind::ReduceScatter] {
        let collective = Draft::by_digits(kind, &[8, 8, 4, 4], 3).build();
        let band = &collective.bands[0];
        let sources = band.source_count();
        assert_eq!(
            Numbering::choose(&collective, band, u64::MAX).reads(),
            sources
        );

        let max_sources = 3 * sources;
        assert!(Numbering::as_written(band).reads() > limits::RANGES_PER_SOURCE * max_sources);
        prove_within(schedule(collective), max_sources, &mut |_| {}).unwrap();
    }
}

#[test]
fn cyclic_windows_on_rails_stay_a_few_ranges_each() {
    const NODES: u64 = 100;
    const RAILS: u64 = 4;
    let mut draft = Draft::by_digits(Kind::AllGather, &[RAILS * NODES], 1);
    let mut step = vec![];
    for length in [NODES, 36, 32, 16, 8] {
        for (rail, first) in (0..RAILS).cartesian_product(0..NODES) {
            let nodes = (first..first + length).map(|node| node % NODES);
            let blocks = nodes.map(|node| ChunkSet::range(node * RAILS + rail, 1));
            step.push(Drafted {
                chunks: ChunkSet::union(&blocks.collect_vec()).to_vec(),
                to: Rank(0).at(Buffer::OUT),
                from: vec![Rank(1).at(Buffer::OUT)],
            });
        }
    }
    draft.steps = vec![step];
    let collective = draft.build();
    let band = &collective.bands[0];
    let renumbered = Numbering::renumbered(&collective, band, u64::MAX).unwrap();
    assert!(renumbered.reads() < 2 * band.source_count());
}

fn verdict(collective: &Collective, numbering: &Numbering) -> Verdict {
    let ranks = collective.groups.iter().flatten().count() as u32;
    let mut context = Context::new(ranks, None, u64::MAX);
    context.members.add(collective).unwrap();
    let proof = BandProof {
        collective,
        band: &collective.bands[0],
        agreement: Agreement::Required,
    };
    proof.run_under(numbering, &mut context, &mut |_| {})
}

fn schedule(collective: Collective) -> Schedule {
    Schedule {
        ranks: collective.groups.iter().flatten().count() as u32,
        topology: None,
        collectives: vec![collective],
    }
}

#[derive(Clone)]
struct Drafted {
    chunks: Vec<Run>,
    to: Place,
    from: Vec<Place>,
}

/// A band that can be edited.
#[derive(Clone)]
struct Draft {
    kind: Kind,
    groups: Vec<Vec<Rank>>,
    chunks: u64,
    steps: Vec<Vec<Drafted>>,
    /// The steps as they were before any mutation.
    right_steps: Vec<Vec<Drafted>>,
}

impl Draft {
    /// Makes a right band for one or two groups, which may differ in size.
    fn random(rng: &mut Rng) -> Draft {
        let kind = [Kind::AllGather, Kind::ReduceScatter, Kind::AllReduce][rng.usize(0..3)];
        let slices = rng.u64(1..4);
        let mut draft = Draft::empty(kind, slices);
        let group_count = if kind == Kind::AllReduce {
            1
        } else {
            rng.usize(1..3)
        };
        for _ in 0..group_count {
            let extents = (0..rng.usize(1..4)).map(|_| rng.u64(2..4)).collect_vec();
            draft.add_group(&extents, slices);
        }
        draft
    }

    fn by_digits(kind: Kind, extents: &[u64], slices: u64) -> Draft {
        let mut draft = Draft::empty(kind, slices);
        draft.add_group(extents, slices);
        draft
    }

    fn empty(kind: Kind, chunks: u64) -> Draft {
        Draft {
            kind,
            groups: vec![],
            chunks,
            steps: vec![],
            right_steps: vec![],
        }
    }

    /// Adds a group whose positions are numbers with these digits, and a mesh along each digit.
    fn add_group(&mut self, extents: &[u64], slices: u64) {
        let size: u64 = extents.iter().product();
        let first_rank = self.groups.iter().flatten().count() as u64;
        let rank = |position: u64| Rank((first_rank + position) as u32);
        self.groups.push((0..size).map(rank).collect());
        if self.kind == Kind::AllReduce {
            self.chunks = size * slices;
        }
        let levels = extents.len();
        self.steps
            .resize(self.steps.len().max(2 * levels + 1), vec![]);

        for (position, slice) in (0..size).cartesian_product(0..slices) {
            // This is a slice of every block whose low digits are those of `owner`.
            let blocks = |owner: u64, modulus: u64| {
                let start = owner % modulus * slices + slice;
                vec![Run::strided(start, 1, modulus * slices, size / modulus)]
            };
            let own = rank(position);
            let mut buffer = Buffer::IN;
            let mut unit = 1;
            for (level, &extent) in extents.iter().enumerate() {
                let first_peer = position - position / unit % extent * unit;
                let peers = (0..extent).map(move |digit| first_peer + digit * unit);
                unit *= extent;
                if self.kind.reduces() {
                    self.steps[level].push(Drafted {
                        chunks: blocks(position, unit),
                        to: own.at(Buffer::temp(0)),
                        from: peers.clone().map(|peer| rank(peer).at(buffer)).collect(),
                    });
                    buffer = Buffer::temp(0);
                }
                if self.kind != Kind::ReduceScatter {
                    for peer in peers.filter(|&peer| peer != position) {
                        self.steps[2 * levels - level].push(Drafted {
                            chunks: blocks(peer, unit),
                            to: own.at(Buffer::OUT),
                            from: vec![rank(peer).at(Buffer::OUT)],
                        });
                    }
                }
            }
            self.steps[levels].push(Drafted {
                chunks: blocks(position, size),
                to: own.at(Buffer::OUT),
                from: vec![own.at(buffer)],
            });
        }
        self.right_steps = self.steps.clone();
    }

    /// Changes the chunks, a place or the step of one instruction.
    fn mutate(&mut self, rng: &mut Rng) {
        let step = rng.usize(0..self.steps.len());
        if self.steps[step].is_empty() {
            return self.mutate(rng);
        }
        let index = rng.usize(0..self.steps[step].len());
        let mut instruction = self.steps[step].remove(index);
        let other_step = rng.usize(0..self.steps.len());
        let run = instruction.chunks[0];
        let some_chunk = run.start + rng.u64(0..run.repeats) * run.stride;
        match rng.u32(0..9) {
            0 => return,
            1 => return self.steps[other_step].push(instruction),
            2 => self.steps[other_step].push(instruction.clone()),
            3 => instruction.chunks[0].start = run.start.saturating_sub(1),
            4 => instruction.chunks[0].repeats = run.repeats.div_ceil(2),
            5 => instruction.chunks.push(Run::new(some_chunk, 1)),
            6 => instruction.from[0].buffer = Buffer::IN,
            7 => instruction.from.reverse(),
            _ => instruction.from[0] = instruction.from[instruction.from.len() - 1],
        }
        self.steps[step].insert(index, instruction);
    }

    fn with_mutations_only_at(&self, chunk: u64) -> Draft {
        let mut steps = vec![vec![]; self.steps.len()];
        for (drafted, is_mutated) in [(&self.steps, true), (&self.right_steps, false)] {
            for (step, instructions) in steps.iter_mut().zip(drafted) {
                for instruction in instructions {
                    let all = instruction.chunks.iter().flat_map(|run| run.chunks());
                    let kept = all.filter(|&other| (other == chunk) == is_mutated);
                    let chunks = kept.map(|chunk| Run::new(chunk, 1)).collect_vec();
                    if !chunks.is_empty() {
                        step.push(Drafted {
                            chunks,
                            ..instruction.clone()
                        });
                    }
                }
            }
        }
        Draft {
            steps,
            ..self.clone()
        }
    }

    fn build(&self) -> Collective {
        let mut steps = vec![];
        for instructions in &self.steps {
            let mut step = Step::default();
            for Drafted { chunks, to, from } in instructions {
                step.push(chunks, *to, from.iter().copied());
            }
            steps.push(step);
        }
        let mut collective = Collective::new("c", self.kind, self.groups.clone());
        collective.bands.push(Band {
            max_bytes: None,
            algorithm: "digits".into(),
            protocol: Protocol::Simple,
            chunks: self.chunks,
            steps,
        });
        collective
    }
}
