//! A rank's share of the graph says of that rank what the whole graph says.

use fastrand::Rng;
use kanga_ir::{Buffer, Content, Kind, Rank, Run, Step};
use kanga_lower::{
    Aliasing, MAX_OPERANDS, TooLarge,
    dataflow::{Dataflow, Survey, Value, ValueId, graphs_of_bands},
    pull::Lowering,
    sample,
};

use crate::calls::{Call, random_schedule, renumbered_schedule};

#[test]
fn a_share_has_the_values_edges_and_slots_of_the_whole_graph() {
    for seed in 0..1200 {
        let rng = &mut Rng::with_seed(seed);
        let schedule = random_schedule(seed, rng);
        let call = Call::random(&schedule, rng);
        compare_with_whole(&call, schedule.collectives[0].kind, 0..call.size());
    }
}

#[test]
fn renumbered_chunks_give_the_same_share() {
    for kind in [Kind::AllGather, Kind::ReduceScatter, Kind::AllReduce] {
        for width in [1, 3] {
            let schedule = renumbered_schedule(kind, width);
            let call = Call::apart(&schedule);
            let spare_slots = compare_with_whole(&call, kind, (0..call.size()).step_by(53));
            assert_eq!(spare_slots, 0, "{kind}");
        }
    }
}

#[test]
fn the_survey_gives_a_ring_no_more_slots_than_it_needs() {
    let schedule = sample::proved(sample::ring(16, 1000));
    assert_eq!(Call::apart(&schedule).survey(3).most_slots(), 2);
}

#[test]
fn a_rank_is_lowered_where_its_group_is_too_large() {
    let schedule = sample::proved(sample::nested_meshes(Kind::AllGather, 9, 4, 1));
    let whole = graphs_of_bands(&schedule, 0, 0);
    assert!(matches!(whole.err(), Some(TooLarge::Operands(_))));

    let lowering = Lowering::of_share(Call::apart(&schedule).survey(77).share(77));
    let folds = lowering.program(77, Aliasing::Apart).folds;
    let mut blocks: Vec<u32> = folds.iter().filter_map(|fold| fold.output).collect();
    blocks.sort_unstable();
    assert!(blocks.into_iter().eq(0..9 * 9 * 9 * 9));
}

#[test]
fn every_rank_refuses_if_the_share_of_one_is_too_large() {
    const RANKS: u32 = 32;
    const CHUNKS: u64 = MAX_OPERANDS / 30;
    // One strided instruction makes every chunk a piece, and all ranks read them from the root.
    let root = Rank(0).at(Buffer::IN);
    let mut step = Step::default();
    step.push(
        &[Run::strided(0, 1, 2, CHUNKS / 2)],
        Rank(0).at(Buffer::temp(0)),
        [root],
    );
    for rank in (0..RANKS).map(Rank) {
        step.push(&[Run::new(0, CHUNKS)], rank.at(Buffer::OUT), [root]);
    }
    let broadcast = sample::over_all_ranks(Kind::Broadcast, RANKS, CHUNKS, vec![step]);
    let schedule = sample::proved(broadcast);
    let message = Survey::new(&schedule, 0, 0, 0, &[5])
        .err()
        .unwrap()
        .to_string();
    let figures = "position 0 and its readers would have 32,500,000 operands";
    assert!(message.contains(figures), "{message}");
}

/// Returns how many more slots the survey asks for than the busiest rank needs.
fn compare_with_whole(call: &Call, kind: Kind, positions: impl Iterator<Item = usize>) -> u64 {
    let whole = Lowering::new(call.graph());
    let graph = whole.graph();
    let in_place = |position| Aliasing::in_place(kind, position);
    let slots = (0..call.size()).map(|position| whole.slots(position, in_place(position)));
    let most_slots = u64::from(slots.max().unwrap());
    let is_partial_sum = |id| graph[id].content == Content::PartialSum;

    let surveyed_slots = call.survey(0).most_slots();
    assert!(surveyed_slots >= most_slots);
    for position in positions {
        let survey = call.survey(position);
        assert_eq!(survey.most_slots(), surveyed_slots);
        assert_eq!(
            survey.has_partial_sums(),
            graph.values().any(is_partial_sum)
        );

        let share = survey.share(position);
        assert_eq!(share.graph.pieces(), graph.pieces());
        assert_eq!(describe(&share.graph, position), describe(graph, position));
        let alone = Lowering::of_share(share);
        let slots = |lowering: &Lowering| lowering.slots(position, Aliasing::Apart);
        assert_eq!(slots(&alone), slots(&whole));
        assert!(u64::from(alone.slots(position, in_place(position))) <= surveyed_slots);
    }
    surveyed_slots - most_slots
}

/// Describes each value of a rank with its operands and readers, in a form that has no ids.
fn describe(graph: &Dataflow, position: usize) -> Vec<String> {
    let with_first_read = |&id: &ValueId| -> (Value, Option<u32>) {
        if graph[id].is_input() {
            (graph[id], graph.first_remote_read(id))
        } else {
            (graph[id], None)
        }
    };
    let mut descriptions = vec![];
    for &id in graph.values_of(position) {
        let operands: Vec<_> = graph.operands(id).iter().map(with_first_read).collect();
        let readers: Vec<_> = graph.readers(id).iter().map(with_first_read).collect();
        descriptions.push(format!("{:?} {operands:?} {readers:?}", graph[id]));
    }
    descriptions.sort_unstable();
    descriptions
}
