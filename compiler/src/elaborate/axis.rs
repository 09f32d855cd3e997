//! Reads one axis, such as `gpu = switch(8, bandwidth = 450 GB/s)`.

use std::sync::LazyLock;

use kanga_grammar::{Call, Definition, Item, Shape, Value};
use kanga_ir::{
    limits,
    topology::{Axis, Scope, Wiring},
    units::Latency,
};
use strum::{Display, VariantArray};

use super::{
    arguments::Arguments,
    flags::Flags,
    graph::{self, LinkDefaults},
    report::Report,
    syntax_edits, terms,
    values::{self, PLACEHOLDER_BANDWIDTH},
    words::Vocabulary,
};
use crate::{Diagnostic, Span};

/// An axis, and the places where its parts were written.
pub(super) struct WrittenAxis {
    pub axis: Axis,
    pub span: Span,
    pub edge_spans: Vec<Span>,
}

#[derive(Clone, Copy, PartialEq, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
enum WiringKind {
    Switch,
    Spine,
    Full,
    Ring,
    Line,
    Graph,
}

impl Vocabulary for WiringKind {
    const NOUN: &str = "wiring";
}

const KEYS: [&str; 7] = [
    "bandwidth",
    "latency",
    "routed",
    "peer",
    "ports",
    "rails",
    "oversubscription",
];

/// These may follow the name of an axis on the command line.
pub(super) static SETTABLE_KEYS: LazyLock<Vec<&str>> =
    LazyLock::new(|| [&["size"], &ALL_KEYS[..]].concat());

static ALL_KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| [&KEYS[..], &terms::KEYS].concat());

/// Returns `None` if the wiring is unknown. After any other error the wrong part is replaced by a
/// harmless placeholder, so that the topology can still be checked.
pub(super) fn read(
    report: &mut Report,
    scope: Scope,
    definition: &Definition,
    flags: &Flags,
) -> Option<WrittenAxis> {
    let Shape::Call(call) = &definition.value.shape else {
        let wanted = "a wiring such as `switch(8, bandwidth = 50 GB/s)`";
        report.add(values::expected(wanted, &definition.value));
        return None;
    };
    let kind = report.ok_or_add(WiringKind::look_up(&call.name.text, call.name.span))?;
    let call = &with_flags(report, kind, call, definition, flags);
    let arguments = read_arguments(report, kind, call);
    let size = read_size(report, kind, call, &arguments);
    let latency = arguments
        .read(report, "latency", values::latency)
        .unwrap_or_default();
    let routed = arguments.read(report, "routed", values::boolean);
    let peer = arguments.read(report, "peer", values::boolean);
    let bandwidth = if arguments.is_complete && !arguments.has("bandwidth") {
        None
    } else {
        let bandwidth = arguments.read(report, "bandwidth", values::bandwidth);
        Some(bandwidth.unwrap_or(PLACEHOLDER_BANDWIDTH))
    };
    let needs_bandwidth = !matches!(kind, WiringKind::Spine | WiringKind::Graph);
    if needs_bandwidth && bandwidth.is_none() {
        let help = "give the bandwidth of one link or port in one direction: `bandwidth = 50 GB/s`";
        report.add(
            Diagnostic::error(call.name.span, format!("this {kind} needs a bandwidth")).help(help),
        );
    }

    let mut edge_spans = vec![];
    let wiring = match kind {
        WiringKind::Switch => {
            let ports = arguments.read(report, "ports", |value| {
                values::count(value, "`ports`", limits::RANKS)
            });
            let rails = arguments.read(report, "rails", values::boolean);
            Wiring::Switch {
                ports,
                rails: rails.unwrap_or(false),
            }
        }
        WiringKind::Spine => {
            let meaning = "say how fast an uplink is";
            report.ok_or_add(arguments.check_not_both(["bandwidth", "oversubscription"], meaning));
            let ratio = arguments.read(report, "oversubscription", values::ratio);
            Wiring::Spine {
                oversubscription: ratio.unwrap_or(1.0),
            }
        }
        WiringKind::Full => Wiring::Full,
        WiringKind::Ring => Wiring::Ring,
        WiringKind::Line => Wiring::Line,
        WiringKind::Graph => {
            let items = definition.body.as_deref().unwrap_or_default();
            let defaults = LinkDefaults { bandwidth, latency };
            graph::read(report, items, size?, defaults, &mut edge_spans)
        }
    };
    check_body(report, kind, call, definition.body.is_some());

    // `Axis::new` holds the defaults, which the printer of topologies relies on too.
    let mut axis = Axis::new(&definition.name.text, scope, size.unwrap_or(1), wiring);
    axis.latency = latency;
    axis.routed = routed.unwrap_or(axis.routed);
    axis.peer = peer.unwrap_or(axis.peer);
    axis.terms = terms::read(report, &arguments);
    if needs_bandwidth || (kind == WiringKind::Spine && arguments.has("bandwidth")) {
        axis.bandwidth = bandwidth.unwrap_or(PLACEHOLDER_BANDWIDTH);
    }
    Some(WrittenAxis {
        axis,
        span: definition.name.span.to(definition.value.span),
        edge_spans,
    })
}

/// Returns the axis's wiring, with the arguments that the command line gives in place of its own.
fn with_flags(
    report: &mut Report,
    kind: WiringKind,
    call: &Call,
    definition: &Definition,
    flags: &Flags,
) -> Call {
    let mut call = call.clone();
    let own_flags = flags.about(&definition.name.text);
    let own_flags: Vec<_> = own_flags
        .filter_map(|flag| flag.as_one_of(&SETTABLE_KEYS))
        .collect();
    if let Some(flag) = own_flags.iter().rfind(|flag| flag.key == "latency") {
        scale_protocol_latencies(&mut call, flag.value);
    }
    for flag in own_flags {
        match (kind, flag.key) {
            (_, "size") => {
                syntax_edits::set_size(&mut call, flag.value.clone());
                continue;
            }
            (WiringKind::Spine, "bandwidth") => {
                syntax_edits::remove_argument(&mut call, "oversubscription")
            }
            (WiringKind::Spine, "oversubscription") => {
                syntax_edits::remove_argument(&mut call, "bandwidth")
            }
            (WiringKind::Graph, "bandwidth" | "latency")
                if all_links_give(definition, flag.key) =>
            {
                let message = format!(
                    "this has no effect, as each link of the graph gives its own `{}`",
                    flag.key
                );
                report.add(
                    Diagnostic::error(flag.key_span, message).help("change the links in the file"),
                );
            }
            _ => {}
        }
        syntax_edits::set_argument(&mut call, flag.key, flag.key_span, flag.value.clone());
    }
    call
}

/// Whoever sets an axis's latency means that of small calls too, which use LL and LL128. So their
/// latencies change in proportion. Values that are not valid are reported when the axis is read.
fn scale_protocol_latencies(call: &mut Call, new_latency: &Value) {
    let seconds = |value: &Value| values::latency(value).ok().map(Latency::seconds);
    let old = syntax_edits::argument(call, "latency").and_then(seconds);
    let (Some(old), Some(new)) = (old.filter(|&old| old > 0.0), seconds(new_latency)) else {
        return;
    };
    for key in ["ll_latency", "ll128_latency"] {
        if let Some(own) = syntax_edits::argument(call, key).and_then(seconds) {
            let span = new_latency.span;
            let scaled = format!("{:.3} ns", own * new / old * 1e9);
            syntax_edits::set_argument(call, key, span, syntax_edits::quantity(scaled, span));
        }
    }
}

fn all_links_give(graph: &Definition, key: &str) -> bool {
    graph.body.iter().flatten().all(|item| match item {
        Item::Link(link) => link.arguments.iter().any(|it| it.has_key(key)),
        _ => true,
    })
}

/// Reports and leaves out the arguments that only other wirings take.
fn read_arguments<'a>(report: &mut Report, kind: WiringKind, call: &'a Call) -> Arguments<'a> {
    let mut arguments = Arguments::new(report, &call.arguments, 1, &ALL_KEYS);
    for named in std::mem::take(&mut arguments.named) {
        if let Some(reason) = reason_to_refuse(kind, named.key) {
            let message = format!("a {kind} takes no `{}`", named.key);
            report.add(Diagnostic::error(named.key_span, message).help(reason));
        } else {
            arguments.named.push(named);
        }
    }
    arguments
}

fn reason_to_refuse(kind: WiringKind, key: &str) -> Option<&'static str> {
    let is_spine = kind == WiringKind::Spine;
    let reason = match key {
        "routed" if is_spine => {
            "chips reach a spine through the switch before it, so set `routed` there"
        }
        "oversubscription" if !is_spine => "it is for a `spine`, which joins copies of a switch",
        "ports" | "rails" if kind != WiringKind::Switch => "it is for a `switch` in `cluster`",
        "reduces" | "reduce_efficiency" if !is_spine && kind != WiringKind::Switch => {
            "only a `switch` or a `spine` can sum"
        }
        _ => return None,
    };
    Some(reason)
}

fn read_size(
    report: &mut Report,
    kind: WiringKind,
    call: &Call,
    arguments: &Arguments,
) -> Option<u32> {
    let Some(size) = arguments.positional.first() else {
        // This is worth saying even after an unknown argument, because that is often `size = 8`.
        let error = Diagnostic::error(call.name.span, format!("this {kind} needs a size"));
        report.add(error.help(format!("put it first, without a name: `{kind}(8, ...)`")));
        return None;
    };
    report.ok_or_add(values::axis_size(size))
}

fn check_body(report: &mut Report, kind: WiringKind, call: &Call, has_body: bool) {
    let message = match kind {
        WiringKind::Graph if has_body => return,
        WiringKind::Graph => "this graph has no links",
        _ if has_body => "only a graph lists its links",
        _ => return,
    };
    report.add(Diagnostic::error(call.name.span, message).help("write `graph(2, ...) { 0 -- 1 }`"));
}
