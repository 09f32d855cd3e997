//! Reads one layer of settings: the file's `policy`, a collective's arguments, or the command line.

use std::{collections::BTreeMap, sync::LazyLock};

use kanga_grammar::{Argument, Block, Value, Word, same_word};
use kanga_ir::{Accumulate, Counts, DType, Op, Order, Protocol, Rank, Sizes};
use strum::VariantArray;

use super::{
    arguments::{self, Arguments, NamedValue},
    items,
    report::{Checked, Report},
    values,
    words::Vocabulary,
};
use crate::{Algorithm, Diagnostic, Level, Limit, Policy, Rdh, Select, Span};

/// These keys describe one collective, so a `policy` cannot hold them.
const ARGUMENT_KEYS: [&str; 14] = [
    "dtype",
    "op",
    "size",
    "over",
    "groups",
    "root",
    "pairs",
    "algorithm",
    "channels",
    "slices",
    "order",
    "accumulate",
    "calls",
    "counts",
];

static POLICY_KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let mut keys = vec!["select", "enable", "disable", "rdh", "protocol"];
    keys.extend(Limit::VARIANTS.iter().map(<&str>::from));
    keys
});

pub(super) static ALL_KEYS: LazyLock<Vec<&str>> =
    LazyLock::new(|| [&ARGUMENT_KEYS[..], &POLICY_KEYS].concat());

/// A field is `None` if this layer leaves it to the layers below.
#[derive(Default)]
pub(super) struct Settings {
    /// This also lists the keys whose values were wrong.
    pub written_keys: Vec<(&'static str, Span)>,
    pub dtype: Option<DType>,
    pub op: Option<Op>,
    pub order: Option<Order>,
    pub accumulate: Option<Accumulate>,
    pub sizes: Option<Sizes>,
    pub members: Option<(Members, Span)>,
    pub root: Option<Position>,
    pub pairs: Option<Vec<[Position; 2]>>,
    pub counts: Option<(Counts, Span)>,
    pub calls: Option<u32>,
    pub algorithm: Option<(Algorithm, Span)>,
    channels: Option<usize>,
    slices: Option<usize>,
    select: Option<Select>,
    rdh: Option<Rdh>,
    protocol: Option<Protocol>,
    /// An algorithm without a level sorts first, so `intra.tree` is applied later and beats `tree`.
    is_enabled: BTreeMap<(Algorithm, Option<Level>), (bool, Span)>,
    limits: BTreeMap<Limit, u64>,
}

/// The value of `over` or of `groups`.
pub(super) enum Members {
    Over(Vec<Word>),
    Groups(Vec<Vec<WrittenRanks>>),
}

/// One rank or a range of ranks, in the list of a group.
pub(super) struct WrittenRanks {
    pub first: Rank,
    pub last: Rank,
    pub span: Span,
}

/// A member's position in its group, which MPI calls its group rank.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub number: u64,
    pub span: Span,
}

impl Settings {
    pub fn of_collective(report: &mut Report, arguments: &[Argument]) -> Settings {
        let arguments = Arguments::new(report, arguments, 0, &ALL_KEYS);
        Settings::of_entries(report, arguments.named)
    }

    pub fn of_policy(report: &mut Report, block: &Block) -> Settings {
        let mut entries = vec![];
        report.read_each(&block.items, |_, item| {
            let entry = items::assignment(item, "a setting such as `select = cost`")?;
            let name = &entry.name;
            if let Some(key) = ARGUMENT_KEYS.iter().find(|key| same_word(key, &name.text)) {
                let message = format!("`{key}` is an argument of a collective, not a policy");
                let help = format!("move it: `collective NAME = KIND({key} = ...)`");
                return Err(Diagnostic::error(name.span, message).help(help));
            }
            arguments::add_named(&mut entries, "policy key", name, &entry.value, &POLICY_KEYS)
        });
        Settings::of_entries(report, entries)
    }

    fn of_entries(report: &mut Report, entries: Vec<NamedValue>) -> Settings {
        let mut settings = Settings::default();
        for entry in entries {
            settings.set(report, entry);
        }
        settings
    }

    /// The entry's key must be one of [`ALL_KEYS`].
    pub fn set(&mut self, report: &mut Report, entry: NamedValue) {
        if let Err(error) = self.try_set(report, entry) {
            report.add(error);
        }
        self.written_keys.push((entry.key, entry.key_span));
    }

    /// Returns where this layer sets `key`, if it does.
    pub fn span_of(&self, key: &str) -> Option<Span> {
        let mut written = self.written_keys.iter();
        written.find(|(it, _)| *it == key).map(|&(_, span)| span)
    }

    /// Returns `policy` with this layer laid over it.
    pub fn apply_to(&self, mut policy: Policy) -> Policy {
        for (&(algorithm, only_level), &(is_enabled, _)) in &self.is_enabled {
            for &level in Level::VARIANTS {
                if only_level.is_none() || only_level == Some(level) {
                    policy.switches.insert((algorithm, level), is_enabled);
                }
            }
        }
        if let Some((algorithm, _)) = self.algorithm {
            policy.algorithm = Some(algorithm);
        }
        policy.limits.extend(&self.limits);
        policy.select = self.select.unwrap_or(policy.select);
        policy.rdh = self.rdh.unwrap_or(policy.rdh);
        policy.channels = self.channels.or(policy.channels);
        policy.protocol = self.protocol.or(policy.protocol);
        policy.slices = self.slices.or(policy.slices);
        policy
    }

    fn try_set(&mut self, report: &mut Report, entry: NamedValue) -> Checked<()> {
        let NamedValue { key, value, .. } = entry;
        match key {
            "dtype" => self.dtype = Some(values::one_of(value)?),
            "op" => self.op = Some(values::one_of(value)?),
            "order" => self.order = Some(values::one_of(value)?),
            "accumulate" => self.accumulate = Some(values::one_of(value)?),
            "select" => self.select = Some(values::one_of(value)?),
            "rdh" => self.rdh = Some(values::one_of(value)?),
            "protocol" => self.protocol = Some(values::one_of(value)?),
            "size" => self.sizes = Some(values::sizes(value)?),
            "channels" => self.channels = Some(read_count(entry, Policy::MAX_CHANNELS)?),
            "slices" => self.slices = Some(read_count(entry, Policy::MAX_SLICES)?),
            "calls" => self.calls = Some(values::count(value, "`calls`", u32::MAX)?),
            "counts" => self.counts = Some((read_counts(value)?, entry.key_span)),
            "root" => self.root = Some(read_position(value)?),
            "pairs" => {
                let pairs = values::list(value, WANTED_PAIRS)?;
                self.pairs = Some(report.read_each(pairs, |_, pair| read_pair(pair)));
            }
            "algorithm" => {
                let name = values::word(value, "the name of an algorithm")?;
                self.algorithm = Some((Algorithm::look_up(name, value.span)?, value.span));
            }
            "over" => {
                let axes = self.member_entries(entry, "groups")?;
                let axes = report.read_each(axes, |_, axis| read_axis_name(axis));
                self.members = Some((Members::Over(axes), value.span));
            }
            "groups" => {
                let groups = self.member_entries(entry, "over")?;
                // A flat list of ranks is one mistake, however long it is.
                for group in groups {
                    values::list(group, WANTED_GROUP)?;
                }
                let groups = report.read_each(groups, read_group);
                self.members = Some((Members::Groups(groups), value.span));
            }
            "enable" | "disable" => {
                let names = values::one_or_more(value);
                report.read_each(names, |_, name| self.set_enabled(name, key == "enable"));
            }
            _ => {
                let limit = key.parse().expect("the other keys are limits");
                let amount = match limit {
                    Limit::MeshMaxNodes => values::whole_number(value)?,
                    _ => values::bytes(value)?.0,
                };
                self.limits.insert(limit, amount);
            }
        }
        Ok(())
    }

    /// Returns the list that `over` or `groups` gives. `rival_key` is the other of the two.
    fn member_entries<'a>(&self, entry: NamedValue<'a>, rival_key: &str) -> Checked<&'a [Value]> {
        if let Some(rival) = self.span_of(rival_key) {
            let message = "`over` and `groups` both say who takes part";
            let error = Diagnostic::error(entry.key_span, message);
            return Err(error
                .label(rival, "the other is here")
                .help("keep one of them"));
        }
        let entries = values::one_or_more(entry.value);
        if entries.is_empty() {
            let error = Diagnostic::error(entry.value.span, format!("`{}` is empty", entry.key));
            return Err(error.help("leave it out to make one group of all ranks"));
        }
        Ok(entries)
    }

    /// `value` names an algorithm, as in `tree`, or one level of it, as in `intra.tree`.
    fn set_enabled(&mut self, value: &Value, is_enabled: bool) -> Checked<()> {
        let text = values::word(value, "the name of an algorithm")?;
        let (level, name) = match text.split_once('.') {
            Some((level, name)) => (Some(Level::look_up(level, value.span)?), name),
            None => (None, text),
        };
        let algorithm = Algorithm::look_up(name, value.span)?;
        let previous = self
            .is_enabled
            .insert((algorithm, level), (is_enabled, value.span));
        if let Some((was_enabled, other)) = previous
            && was_enabled != is_enabled
        {
            let message = format!("`{text}` is both enabled and disabled");
            let error = Diagnostic::error(value.span, message).label(other, "the other is here");
            return Err(error.help("take it out of one list"));
        }
        Ok(())
    }
}

const WANTED_GROUP: &str = "a group in its own brackets, as in `[[0, 2], [1, 3]]`";
const WANTED_COUNTS: &str = "a row of amounts for each sender, as in `[[0, 3], [1, 0]]`";
const WANTED_PAIRS: &str = "pairs of a sender and a receiver, as in `[[0, 1], [1, 0]]`";

fn read_count(entry: NamedValue, max: usize) -> Checked<usize> {
    let count = values::count(entry.value, &format!("`{}`", entry.key), max as u32)?;
    Ok(count as usize)
}

fn read_counts(value: &Value) -> Checked<Counts> {
    let mut counts = Counts::default();
    for row in values::list(value, WANTED_COUNTS)? {
        let amounts = values::list(row, WANTED_COUNTS)?.iter().map(values::ratio);
        counts.push_row(amounts.collect::<Checked<_>>()?);
    }
    Ok(counts)
}

fn read_axis_name(value: &Value) -> Checked<Word> {
    Ok(Word {
        text: values::word(value, "the name of an axis")?.into(),
        span: value.span,
    })
}

fn read_group(report: &mut Report, group: &Value) -> Checked<Vec<WrittenRanks>> {
    let members = values::list(group, WANTED_GROUP)?;
    if members.is_empty() {
        let error = Diagnostic::error(group.span, "this group is empty");
        return Err(error.help("list its ranks, or remove it"));
    }
    Ok(report.read_each(members, |_, member| {
        let (first, last) = values::ranks(member)?.into_inner();
        Ok(WrittenRanks {
            first,
            last,
            span: member.span,
        })
    }))
}

fn read_position(value: &Value) -> Checked<Position> {
    Ok(Position {
        number: values::whole_number(value)?,
        span: value.span,
    })
}

fn read_pair(value: &Value) -> Checked<[Position; 2]> {
    let [sender, receiver] = values::list(value, WANTED_PAIRS)? else {
        let error = Diagnostic::error(value.span, "a pair has two positions");
        return Err(error.help("write `[SENDER, RECEIVER]`"));
    };
    Ok([read_position(sender)?, read_position(receiver)?])
}
