//! Small schedules whose programs can be worked out by hand.

use kanga_ir::{
    Band, Buffer, Collective, Kind, Order, Protocol, Proved, Rank, Run, Schedule, Step, prove,
};

/// Returns an all-reduce in which each rank folds everyone's input in one step.
pub fn exchange(size: u32) -> Collective {
    let mut step = Step::default();
    for rank in 0..size {
        let inputs = (0..size).map(|source| Rank(source).at(Buffer::IN));
        step.push(&[Run::new(0, 1)], Rank(rank).at(Buffer::OUT), inputs);
    }
    over_all_ranks(Kind::AllReduce, size, 1, vec![step])
}

/// Returns an all-reduce of two or more ranks in the tree order. Each rank copies everyone's input
/// and then adds the copies pairwise.
pub fn pairwise_exchange(size: u32) -> Collective {
    let chunks = [Run::new(0, 1)];
    let held = |rank: u32, first_member: u32| Rank(rank).at(Buffer::temp(first_member));
    let mut copies = Step::default();
    for rank in 0..size {
        for source in 0..size {
            copies.push(&chunks, held(rank, source), [Rank(source).at(Buffer::IN)]);
        }
    }
    let mut steps = vec![copies];
    for level in 0..size.next_power_of_two().ilog2() {
        let span = 1 << level;
        let mut step = Step::default();
        for rank in 0..size {
            for left in (0..size - span).step_by(2 * span as usize) {
                let to = if 2 * span >= size {
                    Rank(rank).at(Buffer::OUT)
                } else {
                    held(rank, left)
                };
                step.push(&chunks, to, [held(rank, left), held(rank, left + span)]);
            }
        }
        steps.push(step);
    }
    Collective {
        order: Order::Tree,
        ..over_all_ranks(Kind::AllReduce, size, 1, steps)
    }
}

/// Returns a ring all-reduce of two or more ranks, in which each rank's share is `width` chunks.
pub fn ring(size: u32, width: u64) -> Collective {
    let mut steps = vec![];
    for number in 1..=2 * (size - 1) {
        let mut step = Step::default();
        for rank in 0..size {
            let share = (rank + 2 * size - 1 - number) % size;
            let chunks = Run::new(u64::from(share) * width, width);
            let previous = Rank((rank + size - 1) % size);
            let mut sources = vec![previous.at(if number == 1 { Buffer::IN } else { Buffer::OUT })];
            // The first half of the steps is a reduce-scatter, and the second an all-gather.
            if number < size {
                sources.push(Rank(rank).at(Buffer::IN));
            }
            step.push(&[chunks], Rank(rank).at(Buffer::OUT), sources);
        }
        steps.push(step);
    }
    over_all_ranks(Kind::AllReduce, size, u64::from(size) * width, steps)
}

/// Returns a collective of one group and one band.
pub fn over_all_ranks(kind: Kind, size: u32, chunks: u64, steps: Vec<Step>) -> Collective {
    let group = (0..size).map(Rank).collect();
    let mut collective = Collective::new("plain", kind, vec![group]);
    collective.bands.push(Band {
        max_bytes: None,
        algorithm: "plain".into(),
        protocol: Protocol::Simple,
        chunks,
        steps,
    });
    collective
}

/// Returns a schedule of just this collective.
///
/// # Panics
/// If the collective is wrong.
pub fn proved(collective: Collective) -> Proved {
    let ranks: usize = collective.groups.iter().map(Vec::len).sum();
    let schedule = Schedule {
        ranks: ranks as u32,
        topology: None,
        collectives: vec![collective],
    };
    prove(schedule).unwrap_or_else(|fault| panic!("{fault}"))
}
