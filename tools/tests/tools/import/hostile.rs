//! Tests files that are huge, damaged, or made to break out of a comment.

use fastrand::Rng;
use itertools::Itertools;
use kanga_tools::import::{Error, MAX_BYTES};

use super::{
    amd, hwloc,
    machine::{assert_refused, elaborate, import, try_import},
    nccl_log, nccl_xml, neuron, slurm, slurm_yaml, smi,
};

#[test]
fn sizes_are_bounded() {
    assert_eq!(
        try_import(vec![b' '; MAX_BYTES + 1], ""),
        Err(Error::TooLarge)
    );

    let in_cpu = |inside: &str| format!("<system version=\"1\"><cpu>{inside}</cpu></system>");
    let nested = "<pci>".repeat(100_000) + &"</pci>".repeat(100_000);
    assert_refused(&in_cpu(&nested), "", "nested over 32 deep");
    assert_refused(&in_cpu(&"<a/>".repeat(500_000)), "", "more XML nodes");
    let attributes = (0..100_000).map(|index| format!("a{index}=\"\"")).join(" ");
    assert_refused(
        &in_cpu(&format!("<pci {attributes}/>")),
        "",
        "attributes in one element",
    );
    assert_refused(
        &in_cpu(&"<pci><gpu/></pci>".repeat(300)),
        "",
        "over the limit of 256",
    );
    let entity = format!("<!DOCTYPE s [<!ENTITY a \"&a;&a;\">]>{}", in_cpu("&a;"));
    assert_refused(&entity, "", "declares an XML entity");

    let nested = format!("[{{\"neuron_device\": {}", "[".repeat(100_000));
    assert_refused(&nested, "", "not well formed");
    assert_refused(
        "SwitchName=a Nodes=n[1-999999999]",
        "",
        "limit of 500,000 names",
    );
}

#[test]
fn the_files_words_stay_in_their_comment() {
    let instance_type = "trn1\u{202e}}\u{2028}x\u{85}{\x1b[2J";
    let devices = neuron::JSON;
    let file = format!(r#"{{"instance_type": "{instance_type}", "devices": {devices}}}"#);
    let source = import(&file, "").source;
    assert!(source.is_ascii(), "{source}");
    assert!(
        source.lines().next().unwrap().contains("(trn1?} x"),
        "{source}"
    );

    let file = nccl_xml::sample().replace("sm=\"80\"", "gcn=\"9&#10;topology x {\"");
    import(&file, "").assert_says("(gfx9?topology x {)");
}

#[test]
fn a_damaged_file_is_refused_or_gives_a_connected_machine() {
    const TRIES: usize = 400;
    let mut rng = Rng::with_seed(1);
    for (file, flags) in [
        (nccl_xml::sample(), "--nodes 2"),
        (smi::SAMPLE.into(), "--gpu a40 --nodes 2"),
        (neuron::sample(), ""),
        (neuron::JSON.into(), ""),
        (slurm::SAMPLE.into(), "--node gb200_nvl72"),
        (slurm_yaml::SAMPLE.into(), "--node dgx_h100"),
        (amd::sample(), "--gpu mi250x"),
        (hwloc::sample(), "--nodes 2"),
        (nccl_log::sample(), "--nodes 2"),
    ] {
        let mut imported = 0;
        for _ in 0..TRIES {
            let mut bytes = file.clone().into_bytes();
            for _ in 0..rng.usize(1..4) {
                damage(&mut bytes, &mut rng);
            }
            if let Ok(machine) = try_import(&bytes, flags) {
                elaborate(&machine.source);
                imported += 1;
            }
        }
        // The test proves little unless both outcomes occur.
        assert!((20..TRIES).contains(&imported), "{imported} of {file}");
    }
}

/// Removes some bytes, repeats some, or changes a digit.
fn damage(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let start = rng.usize(..bytes.len());
    let span = start..bytes.len().min(start + rng.usize(..40));
    match rng.u8(..4) {
        0 => {
            bytes.drain(span);
        }
        1 => {
            let repeated = bytes[span].to_vec();
            bytes.splice(start..start, repeated);
        }
        _ => {
            let digits = bytes.iter().positions(u8::is_ascii_digit).collect_vec();
            bytes[rng.choice(digits).unwrap()] = rng.u8(b'0'..=b'9');
        }
    }
}
