//! Writes the source of a random machine with dead ports, or of an exchange with uneven counts.

use fastrand::Rng;
use itertools::Itertools;

use crate::{
    chance::Chance,
    collective::random_collective,
    topology::{Machine, random_machine},
};

pub fn random_incident(rng: &mut Rng) -> String {
    let has_counts = rng.one_in(3);
    let machine = if has_counts && rng.bool() {
        random_machine(rng)
    } else {
        damaged_cluster(rng)
    };
    let collective = if has_counts {
        uneven_exchange(rng, machine.ranks)
    } else {
        random_collective(rng, &machine)
    };
    format!("{}\n{collective}", machine.source)
}

fn damaged_cluster(rng: &mut Rng) -> Machine {
    let sizes = [rng.usize(2..5), rng.usize(2..4), rng.usize(1..3)];
    let [gpus, hosts, leaves] = sizes;
    let ranks = sizes.iter().product();
    let ports = rng.one_of(&["", "", ", ports = 2", ", ports = 8"]);
    let uplink = rng.one_of(&["oversubscription = 2", "bandwidth = 30 GB/s"]);
    let mut faults = vec![];
    for _ in 0..rng.usize(..4) {
        let axis = rng.one_of(&["host", "host", "host", "gpu", "leaf"]);
        faults.push(format!("down({}, axis = {axis})", rng.usize(..ranks)));
    }
    let source = format!(
        "topology t {{
            node {{ gpu = switch({gpus}, bandwidth = 100 GB/s, latency = 1 us, routed = {}, reduces = true) }}
            cluster {{
                host = switch({hosts}, bandwidth = 25 GB/s, latency = 3 us, rails = {}, routed = {}{ports})
                leaf = spine({leaves}, {uplink}, latency = 1 us)
            }}
            faults {{ {} }}
        }}",
        rng.one_in(4),
        rng.bool(),
        rng.one_in(4),
        faults.join(" ")
    );
    Machine {
        source,
        ranks,
        axis_names: ["gpu", "host", "leaf"].map(String::from).to_vec(),
    }
}

/// Many amounts are zero, and one receiver is hot.
fn uneven_exchange(rng: &mut Rng, members: usize) -> String {
    let hot = rng.usize(..members);
    let mut rows = vec![];
    for _ in 0..members {
        let mut row = (0..members)
            .map(|_| rng.one_of(&[0, 0, 1, 2]))
            .collect_vec();
        row[hot] += rng.one_of(&[0, 20]);
        rows.push(row);
    }
    let size = rng.one_of(&["1 KiB", "60 MiB"]);
    format!("collective c = all_to_all_v(size = {size}, counts = {rows:?})")
}
