//! Parses the lines of a printout, and finds the parent of each from its indentation.

use kanga_ir::{limits::NESTING, units::Bandwidth};

use super::printout::Line;
use crate::import::{assumed, error::Error, excerpt::excerpt};

/// NCCL gives 5,000 GB/s to a link that has no limit, and nothing is faster.
const MAX_GIGABYTES: f64 = 5000.0;
pub const UNLIMITED: Bandwidth = assumed::gigabytes(MAX_GIGABYTES);

/// One line: a CPU, or a link and the vertex at its far end.
pub struct Item<'a> {
    pub line: usize,
    /// The index of the item that the link starts from. A CPU's own line has no link.
    pub parent: Option<usize>,
    /// This is a name such as `PCI` or `NVL`.
    pub link: &'a str,
    pub rate: Bandwidth,
    /// This is a name such as `GPU` or `NVS`.
    pub kind: &'a str,
    pub host: u64,
    /// This is the bus id of a PCIe device.
    pub id: u64,
    /// This is the text in parentheses, which for a GPU is its rank.
    pub detail: &'a str,
}

impl Item<'_> {
    /// Whether this is a GPU's own line, and not a link to one. Recent versions call the hardware
    /// `DEV`, and put a `GPU` under it for each rank.
    pub fn is_gpu(&self) -> bool {
        self.link == "PCI" && matches!(self.kind, "GPU" | "DEV")
    }

    pub fn is_pcie_switch(&self) -> bool {
        self.link == "PCI" && self.kind == "PCI"
    }

    pub fn is_gpu_link(&self) -> bool {
        matches!(self.link, "NVL" | "XGMI")
    }
}

pub fn read<'a>(lines: &[Line<'a>]) -> Result<Vec<Item<'a>>, Error> {
    let mut items: Vec<Item> = vec![];
    // These are the indentation and the index of each item that the next line may lie under.
    let mut path: Vec<(Option<usize>, usize)> = vec![];
    for line in lines {
        let content = line.message.trim();
        if !content.starts_with('+') && !content.starts_with("CPU/") {
            // Other output of the program, or prose, can come between lines that have no prefix.
            continue;
        }
        let Some(mut item) = parse(line.number, content) else {
            let cause = format!("`{}` is no line of NCCL's topology", excerpt(content));
            return Err(Error::at(line.number, cause));
        };
        let indentation = line.message.find('+');
        path.retain(|&(above, _)| above < indentation);
        item.parent = path.last().map(|&(_, index)| index);
        if !fits_under(&item, item.parent.map(|parent| &items[parent])) {
            return Err(lost_indentation(line.number));
        }
        if path.len() > NESTING {
            let cause = format!("the PCIe tree is over {NESTING} levels deep");
            return Err(Error::at(line.number, cause));
        }
        path.push((indentation, items.len()));
        items.push(item);
    }
    // NCCL leaves out a switch that has nothing under it.
    for (index, item) in items.iter().enumerate() {
        let next_parent = items.get(index + 1).and_then(|next| next.parent);
        if item.is_pcie_switch() && next_parent != Some(index) && !has_indentation(lines) {
            return Err(lost_indentation(item.line));
        }
    }
    Ok(items)
}

fn has_indentation(lines: &[Line]) -> bool {
    let mut indentations = lines.iter().filter_map(|line| line.message.find('+'));
    let first = indentations.next();
    indentations.any(|indentation| Some(indentation) != first)
}

fn fits_under(item: &Item, parent: Option<&Item>) -> bool {
    let Some(parent) = parent else {
        return item.link.is_empty();
    };
    let is_cpu = parent.link.is_empty();
    match item.link {
        "PCI" => is_cpu || parent.is_pcie_switch(),
        "NET" => parent.kind == "NIC",
        // A CPU lists its own links to GPUs too, but has none to an NVSwitch.
        "NVL" | "XGMI" => parent.is_gpu() || (is_cpu && item.kind != "NVS"),
        _ => true,
    }
}

fn lost_indentation(line: usize) -> Error {
    let cause = "the lines around this one have lost their indentation, or some are missing, \
                 so nothing shows what is under what: import the log as NCCL wrote it";
    Error::at(line, cause)
}

/// Parses a line such as `+ PCI[24.0] - GPU/0-11000 (3)`. Early versions leave out the host, `0-`.
fn parse(line: usize, content: &str) -> Option<Item<'_>> {
    let mut link = "";
    let mut gigabytes = 0.0;
    let mut vertex = content;
    if let Some(rest) = content.strip_prefix('+') {
        let (name, rest) = rest.split_once('[')?;
        let (rate, rest) = rest.split_once(']')?;
        link = name.trim();
        gigabytes = rate.trim().parse().ok()?;
        vertex = rest.trim_start().strip_prefix('-')?.trim_start();
        if link.is_empty() || !(0.0..=MAX_GIGABYTES).contains(&gigabytes) {
            return None;
        }
    }
    let (kind, rest) = vertex.split_once('/')?;
    let (name, rest) = rest.split_once(' ').unwrap_or((rest, ""));
    let (host, id) = name.split_once('-').unwrap_or(("0", name));
    let detail = rest.trim_start_matches([' ', '(']).split(')').next()?;
    Some(Item {
        line,
        parent: None,
        link,
        rate: assumed::gigabytes(gigabytes),
        kind,
        host: u64::from_str_radix(host, 16).ok()?,
        id: u64::from_str_radix(id, 16).ok()?,
        detail,
    })
}
