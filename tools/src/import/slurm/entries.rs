//! The switches or blocks of a Slurm topology, whichever form of file they come from.

use itertools::Itertools;

use crate::import::{error::Error, excerpt::excerpt};

/// These are the names in all the lists of a file, once ranges are expanded.
pub const MAX_NAMES: usize = 500_000;

pub struct Conf {
    pub kind: Kind,
    /// At least one of them lists nodes.
    pub entries: Vec<Entry>,
}

/// Slurm has two ways to describe a network, and a file uses one of them.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Switch,
    Block,
}

/// A switch or a block.
pub struct Entry {
    pub line: usize,
    pub name: String,
    /// Its nodes as the file writes them, such as `gpu[01-04]`.
    pub host_list: String,
    pub nodes: Vec<String>,
    pub switches: Vec<String>,
}

impl Conf {
    pub fn new(kind: Kind, entries: Vec<Entry>) -> Result<Conf, Error> {
        if let Some(repeat) = entries.iter().duplicates_by(|entry| &entry.name).next() {
            let cause = format!("the name `{}` is defined twice", excerpt(&repeat.name));
            return Err(Error::at(repeat.line, cause));
        }
        if entries.iter().all(|entry| entry.nodes.is_empty()) {
            return Err(Error::refused("the file lists no nodes"));
        }
        Ok(Conf { kind, entries })
    }
}
