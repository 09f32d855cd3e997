//! Checks an MSCCL XML file, and lifts it to a proved schedule.
//!
//! In MSCCL each GPU runs several thread blocks at once, and each thread block takes its steps in
//! order. Steps pass messages between GPUs and wait for other thread blocks. A kanga schedule has
//! no such concurrency, so the file is first checked in its own terms:
//!
//! | Pass | Finds |
//! |---|---|
//! | `parse` | The steps, as an `Algo` |
//! | `messages`, `waits` | The other end of each message and of each wait |
//! | `happens_before` | The partial order of the steps, or a deadlock |
//! | `bounds`, `memory` | A step that leaves its buffer, and where each buffer lies |
//! | `races` | Two steps that use one chunk in no fixed order |
//! | `execute` | Which values each step adds and moves |
//! | `lift` | The same dataflow as a schedule, which kanga's prover then judges |
//! | `numbering` | Ids and positions that MSCCL's runtimes count in another way |
//! | `syntax`, `loader` | Why those runtimes would not load the file, although it is right |
//! | `misbehaviour` | How it would go wrong on them once it is loaded |
//!
//! Following a single order of the steps is enough. A connection has one sender and one receiver
//! and keeps its messages in order, so each message always meets the same receive, as in Kahn's
//! process networks. And without a race, any two steps that could affect each other through memory
//! are ordered. So every interleaving gives each step the same inputs, and ends with the same
//! result.

mod algo;
mod bounds;
mod cycle;
mod element;
mod execute;
mod explain;
mod fault;
mod fusion;
mod happens_before;
mod lift;
pub mod limits;
mod loader;
mod memory;
mod messages;
mod misbehaviour;
mod numbering;
mod parse;
mod races;
mod reachability;
mod syntax;
mod values;
mod waits;

use algo::{Algo, Placement};
use bounds::CallChunks;
pub use fault::{Class, Fault, Location, Warning};
use happens_before::HappensBefore;
use kanga_ir::{Proved, Schedule, Topology, prove::prove_import};
use kanga_support::text;
use memory::Memory;

#[derive(Debug)]
pub struct Import {
    pub schedule: Proved,
    pub warnings: Vec<Warning>,
    /// These say why one of MSCCL's runtimes would not load the file as it is written.
    pub load_warnings: Vec<Warning>,
    /// These say how the file would hang or spoil data on those runtimes. The schedule does not.
    pub runtime_faults: Vec<Fault>,
}

/// Checks and proves a file, or names its first fault. With a `topology`, its routes are proved
/// too.
pub fn read(bytes: &[u8], topology: Option<&Topology>, max_sources: u64) -> Result<Import, Fault> {
    limits::check("bytes", bytes.len() as u64, limits::BYTES)?;
    let mut warnings = vec![];
    let text = text::decode(bytes);
    let mut load_warnings = vec![];
    let algo = parse::parse(&text, &mut warnings, &mut load_warnings)?;
    let connections = messages::pair(&algo)?;
    let waits = waits::resolve(&algo)?;
    let order = HappensBefore::new(&algo, connections, &waits)?;

    let checker = PlacementChecker {
        algo: &algo,
        order: &order,
        call: bounds::check(&algo)?,
        topology,
        max_sources,
    };
    let mut check = |placement| {
        let outcome = checker.check(placement, &mut warnings);
        outcome.map_err(|fault| name_placement(fault, &algo, placement))
    };
    // A schedule serves calls of either placement, so the first one is kept.
    let schedule = check(algo.placements[0])?;
    for &placement in &algo.placements[1..] {
        check(placement)?;
    }
    numbering::check(&algo, &order, &mut warnings)?;
    warnings.sort();
    warnings.dedup();
    load_warnings.extend(syntax::check(bytes, &text));
    load_warnings.extend(loader::check(&algo, checker.call));
    load_warnings.sort();
    Ok(Import {
        schedule,
        warnings,
        load_warnings,
        runtime_faults: misbehaviour::find(&algo, &order),
    })
}

/// Whether a text sets out to be XML, which neither source nor a schedule file does.
///
/// It looks past what could not be decoded, so that [`read`] gets to say what is wrong with that.
pub fn is_xml(text: &str) -> bool {
    let is_skipped = |character: char| character.is_whitespace() || text::is_undecoded(character);
    text.trim_start_matches(is_skipped).starts_with('<')
}

/// Runs the passes that depend on whether a call's input and output share memory.
struct PlacementChecker<'a> {
    algo: &'a Algo,
    order: &'a HappensBefore,
    call: Option<CallChunks>,
    topology: Option<&'a Topology>,
    max_sources: u64,
}

impl PlacementChecker<'_> {
    fn check(&self, placement: Placement, warnings: &mut Vec<Warning>) -> Result<Proved, Fault> {
        let memory = Memory::new(self.algo, self.call, placement)?;
        races::check(self.algo, self.order, &memory)?;
        let values = execute::execute(self.algo, self.order, &memory)?;
        let schedule = Schedule {
            ranks: self.algo.gpu_count(),
            topology: self.topology.cloned(),
            collectives: vec![lift::lift(&values)],
        };
        let schedule = prove_import(schedule, self.max_sources, &mut |_| {})
            .map_err(|fault| explain::failed_proof(&values, *fault.problem))?;
        warnings.extend(explain::disagreement(&values, &schedule));
        Ok(schedule)
    }
}

/// If the file claims both placements, a fault that may hold in just one says which.
fn name_placement(mut fault: Fault, algo: &Algo, placement: Placement) -> Fault {
    if algo.placements.len() > 1 && matches!(fault.class, Class::Race | Class::WrongResult) {
        fault.cause = format!("{placement}, {}", fault.cause);
    }
    fault
}
