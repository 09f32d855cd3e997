//! Tests the output of rocm-smi and amd-smi.

use itertools::Itertools;
use serde_json::json;

use super::machine::{assert_refused, import};

type Cell<'a> = &'a dyn Fn(usize, usize) -> &'static str;

/// Returns four GPUs in a ring, whose links from 0 to 1 and from 2 to 3 are fourfold.
pub fn sample() -> String {
    let bandwidth = |gpu: usize, peer: usize| match gpu ^ peer {
        1 => "50000-200000",
        2 => "50000-50000",
        _ => "0-0",
    };
    rocm_table("Weight between two GPUs", 4, &ring_weight)
        + &rocm_table("Link Type between two GPUs", 4, &|_, _| "XGMI")
        + &rocm_table("Bandwidth", 4, &bandwidth)
}

fn ring_weight(gpu: usize, peer: usize) -> &'static str {
    if gpu ^ peer == 3 { "30" } else { "15" }
}

fn rocm_table(title: &str, gpus: usize, cell: Cell) -> String {
    let labels = (0..gpus).map(|gpu| format!("GPU{gpu}")).collect_vec();
    format!("===== {title} =====\n{}\n", rows(&labels, "0", cell))
}

fn amd_table(title: &str, gpus: usize, cell: Cell) -> String {
    let labels = (0..gpus).map(|gpu| format!("0000:{gpu:x}c:00.0"));
    format!(
        "{title} TABLE:\n{}",
        rows(&labels.collect_vec(), "SELF", cell)
    )
}

fn rows(labels: &[String], diagonal: &str, cell: Cell) -> String {
    let mut text = format!("    {}\n", labels.join("  "));
    for (gpu, label) in labels.iter().enumerate() {
        let cell_of = |peer| {
            if peer == gpu {
                diagonal
            } else {
                cell(gpu, peer)
            }
        };
        text += &format!("{label}  {}\n", (0..labels.len()).map(cell_of).join("  "));
    }
    text
}

#[test]
fn a_board_is_a_full_mesh_in_every_form() {
    let rocm = rocm_table("Link Type between two GPUs", 3, &|_, _| "XGMI");
    // Some drivers give no bandwidth for any pair.
    let amd = amd_table("ACCESS", 3, &|_, _| "ENABLED")
        + &amd_table("LINK TYPE", 3, &|_, _| "XGMI")
        + &amd_table("NUMA BW", 3, &|_, _| "0-0")
        + &amd_table("ATOMICS", 3, &|_, _| "64,32");
    let markdown = rocm.replace("  ", " | ").replace("GPU1", "**GPU1**");
    let untitled = rocm.split_once('\n').unwrap().1.to_string();
    let key = |pair| format!("(Topology) Link type between DRM devices {pair}");
    let rocm_json =
        json!({"system": {key("0 and 1"): "XGMI", key("0 and 2"): "XGMI", key("1 and 2"): "XGMI"}});
    let links = [0, 1, 2].map(|gpu| json!({"gpu": gpu, "link_type": "XGMI", "weight": 15}));
    let amd_json = json!([0, 1, 2].map(|gpu| json!({"gpu": gpu, "links": links})));
    let prompted_json = format!("[me@host]$ amd-smi topology --json\n{amd_json:#}\n$ ");
    for file in [
        rocm,
        amd,
        markdown,
        untitled,
        rocm_json.to_string(),
        prompted_json,
    ] {
        let machine = import(&file, "--gpu mi325x");
        assert_eq!(machine.shape(), "full(3)", "{file}");
        assert_eq!(machine.rate(0, 2), 48.0);
        assert_eq!(machine.warnings, "");
        assert_eq!(machine.topology.nccl(), None);
        assert_refused(&file, "", "give --gpu MODEL, one of mi50, ");
        assert_refused(&file, "--gpu h100", "does not fit");
    }
}

#[test]
fn a_cell_may_fill_its_column() {
    let types = amd_table("LINK TYPE", 3, &|_, _| "XGMI");
    let apart = amd_table("NUMA BW", 3, &|_, _| "608000-608000");
    let joined = apart.replace("608000  ", "608000");
    let rate = |table: &str| import(&(types.clone() + table), "--gpu mi355x").rate(0, 2);
    assert_eq!(rate(&joined), rate(&apart));
}

#[test]
fn only_pairs_with_a_link_of_their_own_are_joined() {
    let counted = import(&sample(), "--gpu mi250x");
    assert_eq!(counted.rates_from_first([1, 2, 3]), [144.0, 36.0, 0.0]);
    assert_eq!(counted.warnings, "");

    let without_bandwidths = sample()
        .split("===== Bandwidth")
        .next()
        .unwrap()
        .to_string();
    let weighed = import(&without_bandwidths, "--gpu mi250x");
    assert_eq!(weighed.rates_from_first([1, 2, 3]), [36.0, 36.0, 0.0]);
    weighed.assert_says("does not count the xGMI links");

    let types = rocm_table("Link Type between two GPUs", 4, &|_, _| "XGMI");
    assert_eq!(import(&types, "--gpu mi300a").rate(0, 3), 96.0);
}

#[test]
fn a_board_with_a_dead_link_gets_a_warning() {
    let bandwidth = |gpu, peer| {
        if gpu + peer == 2 {
            "0-0"
        } else {
            "64000-64000"
        }
    };
    let file = amd_table("LINK TYPE", 3, &|_, _| "XGMI") + &amd_table("NUMA BW", 3, &bandwidth);
    import(&file, "--gpu mi300x").assert_says("check the machine for a fault");
}

#[test]
fn cpus_and_peer_access_are_read() {
    let types = rocm_table("Link Type between two GPUs", 4, &|_, _| "PCIE");
    let hops = |gpu, peer| if gpu / 2 == peer / 2 { "2" } else { "3" };
    let by_hops = rocm_table("Hops between two GPUs", 4, &hops) + &types;
    let node = |gpu| format!("GPU[{gpu}]\t\t: (Topology) Numa Node: {}\n", gpu / 2);
    let by_numa = types.clone() + "=== Numa Nodes ===\n" + &(0..4).map(node).join("");
    for file in [by_hops, by_numa] {
        let machine = import(&file, "--gpu w7900");
        assert_eq!(machine.rates_from_first([1, 2]), [24.0, 16.0]);
    }
    let access = rocm_table("Link accessibility between two GPUs", 4, &|_, _| "False");
    import(&(access + &types), "").assert_says("peer = false");
    import(&types, "--gpu mi300x").assert_says("check the machine for a fault");
}

#[test]
fn damage_is_named() {
    let check = |file: &str, cause| assert_refused(file, "--gpu mi250x", cause);
    let sample = sample();
    check(
        &sample.replacen("XGMI", "PCIE", 1),
        "GPU1 and GPU0 disagree",
    );
    check(
        &sample.replacen("XGMI", "XXXX", 1),
        "`XXXX` is no link type",
    );
    check(
        &sample.replacen("  30", "", 1),
        "line 3: the row of GPU0 should have 4 cells",
    );
    check(sample.rsplit_once("GPU3").unwrap().0, "is a part missing?");
    let partitions = rocm_table("Link Type between two GPUs", 64, &|_, _| "XGMI");
    check(&partitions, "If they are partitions");
}
