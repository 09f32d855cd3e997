//! Puts fitted values into a user's source, and leaves the rest of its text alone.
//!
//! The source is parsed only to learn where each value stands.

use std::{ops::Range, str::FromStr};

use itertools::Itertools;
use kanga_compiler::same_word;
use kanga_grammar::{Argument, Block, Definition, Item, Limits, Shape, Span};
use kanga_ir::{
    limits,
    topology::{Scope, source},
};

use super::{
    edits::Edits,
    parameters::Parameters,
    settings::{Setting, call_settings, changed},
    term::Term,
};

/// Arguments that are added to an axis go on to a new line before they pass this column.
const WIDTH: usize = 100;

/// `text` must be a source that gives the original topology of the `parameters`.
pub fn rewrite(text: &str, parameters: &Parameters) -> String {
    let block = parse_topology_block(text);
    let old = parameters.original.spec();
    let new = parameters.topology().spec();
    let mut edits = Edits::new(text);
    let mut appended = String::new();

    for (key, value) in changed(&call_settings(&old), &call_settings(&new)) {
        match definitions(&block).find(|it| same_word(&it.name.text, key)) {
            Some(written) => edits.replace_value(key, range_of(written.value.span), value.clone()),
            None => appended += &format!("  {key} = {value}\n"),
        }
    }

    let written_axes = scopes(&block).flat_map(definitions).collect_vec();
    let mut changed_used_scopes = vec![];
    for (index, axis) in new.axes.iter().enumerate() {
        let mut written = written_axes.iter();
        match written.find(|definition| definition.name.text == axis.name) {
            Some(definition) => {
                let old_terms = old.axes[index].terms.settings();
                let mut settings = changed(&old_terms, &axis.terms.settings())
                    .cloned()
                    .collect_vec();
                // An axis that states no latency has none, and the fit may have given it one.
                if old.axes[index].latency.is_zero() && !axis.latency.is_zero() {
                    settings.insert(0, ("latency", axis.latency.to_string()));
                }
                scale_links(&mut edits, definition, parameters, index);
                set_arguments(&mut edits, text, definition, &settings);
            }
            None if *axis != old.axes[index] => changed_used_scopes.push(axis.scope),
            None => {}
        }
    }

    // A scope that `use` brought in cannot be edited, but one that is written after it replaces it.
    let mut replacing_axes = new.axes;
    replacing_axes.retain(|axis| changed_used_scopes.contains(&axis.scope));
    appended += &source::print_scopes(&replacing_axes);
    if changed_used_scopes.contains(&Scope::Cluster) {
        remove_preset_arguments(&mut edits, &block);
    }

    if !appended.is_empty() {
        let closing_brace = range_of(block.body).end - 1;
        let last_item_end = text[..closing_brace].trim_end().len();
        edits.replace(last_item_end..closing_brace, format!("\n{appended}"));
    }
    edits.apply()
}

fn parse_topology_block(text: &str) -> Block {
    let limits = Limits {
        nesting: limits::NESTING,
        errors: 1,
    };
    for item in kanga_grammar::parse_file(text, 0, limits).unwrap_or_default() {
        if let Item::Block(block) = item
            && same_word(&block.keyword.text, "topology")
        {
            return block;
        }
    }
    unreachable!("a source that gave a topology has a `topology` block")
}

/// Changes every bandwidth and latency that the axis with this index states.
fn scale_links(edits: &mut Edits, definition: &Definition, parameters: &Parameters, index: usize) {
    let of_bandwidth = parameters.scaling(index, Term::Bandwidth);
    let of_latency = parameters.scaling(index, Term::Latency);
    let mut arguments = own_arguments(definition).iter().collect_vec();
    for item in definition.body.iter().flatten() {
        if let Item::Link(link) = item {
            arguments.extend(&link.arguments);
        }
    }
    for argument in arguments {
        rewrite_argument(edits, argument, "bandwidth", |old| {
            of_bandwidth.bandwidth(old)
        });
        rewrite_argument(edits, argument, "latency", |old| of_latency.latency(old));
    }
}

/// Replaces the values of those `settings` that the axis states, and adds the others at its end.
fn set_arguments(edits: &mut Edits, text: &str, definition: &Definition, settings: &[Setting]) {
    let arguments = own_arguments(definition);
    let Some(last) = arguments.last() else {
        return;
    };
    let end = range_of(last.value.span).end;
    let indent = " ".repeat(column_of(text, range_of(definition.name.span).start) + 2);
    let mut column = column_of(text, end);
    let mut added = String::new();
    for (key, value) in settings {
        match arguments.iter().find(|argument| argument.has_key(key)) {
            // A latency that is stated has been scaled already.
            Some(_) if *key == "latency" => {}
            Some(stated) => edits.replace_value(key, range_of(stated.value.span), value.clone()),
            None => {
                let setting = format!("{key} = {value}");
                column += ", ".len() + setting.len();
                if column > WIDTH {
                    added += &format!(",\n{indent}{setting}");
                    column = indent.len() + setting.len();
                } else {
                    added += &format!(", {setting}");
                }
            }
        }
    }
    edits.replace(end..end, added);
}

fn column_of(text: &str, position: usize) -> usize {
    let line = text[..position].rsplit('\n').next();
    line.unwrap_or_default().chars().count()
}

fn own_arguments(definition: &Definition) -> &[Argument] {
    match &definition.value.shape {
        Shape::Call(wiring) => &wiring.arguments,
        _ => &[],
    }
}

/// A value that stays the same keeps its spelling and its unit.
fn rewrite_argument<T>(
    edits: &mut Edits,
    argument: &Argument,
    key: &'static str,
    scale: impl Fn(T) -> T,
) where
    T: FromStr + ToString + Copy + PartialEq,
{
    if argument.has_key(key)
        && let Shape::Quantity(text) = &argument.value.shape
        && let Ok(old) = text.parse()
        && scale(old) != old
    {
        edits.replace_value(key, range_of(argument.value.span), scale(old).to_string());
    }
}

/// Turns `use dgx_h100(nodes = 4)` into `use dgx_h100`. A `cluster` that is written out has its own
/// number of nodes.
fn remove_preset_arguments(edits: &mut Edits, topology: &Block) {
    for item in &topology.items {
        if let Item::Use(used) = item
            && let Shape::Call(preset) = &used.shape
        {
            let arguments = range_of(preset.name.span).end..range_of(used.span).end;
            edits.replace(arguments, String::new());
        }
    }
}

fn scopes(topology: &Block) -> impl Iterator<Item = &Block> {
    topology.items.iter().filter_map(|item| match item {
        Item::Block(scope) => Some(scope),
        _ => None,
    })
}

fn definitions(block: &Block) -> impl Iterator<Item = &Definition> {
    block.items.iter().filter_map(|item| match item {
        Item::Definition(definition) => Some(definition),
        _ => None,
    })
}

fn range_of(span: Span) -> Range<usize> {
    span.start as usize..span.end as usize
}
