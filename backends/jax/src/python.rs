//! Prints one collective as Python: its function, and its tables.
//!
//! The text is laid out as `ruff format` would lay it out, so that it can sit in a user's
//! repository without being reformatted.

use std::ops::Range;

use itertools::Itertools;
use kanga_ir::{Collective, DType, Kind};

use crate::{
    members::Members,
    names::string_literal,
    program::{Entry, Fold, Program, Round, Table},
};

/// The shortest line that Python's formatters allow by default.
const LINE_LENGTH: usize = 88;
const INDENT: usize = 4;
/// An operation stands in a list, in a band, in a list, in a collective.
const OPERATION_INDENT: usize = 4 * INDENT;

pub fn function(collective: &Collective, name: &str) -> String {
    let Signature {
        options,
        arguments,
        meaning,
    } = Signature::of(collective.kind);
    let mut parameters = vec!["x: _Tree".to_owned(), "axis_name: _AxisName".to_owned()];
    parameters.extend(options.iter().map(|&option| option.to_owned()));
    let header = bracketed(0, &format!("def {name}("), &parameters, ") -> _Tree:");
    let headline = collective.headline();
    format!(
        r#"{header}
    """{headline}.

    {meaning}
    """
    return _call(_schedule_of_{name}, x, axis_name{arguments})
"#
    )
}

/// What the functions of different kinds of collective do not have in common.
struct Signature {
    /// The parameters after the array and the axis.
    options: &'static [&'static str],
    /// How those are passed on to `_call`.
    arguments: &'static str,
    meaning: &'static str,
}

impl Signature {
    fn of(kind: Kind) -> Signature {
        let without_options = |meaning| Signature {
            options: &[],
            arguments: "",
            meaning,
        };
        match kind {
            Kind::AllReduce => {
                without_options("Every member gets the fold of all members' arrays.")
            }
            Kind::Reduce => without_options(
                "The root gets the fold of all members' arrays, and the others zeros.",
            ),
            Kind::Broadcast => without_options("Every member gets the root's array."),
            Kind::Permute => without_options(
                "The second member of each pair gets the array of the first, and the others zeros.",
            ),
            Kind::AllGather => Signature {
                options: &["*", "axis: int = 0", "tiled: bool = True"],
                arguments: ", None, axis, tiled",
                meaning: "Every member gets all members' arrays, joined along `axis`, \
                          or stacked if not `tiled`.",
            },
            Kind::ReduceScatter => Signature {
                options: &["*", "scatter_dimension: int = 0", "tiled: bool = True"],
                arguments: ", scatter_dimension, None, tiled",
                meaning: "Each member gets its part of the fold, along `scatter_dimension`, \
                          which is dropped if not `tiled`.",
            },
            Kind::AllToAll | Kind::AllToAllV => Signature {
                options: &[
                    "split_axis: int = 0",
                    "concat_axis: int = 0",
                    "*",
                    "tiled: bool = True",
                ],
                arguments: ", split_axis, concat_axis, tiled",
                meaning: "Each member deals out its array along `split_axis`, \
                          and joins what it gets along `concat_axis`.",
            },
        }
    }
}

/// Returns the definition of `_schedule_of_NAME`. `programs` has one for each band.
pub fn tables(
    collective: &Collective,
    name: &str,
    ranks: u32,
    members: &Members,
    programs: &[Program],
) -> String {
    let mut text = Lines::default();
    text.add(0, &format!("_schedule_of_{name} = _Collective("));
    text.add(1, &format!("name={},", string_literal(&collective.name)));
    text.add(1, &format!("kind=\"{}\",", collective.kind));
    text.add(1, &format!("dtype=jnp.{},", dtype_name(collective.dtype)));
    if collective.kind.reduces() {
        text.add(1, &format!("op=\"{}\",", collective.op));
    }
    if collective.wide_type().is_some() {
        text.add(1, "has_wide_sums=True,");
    }
    if collective.bits_may_differ() {
        text.add(1, "bits_may_differ=True,");
    }
    if collective.kind.has_root() {
        text.add(1, &format!("root={},", collective.root));
    }
    text.add(1, &format!("ranks={ranks},"));
    text.add(
        1,
        &format!("groups={},", quoted_entries(&groups(collective))),
    );
    let are_alike = if members.groups_are_alike {
        "True"
    } else {
        "False"
    };
    text.add(1, &format!("groups_are_alike={are_alike},"));
    text.add(1, "bands=[");
    for (index, program) in programs.iter().enumerate() {
        add_band(&mut text, collective, index, program);
    }
    text.add(1, "],");
    text.add(0, ")");
    text.0
}

fn groups(collective: &Collective) -> Vec<Entry> {
    let mut entries = vec![];
    for group in &collective.groups {
        let mut entry = Entry::default();
        for rank in group {
            entry.push_one(rank.0.into());
        }
        entries.push(entry);
    }
    entries
}

fn add_band(text: &mut Lines, collective: &Collective, index: usize, program: &Program) {
    let band = &collective.bands[index];
    text.add(2, &format!("# {}", collective.band_sizes(index)));
    text.add(2, "_Band(");
    text.add(
        3,
        &format!("algorithm={},", string_literal(&band.algorithm)),
    );
    match band.max_bytes {
        Some(bytes) => text.add(3, &format!("max_bytes={},", bytes.0)),
        None => text.add(3, "max_bytes=None,"),
    }
    text.add(3, &format!("chunks={},", band.chunks));
    if program.steps.is_empty() {
        text.add(3, "operations=[],");
    } else {
        text.add(3, "operations=[");
        for step in &program.steps {
            text.add(4, &format!("# step {}", step.number));
            for round in &step.rounds {
                text.add(4, &round_text(round));
            }
            for fold in &step.folds {
                text.add(4, &fold_text(fold));
            }
        }
        text.add(3, "],");
    }
    text.add(3, &format!("output={},", table_text(&program.output)));
    text.add(2, "),");
}

fn round_text(round: &Round) -> String {
    let fields = [
        format!("into={}", round.into),
        format!("rows={}", table_text(&round.rows)),
        format!("to={}", table_text(&round.to)),
    ];
    bracketed(OPERATION_INDENT, "_Send(", &fields, "),")
}

fn fold_text(fold: &Fold) -> String {
    let tables = fold.operands.iter().map(table_text).collect_vec();
    // The comma counts toward the length of the line, but the outer brackets will add it.
    let mut operands = bracketed(OPERATION_INDENT + INDENT, "operands=[", &tables, "],");
    operands.pop();
    let mut fields = vec![format!("into={}", fold.into), operands];
    if fold.is_wide {
        fields.push("is_wide=True".into());
    }
    bracketed(OPERATION_INDENT, "_Fold(", &fields, "),")
}

/// Puts the items on the line of `open`, which starts in column `indent`, if they fit there.
/// Otherwise each item gets a line.
fn bracketed(indent: usize, open: &str, items: &[String], close: &str) -> String {
    let on_one_line = format!("{open}{}{close}", items.join(", "));
    if indent + on_one_line.len() <= LINE_LENGTH {
        return on_one_line;
    }
    let margin = " ".repeat(indent);
    let mut text = format!("{open}\n");
    for item in items {
        text += &format!("{margin}    {item},\n");
    }
    text + &margin + close
}

/// A table whose entries are all the same is written with only one.
fn table_text(table: &Table) -> String {
    if table.iter().all_equal() {
        quoted_entries(&table[..1])
    } else {
        quoted_entries(table)
    }
}

fn quoted_entries(entries: &[Entry]) -> String {
    format!("\"{}\"", entries.iter().map(entry_text).format(" "))
}

fn entry_text(entry: &Entry) -> String {
    if entry.runs().is_empty() {
        return "-".into();
    }
    entry.runs().iter().map(run_text).join(",")
}

fn run_text(run: &Range<u64>) -> String {
    let last = run.end - 1;
    if run.start == last {
        last.to_string()
    } else {
        format!("{}..{last}", run.start)
    }
}

fn dtype_name(dtype: DType) -> &'static str {
    match dtype {
        DType::F16 => "float16",
        DType::Bf16 => "bfloat16",
        DType::F32 => "float32",
        DType::F64 => "float64",
        DType::I8 => "int8",
        DType::I16 => "int16",
        DType::I32 => "int32",
        DType::I64 => "int64",
        DType::U8 => "uint8",
        DType::U16 => "uint16",
        DType::U32 => "uint32",
        DType::U64 => "uint64",
        DType::F8e4m3 => "float8_e4m3fn",
        DType::F8e5m2 => "float8_e5m2",
    }
}

#[derive(Default)]
struct Lines(String);

impl Lines {
    fn add(&mut self, depth: usize, line: &str) {
        self.0 += &" ".repeat(depth * INDENT);
        self.0 += line;
        self.0.push('\n');
    }
}
