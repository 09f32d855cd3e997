//! The prover, which shows that a schedule computes its collective and knows no algorithm.
//!
//! # What it proves
//!
//! 1. Each output chunk holds each required contribution exactly once.
//! 2. Nothing is read before it is written, and nothing is written twice in one step.
//! 3. Every transfer has a route, if the schedule has a topology.
//! 4. All ranks get the same bits for a chunk, since they compute the same expression or since the
//!    order cannot matter for their type and operator. A collective may declare that its ranks
//!    differ, and a schedule from another tool need not. [`Proved`] records where orders differ.
//! 5. Under a fixed order, that expression is one fold over the members in their order. Under
//!    the tree order, it is their pairwise sum.
//! 6. The topology offers each band's protocol, and has the switches that its instructions ask for.
//!
//! A tree also says where it is rounded: at each fold, or only at its root if partial sums are wide.
//! So rules 4 and 5 cover the roundings as well as the order.
//!
//! # How
//!
//! The method is symbolic execution (King, 1976). Each member's input is a symbol, and an
//! instruction builds an expression tree from the trees of its sources. A schedule has no branches,
//! so one run covers every input. Trees are hash-consed, so that two are equal exactly when their
//! ids are. A tree with as many leaves as the group has members, and with no leaf twice, holds
//! every contribution once. Nothing is sampled, and no hash ever stands in for a comparison.
//!
//! `validate` checks what needs no execution, `execute` runs a band, and `outputs` judges the state
//! that it leaves. [`crate::numbering`] spares both from visiting thousands of strided ranges. `blame` and
//! `trace` only describe a fault that has already been found.
//! `docs/design/prover.md` has the full argument.

mod band;
mod blame;
mod context;
mod execute;
mod fault;
mod folds;
mod group;
mod hardware;
mod leaf_sets;
mod outputs;
mod partial_reads;
mod routes;
mod state;
#[cfg(test)]
mod tests;
mod trace;
mod trees;
mod validate;
mod writes;

use std::ops::Deref;

use band::BandProof;
use context::Context;
pub use fault::{Disagreement, Fault, LastMove, Problem};
pub use folds::Folds;
use outputs::Agreement;
pub(crate) use partial_reads::partial_reads;

use crate::{Schedule, Step, Topology, limits, order_matters};

/// Proves a schedule within the default limit on its size, or returns its first fault.
pub fn prove(schedule: Schedule) -> Result<Proved, Fault> {
    prove_within(schedule, limits::SOURCES, &mut |_| {})
}

/// Proves a schedule whose instructions have at most `max_sources` sources in all.
///
/// After each step, `progress` is told what fraction of the work is done.
pub fn prove_within(
    schedule: Schedule,
    max_sources: u64,
    progress: &mut dyn FnMut(f64),
) -> Result<Proved, Fault> {
    prove_with(schedule, Agreement::Required, max_sources, progress)
}

/// Works like [`prove_within`] on a schedule from another tool, whose ranks may fold a chunk in
/// different orders.
pub fn prove_import(
    schedule: Schedule,
    max_sources: u64,
    progress: &mut dyn FnMut(f64),
) -> Result<Proved, Fault> {
    prove_with(schedule, Agreement::Optional, max_sources, progress)
}

fn prove_with(
    mut schedule: Schedule,
    agreement: Agreement,
    max_sources: u64,
    progress: &mut dyn FnMut(f64),
) -> Result<Proved, Fault> {
    sort_pairs(&mut schedule);
    validate::check_header(&schedule)?;
    let source_count = validate::check_size(&schedule, max_sources)?;

    let mut sources_done = 0;
    let mut after_step = |step: &Step| {
        sources_done += step.source_count();
        progress(sources_done as f64 / source_count.max(1) as f64);
    };
    let mut context = Context::new(schedule.ranks, schedule.topology.as_ref(), max_sources);
    let mut disagreements = vec![];
    for collective in &schedule.collectives {
        let mut disagreement = None;
        validate::check_collective(&schedule, collective)?;
        context.members.add(collective)?;
        for band in &collective.bands {
            let proof = BandProof {
                collective,
                band,
                agreement,
            };
            let found = proof.run(&mut context, &mut after_step)?;
            hardware::check(schedule.topology.as_ref(), collective, band)?;
            disagreement = disagreement.or(found);
        }
        context.members.remove(collective);
        disagreements.push(disagreement);
    }
    Ok(Proved {
        schedule,
        disagreements,
    })
}

/// Checks the rules that need no steps, which is all that can be done for a digest.
pub(crate) fn check_outline(schedule: &mut Schedule) -> Result<(), Fault> {
    sort_pairs(schedule);
    validate::check_header(schedule)?;
    for collective in &schedule.collectives {
        validate::check_collective(schedule, collective)?;
    }
    Ok(())
}

/// `Collective::output_blocks` finds a receiver's pair by binary search.
fn sort_pairs(schedule: &mut Schedule) {
    for collective in &mut schedule.collectives {
        let pairs = &mut collective.pairs;
        pairs.sort_unstable_by_key(|&(sender, receiver)| (receiver, sender));
    }
}

/// A schedule that is known to be right. Only the prover can make one, and nothing can change it.
#[derive(Clone, Debug, PartialEq)]
pub struct Proved {
    schedule: Schedule,
    /// For each collective, the first two ranks that fold a chunk in different orders.
    disagreements: Vec<Option<Disagreement>>,
}

impl Proved {
    /// Returns the first two ranks that fold a chunk in different orders, whether or not that can
    /// change their bits.
    pub fn disagreement(&self) -> Option<Disagreement> {
        self.disagreements.iter().find_map(|&found| found)
    }

    /// Whether the proof of the collective with this index rests on its type and operator.
    ///
    /// Its ranks then fold in different orders, which its author has not accepted for floats. A
    /// runtime that lets each call name a type must keep it from those where [`order_matters`].
    pub fn needs_exact_arithmetic(&self, index: usize) -> bool {
        let collective = &self.collectives[index];
        self.disagreements[index].is_some()
            && !collective.ranks_may_differ
            && !order_matters(collective.dtype, collective.op)
    }

    /// Fails, with the reason, if the schedule would be refused when it is read back from a file.
    pub fn check_storable(&self) -> Result<(), String> {
        for (collective, found) in self.collectives.iter().zip(&self.disagreements) {
            if let Some(disagreement) = found
                && Agreement::Required.binds(collective)
            {
                return Err(format!(
                    "{disagreement}, which JSON or a listing may hold only if it says so: \
                     add --ranks-may-differ to accept that"
                ));
            }
        }
        Ok(())
    }

    /// Declares that ranks may differ, in each collective where they fold in different orders.
    pub fn accepting_differences(mut self) -> Proved {
        let collectives = self.schedule.collectives.iter_mut();
        for (collective, found) in collectives.zip(&self.disagreements) {
            collective.ranks_may_differ |= found.is_some();
        }
        self
    }

    /// Returns a schedule with only the collective that has this index. Each is proved by itself.
    pub fn only(&self, index: usize) -> Proved {
        Proved {
            schedule: Schedule {
                ranks: self.ranks,
                topology: self.topology.clone(),
                collectives: vec![self.collectives[index].clone()],
            },
            disagreements: vec![self.disagreements[index]],
        }
    }

    /// Moves the schedule to another machine, and proves it again for that machine's routes.
    pub fn on(self, topology: Topology) -> Result<Proved, Fault> {
        let moved = Schedule {
            topology: Some(topology),
            ..self.schedule
        };
        // The first proof has already settled its size and whether its ranks may disagree.
        prove_import(moved, u64::MAX, &mut |_| {})
    }
}

impl Deref for Proved {
    type Target = Schedule;

    fn deref(&self) -> &Schedule {
        &self.schedule
    }
}
