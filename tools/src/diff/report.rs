//! Writes a comparison for people.

use std::fmt::{self, Display, Formatter};

use kanga_ir::{Collective, describe_band};
use kanga_support::{
    figures::{amount, counted, duration},
    text::word,
};

use super::{
    bands::{ChangedRange, PricedBand, visible_change_of_time},
    comparison::{ChangedCollective, Diff},
    excerpt::excerpt,
    instructions::{StepDifference, UnmatchedInstruction},
    properties::Change,
    sides::Sides,
    summaries::ChangedSummary,
};

const MAX_LISTED_CHANGES: usize = 12;

impl Display for Diff<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if !self.machine.is_empty() {
            writeln!(f, "\ntopology")?;
            write_changes(f, &self.machine)?;
        }
        for collective in &self.removed {
            write_heading(f, collective, " is removed")?;
        }
        for collective in &self.added {
            write_heading(f, collective, " is added")?;
        }
        for changed in &self.changed {
            write_collective(f, changed)?;
        }
        if self.is_only_of_the_machine() {
            writeln!(
                f,
                "\nOnly the topology has changed, and the steps are the same."
            )?;
        }
        Ok(())
    }
}

fn write_heading(f: &mut Formatter, collective: &Collective, remark: &str) -> fmt::Result {
    let name = word(&collective.name);
    writeln!(f, "\ncollective {name}{remark}: {}", collective.headline())
}

fn write_changes(f: &mut Formatter, changes: &[Change]) -> fmt::Result {
    let (listed, left_out) = changes.split_at(changes.len().min(MAX_LISTED_CHANGES));
    for Change { name, values } in listed {
        let Sides { old, new } = values
            .as_ref()
            .map(|value| value.as_deref().unwrap_or("none"));
        writeln!(f, "  {name}: {old} → {new}")?;
    }
    if !left_out.is_empty() {
        writeln!(f, "  and {}", counted(left_out.len() as u64, "more change"))?;
    }
    Ok(())
}

fn write_collective(f: &mut Formatter, changed: &ChangedCollective) -> fmt::Result {
    write_heading(f, changed.collective, "")?;
    write_changes(f, &changed.properties)?;
    for summary in &changed.summaries {
        write_summaries(f, summary)?;
    }
    let mut has_shown_instructions = false;
    for range in &changed.ranges {
        let sizes = describe_band(range.sizes.above, range.sizes.max);
        writeln!(f, "  {sizes}, priced at {}", range.sizes.typical)?;
        write_bands(f, &range.bands)?;
        if let Some(verdict) = &range.summation {
            writeln!(f, "    order of summation: {verdict}")?;
        }

        let Some(difference) = &range.first_difference else {
            writeln!(f, "    no instruction differs")?;
            continue;
        };
        // After one example, another is needed only where the lines above look the same.
        if !has_shown_instructions || bands_look_alike(range) {
            let chunk_counts = range.bands.as_ref().map(|priced| priced.band.chunks);
            write_difference(f, difference, chunk_counts)?;
            has_shown_instructions = true;
        }
    }
    Ok(())
}

fn write_summaries(f: &mut Formatter, changed: &ChangedSummary) -> fmt::Result {
    let ChangedSummary { sizes, bands } = changed;
    writeln!(f, "  {}", describe_band(sizes.above, sizes.max))?;
    for (sign, (band, summary)) in [('-', bands.old), ('+', bands.new)] {
        writeln!(f, "    {sign} {}", summary.describe_steps(band))?;
        writeln!(f, "      {}", summary.describe_price())?;
    }
    if changed.has_the_same_steps() {
        writeln!(f, "    no instruction differs")?;
    }
    Ok(())
}

fn bands_look_alike(range: &ChangedRange) -> bool {
    let Sides { old, new } = range.bands.as_ref().map(|priced| priced.band);
    old.algorithm == new.algorithm && old.chunks == new.chunks && old.steps.len() == new.steps.len()
}

fn write_bands(f: &mut Formatter, bands: &Sides<PricedBand>) -> fmt::Result {
    writeln!(f, "    - {}", bands.old)?;
    write!(f, "    + {}", bands.new)?;
    if let Some(seconds) = visible_change_of_time(bands)
        && seconds.old > 0.0
    {
        write!(f, " ({:+.1}%)", 100.0 * (seconds.new / seconds.old - 1.0))?;
    }
    writeln!(f)
}

impl Display for PricedBand<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let algorithm = self.band.label();
        let chunks = counted(self.band.chunks, "chunk");
        let steps = counted(self.band.steps.len() as u64, "step");
        let sent = amount(self.bytes_sent);
        write!(f, "{algorithm}, {chunks}, {steps}, {sent} sent per rank")?;
        if let Some(seconds) = self.seconds {
            write!(f, ", {}", duration(seconds))?;
        }
        Ok(())
    }
}

fn write_difference(
    f: &mut Formatter,
    difference: &StepDifference,
    chunk_counts: Sides<u64>,
) -> fmt::Result {
    let unmatched = difference.unmatched.as_ref().map(Option::as_ref);
    write!(f, "    first difference: step {}", difference.step)?;
    if unmatched.old.is_none() && unmatched.new.is_none() {
        write!(f, ", which is empty on one side and missing on the other")?;
    }
    writeln!(f)?;

    // The numbers of chunks cannot be compared without knowing how many make a block.
    let comments = chunk_counts.map_with_opposite(|&ours, &theirs| {
        if ours == theirs {
            return String::new();
        }
        format!("  # with {} to a block", counted(ours, "chunk"))
    });
    if let Some(old) = unmatched.old {
        writeln!(
            f,
            "    - {}{}",
            spell_instruction(old, unmatched.new),
            comments.old
        )?;
    }
    if let Some(new) = unmatched.new {
        writeln!(
            f,
            "    + {}{}",
            spell_instruction(new, unmatched.old),
            comments.new
        )?;
    }
    Ok(())
}

fn spell_instruction(ours: &UnmatchedInstruction, theirs: Option<&UnmatchedInstruction>) -> String {
    let their_sources = theirs.map_or(&[][..], |theirs| theirs.from);
    let mut sources = excerpt(ours.from, their_sources, " + ");
    if ours.in_switch {
        sources = format!("switch({sources})");
    }
    let chunks = excerpt(&ours.chunks, &[], ", ");
    format!("{} = {sources}  @ {chunks}", ours.to)
}
