//! Algorithms that are written in Rust. The tests of the Python package cover the builder's rules.

use kanga::{
    Buffers, ErrorKind, Op, Schedule,
    builder::{Algorithm, Group, Kind, Mistake},
};

use crate::on_threads;

const SOURCE: &str = "topology t { node { gpu = switch(5, bandwidth = 1 GB/s, latency = 1 us) } }
    collective sum = all_reduce()";

fn ring(group: &mut Group) -> Result<(), Mistake> {
    let mut path = group.ring();
    for chunk in 0..path.len() {
        let mut total = group.input(path[0])?.chunk(chunk, path.len())?;
        for &rank in &path[1..] {
            total = group.add(group.input(rank)?.chunk(chunk, path.len())?, total)?;
        }
        for &rank in &path[..path.len() - 1] {
            total = group.copy(total, rank)?;
        }
        path.rotate_left(1);
    }
    Ok(())
}

#[test]
fn an_algorithm_serves_its_sizes_among_the_built_in_ones() {
    let mine = Algorithm::new("mine", Kind::AllReduce, ring).for_sizes(100..2000);
    let schedule = Schedule::build(SOURCE, &[mine]).unwrap();
    let mut listing = vec![];
    schedule.write_listing(&mut listing).unwrap();
    let listing = String::from_utf8(listing).unwrap();
    let band = "over 99 B, up to 1999 B: mine, 5 chunks, 8 steps, 40 instructions";
    assert!(listing.contains(band), "{listing}");

    on_threads(5, |mut communicator| {
        communicator.load(&schedule, "sum", 0).unwrap();
        for length in [3, 101, 1001] {
            let mut data = vec![1i32 << communicator.position(); length];
            let buffers = Buffers::InPlace(&mut data);
            communicator.all_reduce(buffers, Op::Sum).unwrap();
            assert_eq!(data, vec![31; length]);
        }
    });
}

#[test]
fn a_mistake_has_the_line_that_made_it() {
    let line_of_sum = line!() + 2;
    let doubling = Algorithm::new("mine", Kind::AllReduce, |group| {
        group.add(group.input(0)?, group.input(0)?)?;
        Ok(())
    });
    let line_of_copy = line!() + 2;
    let straying = Algorithm::new("mine", Kind::AllReduce, |group| {
        group.copy(group.input(0)?, 5)?;
        Ok(())
    });
    for (algorithm, line, kind, cause) in [
        (doubling, line_of_sum, ErrorKind::Schedule, "twice"),
        (
            straying,
            line_of_copy,
            ErrorKind::InvalidArgument,
            "no rank 5",
        ),
    ] {
        let mistake = Schedule::build(SOURCE, &[algorithm]).unwrap_err();
        let text = mistake.to_string();
        assert!(text.starts_with(&format!("{}:{line}: ", file!())), "{text}");
        assert!(text.contains(cause), "{text}");
        assert_eq!(mistake.kind(), kind);
    }
}
