//! Tests every format with byte order marks, and with bytes that are not UTF-8.

use kanga_tools::import::Imported;

use super::{amd, hwloc, machine::try_import, nccl_log, nccl_xml, neuron, slurm, slurm_yaml, smi};
use crate::stray_bytes::{
    Reader, check_encodings, check_every_place, check_harmless, check_refused,
};

const SMI_FLAGS: &str = "--gpu a40 --nodes 2";
const SLURM_FLAGS: &str = "--node trn1";

fn importer(flags: &'static str) -> impl Reader<Imported> {
    move |file: &[u8]| try_import(file, flags).map_err(|error| error.to_string())
}

/// Returns a file of each format, with its flags.
fn samples() -> [(String, &'static str); 9] {
    let ring = [vec![1, 2], vec![0, 2], vec![0, 1]];
    [
        (nccl_xml::sample(), "--nodes 2"),
        (smi::SAMPLE.into(), SMI_FLAGS),
        (neuron::table("inf2.24xlarge", &ring), ""),
        (neuron::JSON.into(), ""),
        (slurm::SAMPLE.into(), SLURM_FLAGS),
        (format!("```\n{}```", slurm_yaml::SAMPLE), SLURM_FLAGS),
        (amd::sample(), "--gpu mi250x"),
        (hwloc::sample(), ""),
        (nccl_log::sample(), ""),
    ]
}

#[test]
fn only_a_byte_order_mark_names_another_encoding() {
    for (file, flags) in samples() {
        check_encodings(&file, importer(flags));
    }
}

#[test]
fn a_stray_byte_never_changes_the_machine_in_silence() {
    for (file, flags) in samples() {
        check_every_place(&file, importer(flags));
    }
}

#[test]
fn a_stray_byte_in_the_text_around_a_file_is_harmless() {
    for (file, flags) in samples() {
        let pasted = format!("Ren@ says that GPU0@s link is slow:\n{file}\nMerci, Ren@\n");
        check_harmless(&pasted, importer(flags));
    }
}

#[test]
fn a_stray_byte_in_a_comment_or_an_unused_value_is_harmless() {
    let xml = nccl_xml::sample();
    check_harmless(&xml.replace("<pci", "<!-- caf@ -@- --><pci"), importer(""));
    check_harmless(&xml.replace("<cpu", "<cpu owner=\"Ren@\""), importer(""));
    check_harmless(
        &slurm::SAMPLE.replace('\n', " # caf@\n"),
        importer(SLURM_FLAGS),
    );
    check_harmless(
        &neuron::JSON.replace("\"pid\"", "\"command\": \"caf@\", \"pid\""),
        importer(""),
    );
    check_harmless(&neuron::sample().replace("00:1e.0", "caf@"), importer(""));
    check_harmless(
        &smi::SAMPLE.replace("GPU2\tSYS", "[caf@] GPU2\tSYS"),
        importer(SMI_FLAGS),
    );
}

#[test]
fn a_stray_byte_in_a_keyword_or_a_value_is_named() {
    let xml = nccl_xml::sample();
    check_refused(&xml.replace("link_speed", "link_sp@ed"), importer(""));
    check_refused(&xml.replace("GenuineIntel", "Genuine@Intel"), importer(""));
    check_refused(&xml.replace("count=\"4\"", "count=\"4@\""), importer(""));
    check_refused(&xml.replace('"', "@"), importer(""));
    check_refused(
        &neuron::JSON.replace("connected_to", "connect@ed_to"),
        importer(""),
    );
    check_refused(&smi::SAMPLE.replace("NV4", "NV@4"), importer(SMI_FLAGS));
    // The comment in the source does not name the nodes of this leaf, but they are counted.
    check_refused(
        &slurm::SAMPLE.replace("n07,n08", "n@,m@"),
        importer(SLURM_FLAGS),
    );
}
