//! Tells the hosts of a run from the name of its log.
//!
//! A run that cannot even start leaves a log without hosts, and often an empty one. But a script
//! that loops over pairs names all its logs alike, as in `a_b.log`, and the others show how.

use std::path::Path;

use itertools::Itertools;
use rustc_hash::FxHashSet;

#[derive(Default)]
pub struct NamingScheme {
    patterns: Vec<Pattern>,
    known_hosts: FxHashSet<String>,
}

/// The text around the two hosts in a file's name.
#[derive(PartialEq)]
struct Pattern {
    before: String,
    between: String,
    after: String,
}

impl NamingScheme {
    /// Learns from the log at `path`, which has a run on these hosts.
    pub fn learn(&mut self, path: &str, hosts: &[String]) {
        self.known_hosts.extend(hosts.iter().cloned());
        let [a, b] = hosts else {
            return;
        };
        let name = file_name(path);
        if let Some(pattern) = Pattern::find(name, a, b).or(Pattern::find(name, b, a))
            && !self.patterns.contains(&pattern)
        {
            self.patterns.push(pattern);
        }
    }

    /// Returns the pair that the log at `path` is named for. Another log must know one of the two.
    pub fn hosts_of(&self, path: &str) -> Option<Vec<String>> {
        let patterns = self.patterns.iter();
        let readings = patterns.flat_map(|pattern| pattern.readings(file_name(path)));
        let count_known = |pair: &[&str; 2]| {
            let known = pair.iter().filter(|host| self.known_hosts.contains(**host));
            known.count()
        };
        let best = readings.max_by_key(count_known)?;
        if count_known(&best) == 0 {
            return None;
        }
        Some(best.map(String::from).to_vec())
    }
}

impl Pattern {
    fn find(name: &str, first: &str, second: &str) -> Option<Pattern> {
        let (before, rest) = name.split_once(first)?;
        let (between, after) = rest.split_once(second)?;
        if between.is_empty() {
            return None;
        }
        Some(Pattern {
            before: before.into(),
            between: between.into(),
            after: after.into(),
        })
    }

    /// The text between the hosts may stand inside their names too, so there can be several.
    fn readings<'a>(&self, name: &'a str) -> Vec<[&'a str; 2]> {
        let rest = name.strip_prefix(&self.before).unwrap_or_default();
        let both = rest.strip_suffix(&self.after).unwrap_or_default();
        let pairs = both
            .match_indices(&self.between)
            .map(|(offset, between)| [&both[..offset], &both[offset + between.len()..]]);
        let are_two_names = |[a, b]: &[&str; 2]| !a.is_empty() && !b.is_empty() && a != b;
        pairs.filter(are_two_names).collect_vec()
    }
}

fn file_name(path: &str) -> &str {
    let name = Path::new(path).file_name().and_then(|name| name.to_str());
    name.unwrap_or(path)
}
