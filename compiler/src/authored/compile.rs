//! The passes from recorded algorithms to a proved schedule.

use kanga_ir::{Band, Proved, Schedule, prove::prove_within};
use kanga_support::ErrorKind;

use super::{bands::Chooser, mistake::Mistake, proof::Checked, running::Recorded};
use crate::{Diagnostics, Options, Program, compile::build_unproved, machine::Machine};

/// Builds and proves the schedule of a program, on which the algorithms have been run.
pub fn compile(program: &Program, recorded: Recorded, max_sources: u64) -> Result<Proved, Mistake> {
    // The user's own faults come first, since the built-in algorithms can take long to build.
    let mut by_request = vec![];
    for recordings in recorded.by_request {
        let proved = recordings
            .into_iter()
            .map(|it| Checked::new(it, max_sources));
        by_request.push(proved.collect::<Result<Vec<_>, _>>()?);
    }
    let mut built_in = built_in_bands(program, &by_request, max_sources)?.into_iter();

    let mut machine = Machine::new(&program.topology);
    let mut collectives = vec![];
    for (request, algorithms) in program.requests.iter().zip(&by_request) {
        let mut collective = request.collective.clone();
        if needs_built_in_bands(algorithms) {
            collective.bands = built_in.next().expect("they were built for this request");
        }
        if !algorithms.is_empty() {
            let chooser = Chooser::new(&mut machine, request, algorithms, &collective)?;
            let chosen = chooser.choose_all(&machine).map_err(|failure| {
                Diagnostics::new(&program.sources, vec![failure.diagnostic(request)])
            })?;
            collective = chooser.build(&mut machine, chosen, max_sources)?;
        }
        collectives.push(collective);
    }
    let schedule = Schedule {
        ranks: program.topology.ranks(),
        topology: Some(program.topology.clone()),
        collectives,
    };
    prove_within(schedule, max_sources, &mut |_| {}).map_err(|fault| {
        let message = format!("the schedule is not proved: {fault}");
        Mistake::without_line(ErrorKind::Schedule, message)
    })
}

/// They serve the sizes that are left, and `where_faster` is judged against them.
fn needs_built_in_bands(algorithms: &[Checked]) -> bool {
    !algorithms
        .iter()
        .any(|it| it.declaration.takes_every_size())
        || algorithms.iter().any(|it| it.declaration.only_where_faster)
}

/// Returns the bands of each request that needs built-in ones.
fn built_in_bands(
    program: &Program,
    by_request: &[Vec<Checked>],
    max_sources: u64,
) -> Result<Vec<Vec<Band>>, Diagnostics> {
    let mut remainder = program.clone();
    let mut is_needed = by_request.iter().map(|it| needs_built_in_bands(it));
    remainder
        .requests
        .retain(|_| is_needed.next() == Some(true));
    if remainder.requests.is_empty() {
        return Ok(vec![]);
    }
    // A warning could be about sizes that the built-in algorithms will not serve.
    let options = Options {
        max_sources,
        finds_cliffs: false,
    };
    let (schedule, _) = build_unproved(&remainder, options, &mut |_, _| {})?;
    Ok(schedule
        .collectives
        .into_iter()
        .map(|it| it.bands)
        .collect())
}
