//! `kanga import` prints a `topology` block for a machine that another tool has described.

use std::{num::NonZeroU32, path::PathBuf};

use clap::Args;
use kanga_compiler::presets::Preset;
use kanga_tools::import::{Error, Gpu, MAX_BYTES, Options};

use super::{
    failure::{Failure, warn},
    files, output, presets,
};

#[derive(Args)]
#[command(after_help = "Examples:
  nvidia-smi topo -m | kanga import - --gpu h100 --nodes 4
  kanga import nccl_topo.xml > server.kanga
  kanga import topology.conf --node dgx_h100")]
pub struct Import {
    /// NCCL or RCCL topology XML, NCCL's debug log, lstopo's XML, the output of
    /// `nvidia-smi topo -m`, `rocm-smi --showtopo`, `amd-smi topology` or `neuron-ls`, or Slurm's
    /// topology.conf or topology.yaml; - reads standard input
    file: PathBuf,
    /// The GPU model, such as a100, h100 or l40s, if the file does not name it
    #[arg(long, value_name = "MODEL", value_parser = parse_gpu)]
    gpu: Option<&'static Gpu>,
    /// Describe a cluster of this many such machines, joined by a network
    #[arg(long, value_name = "N")]
    nodes: Option<NonZeroU32>,
    /// The kind of machine that each node of a Slurm topology is; `kanga presets` lists the kinds
    #[arg(long, value_name = "PRESET", value_parser = presets::parse_preset)]
    node: Option<Preset>,
}

pub fn import(arguments: &Import) -> Result<(), Failure> {
    let (name, bytes) = files::read(&arguments.file, MAX_BYTES)?;
    let node = arguments.node.map(Preset::topology);
    let options = Options {
        gpu: arguments.gpu,
        nodes: arguments.nodes,
        node: node.as_ref(),
    };
    let imported = kanga_tools::import::import(&bytes, &options);
    let imported = imported.map_err(|error| to_failure(&name, error))?;
    for warning in &imported.warnings {
        warn(format_args!("{name}: {warning}"));
    }
    output::write(None, |out| out.write_all(imported.source.as_bytes()))
}

fn to_failure(file_name: &str, error: Error) -> Failure {
    match error {
        Error::Flag(_) => Failure::usage(format!("{file_name}: {error}")),
        // The importer does not know the presets, which belong to the compiler.
        Error::NeedsNode => {
            let cause = format!("{error}, one of {}", presets::names());
            Failure::about(file_name, cause)
        }
        _ => Failure::about(file_name, error),
    }
}

fn parse_gpu(name: &str) -> Result<&'static Gpu, String> {
    Gpu::named(name).ok_or_else(|| {
        let known = Gpu::names().join(", ");
        format!("kanga does not know this GPU, so name one with the same links: {known}")
    })
}
