//! Small schedules whose times can be worked out by hand, and the laws that hold for any schedule.
//!
//! Every link carries 1 MB/s, so a byte takes a microsecond.

use fastrand::Rng;
use itertools::Itertools;
use kanga_ir::{Collective, Kind, Proved, Rank, Schedule, Topology, prove, units::Latency};
use kanga_lower::sample;
use kanga_tools::simulate::Error;
use strum::VariantArray;

use super::{
    fixtures::{PICOSECONDS_PER_MICROSECOND, finish_times, finishes, microseconds, run},
    laws::assert_laws,
};

/// The root sends to the three others in one step.
const FAN_OUT: &[&str] = &["r1.out = r0.in @ 0; r2.out = r0.in @ 0; r3.out = r0.in @ 0"];

#[test]
fn a_port_is_shared_evenly_and_what_one_transfer_leaves_goes_to_the_others() {
    let schedule = broadcast("switch", "2us", 1, FAN_OUT);
    assert_eq!(finishes(&schedule, &[]), [302.0; 4]);

    // Two transfers move 50 bytes each, all three another 50, and that to r3 its last 50 alone.
    assert_eq!(
        finishes(&schedule, &[(3, 100)]),
        [302.0, 252.0, 252.0, 302.0]
    );
    let simulation = run(&schedule, 100, &[(3, 100)]).unwrap();
    let [last] = simulation.critical_path[..] else {
        panic!("{simulation:?}")
    };
    assert_eq!(simulation.critical_start.rank, Rank(3));
    assert_eq!(last.to, Rank(3));
    let parts = [last.start, last.latency, last.alone, last.sharing()];
    assert_eq!(parts.map(microseconds), [100.0, 2.0, 100.0, 100.0]);
    let busy = simulation.links.iter().map(|link| microseconds(link.busy));
    assert_eq!(busy.collect_vec(), [300.0, 100.0, 100.0, 100.0]);
}

#[test]
fn a_late_rank_holds_up_only_those_that_need_it() {
    let steps = [
        "r1.out = r0.in @ 0",
        "r2.out = r1.out @ 0",
        "r3.out = r2.out @ 0",
    ];
    let chain = broadcast("switch", "2us", 1, &steps);
    assert_eq!(finishes(&chain, &[]), [102.0, 204.0, 306.0, 306.0]);
    assert_eq!(finishes(&chain, &[(3, 150)]), [102.0, 204.0, 306.0, 306.0]);
    assert_eq!(
        finishes(&chain, &[(3, 1000)]),
        [102.0, 204.0, 1102.0, 1102.0]
    );
    assert_eq!(
        finishes(&chain, &[(0, 1000)]),
        [1102.0, 1204.0, 1306.0, 1306.0]
    );
}

#[test]
fn steps_are_not_barriers_even_on_one_rank() {
    // r3 reads in two steps over two links, and needs neither half for the other.
    let steps = [
        "r1.out = r0.in @ 0..1; r2.out = r0.in @ 0..1",
        "r3.out = r1.out @ 0",
        "r3.out = r0.in @ 1",
    ];
    let schedule = broadcast("full", "2us", 2, &steps);
    assert_eq!(finishes(&schedule, &[]), [102.0, 154.0, 102.0, 154.0]);
}

#[test]
fn slices_follow_each_other_between_two_ranks() {
    let steps = [
        "r1.out = r0.in @ 0",
        "r1.out = r0.in @ 1; r2.out = r1.out @ 0",
        "r2.out = r1.out @ 1; r3.out = r2.out @ 0",
        "r3.out = r2.out @ 1",
    ];
    let pipeline = broadcast("switch", "2us", 2, &steps);
    assert_eq!(finishes(&pipeline, &[]), [104.0, 156.0, 208.0, 208.0]);
    let path = run(&pipeline, 100, &[]).unwrap().critical_path;
    let steps = path.iter().map(|transfer| transfer.step);
    assert_eq!(steps.collect_vec(), [1, 2, 3, 4]);
}

#[test]
fn a_rank_sends_over_one_link_in_the_order_of_its_steps() {
    let steps = [
        "r2.out = r0.in @ 0",
        "r1.out = r0.in @ 0; r3.out = r2.out @ 0",
    ];
    let on_a_switch = broadcast("switch", "2us", 1, &steps);
    assert_eq!(finishes(&on_a_switch, &[]), [204.0; 4]);
    let path = run(&on_a_switch, 100, &[]).unwrap().critical_path;
    let receivers = path.iter().map(|transfer| transfer.to.0);
    assert_eq!(receivers.collect_vec(), [2, 1]);

    // A transfer waits neither for one on another link, nor for one whose receiver is late.
    let on_separate_links = broadcast("full", "2us", 1, &steps);
    assert_eq!(
        finishes(&on_separate_links, &[]),
        [102.0, 102.0, 204.0, 204.0]
    );
    assert_eq!(
        finishes(&on_a_switch, &[(2, 500)]),
        [602.0, 102.0, 704.0, 704.0]
    );
}

#[test]
fn copies_on_a_rank_are_free_and_unused_writes_are_not_made() {
    let steps = [
        "r0.t0 = r0.in @ 0; r1.t1 = r0.in @ 0",
        "r1.t0 = r0.t0 @ 0",
        "r1.out = r1.t0 @ 0",
        "r2.out = r1.out @ 0; r3.out = r1.t0 @ 0",
    ];
    let schedule = broadcast("full", "2us", 1, &steps);
    assert_eq!(finishes(&schedule, &[]), [102.0, 204.0, 204.0, 204.0]);
}

#[test]
fn tied_routes_each_carry_half() {
    // Each link out of r0 carries one whole transfer and half of that to r2, so all move at 2/3.
    let schedule = broadcast("ring", "0ns", 1, FAN_OUT);
    assert_eq!(finishes(&schedule, &[]), [150.0; 4]);
    let links = run(&schedule, 100, &[]).unwrap().links;
    let bytes = links.iter().map(|link| link.bytes as u64).sorted();
    assert_eq!(bytes.collect_vec(), [50, 50, 150, 150]);
}

#[test]
fn groups_run_at_once_and_contend() {
    let collective = "
        collective c broadcast dtype=f32 op=sum root=0
        group 0, 2
        group 1, 3
        band plain chunks=1
        step 1
        r0.out = r0.in @ 0
        r1.out = r1.in @ 0
        r2.out = r0.in @ 0
        r3.out = r1.in @ 0";
    let schedule = prove(read_schedule("line", 4, "1us", collective)).unwrap();
    assert_eq!(finishes(&schedule, &[]), [202.0; 4]);
    assert_eq!(
        finishes(&schedule, &[(1, 500)]),
        [102.0, 602.0, 102.0, 602.0]
    );
    assert_eq!(finish_times(&run(&schedule, 0, &[]).unwrap()), [2.0; 4]);
}

#[test]
fn every_rank_waits_out_the_start_up_after_its_own_call() {
    let mut schedule = Schedule::clone(&broadcast("full", "2us", 1, FAN_OUT));
    let mut spec = schedule.topology.unwrap().spec();
    spec.startup = Latency(7 * PICOSECONDS_PER_MICROSECOND);
    schedule.topology = Topology::new(spec).ok();
    let schedule = prove(schedule).unwrap();
    assert_eq!(
        finishes(&schedule, &[(1, 10)]),
        [119.0, 119.0, 109.0, 109.0]
    );
}

#[test]
fn what_cannot_be_simulated_is_refused() {
    let without_topology = sample::proved(sample::exchange(2));
    assert_eq!(run(&without_topology, 8, &[]), Err(Error::NoTopology));
    // The routes of all pairs on a line of n ranks cross about n³/3 links.
    let on_a_long_line = place("line", "1us", sample::exchange(400));
    assert_eq!(run(&on_a_long_line, 8, &[]), Err(Error::TooManyLegs));
}

#[test]
fn any_schedule_obeys_the_laws() {
    let rng = &mut Rng::with_seed(1);
    for &kind in Kind::VARIANTS.iter().cycle().take(400) {
        let collective = sample::random(kind, rng.usize(2..6), rng);
        let wiring = rng.choice(["switch", "ring", "full"]).unwrap();
        let latency = rng.choice(["0ns", "3us"]).unwrap();
        let schedule = place(wiring, latency, collective);
        let size = rng.u64(..600);
        let mut late = vec![];
        for rank in 0..schedule.ranks {
            late.push((rank, if rng.bool() { rng.u64(..300) } else { 0 }));
        }

        let simulation = run(&schedule, size, &late).unwrap();
        assert_eq!(Ok(&simulation), run(&schedule, size, &late).as_ref());
        assert_laws(&simulation, &late);

        // If every rank is a millisecond later, so is everything else.
        for (_, microseconds) in &mut late {
            *microseconds += 1000;
        }
        let delayed = run(&schedule, size, &late).unwrap();
        for (before, after) in simulation.members.iter().zip(delayed.members) {
            assert!((after.finish - before.finish - 1e-3).abs() < 1e-10);
        }
    }
}

/// Returns a broadcast from r0 to three others. Semicolons separate the instructions of a step.
fn broadcast(wiring: &str, latency: &str, chunks: u32, steps: &[&str]) -> Proved {
    let mut listing = "collective c broadcast dtype=f32 op=sum root=0\ngroup 0..3\n".to_owned();
    listing += &format!("band plain chunks={chunks}\n");
    let roots_own_copy = (0..chunks)
        .map(|chunk| format!("r0.out = r0.in @ {chunk}"))
        .join(";");
    for (step, number) in [steps, &[&roots_own_copy]].concat().iter().zip(1..) {
        listing += &format!("step {number}\n{}\n", step.replace(';', "\n"));
    }
    prove(read_schedule(wiring, 4, latency, &listing)).unwrap()
}

/// Puts a collective on a machine with just enough ranks.
fn place(wiring: &str, latency: &str, collective: Collective) -> Proved {
    let ranks = collective.groups.concat().len() as u32;
    let mut schedule = read_schedule(wiring, ranks, latency, "");
    schedule.collectives = vec![collective];
    prove(schedule).unwrap()
}

fn read_schedule(wiring: &str, ranks: u32, latency: &str, collectives: &str) -> Schedule {
    let listing = format!(
        "kanga-listing version=1 ranks={ranks}\n\
         topology t\n\
         axis x node {wiring} size={ranks} bandwidth=1MB/s latency={latency} routed=true peer=true\n\
         {collectives}\n\
         end\n"
    );
    Schedule::read(listing.as_bytes()).unwrap()
}

#[test]
fn a_wide_partial_sum_takes_longer_than_an_input() {
    let listing = "kanga-listing version=1 ranks=3
        topology trio
        axis gpu node full size=3 bandwidth=1MB/s latency=0ns routed=false peer=true
        collective c reduce dtype=bf16 root=2 accumulate=f32
        group 0..2
        band chain chunks=1
        step 1
        r1.t0 = r0.in + r1.in @ 0
        step 2
        r2.out = r1.t0 + r2.in @ 0
        end";

    let schedule = prove(Schedule::read(listing.as_bytes()).unwrap()).unwrap();
    assert_eq!(finishes(&schedule, &[])[2], 100.0 + 200.0);
}
