//! Prints a topology as source in kanga's language. Every tool that writes such source does it
//! here.
//!
//! Compiling the printed text gives back the same [`TopologySpec`]. The one exception is a name
//! that the language cannot hold, which a schedule file may contain: it is respelled. Neither a
//! name nor a comment can turn into code, whatever characters it has.
//!
//! Specs, axes and edges are taken apart field by field below, so that a new field does not compile
//! until it is printed.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use unicode_ident::{is_xid_continue, is_xid_start};

pub use super::spec::is_routed_by_default;
use super::spec::{Axis, Edge, Fault, Scope, TopologySpec, Wiring};
use crate::units::{Bandwidth, Latency};

/// Comments, lists and axes are wrapped at this column.
const WIDTH: usize = 110;
const INDENT: &str = "  ";
/// Edges, switches and faults that share a line stand this far apart.
const GAP: &str = "   ";

/// What is printed besides the spec. The default adds nothing, and an empty comment is left out.
#[derive(Clone, Debug, Default)]
pub struct Annotations {
    /// Paragraphs of comment above the whole block.
    pub heading: Vec<String>,
    /// A preset that the block starts from with `use`. The spec then holds only the scopes that
    /// add to the preset's or replace them.
    pub preset: Option<String>,
    /// The comment beside `startup`, and beside `launch`.
    pub beside_call_times: String,
    /// The comments on each axis, in the spec's order. Axes past the end of this list have none.
    pub axes: Vec<AxisComments>,
    pub above_faults: String,
    /// Whether the `cluster` scope gives its bandwidths in Gb/s, as network ports are sold.
    pub network_in_bits: bool,
}

#[derive(Clone, Debug, Default)]
pub struct AxisComments {
    pub above: String,
    pub beside: String,
    /// The comments on a graph's edges, by the index of the edge.
    pub beside_edges: BTreeMap<usize, String>,
}

/// Returns one `topology` block.
pub fn print(spec: &TopologySpec, annotations: &Annotations) -> String {
    let TopologySpec {
        name,
        startup,
        launch,
        nccl,
        axes,
        faults,
    } = spec;
    let mut printer = Printer::new(axes, annotations);
    for paragraph in &annotations.heading {
        printer.lines.paragraph(paragraph);
    }
    printer
        .lines
        .open(&format!("topology {}", respell(name)), "");
    if let Some(preset) = &annotations.preset {
        printer.lines.line(&format!("use {}", respell(preset)), "");
    }
    if startup.0 > 0 {
        let setting = format!("startup = {startup}");
        printer.lines.line(&setting, &annotations.beside_call_times);
    }
    if !launch.is_zero() {
        let setting = format!("launch = {launch}");
        printer.lines.line(&setting, &annotations.beside_call_times);
    }
    if let Some(generation) = nccl {
        printer.lines.line(&format!("nccl = {generation}"), "");
    }
    printer.scopes();
    printer.faults(faults);
    printer.lines.close();
    printer.lines.text
}

/// Returns the scopes that hold these axes, indented for use inside an existing `topology` block.
pub fn print_scopes(axes: &[Axis]) -> String {
    let annotations = Annotations::default();
    let mut printer = Printer::new(axes, &annotations);
    printer.lines.depth = 1;
    printer.scopes();
    printer.lines.text
}

/// Writes a bandwidth such as `400 Gb/s`, with every digit.
pub fn in_bits(bandwidth: Bandwidth) -> String {
    const GIGA: u128 = 1_000_000_000;
    let bits = u128::from(bandwidth.0) * 8;
    let digits = format!("{}.{:09}", bits / GIGA, bits % GIGA);
    let digits = digits.trim_end_matches('0').trim_end_matches('.');
    format!("{digits} Gb/s")
}

struct Printer<'a> {
    axes: &'a [Axis],
    /// The name of each axis as it is printed.
    axis_names: Vec<String>,
    annotations: &'a Annotations,
    lines: Lines,
}

impl<'a> Printer<'a> {
    fn new(axes: &'a [Axis], annotations: &'a Annotations) -> Printer<'a> {
        let names = axes.iter().map(|axis| axis.name.as_str()).collect_vec();
        Printer {
            axes,
            axis_names: distinct_names(&names),
            annotations,
            lines: Lines::default(),
        }
    }

    fn scopes(&mut self) {
        let mut index = 0;
        for axes in self
            .axes
            .chunk_by(|inner, outer| inner.scope == outer.scope)
        {
            self.lines.open(&axes[0].scope.to_string(), "");
            for axis in axes {
                self.axis(index, axis);
                index += 1;
            }
            self.lines.close();
        }
    }

    fn axis(&mut self, index: usize, axis: &Axis) {
        let no_comments = AxisComments::default();
        let comments = self.annotations.axes.get(index).unwrap_or(&no_comments);
        let defaults = LinkDefaults {
            bandwidth: stated_bandwidth(axis),
            latency: axis.latency,
            is_in_bits: self.annotations.network_in_bits && axis.scope == Scope::Cluster,
        };
        let name = &self.axis_names[index];
        let arguments = axis_arguments(axis, &defaults);
        let opening = format!("{name} = {}(", axis.wiring);

        self.lines.paragraph(&comments.above);
        let Wiring::Graph { switches, edges } = &axis.wiring else {
            return self.lines.call(&opening, &arguments, ")", &comments.beside);
        };
        let switches = switches.iter().map(String::as_str).collect_vec();
        let graph = Graph {
            size: axis.size,
            switch_names: distinct_names(&switches),
            defaults,
        };
        self.lines
            .call(&opening, &arguments, ") {", &comments.beside);
        self.lines.depth += 1;
        graph.print(edges, comments, &mut self.lines);
        self.lines.close();
    }

    fn faults(&mut self, faults: &[Fault]) {
        if faults.is_empty() {
            return;
        }
        let calls = faults.iter().map(|fault| self.fault(fault)).collect_vec();
        self.lines.open("faults", "");
        self.lines.paragraph(&self.annotations.above_faults);
        self.lines.list(calls, "");
        self.lines.close();
    }

    fn fault(&self, fault: &Fault) -> String {
        match fault {
            Fault::Down { between: [a, b] } => format!("down({}, {})", a.0, b.0),
            Fault::Absent { first, last } => format!("absent({} .. {})", first.0, last.0),
            Fault::PortDown { first, last, axis } => {
                let axis = self.printed_axis_name(axis);
                format!("down({} .. {}, axis = {axis})", first.0, last.0)
            }
            Fault::Slow {
                first,
                last,
                axis,
                factor,
            } => {
                let ranks = format!("{} .. {}", first.0, last.0);
                let axis = self.printed_axis_name(axis);
                format!("slow({ranks}, axis = {axis}, factor = {factor})")
            }
        }
    }

    fn printed_axis_name(&self, name: &str) -> String {
        match self.axes.iter().position(|known| known.name == name) {
            Some(index) => self.axis_names[index].clone(),
            None => respell(name),
        }
    }
}

/// The figures that an axis states, which each edge of a graph has unless it gives its own.
struct LinkDefaults {
    /// This is zero if the axis states no bandwidth.
    bandwidth: Bandwidth,
    latency: Latency,
    is_in_bits: bool,
}

impl LinkDefaults {
    fn with_unit(&self, bandwidth: Bandwidth) -> String {
        if self.is_in_bits {
            in_bits(bandwidth)
        } else {
            bandwidth.to_string()
        }
    }
}

/// A spec keeps no bandwidth for a graph as a whole, so this picks one that many edges can leave
/// out. Edges with the axis's own latency come first, since they are the ones that it describes.
fn stated_bandwidth(axis: &Axis) -> Bandwidth {
    match &axis.wiring {
        Wiring::Graph { edges, .. } => {
            let kinds = edges
                .iter()
                .counts_by(|edge| (edge.latency == axis.latency, edge.bandwidth));
            let ranked = kinds
                .into_iter()
                .map(|((is_typical, bandwidth), count)| (is_typical, count, bandwidth));
            ranked
                .max()
                .map_or(Bandwidth(0), |(.., bandwidth)| bandwidth)
        }
        _ => axis.bandwidth,
    }
}

fn axis_arguments(axis: &Axis, defaults: &LinkDefaults) -> Vec<String> {
    let Axis {
        name: _,
        scope: _,
        size,
        wiring,
        bandwidth: _,
        latency,
        routed,
        peer,
        terms,
    } = axis;
    let mut arguments = Arguments(vec![size.to_string()]);
    if let Wiring::Spine { oversubscription } = wiring
        && defaults.bandwidth.0 == 0
    {
        arguments.add("oversubscription", oversubscription);
    }
    if defaults.bandwidth.0 > 0 {
        arguments.add("bandwidth", defaults.with_unit(defaults.bandwidth));
    }
    arguments.add_unless("latency", *latency, Latency(0));
    if let Wiring::Switch { ports, rails } = wiring {
        if let Some(ports) = ports {
            arguments.add("ports", ports);
        }
        arguments.add_unless("rails", *rails, false);
    }
    // A spine takes no `routed`, because chips reach it through the switch before it.
    if !matches!(wiring, Wiring::Spine { .. }) {
        arguments.add_unless("routed", *routed, is_routed_by_default(wiring));
    }
    arguments.add_unless("peer", *peer, true);
    for (key, value) in terms.settings() {
        arguments.add(key, value);
    }
    arguments.0
}

struct Arguments(Vec<String>);

impl Arguments {
    fn add(&mut self, key: &str, value: impl ToString) {
        self.0.push(format!("{key} = {}", value.to_string()));
    }

    /// Leaves out a value that the language assumes anyway.
    fn add_unless<T: ToString + PartialEq>(&mut self, key: &str, value: T, default: T) {
        if value != default {
            self.add(key, value);
        }
    }
}

struct Graph {
    size: u32,
    switch_names: Vec<String>,
    defaults: LinkDefaults,
}

impl Graph {
    /// Keeps the edges in their order. Neighbours in it share a line if they meet at the same
    /// switch or leave the same rank, and have the same comment.
    fn print(&self, edges: &[Edge], comments: &AxisComments, lines: &mut Lines) {
        let declarations = self.switch_names.iter();
        lines.list(declarations.map(|name| format!("switch {name}")), "");

        let rows = edges.iter().enumerate().chunk_by(|(index, edge)| {
            let ends_at_switch = edge.to >= self.size;
            let shared_vertex = if ends_at_switch { edge.to } else { edge.from };
            let comment = comments.beside_edges.get(index);
            (shared_vertex, comment.map_or("", String::as_str))
        });
        for ((_, comment), row) in &rows {
            lines.list(row.map(|(_, edge)| self.edge(edge)), comment);
        }
    }

    fn edge(&self, edge: &Edge) -> String {
        let &Edge {
            from,
            to,
            one_way,
            links,
            bandwidth,
            latency,
        } = edge;
        let mut arguments = Arguments(vec![]);
        arguments.add_unless("links", links, 1);
        if bandwidth != self.defaults.bandwidth {
            arguments.add("bandwidth", self.defaults.with_unit(bandwidth));
        }
        arguments.add_unless("latency", latency, self.defaults.latency);

        let arrow = if one_way { "->" } else { "--" };
        let ends = format!("{} {arrow} {}", self.vertex(from), self.vertex(to));
        if arguments.0.is_empty() {
            ends
        } else {
            format!("{ends} ({})", arguments.0.join(", "))
        }
    }

    fn vertex(&self, vertex: u32) -> String {
        let switch = vertex.checked_sub(self.size);
        match switch.and_then(|switch| self.switch_names.get(switch as usize)) {
            Some(name) => name.clone(),
            None => vertex.to_string(),
        }
    }
}

/// Respells the names of one name space and keeps them apart. A name that is fine as it stands has
/// first claim on its spelling.
fn distinct_names(names: &[&str]) -> Vec<String> {
    let originals: FxHashSet<&str> = names.iter().copied().collect();
    let mut taken = FxHashSet::default();
    let mut suffix = 1;
    let mut distinct = vec![];
    for &name in names {
        let stem = respell(name);
        let mut spelling = stem.clone();
        while taken.contains(&spelling) || (spelling != name && originals.contains(&*spelling)) {
            suffix += 1;
            spelling = format!("{stem}_{suffix}");
        }
        taken.insert(spelling.clone());
        distinct.push(spelling);
    }
    distinct
}

/// Makes any text a name. The language's names are the identifiers of Unicode Standard Annex 31,
/// and may also start with `_`.
fn respell(text: &str) -> String {
    let mut name = text.replace(|character| !is_xid_continue(character), "_");
    if !name.starts_with(|first| first == '_' || is_xid_start(first)) {
        name.insert(0, '_');
    }
    name
}

/// Indents and wraps the printed text.
#[derive(Default)]
struct Lines {
    text: String,
    depth: usize,
}

impl Lines {
    fn open(&mut self, code: &str, comment: &str) {
        self.line(&format!("{code} {{"), comment);
        self.depth += 1;
    }

    fn close(&mut self) {
        self.depth -= 1;
        self.line("}", "");
    }

    fn line(&mut self, code: &str, comment: &str) {
        self.text += &INDENT.repeat(self.depth);
        self.text += code;
        self.text += &trailing_comment(comment);
        self.text.push('\n');
    }

    /// Wraps a call that is too long for a line. Its comment stands beside its first arguments, or
    /// above the call if there is no room for even the first two.
    fn call(&mut self, opening: &str, arguments: &[String], closing: &str, mut comment: &str) {
        let mut pieces = arguments
            .iter()
            .map(|argument| format!("{argument},"))
            .collect_vec();
        pieces[0].insert_str(0, opening);
        let last = pieces.len() - 1;
        pieces[last].pop();
        pieces[last] += closing;

        let fitting = |comment| {
            let reserved = trailing_comment(comment).len();
            let room = WIDTH.saturating_sub(INDENT.len() * self.depth + reserved);
            let fits = |&count: &usize| pieces[..count].join(" ").len() <= room;
            (1..=pieces.len()).take_while(fits).count()
        };
        let mut on_first_line = fitting(comment);
        if on_first_line < pieces.len().min(2) {
            on_first_line = fitting("").max(1);
            self.paragraph(comment);
            comment = "";
        }
        let rest = pieces.split_off(on_first_line);
        self.line(&pieces.join(" "), comment);
        self.depth += 1;
        for line in self.wrap(rest, " ", 0) {
            self.line(&line, "");
        }
        self.depth -= 1;
    }

    fn paragraph(&mut self, comment: &str) {
        let marker = "# ";
        for line in self.wrap(comment_words(comment), " ", marker.len()) {
            self.line(&format!("{marker}{line}"), "");
        }
    }

    /// Repeats the comment on every line, so that wrapping does not part an item from it.
    fn list(&mut self, items: impl IntoIterator<Item = String>, comment: &str) {
        for line in self.wrap(items, GAP, trailing_comment(comment).len()) {
            self.line(&line, comment);
        }
    }

    /// Puts as many items on each line as fit beside `reserved` columns of other text.
    fn wrap(
        &self,
        items: impl IntoIterator<Item = String>,
        gap: &str,
        reserved: usize,
    ) -> Vec<String> {
        let room = WIDTH.saturating_sub(INDENT.len() * self.depth + reserved);
        let mut lines: Vec<String> = vec![];
        for item in items {
            match lines.last_mut() {
                Some(line) if line.len() + gap.len() + item.len() <= room => {
                    line.extend([gap, &item]);
                }
                _ => lines.push(item),
            }
        }
        lines
    }
}

fn trailing_comment(comment: &str) -> String {
    let text = comment_words(comment).join(" ");
    if text.is_empty() {
        text
    } else {
        format!("  # {text}")
    }
}

/// Drops line breaks, which would end the comment, and disarms other control characters.
fn comment_words(comment: &str) -> impl Iterator<Item = String> {
    let words = comment.split_whitespace();
    words.map(|word| word.replace(char::is_control, "?"))
}
