//! Reads Slurm's topology.yaml, which is a list of named topologies, and picks one of them.
//!
//! ```text
//! - topology: hall                - topology: racks
//!   cluster_default: true           block:
//!   tree:                             block_sizes: [18]
//!     switches:                       blocks:
//!       - switch: spine                 - block: rack1
//!         children: leaf[1-2]             nodes: gpu[01-18]
//!       - switch: leaf1
//!         nodes: gpu[01-04]
//! ```

use itertools::Itertools;
use kanga_support::text::is_undecoded;

use super::{
    entries::{Conf, Entry, Kind, MAX_NAMES},
    hostlist::Expander,
    yaml_tree::{self, Content, Value},
};
use crate::import::{error::Error, excerpt::excerpt};

const TOPOLOGY_KEYS: [&str; 8] = [
    "topology",
    "cluster_default",
    "enable_one_node_select",
    "tree",
    "block",
    "flat",
    "ring",
    "torus3d",
];
const TRUTHS: [&str; 6] = ["true", "t", "yes", "y", "on", "1"];
/// Aliases can repeat a topology, so this bounds the work that a small file can ask for.
const MAX_TOPOLOGIES: usize = 1000;

/// Slurm wants `topology` as the first key of an item, but a program may have sorted the keys.
pub fn is_present(text: &str) -> bool {
    let squeezed = text.replace([' ', '\n', '"', '\''], "");
    let marks = ["-topology:", "[{topology:", "cluster_default:"];
    marks.iter().any(|mark| squeezed.contains(mark))
}

pub fn read(text: &str, warnings: &mut Vec<String>) -> Result<Conf, Error> {
    let documents = yaml_tree::parse(&without_surrounding_text(text))?;
    let mut topologies = vec![];
    for document in &documents {
        for item in document.list("the file")? {
            if topologies.len() == MAX_TOPOLOGIES {
                let cause = format!("the file has more than {MAX_TOPOLOGIES} topologies");
                return Err(Error::refused(cause));
            }
            topologies.push(Topology::read(item)?);
        }
    }

    // Slurm takes the first default too. The sort is stable, so the rest keep the file's order.
    topologies.sort_by_key(|topology| !topology.is_default);
    let has_wiring = |topology| Some((topology, Topology::wiring(topology)?));
    let Some((chosen, (kind, wiring))) = topologies.iter().find_map(has_wiring) else {
        return Err(Error::refused(
            "the file has no `tree` and no `block`, and only those can be imported. \
             For nodes on one switch, write `use PRESET(nodes = N)` in a topology of your own",
        ));
    };
    if topologies.len() > 1 {
        warnings.push(format!(
            "the file has {} topologies, and only `{}` is imported: to import another tree or \
             block topology, make that the only one with `cluster_default: true`",
            topologies.len(),
            excerpt(chosen.name)
        ));
    }
    Conf::new(kind, entries(kind, wiring)?)
}

/// Blanks a shell's prompt or a message above the list, and drops all from the end of a Markdown
/// code block on. Every line stays where it is.
fn without_surrounding_text(text: &str) -> String {
    let starts_list = |line: &str| {
        let line = line.trim();
        line == "-"
            || ["- ", "---", "[{"]
                .iter()
                .any(|start| line.starts_with(start))
            || line == "["
    };
    let lines_above = text.lines().position(starts_list).unwrap_or(0);
    let lines = text.lines().skip(lines_above);
    let mut lines = lines.take_while(|line| !line.trim_start().starts_with("```"));
    "\n".repeat(lines_above) + &lines.join("\n")
}

struct Topology<'a> {
    name: &'a str,
    is_default: bool,
    tree: Option<&'a Value>,
    block: Option<&'a Value>,
}

impl<'a> Topology<'a> {
    fn read(item: &'a Value) -> Result<Topology<'a>, Error> {
        let fields = item.fields("a topology", &TOPOLOGY_KEYS)?;
        let text = |key| match fields.get(key) {
            Some(value) => value.text(&format!("`{key}`")),
            None => Ok(""),
        };
        let topology = Topology {
            name: text("topology")?,
            is_default: TRUTHS.contains(&&*text("cluster_default")?.to_lowercase()),
            tree: fields.get("tree").copied(),
            block: fields.get("block").copied(),
        };
        if topology.tree.is_some() && topology.block.is_some() {
            let cause = "a topology has either `tree` or `block`, not both";
            return Err(Error::at(item.line, cause));
        }
        Ok(topology)
    }

    fn wiring(&self) -> Option<(Kind, &'a Value)> {
        match (self.tree, self.block) {
            (Some(tree), _) => Some((Kind::Switch, tree)),
            (None, Some(block)) => Some((Kind::Block, block)),
            (None, None) => None,
        }
    }
}

fn entries(kind: Kind, wiring: &Value) -> Result<Vec<Entry>, Error> {
    let (what, keys): (_, &[&str]) = match kind {
        Kind::Switch => ("`tree`", &["switches"]),
        Kind::Block => ("`block`", &["blocks", "block_sizes"]),
    };
    let list_key = keys[0];
    let mut entries = vec![];
    let mut expander = Expander::new(MAX_NAMES);
    if let Some(list) = wiring.fields(what, keys)?.get(list_key) {
        for item in list.list(&format!("`{list_key}`"))? {
            entries.push(entry(kind, item, &mut expander)?);
        }
    }
    Ok(entries)
}

fn entry(kind: Kind, item: &Value, expander: &mut Expander) -> Result<Entry, Error> {
    let keys: &[&str] = match kind {
        Kind::Switch => &["switch", "nodes", "children"],
        Kind::Block => &["block", "nodes"],
    };
    let name_key = keys[0];
    let fields = item.fields(&format!("a {name_key}"), keys)?;
    let names_at = |key| match fields.get(key) {
        Some(value) => names(value, key),
        None => Ok(String::new()),
    };
    let at_line = |cause: String| Error::at(item.line, cause);
    let name = names_at(name_key)?;
    let host_list = names_at("nodes")?;
    let switch_list = names_at("children")?;
    if name.is_empty() {
        return Err(at_line(format!(
            "this item needs a name after `{name_key}:`"
        )));
    }
    if !host_list.is_empty() && !switch_list.is_empty() {
        return Err(at_line(
            "a switch has either `nodes` or `children`, not both".into(),
        ));
    }
    Ok(Entry {
        line: item.line,
        name,
        nodes: expander.expand(&host_list).map_err(at_line)?,
        switches: expander.expand(&switch_list).map_err(at_line)?,
        host_list,
    })
}

/// Returns a text or a list of texts in Slurm's own form, with commas between the names.
fn names(value: &Value, key: &str) -> Result<String, Error> {
    /// Aliases can repeat a long text, and no real list comes near this length.
    const MAX_BYTES: usize = 1 << 20;
    let what = format!("`{key}`");
    let mut texts = vec![];
    match &value.content {
        Content::List(items) => {
            for item in items {
                texts.push(item.text(&what)?);
            }
        }
        _ => texts.push(value.text(&what)?),
    }
    if texts.iter().map(|text| text.len()).sum::<usize>() > MAX_BYTES {
        return Err(Error::at(value.line, format!("{what} is over 1 MiB long")));
    }
    // Names that differ only in stray bytes would pass for one, however those bytes are read.
    if texts.iter().any(|text| text.contains(is_undecoded)) {
        return Err(Error::NotUtf8 { line: value.line });
    }
    let words = texts.iter().flat_map(|text| text.split([',', ' ', '\n']));
    Ok(words.filter(|word| !word.is_empty()).join(","))
}
