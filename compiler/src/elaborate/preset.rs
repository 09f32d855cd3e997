//! Reads the use of a preset, such as `use dgx_h100(nodes = 16)`.

use std::{collections::BTreeMap, rc::Rc};

use itertools::Itertools;
use kanga_grammar::{Block, Call, Definition, Item, Shape, Value};
use kanga_ir::{limits, topology::Scope};
use kanga_support::figures::grouped;
use strum::{Display, VariantArray};

use super::{
    arguments::Arguments,
    flags::Flags,
    report::{Checked, Report},
    syntax_edits::{argument, quantity, set_argument, set_size, word},
    values,
    words::{self, Vocabulary},
};
use crate::{
    Diagnostic, Span, nearest,
    presets::{self, Preset},
};

/// The block of each scope. A block is shared by all topologies that use its file.
pub(super) type ScopeBlocks = BTreeMap<Scope, Rc<Block>>;

pub(super) const KEYS: [&str; 4] = ["nodes", "fabric", "nodes_per_leaf", "oversubscription"];

/// A scalable unit of NVIDIA's DGX SuperPOD has this many nodes under one leaf switch of each rail.
const MAX_DEFAULT_NODES_PER_LEAF: u32 = 32;
/// This is assumed for the two further switches on the way over a spine.
const SPINE_LATENCY: &str = "1 us";
const SPINE_NAME: &str = "leaf";

/// How the network ports of a preset's machines are joined.
#[derive(Clone, Copy, PartialEq, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
enum Fabric {
    /// One switch joins all ports.
    Flat,
    /// Each rail has one switch, and nothing joins the rails.
    RailOnly,
    /// Each rail has a leaf switch for so many nodes, and a spine joins all leaves.
    RailOptimised,
}

impl Vocabulary for Fabric {
    const NOUN: &str = "fabric";
    const ALIASES: &[(&str, Fabric)] = &[("rail_optimized", Fabric::RailOptimised)];
}

pub(super) struct PresetUse<'a> {
    pub preset: Preset,
    arguments: Arguments<'a>,
}

impl<'a> PresetUse<'a> {
    pub fn read(
        report: &mut Report,
        target: &'a Value,
        flags: &'a Flags,
    ) -> Checked<PresetUse<'a>> {
        let (preset, arguments) = if let Shape::Call(call) = &target.shape {
            (
                look_up(&call.name.text, call.name.span)?,
                call.arguments.as_slice(),
            )
        } else {
            let name = values::word(target, "a preset, or a file's name in quotes")?;
            (look_up(name, target.span)?, [].as_slice())
        };
        let mut arguments = Arguments::new(report, arguments, 0, &KEYS);
        let own_flags = KEYS.iter().filter_map(|key| flags.find(key));
        for flag in own_flags.filter_map(|flag| flag.as_one_of(&KEYS)) {
            arguments.named.retain(|named| named.key != flag.key);
            arguments.named.push(flag);
        }
        Ok(PresetUse { preset, arguments })
    }

    /// Changes the preset's `cluster` so that it joins as many machines as `nodes` asks for, in the
    /// way that `fabric` says. Without `nodes` there is one machine, so the `cluster` is removed.
    pub fn shape_network(&self, report: &mut Report, blocks: &mut ScopeBlocks) {
        let arguments = &self.arguments;
        let machine_count =
            arguments.read(report, "nodes", |nodes| self.machine_count(nodes, blocks));
        let fabric = arguments.read(report, "fabric", |value| {
            Ok((values::one_of(value)?, value.span))
        });
        let Some(machine_count) = machine_count else {
            if let Some(other) = arguments.named.first()
                && !arguments.has("nodes")
            {
                let error =
                    Diagnostic::error(other.key_span, format!("`{}` needs `nodes`", other.key));
                report.add(error.help("say how many nodes the network joins, as in `nodes = 64`"));
            }
            blocks.remove(&Scope::Cluster);
            return;
        };

        let mut machines_per_switch = machine_count;
        let mut spine = None;
        if let Some((Fabric::RailOptimised, span)) = fabric {
            let per_leaf = report.ok_or_add(self.machines_per_leaf(machine_count, blocks));
            machines_per_switch = per_leaf.unwrap_or(machine_count);
            spine = Some(self.spine(machine_count / machines_per_switch, span));
        } else if fabric.is_some() || !arguments.has("fabric") {
            self.check_no_keys_of_a_spine(report);
        }
        let Some(cluster) = blocks.get_mut(&Scope::Cluster).map(Rc::make_mut) else {
            return;
        };
        if let [Item::Definition(axis)] = cluster.items.as_mut_slice()
            && let Shape::Call(wiring) = &mut axis.value.shape
        {
            set_size(wiring, quantity(machines_per_switch, wiring.name.span));
            let is_ring = wiring.name.text == "ring";
            if is_ring && machine_count == 2 {
                join_by_both_ports(wiring);
            }
            if let Some((Fabric::RailOnly | Fabric::RailOptimised, span)) = fabric {
                if is_ring {
                    let name = self.preset.name;
                    let message = format!("the nodes of {name} form a ring, which has no rails");
                    return report.add(Diagnostic::error(span, message).help("leave `fabric` out"));
                }
                let shape = Shape::Word("true".into());
                set_argument(wiring, "rails", span, Value { shape, span });
            }
        }
        cluster.items.extend(spine);
    }

    fn check_no_keys_of_a_spine(&self, report: &mut Report) {
        for named in &self.arguments.named {
            if matches!(named.key, "nodes_per_leaf" | "oversubscription") {
                let message = format!("`{}` is for a fabric that has a spine", named.key);
                let error = Diagnostic::error(named.key_span, message);
                report.add(error.help("add `fabric = rail_optimised`"));
            }
        }
    }

    /// By default, the leaves are the largest that share the machines out evenly.
    fn machines_per_leaf(&self, machine_count: u32, blocks: &ScopeBlocks) -> Checked<u32> {
        let nodes_per_machine = scope_size(blocks, Scope::Pod)?;
        let Some(given) = self.arguments.value("nodes_per_leaf") else {
            let mut counts = 1..=MAX_DEFAULT_NODES_PER_LEAF / nodes_per_machine;
            let largest = *counts.end();
            let count = counts.rfind(|&count| machine_count.is_multiple_of(count));
            let count = count.unwrap_or(1);
            // Tiny leaves would send nearly all traffic over the thin spine.
            if let Some(ratio) = self.arguments.value("oversubscription")
                && machine_count > largest
                && count * 4 < largest
            {
                let message = "these nodes do not fill whole leaves of a usual size";
                let help = "give `nodes_per_leaf`, round `nodes` up to a multiple of it, \
                            and list the ranks that are missing as `absent`";
                return Err(Diagnostic::error(ratio.span, message).help(help));
            }
            return Ok(count);
        };
        let node_count = machine_count * nodes_per_machine;
        // A machine that does not fill one leaf simply has a single one.
        let nodes_per_leaf =
            values::count(given, "`nodes_per_leaf`", limits::RANKS)?.min(node_count);
        if !nodes_per_leaf.is_multiple_of(nodes_per_machine) {
            let message = format!(
                "one {} has {nodes_per_machine} nodes, so `nodes_per_leaf` must be a multiple of that",
                self.preset.name
            );
            return Err(Diagnostic::error(given.span, message));
        }
        if !node_count.is_multiple_of(nodes_per_leaf) {
            let message =
                format!("{node_count} nodes do not fill whole leaves of {nodes_per_leaf}");
            let help = format!(
                "write `nodes = {}`, and list the ranks that are missing as `absent`",
                node_count.next_multiple_of(nodes_per_leaf)
            );
            return Err(Diagnostic::error(given.span, message).help(help));
        }
        Ok(nodes_per_leaf / nodes_per_machine)
    }

    /// Returns the axis that joins so many sets of leaves. Errors about it will point at `span`.
    fn spine(&self, leaf_count: u32, span: Span) -> Item {
        let mut wiring = Call {
            name: word("spine", span),
            arguments: vec![],
        };
        set_size(&mut wiring, quantity(leaf_count, span));
        set_argument(&mut wiring, "latency", span, quantity(SPINE_LATENCY, span));
        if let Some(ratio) = self.arguments.value("oversubscription") {
            set_argument(&mut wiring, "oversubscription", ratio.span, ratio.clone());
        }
        Item::Definition(Definition {
            keyword: None,
            name: word(SPINE_NAME, span),
            value: Value {
                shape: Shape::Call(Box::new(wiring)),
                span,
            },
            body: None,
        })
    }

    fn machine_count(&self, nodes: &Value, blocks: &ScopeBlocks) -> Checked<u32> {
        let ranks_per_node = scope_size(blocks, Scope::Chip)? * scope_size(blocks, Scope::Node)?;
        let nodes_per_machine = scope_size(blocks, Scope::Pod)?;
        let node_count = values::count(nodes, "`nodes`", limits::RANKS / ranks_per_node)?;
        if node_count % nodes_per_machine == 0 {
            return Ok(node_count / nodes_per_machine);
        }
        let message = format!(
            "one {} has {nodes_per_machine} nodes, so `nodes` must be a multiple of that",
            self.preset.name
        );
        let rounded_up = node_count.next_multiple_of(nodes_per_machine);
        let help = format!(
            "for {} nodes, write `nodes = {rounded_up}` and `faults {{ absent({} .. {}) }}`",
            grouped(node_count.into()),
            node_count * ranks_per_node,
            rounded_up * ranks_per_node - 1
        );
        Err(Diagnostic::error(nodes.span, message).help(help))
    }
}

/// A ring of two has a single link, which gets what a node would share among two neighbours.
fn join_by_both_ports(ring: &mut Call) {
    let written = argument(ring, "bandwidth").expect("a preset's ring has a bandwidth");
    let bandwidth = values::bandwidth(written).expect("every preset is tested");
    let span = written.span;
    let doubled = quantity(format!("{} B/s", 2 * bandwidth.0), span);
    set_argument(ring, "bandwidth", span, doubled);
}

/// Returns the product of the sizes of a preset's axes in one scope.
fn scope_size(blocks: &ScopeBlocks, scope: Scope) -> Checked<u32> {
    let Some(block) = blocks.get(&scope) else {
        return Ok(1);
    };
    let mut product = 1;
    for item in &block.items {
        if let Item::Definition(axis) = item
            && let Shape::Call(wiring) = &axis.value.shape
        {
            product *= values::axis_size(&wiring.arguments[0].value)?;
        }
    }
    Ok(product)
}

fn look_up(name: &str, span: Span) -> Checked<Preset> {
    if let Some(preset) = presets::find(name) {
        return Ok(preset);
    }
    let names = presets::all()
        .iter()
        .map(|preset| preset.name)
        .collect_vec();
    let help = if name.ends_with(".kanga") {
        format!("a file's name goes in quotes: `use \"{name}\"`")
    } else if let Some(similar) = nearest(name, &names) {
        format!("did you mean `{similar}`? `kanga presets` lists them")
    } else {
        let presets = words::choices(&names);
        format!("use {presets}, or a file: `use \"{name}.kanga\"`")
    };
    Err(Diagnostic::error(span, format!("there is no preset `{name}`")).help(help))
}
