//! Writes the lines that describe the machine.

use std::io::{self, Write};

use crate::{
    listing::words::{name_word, quantity_word},
    topology::{Axis, Edge, Fault, TopologySpec, Wiring},
    units::{Bandwidth, Latency},
};

pub fn write(spec: &TopologySpec, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "\ntopology {}", name_word(&spec.name))?;
    if spec.startup.0 > 0 {
        write!(out, " startup={}", quantity_word(spec.startup))?;
    }
    if !spec.launch.is_zero() {
        write!(out, " launch={}", quantity_word(spec.launch))?;
    }
    if let Some(generation) = spec.nccl {
        write!(out, " nccl={generation}")?;
    }
    writeln!(out)?;
    for axis in &spec.axes {
        write_axis(axis, out)?;
    }
    for fault in &spec.faults {
        write_fault(fault, out)?;
    }
    Ok(())
}

fn write_axis(axis: &Axis, out: &mut dyn Write) -> io::Result<()> {
    // Naming every field makes the compiler point here when one is added.
    let Axis {
        name,
        scope,
        size,
        wiring,
        bandwidth,
        latency,
        routed,
        peer,
        terms,
    } = axis;
    let name = name_word(name);
    write!(out, "  axis {name} {scope} {wiring} size={size}")?;
    write_speed(*bandwidth, *latency, out)?;
    write!(out, " routed={routed} peer={peer}")?;
    for (key, value) in terms.settings() {
        write!(out, " {key}={}", quantity_word(value))?;
    }
    match wiring {
        Wiring::Switch { ports, rails } => {
            if let Some(ports) = ports {
                write!(out, " ports={ports}")?;
            }
            if *rails {
                write!(out, " rails=true")?;
            }
        }
        Wiring::Spine { oversubscription } => write!(out, " oversubscription={oversubscription}")?,
        Wiring::Graph { switches, edges } => {
            for switch in switches {
                write!(out, "\n    switch {}", name_word(switch))?;
            }
            for edge in edges {
                write_link(edge, out)?;
            }
        }
        Wiring::Full | Wiring::Ring | Wiring::Line => {}
    }
    writeln!(out)
}

fn write_link(edge: &Edge, out: &mut dyn Write) -> io::Result<()> {
    let Edge {
        from,
        to,
        one_way,
        links,
        bandwidth,
        latency,
    } = edge;
    let arrow = if *one_way { "->" } else { "--" };
    write!(out, "\n    link {from} {arrow} {to} links={links}")?;
    write_speed(*bandwidth, *latency, out)
}

fn write_speed(bandwidth: Bandwidth, latency: Latency, out: &mut dyn Write) -> io::Result<()> {
    write!(out, " bandwidth={}", quantity_word(bandwidth))?;
    write!(out, " latency={}", quantity_word(latency))
}

fn write_fault(fault: &Fault, out: &mut dyn Write) -> io::Result<()> {
    match fault {
        Fault::Down { between: [a, b] } => writeln!(out, "  down {} {}", a.0, b.0),
        Fault::PortDown { first, last, axis } => {
            writeln!(
                out,
                "  port_down {}..{} axis={}",
                first.0,
                last.0,
                name_word(axis)
            )
        }
        Fault::Slow {
            first,
            last,
            axis,
            factor,
        } => {
            write!(out, "  slow {}..{}", first.0, last.0)?;
            writeln!(out, " axis={} factor={factor}", name_word(axis))
        }
        Fault::Absent { first, last } => writeln!(out, "  absent {}..{}", first.0, last.0),
    }
}
