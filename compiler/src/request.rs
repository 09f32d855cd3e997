//! What the compiler is asked to do: a topology, and requests for collectives on it.

use std::path::PathBuf;

use kanga_ir::{Collective, Topology};
use serde::Serialize;

use crate::{Policy, Sources, Span};

/// A `.kanga` file, as it was saved.
#[derive(Clone, Debug)]
pub struct Source {
    /// Messages show this name.
    pub name: String,
    /// `use "file"` is relative to this, or without it to the current folder.
    pub path: Option<PathBuf>,
    pub bytes: Vec<u8>,
}

/// What the command line changes in a source.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// If this names a collective, the others are left out.
    pub collective: Option<String>,
    /// The keys that `--set` takes, with their values written as in source. They beat the file's.
    pub settings: Vec<(String, String)>,
}

/// A topology and its collectives, with every name resolved and every rule checked.
#[derive(Clone, Debug)]
pub struct Program {
    pub topology: Topology,
    /// It is empty if the source has none. Only explanations need it, since requests have groups.
    pub layout: Vec<LayoutAxis>,
    pub requests: Vec<Request>,
    /// The texts that messages point into.
    pub sources: Sources,
    /// Which of the `sources` is the one that was given.
    pub file: u32,
}

impl Program {
    /// Makes a program that has no source, so its messages point at no text.
    pub fn new(topology: Topology, requests: Vec<Request>) -> Program {
        Program {
            topology,
            layout: vec![],
            requests,
            sources: Sources::default(),
            file: 0,
        }
    }

    /// Returns the decoded text of the source that was given.
    pub fn text(&self) -> &str {
        self.sources.text(self.file)
    }

    /// Returns the names of the files and presets that the source uses.
    pub fn used_names(&self) -> impl Iterator<Item = &str> {
        self.sources.names().skip(self.file as usize + 1)
    }
}

/// An axis of the job, such as that of tensor parallelism.
#[derive(Clone, Debug, Serialize)]
pub struct LayoutAxis {
    pub name: String,
    /// This does not count the replicas that were dropped.
    pub size: u32,
    /// These coordinates were dropped, because a rank of their replica is absent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<u32>,
}

/// One collective that is ready to be compiled.
#[derive(Clone, Debug)]
pub struct Request {
    /// It has no bands yet. Its groups are disjoint, connected and not empty, and its pairs are
    /// sorted by receiver.
    pub collective: Collective,
    pub policy: Policy,
    /// How often the job makes this call in one of its steps, if the source says.
    pub calls: Option<u32>,
    /// Where the source gives its name.
    pub span: Span,
    /// Where the source sets `policy.algorithm`.
    pub algorithm_span: Option<Span>,
}

impl Request {
    pub fn calls_per_step(&self) -> u32 {
        self.calls.unwrap_or(1)
    }

    /// Whether the two get the same bands, whatever their names and calls.
    pub(crate) fn asks_the_same_as(&self, other: &Request) -> bool {
        if self.policy != other.policy || self.collective.groups != other.collective.groups {
            return false;
        }
        let mut renamed = other.collective.clone();
        renamed.name.clone_from(&self.collective.name);
        renamed == self.collective
    }

    /// Makes a request that has no source.
    pub fn new(mut collective: Collective, policy: Policy) -> Request {
        collective.pairs.sort_by_key(|&(_, receiver)| receiver);
        Request {
            collective,
            policy,
            calls: None,
            span: Span::default(),
            algorithm_span: None,
        }
    }
}
