//! Checks what a band asks of the machine besides routes: its protocol, and sums in switches.

use super::fault::{Fault, InstructionId, Problem};
use crate::{
    Band, Collective, Instruction, Op, Order, Protocol, Topology,
    cost::{SourceWidths, SwitchOperation, band_time},
    units::Bytes,
};

/// All ranks that the band names must be known to exist.
pub fn check(
    topology: Option<&Topology>,
    collective: &Collective,
    band: &Band,
) -> Result<(), Fault> {
    let refuse = |message| Fault::of_band(collective, band, Problem::Invalid(message));
    if band.uses_a_switch() {
        check_instructions(collective, band)?;
        if let Some(topology) = topology {
            check_switches(topology, band).map_err(refuse)?;
        }
    }
    match topology {
        Some(topology) => check_protocol(topology, collective, band).map_err(refuse),
        None => Ok(()),
    }
}

fn check_instructions(collective: &Collective, band: &Band) -> Result<(), Fault> {
    for (step, instructions) in (0..).zip(&band.steps) {
        for (index, instruction) in (0..).zip(instructions.iter()) {
            if instruction.in_switch
                && let Some(message) = objection(collective, band, instruction)
            {
                let id = InstructionId { step, index };
                let problem = Problem::Invalid(message.into());
                return Err(Fault::of_instruction(collective, band, id, problem));
            }
        }
    }
    Ok(())
}

fn objection(
    collective: &Collective,
    band: &Band,
    instruction: Instruction,
) -> Option<&'static str> {
    let is_sum = instruction.from.len() > 1;
    if is_sum && collective.order != Order::Any {
        Some("a switch sums in an order of its own, but the collective fixes the order")
    } else if is_sum && collective.accumulates() {
        Some("a switch rounds as it likes, but the collective accumulates in f32")
    } else if is_sum && collective.op == Op::Prod {
        Some("a switch cannot multiply")
    } else if band.protocol != Protocol::Simple {
        Some("a switch works only with the simple protocol")
    } else if instruction.remote_sources().next().is_none() {
        Some("the instruction is left to a switch, but it reads from no other rank")
    } else {
        None
    }
}

fn check_switches(topology: &Topology, band: &Band) -> Result<(), String> {
    for (number, step) in (1..).zip(&band.steps) {
        for operation in SwitchOperation::all_of(step, |_| 1.0, SourceWidths::NARROW) {
            if operation.route(topology).is_none() {
                let root = operation.root;
                return Err(format!(
                    "step {number} needs a switch with `reduces = true` between {root} and its peers"
                ));
            }
        }
    }
    Ok(())
}

/// LL128 corrupts data on links that do not deliver 128 bytes at once, so this is no mere price.
fn check_protocol(topology: &Topology, collective: &Collective, band: &Band) -> Result<(), String> {
    let protocol = band.protocol;
    let mut layers = topology.layers().iter();
    // Routing every transfer is slow, and is needed only if some axis lacks the protocol.
    if layers.all(|layer| layer.charges.offers(protocol)) {
        return Ok(());
    }
    let seconds = band_time(topology, collective, band).seconds(Bytes(0));
    if seconds.is_infinite() {
        return Err(format!(
            "it uses the protocol {protocol} on an axis that gives no `{protocol}_latency`"
        ));
    }
    Ok(())
}
