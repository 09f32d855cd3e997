//! Each further term of the time model costs what the manual says, in `explain` and when built.

use kanga_ir::{Protocol, cost::band_time};

use crate::*;

const PROTOCOLS: &str = "ll_latency = 1 us, ll_efficiency = 0.25, ll128_latency = 2 us";

/// Each link takes 20 µs for a megabyte, and has a latency of 5 µs.
fn switch_with(ranks: usize, terms: &str) -> String {
    format!("node {{ gpu = switch({ranks}, bandwidth = 50 GB/s, latency = 5 us, {terms}) }}")
}

/// Returns the microseconds of the last band, after checking that the built band has the same.
fn microseconds(topology: &str, call: &str) -> f64 {
    let report = report(topology, call);
    let schedule = try_compile(topology, call).unwrap().schedule;
    let collective = &schedule.collectives[0];
    let band = collective.bands.last().unwrap();
    let built = band_time(schedule.topology.as_ref().unwrap(), collective, band);
    assert_near(report.time.time_us, 1e6 * built.seconds(report.size), 1e-6);
    assert_eq!(report.protocol, band.protocol);
    assert!(report.bound_us <= report.time.time_us);
    report.time.time_us
}

#[test]
fn a_rank_pays_for_each_message_that_it_sends() {
    let topology = switch_with(4, "message = 3 us");
    let ring = microseconds(&topology, "all_reduce(size = 4 MB, algorithm = ring)");
    assert_near(ring, 6.0 * (5.0 + 3.0 + 20.0), 1e-9);
    let mesh = microseconds(&topology, "all_reduce(size = 4 MB, algorithm = mesh)");
    assert_near(mesh, 2.0 * (5.0 + 3.0 * 3.0 + 60.0), 1e-9);
    let broadcast = microseconds(&topology, "broadcast(size = 0, algorithm = mesh)");
    assert_near(broadcast, 5.0 + 3.0 * 3.0, 1e-9);
}

#[test]
fn a_mesh_over_hundreds_of_ranks_is_not_free() {
    let call = "all_reduce(size = 1 KiB, select = cost, disable = [planned, synth])";
    let chosen = |terms| report(&switch_with(256, terms), call).chosen.to_string();
    assert_eq!(chosen("message = 0"), "mesh");
    assert_eq!(chosen("message = 0.3 us"), "grouped_mesh");
}

#[test]
fn slices_pay_for_their_messages() {
    let slices = |terms| report(&switch_with(8, terms), "broadcast(size = 64 MB)").slices;
    assert!(slices("message = 50 us") < slices("message = 0"));
    let cluster = format!(
        "{} cluster {{ host = switch(3, bandwidth = 5 GB/s, message = 2 us, ramp = 1 us) }}",
        switch_with(4, "message = 1 us")
    );
    for slices in [1, 2, 7, 150] {
        microseconds(
            &cluster,
            &format!("all_reduce(size = 64 MB, slices = {slices})"),
        );
    }
}

#[test]
fn an_estimate_counts_the_messages_too() {
    let topology = switch_with(1700, "message = 1 us");
    let estimate = report(&topology, "reduce_scatter(size = 0, algorithm = mesh)").time;
    assert!(estimate.estimated);
    assert_near(estimate.time_us, 5.0 + 1699.0, 0.01);
}

#[test]
fn the_launch_is_a_floor_and_the_startup_adds() {
    let topology = format!("launch = 100 us  startup = 2 us  {}", switch(4));
    let ring = |size| {
        microseconds(
            &topology,
            &format!("all_reduce(size = {size}, algorithm = ring)"),
        )
    };
    assert_near(ring("0"), 100.0, 1e-9);
    assert_near(ring("4 MB"), 2.0 + 6.0 * 25.0, 1e-9);
    assert_near(
        report(&topology, "all_reduce(size = 0)").bound_us,
        100.0,
        1e-9,
    );
}

#[test]
fn the_ramp_grows_with_the_root_of_the_busy_time() {
    let time = microseconds(
        &switch_with(4, "ramp = 1.2 us"),
        "all_reduce(size = 4 MB, algorithm = ring)",
    );
    assert_near(time, 30.0 + 120.0 + 2.0 * 12.0, 1e-9);
}

#[test]
fn a_protocol_has_its_own_latency_and_efficiency() {
    let topology = switch_with(4, PROTOCOLS);
    for (protocol, step) in [
        ("simple", 5.0 + 20.0),
        ("ll128", 2.0 + 20.0 * 128.0 / 120.0),
        ("ll", 1.0 + 80.0),
    ] {
        let call = format!("all_reduce(size = 4 MB, algorithm = ring, protocol = {protocol})");
        assert_near(microseconds(&topology, &call), 6.0 * step, 1e-9);
    }
}

#[test]
fn bands_go_from_the_lowest_latency_to_the_highest_bandwidth() {
    let bands = reports(
        &switch_with(4, PROTOCOLS),
        "all_reduce(algorithm = ring, select = cost)",
    );
    let protocols: Vec<Protocol> = bands.iter().map(|band| band.protocol).collect();
    assert_eq!(protocols, [Protocol::Ll, Protocol::Ll128, Protocol::Simple]);
}

#[test]
fn all_to_all_v_keeps_its_one_band() {
    let compiled = try_compile(&switch_with(4, PROTOCOLS), "all_to_all_v()").unwrap();
    assert_eq!(compiled.schedule.collectives[0].bands.len(), 1);
}

#[test]
fn a_protocol_is_used_only_where_every_axis_offers_it() {
    let topology = format!("{} {}", switch_with(4, PROTOCOLS), network(2));
    assert_eq!(
        band(&topology, "all_reduce(size = 8, over = gpu)").protocol,
        Protocol::Ll
    );
    assert_eq!(
        band(&topology, "all_reduce(size = 8)").protocol,
        Protocol::Simple
    );
    let error = try_compile(&topology, "all_reduce(protocol = ll128)")
        .err()
        .unwrap();
    assert!(error.contains("cannot use the protocol ll128"), "{error}");
}
