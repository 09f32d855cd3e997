//! Prints the C++ tables that end a file. `runtime/tables.h` declares their types.
//!
//! Text that comes from the schedule appears only inside escaped strings.

use std::{
    collections::BTreeSet,
    io::{self, Write},
};

use itertools::Itertools;
use kanga_ir::{Collective, Protocol};
use kanga_support::text::word;

use crate::{
    group::{GroupRank, LoweredBand, LoweredGroup},
    kernel_type::KernelType,
};

const BASE64_DIGITS_PER_LINE: usize = 108;
const GROUPS_PER_LINE: usize = 4;

pub(crate) struct LoweredCollective<'a> {
    pub collective: &'a Collective,
    /// Each of these differs from those before it.
    pub distinct_groups: Vec<LoweredGroup>,
    /// For each of the collective's groups, its index among the distinct ones.
    pub table_of_group: Vec<usize>,
}

pub(crate) fn write(collectives: &[LoweredCollective], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "// ---- The schedule. ----\n\nnamespace kanga {{")?;
    for (number, lowered) in collectives.iter().enumerate() {
        for (table, group) in lowered.distinct_groups.iter().enumerate() {
            let namespace = namespace(number, table);
            writeln!(out, "\nnamespace {namespace} {{")?;
            write_group(lowered.collective, group, out)?;
            writeln!(out, "\n}}  // namespace {namespace}")?;
        }
    }
    writeln!(out, "\nconst std::vector<Collective> &collectives() {{")?;
    writeln!(out, "    static const std::vector<Collective> all = {{")?;
    for (number, lowered) in collectives.iter().enumerate() {
        write_collective(number, lowered, out)?;
    }
    writeln!(
        out,
        "    }};\n    return all;\n}}\n\n}}  // namespace kanga"
    )
}

fn namespace(collective: usize, table: usize) -> String {
    format!("collective_{collective}_table_{table}")
}

fn write_group(
    collective: &Collective,
    group: &LoweredGroup,
    out: &mut dyn Write,
) -> io::Result<()> {
    for (number, band) in group.bands.iter().enumerate() {
        let sizes = collective.band_sizes(number);
        match band.protocol {
            Some(protocol) => writeln!(out, "\n// For {sizes}, with the protocol {protocol}.")?,
            None => writeln!(
                out,
                "\n// For {sizes}, with the protocol ll or simple, by the call's size."
            )?,
        }
        write_programs(number, band, out)?;
    }

    writeln!(out, "\nconst GroupRank RANKS[] = {{")?;
    for position in 0..group.size {
        let GroupRank {
            input_blocks,
            output_blocks,
            input_at,
            output_at,
            origin,
        } = GroupRank::new(collective, group.size, position);
        writeln!(
            out,
            "    {{{input_blocks}, {output_blocks}, {input_at}, {output_at}, {origin}}},"
        )?;
    }
    writeln!(out, "}};\nconst Band BANDS[] = {{")?;
    for (number, (band, lowered)) in collective.bands.iter().zip(&group.bands).enumerate() {
        let max_bytes = match band.max_bytes {
            Some(bytes) => format!("{}u", bytes.0),
            None => "UINT64_MAX".into(),
        };
        let protocol = match lowered.protocol {
            Some(protocol) => format!("Protocol::{protocol}"),
            None => "Protocol::by_size".into(),
        };
        let fields = [
            max_bytes,
            string_literal(&word(&band.algorithm)),
            protocol,
            band.chunks.to_string(),
            lowered.chunks_in_widest_piece.to_string(),
            lowered.scratch.slots.to_string(),
            lowered.scratch.cells.to_string(),
            lowered.scratch.staging_buffers.to_string(),
            lowered.inner_slots.to_string(),
            KernelType::of(collective).planes().to_string(),
            lowered.stages.to_string(),
            lowered.sent.chunks.to_string(),
            lowered.sent.partial_chunks.to_string(),
            format!("PROGRAMS_{number}"),
        ];
        writeln!(out, "    {{{}}},", fields.join(", "))?;
    }
    writeln!(
        out,
        "}};\nconst Group GROUP = {{{}, {}, {:?}, {:#018x}u, RANKS, {{BANDS, BANDS + {}}}}};",
        group.size,
        collective.kind.blocks_per_size(group.size),
        collective.kind.bus_factor(group.size),
        group.fingerprint(collective),
        group.bands.len(),
    )
}

fn write_programs(number: usize, band: &LoweredBand, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "const EmbeddedPrograms PROGRAMS_{number}[] = {{")?;
    for programs in &band.programs {
        write!(out, "    {{")?;
        write_wrapped(&programs.apart, out)?;
        write!(out, ",\n     ")?;
        match &programs.in_place {
            Some(program) => write_wrapped(program, out)?,
            None => write!(out, "nullptr")?,
        }
        writeln!(out, "}},")?;
    }
    writeln!(out, "}};")
}

/// Writes one string as a literal on each line, which the compiler joins again.
fn write_wrapped(base64: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut opening = "\"";
    for line in base64.as_bytes().chunks(BASE64_DIGITS_PER_LINE) {
        out.write_all(opening.as_bytes())?;
        out.write_all(line)?;
        opening = "\"\n     \"";
    }
    write!(out, "\"")
}

fn write_collective(
    number: usize,
    lowered: &LoweredCollective,
    out: &mut dyn Write,
) -> io::Result<()> {
    let collective = lowered.collective;
    let strings = [
        string_literal(&collective.name),
        string_literal(&word(&collective.name)),
        string_literal(&collective.headline()),
        string_literal(&collective.dtype.to_string()),
    ];
    writeln!(out, "        {{{},", strings.join(", "))?;

    let Collective { kind, root, .. } = collective;
    let kernel_type = KernelType::of(collective);
    let format = kernel_type.format();
    let op = kernel_type.operator();
    let protocols = protocols_to_compile(lowered).into_iter();
    let protocols = protocols.map(|it| format!("Protocol::{it}")).join(", ");
    writeln!(
        out,
        "         Kind::{kind}, {op}, {root}, kernels<{format}, {op}, {protocols}>(),"
    )?;

    let address = |&table: &usize| format!("&{}::GROUP", namespace(number, table));
    let lines = lowered.table_of_group.chunks(GROUPS_PER_LINE);
    let mut lines = lines.map(|tables| tables.iter().map(address).join(", "));
    writeln!(out, "         {{{}}}}},", lines.join(",\n          "))
}

/// Returns the protocols that some call may run, each of which needs a kernel.
fn protocols_to_compile(lowered: &LoweredCollective) -> BTreeSet<Protocol> {
    let groups = lowered.distinct_groups.iter();
    groups.flat_map(LoweredGroup::protocols).collect()
}

/// Escapes are octal, because those have at most three digits and cannot swallow what follows.
fn string_literal(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b" _,.-".contains(&byte) {
            literal.push(char::from(byte));
        } else {
            literal += &format!("\\{byte:03o}");
        }
    }
    literal + "\""
}
