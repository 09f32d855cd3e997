//! Recognises the lines of a log that are not rows, but say something about the rows.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::{
    environment::Environment,
    values::{MICROSECOND, MILLISECOND, program_name},
};
use crate::import::{excerpt::excerpt, gpu::Gpu};

pub enum Remark<'a> {
    /// The summary that follows a table.
    End,
    /// The line of that summary which says that some results were wrong.
    WrongValues,
    /// The first line of a run, with the name of its collective. Older versions have none.
    Start(&'a str),
    /// `# Rank 3 Group 0 Pid 17 on HOST device 3 [0x87] NVIDIA H100`.
    Rank(ListedRank<'a>),
    /// The titles of the columns. They tell how many seconds the unit of time is.
    Titles { time_unit: f64 },
    /// The line in which `kanga bench` introduces a collective.
    KangaCollective(KangaCollective<'a>),
    /// The line in which `kanga bench` sums up a band, such as `# ring, 8 chunks, 14 steps`.
    KangaBand(String),
    /// A command or a title that names a program of nccl-tests, such as `all_reduce` for
    /// `all_reduce_perf`. Variables on the same line hold for that run alone.
    Program {
        name: &'a str,
        environment: Environment<'a>,
    },
    /// Variables that hold until they are set again.
    Export(Environment<'a>),
    /// The line `# nThread 1 nGpus 8 minBytes 8 maxBytes 1024 step: 2(factor)`.
    Options {
        gpus_per_thread: u32,
        sizes: Option<PlannedSizes>,
    },
    /// The GPUs have too little memory for any size over this one.
    ReducedMaxBytes(u64),
}

/// The sizes that a run set out to time.
#[derive(Clone, Copy)]
pub struct PlannedSizes {
    pub max_bytes: u64,
    /// Each size is this many times the one before. It is 1 if they rise by a fixed amount.
    pub factor: u64,
}

#[derive(Clone, Copy)]
pub struct ListedRank<'a> {
    pub is_first: bool,
    /// This is empty in versions that have no groups.
    pub group: &'a str,
    pub host: &'a str,
    pub gpu: Option<&'static Gpu>,
}

pub struct KangaCollective<'a> {
    pub name: &'a str,
    pub kind: &'a str,
    pub group_sizes: RangeInclusive<u32>,
}

impl<'a> Remark<'a> {
    /// `is_kanga_bench` says whether `kanga bench` has introduced the current run.
    pub fn parse(words: &[&'a str], is_kanga_bench: bool) -> Option<Remark<'a>> {
        // A launcher may put a prefix before the `#`, and a paste may have lost the `#` itself.
        let hash = words.iter().position(|word| word.ends_with('#'));
        let comment = &words[hash.map_or(0, |index| index + 1)..];
        match *comment {
            ["Collective", "test", "concluded:", ..] | ["Avg", "bus", "bandwidth", ..] => {
                Some(Remark::End)
            }
            ["Out", "of", "bounds", "values", .., "FAILED"] => Some(Remark::WrongValues),
            ["Collective", "test", "starting:", program, ..] => {
                program_name(program).map(Remark::Start)
            }
            ["Reducing", "maxBytes", "to", bytes, ..] => {
                bytes.parse().ok().map(Remark::ReducedMaxBytes)
            }
            ["Rank", number, ref rest @ ..]
                if rest.contains(&"Pid") || rest.contains(&"device") =>
            {
                listed_rank(number, rest).map(Remark::Rank)
            }
            ["nThread", _, "nGpus", count, ref rest @ ..] => Some(Remark::Options {
                gpus_per_thread: count.parse().ok()?,
                sizes: planned_sizes(rest),
            }),
            // Only the oldest versions call the first column `bytes`.
            ["bytes", "N" | "count", "type", ..] => Some(Remark::Titles {
                time_unit: MILLISECOND,
            }),
            ["size", "N" | "count", "type", ..] => Some(Remark::Titles {
                time_unit: MICROSECOND,
            }),
            [name, kind, .., second_last, last]
                if name.ends_with(':') && kind.ends_with(',') && words[0] == "#" =>
            {
                Some(Remark::KangaCollective(KangaCollective {
                    name: name.trim_end_matches(':'),
                    kind: kind.strip_suffix(',')?,
                    group_sizes: group_sizes(second_last, last)?,
                }))
            }
            [_, _, "chunk," | "chunks,", ..] if is_kanga_bench => {
                Some(Remark::KangaBand(comment.join(" ")))
            }
            // This is a line of a script that has been commented out.
            ["export", ..] if hash.is_some() => None,
            _ => command(words),
        }
    }
}

/// Finds an error such as `node7: Test NCCL failure common.cu:1279 'remote process exited'`.
///
/// It goes on the line of the row that was being timed, if there is one.
pub fn error(words: &[&str]) -> Option<String> {
    let start = words.iter().position(|&word| word == "Test")?;
    let (["Test", _, "failure", rest @ ..] | ["Test", "timeout", rest @ ..]) = &words[start..]
    else {
        return None;
    };
    let title = words[start..words.len() - rest.len()].join(" ");
    // Where in the benchmark's source it failed is of no use, but the quoted reason is.
    let rest = rest.join(" ");
    let quoted = rest.split('\'').nth(1).unwrap_or_default();
    let reason = quoted.split(" /").next().unwrap_or_default();
    if reason.is_empty() {
        Some(excerpt(&title))
    } else {
        Some(format!("{}: {}", excerpt(&title), excerpt(reason)))
    }
}

fn planned_sizes(words: &[&str]) -> Option<PlannedSizes> {
    let ["minBytes", _, "maxBytes", max_bytes, "step:", step, ..] = words else {
        return None;
    };
    Some(PlannedSizes {
        max_bytes: max_bytes.parse().ok()?,
        factor: step.strip_suffix("(factor)").unwrap_or("1").parse().ok()?,
    })
}

fn listed_rank<'a>(number: &str, words: &[&'a str]) -> Option<ListedRank<'a>> {
    let after = |key: &'static str| {
        let from_key = words.iter().copied().skip_while(move |&word| word != key);
        from_key.skip(1)
    };
    // The device's number and its bus id stand before the product's name.
    let product = after("device").skip(2).join(" ");
    Some(ListedRank {
        is_first: number == "0",
        group: after("Group").next().unwrap_or_default(),
        host: after("on").next()?,
        gpu: Gpu::named(&product),
    })
}

/// Reads the last two words of `8 ranks`, `2 groups of 4` or `2 groups of 3 to 4`.
fn group_sizes(second_last: &str, last: &str) -> Option<RangeInclusive<u32>> {
    let size = match second_last {
        "to" => return Some(1..=last.parse().ok()?),
        "of" => last,
        count if last.starts_with("rank") => count,
        _ => return None,
    };
    let size = size.parse().ok()?;
    Some(size..=size)
}

fn command<'a>(words: &[&'a str]) -> Option<Remark<'a>> {
    let environment = Environment::find(words);
    match words.iter().find_map(|word| program_name(word)) {
        Some(name) => Some(Remark::Program { name, environment }),
        None if environment == Environment::default() => None,
        None => Some(Remark::Export(environment)),
    }
}
