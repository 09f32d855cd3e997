//! Tests the import of the table and the JSON of `neuron-ls`.

use fastrand::Rng;
use itertools::Itertools;
use kanga_ir::topology::Wiring;

use super::machine::{assert_refused, elaborate, import, try_import};

// These are 48 and 128 GiB/s, in GB/s.
const TRN1_LINK: f64 = 51.54;
const TRN2_LINK: f64 = 137.439;

/// These are three devices of trn2, in a line.
pub const JSON: &str = r#"[
  {"neuron_processes": [{"pid": 1}], "neuron_device": 0, "connected_to": [1], "nc_count": 4, "memory_size": 103079215104},
  {"neuron_device": 1, "connected_to": [0, 2], "nc_count": 4},
  {"neuron_device": 2, "connected_to": [1], "nc_count": 4}
]"#;

/// Returns the table of a 4×4 torus.
pub fn sample() -> String {
    table("trn1.32xlarge", &torus(&[4, 4], &Vec::from_iter(0..16)))
}

/// Takes the neighbours of each device.
pub fn table(instance_type: &str, neighbours: &[Vec<usize>]) -> String {
    let mut table = format!(
        "instance-type: {instance_type}\n\
         +--+\n\
         | NEURON | NEURON | NEURON | CONNECTED | PCI |\n\
         | DEVICE | CORES | MEMORY | DEVICES | BDF |\n\
         +--+\n"
    );
    for (device, neighbours) in neighbours.iter().enumerate() {
        let neighbours = neighbours.iter().join(", ");
        table += &format!("| {device} | 2 | 32 GB | {neighbours} | 00:1e.0 |\n");
    }
    table + "+--+\n"
}

/// Returns the sorted neighbours of each device, given the device at each position of a torus.
fn torus(sides: &[usize], devices: &[usize]) -> Vec<Vec<usize>> {
    let mut neighbours = vec![vec![]; devices.len()];
    let mut stride = 1;
    for &side in sides {
        for (position, &device) in devices.iter().enumerate() {
            let here = position / stride % side;
            for there in [(here + 1) % side, (here + side - 1) % side] {
                neighbours[device].push(devices[position - here * stride + there * stride]);
            }
            neighbours[device].sort();
        }
        stride *= side;
    }
    neighbours
}

#[test]
fn a_torus_in_order_keeps_its_numbers() {
    let machine = import(&sample(), "--nodes 2");
    assert_eq!(machine.shape(), "switch(2) ring(4) ring(4) switch(2)");
    assert_eq!(machine.rates_from_first([2, 32]), [TRN1_LINK, 12.5]);
    machine.assert_says("ports = 8");
    assert!(!machine.source.contains("order"));
}

#[test]
fn a_shuffled_torus_is_found_and_its_order_is_right() {
    let tori: [&[usize]; 7] = [
        &[12],
        &[4, 4],
        &[5, 3],
        &[8, 4],
        &[16, 16],
        &[4, 4, 4],
        &[6, 5, 3],
    ];
    for (sides, seed) in tori.into_iter().zip(0..) {
        let mut devices = Vec::from_iter(0..sides.iter().product());
        Rng::with_seed(seed).shuffle(&mut devices);
        let neighbours = torus(sides, &devices);
        let source = try_import(table("trn1", &neighbours), "").unwrap().source;

        let axes = elaborate(&source).topology.spec().axes;
        let rings = axes.iter().filter(|axis| axis.wiring == Wiring::Ring);
        let found_sides = rings.map(|axis| axis.size as usize).collect_vec();
        assert_eq!(found_sides, sides, "{source}");
        assert_eq!(torus(sides, &stated_order(&source)), neighbours, "{source}");
    }
}

/// Reads the list of devices in the comment above a topology.
fn stated_order(source: &str) -> Vec<usize> {
    let (_, rest) = source.split_once("order:").unwrap();
    let (list, _) = rest.split_once('.').unwrap();
    let numbers = list.split([',', '#']).map(str::trim);
    numbers.filter_map(|number| number.parse().ok()).collect()
}

#[test]
fn what_only_looks_like_a_torus_is_a_graph() {
    let neighbours = |device: usize| {
        [1, 4, 12, 15]
            .map(|distance| (device + distance) % 16)
            .into()
    };
    let twisted = (0..16).map(neighbours).collect_vec();
    let machine = import(&table("trn1", &twisted), "");
    assert_eq!(machine.shape(), "switch(2) graph(16)");
    assert_eq!(machine.rate(6, 8), TRN1_LINK);
    assert!(machine.rate(0, 4) > 0.0, "its devices pass traffic on");
}

#[test]
fn a_container_sees_a_part_of_the_machine() {
    let in_line = import(
        &table("inf2.48xlarge", &[vec![11, 1], vec![0, 2], vec![1, 3]]),
        "",
    );
    assert_eq!(in_line.shape(), "switch(2) line(3)");
    in_line.assert_says("does not list (3, 11)");

    let apart = import(&table("inf2.48xlarge", &[vec![1], vec![], vec![9]]), "");
    assert_eq!(apart.rate(2, 0), TRN1_LINK);
    apart.assert_says("one end only");
    assert_eq!(apart.rate(0, 4), 12.0);
    apart.assert_says("over PCIe is assumed");
}

#[test]
fn logical_cores_are_the_ranks_and_processes_add_no_device() {
    let file = "
        | NEURON | NEURON | LOGICAL | NEURON | CONNECTED | PID | COMMAND |
        | DEVICE | CORES  |   NC    | MEMORY |  DEVICES  |     |         |
        | 4      | 8      | 4       | 96 GB  | 5         | 77  | a | b   |
        |        |        |         |        |           | 78  | c       |
        | 5      | 8      | 4       | 96 GB  | 4         | 77  | a       |";
    let machine = import(file, "");
    assert_eq!(machine.shape(), "switch(4) full(2)");
    assert_eq!(machine.rate(0, 4), TRN2_LINK);
    machine.assert_says("in this order: 4, 5.");
}

#[test]
fn a_markdown_table_is_read() {
    let file = "| Neuron Device | Neuron Cores |\n|---|---|\n| 0 | 2 |";
    assert_eq!(import(file, "").shape(), "switch(2) switch(1)");
}

#[test]
fn both_forms_of_json_are_read() {
    let machine = import(
        &format!("[me@host ~]$ neuron-ls -j\n{JSON}\n[me@host ~]$"),
        "",
    );
    assert_eq!(machine.shape(), "switch(4) line(3)");
    assert_eq!(machine.rate(0, 4), TRN2_LINK);
    machine.assert_says("assumed to be trn2");

    let instance = r#"{"instance_type": "inf2.24xlarge"}"#;
    let wrapped = format!(r#"{{"instance_info": {instance}, "devices": {JSON}}}"#);
    assert_eq!(import(&wrapped, "").rate(0, 4), TRN1_LINK);
    import(&wrapped.replace("inf2", "trn9"), "").assert_says("no figures for this kind");
}

#[test]
fn faults_are_named() {
    let check = |file: &str, cause| assert_refused(file, "", cause);
    let with_row = |start| sample().replace("| 3 | 2 |", start);
    check(&with_row("| 2 | 2 |"), "device 2 twice");
    check(&with_row("| 3 | 4 |"), "device 3 has 4");
    check(
        &with_row("| 3 | two |"),
        "line 9: `two` is not a number of cores",
    );
    check(
        &with_row("| three | 2 |"),
        "line 9: `three` is not the number of a device",
    );
    check(&table("trn1", &[]), "no device");
    check(&JSON[..150], "line 3: the JSON is cut short");
    check(
        &JSON.replace("nc_count", "cores"),
        "`nc_count` needs a whole number",
    );
}
