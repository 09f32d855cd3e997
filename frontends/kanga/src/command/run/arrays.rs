//! Reads the ranks' inputs from the JSON file of `--input`, and writes their outputs in its form.

use std::{mem, path::Path};

use kanga_ir::{Kind, Proved, Rank};
use kanga_support::{figures::counted, text};
use kanga_tools::harness::{Launcher, Report, TestRun};
use serde_json::Value;

use crate::command::{failure::Failure, files};

const EXPECTED_FORM: &str =
    r#"the file should be JSON with one array for each rank, as in [[1, 2.5], ["nan", "-inf"]]"#;

/// Each row has a bare word, and the string that stands for the same value.
const NON_FINITE_WORDS: [(&str, &str); 6] = [
    ("nan", r#""nan""#),
    ("-nan", r#""nan""#),
    ("inf", r#""inf""#),
    ("infinity", r#""inf""#),
    ("-inf", r#""-inf""#),
    ("-infinity", r#""-inf""#),
];

/// The input and the output of each rank.
pub struct Arrays {
    file_name: String,
    /// These are the ranks that the arrays belong to, in rising order.
    ranks: Vec<Rank>,
    inputs: Vec<Vec<Value>>,
    outputs: Vec<Vec<Value>>,
}

impl Arrays {
    /// The file has an array for each rank of the machine, or only for those that take part.
    pub fn read(path: &Path, schedule: &Proved) -> Result<Arrays, Failure> {
        let (file_name, bytes) = files::read(path, usize::MAX)?;
        let refused = |cause| Failure::about(&file_name, cause);
        let inputs = parse(&text::decode(&bytes)).map_err(refused)?;
        let ranks = owners(inputs.len(), schedule).map_err(refused)?;
        Ok(Arrays {
            file_name,
            outputs: vec![vec![]; ranks.len()],
            ranks,
            inputs,
        })
    }

    /// Runs one group on the inputs of its `members`, and keeps their outputs.
    pub fn run_group(
        &mut self,
        launcher: &mut Launcher,
        run: &TestRun,
        members: &[Rank],
    ) -> Result<Report, Failure> {
        let mut inputs = vec![];
        for &member in members {
            // No rank is in two groups, so its input is not needed again.
            let index = self.index_of(member);
            inputs.push(mem::take(&mut self.inputs[index]));
        }
        let kind = run.proved.collectives[run.collective].kind;
        check_equal_lengths(kind, members, &inputs)
            .map_err(|cause| Failure::about(&self.file_name, cause))?;

        let (report, outputs) = launcher
            .run_given(run, &inputs)
            .map_err(|error| Failure::about(self.describe_group(members), error))?;
        for (&member, output) in members.iter().zip(outputs) {
            let index = self.index_of(member);
            self.outputs[index] = output;
        }
        Ok(report)
    }

    /// Returns the outputs as JSON, with a line for each rank.
    pub fn into_output_json(self) -> String {
        let mut lines = vec![];
        for output in self.outputs {
            lines.push(Value::Array(output).to_string());
        }
        format!("[{}]", lines.join(",\n "))
    }

    fn index_of(&self, rank: Rank) -> usize {
        let index = self.ranks.binary_search(&rank);
        index.expect("every member has an array")
    }

    /// The launcher's errors count positions within a group, so they need to say which group.
    fn describe_group(&self, members: &[Rank]) -> String {
        let name = &self.file_name;
        if members.len() == self.ranks.len() {
            name.clone()
        } else {
            format!("{name}, in the group that starts with {}", members[0])
        }
    }
}

fn parse(json: &str) -> Result<Vec<Vec<Value>>, String> {
    // The file has no comments or free text, in which a stray byte would be harmless.
    if let Some(offset) = json.find(text::is_undecoded) {
        let line = json[..offset].matches('\n').count() + 1;
        return Err(format!("line {line}: {}", text::NOT_UTF_8));
    }
    let json = quote_non_finite(json);
    serde_json::from_str(&json).map_err(|error| format!("{error}: {EXPECTED_FORM}"))
}

/// JSON has no NaN or infinity, but Python and others write them as bare words all the same.
fn quote_non_finite(json: &str) -> String {
    let is_separator = |character: char| character.is_whitespace() || "[],".contains(character);
    let mut quoted = String::with_capacity(json.len());
    for piece in json.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        let spelling = NON_FINITE_WORDS
            .iter()
            .find(|(bare, _)| bare.eq_ignore_ascii_case(word));
        quoted += spelling.map_or(word, |(_, string)| string);
        quoted += &piece[word.len()..];
    }
    quoted
}

/// Returns the ranks that so many arrays stand for, in rising order.
fn owners(array_count: usize, schedule: &Proved) -> Result<Vec<Rank>, String> {
    if array_count == schedule.ranks as usize {
        return Ok((0..schedule.ranks).map(Rank).collect());
    }
    let mut members = schedule.collectives[0].groups.concat();
    if array_count != members.len() {
        let arrays = counted(array_count as u64, "array");
        let ranks = counted(members.len() as u64, "rank");
        return Err(format!("it has {arrays} for {ranks}: {EXPECTED_FORM}"));
    }
    members.sort_unstable();
    Ok(members)
}

fn check_equal_lengths(kind: Kind, members: &[Rank], inputs: &[Vec<Value>]) -> Result<(), String> {
    let mut lengths = vec![];
    for (&member, input) in members.iter().zip(inputs) {
        // Only the root of a broadcast has an input, so the others may give an empty array.
        if !(kind.has_root() && input.is_empty()) {
            lengths.push((member, input.len()));
        }
    }
    let Some(&(first_rank, first_length)) = lengths.first() else {
        return Ok(());
    };
    for (rank, length) in lengths {
        if length != first_length {
            return Err(format!(
                "the arrays of a group must be equally long, \
                 but {first_rank} has {} and {rank} has {length}",
                counted(first_length as u64, "element")
            ));
        }
    }
    Ok(())
}
