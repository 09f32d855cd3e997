//! Tests the import of NCCL's and RCCL's topology XML.

use super::{
    machine::{Machine, assert_refused, import},
    nccl_xml::{
        GPU_CLASS, LINK_SPEED, NVSWITCH_CLASS, bridge, gpus, link_to_gpu, link_to_switch,
        linked_gpus, nic, pci, sample, system,
    },
};

/// Returns a file with one CPU, under which each of `count` GPUs has the given links.
fn board(count: u32, links: impl Fn(u32) -> String) -> String {
    system(&[linked_gpus(&Vec::from_iter(0..count), links)])
}

fn pcie_pair() -> String {
    system(&[gpus(&[0, 1])])
}

#[test]
fn links_to_switches_add_up_to_one_port() {
    let machine = import(&board(3, |_| link_to_switch(2).repeat(6)), "");
    assert_eq!(machine.shape(), "switch(3)");
    assert_eq!(machine.rate(0, 2), 240.0);
    assert_eq!(machine.warnings, "");
    machine.assert_says("3.4 us, # assumed: link rate, latency, further terms");
}

#[test]
fn a_port_has_at_most_the_links_of_its_model() {
    let links = |rank| link_to_switch(if rank == 2 { 10 } else { 30 });
    let machine = import(&board(3, links), "");
    assert_eq!(machine.rates_from_first([1, 2]), [240.0, 200.0]);
    machine.assert_says("so 12 count");
}

#[test]
fn a_port_listed_for_each_peer_counts_once() {
    let links = |rank| link_to_gpu((rank + 1) % 3, 4) + &link_to_gpu((rank + 2) % 3, 4);
    let file = board(3, |rank| links(rank).replace(GPU_CLASS, NVSWITCH_CLASS));
    let machine = import(&file, "");
    assert_eq!(machine.rate(0, 1), 80.0);
    machine.assert_says("count once");
}

/// Imports five GPUs, each with two links to those that are these distances further round a circle.
fn circle(distances: &[u32]) -> Machine {
    let links = |rank| {
        let peers = distances.iter().map(|distance| (rank + distance) % 5);
        peers.map(|peer| link_to_gpu(peer, 2)).collect()
    };
    import(&board(5, links), "")
}

#[test]
fn direct_links_give_their_shape() {
    assert_eq!(circle(&[1, 2, 3, 4]).shape(), "full(5)");
    let ring = circle(&[1, 4]);
    assert_eq!(ring.shape(), "ring(5)");
    assert_eq!(ring.rates_from_first([1, 2]), [40.0, 0.0]);
}

#[test]
fn ranks_follow_a_ring_that_is_numbered_out_of_order() {
    let ring = circle(&[2, 3]);
    assert_eq!(ring.shape(), "ring(5)");
    ring.assert_says("in this order: 0, 2, 4, 1, 3.");
    ring.assert_says("ranks follow the wiring");
}

#[test]
fn links_listed_at_one_end_run_one_way() {
    let machine = circle(&[1]);
    assert_eq!(machine.rate(0, 1), 40.0);
    assert_eq!(machine.rate(1, 0), 24.0);
    machine.assert_says("one way");
}

#[test]
fn amd_links_take_their_rate_from_gcn() {
    for (gcn, rate) in [
        ("906", 24.0),
        ("910", 36.0),
        ("gfx90a:sramecc+", 36.0),
        ("gfx942", 48.0),
    ] {
        let file = board(2, |rank| link_to_gpu(rank ^ 1, 1))
            .replace("nvlink", "xgmi")
            .replace("sm=\"80\"", &format!("sm=\"104\" gcn=\"{gcn}\""))
            .replace(GPU_CLASS, "0x120000");
        assert_eq!(import(&file, "").rate(0, 1), rate, "{gcn}");
    }
}

#[test]
fn an_even_pcie_tree_is_a_switch_under_spines() {
    let narrow_pair = |first: u32| bridge(8, &gpus(&[first, first + 1]));
    let cpu = |first: u32| narrow_pair(first) + &bridge(16, &narrow_pair(first + 2));
    let machine = import(&system(&[cpu(4), cpu(0)]), "");
    assert_eq!(machine.shape(), "switch(2) spine(2) spine(2)");
    assert_eq!(machine.rates_from_first([1, 2, 4]), [24.0, 12.0, 10.0]);
}

#[test]
fn an_uneven_or_interleaved_tree_keeps_its_ranks() {
    let first_cpu = bridge(4, &gpus(&[0, 2])) + &gpus(&[4]);
    let uneven = import(&system(&[first_cpu, gpus(&[1, 3])]), "");
    assert_eq!(uneven.rates_from_first([2, 4]), [24.0, 6.0]);
    assert_eq!(uneven.rate(4, 1), 10.0);
    assert_eq!(uneven.rate(1, 3), 24.0);

    let interleaved = import(&system(&[gpus(&[0, 2]), gpus(&[1, 3])]), "");
    assert_eq!(interleaved.rates_from_first([1, 2]), [10.0, 24.0]);
}

#[test]
fn bridged_pairs_reach_each_other_over_pcie() {
    let machine = import(&sample(), "--nodes 3");
    assert_eq!(machine.shape(), "graph(4) switch(3)");
    assert_eq!(machine.rates_from_first([1, 2, 4]), [80.0, 10.0, 25.0]);
    machine.assert_says("ports = 2");
    machine.assert_says("pcie0 -- pcie1 (bandwidth = 10 GB/s, latency = 5.7 us) # assumed");
}

#[test]
fn anomalies_get_a_warning_and_a_sensible_rate() {
    let check = |file: String, warning: &str, rate: f64| {
        let machine = import(&file, "");
        machine.assert_says(warning);
        assert_eq!(machine.rate(0, 1), rate, "{warning}");
    };
    check(
        board(2, |rank| link_to_gpu(rank, 12)),
        "point at their own GPU",
        24.0,
    );
    check(board(2, |_| link_to_gpu(7, 12)), "does not list", 24.0);
    check(
        board(2, |rank| link_to_gpu(rank ^ 1, 13)),
        "more than the 12",
        260.0,
    );
    let virtual_bridge = bridge(1, &gpus(&[0])) + &gpus(&[1]);
    check(system(&[virtual_bridge]), "single lane", 24.0);
    check(
        pcie_pair().replace(LINK_SPEED, "Unknown speed"),
        "no speed",
        12.0,
    );
    let with_unused_gpu = gpus(&[0, 1]) + &pci(9, GPU_CLASS, 16, "");
    check(
        system(&[with_unused_gpu]),
        "1 device of a GPU's class",
        24.0,
    );
    check(pcie_pair().repeat(2), "only the first", 24.0);
}

#[test]
fn a_link_speed_is_known_by_its_number() {
    let file = pcie_pair().replace(LINK_SPEED, "32 GT/s PCIe/s");
    assert_eq!(import(&file, "").rate(0, 1), 48.0);
}

#[test]
fn device_numbers_that_differ_from_the_ranks_are_listed() {
    let file = pcie_pair().replace("dev=\"0\"", "dev=\"5\"");
    import(&file, "").assert_says("in this order: 5, 1.");
}

#[test]
fn a_link_to_the_cpu_replaces_pcie() {
    let file = board(2, |_| link_to_switch(3)).replace(NVSWITCH_CLASS, "0x068001");
    assert_eq!(import(&file, "").rate(0, 1), 60.0);
}

/// Returns a PCIe switch with one GPU, and a 200 Gb/s card on so many lanes.
fn gpu_with_nic(rank: u32, lanes: u32) -> String {
    bridge(16, &(gpus(&[rank]) + &nic(rank, lanes, 200_000)))
}

#[test]
fn the_network_is_the_ports_that_a_collective_would_use() {
    let far = nic(7, 16, 200_000);
    let slow = nic(8, 16, 25_000);
    let docker = r#"<nic><net name="docker0" dev="9" speed="10000"/></nic>"#;
    let cpu = gpu_with_nic(0, 16) + &gpu_with_nic(1, 16) + &far + &slow + docker;
    let machine = import(&system(&[cpu]), "--nodes 2");
    assert_eq!(machine.rate(0, 2), 25.0);
    machine.assert_says("ports = 2");
    machine.assert_says("leaving out 2");
    machine.assert_says("1 row of virtual");
}

#[test]
fn a_port_is_held_to_the_rate_of_its_card() {
    let file = system(&[gpu_with_nic(0, 8) + &gpu_with_nic(1, 8)]);
    let machine = import(&file, "--nodes 2");
    assert_eq!(machine.rate(0, 2), 12.0);
    machine.assert_says("held to 96 Gb/s");

    let unmarked_card = system(&[gpu_with_nic(0, 8)]).replace(r#"class="0x020700""#, "");
    import(&unmarked_card, "--nodes 2").assert_says("held to 96 Gb/s");
}

#[test]
fn a_port_of_unknown_speed_has_that_of_its_pcie_link() {
    let absurd = system(&[gpus(&[0]) + &nic(0, 16, 200_000_000)]);
    let machine = import(&absurd, "--nodes 2");
    machine.assert_says("claims over 10 Tb/s");
    machine.assert_says("1 network port of 200 Gb/s.");

    let hints = system(&[pci(1, GPU_CLASS, 16, "") + &pci(2, "0x020000", 8, "")]);
    import(&hints, "--gpu h100 --nodes 2").assert_says("1 network port of 100 Gb/s.");
}

#[test]
fn a_model_gives_the_pcie_speed_that_a_dump_lacks() {
    let file = pcie_pair().replace(LINK_SPEED, "");
    assert_eq!(import(&file, "").rate(0, 1), 12.0);
    assert_eq!(import(&file, "--gpu a100_pcie").rate(0, 1), 24.0);
    let unnamed = file.replace(r#"sm="80""#, "");
    import(&unnamed, "--gpu b300").assert_says("--gpu adds no link");
}

#[test]
fn a_model_must_agree_with_a_dump() {
    assert_refused(
        &sample(),
        "--gpu h100",
        "contradicts the file, whose GPUs are sm80",
    );
    import(&sample(), "--gpu a100").assert_says("--gpu adds no link");
}

#[test]
fn hosts_of_one_nvlink_domain_are_a_pod() {
    let host = |first| linked_gpus(&[first, first + 1], |_| link_to_switch(12));
    let file = system(&[host(0), host(2)]).replacen("<cpu ", "<cpu host_hash=\"0x1\" ", 1);
    assert_eq!(import(&file, "").shape(), "switch(2) spine(2)");
    assert_eq!(
        import(&file, "--nodes 6").shape(),
        "switch(2) spine(2) switch(3)"
    );
    assert_refused(&file, "--nodes 3", "not a multiple");
    let unequal = file.replacen("count=\"12\"", "count=\"9\"", 1);
    assert_refused(&unequal, "", "rank 0 has only 9 NVLinks");
    let off_the_fabric = file.replacen(&link_to_switch(12), "", 1);
    assert_refused(&off_the_fabric, "", "rank 0 has no NVLink");
    assert_refused(&file.replace(&link_to_switch(12), ""), "", "a further host");
    let one_missing = file.replace(&host(2), &linked_gpus(&[2], |_| link_to_switch(12)));
    assert_refused(&one_missing, "", "has 1 GPU where the first has 2");
}

#[test]
fn a_pcilink_joins_two_switches() {
    let switch = |bus: u32, inside: String| pci(bus, "0x060400", 8, &inside);
    let with_link = |link: &str| {
        let first = switch(1, gpus(&[0, 1]) + link);
        let second = switch(2, gpus(&[2, 3]));
        let of_card = switch(3, nic(0, 16, 100_000));
        system(&[first + &second + &of_card + &nic(1, 16, 100_000)])
    };
    let link_to = |bus: u32| format!(r#"<pcilink target="0000:{bus:02x}:00.0"/>"#);
    let apart = import(&with_link(&link_to(99)), "");
    assert_eq!(apart.rate(0, 2), 12.0);
    apart.assert_says("2 network ports");
    assert_eq!(import(&with_link(&link_to(2)), "").rate(0, 2), 24.0);
    import(&with_link(&link_to(3)), "").assert_says("1 network port of");
    // A switch has no link to itself, or to a GPU.
    assert_eq!(
        import(&with_link(&(link_to(1) + &link_to(12))), "").source,
        apart.source
    );
}

#[test]
fn the_rails_of_the_ports_are_kept() {
    let on_rails = |rails: [i32; 4]| {
        let mut inside = linked_gpus(&[0, 1, 2, 3], |_| link_to_switch(12));
        for (rail, number) in rails.into_iter().zip(0..) {
            let attribute = format!("<net rail=\"{rail}\"");
            inside += &nic(number, 16, 100_000).replace("<net", &attribute);
        }
        import(&system(&[inside]), "--nodes 2")
    };
    // Rank 4 is the first GPU of the other host.
    assert_eq!(
        on_rails([0, 1, 2, 3]).rates_from_first([4, 5, 6]),
        [12.5, 0.0, 0.0]
    );
    assert_eq!(
        on_rails([0, 0, 1, 1]).rates_from_first([4, 5, 6]),
        [25.0, 25.0, 0.0]
    );
    for rails in [[-1; 4], [7; 4], [0, 0, 0, 1], [0, 1, 2, -1]] {
        assert_eq!(on_rails(rails).rates_from_first([4, 5, 6]), [12.5; 3]);
    }
    on_rails([0, 0, 0, 1]).assert_says("so the import has no rails");
}

/// Returns hints with so many devices of a GPU's class.
fn hints(count: u32) -> String {
    system(&[(0..count).map(|bus| pci(bus, GPU_CLASS, 16, "")).collect()])
}

#[test]
fn hints_are_wired_as_the_models_usual_board() {
    assert_refused(&hints(8), "", "give --gpu MODEL, one of a100, ");
    assert_refused(&hints(8), "--gpu v100", "machines differ");
    for (count, model, shape, rate) in [
        (8, "h100", "switch(8)", 370.8),
        (4, "a100", "full(4)", 80.0),
        (8, "mi300x", "full(8)", 48.0),
        (3, "l4", "switch(3)", 24.0),
    ] {
        let machine = import(&hints(count), &format!("--gpu {model}"));
        assert_eq!(machine.shape(), shape);
        assert_eq!(machine.rate(0, 1), rate);
    }
}

#[test]
fn hints_that_mark_no_gpu_are_a_board_of_eight() {
    let file = hints(32).replace(&format!("class=\"{GPU_CLASS}\""), "");
    let machine = import(&file, "--gpu h100 --nodes 2");
    machine.assert_says("a board of 8 is assumed");
    machine.assert_says("32 network ports of 100 Gb/s");
    assert_refused(&file, "--gpu t4", "marks no device as a GPU");
}

#[test]
fn text_around_it_and_loose_comments_do_not_matter() {
    let above = "$ cat t.xml # a <system> file\n<?xml version=\"1.0\"?>\n<!-- ---- -->\n";
    let pasted = format!("{above}{}$ exit <", sample()).replace('"', "”");
    assert_eq!(import(&pasted, "").source, import(&sample(), "").source);
}

#[test]
fn faults_are_named() {
    let file = sample();
    let check = |file: &str, cause| assert_refused(file, "", cause);
    check(&file[..file.len() - 20], "cut short");
    let bad_count = file.replacen("count=\"4\"", "count=\"four\"", 1);
    check(&format!("\n\n{bad_count}"), "line 5: count=\"four\"");
    check(
        &file.replacen("</gpu>", "</cpu>", 1),
        "line 3: the XML is not well formed",
    );
    check(
        &file.replace("0000:0b", "0000:0a"),
        "the `busid` of another",
    );
    check(&file.replace("sm=\"80\"", ""), "give --gpu MODEL");
    check(&system(&["<gpu/>".into()]), "not directly inside");
    check(&system(&[]), "no <cpu>");
}
