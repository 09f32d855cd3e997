//! Gathers, scatters and all-gathers of unequal inputs, which run on the schedules of other collectives.
#![allow(unsafe_code)]

use kanga_cpu::{Buffers, Call, Lowered, Operation, RawBlock};
use kanga_ir::{DType, Kind, Op};

use crate::{
    groups::{EVERY_WAY, in_group},
    member::{members, random_schedule, with_schedules},
};

const SIZE: usize = 4;

fn block(owner: usize, count: usize) -> Vec<u32> {
    (0..count).map(|at| (at * SIZE + owner) as u32).collect()
}

fn all_blocks(count: usize) -> Vec<u32> {
    (0..SIZE).flat_map(|owner| block(owner, count)).collect()
}

#[test]
fn a_gather_and_a_scatter_are_right_on_any_schedule() {
    for (seed, how) in (0..12).zip(EVERY_WAY.into_iter().cycle()) {
        let root = seed as usize / 4;
        let [gather, scatter] = [Call::gather(root), Call::scatter(root)];
        let lowered = [gather, scatter].map(|call| {
            let proved = random_schedule(call.kind, SIZE, DType::U32, seed);
            Lowered::of_portion(&proved, call).unwrap()
        });
        in_group(how, SIZE, |connection| {
            let mut member = with_schedules(connection, []);
            for lowered in &lowered {
                member.load(lowered).unwrap();
            }
            let position = member.position();
            for count in [5, 0, 100_001] {
                let own = block(position, count);
                let at_root = if position == root { count } else { 0 };
                let mut all = vec![0; SIZE * at_root];
                let mut run =
                    |call, buffers: Buffers<u32>| member.run(call, Op::Sum, buffers).unwrap();
                run(gather, Buffers::Apart(&own, &mut all));
                assert!(all == all_blocks(at_root));

                let mut scattered = vec![0; count];
                run(scatter, Buffers::Apart(&all, &mut scattered));
                assert!(scattered == own);

                all.resize(SIZE * count, 0);
                run(scatter, Buffers::InPlace(&mut all));
                assert!(all[position * count..][..count] == own);
                run(gather, Buffers::InPlace(&mut all));
                assert!(position != root || all == all_blocks(count));
            }
        });
    }
}

#[test]
fn an_all_gather_of_unequal_inputs_is_right_on_any_schedule() {
    for (seed, how) in (0..12).zip(EVERY_WAY.into_iter().cycle()) {
        let proved = random_schedule(Kind::AllGather, SIZE, DType::U32, seed);
        members(how, &proved, |mut member| {
            for counts in [[3, 0, 1, 70], [0, 400_001, 2, 9000], [1; SIZE]] {
                let position = member.position();
                let mut input = block(position, counts[position]);
                let mut outputs = counts.map(|count| vec![0u32; count]);
                let sent = [raw(&mut input)];
                let received = outputs.each_mut().map(|it| raw(it));
                let operation = Operation::moving(DType::U32);
                let communicator = &mut member.communicator;
                // SAFETY: every block is a vector of its own.
                unsafe { communicator.run_on_blocks(Kind::AllGather, operation, &sent, &received) }
                    .unwrap();
                assert!((0..SIZE).all(|owner| outputs[owner] == block(owner, counts[owner])));
            }
        });
    }
}

fn raw(elements: &mut [u32]) -> RawBlock {
    RawBlock {
        start: elements.as_mut_ptr().cast(),
        length: elements.len(),
    }
}
