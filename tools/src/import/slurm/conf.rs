//! Parses the lines of topology.conf, and those of `scontrol show topology`, which has more keys.
//!
//! ```text
//! SwitchName=leaf1 Nodes=gpu[01-04]        BlockName=rack1 Nodes=gpu[01-18]
//! SwitchName=spine Switches=leaf[1-2]      BlockSizes=18
//! ```

use kanga_support::text::{NOT_UTF_8, is_undecoded};

use super::{
    entries::{Conf, Entry, Kind, MAX_NAMES},
    hostlist::Expander,
};
use crate::import::{error::Error, excerpt::excerpt};

/// A reply in mail or chat may put these before each line.
const QUOTE_MARKS: [char; 2] = [' ', '>'];

pub fn is_present(text: &str) -> bool {
    let mut keys = text.lines().map(without_comment).map(first_key);
    keys.any(|key| matches!(&*key, "switchname" | "blockname" | "ringname"))
}

pub fn read(text: &str) -> Result<Conf, Error> {
    let mut file_kind = None;
    let mut entries = vec![];
    let mut expander = Expander::new(MAX_NAMES);
    for line in logical_lines(text) {
        let at_line = |cause: String| Error::at(line.number, cause);
        let Some(kind) = classify(&line.text).map_err(at_line)? else {
            continue;
        };
        if *file_kind.get_or_insert(kind) != kind {
            let cause =
                "the file mixes switches and blocks, which are two topologies: keep one kind";
            return Err(at_line(cause.into()));
        }
        entries.push(entry(&line, kind, &mut expander).map_err(at_line)?);
    }
    Conf::new(file_kind.unwrap_or(Kind::Switch), entries)
}

/// Returns `None` for a line that describes no wiring, such as `BlockSizes` or a shell's prompt.
fn classify(line: &str) -> Result<Option<Kind>, String> {
    match &*first_key(line) {
        "switchname" => return Ok(Some(Kind::Switch)),
        "blockname" => return Ok(Some(Kind::Block)),
        "ringname" => return Err("rings cannot be imported, only switches and blocks".into()),
        // These list nodes too, but only ones that other lines have placed already.
        "aggregatedblock" | "partitionname" => return Ok(None),
        _ => {}
    }
    let line = line.to_lowercase();
    if line.starts_with("include ") {
        let cause = "`Include` is not followed: import the output of `scontrol show topology`";
        return Err(cause.into());
    }
    if line.contains("nodes=") || line.contains("switches=") {
        let cause =
            "this line lists nodes or switches, and does not start with SwitchName or BlockName";
        return Err(cause.into());
    }
    Ok(None)
}

fn entry(line: &Line, kind: Kind, expander: &mut Expander) -> Result<Entry, String> {
    // Names that differ only in stray bytes would pass for one, however those bytes are read.
    if line.text.contains(is_undecoded) {
        return Err(NOT_UTF_8.into());
    }
    let settings = settings(&line.text);
    let fields = Fields::parse(&settings, kind)?;
    let name = fields.name.unwrap_or_default();
    if name.is_empty() {
        return Err("this line gives an empty name".into());
    }
    let mut host_list = list_or_empty(fields.nodes);
    let switch_list = list_or_empty(fields.switches);
    if !switch_list.is_empty() && !host_list.is_empty() {
        // Only scontrol writes `Level`, and it repeats the nodes at every level.
        if !fields.has_level {
            return Err("a switch has either Nodes or Switches, not both".into());
        }
        host_list = "";
    }
    Ok(Entry {
        line: line.number,
        name: name.into(),
        host_list: host_list.into(),
        nodes: expander.expand(host_list)?,
        switches: expander.expand(switch_list)?,
    })
}

/// The values on one line.
#[derive(Default)]
struct Fields<'a> {
    name: Option<&'a str>,
    nodes: Option<&'a str>,
    switches: Option<&'a str>,
    has_level: bool,
}

impl<'a> Fields<'a> {
    fn parse(settings: &'a [String], kind: Kind) -> Result<Fields<'a>, String> {
        let mut fields = Fields::default();
        for setting in settings {
            let Some((key, value)) = setting.split_once('=') else {
                return Err(format!("`{}` is not KEY=VALUE", excerpt(setting)));
            };
            let field = match (&*key.to_lowercase(), kind) {
                ("switchname", Kind::Switch) | ("blockname", Kind::Block) => &mut fields.name,
                ("nodes", _) => &mut fields.nodes,
                ("switches", Kind::Switch) => &mut fields.switches,
                ("level", _) => {
                    fields.has_level = true;
                    continue;
                }
                // LinkSpeed has no unit, and Slurm does not use it.
                ("linkspeed" | "blockindex" | "blocksize", _) => continue,
                _ => {
                    return Err(format!(
                        "`{}` is not a key that such a line has",
                        excerpt(key)
                    ));
                }
            };
            if field.replace(value.trim_matches('"')).is_some() {
                return Err(format!("`{}` is given twice", excerpt(key)));
            }
        }
        Ok(fields)
    }
}

/// scontrol writes an empty list as `(null)`.
fn list_or_empty(value: Option<&str>) -> &str {
    match value {
        None | Some("(null)") => "",
        Some(list) => list,
    }
}

/// Splits a line into its `KEY=VALUE` settings. A space beside `=` or `,` does not end one.
fn settings(line: &str) -> Vec<String> {
    const JOINERS: [char; 2] = ['=', ','];
    let continues = |setting: &str, word: &str| {
        word.starts_with(JOINERS) || (setting.ends_with(JOINERS) && !word.contains('='))
    };
    let mut settings: Vec<String> = vec![];
    for word in line.split_whitespace() {
        match settings.last_mut() {
            Some(setting) if continues(setting, word) => *setting += word,
            _ => settings.push(word.into()),
        }
    }
    settings
}

/// A line without its comment, joined with those that a final `\` continues it on.
struct Line {
    /// The number of the first of those lines.
    number: usize,
    text: String,
}

fn logical_lines(text: &str) -> Vec<Line> {
    let mut lines: Vec<Line> = vec![];
    let mut is_continued = false;
    for (code, number) in text.lines().map(without_comment).zip(1..) {
        let content = code.strip_suffix('\\').unwrap_or(code);
        match lines.last_mut() {
            Some(line) if is_continued => line.text += content,
            _ if content.is_empty() => continue,
            _ => lines.push(Line {
                number,
                text: content.trim_start_matches(QUOTE_MARKS).into(),
            }),
        }
        is_continued = code.ends_with('\\');
    }
    lines
}

fn without_comment(line: &str) -> &str {
    line.split('#').next().unwrap_or(line).trim_end()
}

/// Returns the key in lower case, or an empty text if the line sets nothing.
fn first_key(line: &str) -> String {
    match line.split_once('=') {
        Some((key, _)) => key.trim_matches(QUOTE_MARKS).to_lowercase(),
        None => String::new(),
    }
}
