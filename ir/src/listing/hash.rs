//! Computes a band's digest, by which a reviewer sees at a glance whether the band has changed.
//!
//! Digests are stored in listings, so the same band must give the same digest in every release.

use std::{num::NonZero, thread};

use crate::{Band, Instruction, Place, Run, Step};

const DIGEST_BITS: u32 = 48;
/// A thread must have at least this many ranges to hash, which take it some milliseconds.
const MIN_RANGES_PER_THREAD: u64 = 1 << 22;

/// Returns 48 bits that depend on what the steps do, and not on how they are spelled.
///
/// The hashes are summed, so the order of a step's instructions does not count. Each range adds the
/// hash of its end and subtracts that of its start. Two ranges that touch thus give the same sum as
/// one, and it does not count how the chunks are cut into runs.
///
/// Such a sum over a strided run has no closed form, so every range must be visited. An all-gather
/// of thousands of ranks has billions, which all cores share.
pub fn hash_of_steps(band: &Band) -> u64 {
    let instructions = band.steps.iter().flat_map(Step::iter);
    let ranges: u64 = instructions.map(|it| it.range_count()).sum();
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let threads = (ranges / MIN_RANGES_PER_THREAD).clamp(1, cores as u64);
    hash_on_threads(band, threads as usize)
}

fn hash_on_threads(band: &Band, threads: usize) -> u64 {
    let mut sum = mix(mix(0, band.chunks), band.steps.len() as u64);
    thread::scope(|scope| {
        let mut helpers = vec![];
        let mut own_shares = vec![0];
        for share in 1..threads {
            let work = move || hash_share(band, share, threads);
            match thread::Builder::new().spawn_scoped(scope, work) {
                Ok(helper) => helpers.push(helper),
                Err(_) => own_shares.push(share),
            }
        }
        for share in own_shares {
            sum = sum.wrapping_add(hash_share(band, share, threads));
        }
        for helper in helpers {
            sum = sum.wrapping_add(helper.join().expect("hashing does not panic"));
        }
    });
    sum >> (u64::BITS - DIGEST_BITS)
}

/// Sums the hashes of one of `shares` equal parts of each step.
fn hash_share(band: &Band, share: usize, shares: usize) -> u64 {
    let mut sum = 0u64;
    for (step_index, step) in (0..).zip(&band.steps) {
        for index in (share..step.len()).step_by(shares) {
            let instruction = step.get(index);
            let hash = hash_operands(step_index, instruction);
            for &run in instruction.chunks {
                sum = sum.wrapping_add(hash_run(hash, run));
            }
        }
    }
    sum
}

fn hash_operands(step_index: u64, instruction: Instruction) -> u64 {
    let mut hash = mix_place(mix(0, step_index), instruction.to);
    for &source in instruction.from {
        hash = mix_place(hash, source);
    }
    if instruction.in_switch {
        hash = mix(hash, u64::MAX);
    }
    hash
}

/// Takes vector instructions for a long run, which halves its time.
#[allow(unsafe_code)]
fn hash_run(hash: u64, run: Run) -> u64 {
    #[cfg(target_arch = "x86_64")]
    {
        const MIN_VECTORISED_RANGES: u64 = 16;

        #[target_feature(enable = "avx2")]
        fn with_avx2(hash: u64, run: Run) -> u64 {
            hash_borders(hash, run)
        }
        if run.repeats >= MIN_VECTORISED_RANGES && is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has just been found to have AVX2.
            return unsafe { with_avx2(hash, run) };
        }
    }
    hash_borders(hash, run)
}

/// Nearly all the time goes into this loop, so it has no iterator and no check for overflow.
#[inline(always)]
fn hash_borders(hash: u64, run: Run) -> u64 {
    let mut sum = 0u64;
    let mut start = run.start;
    let mut ranges_left = run.repeats;
    while ranges_left > 0 {
        sum = sum.wrapping_add(mix(hash, start.wrapping_add(run.length)));
        sum = sum.wrapping_sub(mix(hash, start));
        start = start.wrapping_add(run.stride);
        ranges_left -= 1;
    }
    sum
}

fn mix_place(hash: u64, place: Place) -> u64 {
    let hash = mix(hash, place.rank.0.into());
    mix(hash, place.buffer.number().into())
}

/// Mixes a value into a hash with one round of SplitMix64.
///
/// The hashers of std and rustc-hash will not do, as they may change with the platform and the
/// release.
#[inline(always)]
fn mix(hash: u64, value: u64) -> u64 {
    let bits = (hash ^ value).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Schedule;

    #[test]
    fn a_long_run_hashes_as_its_ranges_do() {
        for repeats in 1..70 {
            let run = Run::strided(5, 3, 8, repeats);
            let alone = run.ranges().map(|it| hash_run(42, Run::new(it.start, 3)));
            assert_eq!(hash_run(42, run), alone.fold(0, u64::wrapping_add));
        }
    }

    #[test]
    fn any_number_of_threads_gives_the_stored_digest() {
        let listing = include_str!("../../../golden/stored/v1/kinds.txt");
        for collective in Schedule::read(listing.as_bytes()).unwrap().collectives {
            for band in &collective.bands {
                for threads in [1, 2, 7] {
                    let digest = hash_on_threads(band, threads);
                    let line = format!("{}, digest {digest:012x}\n", band.summary());
                    assert!(listing.contains(&line), "{line}");
                }
            }
        }
    }
}
