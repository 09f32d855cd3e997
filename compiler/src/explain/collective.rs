//! Explains each collective of a program.

use kanga_ir::{Accumulate, Collective, Kind, Order, units::Bytes};
use kanga_support::figures::four_digits;

use super::{
    band::report_band,
    job::{price_call, report_job},
    machine::report_machine,
    report::{Alternative, CollectiveReport, Explanation, JobEntry, NcclReport, microseconds},
};
use crate::{
    Diagnostics, Program, Request,
    bands::{Purpose, bands},
    bound::Bound,
    failure::Failure,
    machine::Machine,
    nccl::{self, Communicator},
    plan::Planner,
    select::{Query, select},
};

/// The searches of `select = cost` run unasked if the members, counted once for each band, are at most
/// this many. That takes a few seconds at most.
pub(super) const MAX_SEARCHED_MEMBERS: usize = 2048;

pub fn explain(program: &Program, max_sources: u64) -> Result<Explanation, Diagnostics> {
    explain_within(program, max_sources, MAX_SEARCHED_MEMBERS)
}

/// It does not ask whether `select = cost` would find better, which takes most of the time.
pub fn explain_briefly(program: &Program, max_sources: u64) -> Result<Explanation, Diagnostics> {
    explain_within(program, max_sources, 0)
}

fn explain_within(
    program: &Program,
    max_sources: u64,
    max_searched_members: usize,
) -> Result<Explanation, Diagnostics> {
    let relaxed: Vec<_> = program.requests.iter().map(Relaxed::new).collect();
    let mut machine = Machine::new(&program.topology);
    let mut collectives: Vec<CollectiveReport> = vec![];
    let mut entries: Vec<JobEntry> = vec![];
    let mut reported: Vec<&Request> = vec![];
    let mut errors = vec![];
    for (request, relaxed) in program.requests.iter().zip(&relaxed) {
        let equal = reported.iter().position(|it| it.asks_the_same_as(request));
        let report = match equal {
            Some(index) => Ok((collectives[index].clone(), entries[index].clone())),
            None => report_collective(
                &mut machine,
                request,
                relaxed,
                max_sources,
                max_searched_members,
            ),
        };
        match report {
            Ok((mut report, mut entry)) => {
                // These are all that equal requests can differ in.
                report.name.clone_from(&request.collective.name);
                report.calls = request.calls_per_step();
                entry.price.name.clone_from(&report.name);
                entry.price.calls = report.calls;
                collectives.push(report);
                entries.push(entry);
                reported.push(request);
            }
            Err(failure) => errors.push(failure.diagnostic(request)),
        }
    }
    if !errors.is_empty() {
        return Err(Diagnostics::new(&program.sources, errors));
    }
    let is_a_job = program.requests.iter().any(|it| it.calls.is_some());
    Ok(Explanation {
        ranks: program.topology.ranks(),
        job: if is_a_job {
            Some(report_job(entries))
        } else {
            None
        },
        machine: report_machine(&program.topology),
        layout: program.layout.clone(),
        collectives,
    })
}

pub(super) fn report_collective<'a>(
    machine: &mut Machine<'a>,
    request: &'a Request,
    relaxed: &'a Relaxed,
    max_sources: u64,
    max_searched_members: usize,
) -> Result<(CollectiveReport, JobEntry), Failure> {
    let collective = &request.collective;
    let mut planner = Planner::new(request, machine);
    let bands = bands(&mut planner, max_sources, Purpose::Explaining)?;
    let bound = Bound::new(planner.machine(), collective);
    let members: usize = collective.groups.iter().map(Vec::len).sum();
    let may_search = members * bands.len() <= max_searched_members;
    let report = |band| report_band(&mut planner, band, &bound, max_sources, may_search);
    let mut bands: Vec<_> = bands.iter().map(report).collect();
    let price = price_call(&mut planner, request, max_sources)?;
    let mut entry = JobEntry {
        percent_of_total: 0.0,
        bound_us: microseconds(bound.seconds(price.size)),
        nccl_us: None,
        price,
    };

    if let Some(generation) = machine.topology.nccl() {
        let communicator = Communicator::new(machine.topology, collective, generation);
        let prediction = nccl::predict_above(&bound, &communicator, entry.price.size);
        entry.nccl_us = Some(microseconds(prediction.seconds));
        for band in &mut bands {
            let prediction = nccl::predict_above(&bound, &communicator, band.size);
            band.nccl = Some(NcclReport {
                algorithm: prediction.algorithm,
                protocol: prediction.protocol,
                time_us: microseconds(prediction.seconds),
            });
        }
    }
    if let Some(request) = &relaxed.any_order {
        let mut planner = Planner::new(request, machine);
        for band in &mut bands {
            band.any_order = price_alternative(&mut planner, band.size, max_sources);
        }
    }
    if let Some(request) = &relaxed.no_accumulator {
        let mut planner = Planner::new(request, machine);
        for band in &mut bands {
            band.no_accumulator = price_alternative(&mut planner, band.size, max_sources);
        }
    }
    let report = CollectiveReport {
        name: collective.name.clone(),
        kind: collective.kind,
        dtype: collective.dtype,
        order: collective.order,
        accumulate: collective.accumulate,
        partial_sums: collective.wide_type().map(|wide| wide.to_string()),
        groups: collective.groups.len(),
        calls: entry.price.calls,
        counts: counts_in_words(collective),
        bands,
        headline: collective.headline(),
    };
    Ok((report, entry))
}

fn counts_in_words(collective: &Collective) -> Option<String> {
    if collective.kind != Kind::AllToAllV {
        return None;
    }
    let Some(counts) = &collective.counts else {
        return Some("The times assume equal counts. Give `counts` to price uneven ones.".into());
    };
    let (position, share) = counts.busiest_receiver();
    Some(format!(
        "The times are for the given counts. Position {position} receives the most, {} times the size.",
        four_digits(share)
    ))
}

/// A request without each of the promises that it makes, so that those can be priced.
#[derive(Default)]
pub(super) struct Relaxed {
    any_order: Option<Request>,
    no_accumulator: Option<Request>,
}

impl Relaxed {
    fn new(request: &Request) -> Relaxed {
        let mut relaxed = Relaxed::default();
        if request.collective.order != Order::Any && request.collective.kind.reduces() {
            let request = relaxed.any_order.insert(request.clone());
            request.collective.order = Order::Any;
            request.policy.algorithm = None;
        }
        if request.collective.accumulates() {
            let request = relaxed.no_accumulator.insert(request.clone());
            request.collective.accumulate = Accumulate::None;
        }
        relaxed
    }
}

fn price_alternative(planner: &mut Planner, size: Bytes, max_sources: u64) -> Option<Alternative> {
    let query = Query {
        policy: planner.policy(),
        size,
        max_sources,
    };
    let recipe = select(planner, query).ok()?;
    Some(Alternative {
        algorithm: recipe.algorithm,
        time_us: microseconds(planner.choice(&recipe, size).seconds(size)),
    })
}
