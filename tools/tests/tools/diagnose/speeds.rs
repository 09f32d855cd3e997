//! Tests the comparison of runs with each other, under noise of a few percent.

use itertools::Itertools;

use super::cluster::{Cluster, across, all_pairs, each_alone, healthy, ring_pairs, slowed};

const SEEDS: u64 = 8;
const NOISE: f64 = 0.02;

#[track_caller]
fn check(sets: &[Vec<usize>], slowdown: impl Fn(&[usize]) -> f64, expected: &[&str]) {
    for seed in 0..SEEDS {
        let mut cluster = Cluster::new(NOISE, seed);
        cluster.run(sets, &slowdown);
        assert_eq!(cluster.findings(), expected, "seed {seed}");
    }
}

/// Writes the finding for hosts that are dealt to groups in turn.
fn partition(hosts: usize, groups: usize) -> String {
    let members = |group| (group..hosts).step_by(groups).join(" ");
    format!("partition {}", (0..groups).map(members).join(" | "))
}

#[test]
fn noise_raises_no_alarm() {
    for hosts in [2, 3, 4, 8, 20] {
        check(&all_pairs(hosts), healthy, &[]);
        check(&each_alone(hosts), healthy, &[]);
    }
    check(&ring_pairs(100, &[1]), healthy, &[]);
    let mut noisy = Cluster::new(0.05, 0);
    noisy.run(&all_pairs(30), healthy);
    assert_eq!(noisy.findings(), [""; 0]);
}

#[test]
fn differences_of_a_tenth_raise_no_alarm() {
    check(&all_pairs(12), |it| across(3, 1.09, it), &[]);
    check(&all_pairs(12), |it| slowed(&[5], 1.09, it), &[]);
}

#[test]
fn one_fast_pair_does_not_make_the_rest_slow() {
    check(&all_pairs(10), |it| slowed(&[2, 3], 0.5, it), &[]);
}

#[test]
fn a_host_that_is_a_fifth_slower_is_named() {
    for sets in [
        all_pairs(3),
        all_pairs(4),
        all_pairs(16),
        ring_pairs(30, &[1]),
    ] {
        for slowdown in [1.2, 1.25, 10.0] {
            check(&sets, |it| slowed(&[2], slowdown, it), &["slow_host 2"]);
        }
    }
    check(
        &each_alone(6),
        |it| slowed(&[2], 1.25, it),
        &["slow_host 2"],
    );
}

#[test]
fn several_slow_hosts_are_each_named_and_their_partners_are_not() {
    let two_slow = |hosts: &[usize]| slowed(&[1], 1.3, hosts).max(slowed(&[3], 2.0, hosts));
    for sets in [
        all_pairs(4),
        all_pairs(5),
        all_pairs(12),
        ring_pairs(12, &[1]),
    ] {
        check(&sets, two_slow, &["slow_host 1", "slow_host 3"]);
    }
}

#[test]
fn a_healthy_host_is_not_blamed_for_having_mostly_slow_partners() {
    let first_four_slow = |hosts: &[usize]| if hosts[0] < 4 { 2.0 } else { 1.0 };
    let expected = ["slow_host 0", "slow_host 1", "slow_host 2", "slow_host 3"];
    let mut all_but_one_pair = all_pairs(6);
    all_but_one_pair.retain(|pair| pair != &[0, 5]);
    let mut with_a_healthy_chain = all_pairs(5);
    with_a_healthy_chain.extend((4..8).map(|host| vec![host, host + 1]));
    for sets in [all_pairs(6), all_but_one_pair, with_a_healthy_chain] {
        check(&sets, first_four_slow, &expected);
    }
}

#[test]
fn a_slow_pair_is_no_slow_host() {
    for sets in [all_pairs(3), all_pairs(10), ring_pairs(10, &[1])] {
        check(&sets, |it| slowed(&[1, 2], 1.3, it), &["slow_pair 1 2"]);
    }
    let two_pairs = |hosts: &[usize]| slowed(&[1, 2], 2.0, hosts) * slowed(&[6, 7], 2.0, hosts);
    check(
        &ring_pairs(10, &[1]),
        two_pairs,
        &["slow_pair 1 2", "slow_pair 6 7"],
    );
    let both = |hosts: &[usize]| slowed(&[1, 2], 1.5, hosts) * slowed(&[6], 1.5, hosts);
    check(&all_pairs(8), both, &["slow_host 6", "slow_pair 1 2"]);
}

#[test]
fn one_partner_does_not_tell_which_host_is_slow() {
    let disjoint = (0..8)
        .map(|pair| vec![2 * pair, 2 * pair + 1])
        .collect_vec();
    let mut cluster = Cluster::new(NOISE, 0);
    cluster.run(&disjoint, |it| slowed(&[4], 1.5, it));
    assert_eq!(cluster.findings(), ["slow_pair 4 5"]);
    let message = &cluster.diagnose(None).findings[0].message;
    assert!(
        message.contains("No run shows node-4 and node-5 to be healthy"),
        "{message}"
    );
}

#[test]
fn groups_are_found_even_if_most_pairs_cross_between_them() {
    for (hosts, groups) in [(4, 2), (9, 2), (12, 3), (16, 8), (24, 4)] {
        for slowdown in [1.25, 3.0] {
            let expected = partition(hosts, groups);
            check(
                &all_pairs(hosts),
                |it| across(groups, slowdown, it),
                &[&expected],
            );
        }
    }
    let sparse = ring_pairs(24, &[1, 2, 5]);
    check(&sparse, |it| across(2, 1.5, it), &[&partition(24, 2)]);
}

#[test]
fn a_partition_hides_no_other_fault() {
    let groups = partition(12, 2);
    let with = |culprits: &'static [usize], slowdown: f64| {
        move |hosts: &[usize]| across(2, 1.6, hosts) * slowed(culprits, slowdown, hosts)
    };
    check(&all_pairs(12), with(&[3], 1.25), &["slow_host 3", &groups]);
    check(&all_pairs(12), with(&[3], 3.0), &["slow_host 3", &groups]);
    check(
        &all_pairs(12),
        with(&[3, 5], 4.0),
        &[&groups, "slow_pair 3 5"],
    );
    check(
        &all_pairs(12),
        with(&[3, 4], 1.5),
        &[&groups, "slow_pair 3 4"],
    );
    check(&all_pairs(12), with(&[3, 4], 1.0 / 1.6), &[&groups]);
}

#[test]
fn a_host_that_is_as_slow_as_a_stranger_may_be_alone_under_its_switch() {
    for (slowdown, may_be_alone) in [(1.5, true), (3.0, false)] {
        let mut cluster = Cluster::new(0.0, 0);
        cluster.run(&all_pairs(7), |it| {
            across(2, 1.5, it).max(slowed(&[6], slowdown, it))
        });
        assert_eq!(cluster.findings(), ["slow_host 6", &partition(6, 2)]);
        let message = &cluster.diagnose(None).findings[0].message;
        assert_eq!(message.contains("alone under its switch"), may_be_alone);
    }
}

#[test]
fn repeats_outvote_one_disturbed_run() {
    let mut cluster = Cluster::new(NOISE, 0);
    cluster.run(&all_pairs(6), |it| {
        slowed(&[0, 1], 3.0, it) * slowed(&[4], 1.3, it)
    });
    for _ in 0..2 {
        cluster.run(&all_pairs(6), |it| slowed(&[4], 1.3, it));
    }
    assert_eq!(cluster.findings(), ["slow_host 4"]);
}

#[test]
fn only_like_runs_are_compared_and_each_fault_is_named_once() {
    for slowdown in [1.0, 1.5] {
        let mut cluster = Cluster::new(NOISE, 0);
        let quads = (0..8).combinations(4).step_by(7).collect_vec();
        for (program, sets, bandwidth) in [
            ("alltoall", all_pairs(8), 87e9),
            ("sendrecv", all_pairs(8), 40e9),
            ("all_reduce", ring_pairs(8, &[1]), 450e9),
            ("all_reduce", quads, 300e9),
            ("all_reduce", vec![(0..8).collect()], 200e9),
        ] {
            cluster.program = program;
            cluster.bandwidth = bandwidth;
            cluster.run(&sets, |it| slowed(&[6], slowdown, it));
        }
        let expected = &["slow_host 6"][..usize::from(slowdown > 1.0)];
        assert_eq!(cluster.findings(), expected);
    }
}

#[test]
fn runs_are_compared_at_the_sizes_that_they_share() {
    let mut cluster = Cluster::new(NOISE, 0);
    let pairs = all_pairs(8);
    cluster.run(&pairs[..20], |it| slowed(&[7], 1.3, it));
    cluster.sizes = vec![1 << 29, 1 << 30];
    cluster.run(&pairs[20..], |it| slowed(&[7], 1.3, it));
    cluster.sizes = vec![1 << 20];
    cluster.bandwidth /= 10.0;
    cluster.run(&[vec![8, 9]], healthy);
    assert_eq!(cluster.findings(), ["slow_host 7"]);
}

#[test]
fn runs_on_many_hosts_narrow_a_fault_down() {
    let rows = (0..3)
        .map(|row| (3 * row..3 * row + 3).collect_vec())
        .collect_vec();
    let columns = (0..3).map(|column| (column..9).step_by(3).collect_vec());
    check(&rows, |it| slowed(&[4], 1.5, it), &["slow_run 3 4 5"]);
    let both = rows.into_iter().chain(columns).collect_vec();
    check(&both, |it| slowed(&[4], 1.5, it), &["slow_host 4"]);
}

#[test]
fn one_file_may_hold_more_runs_than_a_calibration_takes() {
    let mut cluster = Cluster::new(NOISE, 0);
    cluster.run(&all_pairs(25), |it| slowed(&[24], 1.3, it));
    let joined = cluster.logs.iter().map(|(_, text)| text).join("");
    cluster.logs = vec![("all.log".into(), joined)];
    assert_eq!(cluster.findings(), ["slow_host 24"]);
}

#[test]
fn a_slow_host_is_found_although_its_runs_have_other_sizes() {
    let (with_it, without_it): (Vec<_>, Vec<_>) =
        all_pairs(6).into_iter().partition(|it| it.contains(&2));
    let mut cluster = Cluster::new(0.01, 0);
    cluster.run(&without_it, |_| 1.0);
    cluster.sizes = vec![1_000_000_000, 2_000_000_000];
    cluster.run(&with_it, |_| 2.0);
    assert_eq!(cluster.findings(), ["slow_host 2"]);
}

#[test]
fn a_slow_host_is_found_although_its_ranks_were_dealt_out_in_turn() {
    let mut cluster = Cluster::new(0.01, 0);
    cluster.run(&all_pairs(6), |hosts| if hosts[0] == 0 { 2.0 } else { 1.0 });
    for partner in 1..6 {
        cluster.edit(&[0, partner], |text| {
            let second = |host| format!("Rank {host} Pid 7 on node-");
            text.replace(
                &format!("{}0", second(1)),
                &format!("{}{partner}", second(1)),
            )
            .replace(
                &format!("{}{partner}", second(8)),
                &format!("{}0", second(8)),
            )
        });
    }
    assert_eq!(cluster.findings(), ["slow_host 0"]);
}

#[test]
fn what_cannot_be_judged_is_not_called_healthy() {
    let mut cluster = Cluster::new(0.01, 0);
    cluster.run(&[vec![0, 1], vec![0, 2], vec![0, 3]], |_| 2.0);
    cluster.run(&[vec![0, 3]], |_| 20.0);
    let diagnosis = cluster.diagnose(None);
    assert!(diagnosis.warnings[0].starts_with("the speed of node-0 is not judged"));
    assert!(diagnosis.warnings[1].ends_with("see logs/node-0-node-3.log"));
    assert!(
        diagnosis
            .to_text()
            .contains("No fault was found in what could be judged")
    );
}
