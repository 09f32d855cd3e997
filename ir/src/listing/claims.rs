//! Reads the summary of a listing or a digest, and holds it to the rest of the file.
//!
//! The summary is made of comments, among which people may have put their own. So a comment counts
//! only if it has the shape of one of the summary's three kinds of line.

use itertools::{EitherOrBoth, Itertools};
use kanga_support::text::is_undecoded;
use strum::VariantArray;

use super::{
    summary::{self, BandSummary},
    words::name_word,
};
use crate::{Collective, DType, Kind, Proved, ReadError};

const BEFORE_DIGEST: &str = ", digest ";

/// What the summary at the top of a file says. Nothing of it has been checked.
pub struct Claims {
    /// Each starts with a collective's heading, unless the file has lost that.
    sections: Vec<Vec<Claim>>,
}

struct Claim {
    line: usize,
    /// It has single spaces between its words, and may end in a comment of its own.
    text: String,
}

impl Claims {
    /// Takes the comments that stand before a file's topology and collectives. JSON has none.
    pub fn read(text: &str) -> Claims {
        let mut sections: Vec<Vec<Claim>> = vec![];
        let mut has_passed_header = false;
        for (line, text) in (1..).zip(text.lines().map(str::trim)) {
            let Some(comment) = text.strip_prefix('#') else {
                if has_passed_header && !text.is_empty() {
                    break;
                }
                has_passed_header |= !text.is_empty();
                continue;
            };
            // A stray byte does no harm in a comment, not even in one of these.
            let text = with_single_spaces(&comment.replace(is_undecoded, ""));
            let is_heading = is_heading(&text);
            if !is_heading && !is_about_a_band(&text) {
                continue;
            }
            match sections.last_mut() {
                Some(section) if !is_heading => section.push(Claim { line, text }),
                _ => sections.push(vec![Claim { line, text }]),
            }
        }
        Claims { sections }
    }

    /// Fails unless the summary is that of `schedule`. A file may also have no summary at all.
    pub fn check(&self, schedule: &Proved) -> Result<(), ReadError> {
        if self.sections.is_empty() {
            return Ok(());
        }
        let topology = schedule.topology.as_ref();
        let summarise = |collective| BandSummary::of_all(topology, collective);
        let summaries = schedule.collectives.iter().map(summarise).collect_vec();
        self.check_against(&schedule.collectives, &summaries)
    }

    /// Takes at their word the figures that only the steps could confirm, and checks all else.
    pub(super) fn into_summaries(
        self,
        collectives: &[Collective],
    ) -> Result<Vec<Vec<BandSummary>>, ReadError> {
        let mut all = vec![];
        for collective in collectives {
            let (pairs, _) = self.section_of(collective)?[1..].as_chunks();
            if pairs.len() < collective.bands.len() {
                return Err(lacks(collective));
            }
            let mut summaries = vec![];
            for (band, [steps, price]) in pairs.iter().take(collective.bands.len()).enumerate() {
                let Some(summary) = parse_band(collective, band, steps, price) else {
                    let cause = "these two lines are not the summary of a band";
                    return Err(ReadError::malformed(steps.line, None, cause));
                };
                summaries.push(summary);
            }
            all.push(summaries);
        }
        self.check_against(collectives, &all)?;
        Ok(all)
    }

    fn check_against(
        &self,
        collectives: &[Collective],
        summaries: &[Vec<BandSummary>],
    ) -> Result<(), ReadError> {
        let mut checked_lines = vec![];
        for (collective, summaries) in collectives.iter().zip(summaries) {
            let section = self.section_of(collective)?;
            checked_lines.push(section[0].line);
            for pair in section
                .iter()
                .zip_longest(summary::lines(collective, summaries))
            {
                match pair {
                    EitherOrBoth::Both(claim, truth) => claim.check(&with_single_spaces(&truth))?,
                    EitherOrBoth::Left(claim) => return Err(claim.is_about_nothing()),
                    EitherOrBoth::Right(_) => return Err(lacks(collective)),
                }
            }
        }
        let mut openings = self.sections.iter().map(|section| &section[0]);
        match openings.find(|claim| !checked_lines.contains(&claim.line)) {
            Some(claim) => Err(claim.is_about_nothing()),
            None => Ok(()),
        }
    }

    fn section_of(&self, collective: &Collective) -> Result<&[Claim], ReadError> {
        let start = with_single_spaces(&name_word(&collective.name)) + ": ";
        let mut sections = self.sections.iter();
        match sections.find(|section| section[0].text.starts_with(&start)) {
            Some(section) => Ok(section),
            None => Err(lacks(collective)),
        }
    }
}

impl Claim {
    fn check(&self, truth: &str) -> Result<(), ReadError> {
        match self.text.strip_prefix(truth) {
            Some(rest) if before_comment(rest).is_empty() => Ok(()),
            _ => Err(ReadError::FalseSummary(format!(
                "line {} should read `{truth}`",
                self.line
            ))),
        }
    }

    fn is_about_nothing(&self) -> ReadError {
        let line = self.line;
        ReadError::FalseSummary(format!("the file has nothing that line {line} describes"))
    }
}

fn lacks(collective: &Collective) -> ReadError {
    let name = name_word(&collective.name);
    ReadError::FalseSummary(format!(
        "it leaves out some or all of the collective {name}"
    ))
}

fn parse_band(
    collective: &Collective,
    band: usize,
    steps: &Claim,
    price: &Claim,
) -> Option<BandSummary> {
    // Only the algorithm's name could hold a comma or a `#`, so the line is read from its end.
    let (description, digest) = steps.text.rsplit_once(BEFORE_DIGEST)?;
    let (description, instructions) = description.rsplit_once(", ")?;
    let (_, step_count) = description.rsplit_once(", ")?;
    let (_, price) = before_comment(&price.text).split_once(": ")?;
    let summary = BandSummary {
        counts: format!("{step_count}, {instructions}"),
        digest: u64::from_str_radix(before_comment(digest), 16).ok()?,
        size: summary::priced_size(collective, band),
        price: price.into(),
    };
    // A report prints these texts, so they must hold nothing that a terminal would act on.
    let is_plain = |text: &str| text.chars().all(|it| it == ' ' || it.is_ascii_graphic());
    if !is_plain(&summary.counts) || !is_plain(&summary.price) {
        return None;
    }
    Some(summary)
}

/// Whether the text has a kind and a type after a colon, as `sum: all_reduce, f32 sum` has.
fn is_heading(text: &str) -> bool {
    text.split(": ").skip(1).any(|rest| {
        let (kind, rest) = rest.split_once(", ").unwrap_or_default();
        let names_a_type = |dtype: &DType| rest.starts_with(&dtype.to_string());
        kind.parse::<Kind>().is_ok() && DType::VARIANTS.iter().any(names_a_type)
    })
}

fn is_about_a_band(text: &str) -> bool {
    let gives_a_price = text.starts_with("at ") && text.contains(" sent per rank");
    let gives_a_digest = text.contains(" instruction") && text.contains(BEFORE_DIGEST);
    gives_a_price || gives_a_digest
}

fn before_comment(text: &str) -> &str {
    let (before, _) = text.split_once('#').unwrap_or((text, ""));
    before.trim()
}

fn with_single_spaces(text: &str) -> String {
    text.split_whitespace().join(" ")
}
