//! Tests the import of the matrix of `nvidia-smi topo -m`.

use super::machine::{assert_refused, import};

/// Two GPUs have an NVLink bridge, two share a PCIe switch, and one of two ports is near a GPU.
pub const SAMPLE: &str = "\
\tGPU0\tGPU1\tGPU2\tGPU3\tNIC0\tmlx5_1\tCPU Affinity\tNUMA Affinity
GPU0\t X \tNV4\tSYS\tSYS\tPXB\tNODE\t0-7,16-23\t0
GPU1\tNV4\t X \tSYS\tSYS\tPXB\tNODE\t0-7,16-23\t0
GPU2\tSYS\tSYS\t X \tPIX\tSYS\tSYS\t8-15,24-31\t1
GPU3\tSYS\tSYS\tPIX\t X \tSYS\tSYS\t8-15,24-31\t1
NIC0\tPXB\tPXB\tSYS\tSYS\t X \tNODE
mlx5_1\tNODE\tNODE\tSYS\tSYS\tNODE\t X
";

/// People often paste this output of `nvidia-smi topo -p2p r` beside the matrix.
const P2P_MATRIX: &str = "\tGPU0\tGPU1\nGPU0\tX\tOK\nGPU1\tOK\tX\n";

/// `cell` is given the lower and then the higher GPU of each pair.
fn matrix(gpus: usize, cell: impl Fn(usize, usize) -> &'static str) -> String {
    let header: String = (0..gpus).map(|gpu| format!("GPU{gpu}\t")).collect();
    let mut text = format!("\t\x1b[4m{header}CPU Affinity\x1b[0m\n");
    for gpu in 0..gpus {
        text += &format!("GPU{gpu}\t");
        for peer in 0..gpus {
            text += if peer == gpu {
                " X "
            } else {
                cell(gpu.min(peer), gpu.max(peer))
            };
            text += "\t";
        }
        text += "0-15\n";
    }
    text
}

fn uniform_matrix(gpus: usize, cell: &'static str) -> String {
    matrix(gpus, |_, _| cell)
}

#[test]
fn a_cell_counts_one_pair_unless_that_is_more_than_the_model_has() {
    for (gpus, cell, model, shape, rate) in [
        (8, "NV18", "h100", "switch(8)", 370.8),
        (8, "NV18", "b200", "switch(8)", 721.8),
        (4, "NV12", "a100", "switch(4)", 240.0),
        (16, "NV6", "v100", "switch(16)", 120.0),
        (4, "NV4", "a100", "full(4)", 80.0),
        (4, "NV6", "h100", "full(4)", 123.6),
        (4, "NV6", "gb200", "full(4)", 240.6),
        (2, "NV4", "rtx_3090", "full(2)", 48.0),
    ] {
        let machine = import(&uniform_matrix(gpus, cell), &format!("--gpu {model}"));
        assert_eq!(machine.shape(), shape);
        assert_eq!(machine.rate(0, 1), rate);
        assert_eq!(machine.warnings, "");
    }
}

#[test]
fn a_gpu_that_has_lost_some_links_has_a_narrower_port() {
    let file = matrix(4, |_, higher| if higher == 3 { "NV16" } else { "NV18" });
    assert_eq!(
        import(&file, "--gpu h100").rates_from_first([1, 3]),
        [370.8, 329.6]
    );
}

#[test]
fn nvlinks_need_a_model_that_fits() {
    let file = uniform_matrix(8, "NV18");
    assert_refused(
        &file,
        "",
        "give --gpu MODEL, one of h100, h200, gh200, h20, b100, b200, gb200, b300",
    );
    assert_refused(&file, "--gpu a100", "--gpu a100 does not fit");
    assert_refused(&uniform_matrix(8, "NV99"), "", "than any model");
    let too_few = import(&uniform_matrix(8, "NV12"), "--gpu h100");
    too_few.assert_says("more than 12 of the 18 NVLinks of h100");
}

#[test]
fn pcie_labels_give_the_tree() {
    // The highest bit in which two GPUs differ says how far apart they are.
    let file = matrix(8, |lower, higher| {
        ["PIX", "PHB", "SOC"][(lower ^ higher).ilog2() as usize]
    });
    let unnamed = import(&file, "");
    assert_eq!(unnamed.shape(), "switch(2) spine(2) spine(2)");
    assert_eq!(unnamed.rates_from_first([1, 2, 4]), [12.0, 12.0, 10.0]);
    unnamed.assert_says("no PCIe speed");

    let geforce = import(&file, "--gpu rtx_4090");
    assert_eq!(geforce.rate(0, 1), 24.0);
    assert_eq!(geforce.warnings, "");
    geforce.assert_says("peer = false");

    import(&file, "--gpu h100").assert_says("shows no NVLink");
}

#[test]
fn a_single_gpu_is_a_switch_of_one() {
    assert_eq!(
        import(&uniform_matrix(1, ""), "--nodes 4").shape(),
        "switch(1) switch(4)"
    );
}

#[test]
fn cpu_affinity_groups_the_gpus_where_every_cell_is_sys() {
    let one_affinity = uniform_matrix(4, "SYS");
    assert_eq!(import(&one_affinity, "").shape(), "switch(4)");
    let two_affinities = one_affinity.replacen("0-15", "16-31", 2);
    assert_eq!(import(&two_affinities, "").shape(), "switch(2) spine(2)");
}

#[test]
fn a_gpu_that_has_lost_its_nvlinks_is_named_and_reached_through_its_cpu() {
    let file = "
             GPU0 GPU1 GPU2 GPU3 GPU4 NIC0 CPU Affinity
        GPU0 X    NODE SYS  SYS  SYS  SYS  0-7
        GPU1 NODE X    NV18 NV18 NV18 SYS  0-7
        GPU2 SYS  NV18 X    NV18 NV18 PIX  8-15
        GPU3 SYS  NV18 NV18 X    NV18 SYS  8-15
        GPU4 SYS  NV18 NV18 NV18 X    SYS  8-15";
    let machine = import(file, "--gpu h100");
    machine.assert_says("on NVSwitches, but not 0");
    for gpu in 2..=4 {
        machine.assert_says(&format!("{gpu} -- cpu1"));
    }
    assert_eq!(machine.rates_from_first([1, 2]), [48.0, 22.0]);
}

#[test]
fn bridges_pcie_and_ports_combine() {
    let machine = import(SAMPLE, "--gpu a40 --nodes 2");
    assert_eq!(machine.rates_from_first([1, 4]), [48.0, 25.0]);
    assert_eq!(machine.rate(2, 3), 24.0);
    assert_eq!(machine.rate(1, 2), 16.0);
    machine.assert_says("1 network port of 200 Gb/s, leaving out 1");
    machine.assert_says("gives no network speed");
    assert!(!machine.source.contains("peer"));
    import(SAMPLE, "--gpu rtx_3090").assert_says("peer = false");
}

#[test]
fn pasted_forms_are_the_same_matrix() {
    let prompt = "\x1b]0;me\x07\x1b[1;32mme@gpu01\x1b[0m$ nvidia-smi topo -m";
    let legend = "Legend:\n  X = Self\n  SYS = Far";
    let as_markdown = |line: &str| {
        let cells = line.replace('\t', " | ").replace("GPU1", "**GPU1**");
        format!("| {cells} |\n")
    };
    let markdown: String = SAMPLE.lines().map(as_markdown).collect();
    let (_header, rows) = SAMPLE.split_once('\n').unwrap();

    let expected = import(SAMPLE, "--gpu a40 --nodes 2");
    for pasted in [
        format!("GPU0 and GPU1 are slow:\n{prompt}\n{SAMPLE}\n{legend}\nGPU0 PIX?"),
        format!("{P2P_MATRIX}{SAMPLE}{P2P_MATRIX}"),
        format!("Slow for GPU0 x GPU1, and also GPU3\n{SAMPLE}"),
        SAMPLE.replacen("GPU0", "^[[4mGPU0", 1),
        SAMPLE.replace(['\t', '\n'], " "),
        SAMPLE.replace('\t', "\u{a0} ").replace('\n', "\r\n\r\n"),
        SAMPLE.replace('\t', ";"),
        rows.into(),
        markdown.replacen('\n', "\n|---|:-:|\n", 1),
        SAMPLE
            .lines()
            .map(|line| format!("[gpu7] 12:00:01 > {line}\n"))
            .collect(),
    ] {
        let machine = import(&pasted, "--gpu a40 --nodes 2");
        assert_eq!(machine.source, expected.source, "{pasted}");
        assert_eq!(machine.warnings, expected.warnings, "{pasted}");
    }
    import(&SAMPLE.repeat(2), "--gpu a40").assert_says("only the first");
}

#[test]
fn a_damaged_matrix_is_refused() {
    let check = |file: String, cause| assert_refused(&file, "--gpu a40", cause);
    let lines: Vec<&str> = SAMPLE.split_inclusive('\n').collect();
    check(lines[..4].concat(), "a column for GPU3 and no row");
    check(SAMPLE.replace(lines[1], ""), "lacks the first row");
    check(lines[1..4].concat(), "3 rows and 6 columns");
    let misspelt = SAMPLE.replacen("PIX", "PIZ", 1);
    check(
        misspelt,
        "line 4: the row of GPU2 stops short, after 3 cells: `PIZ`",
    );
    check(
        SAMPLE.replacen("PIX", "PHB", 1),
        "line 5: GPU3 and GPU2 disagree",
    );
    check(
        SAMPLE.replace("PIX\t X ", " X \tPIX"),
        "needs one X, in column 4",
    );
}

#[test]
fn the_model_and_the_links_decide_the_protocols_and_the_sums() {
    use kanga_ir::topology::Generation::{Ampere, Hopper};
    for (file, model, generation, has_ll128, reduces) in [
        (uniform_matrix(8, "NV18"), "h100", Hopper, true, true),
        (uniform_matrix(4, "NV6"), "h100", Hopper, true, false),
        (uniform_matrix(8, "NV12"), "a100", Ampere, true, false),
        (uniform_matrix(4, "PIX"), "h100_pcie", Hopper, false, false),
        (SAMPLE.into(), "rtx_3090", Ampere, false, false),
    ] {
        let spec = import(&file, &format!("--gpu {model} --nodes 2"))
            .topology
            .spec();
        assert_eq!(spec.nccl, Some(generation), "{model}");
        assert_eq!(spec.axes[0].terms.reduces, reduces, "{model}");
        assert!(!spec.axes[1].terms.reduces, "{model}");
        for axis in &spec.axes {
            assert!(axis.terms.ll_latency.is_some(), "{model}");
            assert_eq!(axis.terms.ll128_latency.is_some(), has_ll128, "{model}");
        }
    }
}
