//! Tells the hosts of a run from the name of its log.
//!
//! A run that cannot even start leaves a log without hosts, and often an empty one. But a script
//! that loops over hosts or pairs names all its logs alike, as in `a_b.log`, and the others show how.

use std::path::is_separator;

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

/// The text around the hosts in a log's name.
#[derive(PartialEq)]
struct Pattern {
    /// This and `after` are [shapes](shape), since they may hold the number of a job or a date.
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
        let pattern = names_of(path).find_map(|name| Pattern::find(name, hosts));
        if let Some(pattern) = pattern
            && !self.patterns.contains(&pattern)
        {
            self.patterns.push(pattern);
        }
    }

    /// Returns the hosts that the log at `path` is named for. Each must differ from some host of
    /// another log in no more than its digits, so that `node1_dmesg.log` is no pair.
    pub fn hosts_of(&self, path: &str) -> Option<Vec<String>> {
        self.best_reading(path, |hosts| {
            let has_known_stem = |host: &&str| self.known_stems.contains(&stem(host));
            hosts.iter().all(has_known_stem)
        })
    }

    /// Does the same for a file that is empty, or that shows a failure.
    ///
    /// A dead host is in no other log, so this also takes a new name beside a known one. It does not
    /// if the known names differ only in their digits, since a new host would then look like them.
    pub fn hosts_of_failure(&self, path: &str) -> Option<Vec<String>> {
        let is_known = |host: &str| self.known_hosts.contains_key(host);
        let is_new = |host: &str| self.could_be_new_host(host);
        let named_hosts = self.hosts_of(path);
        let mut stems = self.known_stems.iter().map(|it| without_domain(it));
        if named_hosts.is_some() || stems.all_equal() {
            return named_hosts;
        }
        self.best_reading(path, |hosts| match *hosts {
            [a, b] => (is_known(a) && is_new(b)) || (is_new(a) && is_known(b)),
            _ => false,
        })
    }

    /// Neither `stderr` among numbered hosts nor `gpu-b_stderr` is the name of a host.
    fn could_be_new_host(&self, name: &str) -> bool {
        let has_digit = |name: &str| name.contains(|it: char| it.is_ascii_digit());
        let mut known = self.known_hosts.keys();
        let lacks_number = !has_digit(name) && known.clone().all(|host| has_digit(host));
        !lacks_number && !known.any(|host| has_word(name, host))
    }

    /// Of the plausible ways to find hosts in the name, this takes the one with most known hosts.
    fn best_reading(
        &self,
        path: &str,
        is_plausible: impl Fn(&[&str]) -> bool,
    ) -> Option<Vec<String>> {
        let mut readings = vec![];
        for (name, pattern) in names_of(path).cartesian_product(&self.patterns) {
            readings.extend(pattern.readings(name));
        }
        let is_name = |host: &&str| !host.is_empty() && !host.contains(is_separator);
        readings.retain(|hosts| hosts.iter().all(is_name) && hosts.iter().all_unique());
        readings.retain(|hosts| is_plausible(hosts));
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
    fn find(name: &str, hosts: &[String]) -> Option<Pattern> {
        let mut forms = hosts.iter().map(String::as_str).collect_vec();
        if !forms.iter().all(|host| name.contains(host)) {
            forms = forms.into_iter().map(without_domain).collect();
        }
        match forms[..] {
            [only] => Pattern::of_host(name, only),
            [a, b] => Pattern::of_pair(name, a, b).or(Pattern::of_pair(name, b, a)),
            _ => None,
        }
    }

    fn of_host(name: &str, host: &str) -> Option<Pattern> {
        let (before, after) = name.split_once(host)?;
        Some(Pattern {
            before: shape(before),
            between: None,
            after: shape(after),
        })
    }

    fn of_pair(name: &str, first: &str, second: &str) -> Option<Pattern> {
        let (before, rest) = name.split_once(first)?;
        let (between, after) = rest.split_once(second)?;
        Some(Pattern {
            before: shape(before),
            between: Some(between.into()),
            after: shape(after),
        })
    }

    fn part_with_hosts<'a>(&self, name: &'a str) -> Option<&'a str> {
        let head = length_in_shape(name.chars(), self.before.chars())?;
        let tail = length_in_shape(name.chars().rev(), self.after.chars().rev())?;
        name.get(head..name.len() - tail)
    }

    /// The text between two hosts may stand inside their names too, so there can be several.
    fn readings<'a>(&self, name: &'a str) -> Vec<Vec<&'a str>> {
        let Some(hosts) = self.part_with_hosts(name) else {
            return vec![];
        };
        let Some(between) = &self.between else {
            return vec![vec![hosts]];
        };
        let split_at = |(offset, _)| vec![&hosts[..offset], &hosts[offset + between.len()..]];
        hosts.match_indices(between).map(split_at).collect()
    }
}

fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(start, _)| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + word.len()..].starts_with(char::is_alphanumeric)
    })
}

fn without_domain(host: &str) -> &str {
    host.split('.').next().unwrap_or(host)
}

fn stem(host: &str) -> String {
    host.replace(|character: char| character.is_ascii_digit(), "")
}

/// Writes each number in the text as `0`.
fn shape(text: &str) -> String {
    let zeroed = text.replace(|character: char| character.is_ascii_digit(), "0");
    let characters = zeroed.chars().dedup_by(|&a, &b| a == '0' && b == '0');
    characters.collect()
}

/// Returns the number of bytes at the start of `text` that have this `shape`.
fn length_in_shape(
    text: impl Iterator<Item = char>,
    shape: impl Iterator<Item = char>,
) -> Option<usize> {
    let mut text = text.peekable();
    let mut length = 0;
    for wanted in shape {
        if wanted == '0' {
            text.next_if(char::is_ascii_digit)?;
            length += 1 + text.peeking_take_while(char::is_ascii_digit).count();
        } else {
            length += text.next_if_eq(&wanted)?.len_utf8();
        }
    }
    Some(length)
}

/// Returns the file's name, and then that name with its folder's, as in `a_b/out.log`.
fn names_of(path: &str) -> impl Iterator<Item = &str> + Clone {
    let separators = path.rmatch_indices(is_separator);
    let starts = separators.map(|(offset, _)| offset + 1).chain([0]);
    starts.take(2).map(|start| &path[start..])
}
