//! The one program that all devices run for a band. `runtime/tables.py` is its twin in Python.
//!
//! A device holds rows, of one chunk each. Its input comes first, and every operation adds new
//! rows, which have the same numbers on all devices.

use std::ops::Range;

pub struct Program {
    /// The steps in which anything is sent or folded.
    pub steps: Vec<ProgramStep>,
    /// The rows that make up each member's output.
    pub output: Table,
}

pub struct ProgramStep {
    /// The schedule's step, counted from 1.
    pub number: u32,
    pub rounds: Vec<Round>,
    /// They follow the rounds. One operation does all the folds of a step whose results have the
    /// same width.
    pub folds: Vec<Fold>,
}

/// One `ppermute`.
pub struct Round {
    /// What a member receives becomes its rows from this one on.
    pub into: u64,
    /// The rows that each member sends.
    pub rows: Table,
    /// The member that each member sends to, if any.
    pub to: Table,
}

pub struct Fold {
    /// The results become the rows from this one on.
    pub into: u64,
    /// These are folded from left to right. Where an entry is short, the fold has fewer operands.
    pub operands: Vec<Table>,
    /// Whether its results are partial sums in a wider type than the elements.
    pub is_wide: bool,
}

/// A table has an entry for each member.
pub type Table = Vec<Entry>;

/// A list of numbers, held as its runs of consecutive ones.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Entry {
    runs: Vec<Range<u64>>,
}

impl Entry {
    pub fn push(&mut self, numbers: Range<u64>) {
        match self.runs.last_mut() {
            Some(last) if last.end == numbers.start => last.end = numbers.end,
            _ => self.runs.push(numbers),
        }
    }

    pub fn push_one(&mut self, number: u64) {
        self.push(number..number + 1);
    }

    pub fn runs(&self) -> &[Range<u64>] {
        &self.runs
    }

    /// Returns how many numbers it holds.
    pub fn count(&self) -> u64 {
        self.runs.iter().map(|run| run.end - run.start).sum()
    }
}
