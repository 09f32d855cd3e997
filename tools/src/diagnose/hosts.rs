//! Numbers the hosts of all logs, and writes their names for people.

use itertools::Itertools;
use rustc_hash::FxHashMap;

/// Hosts are numbered in the order of their names, in which `node9` comes before `node10`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Host(pub usize);

pub struct Hosts {
    names: Vec<String>,
    numbers: FxHashMap<String, Host>,
}

impl Hosts {
    /// A name may come any number of times.
    pub fn new(names: Vec<&str>) -> Hosts {
        let mut names = names.into_iter().unique().map(String::from).collect_vec();
        names.sort_by_cached_key(|name| (with_padded_numbers(name), name.clone()));
        let numbers = names.iter().cloned().zip((0..).map(Host)).collect();
        Hosts { names, numbers }
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    pub fn named(&self, name: &str) -> Host {
        self.numbers[name]
    }

    /// Returns the names exactly as the logs have them.
    pub fn names(&self, hosts: &[Host]) -> Vec<String> {
        let name = |host: &Host| self.names[host.0].clone();
        hosts.iter().map(name).collect()
    }

    pub fn shown(&self, host: Host) -> String {
        printable(&self.names[host.0])
    }

    /// Writes a phrase such as `a, b and c`. Of a long list it names only the first.
    pub fn listed(&self, hosts: &[Host]) -> String {
        listed(hosts.iter().map(|&host| self.shown(host)).collect())
    }
}

/// Replaces each character that a terminal or an editor might act on.
pub fn printable(name: &str) -> String {
    let is_safe = |it: char| it.is_alphanumeric() || it.is_ascii_graphic() || it == ' ';
    name.replace(|character| !is_safe(character), "?")
}

/// Does as [`Hosts::listed`] with any names.
pub fn listed(mut names: Vec<String>) -> String {
    const MOST_NAMED: usize = 4;
    if names.len() > MOST_NAMED {
        let others = names.split_off(MOST_NAMED - 1).len();
        names.push(format!("{others} others"));
    }
    match names.split_last() {
        Some((last, earlier)) if !earlier.is_empty() => {
            format!("{} and {last}", earlier.join(", "))
        }
        _ => names.concat(),
    }
}

/// Numbers of equal length sort as text in the order of their values.
fn with_padded_numbers(name: &str) -> String {
    let mut padded = String::new();
    for (is_number, part) in &name.chars().chunk_by(char::is_ascii_digit) {
        let part: String = part.collect();
        let width = if is_number { 20 } else { 0 };
        padded += &format!("{part:0>width$}");
    }
    padded
}
