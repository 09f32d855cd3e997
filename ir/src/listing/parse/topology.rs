//! Reads the lines that describe the machine. They are only collected here, and validated at the
//! end.

use super::line::{Arrow, Line, LineError, parse_range};
use crate::{
    Rank,
    topology::{Axis, Edge, Fault, Terms, TopologySpec, Wiring},
};

const NEEDS_GRAPH: &str = "this line needs an axis of a `graph` before it";

pub fn add_axis(spec: &mut TopologySpec, line: &mut Line) -> Result<(), LineError> {
    spec.axes.push(Axis {
        name: line.word("name")?,
        scope: line.word("scope")?,
        wiring: parse_wiring(line)?,
        size: line.field("size")?,
        bandwidth: line.field("bandwidth")?,
        latency: line.field("latency")?,
        routed: line.field("routed")?,
        peer: line.field("peer")?,
        terms: parse_terms(line)?,
    });
    Ok(())
}

fn parse_terms(line: &mut Line) -> Result<Terms, LineError> {
    Ok(Terms {
        message: line.optional_field("message")?.unwrap_or_default(),
        ramp: line.optional_field("ramp")?.unwrap_or_default(),
        ll_latency: line.optional_field("ll_latency")?,
        ll_efficiency: line.optional_field("ll_efficiency")?,
        ll128_latency: line.optional_field("ll128_latency")?,
        ll128_efficiency: line.optional_field("ll128_efficiency")?,
        reduces: line.optional_field("reduces")?.unwrap_or(false),
        reduce_efficiency: line.optional_field("reduce_efficiency")?,
    })
}

fn parse_wiring(line: &mut Line) -> Result<Wiring, LineError> {
    match line.word::<String>("wiring")?.as_str() {
        "switch" => Ok(Wiring::Switch {
            ports: line.optional_field("ports")?,
            rails: line.optional_field("rails")?.unwrap_or(false),
        }),
        "spine" => Ok(Wiring::Spine {
            oversubscription: line.field("oversubscription")?,
        }),
        "full" => Ok(Wiring::Full),
        "ring" => Ok(Wiring::Ring),
        "line" => Ok(Wiring::Line),
        // The switches and links of a graph follow on lines of their own.
        "graph" => Ok(Wiring::Graph {
            switches: vec![],
            edges: vec![],
        }),
        other => Err(format!("{other:?} is not a valid wiring").into()),
    }
}

pub fn add_switch(spec: &mut TopologySpec, line: &mut Line) -> Result<(), LineError> {
    let Some(Wiring::Graph { switches, .. }) = last_wiring(spec) else {
        return Err(NEEDS_GRAPH.into());
    };
    switches.push(line.word("name")?);
    Ok(())
}

pub fn add_link(spec: &mut TopologySpec, line: &mut Line) -> Result<(), LineError> {
    let Some(Wiring::Graph { edges, .. }) = last_wiring(spec) else {
        return Err(NEEDS_GRAPH.into());
    };
    edges.push(Edge {
        from: line.word("vertex")?,
        one_way: line.arrow()? == Arrow::OneWay,
        to: line.word("vertex")?,
        links: line.field("links")?,
        bandwidth: line.field("bandwidth")?,
        latency: line.field("latency")?,
    });
    Ok(())
}

fn last_wiring(spec: &mut TopologySpec) -> Option<&mut Wiring> {
    spec.axes.last_mut().map(|axis| &mut axis.wiring)
}

pub fn add_down(spec: &mut TopologySpec, line: &mut Line) -> Result<(), LineError> {
    let between = [Rank(line.word("rank")?), Rank(line.word("rank")?)];
    spec.faults.push(Fault::Down { between });
    Ok(())
}

pub fn add_port_down(spec: &mut TopologySpec, line: &mut Line) -> Result<(), LineError> {
    let (first, last) = parse_ranks(line)?;
    let axis = line.field("axis")?;
    spec.faults.push(Fault::PortDown { first, last, axis });
    Ok(())
}

pub fn add_slow(spec: &mut TopologySpec, line: &mut Line) -> Result<(), LineError> {
    let (first, last) = parse_ranks(line)?;
    spec.faults.push(Fault::Slow {
        first,
        last,
        axis: line.field("axis")?,
        factor: line.field("factor")?,
    });
    Ok(())
}

pub fn add_absent(spec: &mut TopologySpec, line: &mut Line) -> Result<(), LineError> {
    let (first, last) = parse_ranks(line)?;
    spec.faults.push(Fault::Absent { first, last });
    Ok(())
}

/// Takes a range of ranks, and returns its first and its last.
fn parse_ranks(line: &mut Line) -> Result<(Rank, Rank), LineError> {
    let range: String = line.word("ranks")?;
    let (first, last) = parse_range(&range, "rank")?;
    Ok((Rank(first), Rank(last)))
}
