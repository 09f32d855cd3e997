//! Turns the files in which other tools describe a machine into topology source.
//!
//! ```text
//! NCCL's XML or log ─┐
//! nvidia-smi ────────┤
//! rocm-smi, amd-smi ─┼→ Server ─find its axes→ Description ─print→ source
//! lstopo ────────────┤                              ↑
//! neuron-ls ─────────┘                              │
//! Slurm ────────────── a network around a preset ───┘
//! ```
//!
//! A reader knows its own format and nothing of kanga's language. A `Description` is a typed
//! topology with comments, and the printer in `kanga_ir` makes the text.
//!
//! The [`benchmark`] module reads measured times instead, for calibration.

mod amd;
mod assumed;
pub mod benchmark;
mod cleanup;
mod components;
mod description;
mod document;
mod element;
mod error;
mod excerpt;
mod format;
mod gpu;
mod hwloc;
mod limits;
mod nccl;
mod nccl_log;
mod neuron;
mod server;
mod slurm;
mod smi;
mod stray_bytes;

use std::num::NonZeroU32;

pub use error::Error;
use format::Format;
pub use gpu::Gpu;
use kanga_ir::Topology;
use kanga_support::text;
pub use limits::MAX_BYTES;

/// What the user adds to a file that does not say everything. Each is a flag of `kanga import`.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub gpu: Option<&'static Gpu>,
    /// How many copies of the machine a network joins.
    pub nodes: Option<NonZeroU32>,
    /// The preset that each node of a Slurm topology is. Its name must be one that `use` takes.
    pub node: Option<&'a Topology>,
}

#[derive(Debug, PartialEq)]
pub struct Imported {
    /// One `topology` block.
    pub source: String,
    pub warnings: Vec<String>,
}

/// Imports a file of any format that kanga knows. The format is told from the content.
pub fn import(bytes: &[u8], options: &Options) -> Result<Imported, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    stray_bytes::read_unless_they_matter(&text::decode(bytes), |text| {
        import_text(&cleanup::clean(text), options)
    })
}

fn import_text(text: &str, options: &Options) -> Result<Imported, Error> {
    let format = format::detect(text)?;
    check_flags(format, options)?;
    let &Options { gpu, nodes, node } = options;
    let mut all_warnings = vec![];
    let warnings = &mut all_warnings;
    let description = match format {
        Format::Nccl => nccl::read(text, gpu, warnings)?.describe(nodes, warnings)?,
        Format::NcclLog => nccl_log::read(text, gpu, warnings)?.describe(nodes, warnings)?,
        Format::Hwloc => hwloc::read(text, gpu, warnings)?.describe(nodes, warnings)?,
        Format::Amd => amd::read(text, gpu, warnings)?.describe(nodes, warnings)?,
        Format::Smi => smi::read(text, gpu, warnings)?.describe(nodes, warnings)?,
        Format::Neuron => neuron::read(text, warnings)?.describe(nodes, warnings)?,
        Format::Slurm => slurm::describe(text, node, warnings)?,
    };
    Ok(Imported {
        source: description.into_source(),
        warnings: all_warnings,
    })
}

/// Refuses a flag that would have no effect, so that the user does not believe that it had one.
fn check_flags(format: Format, options: &Options) -> Result<(), Error> {
    let objection = match format {
        Format::Slurm if options.gpu.is_some() => {
            "--gpu does not apply to a Slurm topology: name the whole node with --node PRESET"
        }
        Format::Slurm if options.nodes.is_some() => {
            "--nodes does not apply to a Slurm topology, which lists its nodes"
        }
        Format::Slurm => return Ok(()),
        _ if options.node.is_some() => {
            "--node applies only to a Slurm topology, and this file describes a node itself: \
             give the number of such nodes with --nodes N"
        }
        Format::Neuron if options.gpu.is_some() => {
            "--gpu does not apply to the output of neuron-ls, which lists no GPU"
        }
        _ => return Ok(()),
    };
    Err(Error::Flag(objection.into()))
}
