//! An explanation as text for people. It gives the answer first, and then the reasons.

mod band;
mod job;
mod machine;

use std::fmt::{self, Display, Formatter};

use kanga_ir::describe_band;
use kanga_support::figures::{duration, table};

use self::{
    band::band_rows,
    job::{excess_in_words, write_job},
    machine::{write_layout, write_machine},
};
use super::report::{Alternative, BandReport, Candidate, CollectiveReport, Explanation, Time};

pub struct Text<'e> {
    explanation: &'e Explanation,
    shows_all: bool,
}

impl Explanation {
    /// With `shows_all`, the text also has Neuron's labels and the algorithms that cannot apply.
    pub fn text(&self, shows_all: bool) -> Text<'_> {
        Text {
            explanation: self,
            shows_all,
        }
    }
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.text(false).fmt(f)
    }
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Explanation {
            ranks,
            job,
            machine,
            layout,
            collectives,
        } = self.explanation;
        if collectives.is_empty() {
            write_machine(f, *ranks, machine)?;
            return write_layout(f, layout);
        }
        match job {
            Some(job) => write_job(f, job)?,
            None => write_summary(f, collectives)?,
        }
        writeln!(f)?;
        write_machine(f, *ranks, machine)?;
        write_layout(f, layout)?;
        for collective in collectives {
            writeln!(
                f,
                "\ncollective {}: {}",
                collective.name, collective.headline
            )?;
            for (sizes, band) in bands_with_sizes(collective) {
                match sizes {
                    Some(sizes) => {
                        writeln!(f, "\n  {sizes}: {}, priced at {}", band.label, band.size)?
                    }
                    None => writeln!(f, "\n  at {}: {}", band.size, band.label)?,
                }
                write_table(f, 4, &band_rows(collective, band), &[])?;
                writeln!(f)?;
                self.write_candidates(f, band)?;
            }
        }
        self.write_footer(f)
    }
}

impl Text<'_> {
    fn write_candidates(&self, f: &mut Formatter, band: &BandReport) -> fmt::Result {
        let heading = [
            "algorithm",
            "id",
            "pattern",
            "metaring",
            "steps",
            "time",
            "verdict",
        ];
        let mut rows = vec![heading.map(String::from).to_vec()];
        if band.default.is_some() {
            rows.push(stored_band_row(band));
        }
        for candidate in &band.candidates {
            if self.shows_all || candidate.could_apply {
                rows.push(candidate_row(candidate, band));
            }
        }
        if self.shows_all {
            return write_table(f, 4, &rows, &[1, 4, 5]);
        }
        let neurons_labels = 1..4;
        for row in &mut rows {
            row.drain(neurons_labels.clone());
        }
        write_table(f, 4, &rows, &[1, 2])
    }

    fn write_footer(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "\nAll times are predicted.")?;
        let bands = self.explanation.collectives.iter().flat_map(|it| &it.bands);
        let mut times = bands.flat_map(|it| &it.candidates).filter_map(|it| it.time);
        if times.any(|time| time.estimated) {
            write!(
                f,
                " A ~ marks an estimate, for a schedule that is too large to price exactly."
            )?;
        }
        if !self.shows_all {
            write!(
                f,
                "\n`kanga explain --all` also lists the algorithms that cannot apply, and why."
            )?;
        }
        writeln!(f)
    }
}

/// Returns each band with the sizes that it serves in words, or with `None` if it is the only one.
fn bands_with_sizes(collective: &CollectiveReport) -> Vec<(Option<String>, &BandReport)> {
    let mut bands = vec![];
    let mut above = None;
    for band in &collective.bands {
        let has_others = collective.bands.len() > 1;
        bands.push((
            has_others.then(|| describe_band(above, band.max_bytes)),
            band,
        ));
        above = band.max_bytes;
    }
    bands
}

fn write_summary(f: &mut Formatter, collectives: &[CollectiveReport]) -> fmt::Result {
    let heading = ["collective", "size", "algorithm", "time", "over the bound"];
    let mut rows = vec![heading.map(String::from).to_vec()];
    let mut bands = collectives.iter().flat_map(|it| &it.bands);
    if bands.clone().any(|band| band.default.is_some()) {
        rows[0].push("by default".into());
    }
    if bands.any(|band| band.nccl.is_some()) {
        rows[0].push("stock NCCL".into());
    }
    for collective in collectives {
        for band in &collective.bands {
            let mut row = vec![
                collective.name.clone(),
                band.size.to_string(),
                band.label.clone(),
                time_in_words(band.time),
                excess_in_words(band.time.time_us, band.bound_us),
            ];
            if let Some(Alternative { algorithm, time_us }) = &band.default {
                row.push(format!("{algorithm}, {}", microseconds_in_words(*time_us)));
            }
            if let Some(nccl) = &band.nccl {
                row.push(microseconds_in_words(nccl.time_us));
            }
            rows.push(row);
        }
    }
    write_table(f, 0, &rows, &[1, 3, 4, 5, 6])
}

/// Returns by how many percent a time is longer than its bound, unless the bound is zero.
fn excess_over_bound(time_us: f64, bound_us: f64) -> Option<f64> {
    let excess = 100.0 * (time_us / bound_us - 1.0);
    (bound_us > 0.0).then_some(excess.max(0.0))
}

fn candidate_row(candidate: &Candidate, band: &BandReport) -> Vec<String> {
    fn cell(value: Option<impl Display>) -> String {
        value.map_or(String::new(), |value| value.to_string())
    }
    let verdict = match &candidate.reason {
        Some(reason) if candidate.legal => format!("passed over: {reason}"),
        Some(reason) => format!("no: {reason}"),
        None if candidate.algorithm != band.chosen => "legal".into(),
        None if band.default.is_some() => "the default".into(),
        None => "CHOSEN".into(),
    };
    vec![
        candidate.algorithm.to_string(),
        cell(candidate.id),
        cell(candidate.pattern),
        cell(candidate.metaring),
        cell(candidate.steps),
        cell(candidate.time.map(time_in_words)),
        verdict,
    ]
}

/// Such a band has none of Neuron's three labels.
fn stored_band_row(band: &BandReport) -> Vec<String> {
    let mut row = vec![String::new(); 4];
    row[0].clone_from(&band.label);
    row.extend([
        band.steps.to_string(),
        time_in_words(band.time),
        "THIS SCHEDULE".into(),
    ]);
    row
}

fn microseconds_in_words(microseconds: f64) -> String {
    duration(microseconds / 1e6)
}

fn time_in_words(time: Time) -> String {
    let mark = if time.estimated { "~" } else { "" };
    format!("{mark}{}", microseconds_in_words(time.time_us))
}

fn write_table(
    f: &mut Formatter,
    indent: usize,
    rows: &[Vec<String>],
    right_aligned: &[usize],
) -> fmt::Result {
    for line in table(indent, rows, right_aligned) {
        writeln!(f, "{line}")?;
    }
    Ok(())
}
