//! Proves one recording of an algorithm, and says in its author's terms where it is wrong.
//!
//! This comes before relays, channels and slices, while each instruction still has its line. The
//! finished schedule is proved again, so nothing rests on this proof.

use itertools::Itertools;
use kanga_ir::{
    Band, Buffer, Collective, Order, Place, Protocol, Schedule,
    prove::{Disagreement, Problem, prove_within},
};
use kanga_support::{ErrorKind, figures::counted, text::word};

use super::{
    data::Part,
    declaration::Declaration,
    mistake::{Mistake, SourceLine},
    placement::{Placement, Window},
    running::Recording,
};

/// A recording that has been placed and found right.
pub struct Checked {
    pub declaration: Declaration,
    placements: Vec<Placement>,
    /// For each group, this has the index of each channel's placement.
    pub channels: Vec<Vec<usize>>,
}

impl Checked {
    pub fn new(recording: Recording, max_sources: u64) -> Result<Checked, Mistake> {
        let placements = recording
            .calls
            .into_iter()
            .map(Placement::new)
            .collect_vec();
        for placement in &placements {
            check(placement, &recording.declaration, max_sources)?;
        }
        Ok(Checked {
            declaration: recording.declaration,
            placements,
            channels: recording.channels,
        })
    }

    /// Returns the placements of each group's first few channels.
    pub fn first_channels(&self, count: usize) -> Vec<Vec<&Placement>> {
        let mut groups = vec![];
        for indices in &self.channels {
            let first = indices.iter().take(count);
            groups.push(first.map(|&index| &self.placements[index]).collect());
        }
        groups
    }
}

fn check(
    placement: &Placement,
    declaration: &Declaration,
    max_sources: u64,
) -> Result<(), Mistake> {
    let group = &placement.group;
    let window = Window {
        chunks_per_block: group.chunks_per_block,
        start: 0,
        length: group.chunks_per_block,
    };
    let mut band = Band {
        max_bytes: None,
        algorithm: declaration.name.clone(),
        protocol: Protocol::Simple,
        chunks: group.chunks_per_block,
        steps: vec![],
    };
    placement.emit(&group.collective.groups[0], window, &mut band.steps);
    let schedule = Schedule {
        ranks: group.size() as u32,
        topology: None,
        collectives: vec![Collective {
            bands: vec![band],
            ..group.collective.without_bands()
        }],
    };
    let Err(fault) = prove_within(schedule, max_sources, &mut |_| {}) else {
        return Ok(());
    };

    let (line, cause) = blame(placement, *fault.problem);
    let name = word(&declaration.name);
    let mut subject = format!("{name} on {}", counted(group.size() as u64, "rank"));
    if group.channel() > 0 {
        subject += &format!(", in channel {}", group.channel());
    }
    let line = line.unwrap_or(&declaration.line);
    Err(Mistake::at(
        line,
        ErrorKind::Schedule,
        format!("{subject}: {cause}"),
    ))
}

/// Returns the copy or sum at fault, if there is one, and the cause.
fn blame(placement: &Placement, problem: Problem) -> (Option<&SourceLine>, String) {
    match problem {
        Problem::Doubled {
            place,
            chunk,
            contribution,
        } => {
            let cause = format!(
                "this sum at rank {} counts rank {}'s contribution to {} twice",
                place.rank.0,
                contribution.0,
                describe_chunk(placement, chunk)
            );
            (placement.line_of(place, chunk), cause)
        }
        Problem::Missing {
            place,
            chunk,
            contribution,
            last_move,
        } => {
            let mut missing = describe_chunk(placement, chunk);
            if placement.group.collective.kind.reduces() {
                missing = format!("rank {}'s contribution to {missing}", contribution.0);
            }
            blame_missing(placement, place, chunk, &missing, last_move.map(|it| it.to))
        }
        Problem::Disagree(Disagreement { rank, other, chunk }) => {
            let mut cause = format!(
                "rank {} sums {} in another order than rank {}, so their bits can differ",
                rank.0,
                describe_chunk(placement, chunk),
                other.0
            );
            if placement.group.collective.order == Order::Any {
                cause += ": have one rank finish each sum, or declare `ranks_may_differ`";
            }
            (placement.line_of(rank.at(Buffer::OUT), chunk), cause)
        }
        Problem::OutOfOrder { place, chunk } | Problem::NotPairwise { place, chunk } => {
            (placement.line_of(place, chunk), problem.to_string())
        }
        _ => (None, problem.to_string()),
    }
}

/// `last_holder` is where the missing contribution last went.
fn blame_missing<'a>(
    placement: &'a Placement,
    output: Place,
    chunk: u64,
    missing: &str,
    last_holder: Option<Place>,
) -> (Option<&'a SourceLine>, String) {
    let cause = format!("rank {} never gets {missing}", output.rank.0);
    if let Some(line) = placement.line_of(output, chunk) {
        let remark = "This line gives it the fullest sum that it has";
        return (Some(line), format!("{cause}. {remark}"));
    }
    if let Some(place) = last_holder
        && let Some(line) = placement.line_of(place, chunk)
    {
        let remark = format!(
            "This line is the last to move that, to rank {}",
            place.rank.0
        );
        return (Some(line), format!("{cause}. {remark}"));
    }
    (None, cause)
}

fn describe_chunk(placement: &Placement, chunk: u64) -> String {
    let count = placement.group.chunks_per_block;
    placement.group.describe(Part {
        block: chunk / count,
        index: (chunk % count) as u32,
        count: count as u32,
    })
}
