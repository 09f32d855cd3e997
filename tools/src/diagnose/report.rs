//! Writes a diagnosis for a terminal, or as JSON.

use itertools::Itertools;
use kanga_support::figures::counted;
use serde::Serialize;

use super::{
    finding::Finding,
    heat_map::HeatMap,
    hosts::{listed, printable},
};

const WIDTH: usize = 100;

#[derive(Serialize)]
pub struct Diagnosis {
    pub findings: Vec<Finding>,
    /// A `topology` block with the faults that were found. It is `None` if no log names its hosts.
    pub source: Option<String>,
    /// This is `None` if the logs have no pairs of hosts to compare.
    #[serde(skip)]
    pub heat_map: Option<HeatMap>,
    #[serde(skip)]
    pub(super) summary: Vec<String>,
    pub warnings: Vec<String>,
}

impl Diagnosis {
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a diagnosis has no map that JSON cannot hold")
    }

    /// Returns the summary, the findings and the heat map.
    pub fn to_text(&self) -> String {
        let mut text = self.summary.iter().map(|it| wrapped(0, it)).join("");
        text += &match self.findings.len() {
            0 if self.warnings.is_empty() => "\nNo fault was found.\n".into(),
            0 => "\nNo fault was found in what could be judged: see the warnings.\n".into(),
            count => format!("\n{}:\n", counted(count as u64, "finding")),
        };
        for finding in &self.findings {
            text += &format!("\n{}\n{}", finding.kind, details(finding));
        }
        if let Some(heat_map) = &self.heat_map {
            text += &format!("\n{}", heat_map.to_text());
        }
        text
    }
}

fn details(finding: &Finding) -> String {
    let mut text = wrapped(2, &finding.message);
    for (group, number) in finding.groups.iter().zip(1..) {
        let names = group.iter().map(|name| printable(name)).join(", ");
        text += &wrapped(2, &format!("Group {number}: {names}"));
    }
    if let Some(next_test) = finding.next_test
        && !finding.explanations.is_empty()
    {
        text += &wrapped(2, "Each of these faults would explain that.");
        for (explanation, number) in finding.explanations.iter().zip(1..) {
            text += &wrapped(4, &format!("{number}. {}", explanation.message));
        }
        text += &wrapped(2, next_test);
        for (explanation, number) in finding.explanations.iter().zip(1..) {
            text += &wrapped(4, &format!("{number}. {}", explanation.sign));
        }
    }
    let logs = listed(finding.logs.iter().map(|it| printable(it)).collect());
    text + &wrapped(2, &format!("See {logs}."))
}

fn wrapped(indent: usize, paragraph: &str) -> String {
    let mut lines: Vec<String> = vec![];
    for word in paragraph.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + 1 + word.len() <= WIDTH => line.extend([" ", word]),
            _ => lines.push(" ".repeat(indent) + word),
        }
    }
    lines.join("\n") + "\n"
}
