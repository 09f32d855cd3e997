//! The graph says what the schedule says, and nothing more.

use std::collections::HashMap;

use fastrand::Rng;
use kanga_ir::{Band, Buffer, Collective, Content, Kind, Rank, Run, Step, units::Bytes};
use kanga_lower::{
    MAX_OPERANDS, TooLarge,
    dataflow::{
        Dataflow, Role, Value, ValueId, fuse_pairwise_sums, graphs_of_bands, graphs_of_groups,
    },
    sample,
};

use crate::{
    calls::{Call, evaluate, input_symbol, random_schedule},
    checker::{Symbol, fold_symbols},
};

#[test]
fn every_chunk_of_every_group_gets_the_expression_that_the_schedule_gives_it() {
    for seed in 0..400 {
        let schedule = random_schedule(seed, &mut Rng::with_seed(seed));
        let collective = &schedule.collectives[0];
        for (index, band) in collective.bands.iter().enumerate() {
            let graphs: Vec<Dataflow> = graphs_of_groups(&schedule, 0, index).unwrap().collect();
            assert_eq!(graphs.len(), collective.groups.len());
            for (graph, group) in graphs.iter().zip(&collective.groups) {
                assert_eq!(
                    outputs_of_graph(graph, collective, group),
                    outputs_of_schedule(band, collective, group),
                    "seed {seed}"
                );
            }
        }
    }
}

/// The symbol of each chunk of the output, by position and by chunk of the buffer.
type Outputs = HashMap<(usize, u64), Symbol>;

fn outputs_of_schedule(band: &Band, collective: &Collective, group: &[Rank]) -> Outputs {
    let mut outputs = Outputs::new();
    for (position, rank) in group.iter().enumerate() {
        let blocks = collective.output_blocks(group.len(), position);
        for (chunk, index) in blocks.chunks(band.chunks).chunks().zip(0..) {
            let symbol = evaluate(&band.steps, rank.at(Buffer::OUT), chunk, 0);
            outputs.insert((position, index), symbol);
        }
    }
    outputs
}

fn outputs_of_graph(graph: &Dataflow, collective: &Collective, group: &[Rank]) -> Outputs {
    let chunks_per_block = graph.pieces().chunks_per_block();
    let mut symbols: HashMap<(ValueId, u64), Symbol> = HashMap::new();
    let mut outputs = Outputs::new();
    for id in graph.values() {
        let position = graph[id].owner as usize;
        for chunk in graph.chunks(id) {
            let symbol = if let Role::Input { block } = graph[id].role {
                let blocks = collective.input_blocks(group.len(), position);
                let block = blocks.iter().nth(block as usize).unwrap();
                input_symbol(group[position], block * chunks_per_block + chunk, 0)
            } else {
                let operands = graph.operands(id).iter();
                let operands = operands.map(|&operand| symbols[&(operand, chunk)]);
                fold_symbols(&operands.collect::<Vec<_>>())
            };
            symbols.insert((id, chunk), symbol);
            if let Some(block) = graph[id].output_block() {
                let index = u64::from(block) * chunks_per_block + chunk;
                outputs.insert((position, index), symbol);
            }
        }
    }
    outputs
}

#[test]
fn readers_mirror_operands_and_come_in_later_steps() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let schedule = random_schedule(seed, rng);
        let graph = Call::random(&schedule, rng).graph();
        for id in graph.values() {
            let reads_it = |&other: &ValueId| graph.operands(other).contains(&id);
            let readers: Vec<ValueId> = graph.values().filter(reads_it).collect();
            assert_eq!(graph.readers(id), readers, "seed {seed}");
            assert!(readers.is_sorted_by_key(|&reader| graph[reader].step));
            assert!(
                readers
                    .iter()
                    .all(|&reader| graph[reader].step > graph[id].step)
            );
            assert!(graph.values_of(graph[id].owner as usize).contains(&id));
        }
    }
}

#[test]
fn a_dead_write_leaves_no_trace() {
    let describe = |collective: Collective| -> Vec<(Value, usize)> {
        let graph = Call::apart(&sample::proved(collective)).graph();
        let values = graph.values();
        values
            .map(|id| (graph[id], graph.readers(id).len()))
            .collect()
    };
    let mut dead_write = Step::default();
    let unread = Rank(0).at(Buffer::temp(0));
    dead_write.push(&[Run::new(0, 1)], unread, [Rank(1).at(Buffer::OUT)]);
    let mut littered = sample::exchange(2);
    littered.bands[0].steps.push(dead_write);
    assert_eq!(describe(littered), describe(sample::exchange(2)));
}

#[test]
fn a_schedule_too_large_to_run_names_the_limit() {
    const RANKS: u32 = 1001;
    const CHUNKS: u64 = 20_000;
    // One strided instruction makes every chunk a piece, so each rank's copy has 20,000 operands.
    let root = Rank(0).at(Buffer::IN);
    let mut step = Step::default();
    let even_chunks = Run::strided(0, 1, 2, CHUNKS / 2);
    step.push(&[even_chunks], Rank(0).at(Buffer::temp(0)), [root]);
    for rank in 0..RANKS {
        step.push(&[Run::new(0, CHUNKS)], Rank(rank).at(Buffer::OUT), [root]);
    }
    let mut collective = sample::over_all_ranks(Kind::Broadcast, RANKS, CHUNKS, vec![step]);
    let mut first_band = collective.bands[0].clone();
    first_band.max_bytes = Some(Bytes(1));
    collective.bands.insert(0, first_band);

    let schedule = sample::proved(collective);
    let error = graphs_of_bands(&schedule, 0, 0).err().unwrap();
    assert!(matches!(error, TooLarge::Operands(count) if count > MAX_OPERANDS));
    let message = error.to_string();
    let figures = "40,060,000 operands or more, and the limit is 30,000,000";
    assert!(message.contains(figures), "{message}");
}

#[test]
fn a_pairwise_sum_at_one_rank_becomes_one_fold() {
    for size in 2..12 {
        let schedule = sample::proved(sample::pairwise_exchange(size));
        let graph = graphs_of_bands(&schedule, 0, 0).unwrap().next().unwrap();
        let graph = fuse_pairwise_sums(graph);
        for id in graph.values().filter(|&id| !graph[id].is_input()) {
            assert_eq!(graph[id].content, Content::Result);
            let owners = graph.operands(id).iter().map(|&input| graph[input].owner);
            assert!(owners.eq(0..size));
        }
    }
}

#[test]
fn a_ring_has_partial_sums_until_its_last_addition() {
    let schedule = sample::proved(sample::ring(4, 1));
    let graph = graphs_of_bands(&schedule, 0, 0).unwrap().next().unwrap();
    for id in graph.values() {
        let expected = match graph[id].step {
            0 => Content::Input,
            1 | 2 => Content::PartialSum,
            _ => Content::Result,
        };
        assert_eq!(graph[id].content, expected);
    }
}
