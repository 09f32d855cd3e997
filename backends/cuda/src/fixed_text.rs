//! The C++ that is the same in every file, from `runtime/` and `harness/`.

use std::io::{self, Write};

/// Users read these two, so they are written as they stand.
pub(crate) const API: &str = include_str!("../runtime/api.h");
pub(crate) const SETTINGS: &str = include_str!("../runtime/settings.h");

/// Returns the sections of the runtime that a file needs, in their order.
pub(crate) fn runtime(uses_ll128: bool) -> Vec<&'static str> {
    let mut sections = [KERNEL, HOST].concat();
    if !uses_ll128 {
        sections.retain(|&section| section != LINES && section != LINKS);
    }
    sections
}

const LINES: &str = include_str!("../runtime/lines.cuh");
const LINKS: &str = include_str!("../runtime/links.h");

/// Each section uses only those before it. These are all that NVRTC needs, beside the settings.
pub(crate) const KERNEL: &[&str] = &[
    include_str!("../runtime/ptx.cuh"),
    include_str!("../runtime/layout.cuh"),
    include_str!("../runtime/arithmetic.cuh"),
    include_str!("../runtime/waiting.cuh"),
    include_str!("../runtime/movers.cuh"),
    include_str!("../runtime/fold.cuh"),
    LINES,
    include_str!("../runtime/kernel.cuh"),
    include_str!("../runtime/agreement.cuh"),
];

const HOST: &[&str] = &[
    include_str!("../runtime/system.h"),
    include_str!("../runtime/errors.h"),
    include_str!("../runtime/device_guard.h"),
    include_str!("../runtime/program.h"),
    include_str!("../runtime/tables.h"),
    include_str!("../runtime/tiles.h"),
    include_str!("../runtime/assemble.h"),
    include_str!("../runtime/communicator.h"),
    include_str!("../runtime/failure.h"),
    include_str!("../runtime/network.h"),
    include_str!("../runtime/teardown.h"),
    include_str!("../runtime/bootstrap.h"),
    LINKS,
    include_str!("../runtime/connect.h"),
    include_str!("../runtime/call.h"),
    include_str!("../runtime/enqueue.h"),
    include_str!("../runtime/collectives.h"),
    include_str!("../runtime/entry.h"),
];

/// The self-check starts with this, and the driver and the tests use it too.
pub(crate) const LOCAL_GROUP: &str = include_str!("../harness/local_group.h");

pub(crate) const SELF_CHECK: &[&str] = &[
    LOCAL_GROUP,
    include_str!("../harness/definition.h"),
    include_str!("../harness/baseline.h"),
    include_str!("../harness/options.h"),
    include_str!("../harness/rendezvous.h"),
    include_str!("../harness/main.h"),
];

/// Writes sections with tabs for indentation, and with no comments but their titles.
///
/// The comments are for those who change kanga, and they and the spaces would make every emitted
/// file a quarter larger.
pub(crate) fn write_compactly(sections: &[&str], out: &mut dyn Write) -> io::Result<()> {
    for section in sections {
        for mut line in section.lines() {
            let is_comment = line.trim_start().starts_with("//");
            if is_comment && !line.starts_with("// ----") {
                continue;
            }
            line = line.trim_end_matches("  // namespace kanga");
            while let Some(rest) = line.strip_prefix("    ") {
                write!(out, "\t")?;
                line = rest;
            }
            writeln!(out, "{line}")?;
        }
        writeln!(out)?;
    }
    Ok(())
}
