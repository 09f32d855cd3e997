//! Tests the topology in NCCL's debug log.

use itertools::Itertools;

use super::machine::{assert_refused, import};

const TWO_SWITCHES: &str = "\
CPU/0-0 (1/1/2)
+ PCI[24.0] - PCI/0-10000 (1000c0101000ffff)
              + PCI[24.0] - GPU/0-11000 (0)
              + PCI[24.0] - GPU/0-12000 (1)
              + PCI[24.0] - NIC/0-13000
                            + NET[3.1] - NET/0-0 (0/1a2b/1/3.125000)
+ SYS[10.0] - CPU/0-1
CPU/0-1 (1/1/2)
+ PCI[12.0] - PCI/0-20000 (1000c0101000ffff)
              + PCI[24.0] - GPU/0-21000 (2)
              + PCI[24.0] - GPU/0-22000 (3)
+ SYS[10.0] - CPU/0-0";

pub fn sample() -> String {
    logged(1, TWO_SWITCHES)
}

/// Returns what one thread prints for a topology.
fn logged(thread: u32, topology: &str) -> String {
    let whole = format!("=== System : maxBw 24.0 totalBw 24.0 ===\n{topology}\n==========");
    let with_prefix = |line| format!("w1:7:{thread} [{thread}] NCCL INFO {line}\n");
    whole.lines().map(with_prefix).collect()
}

/// Returns two GPUs of a host, each with the lines that `links` gives for its rank.
fn host(number: u32, kind: &str, links: impl Fn(u32) -> String) -> String {
    let gpu = |rank: u32| {
        let links = links(rank)
            .lines()
            .map(|link| format!("\n              + {link}"))
            .join("");
        format!(
            "+ PCI[48.0] - {kind}/{number}-{}000 ({rank}){links}",
            rank % 2 + 1
        )
    };
    format!(
        "CPU/{number}-0 (1/2/-1)\n{}\n{}\n",
        gpu(2 * number),
        gpu(2 * number + 1)
    )
}

#[test]
fn the_tree_has_the_rates_of_the_log() {
    let machine = import(&sample(), "--nodes 2");
    assert_eq!(machine.shape(), "switch(2) spine(2) switch(2)");
    assert_eq!(machine.rates_from_first([1, 2, 4]), [24.0, 10.0, 3.125]);
    assert_eq!(machine.warnings, "");
}

#[test]
fn one_printout_is_picked_from_a_mixed_log() {
    let smaller = logged(3, "CPU/0-0 (1/1/2)\n+ PCI[24.0] - GPU/0-11000 (0)");
    let other_rank = logged(2, TWO_SWITCHES);
    let sample = sample();
    let mixed = sample.lines().interleave(other_rank.lines());
    let stamped =
        |(index, line)| format!("[1,0]<stdout>: [10:00:{index}] {line}\n+ step {index}\n");
    let mixed = smaller + &mixed.enumerate().map(stamped).join("");
    let early_version = sample.replace("/0-", "/").replace("Bw", "Width");
    let without_prefixes = sample.replace("w1:7:1 [1] NCCL INFO ", "");
    for file in [mixed, early_version, without_prefixes] {
        assert_eq!(
            import(&file, "").source,
            import(&sample, "").source,
            "{file}"
        );
    }
}

#[test]
fn links_are_counted_and_tell_the_generation() {
    for (link, shape, rate, remark) in [
        (
            "NVL[370.8] - NVS/0-0",
            "switch(2)",
            370.8,
            "18 NVLinks of 20.6",
        ),
        ("NVL[360.0] - NVS/0-0", "switch(2)", 360.0, "nccl = hopper"),
        (
            "NVL[721.8] - NVS/0-0",
            "switch(2)",
            721.8,
            "nccl = blackwell",
        ),
        (
            "NVL[264.0] - NVS/0-0",
            "switch(2)",
            264.0,
            "12 NVLinks of 22",
        ),
        ("NVL[80.0] - GPU/0-PEER", "full(2)", 80.0, "4 NVLinks of 20"),
        ("XGMI[48.0] - GPU/0-PEER", "full(2)", 48.0, "1 xGMI link"),
    ] {
        for kind in ["GPU", "DEV"] {
            let links = |rank| {
                link.replace("PEER", &format!("{}000", 2 - rank))
                    .replace("GPU", kind)
            };
            let machine = import(&logged(1, &host(0, kind, links)), "");
            assert_eq!(machine.shape(), shape);
            assert_eq!(machine.rate(0, 1), rate);
            machine.assert_says(remark);
        }
    }
}

#[test]
fn hosts_of_one_nvlink_domain_are_a_pod_unless_a_gpu_is_off_it() {
    let pod = |off: u32| {
        let links = |rank| {
            if rank == off {
                String::new()
            } else {
                "NVL[721.8] - NVS/0-0".into()
            }
        };
        logged(1, &(host(0, "GPU", links) + &host(1, "GPU", links)))
    };
    assert_eq!(import(&pod(9), "").shape(), "switch(2) spine(2)");
    assert_refused(&pod(3), "", "rank 3 has no NVLink");
    assert_refused(&pod(9), "--gpu mi300x", "contradicts the log");
}

#[test]
fn a_link_between_switches_bypasses_the_cpus() {
    let first_gpu = "+ PCI[24.0] - GPU/0-11000";
    let link = format!("+ LOC[5000.0] - PCI/0-20000\n              {first_gpu}");
    let file = logged(1, &TWO_SWITCHES.replace(first_gpu, &link));
    assert_eq!(import(&file, "").rate(0, 3), 24.0);
}

#[test]
fn damage_is_named() {
    let flattened = TWO_SWITCHES.lines().map(str::trim).join("\n");
    assert_refused(&logged(1, &flattened), "", "lost their indentation");
    let only_pcie = flattened.lines().take(4).join("\n");
    assert_refused(&logged(1, &only_pcie), "", "lost their indentation");
    assert_refused(&sample().replace("[12.0]", "[fast]"), "", "line 10: ");
    assert_refused(
        "w:1:2 [0] NCCL INFO Init COMPLETE",
        "",
        "NCCL_DEBUG_SUBSYS=GRAPH",
    );
    import(&sample().lines().take(5).join("\n"), "").assert_says("cut short");
}
