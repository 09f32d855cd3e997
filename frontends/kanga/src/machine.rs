//! Schedules for the machine that a group finds itself on.

use std::sync::Arc;

use kanga_compiler::{Algorithm, Limit, Policy, Program, Request, Select};
use kanga_cpu::{Call, Hosts, Link, Lowered, Members, Portion};
use kanga_ir::{
    Band, Collective, Instruction, Kind, Order, Place, Proved, Rank, Step, Topology, prove,
    topology::{Axis, Scope, Terms, TopologySpec, Wiring},
    units::{Bandwidth, Bytes, Latency},
};

use crate::recent::Recent;

/// An MPI program may expect a rooted call of this size to wait only for the data that it needs.
const SMALL_CALL: Bytes = Bytes(64 << 10);

/// These stand in where the network has not been measured.
const TYPICAL_LINK: Link = Link {
    message_nanoseconds: 0,
    latency_nanoseconds: 3000,
    bytes_per_second: 12_500_000_000,
};

#[derive(PartialEq)]
struct Key {
    kind: Kind,
    root: usize,
    pairs: Vec<(usize, usize)>,
    portion: Portion,
    hosts: Hosts,
    order: Order,
    members: Members,
}

/// Returns a schedule for the call.
pub(crate) fn supply(
    call: Call,
    hosts: &Hosts,
    order: Order,
    members: Members,
) -> Result<Arc<Lowered>, String> {
    static COMPILED: Recent<Key> = Recent::new();
    let key = Key {
        kind: call.kind,
        root: call.root,
        pairs: call.pairs.to_vec(),
        portion: call.portion,
        hosts: hosts.clone(),
        order,
        members,
    };
    COMPILED.get(key, || {
        let refusal = |error| format!("none compiles for this machine:\n{error}");
        let lowered = if call.portion == Portion::Whole {
            let link = hosts.link.unwrap_or(TYPICAL_LINK);
            let proved = compile(call, hosts.by_position(), link, order).map_err(refusal)?;
            Lowered::for_members(&proved, 0, 0, members)
        } else {
            // The root's own link is the bottleneck of a gather or a scatter, so nothing is gained by
            // relays. On one host every block goes straight to its reader.
            let one_host = vec![0; hosts.by_position().len()];
            let whole = Call::of(call.kind);
            let proved = compile(whole, &one_host, TYPICAL_LINK, order).map_err(refusal)?;
            Lowered::of_portion(&proved, call)
        };
        lowered.map_err(|error| error.to_string())
    })
}

/// Every node is as large as the fullest host, and the group lists the ranks that are taken.
fn compile(call: Call, hosts: &[usize], link: Link, order: Order) -> Result<Proved, String> {
    let mut members_per_host = vec![0; hosts.iter().max().map_or(0, |last| last + 1)];
    let mut cores = vec![];
    for &host in hosts {
        cores.push(members_per_host[host]);
        members_per_host[host] += 1;
    }
    let host_count = members_per_host.len() as u32;
    let core_count = members_per_host.into_iter().max().unwrap_or(1);
    let rank = |(&host, core): (&usize, u32)| Rank(host as u32 * core_count + core);
    let group = hosts.iter().zip(cores).map(rank).collect();

    let collective = Collective {
        order,
        root: call.root,
        pairs: call.pairs.to_vec(),
        ..Collective::new("call", call.kind, vec![group])
    };
    let topology = topology(host_count, core_count, link)?;
    let proved = compile_on(topology, collective.clone(), policy(host_count, core_count))?;
    // The binomial tree sums in an order of its own.
    if call.kind.has_root() && host_count > 1 && order == Order::Any {
        return with_tree_for_small_calls(&proved, collective);
    }
    Ok(proved)
}

fn compile_on(
    topology: Topology,
    collective: Collective,
    policy: Policy,
) -> Result<Proved, String> {
    let program = Program::new(topology, vec![Request::new(collective, policy)]);
    kanga_compiler::compile_quietly(&program).map_err(|errors| errors.to_string())
}

/// Makes a small broadcast or reduce follow the binomial tree over the positions, as MPICH's does.
///
/// Counting from the root, no rank then needs data from a later rank in a broadcast, or from an
/// earlier one in a reduce. Some MPI programs rely on that, and would hang with a cheaper schedule.
fn with_tree_for_small_calls(proved: &Proved, collective: Collective) -> Result<Proved, String> {
    let policy = Policy {
        algorithm: Some(Algorithm::BinomialTree),
        ..Policy::default()
    };
    // The tree is compiled for one node whose ranks are the positions, and then renamed.
    let group = collective.groups[0].clone();
    let size = group.len() as u32;
    let by_position = Collective {
        groups: vec![(0..size).map(Rank).collect()],
        ..collective
    };
    let tree = compile_on(topology(1, size, TYPICAL_LINK)?, by_position, policy)?;
    let tree = &tree.collectives[0].bands[0];

    let mut schedule = kanga_ir::Schedule::clone(proved);
    let bands = &mut schedule.collectives[0].bands;
    bands.retain(|band| band.max_bytes.is_none_or(|largest| largest > SMALL_CALL));
    let tree_band = Band {
        max_bytes: Some(SMALL_CALL),
        steps: tree.steps.iter().map(|it| renamed(it, &group)).collect(),
        ..tree.clone()
    };
    bands.insert(0, tree_band);
    prove(schedule).map_err(|fault| fault.to_string())
}

/// Replaces each position in a step by the rank that `group` has there.
fn renamed(step: &Step, group: &[Rank]) -> Step {
    let rename = |place: &Place| Place {
        rank: group[place.rank.0 as usize],
        ..*place
    };
    let mut renamed = Step::default();
    for Instruction {
        chunks, to, from, ..
    } in step.iter()
    {
        renamed.push(chunks, rename(&to), from.iter().map(rename));
    }
    renamed
}

/// The figures only rank the algorithms across hosts. Those of shared memory are typical ones.
fn topology(hosts: u32, cores: u32, link: Link) -> Result<Topology, String> {
    let switch = |ports| Wiring::Switch {
        ports,
        rails: false,
    };
    let memory = Axis {
        bandwidth: Bandwidth(20_000_000_000),
        latency: Latency::from_nanoseconds(200),
        ..Axis::new("core", Scope::Node, cores, switch(None))
    };
    let network = Axis {
        bandwidth: Bandwidth(link.bytes_per_second),
        latency: Latency::from_nanoseconds(link.latency_nanoseconds),
        terms: Terms {
            message: Latency::from_nanoseconds(link.message_nanoseconds),
            ..Terms::default()
        },
        ..Axis::new("host", Scope::Cluster, hosts, switch(Some(1)))
    };
    let spec = TopologySpec {
        name: "detected".into(),
        axes: vec![memory, network],
        ..TopologySpec::default()
    };
    Topology::new(spec).map_err(|errors| errors[0].to_string())
}

fn policy(hosts: u32, cores: u32) -> Policy {
    // The runtime's passes make a pipeline already.
    let mut policy = Policy {
        channels: Some(1),
        slices: Some(1),
        ..Policy::default()
    };
    if hosts > 1 {
        policy.select = Select::Cost;
        // The searches would take too long for a first call.
        policy.disable(Algorithm::Planned);
        policy.disable(Algorithm::Synth);
        return policy;
    }

    // In shared memory every rank reads every other at the same cost, so mesh is best at any size.
    policy.disable(Algorithm::IntraRdh);
    policy.limits.insert(Limit::MeshMax, u64::MAX);
    // An all-reduce takes one step while reading all of everyone's input costs less than a second
    // wait. These limits are measured on two ranks and on eight.
    let single_step_max = match cores {
        ..=2 => 256 << 10,
        _ => (128 << 10) / u64::from(cores),
    };
    policy.limits.insert(Limit::SingleStepMax, single_step_max);
    policy
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;
    use kanga_tools::harness::{Launcher, TestRun};
    use strum::VariantArray;

    use super::*;

    #[test]
    fn a_small_broadcast_flows_from_earlier_positions_to_later_ones() {
        let call = Call::rooted(Kind::Broadcast, 0);
        let proved = compile(call, &[0, 1, 1, 0, 2, 0, 1], TYPICAL_LINK, Order::Any).unwrap();
        let collective = &proved.collectives[0];
        let position = |place: Place| collective.groups[0].iter().position(|&it| it == place.rank);
        for instruction in collective.bands[0].steps.iter().flat_map(Step::iter) {
            assert!(position(instruction.from[0]) <= position(instruction.to));
        }
    }

    #[test]
    fn a_network_with_a_longer_latency_keeps_the_fewest_steps_up_to_a_larger_size() {
        let first_band_limit = |latency_nanoseconds| {
            let link = Link {
                latency_nanoseconds,
                ..TYPICAL_LINK
            };
            let proved = compile(Call::of(Kind::AllReduce), &[0, 1, 2, 3], link, Order::Any);
            proved.unwrap().collectives[0].bands[0].max_bytes.unwrap()
        };
        assert!(first_band_limit(1_000_000).0 > 100 * first_band_limit(1000).0);
    }

    #[test]
    fn every_placement_gets_right_schedules_that_know_it() {
        let (even, dealt) = (vec![0, 0, 1, 1, 2, 2], vec![0, 1, 0, 1]);
        for hosts in [
            vec![0],
            vec![0; 13],
            even,
            dealt,
            (0..5).collect(),
            [vec![0; 7], vec![1; 8]].concat(),
        ] {
            for (&kind, &order) in iproduct!(Kind::VARIANTS, Order::VARIANTS) {
                if order != Order::Any && !kind.reduces() {
                    continue;
                }
                let last = hosts.len() - 1;
                let pairs: &[_] = if kind == Kind::Permute {
                    &[(last, 0)]
                } else {
                    &[]
                };
                let call = Call {
                    pairs,
                    ..Call::rooted(kind, if kind.has_root() { last } else { 0 })
                };
                let proved = &compile(call, &hosts, TYPICAL_LINK, order).unwrap();
                assert_eq!(
                    Lowered::new(proved, 0, 0).unwrap().misplacement(&hosts),
                    None
                );
                for count in [3, 20_001] {
                    let outcome = Launcher::Threads.run_random(&TestRun::once(proved), count, 1);
                    assert_eq!(outcome.err(), None);
                }
            }
        }
    }
}
