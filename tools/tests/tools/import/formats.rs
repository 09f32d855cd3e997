//! Tests what is common to all formats: telling them apart, the flags, and the names of GPUs.

use kanga_tools::import::{Error, Gpu};

use super::machine::{assert_refused, try_import};

#[test]
fn other_files_are_named() {
    let check = |file, cause| assert_refused(file, "", cause);
    check(" \n", "the file is empty");
    check("hello", "format is not known");
    check(
        r#"<algo name="a"><gpu id="0"/></algo>"#,
        "an MSCCL schedule",
    );
    check(
        r#"<!-- for <system version="1"> --> <graphs version="1"></graphs>"#,
        "an NCCL graph file",
    );
    check(r#"{"format": "kanga-schedule"}"#, "a kanga schedule");
    check(
        "# GPU0 X\ntopology mine\n{ use dgx_h100 }",
        "kanga source already",
    );
    check(
        "| PCI BDF | LOGICAL | NEURON | EAST | WEST |",
        "an early neuron-ls",
    );
    check(
        "GPU0 GPU1\nGPU0 X OK\nGPU1 OK X\nOK = Status Ok",
        "topo -p2p",
    );
}

#[test]
fn words_above_a_matrix_do_not_make_it_yaml() {
    assert!(try_import("Our GPU-topology:\nGPU0\nGPU0 X", "").is_ok());
}

#[test]
fn no_flag_is_ignored() {
    let slurm = "SwitchName=s Nodes=a";
    let smi = "GPU0\nGPU0 X";
    let neuron = r#"[{"neuron_device": 0, "nc_count": 2}]"#;
    for (file, flags, cause) in [
        (slurm, "--node trn1 --gpu h100", "--gpu does not apply"),
        (slurm, "--node trn1 --nodes 2", "--nodes does not apply"),
        (smi, "--node trn1", "--node applies only"),
        (neuron, "--gpu h100", "--gpu does not apply"),
        (neuron, "--nodes 600000", "1,200,000 ranks"),
    ] {
        match try_import(file, flags) {
            Err(Error::Flag(message)) => assert!(message.contains(cause), "{message}"),
            other => panic!("{flags} gave {other:?}"),
        }
    }
}

#[test]
fn models_go_by_their_product_names_too() {
    let workstation = "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition";
    for (product, name) in [
        ("NVIDIA A100-SXM4-80GB", "a100"),
        ("NVIDIA A100 80GB PCIe", "a100_pcie"),
        ("NVIDIA H100 80GB HBM3", "h100"),
        ("NVIDIA H100 NVL", "h100_nvl"),
        ("NVIDIA RTX 6000 Ada Generation", "rtx_6000_ada"),
        (workstation, "rtx_pro_6000"),
        ("NVIDIA B300 SXM6 AC", "b300"),
        ("NVIDIA H20-3e", "h20"),
        ("NVIDIA GeForce RTX 4090 D", "rtx_4090"),
        ("GeForce RTX4090", "rtx_4090"),
        ("AMD Instinct MI300X", "mi300x"),
        ("AMD Instinct MI300X VF", "mi300x"),
        ("MI325X", "mi325x"),
        ("AMD Instinct MI355 OAM", "mi355x"),
        ("AMD Instinct MI250X/MI250", "mi250x"),
        ("AMD Radeon AI PRO R9700", "r9700"),
        ("Radeon RX 7900 XTX", "rx_7900"),
        ("NVIDIA GB10", "gb10"),
        ("NVIDIA RTX A4000", "rtx_a4000"),
        ("NVIDIA RTX 4000 SFF Ada Generation", "rtx_4000_ada"),
        ("NVIDIA GeForce RTX 4070 Ti SUPER", "rtx_4070"),
        ("NVIDIA GH200 144G HBM3e", "gh200"),
    ] {
        let model = Gpu::named(name).unwrap();
        assert_eq!(Gpu::named(product), Some(model), "{product}");
    }
    assert_eq!(Gpu::named("h1000"), None);
}

#[test]
fn no_model_hides_another() {
    for name in Gpu::names() {
        let found = format!("{:?}", Gpu::named(name));
        assert!(found.contains(&format!("{name:?}")), "{name} finds {found}");
    }
}
