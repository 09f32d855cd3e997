//! Tests the XML of `lstopo`.

use itertools::Itertools;

use super::machine::{assert_refused, import};

const GPU_TYPE: &str = "0302 [10de:20b0] [10de:134f] a1";

/// Returns two packages, each with a switch that holds two GPUs and a network card.
pub fn sample() -> String {
    let package = |first: u32| {
        let card = pci_device(first + 20, "0207 [15b3:101b] [15b3:0007] 00", "");
        let devices = gpu(first, "NVIDIA L4") + &gpu(first + 1, "NVIDIA L4") + &card;
        let switch = bridge("31.507692", &bridge("15.753846", &devices));
        format!(r#"<object type="Package"><object type="Bridge">{switch}</object></object>"#)
    };
    topology(&(package(0) + &package(2)), "")
}

fn topology(objects: &str, distances: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?>\n<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n\
         <topology version=\"2.0\">\n<object type=\"Machine\">\n{objects}</object>\n\
         {distances}</topology>\n"
    )
}

fn bridge(speed: &str, inside: &str) -> String {
    let attributes = format!(r#"pci_busid="0000:00:01.0" pci_link_speed="{speed}""#);
    format!("<object type=\"Bridge\" {attributes}>\n{inside}</object>\n")
}

fn pci_device(bus: u32, pci_type: &str, inside: &str) -> String {
    let attributes = format!(r#"pci_busid="0000:{bus:02x}:00.0" pci_type="{pci_type}""#);
    format!("<object type=\"PCIDev\" {attributes} pci_link_speed=\"31.507692\">{inside}</object>\n")
}

fn gpu(number: u32, product: &str) -> String {
    let info = format!(r#"<info name="GPUModel" value="{product}"/>"#);
    let device = format!(
        r#"<object type="OSDev" gp_index="10{number}" name="nvml{number}">{info}</object>"#
    );
    pci_device(number, GPU_TYPE, &device)
}

/// Returns two GPUs with a matrix of NVLinks, whose values are split as hwloc splits them.
fn linked(product: &str, indexes: &str, values: &[u32]) -> String {
    let pieces = values
        .chunks(4)
        .map(|piece| format!("<u64values>{} </u64values>", piece.iter().join(" ")));
    let matrix = format!(
        "<distances2hetero name=\"NVLinkBandwidth\"><indexes>{indexes}</indexes>{}</distances2hetero>",
        pieces.collect::<String>()
    );
    topology(&(gpu(0, product) + &gpu(1, product)), &matrix)
}

#[test]
fn the_tree_the_model_and_the_cards_are_read() {
    let machine = import(&sample(), "--nodes 2");
    assert_eq!(machine.shape(), "switch(2) spine(2) switch(2)");
    assert_eq!(machine.rates_from_first([1, 2]), [24.0, 12.0]);
    machine.assert_says("4 GPUs (l4)");
    machine.assert_says("2 network ports of 200 Gb/s");
    assert_refused(&sample(), "--gpu h100", "whose GPUs are l4");
    import(&sample().replace("31.507692", "4.000000"), "").assert_says("An idle GPU");
}

#[test]
fn the_matrix_gives_the_links() {
    let direct = linked(
        "NVIDIA A100 80GB PCIe",
        "100 101",
        &[1_000_000, 300_000, 300_000, 1_000_000],
    );
    let machine = import(&direct, "");
    assert_eq!(machine.shape(), "full(2)");
    assert_eq!(machine.rate(0, 1), 240.0);
    assert_refused(&direct.replace("A100", "Z1"), "", "give --gpu MODEL");
    assert_refused(
        &direct.replace("101<", "101 102<"),
        "",
        "a whole number for each pair",
    );

    let to_switches = [[0, 0, 75_000, 75_000]; 4].concat();
    let indexes = "OSDev:100 OSDev:101 PCIDev:7 PCIDev:8";
    let machine = import(&linked("Tesla V100-SXM3-32GB-H", indexes, &to_switches), "");
    assert_eq!(machine.shape(), "switch(2)");
    assert_eq!(machine.rate(0, 1), 120.0);

    let to_cpu = [[0, 0, 40_000]; 3].concat();
    let power = linked(
        "Tesla P100-SXM2-16GB",
        "OSDev:100 OSDev:101 Package:3",
        &to_cpu,
    );
    assert_eq!(import(&power, "").rate(0, 1), 36.0);
}

#[test]
fn bare_pci_devices_get_the_links_of_their_model() {
    let management_chip = pci_device(50, "0300 [1a03:2000] [1a03:2000] 41", "");
    let boards = |info: &str| {
        let gpus = (0..8).map(|bus| pci_device(bus, GPU_TYPE, info)).join("");
        topology(&(gpus + &management_chip), "")
    };
    let unnamed = import(&boards(""), "");
    assert_eq!(unnamed.rate(0, 7), 24.0);
    unnamed.assert_says("give --gpu MODEL");
    assert_eq!(import(&boards(""), "--gpu h100").rate(0, 7), 370.8);
    assert_refused(&boards(""), "--gpu v100", "machines differ");
    assert_refused(&boards(""), "--gpu mi300x", "whose GPUs are NVIDIA's");

    let info = r#"<info name="PCIDevice" value="GA100 [A100 SXM4 80GB]"/>"#;
    let named = import(&boards(info), "");
    assert_eq!(named.rate(0, 7), 240.0);
    named.assert_says("the usual board of a100");
    assert_refused(&topology(&management_chip, ""), "", "lists no GPU");
}
