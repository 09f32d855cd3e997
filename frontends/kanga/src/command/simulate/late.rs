//! Reads `--late`, which lets some ranks make the call after the others.

use std::{collections::BTreeMap, str::FromStr};

use kanga_ir::{Collective, Rank, units::Latency};
use kanga_support::text::word;

use crate::command::failure::Failure;

const EXPECTED_FORM: &str = "write it as RANKS=TIME, such as 3=200us or 8..15=1ms";

/// One `--late` flag. Its range of ranks includes both ends.
#[derive(Clone)]
pub struct Late {
    first: Rank,
    last: Rank,
    delay: Latency,
}

/// Returns the delay of each late rank. Where flags overlap, the last one holds.
///
/// A range may include ranks that take no part in the calls, but not only such ranks.
pub fn delays(
    flags: &[Late],
    collectives: &[&Collective],
) -> Result<BTreeMap<Rank, Latency>, Failure> {
    let mut members = vec![];
    for collective in collectives {
        members.extend(collective.groups.concat());
    }
    members.sort_unstable();
    let mut delays = BTreeMap::new();
    for flag in flags {
        let start = members.partition_point(|&member| member < flag.first);
        let end = members.partition_point(|&member| member <= flag.last);
        if start == end {
            return Err(names_no_member(flag, collectives, &members));
        }
        for &member in &members[start..end] {
            delays.insert(member, flag.delay);
        }
    }
    Ok(delays)
}

fn names_no_member(flag: &Late, collectives: &[&Collective], sorted_members: &[Rank]) -> Failure {
    let Late { first, last, .. } = flag;
    let subject = if first == last {
        format!("{first} takes")
    } else {
        format!("{first} to {last} take")
    };
    let names: Vec<_> = collectives.iter().map(|it| word(&it.name)).collect();
    let name = names.join(" or ");
    let lowest = sorted_members[0];
    let highest = sorted_members[sorted_members.len() - 1];
    Failure::usage(format!(
        "--late: {subject} no part in {name}, whose lowest rank is {lowest} and highest {highest}"
    ))
}

impl FromStr for Late {
    type Err = String;

    fn from_str(text: &str) -> Result<Late, String> {
        let (ranks, delay) = text.split_once('=').ok_or(EXPECTED_FORM)?;
        let (first, last) = ranks.split_once("..").unwrap_or((ranks, ranks));
        let first = parse_rank(first)?;
        let last = parse_rank(last)?;
        if first > last {
            return Err(format!(
                "the range runs backwards: write {}..{}",
                last.0, first.0
            ));
        }
        let delay = Latency::from_str(delay).map_err(|error| error.to_string())?;
        Ok(Late { first, last, delay })
    }
}

/// Reads `3`, or `r3` as kanga prints it.
fn parse_rank(text: &str) -> Result<Rank, String> {
    let text = text.trim();
    let digits = text.strip_prefix('r').unwrap_or(text);
    match digits.parse() {
        Ok(number) => Ok(Rank(number)),
        Err(_) => Err(format!("`{text}` is not a rank: {EXPECTED_FORM}")),
    }
}
