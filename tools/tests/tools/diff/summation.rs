//! The verdict on the order of summation, held to the bits that the interpreter computes.

use std::collections::BTreeSet;

use fastrand::Rng;
use itertools::iproduct;
use kanga_cpu::{Element, Number, bf16, interpret, same_bits};
use kanga_ir::{Band, Collective, Kind, Proved, Rank, units::Bytes};
use kanga_lower::sample;

use super::fixtures::{load, report};

const IN_ORDER: &str = "r0.out = a + b + c @ 0";
const IN_TWO_STEPS: &str = "r2.t0 = b + a @ 0 | r0.out = c + r2.t0 @ 0";
const LAST_TWO_SWAPPED: &str = "r0.out = a + c + b @ 0";

/// Returns `None` if the two schedules do not differ at all.
fn verdict(old: &Proved, new: &Proved) -> Option<String> {
    let report = report(old, new);
    let (_, rest) = report.split_once("order of summation: ")?;
    rest.lines().next().map(String::from)
}

/// Loads a reduction of three ranks, whose inputs are `a`, `b` and `c`, to rank 0.
///
/// In `steps`, a `|` parts the steps and a `;` parts the instructions of one step.
fn reduce(arguments: &str, chunks: u64, steps: &str) -> Proved {
    let mut listing = format!(
        "kanga-listing version=1 ranks=3
        collective x reduce root=0 {arguments}
        group 0..2
        band x chunks={chunks}\n"
    );
    for (number, step) in (1..).zip(steps.split('|')) {
        let mut instructions = step.replace(';', "\n");
        for (short, long) in [('a', "r0.in"), ('b', "r1.in"), ('c', "r2.in")] {
            instructions = instructions.replace(short, long);
        }
        listing += &format!("step {number}\n{instructions}\n");
    }
    load(&(listing + "end"))
}

/// Compares `steps` with [`IN_ORDER`].
#[track_caller]
fn check(arguments: &str, steps: &str, expected: &str) {
    let old = reduce(arguments, 1, IN_ORDER);
    let new = reduce(arguments, 1, steps);
    assert_eq!(verdict(&old, &new).unwrap(), expected);
}

#[test]
fn only_what_can_change_a_bit_is_a_change() {
    let same = "the same";
    let changed = "changed, as for element 0 of r0.out at 1 GiB";
    check("dtype=f32", "r0.out = b + a + c @ 0", same);
    check(
        "dtype=f16",
        "r1.t0 = b + a + c @ 0 | r0.out = r1.t0 @ 0",
        same,
    );
    check("dtype=f32", LAST_TWO_SWAPPED, changed);
    check("dtype=f64 op=prod", "r0.out = c + b + a @ 0", changed);
    check("dtype=f32 op=avg", IN_TWO_STEPS, same);
    check("dtype=bf16", IN_TWO_STEPS, changed);
    check("dtype=f16", IN_TWO_STEPS, changed);
}

#[test]
fn the_order_of_exact_operations_does_not_matter() {
    let because = |what| format!("does not matter, as {what} gives the same bits in any order");
    check("dtype=i32", LAST_TWO_SWAPPED, &because("i32 sum"));
    check("dtype=f16 op=max", IN_TWO_STEPS, &because("f16 max"));
}

#[test]
fn sums_of_different_types_are_not_compared() {
    let old = reduce("dtype=f32", 1, IN_ORDER);
    let new = reduce("dtype=f64", 1, IN_TWO_STEPS);
    let expected = "not compared, as the types differ";
    assert_eq!(verdict(&old, &new).unwrap(), expected);
}

#[test]
fn finer_chunks_keep_the_bits_except_where_only_the_coarse_ones_are_aligned() {
    let old = reduce(
        "dtype=f32",
        2,
        "r0.out = a + b + c @ 0; r0.out = b + c + a @ 1",
    );
    let new = reduce(
        "dtype=f32",
        4,
        "r0.out = a + b + c @ 0..1; r0.out = b + c + a @ 2..3",
    );
    let expected = "the same, except at some sizes from 32 KiB to 64 KiB, where chunk borders move";
    assert_eq!(verdict(&old, &new).unwrap(), expected);

    // Those sizes are 8,192 to 16,384 elements.
    let differs_at = |length| !differing_elements::<f32>(&old, &new, length).is_empty();
    assert!(!differs_at(8_190));
    assert!(differs_at(8_318));
    assert!(differs_at(16_382));
    assert!(!differs_at(16_510));
}

#[test]
fn a_change_that_spares_the_declared_size_is_found_at_another() {
    // The one element of the declared size lies in the last chunk.
    let old = reduce("dtype=f32 size=4B", 1, IN_ORDER);
    let new = reduce(
        "dtype=f32 size=4B",
        2,
        "r0.out = a + c + b @ 0; r0.out = a + b + c @ 1",
    );
    let expected = "changed, as for element 0 of r0.out at 8 B";
    assert_eq!(verdict(&old, &new).unwrap(), expected);
}

#[test]
fn every_rank_counts_where_they_disagree() {
    let all_reduce = |sum_of_last_rank: &str| {
        load(&format!(
            "kanga-listing version=1 ranks=3
            collective x all_reduce dtype=f32
            group 0..2
            band x chunks=1
            step 1
            r0.out = r0.in + r1.in + r2.in @ 0
            r1.out = r0.in + r1.in + r2.in @ 0
            r2.out = {sum_of_last_rank} @ 0
            end"
        ))
    };
    let in_order = all_reduce("r0.in + r1.in + r2.in");
    let verdict_on = |sum| verdict(&in_order, &all_reduce(sum)).unwrap();
    assert_eq!(verdict_on("r1.in + r0.in + r2.in"), "the same");
    let changed = "changed, as for element 0 of r2.out at 1 GiB";
    assert_eq!(verdict_on("r2.in + r0.in + r1.in"), changed);
}

#[test]
fn random_schedules_get_the_verdict_that_their_bits_bear_out() {
    let mut rng = Rng::with_seed(1);
    let mut orders_changed = vec![];
    let kinds = [Kind::AllReduce, Kind::Reduce, Kind::ReduceScatter];
    for (kind, members, _) in iproduct!(kinds, 3..=4, 0..16) {
        let collective = sample::random(kind, members, &mut rng);
        orders_changed.push(check_two_bands::<f32>(&collective));
        orders_changed.push(check_two_bands::<bf16>(&collective));
    }
    let changed = orders_changed.iter().filter(|&&changed| changed).count();
    let same = orders_changed.len() - changed;
    assert!(changed >= 3 && same >= 3, "{changed} changed, {same} same");
}

/// Compares the collective's two bands on short blocks. Returns whether their orders differ.
fn check_two_bands<T: Element>(collective: &Collective) -> bool {
    const MAX_LENGTH: usize = 7;
    let blocks = collective.kind.blocks_per_size(collective.groups[0].len());
    let bytes_per_length = blocks * size_of::<T>() as u64;
    let serving_short_blocks = |band: &Band| {
        let short = Band {
            max_bytes: Some(Bytes(MAX_LENGTH as u64 * bytes_per_length)),
            ..band.clone()
        };
        sample::proved(Collective {
            dtype: T::DTYPE,
            bands: vec![short, collective.bands[1].clone()],
            ..collective.clone()
        })
    };
    let old = serving_short_blocks(&collective.bands[0]);
    let new = serving_short_blocks(&collective.bands[1]);

    let verdict = verdict(&old, &new).unwrap_or("the same".into());
    if verdict == "the same" {
        for length in 1..=MAX_LENGTH {
            assert_eq!(differing_elements::<T>(&old, &new, length), BTreeSet::new());
        }
        return false;
    }
    let example = verdict.strip_prefix("changed, as for element ").unwrap();
    let (element, place) = example.split_once(" of ").unwrap();
    let (rank, size) = place.split_once(".out at ").unwrap();
    let length = size.parse::<Bytes>().unwrap().0 / bytes_per_length;
    let differing = differing_elements::<T>(&old, &new, length as usize);
    let first_of_rank = differing
        .iter()
        .find(|(other, _)| other.to_string() == rank);
    assert_eq!(first_of_rank.unwrap().1.to_string(), element, "{verdict}");
    true
}

/// Returns the ranks and elements whose bits differ for at least one of many random inputs.
fn differing_elements<T: Element>(
    old: &Proved,
    new: &Proved,
    block_length: usize,
) -> BTreeSet<(Rank, usize)> {
    let collective = &old.collectives[0];
    let trials = (2000 / block_length).clamp(2, 300);
    let mut rng = Rng::with_seed(2);
    let mut differing = BTreeSet::new();
    for ((group_index, group), _) in iproduct!(collective.groups.iter().enumerate(), 0..trials) {
        let length = block_length * collective.kind.blocks_per_size(group.len()) as usize;
        let inputs: Vec<Vec<T>> = group
            .iter()
            .map(|_| random_input(length, &mut rng))
            .collect();
        let old_outputs = interpret(old, 0, group_index, &inputs).unwrap();
        let new_outputs = interpret(new, 0, group_index, &inputs).unwrap();
        for (group_rank, &rank) in group.iter().enumerate() {
            for (element, &before) in old_outputs[group_rank].iter().enumerate() {
                if !same_bits(before, new_outputs[group_rank][element]) {
                    differing.insert((rank, element));
                }
            }
        }
    }
    differing
}

/// Large values that cancel make the order show even in a sum that is rounded to few digits.
fn random_input<T: Element>(length: usize, rng: &mut Rng) -> Vec<T> {
    let random_element = |_| {
        let value = match rng.u8(..4) {
            0 => 1e9,
            1 => -1e9,
            _ => rng.f64() - 0.5,
        };
        T::from_number(Number::Float(value))
    };
    (0..length).map(random_element).collect()
}

#[test]
fn an_accumulator_changes_the_bits_only_where_there_is_a_partial_sum() {
    let plain = |steps| reduce("dtype=bf16", 1, steps);
    let wide = |steps| reduce("dtype=bf16 accumulate=f32", 1, steps);
    let is_same = |old, new| verdict(&old, &new).unwrap() == "the same";
    assert!(is_same(plain(IN_ORDER), wide(IN_ORDER)));
    assert!(is_same(plain(IN_ORDER), wide(IN_TWO_STEPS)));
    assert!(!is_same(plain(IN_TWO_STEPS), wide(IN_TWO_STEPS)));
    assert!(report(&plain(IN_ORDER), &wide(IN_ORDER)).contains("accumulate"));

    let average = reduce("dtype=bf16 op=avg", 1, IN_ORDER);
    let wide_average = reduce("dtype=bf16 op=avg accumulate=f32", 1, IN_ORDER);
    assert!(!is_same(average, wide_average));
}
