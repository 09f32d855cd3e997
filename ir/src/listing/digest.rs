//! A listing without its steps, which is small enough to keep under version control.

use std::io::{self, Write};

use kanga_support::text;

use super::{
    claims::Claims,
    parse::{form_of, parse_as},
    summary::BandSummary,
    write::write_as,
};
use crate::{
    Band, Collective, Proved, ReadError, Schedule,
    file_format::{Form, decode, required_features},
    prove::check_outline,
};

/// All that a schedule says, with a summary in place of each band's steps. It cannot be run.
#[derive(Clone, Debug, PartialEq)]
pub struct Digest {
    outline: Schedule,
    summaries: Vec<Vec<BandSummary>>,
    requires: Vec<&'static str>,
}

impl Digest {
    pub fn of(schedule: &Proved) -> Digest {
        let topology = schedule.topology.as_ref();
        let summarise = |collective| BandSummary::of_all(topology, collective);
        Digest {
            outline: Schedule {
                ranks: schedule.ranks,
                topology: topology.cloned(),
                collectives: schedule.collectives.iter().map(without_steps).collect(),
            },
            summaries: schedule.collectives.iter().map(summarise).collect(),
            requires: required_features(schedule),
        }
    }

    /// Whether the file sets out to be a digest.
    pub fn is_digest(bytes: &[u8]) -> bool {
        form_of(&text::decode(bytes)) == Some(Form::Digest)
    }

    /// Reads a digest, and checks all of it that can be checked without the steps.
    pub fn read(bytes: &[u8]) -> Result<Digest, ReadError> {
        let text = decode(bytes);
        let (mut outline, requires) = parse_as(Form::Digest, &text)?;
        check_outline(&mut outline).map_err(|fault| ReadError::Outline(fault.to_string()))?;
        Ok(Digest {
            summaries: Claims::read(&text).into_summaries(&outline.collectives)?,
            outline,
            requires,
        })
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Digest {
            outline,
            summaries,
            requires,
        } = self;
        write_as(Form::Digest, outline, requires, summaries, out)
    }

    /// Returns the schedule, in which no band has any steps.
    pub fn outline(&self) -> &Schedule {
        &self.outline
    }

    /// Returns a summary for each band of the collective that has this name.
    pub fn summaries(&self, collective: &str) -> &[BandSummary] {
        match self.outline.find(collective) {
            Ok(index) => &self.summaries[index],
            Err(_) => &[],
        }
    }

    /// Leaves out all collectives but the one with this index.
    pub fn keep_only(&mut self, collective: usize) {
        self.outline.collectives = vec![self.outline.collectives.swap_remove(collective)];
        self.summaries = vec![self.summaries.swap_remove(collective)];
    }
}

/// The steps can take gigabytes, so they are never cloned.
fn without_steps(collective: &Collective) -> Collective {
    let mut outline = collective.without_bands();
    for band in &collective.bands {
        outline.bands.push(Band {
            algorithm: band.algorithm.clone(),
            steps: vec![],
            ..*band
        });
    }
    outline
}
