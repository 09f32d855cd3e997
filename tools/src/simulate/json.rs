//! Writes what `kanga simulate --json` prints. Every later version must keep these fields.

use std::io::{self, Write};

use kanga_ir::{Protocol, Rank, topology::SwitchRole, units::Bytes};
use serde::Serialize;

use super::{
    call::Call,
    simulation::{LinkUse, RankTimes, Simulation, TimeParts, Transfer},
    together::{Contender, Together},
};

/// `step_model` is the time in seconds that the same call takes with a barrier after each step.
///
/// # Panics
/// If `call` has no topology, and so cannot have been simulated.
pub fn write(
    call: &Call,
    simulation: &Simulation,
    step_model: f64,
    out: &mut dyn Write,
) -> io::Result<()> {
    let critical_path = simulation.critical_path.iter().map(TransferReport::new);
    let report = Report {
        collective: &call.collective().name,
        algorithm: &call.band().algorithm,
        protocol: call.band().protocol,
        size: call.size,
        time_us: microseconds(simulation.seconds),
        step_model_us: microseconds(step_model),
        parts_us: PartsReport::new(&simulation.parts),
        ranks: simulation.members.iter().map(RankReport::new).collect(),
        links: report_links(call, &simulation.links),
        critical_path: critical_path.collect(),
    };
    serde_json::to_writer_pretty(&mut *out, &report)?;
    writeln!(out)
}

/// Writes what `--together` prints, for the `calls` that were played.
pub fn write_together(calls: &[Call], together: &Together, out: &mut dyn Write) -> io::Result<()> {
    let contenders = calls.iter().zip(&together.contenders);
    let collectives =
        contenders.map(|(call, contender)| ContenderReport::new(call, contender, calls));
    let report = TogetherReport {
        time_us: microseconds(together.seconds()),
        in_turn_us: microseconds(together.seconds_in_turn),
        collectives: collectives.collect(),
        links: report_links(&calls[0], together.links()),
    };
    serde_json::to_writer_pretty(&mut *out, &report)?;
    writeln!(out)
}

fn report_links(call: &Call, links: &[LinkUse]) -> Vec<LinkReport> {
    let report = |used: &LinkUse| LinkReport {
        name: used.name(call.topology()),
        bytes: rounded(used.bytes),
        busy_us: microseconds(used.busy),
    };
    links.iter().map(report).collect()
}

#[derive(Serialize)]
struct TogetherReport<'a> {
    time_us: f64,
    in_turn_us: f64,
    collectives: Vec<ContenderReport<'a>>,
    links: Vec<LinkReport>,
}

#[derive(Serialize)]
struct ContenderReport<'a> {
    name: &'a str,
    algorithm: &'a str,
    protocol: Protocol,
    size: Bytes,
    time_us: f64,
    alone_us: f64,
    slowdown: f64,
    beside: Vec<BesideReport<'a>>,
    parts_us: PartsReport,
    ranks: Vec<RankReport>,
    critical_path: Vec<TransferReport>,
}

#[derive(Serialize)]
struct BesideReport<'a> {
    name: &'a str,
    time_us: f64,
    slowdown: f64,
}

#[derive(Serialize)]
struct Report<'a> {
    collective: &'a str,
    algorithm: &'a str,
    protocol: Protocol,
    size: Bytes,
    time_us: f64,
    step_model_us: f64,
    parts_us: PartsReport,
    ranks: Vec<RankReport>,
    links: Vec<LinkReport>,
    critical_path: Vec<TransferReport>,
}

#[derive(Serialize)]
struct PartsReport {
    late: f64,
    startup: f64,
    messages: f64,
    latency: f64,
    moving: f64,
    sharing: f64,
    ramp: f64,
    launch: f64,
}

#[derive(Serialize)]
struct RankReport {
    rank: Rank,
    start_us: f64,
    finish_us: f64,
}

#[derive(Serialize)]
struct LinkReport {
    name: String,
    bytes: f64,
    busy_us: f64,
}

#[derive(Serialize)]
struct TransferReport {
    step: u32,
    from: Rank,
    to: Rank,
    #[serde(skip_serializing_if = "Option::is_none")]
    in_switch: Option<&'static str>,
    bytes: f64,
    start_us: f64,
    end_us: f64,
}

impl<'a> ContenderReport<'a> {
    fn new(call: &'a Call, contender: &Contender, all_calls: &'a [Call]) -> ContenderReport<'a> {
        let simulation = &contender.simulation;
        let beside = |&(other, seconds): &(usize, f64)| BesideReport {
            name: &all_calls[other].collective().name,
            time_us: microseconds(seconds),
            slowdown: rounded(contender.slowdown(seconds)),
        };
        ContenderReport {
            name: &call.collective().name,
            algorithm: &call.band().algorithm,
            protocol: call.band().protocol,
            size: call.size,
            time_us: microseconds(simulation.seconds),
            alone_us: microseconds(contender.seconds_alone),
            slowdown: rounded(contender.slowdown(simulation.seconds)),
            beside: contender.seconds_beside.iter().map(beside).collect(),
            parts_us: PartsReport::new(&simulation.parts),
            ranks: simulation.members.iter().map(RankReport::new).collect(),
            critical_path: simulation
                .critical_path
                .iter()
                .map(TransferReport::new)
                .collect(),
        }
    }
}

impl PartsReport {
    fn new(parts: &TimeParts) -> PartsReport {
        PartsReport {
            late: microseconds(parts.late),
            startup: microseconds(parts.startup),
            messages: microseconds(parts.messages),
            latency: microseconds(parts.latency),
            moving: microseconds(parts.moving),
            sharing: microseconds(parts.sharing),
            ramp: microseconds(parts.ramp),
            launch: microseconds(parts.launch),
        }
    }
}

impl RankReport {
    fn new(times: &RankTimes) -> RankReport {
        RankReport {
            rank: times.rank,
            start_us: microseconds(times.start),
            finish_us: microseconds(times.finish),
        }
    }
}

impl TransferReport {
    fn new(transfer: &Transfer) -> TransferReport {
        TransferReport {
            step: transfer.step,
            from: transfer.from,
            to: transfer.to,
            in_switch: transfer.in_switch.map(|role| match role {
                SwitchRole::Sum => "sum",
                SwitchRole::Multicast => "multicast",
            }),
            bytes: rounded(transfer.bytes),
            start_us: microseconds(transfer.start),
            end_us: microseconds(transfer.end),
        }
    }
}

fn microseconds(seconds: f64) -> f64 {
    rounded(seconds * 1e6)
}

/// Rounds to eleven significant digits, which drops the noise of long sums.
fn rounded(value: f64) -> f64 {
    format!("{value:.10e}").parse().unwrap_or(value)
}
