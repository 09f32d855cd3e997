//! The transfers of steps, their times, and the loads that they put on links.

use itertools::{Itertools, iproduct};
use kanga_ir::{
    Protocol, Rank, Schedule,
    cost::{ChunkShares, band_time},
    prove,
    units::Bytes,
};

use super::fixtures::{MACHINES, WITH_ALL_TERMS, compile, last_band};
use crate::view::{
    Error,
    carrier::Carrier,
    limits::NumberBudget,
    scene::{Scene, captions},
    shown_band::ShownBand,
};

#[track_caller]
fn assert_close(actual: f64, expected: f64) {
    let error = (actual / expected - 1.0).abs();
    assert!(error < 1e-9, "{actual} is not {expected}");
}

#[test]
fn a_band_takes_the_time_of_the_model_and_its_steps_add_up_to_that() {
    let collectives = ["all_reduce(size = 64 kB)", "all_to_all(size = 3 MB)"];
    for (machine, collective) in iproduct!(MACHINES, collectives) {
        let schedule = compile(machine, collective);
        let shown = last_band(&schedule);
        let topology = schedule.topology.as_ref().unwrap();
        let model = band_time(topology, shown.collective, shown.band);
        for size in [Bytes(100), shown.size, Bytes(1 << 40)] {
            assert_close(shown.seconds_at(size).unwrap(), model.seconds(size));
        }

        let timing = shown.timing.unwrap();
        let step_seconds = |&index: &usize| timing.distinct_steps[index].seconds;
        let all_steps: f64 = shown.traffic.order.iter().map(step_seconds).sum();
        assert_close(timing.parts.startup + all_steps, model.seconds(shown.size));
    }
}

#[test]
fn every_band_takes_the_time_of_the_model_with_all_terms() {
    let two_tiers = format!(
        "{WITH_ALL_TERMS} cluster {{ h = switch(2, LINK, message = 2 us, ll_latency = 0.5 us,
            ll_efficiency = 0.25) }}"
    );
    let mut protocols = vec![];
    let mut uses_a_switch = false;
    let collectives = [
        "all_reduce(select = cost)",
        "broadcast(select = cost)",
        "all_to_all(protocol = ll)",
    ];
    for (machine, collective) in iproduct!([WITH_ALL_TERMS, &two_tiers], collectives) {
        let schedule = compile(machine, collective);
        let topology = schedule.topology.as_ref().unwrap();
        let scene = Scene::new(&schedule).unwrap();
        let collective = &schedule.collectives[0];
        for shown in ShownBand::all_of(collective, &scene, &mut NumberBudget::full()).unwrap() {
            protocols.push(shown.band.protocol);
            uses_a_switch |= shown.band.uses_a_switch();
            let model = band_time(topology, collective, shown.band);
            for size in [Bytes(1), shown.size, Bytes(1 << 40)] {
                assert_close(shown.seconds_at(size).unwrap(), model.seconds(size));
            }

            let timing = shown.timing.unwrap();
            let parts = timing.parts;
            let steps = shown
                .traffic
                .order
                .iter()
                .map(|&index| timing.distinct_steps[index].seconds);
            let all_steps: f64 = steps.sum();
            assert_close(all_steps, parts.messages + parts.latency + parts.moving);
            assert_close(
                parts.startup + all_steps + parts.ramp + parts.launch,
                model.seconds(shown.size),
            );
        }
    }
    assert!(uses_a_switch && protocols.contains(&Protocol::Ll));
}

#[test]
fn the_time_is_told_in_its_parts_and_links_are_slower_under_ll() {
    let ring = "all_reduce(size = 800 B, algorithm = ring, protocol = ll, slices = 1)";
    let schedule = compile(WITH_ALL_TERMS, ring);
    let shown = last_band(&schedule);
    assert_eq!(
        shown.parts_of_time().unwrap(),
        "The time is 2 µs start-up + 3 µs messages + 600 ns latency + 2.4 µs moving bytes + \
         979.8 ns ramp + 21.02 µs waiting for the launch."
    );
    let step = &shown.timing.unwrap().distinct_steps[0];
    assert_close(step.heat.busiest.as_ref().unwrap().seconds, 0.4e-6);
    assert_close(step.receiving[0].latency, 0.6e-6);
    assert_close(step.receiving[0].end, step.seconds);
}

#[test]
fn a_switch_loads_the_links_and_each_of_its_roles_has_its_own_flows() {
    let all_reduce = "all_reduce(size = 36 kB, algorithm = switch_reduce, slices = 1)";
    let schedule = compile(WITH_ALL_TERMS, all_reduce);
    let shown = last_band(&schedule);
    assert_eq!(shown.traffic.order, [0, 1]);
    let expected = [(Carrier::Sum, 0.25), (Carrier::Multicast, 0.75)];
    for (traffic, (carrier, received)) in shown.traffic.distinct_steps.iter().zip(expected) {
        assert_eq!(
            traffic.flows().map(|flow| flow.carrier).collect_vec(),
            [carrier; 12]
        );
        assert_eq!(traffic.shares_received(4), [received; 4]);
    }
    let sums = &shown.timing.unwrap().distinct_steps[0];
    assert_eq!(sums.heat.wires, [100; 4]);
    assert_close(sums.heat.busiest.as_ref().unwrap().seconds, 40e-6);
}

#[test]
fn two_messages_between_two_ranks_stay_two_transfers_and_share_an_arrow() {
    let listing = "kanga-listing version=1 ranks=2
        collective c broadcast dtype=u8 root=0
        group 0..1
        band b chunks=4
        step 1
        r1.out = r0.in @ 0
        r1.out = r0.in @ 1
        step 2
        r1.out = r0.in @ 2..3
        r0.out = r0.in @ 0..3
        end";
    let schedule = prove(Schedule::read(listing.as_bytes()).unwrap()).unwrap();
    let shown = last_band(&schedule);
    // Both steps move half of the data, but the model may price them differently.
    assert_eq!(shown.traffic.order, [0, 1]);
    let shares = ChunkShares::new(shown.collective, shown.band);
    for (step, traffic) in shown.traffic.distinct_steps.iter().enumerate() {
        assert_eq!(traffic.transfers, shares.transfers(step).collect_vec());
        assert_eq!(traffic.pairs().count(), 1);
    }
}

#[test]
fn heat_is_a_part_of_the_busiest_link() {
    let permute = "permute(size = 1 MB, slices = 1, pairs = [[0, 2], [1, 3]])";
    let schedule = compile("node { x = line(5, LINK) }", permute);
    let heat = last_band(&schedule).timing.unwrap().heat;
    assert_eq!(heat.wires, [50, 100, 50, 0]);
    let busiest = heat.busiest.unwrap();
    assert_close(busiest.seconds, 0.002);
    assert_eq!(busiest.count_by_axis, [(0, 1)].into());
    let topology = schedule.topology.as_ref().unwrap();
    assert_eq!(captions::link(topology, busiest.example), "x link r1 → r2");
}

#[test]
fn tied_links_are_counted_and_the_step_and_its_ranks_name_the_same_axis() {
    // The one transfer crosses two ports and two uplinks, which are all equally fast.
    let machine = "cluster { h = switch(2, LINK) s = spine(2, oversubscription = 2) }";
    let schedule = compile(
        machine,
        "permute(size = 1 MB, slices = 1, pairs = [[0, 2]])",
    );
    let topology = schedule.topology.as_ref().unwrap();
    let timing = last_band(&schedule).timing.unwrap();
    let step = &timing.distinct_steps[0];
    for heat in [&step.heat, &timing.heat] {
        let busiest = heat.busiest.as_ref().unwrap();
        assert_eq!(busiest.count_by_axis, [(0, 2), (1, 2)].into());
        assert_eq!(topology.axis_of(busiest.example), 1);
    }
    assert_eq!(step.receiving[2].axis, 1);
}

#[test]
fn a_folded_node_is_outlined_by_the_links_inside_it() {
    let machine = "node { g = switch(4, LINK) } cluster { h = switch(30, LINK) }";
    let permute = "permute(size = 1 MB, slices = 1, pairs = [[9, 10], [0, 4]])";
    let heat = last_band(&compile(machine, permute)).timing.unwrap().heat;
    let in_use = heat.wires.iter().positions(|&percent| percent > 0);
    // First come the stubs of the 30 nodes, then those of their 120 ranks, and then the outlines.
    assert_eq!(in_use.collect_vec(), [0, 1, 30 + 9, 30 + 10, 150 + 2]);
}

#[test]
fn a_rank_is_busy_until_its_own_transfers_end() {
    let machine = "node { g = switch(2, LINK) }
        cluster { h = switch(2, bandwidth = 0.1 GB/s, latency = 5 us) }";
    let permute = "permute(size = 10 kB, slices = 1, pairs = [[0, 1], [1, 3]])";
    let timing = last_band(&compile(machine, permute)).timing.unwrap();
    assert_eq!(timing.distinct_steps.len(), 1);
    let step = &timing.distinct_steps[0];

    let microseconds = |seconds: f64| (seconds * 1e6).round() as u32;
    let ranks = [0, 1, 2, 3];
    let latencies = ranks.map(|rank| microseconds(step.receiving[rank].latency));
    let arrivals = ranks.map(|rank| microseconds(step.receiving[rank].end));
    let departures = ranks.map(|rank| microseconds(step.sending[rank].end));
    assert_eq!(latencies, [0, 1, 0, 5]);
    assert_eq!(arrivals, [0, 11, 0, 105]);
    assert_eq!(departures, [11, 105, 0, 0]);
    assert_eq!(ranks.map(|rank| step.receiving[rank].axis), [0, 0, 0, 1]);
}

#[test]
fn equal_steps_are_kept_once_and_there_is_a_limit_to_the_rest() {
    let ring = "all_reduce(size = 8 kB, algorithm = ring, slices = 1)";
    let schedule = compile("node { x = switch(8, LINK) }", ring);
    let traffic = last_band(&schedule).traffic;
    assert_eq!(traffic.order, [0; 14]);
    assert_eq!(traffic.distinct_steps.len(), 1);
    for (receiver, transfer) in (0..8).zip_eq(&traffic.distinct_steps[0].transfers) {
        assert_eq!(transfer.from, Rank((receiver + 7) % 8));
        assert_eq!(transfer.to, Rank(receiver));
        assert_eq!(transfer.share, 1.0 / 8.0);
    }

    let scene = Scene::new(&schedule).unwrap();
    let refused = ShownBand::all_of(&schedule.collectives[0], &scene, &mut NumberBudget(20));
    assert_eq!(refused.err(), Some(Error::TooManySteps));
}
