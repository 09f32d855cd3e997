//! Tells the formats apart by their content, and names the files that are mistaken for them.

use super::{amd, error::Error, hwloc, nccl, nccl_log, neuron, slurm, smi, stray_bytes};

#[derive(Clone, Copy)]
pub enum Format {
    Nccl,
    NcclLog,
    Hwloc,
    Smi,
    Amd,
    Neuron,
    Slurm,
}

pub fn detect(text: &str) -> Result<Format, Error> {
    // Source is ruled out first, because its comments may quote any of the formats.
    if is_kanga_source(text) {
        return Err(Error::OtherKind(
            "this is kanga source already, which `kanga explain` reads",
        ));
    }
    if nccl::is_present(text) {
        Ok(Format::Nccl)
    } else if hwloc::is_present(text) {
        Ok(Format::Hwloc)
    } else if slurm::has_conf(text) {
        Ok(Format::Slurm)
    } else if smi::is_present(text) {
        Ok(Format::Smi)
    } else if neuron::is_present(text) {
        Ok(Format::Neuron)
    } else if nccl_log::is_present(text) {
        Ok(Format::NcclLog)
    } else if amd::is_present(text) {
        Ok(Format::Amd)
    } else if slurm::has_yaml(text) {
        // This comes last, as its marks can also stand in the text around any other format.
        Ok(Format::Slurm)
    } else if text.trim().is_empty() {
        Err(Error::OtherKind("the file is empty"))
    } else if let Some((_, what)) = LOOKALIKES.iter().find(|(mark, _)| text.contains(mark)) {
        Err(Error::OtherKind(what))
    } else {
        stray_bytes::forbid(text)?;
        Err(Error::OtherKind("the file's format is not known"))
    }
}

/// Files that users try to import. Each row has some text that marks such a file, and what to say.
const LOOKALIKES: [(&str, &str); 16] = [
    (
        "<algo",
        "this is an MSCCL schedule, which `kanga check` reads",
    ),
    (
        "<graphs",
        "this is an NCCL graph file, which holds rings and trees; \
         set NCCL_TOPO_DUMP_FILE to have NCCL write the topology",
    ),
    (
        "kanga-listing",
        "this is a kanga schedule, which `kanga check` reads",
    ),
    (
        "\"kanga-schedule\"",
        "this is a kanga schedule, which `kanga check` reads",
    ),
    (
        "busbw",
        "this is a log of nccl-tests, which `kanga calibrate` reads",
    ),
    (
        "NCCL INFO",
        "this is a log of NCCL without its topology, which NCCL prints \
         only with NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=GRAPH",
    ),
    (
        "Package L#",
        "this is lstopo's drawing as text; `lstopo --of xml` prints the form that can be imported",
    ),
    (
        "Neuron Device Topology",
        "this is the drawing from neuron-ls, without the table above it that gives the cores",
    ),
    (
        "EAST | WEST",
        "this is the table of an early neuron-ls, which has no CONNECTED DEVICES; \
         run a later version",
    ),
    (
        "CPU Affinity",
        "this output of `nvidia-smi topo -m` is damaged: \
         it lacks the first row, which starts `GPU0 X`",
    ),
    ("Status Ok", "this is the output of `nvidia-smi topo -p2p`"),
    (
        "NVIDIA-SMI",
        "this is the output of nvidia-smi without `topo -m`",
    ),
    (
        "ROCm System Management",
        "this is the output of rocm-smi without the link types, which `--showtopo` adds",
    ),
    (
        "AMD-SMI",
        "this is the output of amd-smi without `topology`",
    ),
    (
        "LINK METRIC TABLE",
        "this is the output of `amd-smi xgmi`, and not of `amd-smi topology`",
    ),
    (
        "WEIGHT TABLE",
        "this output of `amd-smi topology` lacks its LINK TYPE TABLE",
    ),
];

/// Looks for `topology NAME {` outside comments. The brace may stand on the next line.
fn is_kanga_source(text: &str) -> bool {
    let mut lines = text.lines().map(without_comment).peekable();
    while let Some(line) = lines.next() {
        let Some(after_keyword) = line.strip_prefix("topology ") else {
            continue;
        };
        let after_name = after_keyword
            .trim_start()
            .trim_start_matches(|character: char| character.is_alphanumeric() || character == '_')
            .trim_start();
        let next = match (after_name, lines.peek()) {
            ("", Some(next_line)) => next_line,
            _ => after_name,
        };
        if next.starts_with('{') {
            return true;
        }
    }
    false
}

fn without_comment(line: &str) -> &str {
    line.split('#').next().unwrap_or(line).trim()
}
