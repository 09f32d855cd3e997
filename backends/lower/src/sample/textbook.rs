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

/// Returns an all-gather, a reduce-scatter or an all-reduce over a mesh of `extent` ranks on each of
/// so many `levels`. Each rank's share is `width` chunks, and most instructions are strided.
pub fn nested_meshes(kind: Kind, extent: u32, levels: u32, width: u64) -> Collective {
    let size = extent.pow(levels);
    // These are the shares of all ranks that agree with `rank` on so many of the lowest levels.
    let shares = |rank: u32, levels: u32| {
        let apart = extent.pow(levels);
        let start = u64::from(rank % apart) * width;
        [Run::strided(
            start,
            width,
            u64::from(apart) * width,
            (size / apart).into(),
        )]
    };
    let mesh = |rank: u32, level: u32| {
        let apart = extent.pow(level);
        let first = rank - rank / apart % extent * apart;
        (0..extent).map(move |index| Rank(first + index * apart))
    };
    let mut steps = vec![Step::default(); 2 * levels as usize + 1];
    for rank in 0..size {
        let output = Rank(rank).at(Buffer::OUT);
        let mut sums = Buffer::IN;
        for level in 0..levels {
            if kind.reduces() {
                let to = Rank(rank).at(Buffer::temp(0));
                let sources = mesh(rank, level).map(|peer| peer.at(sums));
                steps[level as usize].push(&shares(rank, level + 1), to, sources);
                sums = to.buffer;
            }
            if kind != Kind::ReduceScatter {
                let step = &mut steps[(2 * levels - level) as usize];
                for peer in mesh(rank, level).filter(|peer| peer.0 != rank) {
                    step.push(&shares(peer.0, level + 1), output, [peer.at(Buffer::OUT)]);
                }
            }
        }
        steps[levels as usize].push(&shares(rank, levels), output, [Rank(rank).at(sums)]);
    }
    let blocks = kind.blocks(size as usize);
    over_all_ranks(kind, size, u64::from(size) * width / blocks, steps)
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
