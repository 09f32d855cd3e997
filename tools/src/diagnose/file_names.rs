//! Tells the hosts of a run from the name of its log.
//!
//! A run that cannot even start leaves a log without hosts, and often an empty one. But a script
//! that loops over hosts or pairs names all its logs alike, as in `a_b.log`, and the others show how.

use std::path::Path;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct NamingScheme {
    patterns: Vec<Pattern>,
    /// A file's name may leave out a host's domain, so this maps both forms to the logs' own.
    known_hosts: FxHashMap<String, String>,
    /// These are the names of those hosts without their digits.
    known_stems: FxHashSet<String>,
}

/// The text around the hosts in a file's name.
#[derive(PartialEq)]
struct Pattern {
    before: String,
    /// This is `None` in the name of a run on one host.
    between: Option<String>,
    after: String,
}

impl NamingScheme {
    /// Learns from the log at `path`, which has a run on these hosts.
    pub fn learn(&mut self, path: &str, hosts: &[String]) {
        for host in hosts {
            for form in [host, without_domain(host)] {
                self.known_hosts.insert(form.into(), host.clone());
                self.known_stems.insert(stem(form));
            }
        }
        let name = file_name(path);
        let mut forms = hosts.iter().map(String::as_str).collect_vec();
        if !forms.iter().all(|host| name.contains(host)) {
            forms = forms.into_iter().map(without_domain).collect();
        }
        let pattern = match forms[..] {
            [only] => Pattern::of_host(name, only),
            [a, b] => Pattern::of_pair(name, a, b).or(Pattern::of_pair(name, b, a)),
            _ => None,
        };
        if let Some(pattern) = pattern
            && !self.patterns.contains(&pattern)
        {
            self.patterns.push(pattern);
        }
    }

    /// Returns the hosts that the log at `path` is named for. Each must differ from some host of
    /// another log in no more than its digits, so that `node1_dmesg.log` is no pair.
    pub fn hosts_of(&self, path: &str) -> Option<Vec<String>> {
        let mut readings = vec![];
        for pattern in &self.patterns {
            readings.extend(pattern.readings(file_name(path)));
        }
        let is_plausible = |host: &&str| !host.is_empty() && self.known_stems.contains(&stem(host));
        readings.retain(|hosts| hosts.iter().all(is_plausible) && hosts.iter().all_unique());
        let best = readings.into_iter().max_by_key(|hosts| {
            let known = hosts
                .iter()
                .filter(|it| self.known_hosts.contains_key(**it));
            (known.count(), hosts.len())
        })?;
        let as_in_logs = |host: &str| self.known_hosts.get(host).cloned().unwrap_or(host.into());
        Some(best.into_iter().map(as_in_logs).collect())
    }
}

impl Pattern {
    fn of_host(name: &str, host: &str) -> Option<Pattern> {
        let (before, after) = name.split_once(host)?;
        Some(Pattern {
            before: before.into(),
            between: None,
            after: after.into(),
        })
    }

    fn of_pair(name: &str, first: &str, second: &str) -> Option<Pattern> {
        let (before, rest) = name.split_once(first)?;
        let (between, after) = rest.split_once(second)?;
        Some(Pattern {
            before: before.into(),
            between: Some(between.into()),
            after: after.into(),
        })
    }

    /// The text between two hosts may stand inside their names too, so there can be several.
    fn readings<'a>(&self, name: &'a str) -> Vec<Vec<&'a str>> {
        let rest = name.strip_prefix(&self.before).unwrap_or_default();
        let hosts = rest.strip_suffix(&self.after).unwrap_or_default();
        let Some(between) = &self.between else {
            return vec![vec![hosts]];
        };
        let split_at = |(offset, _)| vec![&hosts[..offset], &hosts[offset + between.len()..]];
        hosts.match_indices(between).map(split_at).collect()
    }
}

fn without_domain(host: &str) -> &str {
    host.split('.').next().unwrap_or(host)
}

fn stem(host: &str) -> String {
    host.replace(|character: char| character.is_ascii_digit(), "")
}

fn file_name(path: &str) -> &str {
    let name = Path::new(path).file_name().and_then(|name| name.to_str());
    name.unwrap_or(path)
}
