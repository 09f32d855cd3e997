//! Turns Slurm's switches into tiers of groups.
//!
//! A fat tree has many spine switches over the same leaves, and Slurm may list each of them. What
//! matters here is only which leaves can reach each other at each height. So the switches of one
//! height merge the groups that are under them, in a union-find structure.

use itertools::Itertools;
use kanga_ir::limits::NESTING;
use kanga_support::figures::counted;
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::entries::{Conf, Entry, Kind};
use crate::import::{error::Error, excerpt::excerpt};

pub struct Tiers<'a> {
    pub kind: Kind,
    /// The switches or blocks that hold nodes, in the file's order.
    pub leaves: Vec<Leaf<'a>>,
    /// For each tier from the lowest up, the group of each leaf. A group is named by the index of
    /// its first leaf, and the last tier has a single group.
    pub groups: Vec<Vec<usize>>,
    /// Whether the last tier was added because nothing in the file joins all the leaves.
    pub is_top_assumed: bool,
}

pub struct Leaf<'a> {
    /// Its nodes as the file writes them, such as `gpu[01-04]`.
    pub host_list: &'a str,
    pub nodes: usize,
    /// How many switches have exactly these nodes.
    pub switches: usize,
}

pub fn find<'a>(conf: &'a Conf, warnings: &mut Vec<String>) -> Result<Tiers<'a>, Error> {
    let Leaves { leaves, by_entry } = Leaves::find(conf, warnings)?;
    let mut groups = group_by_height(&conf.entries, by_entry, leaves.len())?;
    let trees = match groups.last() {
        Some(top) => top.iter().unique().count(),
        None => leaves.len(),
    };
    if trees > 1 {
        groups.push(vec![0; leaves.len()]);
        if conf.kind == Kind::Switch {
            warnings.push(format!(
                "no switch joins the file's {trees} trees, so Slurm runs no job across them; \
                 the import assumes one switch above them all"
            ));
        }
    }
    Ok(Tiers {
        kind: conf.kind,
        leaves,
        groups,
        is_top_assumed: trees > 1,
    })
}

struct Leaves<'a> {
    leaves: Vec<Leaf<'a>>,
    /// For each entry that lists nodes, the index of a leaf that has some of them.
    by_entry: Vec<Option<usize>>,
}

impl<'a> Leaves<'a> {
    /// Several switches may list one node. It belongs to the smallest, which says most of its
    /// place.
    fn find(conf: &'a Conf, warnings: &mut Vec<String>) -> Result<Leaves<'a>, Error> {
        let entries = &conf.entries;
        let mut owners: FxHashMap<&str, usize> = FxHashMap::default();
        let mut candidates = entries.iter().map(Leaf::without_nodes).collect_vec();
        let mut dropped_listings = 0;
        for index in (0..entries.len()).sorted_by_key(|&index| entries[index].nodes.len()) {
            let mut earlier_owners = vec![];
            for node in entries[index].nodes.iter().unique() {
                let owner = *owners.entry(node).or_insert(index);
                if owner == index {
                    candidates[index].nodes += 1;
                } else if conf.kind == Kind::Block {
                    return Err(in_two_blocks(node, &entries[index], &entries[owner]));
                } else {
                    earlier_owners.push(owner);
                }
            }
            // A switch with exactly the nodes of an earlier one is another rail of the same leaf.
            let has_own_nodes = candidates[index].nodes > 0;
            match earlier_owners.iter().all_equal_value() {
                Ok(&twin) if !has_own_nodes && candidates[twin].nodes == earlier_owners.len() => {
                    candidates[twin].switches += 1;
                }
                _ => dropped_listings += earlier_owners.len() as u64,
            }
        }
        if dropped_listings > 0 {
            warnings.push(format!(
                "some nodes are on several switches: each is kept on its smallest, leaving out {}",
                counted(dropped_listings, "further listing")
            ));
        }

        let leaf_entries = candidates
            .iter()
            .positions(|leaf| leaf.nodes > 0)
            .collect_vec();
        let leaf_under = |index: usize| {
            let mut owner = index;
            if candidates[index].nodes == 0 {
                owner = owners[entries[index].nodes.first()?.as_str()];
            }
            leaf_entries.binary_search(&owner).ok()
        };
        let by_entry = (0..entries.len()).map(leaf_under).collect();
        candidates.retain(|leaf| leaf.nodes > 0);
        Ok(Leaves {
            leaves: candidates,
            by_entry,
        })
    }
}

impl Leaf<'_> {
    fn without_nodes(entry: &Entry) -> Leaf<'_> {
        Leaf {
            host_list: &entry.host_list,
            nodes: 0,
            switches: 1,
        }
    }
}

fn in_two_blocks(node: &str, block: &Entry, other: &Entry) -> Error {
    let cause = format!(
        "node `{}` is in block `{}` too",
        excerpt(node),
        excerpt(&other.name)
    );
    Error::at(block.line, cause)
}

/// `leaf_under` gives some leaf under each entry. It starts with the entries that list nodes.
fn group_by_height(
    entries: &[Entry],
    mut leaf_under: Vec<Option<usize>>,
    leaves: usize,
) -> Result<Vec<Vec<usize>>, Error> {
    let children = children(entries)?;
    let heights = heights(entries, &children)?;
    let mut joined = UnionFind::new(leaves);
    let mut tiers = vec![];
    for height in 1..=heights.iter().copied().max().unwrap_or(0) {
        for switch in heights.iter().positions(|&own| own == height) {
            let under = children[switch]
                .iter()
                .filter_map(|&child| leaf_under[child]);
            let under = under.collect_vec();
            for &leaf in &under {
                joined.union(under[0], leaf);
            }
            leaf_under[switch] = under.first().copied();
        }
        let mut first_leaves = FxHashMap::default();
        let group_of = |leaf| *first_leaves.entry(joined.find_mut(leaf)).or_insert(leaf);
        tiers.push((0..leaves).map(group_of).collect_vec());
    }
    // A height at which no groups merge is no tier.
    tiers.dedup();
    Ok(tiers)
}

/// Returns the indices of the switches directly under each entry.
fn children(entries: &[Entry]) -> Result<Vec<Vec<usize>>, Error> {
    let names = entries.iter().map(|entry| entry.name.as_str());
    let indices: FxHashMap<&str, usize> = names.zip(0..).collect();
    let mut children = vec![vec![]; entries.len()];
    for (parent, entry) in entries.iter().enumerate() {
        for name in &entry.switches {
            let Some(&child) = indices.get(name.as_str()) else {
                let cause = format!("no line defines the switch `{}`", excerpt(name));
                return Err(Error::at(entry.line, cause));
            };
            children[parent].push(child);
        }
    }
    Ok(children)
}

/// Returns the length of the longest way down from each switch.
///
/// Each round lets the heights rise by one at most, until none changes. In a loop they never
/// settle, so the limit on depth catches loops too.
fn heights(entries: &[Entry], children: &[Vec<usize>]) -> Result<Vec<usize>, Error> {
    let mut heights = vec![0; entries.len()];
    loop {
        let height_above = |children: &Vec<usize>| {
            let tallest = children.iter().map(|&child| heights[child]).max();
            tallest.map_or(0, |height| height + 1)
        };
        let next = children.iter().map(height_above).collect_vec();
        if let Some(index) = next.iter().position(|&height| height > NESTING) {
            let cause = format!(
                "the switches under `{}` form a loop, or have over {NESTING} levels",
                excerpt(&entries[index].name)
            );
            return Err(Error::at(entries[index].line, cause));
        }
        if next == heights {
            return Ok(heights);
        }
        heights = next;
    }
}
