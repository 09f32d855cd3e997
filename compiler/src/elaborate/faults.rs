//! Reads the `faults` block. Whether the ranks and links exist is checked by the topology itself.

use itertools::Itertools;
use kanga_grammar::{Block, Call, Item, Value};
use kanga_ir::{
    Rank, Topology,
    topology::{Fault, Layer, Wiring},
    units::Bandwidth,
};
use kanga_support::figures::rate;
use strum::{Display, VariantArray};

use super::{
    arguments::Arguments,
    items,
    names::AxisNames,
    report::{Checked, Report},
    values,
    words::Vocabulary,
};
use crate::{Diagnostic, Span};

pub(super) struct WrittenFault {
    pub fault: Fault,
    pub span: Span,
    /// A `slow` that gives a bandwidth has the factor 1 until [`WrittenFault::resolve`] is called.
    bandwidth: Option<(Bandwidth, Span)>,
}

impl WrittenFault {
    fn new(fault: Fault, span: Span) -> WrittenFault {
        WrittenFault {
            fault,
            span,
            bandwidth: None,
        }
    }

    pub fn gives_a_bandwidth(&self) -> bool {
        self.bandwidth.is_some()
    }

    /// Turns the bandwidth of a `slow` into the factor that it is of the axis's own.
    pub fn resolve(&mut self, topology: &Topology) -> Checked<()> {
        let Some((bandwidth, span)) = self.bandwidth else {
            return Ok(());
        };
        let Fault::Slow {
            first,
            axis,
            factor,
            ..
        } = &mut self.fault
        else {
            return Ok(());
        };
        let mut layers = topology.layers().iter();
        let layer = layers.find(|layer| layer.axis.name == *axis);
        let layer = layer.expect("the topology has checked the fault's axis");
        let Some(full_speed) = bandwidth_of_one_link(layer, *first) else {
            let message =
                format!("the links of `{axis}` have no one bandwidth that this could replace");
            return Err(
                Diagnostic::error(span, message).help("give a `factor`, which slows each alike")
            );
        };
        *factor = bandwidth.0 as f64 / full_speed;
        if *factor > 1.0 {
            let message = format!(
                "`slow` cannot raise the bandwidth of `{axis}`, which is {}",
                rate(full_speed)
            );
            let help = "give the axis the bandwidth of the fastest nodes, and slow the others";
            return Err(Diagnostic::error(span, message).help(help));
        }
        Ok(())
    }
}

/// Returns `None` for a graph whose links differ.
fn bandwidth_of_one_link(layer: &Layer, rank: Rank) -> Option<f64> {
    match &layer.axis.wiring {
        Wiring::Spine { .. } => Some(layer.rated_port_bandwidth(layer.site(rank))),
        Wiring::Graph { edges, .. } => {
            let mut bandwidths = edges.iter().map(|edge| edge.bandwidth.0 as f64);
            bandwidths.all_equal_value().ok()
        }
        _ => Some(layer.axis.bandwidth.0 as f64),
    }
}

#[derive(Clone, Copy, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
enum FaultKind {
    Down,
    Slow,
    Absent,
}

impl Vocabulary for FaultKind {
    const NOUN: &str = "fault";
}

pub(super) fn read(
    report: &mut Report,
    block: &Block,
    axes: Option<&AxisNames>,
) -> Vec<WrittenFault> {
    let mut faults = vec![];
    report.read_each(&block.items, |report, item| {
        let Item::Call(call) = item else {
            return Err(items::misplaced(
                item,
                "`down(...)`, `slow(...)` or `absent(...)`",
            ));
        };
        match FaultKind::look_up(&call.name.text, call.name.span)? {
            FaultKind::Down => faults.extend(read_down(report, call, axes)),
            FaultKind::Slow => faults.extend(read_slow(report, call, axes)),
            FaultKind::Absent => faults.extend(read_absent(report, call)),
        }
        Ok(())
    });
    faults
}

fn read_down(report: &mut Report, call: &Call, axes: Option<&AxisNames>) -> Option<WrittenFault> {
    let arguments = Arguments::new(report, &call.arguments, 2, &["axis"]);
    match arguments.positional[..] {
        [ranks] if arguments.has("axis") => {
            let axis = arguments.read(report, "axis", |value| axis_name(value, axes));
            let (first, last) = report.ok_or_add(values::ranks(ranks))?.into_inner();
            let fault = Fault::PortDown {
                first,
                last,
                axis: axis?,
            };
            Some(WrittenFault::new(fault, span_of(call)?))
        }
        [first, second] if !arguments.has("axis") => {
            let first_rank = report.ok_or_add(values::rank(first));
            let second_rank = report.ok_or_add(values::rank(second));
            let between = [first_rank?, second_rank?];
            Some(WrittenFault::new(
                Fault::Down { between },
                first.span.to(second.span),
            ))
        }
        _ => {
            let message = format!(
                "`{}` needs two ranks, or one rank and an `axis`",
                call.name.text
            );
            let help = "write `down(0, 1)` for a link, or `down(11, axis = host)` for a port";
            arguments.report_missing(
                report,
                Diagnostic::error(call.name.span, message).help(help),
            );
            None
        }
    }
}

fn read_slow(report: &mut Report, call: &Call, axes: Option<&AxisNames>) -> Option<WrittenFault> {
    let arguments = Arguments::new(report, &call.arguments, 1, &["axis", "factor", "bandwidth"]);
    let mut missing = vec![];
    if arguments.positional.is_empty() {
        missing.push("a rank");
    }
    if !arguments.has("axis") {
        missing.push("an `axis`");
    }
    if !arguments.has("factor") && !arguments.has("bandwidth") {
        missing.push("a `factor` or a `bandwidth`");
    }
    if !missing.is_empty() {
        let example = "slow(12, axis = host, factor = 0.5)";
        arguments.report_missing(report, needs(call, &missing.join(" and "), example));
    }
    report.ok_or_add(arguments.check_not_both(["factor", "bandwidth"], "say how slow it is"));
    let axis = arguments.read(report, "axis", |value| axis_name(value, axes));
    let factor = arguments.read(report, "factor", values::ratio);
    let bandwidth = arguments.read(report, "bandwidth", |value| {
        Ok((values::bandwidth(value)?, value.span))
    });
    let ranks = report.ok_or_add(values::ranks(arguments.positional.first()?))?;
    Some(WrittenFault {
        fault: Fault::Slow {
            first: *ranks.start(),
            last: *ranks.end(),
            axis: axis?,
            factor: if bandwidth.is_some() { 1.0 } else { factor? },
        },
        span: span_of(call)?,
        bandwidth,
    })
}

/// Returns the span from the call's name to its last argument.
fn span_of(call: &Call) -> Option<Span> {
    Some(call.name.span.to(call.arguments.last()?.value.span))
}

fn read_absent(report: &mut Report, call: &Call) -> Vec<WrittenFault> {
    let arguments = Arguments::new(report, &call.arguments, usize::MAX, &[]);
    if arguments.positional.is_empty() {
        arguments.report_missing(report, needs(call, "a rank or a range", "absent(40 .. 47)"));
    }
    report.read_each(arguments.positional, |_, value| {
        let (first, last) = values::ranks(value)?.into_inner();
        Ok(WrittenFault::new(Fault::Absent { first, last }, value.span))
    })
}

fn axis_name(value: &Value, axes: Option<&AxisNames>) -> Checked<String> {
    let name = values::word(value, "the name of an axis")?;
    if let Some(axes) = axes
        && axes.are_searchable()
        && axes.position(name).is_none()
    {
        return Err(axes.unknown(name, value.span, &[]));
    }
    Ok(name.into())
}

fn needs(call: &Call, what: &str, example: &str) -> Diagnostic {
    let message = format!("`{}` needs {what}", call.name.text);
    Diagnostic::error(call.name.span, message).help(format!("write it like `{example}`"))
}
