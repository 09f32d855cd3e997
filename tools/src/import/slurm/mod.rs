//! Reads Slurm's topology.conf or topology.yaml, which has a tree of switches or a list of blocks.
//!
//! The file says where the nodes are, and a preset says what is in them. Slurm's groups may differ
//! in size, while a kanga topology is a product of axes. So each tier is made as wide as its widest
//! group, and the ranks that are left over are marked absent.

mod axes;
mod conf;
mod entries;
mod hostlist;
mod layout;
mod tiers;
mod yaml;
mod yaml_tree;

pub use conf::is_present as has_conf;
use entries::Kind;
use itertools::Itertools;
use kanga_ir::{Topology, topology::Scope};
use kanga_support::figures::{counted, grouped};
use layout::Layout;
use tiers::Tiers;
pub use yaml::is_present as has_yaml;

use super::{description::Description, error::Error, excerpt::excerpt};

/// The comment above the topology names the nodes of this many leaves, to show the order of ranks.
const LEAVES_SHOWN: usize = 3;

pub fn describe(
    text: &str,
    preset: Option<&Topology>,
    warnings: &mut Vec<String>,
) -> Result<Description, Error> {
    let conf = if has_conf(text) {
        conf::read(text)?
    } else {
        yaml::read(text, warnings)?
    };
    let tiers = tiers::find(&conf, warnings)?;
    let preset = preset.ok_or(Error::NeedsNode)?;

    let pods = axes::pods(preset, &tiers, warnings);
    let nodes_per_leaf = pods.per_leaf * pods.nodes_each;
    let layout = Layout::new(&tiers, nodes_per_leaf, preset.width(Scope::Node))?;
    let mut axes = Vec::from_iter(pods.smaller_axis);
    axes.extend(axes::network(
        preset,
        &tiers,
        pods.per_leaf,
        &layout.tier_sizes,
    )?);
    Ok(Description {
        name: "cluster",
        heading: vec![
            title(preset, &tiers),
            explain_order(preset, &tiers, &layout),
        ],
        preset: Some(preset.name().into()),
        axes,
        absent: layout.absent,
        ..Description::default()
    })
}

fn title(preset: &Topology, tiers: &Tiers) -> String {
    let nodes = tiers.leaves.iter().map(|leaf| leaf.nodes as u64).sum();
    let leaves = match (tiers.kind, tiers.leaves.len() as u64) {
        (Kind::Block, count) => format!("in {}", counted(count, "block")),
        (Kind::Switch, 1) => "on 1 leaf".into(),
        (Kind::Switch, count) => format!("on {} leaves", grouped(count)),
    };
    format!(
        "From Slurm's topology: {} ({}, from --node) {leaves}.",
        counted(nodes, "node"),
        preset.name()
    )
}

fn explain_order(preset: &Topology, tiers: &Tiers, layout: &Layout) -> String {
    let ranks = counted(preset.width(Scope::Node).into(), "rank");
    let mut text = format!("Each node has {ranks}, in the file's order");
    if !layout.leaf_order.is_sorted() {
        text += ", but with leaves that share a switch together";
    }
    let first_leaves = layout.leaf_order.iter().take(LEAVES_SHOWN);
    let mut host_lists = first_leaves.map(|&leaf| excerpt(tiers.leaves[leaf].host_list));
    text += &format!(": {}", host_lists.join(", then "));
    if tiers.leaves.len() > LEAVES_SHOWN {
        text += ", etc";
    }
    text.push('.');
    if !layout.absent.is_empty() {
        text += " Groups that are smaller than others are filled up with absent ranks.";
    }
    text
}
