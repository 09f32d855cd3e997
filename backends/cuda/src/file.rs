//! Lowers every collective of a schedule, and puts the `.cu` file together.

use std::io::{self, Write};

use kanga_ir::{Collective, Kind, Protocol, Proved};

use crate::{
    error::{Limit, MAX_PROGRAM_BYTES, MAX_RANKS, Refusal},
    fixed_text::{API, SELF_CHECK, SETTINGS, runtime, write_compactly},
    group::LoweredGroup,
    peer_access::PeerAccess,
    tables::{self, LoweredCollective},
};

/// Collectives that are within the back end's limits, ready to be written.
#[derive(Default)]
pub struct CudaFile<'a> {
    collectives: Vec<LoweredCollective<'a>>,
    program_bytes: usize,
}

impl<'a> CudaFile<'a> {
    pub fn new(proved: &'a Proved) -> Result<CudaFile<'a>, Refusal> {
        let mut file = CudaFile::default();
        file.add(proved)?;
        Ok(file)
    }

    /// Returns a file with only the schedule's first collective.
    pub fn of_first(proved: &'a Proved) -> Result<CudaFile<'a>, Refusal> {
        let mut file = CudaFile::default();
        file.add_first(proved, 1)?;
        Ok(file)
    }

    /// Adds the collectives of another schedule. Their names must be new.
    pub fn add(&mut self, proved: &'a Proved) -> Result<(), Refusal> {
        self.add_first(proved, proved.collectives.len())
    }

    /// Returns whether the file needs NCCL to run on several GPUs.
    pub fn uses_network(&self) -> bool {
        let mut groups = self.collectives.iter().flat_map(|it| &it.distinct_groups);
        groups.any(LoweredGroup::uses_network)
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_preamble(out)?;
        writeln!(out, "{API}\n#ifndef KANGA_DECLARATIONS_ONLY\n")?;
        let uses_nccl = u8::from(self.uses_network());
        writeln!(
            out,
            "#ifndef KANGA_NCCL\n#define KANGA_NCCL {uses_nccl}\n#endif\n"
        )?;
        writeln!(out, "{SETTINGS}")?;
        write_compactly(&runtime(self.uses_ll128()), out)?;
        writeln!(out, "#ifdef KANGA_MAIN\n")?;
        write_compactly(SELF_CHECK, out)?;
        writeln!(out, "#endif  // KANGA_MAIN\n")?;
        tables::write(&self.collectives, out)?;
        writeln!(out, "#endif  // KANGA_DECLARATIONS_ONLY")
    }

    fn uses_ll128(&self) -> bool {
        let mut bands = self.collectives.iter().flat_map(|it| &it.collective.bands);
        bands.any(|band| band.protocol == Protocol::Ll128)
    }

    fn write_preamble(&self, out: &mut dyn Write) -> io::Result<()> {
        // The command recognises its own files by this first line, and overwrites only those.
        let version = env!("CARGO_PKG_VERSION");
        writeln!(
            out,
            "// Collectives for NVIDIA GPUs, proved and written by kanga {version}."
        )?;
        if self.uses_network() {
            writeln!(
                out,
                "// They cross a network, so add -lnccl to the commands below."
            )?;
        } else {
            writeln!(
                out,
                "// They stay within a node, and need only the CUDA runtime."
            )?;
        }
        out.write_all(
            b"// This file holds the API, the kernel, the host's part, a self-check and the schedule, in that order.\n\
              // The code after the API is explained in kanga's own source, in backends/cuda.\n\
              //\n",
        )
    }

    fn add_first(&mut self, proved: &'a Proved, count: usize) -> Result<(), Refusal> {
        let collectives = &proved.collectives[..count];
        let refusal = |collective: &Collective, limit| Refusal {
            collective: collective.name.clone(),
            limit,
        };
        // Lowering can take long, so whatever can be refused without it is refused first.
        for collective in collectives {
            check_plain_limits(collective).map_err(|limit| refusal(collective, limit))?;
        }
        let mut peer_access = PeerAccess::new(proved.topology.as_ref());
        for (index, collective) in collectives.iter().enumerate() {
            let added = self.add_collective(proved, index, &mut peer_access);
            added.map_err(|limit| refusal(collective, limit))?;
        }
        Ok(())
    }

    fn add_collective(
        &mut self,
        proved: &'a Proved,
        index: usize,
        peer_access: &mut PeerAccess,
    ) -> Result<(), Limit> {
        let collective = &proved.collectives[index];
        let mut distinct_groups: Vec<LoweredGroup> = vec![];
        let mut table_of_group = vec![];
        for group in 0..collective.groups.len() {
            let bytes_left = MAX_PROGRAM_BYTES - self.program_bytes;
            let lowered = LoweredGroup::new(proved, index, group, peer_access, bytes_left)?;
            if let Some(twin) = distinct_groups.iter().position(|other| *other == lowered) {
                table_of_group.push(twin);
            } else {
                table_of_group.push(distinct_groups.len());
                self.program_bytes += lowered.program_bytes();
                distinct_groups.push(lowered);
            }
        }
        tracing::info!(
            collective = collective.name,
            groups = table_of_group.len(),
            distinct_groups = distinct_groups.len(),
            "encoded the programs for CUDA"
        );
        self.collectives.push(LoweredCollective {
            collective,
            distinct_groups,
            table_of_group,
        });
        Ok(())
    }
}

pub(crate) fn check_plain_limits(collective: &Collective) -> Result<(), Limit> {
    if collective.kind == Kind::AllToAllV {
        return Err(Limit::VaryingCounts);
    }
    if collective.name.contains('\0') {
        return Err(Limit::NulInName);
    }
    let largest_group = collective.groups.iter().map(Vec::len).max().unwrap_or(0);
    if largest_group > MAX_RANKS {
        return Err(Limit::Ranks(largest_group));
    }
    Ok(())
}
