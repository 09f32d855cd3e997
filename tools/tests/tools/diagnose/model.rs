//! Tests the comparison with a topology, and the source that is inferred.

use itertools::Itertools;
use kanga_ir::{Topology, topology::Fault};
use kanga_tools::diagnose::{Cause, FindingKind};

use super::cluster::{Cluster, across, all_pairs, each_alone, healthy, slowed, topology_of};

fn h100(nodes: usize) -> Topology {
    topology_of(&format!("topology t {{ use dgx_h100(nodes = {nodes}) }}"))
}

#[track_caller]
fn assert_near(value: f64, expected: f64) {
    assert!(
        (value / expected - 1.0).abs() < 0.03,
        "{value} is not {expected}"
    );
}

#[test]
fn healthy_runs_meet_the_model() {
    let mut cluster = Cluster::new(0.02, 0);
    cluster.run(&all_pairs(6), healthy);
    for nodes in [2, 6, 64] {
        assert!(cluster.diagnose(Some(&h100(nodes))).findings.is_empty());
    }
}

#[test]
fn a_shortfall_lists_the_faults_that_would_explain_it() {
    let mut cluster = Cluster::new(0.0, 0);
    cluster.run(&all_pairs(4), |_| 2.0);
    assert_eq!(cluster.findings(), [""; 0]);
    let findings = cluster.diagnose(Some(&h100(4))).findings;
    let finding = findings.into_iter().exactly_one().unwrap();
    assert_eq!(finding.kind, FindingKind::BelowModel);
    assert_eq!(finding.logs.len(), 6);
    assert_near(finding.ratio.unwrap(), 2.0);

    let [one_port, fewer_ports, all_ports, inside] = &finding.explanations[..] else {
        panic!("{finding:?}");
    };
    assert_eq!(one_port.cause, Cause::OneSlowPort);
    assert_near(one_port.factor.unwrap(), 0.5);
    assert_eq!(fewer_ports.ports, Some(4));
    assert_eq!(all_ports.cause, Cause::AllPortsSlow);
    assert_near(all_ports.factor.unwrap(), 0.5);
    assert_eq!(inside.cause, Cause::SlowInsideHost);
    assert!(finding.next_test.unwrap().contains("NCCL_TESTS_DEVICE"));
}

#[test]
fn smaller_sizes_must_miss_the_model_by_more() {
    let is_found = |size: u64, slowdown: f64| {
        let mut cluster = Cluster::new(0.0, 0);
        cluster.sizes = vec![size];
        cluster.run(&all_pairs(2), |_| slowdown);
        !cluster.diagnose(Some(&h100(2))).findings.is_empty()
    };
    assert!(is_found(4 << 30, 1.25));
    assert!(!is_found(256 << 20, 1.25));
    assert!(is_found(256 << 20, 2.0));
    assert!(!is_found(1 << 20, 50.0));
}

#[test]
fn a_shortfall_on_one_host_blames_no_network() {
    let mut cluster = Cluster::new(0.0, 0);
    cluster.run(&each_alone(1), healthy);
    let findings = cluster.diagnose(Some(&h100(2))).findings;
    let causes = findings[0].explanations.iter().map(|it| it.cause);
    assert_eq!(
        causes.collect_vec(),
        [Cause::OneSlowGpu, Cause::AllGpusSlow]
    );
}

#[test]
fn a_topology_that_fits_no_log_is_refused() {
    let mut cluster = Cluster::new(0.0, 0);
    cluster.run(&all_pairs(3), healthy);
    let reasons = cluster.try_diagnose(Some(&h100(1))).err().unwrap();
    assert!(reasons[0].contains("it ran on 2 hosts, and the machine has 1 node"));
}

#[test]
fn a_slow_host_becomes_a_fault_of_its_own_ranks() {
    let mut cluster = Cluster::new(0.0, 0);
    cluster.run(&all_pairs(12), |it| slowed(&[10], 1.25, it));
    for given in [None, Some(h100(2)), Some(h100(12))] {
        let source = cluster.diagnose(given.as_ref()).source.unwrap();
        let topology = topology_of(&source);
        assert_eq!(topology.ranks(), 96);
        let [
            Fault::Slow {
                first,
                last,
                axis,
                factor,
            },
        ] = topology.faults()
        else {
            panic!("{source}");
        };
        assert_eq!((first.0..=last.0, axis.as_str()), (80..=87, "host"));
        assert_near(*factor, 0.8);
    }
}

/// The model must give the logs' times on the inferred machine, and must need its faults for that.
#[test]
fn the_inferred_source_explains_the_logs() {
    let slowdowns: [fn(&[usize]) -> f64; 4] = [
        |hosts| slowed(&[3], 2.0, hosts),
        |hosts| across(2, 1.6, hosts),
        |hosts| 3.0 * slowed(&[3], 1.5, hosts),
        |hosts| across(2, 1.5, hosts).max(slowed(&[3], 1.25, hosts)),
    ];
    for (program, bandwidth) in [("alltoall", 87e9), ("all_reduce", 460e9)] {
        for slowdown in slowdowns {
            let mut cluster = Cluster::new(0.005, 0);
            cluster.program = program;
            cluster.bandwidth = bandwidth;
            cluster.run(&all_pairs(7), slowdown);
            let is_below = |topology: &Topology| {
                let findings = cluster.diagnose(Some(topology)).findings;
                findings.iter().any(|it| it.kind == FindingKind::BelowModel)
            };
            assert!(is_below(&h100(7)));
            for given in [None, Some(h100(7))] {
                let source = cluster.diagnose(given.as_ref()).source.unwrap();
                assert!(!is_below(&topology_of(&source)), "{program}\n{source}");
            }
        }
    }
}

#[test]
fn a_node_that_does_not_fit_leaves_the_others_judged() {
    let topology = topology_of("topology t { use dgx_h100(nodes = 4) faults { absent(0) } }");
    let mut cluster = Cluster::new(0.01, 0);
    cluster.run(&all_pairs(4), |_| 2.0);
    let diagnosis = cluster.diagnose(Some(&topology));
    assert_eq!(diagnosis.findings[0].hosts, ["node-1", "node-2", "node-3"]);
    assert!(diagnosis.warnings[0].contains("not compared with the topology"));
}

#[test]
fn a_measured_fault_replaces_the_given_one_of_the_same_links() {
    let given = topology_of(
        "topology t { use dgx_h100(nodes = 4) faults {
            slow(16 .. 23, axis = host, factor = 0.3)
            slow(16, axis = gpu, factor = 0.9)
        } }",
    );
    let mut cluster = Cluster::new(0.0, 0);
    cluster.run(&all_pairs(4), |it| slowed(&[2], 2.0, it));
    let inferred = topology_of(&cluster.diagnose(Some(&given)).source.unwrap());
    let [kept, Fault::Slow { factor, .. }] = inferred.faults() else {
        panic!("{:?}", inferred.faults());
    };
    assert_eq!(kept, &given.faults()[1]);
    assert_near(*factor, 0.5);
}

#[test]
fn a_shortfall_that_rests_on_a_guess_says_so() {
    let mut cluster = Cluster::new(0.0, 0);
    let row = "1000000000 250000000 float sum -1 20000 50.00 50.00 0";
    cluster
        .logs
        .push(("a.log".into(), format!("all_reduce_perf\n{row}")));
    let diagnosis = cluster.diagnose(Some(&h100(2)));
    assert_eq!(diagnosis.findings[0].kind, FindingKind::BelowModel);
    assert!(diagnosis.warnings[0].contains("taken to have run on the first 2 ranks"));
}
