//! Explains each collective of a program.

use kanga_ir::{Accumulate, Order, units::Bytes};

use super::{
    band::report_band,
    machine::report_machine,
    report::{Alternative, CollectiveReport, Explanation, NcclReport, microseconds},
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
    let mut reported: Vec<&Request> = vec![];
    let mut errors = vec![];
    for (request, relaxed) in program.requests.iter().zip(&relaxed) {
        let equal = reported.iter().position(|it| it.asks_the_same_as(request));
        let report = match equal {
            Some(index) => Ok(CollectiveReport {
                name: request.collective.name.clone(),
                ..collectives[index].clone()
            }),
            None => report_collective(
                &mut machine,
                request,
                relaxed,
                max_sources,
                max_searched_members,
            ),
        };
        match report {
            Ok(report) => {
                collectives.push(report);
                reported.push(request);
            }
            Err(failure) => errors.push(failure.diagnostic(request)),
        }
    }
    if !errors.is_empty() {
        return Err(Diagnostics::new(&program.sources, errors));
    }
    Ok(Explanation {
        ranks: program.topology.ranks(),
        machine: report_machine(&program.topology),
        collectives,
    })
}

pub(super) fn report_collective<'a>(
    machine: &mut Machine<'a>,
    request: &'a Request,
    relaxed: &'a Relaxed,
    max_sources: u64,
    max_searched_members: usize,
) -> Result<CollectiveReport, Failure> {
    let collective = &request.collective;
    let mut planner = Planner::new(request, machine);
    let bands = bands(&mut planner, max_sources, Purpose::Explaining)?;
    let bound = Bound::new(planner.machine(), collective);
    let members: usize = collective.groups.iter().map(Vec::len).sum();
    let may_search = members * bands.len() <= max_searched_members;
    let report = |band| report_band(&mut planner, band, &bound, max_sources, may_search);
    let mut bands: Vec<_> = bands.iter().map(report).collect();

    if let Some(generation) = machine.topology.nccl() {
        let communicator = Communicator::new(machine.topology, collective, generation);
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
    Ok(CollectiveReport {
        name: collective.name.clone(),
        kind: collective.kind,
        dtype: collective.dtype,
        order: collective.order,
        accumulate: collective.accumulate,
        partial_sums: collective.wide_type().map(|wide| wide.to_string()),
        groups: collective.groups.len(),
        bands,
        headline: collective.headline(),
    })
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
