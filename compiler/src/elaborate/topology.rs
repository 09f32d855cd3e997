//! Turns a `topology` block into a machine.

use kanga_grammar::{Block, Definition, Item};
use kanga_ir::{
    Topology,
    topology::{Part, Scope, TopologySpec},
};

use super::{
    axis::{self, WrittenAxis},
    faults::{self, WrittenFault},
    files::Files,
    flags::Flags,
    items,
    names::{self, AxisNames, Namespace},
    report::{Checked, Report},
    scopes::{self, Scopes},
    values,
};
use crate::Diagnostic;

/// As much as is known of the machine, so that the rest of the file can be checked against it.
#[derive(Default)]
pub(super) struct Machine {
    /// This is `None` after an error in an axis or a fault.
    pub topology: Option<Topology>,
    /// These are known even if an axis has a wrong argument, but not if an error may hide a name.
    pub axis_names: Option<AxisNames>,
}

pub(super) fn read(report: &mut Report, files: &mut Files, block: Block, flags: &Flags) -> Machine {
    let name = report.ok_or_add(read_name(&block)).unwrap_or_default();
    let (scopes, fault_block) = scopes::read(report, files, block.items, flags);
    let header = read_header(report, name, &scopes);

    let start = report.checkpoint();
    let definitions = axis_definitions(report, &scopes);
    let mut axis_names = None;
    if !scopes.has_errors && report.is_clean_since(start) {
        let names = definitions
            .iter()
            .map(|(scope, axis)| (*scope, axis.name.clone()));
        axis_names = Some(AxisNames(names.collect()));
    }
    let axes = report.read_each(definitions, |report, (scope, definition)| {
        Ok(axis::read(report, scope, definition, flags))
    });
    let are_axes_right = report.is_clean_since(start);
    let mut faults = match &fault_block {
        Some(block) => faults::read(report, block, axis_names.as_ref()),
        None => vec![],
    };
    let are_faults_right = report.is_clean_since(start);
    if axis_names.is_none() {
        return Machine::default();
    }

    // The topology's own checks would mislead if they saw the axes after one that is unknown, or
    // faults on an axis whose size is a placeholder.
    let axes: Vec<WrittenAxis> = axes.into_iter().map_while(|axis| axis).collect();
    if !are_axes_right {
        faults.clear();
    }
    let topology = match build(report, header, &axes, faults) {
        Some(topology) if are_axes_right && are_faults_right => topology,
        _ => {
            return Machine {
                topology: None,
                axis_names,
            };
        }
    };
    if let Some(block) = fault_block
        && topology.present().is_empty()
    {
        let error = Diagnostic::error(block.keyword.span, "every rank is absent");
        report.add(error.help("leave at least one rank out of `absent`"));
        return Machine {
            topology: None,
            axis_names,
        };
    }
    Machine {
        topology: Some(topology),
        axis_names,
    }
}

fn read_name(block: &Block) -> Checked<String> {
    let Some(name) = &block.name else {
        let error = Diagnostic::error(block.keyword.span, "a topology needs a name");
        return Err(error.help("write `topology NAME {`"));
    };
    names::check_spelling(name)?;
    Ok(name.text.clone())
}

/// Returns a spec that has all but its axes and faults.
fn read_header(report: &mut Report, name: String, scopes: &Scopes) -> TopologySpec {
    let mut spec = TopologySpec {
        name,
        ..TopologySpec::default()
    };
    if let Some(value) = scopes.parameters.get("startup") {
        spec.startup = report.ok_or_add(values::latency(value)).unwrap_or_default();
    }
    if let Some(value) = scopes.parameters.get("launch") {
        spec.launch = report.ok_or_add(values::latency(value)).unwrap_or_default();
    }
    if let Some(value) = scopes.parameters.get("nccl") {
        spec.nccl = report.ok_or_add(values::one_of(value));
    }
    spec
}

/// Returns the definitions of the axes, from the innermost scope to the outermost.
fn axis_definitions<'a>(report: &mut Report, scopes: &'a Scopes) -> Vec<(Scope, &'a Definition)> {
    let mut namespace = Namespace::default();
    let mut definitions = vec![];
    for (&scope, block) in &scopes.blocks {
        definitions.extend(report.read_each(&block.items, |_, item| match item {
            Item::Definition(axis) if axis.keyword.is_none() => {
                namespace.declare("axis", &axis.name)?;
                Ok((scope, axis))
            }
            _ => Err(items::misplaced(
                item,
                "an axis such as `gpu = ring(8, ...)`",
            )),
        }));
    }
    definitions
}

/// A fault that gives a bandwidth needs the figures of the machine, so that is then built twice.
fn build(
    report: &mut Report,
    header: TopologySpec,
    axes: &[WrittenAxis],
    mut faults: Vec<WrittenFault>,
) -> Option<Topology> {
    let topology = build_as_written(report, header.clone(), axes, &faults)?;
    if !faults.iter().any(WrittenFault::gives_a_bandwidth) {
        return Some(topology);
    }
    report.read_all(&mut faults, |_, fault| fault.resolve(&topology))?;
    build_as_written(report, header, axes, &faults)
}

/// Builds the topology, or reports each of its errors at the place where that part was written.
fn build_as_written(
    report: &mut Report,
    header: TopologySpec,
    axes: &[WrittenAxis],
    faults: &[WrittenFault],
) -> Option<Topology> {
    let spec = TopologySpec {
        axes: axes.iter().map(|written| written.axis.clone()).collect(),
        faults: faults.iter().map(|written| written.fault.clone()).collect(),
        ..header
    };
    let errors = match Topology::new(spec) {
        Ok(topology) => return Some(topology),
        Err(errors) => errors,
    };
    for error in errors {
        let span = match error.part {
            Part::Axis(axis) => axes[axis].span,
            Part::Edge { axis, edge } => axes[axis].edge_spans[edge],
            Part::Fault(fault) => faults[fault].span,
        };
        report.add(Diagnostic::error(span, error.message));
    }
    None
}
