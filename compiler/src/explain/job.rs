//! Prices a whole job, which makes each of its collectives' calls so many times in one step.

use kanga_ir::{Sizes, cost::typical_size};

use super::{
    band::time_of,
    report::{CallPrice, JobEntry, JobReport, rounded},
};
use crate::{
    Diagnostic, Diagnostics, Program, Request,
    bands::{Purpose, choose},
    failure::Failure,
    machine::Machine,
    plan::Planner,
};

/// Returns the price of each collective of each program, or why a program has none.
///
/// Programs with equal topologies share what is known of their machine. Their requests that differ
/// only in name, calls and size also share a planner, and so are sketched only once. `progress` is
/// told what part of the requests is done.
pub fn price_jobs(
    programs: &[Program],
    max_sources: u64,
    progress: &mut dyn FnMut(f64),
) -> Vec<Result<Vec<CallPrice>, Diagnostics>> {
    let mut slots: Vec<Slot> = vec![];
    for (program_index, program) in programs.iter().enumerate() {
        slots.extend(program.requests.iter().map(|request| Slot {
            program_index,
            request,
            price: None,
        }));
    }
    let slot_count = slots.len() as f64;
    let mut priced_count = 0.0;
    let mut count_one = || {
        priced_count += 1.0;
        progress(priced_count / slot_count);
    };
    let topology_of = |slot: &Slot| &programs[slot.program_index].topology;
    let mut waiting: Vec<&mut Slot> = slots.iter_mut().collect();
    while let Some(first) = waiting.first() {
        let topology = topology_of(first);
        let on_machine = waiting.extract_if(.., |slot| topology_of(slot) == topology);
        let mut machine = Machine::new(topology);
        price_on(
            &mut machine,
            on_machine.collect(),
            max_sources,
            &mut count_one,
        );
    }

    let mut prices = slots.into_iter().filter_map(|slot| slot.price);
    let mut jobs = vec![];
    for program in programs {
        let own: Vec<_> = prices.by_ref().take(program.requests.len()).collect();
        let job: Result<_, Diagnostic> = own.into_iter().collect();
        jobs.push(job.map_err(|error| Diagnostics::new(&program.sources, vec![error])));
    }
    jobs
}

/// A request of one of the programs, and its price once that is known.
struct Slot<'a> {
    program_index: usize,
    request: &'a Request,
    price: Option<Result<CallPrice, Diagnostic>>,
}

fn price_on<'a>(
    machine: &mut Machine<'a>,
    mut waiting: Vec<&mut Slot<'a>>,
    max_sources: u64,
    count_one: &mut dyn FnMut(),
) {
    while let Some(first) = waiting.first() {
        let model = first.request;
        let mut planner = Planner::new(model, machine);
        for slot in waiting.extract_if(.., |slot| can_share_a_planner(model, slot.request)) {
            let price = price_call(&mut planner, slot.request, max_sources);
            slot.price = Some(price.map_err(|failure| failure.diagnostic(slot.request)));
            count_one();
        }
    }
}

/// Of the sizes that its request declares, a planner only asks whether they are a single one.
fn can_share_a_planner(model: &Request, other: &Request) -> bool {
    let is_single = |sizes: Option<Sizes>| sizes.is_some_and(|it| it.min == it.max);
    if !is_single(model.collective.sizes) || !is_single(other.collective.sizes) {
        return model.asks_the_same_as(other);
    }
    if model.collective.groups != other.collective.groups {
        return false;
    }
    let mut resized = other.clone();
    resized.collective.sizes = model.collective.sizes;
    model.asks_the_same_as(&resized)
}

/// Prices the largest size that the request declares, or a large one if it declares none.
pub fn price_call(
    planner: &mut Planner,
    request: &Request,
    max_sources: u64,
) -> Result<CallPrice, Failure> {
    let size = typical_size(&request.collective, None, None);
    let choice = choose(planner, size, max_sources, Purpose::Explaining)?;
    Ok(CallPrice {
        name: request.collective.name.clone(),
        chosen: choice.algorithm(),
        calls: request.calls_per_step(),
        size,
        time: time_of(&choice, size),
    })
}

/// Adds up the entries, and gives each its share.
pub fn report_job(mut entries: Vec<JobEntry>) -> JobReport {
    let total_us = CallPrice::total_us_of(entries.iter().map(|entry| &entry.price));
    let mut bound_us = 0.0;
    let mut nccl_us = None;
    for entry in &mut entries {
        let calls = f64::from(entry.price.calls);
        if total_us > 0.0 {
            entry.percent_of_total = rounded(100.0 * entry.price.total_us() / total_us);
        }
        bound_us += calls * entry.bound_us;
        if let Some(one_call) = entry.nccl_us {
            *nccl_us.get_or_insert(0.0) += calls * one_call;
        }
    }
    JobReport {
        total_us,
        bound_us: rounded(bound_us),
        nccl_us: nccl_us.map(rounded),
        collectives: entries,
    }
}
