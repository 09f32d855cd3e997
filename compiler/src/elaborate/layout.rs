//! Reads the `layout` block, which lays the job's own axes over the ranks that are present.

use itertools::Itertools;
use kanga_grammar::{Block, Item, Shape, Value, Word, same_word};
use kanga_ir::{Topology, limits};
use kanga_support::figures::{counted, grouped};

use super::{
    flags::{Flag, Flags},
    items,
    names::{Namespace, repeated},
    preset, replicas,
    report::{Checked, Report},
    topology::Machine,
    values, words,
};
use crate::{Diagnostic, LayoutAxis, Span};

/// The flag with this key lists the axes in another order.
pub(super) const ORDER_KEY: &str = "layout";

struct WrittenAxis<'a> {
    name: &'a Word,
    /// This is `None` for `auto`.
    size: Option<u32>,
    has_replicas: bool,
}

/// If the layout drops replicas, their ranks become absent from the machine.
pub(super) fn read(
    report: &mut Report,
    block: &Block,
    flags: &Flags,
    machine: &mut Machine,
) -> Option<Vec<LayoutAxis>> {
    if let Some(extra) = block.items.get(limits::AXES) {
        let message = format!("a layout has at most {} axes", limits::AXES);
        report.add(Diagnostic::error(extra.span(), message).help("remove the axes of size 1"));
        return None;
    }
    // `over` takes the axes of both the topology and the layout, so they share one namespace.
    let mut namespace = Namespace::default();
    if let Some(axis_names) = &machine.axis_names {
        for (_, name) in &axis_names.0 {
            report.ok_or_add(namespace.declare("axis", name));
        }
    }
    let mut written = report.read_all(&block.items, |_, item| {
        let definition = items::assignment(item, "an axis of the job, such as `tp = 8`,")?;
        namespace.declare("axis", &definition.name)?;
        let mut axis = WrittenAxis {
            name: &definition.name,
            size: None,
            has_replicas: false,
        };
        axis.set(&definition.value)?;
        for flag in flags
            .specific
            .iter()
            .filter(|flag| sets_size_of(flag, &definition.name))
        {
            axis.set(&flag.value)?;
        }
        Ok(axis)
    })?;
    if let Some(flag) = flags.find(ORDER_KEY) {
        written = report.ok_or_add(reordered(written, &flag.value))?;
    }
    report.ok_or_add(check_at_most_one(&written, "`auto`", |axis| {
        axis.size.is_none()
    }))?;
    report.ok_or_add(check_at_most_one(&written, "`replicas`", |axis| {
        axis.has_replicas
    }))?;

    let span = block.keyword.span;
    let Some(topology) = &mut machine.topology else {
        // Only the names can be of use now.
        return Some(with_sizes(&written, 1));
    };
    let mut axes = report.ok_or_add(fit(&written, topology, span))?;
    if let Some(index) = written.iter().position(|axis| axis.has_replicas) {
        report.ok_or_add(replicas::drop_damaged(topology, &mut axes, index, span))?;
    }
    Some(axes)
}

/// Returns the names that the block gives its axes, whether or not it has errors.
pub(super) fn names(block: &Block) -> Vec<&str> {
    let mut names = vec![];
    for item in &block.items {
        if let Item::Definition(axis) = item {
            names.push(axis.name.text.as_str());
        }
    }
    names
}

impl WrittenAxis<'_> {
    /// A plain size leaves an axis of replicas one.
    fn set(&mut self, mut value: &Value) -> Checked<()> {
        if let Shape::Call(call) = &value.shape
            && same_word(&call.name.text, "replicas")
        {
            value = match &call.arguments[..] {
                [only] if only.name.is_none() => &only.value,
                _ => {
                    let error = Diagnostic::error(value.span, "`replicas` takes just their number");
                    return Err(error.help("write `replicas(16)` or `replicas(auto)`"));
                }
            };
            self.has_replicas = true;
        }
        self.size = match &value.shape {
            Shape::Word(word) if same_word(word, "auto") => None,
            _ => Some(values::axis_size(value)?),
        };
        Ok(())
    }
}

/// An axis whose name is a key of the language can only be set as `NAME.size`.
fn sets_size_of(flag: &Flag, axis: &Word) -> bool {
    match &flag.subject {
        Some(subject) => subject.text == axis.text && same_word(&flag.key.text, "size"),
        None => {
            let is_reserved =
                flag.as_one_of(&preset::KEYS).is_some() || same_word(&axis.text, ORDER_KEY);
            flag.key.text == axis.text && !is_reserved
        }
    }
}

fn reordered<'a>(mut axes: Vec<WrittenAxis<'a>>, order: &Value) -> Checked<Vec<WrittenAxis<'a>>> {
    let names = axes
        .iter()
        .map(|axis| axis.name.text.as_str())
        .collect_vec();
    let mut ordered = vec![];
    for entry in values::one_or_more(order) {
        let name = values::word(entry, "the name of an axis of the layout")?;
        match axes.iter().position(|axis| axis.name.text == name) {
            Some(index) => ordered.push(axes.remove(index)),
            None if names.contains(&name) => {
                let error =
                    Diagnostic::error(entry.span, format!("the axis `{name}` is named twice"));
                return Err(error.help("remove one of them"));
            }
            None => return Err(words::unknown("axis", name, entry.span, &names)),
        }
    }
    if let Some(left_out) = axes.first() {
        let message = format!("this order leaves out the axis `{}`", left_out.name.text);
        let help = "list all axes of the layout, and the one that varies fastest first";
        return Err(Diagnostic::error(order.span, message).help(help));
    }
    Ok(ordered)
}

fn check_at_most_one(
    axes: &[WrittenAxis],
    what: &str,
    is_such: fn(&WrittenAxis) -> bool,
) -> Checked<()> {
    let mut such = axes.iter().filter(|axis| is_such(axis));
    let (Some(first), Some(second)) = (such.next(), such.next()) else {
        return Ok(());
    };
    let message = format!("only one axis of a layout can be {what}");
    Err(repeated(message, second.name.span, first.name.span).help("give the other a plain size"))
}

fn with_sizes(axes: &[WrittenAxis], size_of_auto: u32) -> Vec<LayoutAxis> {
    let with_size = |axis: &WrittenAxis| LayoutAxis {
        name: axis.name.text.clone(),
        size: axis.size.unwrap_or(size_of_auto),
        dropped: vec![],
    };
    axes.iter().map(with_size).collect()
}

/// Gives an `auto` axis the size that is left, and checks that the layout covers the machine.
fn fit(axes: &[WrittenAxis], topology: &Topology, span: Span) -> Checked<Vec<LayoutAxis>> {
    let all_count = u64::from(topology.ranks());
    let present_count = topology.present().len() as u64;
    let has_replicas = axes.iter().any(|axis| axis.has_replicas);
    let has_auto = axes.iter().any(|axis| axis.size.is_none());
    let wanted = if has_replicas {
        all_count
    } else {
        present_count
    };
    let mut sizes = axes.iter().filter_map(|axis| axis.size);
    let product = sizes
        .clone()
        .try_fold(1u64, |product, size| product.checked_mul(size.into()));
    let covered = match product {
        Some(ranks) if ranks == wanted || (has_auto && wanted.is_multiple_of(ranks)) => {
            return Ok(with_sizes(axes, (wanted / ranks) as u32));
        }
        Some(ranks) if has_auto => format!("a multiple of {}", counted(ranks, "rank")),
        Some(ranks) => counted(ranks, "rank"),
        None => "too many ranks".into(),
    };

    let message = format!("this layout covers {covered}, not {}", grouped(wanted));
    let mut error = Diagnostic::error(span, message);
    if wanted < all_count {
        let all = grouped(all_count);
        error = error.note(format!("of {all} ranks, {} are present", grouped(wanted)));
    }
    let relation = if has_auto { "divide" } else { "be" };
    let which = if has_replicas {
        "all ranks"
    } else {
        "ranks that are present"
    };
    error = error.help(format!(
        "the product of its sizes ({}) must {relation} the number of {which}",
        sizes.join(" × ")
    ));
    if wanted < all_count {
        return Err(error.help(
            "to drop each replica that lacks a rank, write its axis like `dp = replicas(auto)`",
        ));
    }
    if !has_auto {
        return Err(error.help("one axis may take the size that is left, as in `dp = auto`"));
    }
    Err(error)
}
