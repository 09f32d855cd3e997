//! The passes from a program to a proved schedule: plan, check the memory, build and prove.

use std::rc::Rc;

use kanga_ir::{Collective, Proved, Schedule, limits, prove::prove_within};
use kanga_support::{ErrorKind, figures::duration, memory};
use tracing::info;

use crate::{
    Diagnostic, Diagnostics, Program, Request, Span,
    bands::{PlannedBand, Purpose, bands},
    cliff::{self, Cliff, PassedOver},
    failure::Failure,
    machine::Machine,
    plan::Planner,
};

// These are measured. Rings come close to them, and an all-to-all takes up to three times as much.
pub(crate) const BYTES_PER_INSTRUCTION: f64 = 55.0;
pub(crate) const BYTES_PER_SOURCE: f64 = 10.0;

pub struct Compiled {
    pub schedule: Proved,
    pub warnings: Diagnostics,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub max_sources: u64,
    /// Looking for cliffs takes time, so it is worth turning off where nobody reads warnings.
    pub finds_cliffs: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            max_sources: limits::SOURCES,
            finds_cliffs: true,
        }
    }
}

/// It is told which pass is running, and what part of that pass is done.
type Progress<'p> = &'p mut dyn FnMut(&'static str, f64);

/// Compiles with no warnings and no report of progress.
pub fn compile_quietly(program: &Program) -> Result<Proved, Diagnostics> {
    let options = Options {
        finds_cliffs: false,
        ..Options::default()
    };
    Ok(compile(program, options, &mut |_, _| {})?.schedule)
}

pub fn compile(
    program: &Program,
    options: Options,
    progress: Progress,
) -> Result<Compiled, Diagnostics> {
    let (schedule, warnings) = build_unproved(program, options, progress)?;
    let mut proving = |done| progress("proving", done);
    let schedule = prove_within(schedule, options.max_sources, &mut proving).map_err(|fault| {
        let message = format!("the schedule is not proved: {fault}");
        let error = Diagnostic::error(Span::default(), message);
        Diagnostics::new(&program.sources, vec![error])
    })?;
    Ok(Compiled { schedule, warnings })
}

/// Runs all passes but the proof, and returns the schedule and the warnings.
pub(crate) fn build_unproved(
    program: &Program,
    options: Options,
    progress: Progress,
) -> Result<(Schedule, Diagnostics), Diagnostics> {
    let diagnostics = |list| Diagnostics::new(&program.sources, list);
    let mut machine = Machine::new(&program.topology);

    // Nothing is built until all is known to fit.
    let planned = plan(program, &mut machine, options, progress).map_err(diagnostics)?;
    check_memory(&planned).map_err(|it| diagnostics(vec![it]).of_kind(ErrorKind::OutOfMemory))?;

    let schedule = Schedule {
        ranks: program.topology.ranks(),
        topology: Some(program.topology.clone()),
        collectives: build(&mut machine, planned.collectives, planned.sources, progress),
    };
    info!(sources = planned.sources, "built the schedule");
    Ok((schedule, diagnostics(planned.warnings)))
}

#[derive(Default)]
struct Planned<'a> {
    collectives: Vec<PlannedCollective<'a>>,
    sources: f64,
    warnings: Vec<Diagnostic>,
}

struct PlannedCollective<'a> {
    request: &'a Request,
    /// Equal requests share this.
    plan: Rc<SharedPlan<'a>>,
}

struct SharedPlan<'a> {
    /// This is the index of the first request that has it.
    first_request: usize,
    bands: Vec<PlannedBand<'a>>,
    cliff: Option<Cliff>,
    too_large: Option<PassedOver>,
}

fn plan<'a>(
    program: &'a Program,
    machine: &mut Machine<'a>,
    options: Options,
    progress: Progress,
) -> Result<Planned<'a>, Vec<Diagnostic>> {
    let mut planned = Planned::default();
    let mut errors = vec![];
    let mut distinct: Vec<Rc<SharedPlan>> = vec![];
    for (index, request) in program.requests.iter().enumerate() {
        progress("planning", index as f64 / program.requests.len() as f64);
        let is_equal =
            |it: &&Rc<SharedPlan>| program.requests[it.first_request].asks_the_same_as(request);
        let plan = match distinct.iter().find(is_equal) {
            Some(known) => Ok(known.clone()),
            None => plan_request(index, request, machine, options)
                .inspect(|it| distinct.push(it.clone())),
        };
        if let Err(failure) = plan.and_then(|it| planned.add(request, it, options.max_sources)) {
            errors.push(failure.diagnostic(request));
        }
    }
    if errors.is_empty() {
        Ok(planned)
    } else {
        Err(errors)
    }
}

fn plan_request<'a>(
    index: usize,
    request: &'a Request,
    machine: &mut Machine<'a>,
    options: Options,
) -> Result<Rc<SharedPlan<'a>>, Failure> {
    let max_sources = options.max_sources;
    let mut planner = Planner::new(request, machine);
    let bands = bands(&mut planner, max_sources, Purpose::Building)?;
    count_sources(&bands, 0.0, max_sources)?;
    log_choices(request, &bands);
    let mut plan = SharedPlan {
        first_request: index,
        bands,
        cliff: None,
        too_large: None,
    };
    if options.finds_cliffs && request.policy.is_by_cascade() {
        plan.too_large = PassedOver::find(&mut planner, &plan.bands, max_sources);
        plan.cliff = cliff::within_allowance(&mut planner, &plan.bands, max_sources);
    }
    Ok(Rc::new(plan))
}

impl<'a> Planned<'a> {
    fn add(
        &mut self,
        request: &'a Request,
        plan: Rc<SharedPlan<'a>>,
        max_sources: u64,
    ) -> Result<(), Failure> {
        self.sources = count_sources(&plan.bands, self.sources, max_sources)?;
        (self.warnings).extend(plan.too_large.iter().map(|it| it.warning(request)));
        (self.warnings).extend(plan.cliff.iter().map(|it| it.warning(request)));
        self.collectives.push(PlannedCollective { request, plan });
        Ok(())
    }
}

fn log_choices(request: &Request, bands: &[PlannedBand]) {
    for PlannedBand { sizes, choice, .. } in bands {
        info!(
            collective = request.collective.name,
            size = %sizes[0],
            recipe = %choice.plan.recipe,
            slices = choice.slicing.slices,
            predicted = %duration(choice.seconds(sizes[0])),
            "chose a band"
        );
    }
}

/// Adds the bands' sources to those of the collectives before, and checks the limits on the way.
fn count_sources(bands: &[PlannedBand], mut sources: f64, limit: u64) -> Result<f64, Failure> {
    for PlannedBand { choice, .. } in bands {
        let algorithm = choice.algorithm();
        sources += choice.sources();
        if sources > limit as f64 {
            return Err(Failure::TooManySources {
                algorithm,
                sources,
                limit,
            });
        }
        let chunks = choice.chunks();
        if chunks > limits::CHUNKS_PER_BLOCK {
            return Err(Failure::TooManyChunks { algorithm, chunks });
        }
    }
    Ok(sources)
}

/// Refuses a schedule that cannot be built and proved in the memory that is free.
fn check_memory(planned: &Planned) -> Result<(), Diagnostic> {
    let bands = planned.collectives.iter().flat_map(|it| &it.plan.bands);
    let instructions: f64 = bands.map(|band| band.choice.instructions()).sum();
    let least_bytes = BYTES_PER_INSTRUCTION * instructions + BYTES_PER_SOURCE * planned.sources;
    memory::check(least_bytes as u64).map_err(|shortage| {
        let span = planned.collectives[0].request.span;
        Diagnostic::error(span, format!("building the schedule {shortage}"))
            .help(
                "declare a `size`, choose an algorithm with fewer transfers, or allow more memory",
            )
            .note("`kanga explain` prices a schedule without building it")
    })
}

fn build(
    machine: &mut Machine,
    planned: Vec<PlannedCollective>,
    all_sources: f64,
    progress: Progress,
) -> Vec<Collective> {
    let mut built_sources = 0;
    let mut building = |more: usize| {
        built_sources += more;
        progress("building", built_sources as f64 / all_sources);
    };
    let mut collectives: Vec<Collective> = vec![];
    for PlannedCollective { request, plan } in planned {
        let mut collective = request.collective.clone();
        if let Some(equal) = collectives.get(plan.first_request) {
            collective.bands.clone_from(&equal.bands);
        } else {
            for band in &plan.bands {
                let built = (band.choice).build(
                    machine,
                    &request.collective,
                    band.max_bytes,
                    &mut building,
                );
                collective.bands.push(built);
            }
        }
        collectives.push(collective);
    }
    collectives
}
