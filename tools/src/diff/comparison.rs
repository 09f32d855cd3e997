//! Matches the collectives of two schedules, and gathers all that differs.

use kanga_ir::{Collective, Proved, listing::Digest};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    bands::{self, ChangedRange, Context},
    properties::{self, Change},
    sides::Sides,
    summaries::{self, ChangedSummary},
};

/// How two schedules differ. It prints as a report for people.
pub struct Diff<'a> {
    pub(super) machine: Vec<Change>,
    pub(super) removed: Vec<&'a Collective>,
    pub(super) added: Vec<&'a Collective>,
    pub(super) changed: Vec<ChangedCollective<'a>>,
}

pub(super) struct ChangedCollective<'a> {
    /// The collective as the new schedule has it.
    pub collective: &'a Collective,
    pub properties: Vec<Change>,
    pub ranges: Vec<ChangedRange<'a>>,
    /// A comparison of digests has these in place of `ranges`.
    pub summaries: Vec<ChangedSummary<'a>>,
}

/// Takes the old schedule first.
pub fn compare([old, new]: [&Proved; 2]) -> Diff<'_> {
    let schedules = Sides::new(old, new);
    let machine = properties::compare_machines(Sides::new(old, new));
    let context = Context {
        topologies: schedules.map(|schedule| schedule.topology.as_ref()),
        machine_changed: !machine.is_empty(),
        ranks_may_disagree: old.disagreement().is_some() || new.disagreement().is_some(),
    };

    let matching = match_collectives(&old.collectives, &new.collectives);
    Diff::new(machine, matching, |pair| ChangedCollective {
        ranges: bands::compare(pair, &context),
        ..ChangedCollective::in_properties(pair)
    })
}

/// Takes the old digest first.
pub fn compare_digests([old, new]: [&Digest; 2]) -> Diff<'_> {
    let digests = Sides::new(old, new);
    let machine = properties::compare_machines(digests.map(Digest::outline));
    let matching = match_collectives(&old.outline().collectives, &new.outline().collectives);
    Diff::new(machine, matching, |pair| {
        let in_digests = digests.zip(pair);
        let of_bands = in_digests.map(|(digest, collective)| digest.summaries(&collective.name));
        ChangedCollective {
            summaries: summaries::compare(pair, of_bands),
            ..ChangedCollective::in_properties(pair)
        }
    })
}

impl<'a> Diff<'a> {
    fn new(
        machine: Vec<Change>,
        matching: Matching<'a>,
        compare_pair: impl Fn(Sides<&'a Collective>) -> ChangedCollective<'a>,
    ) -> Diff<'a> {
        let compared = matching.pairs.into_iter().map(compare_pair);
        Diff {
            machine,
            removed: matching.removed,
            added: matching.added,
            changed: compared.filter(|it| !it.is_empty()).collect(),
        }
    }

    /// Says whether the two schedules mean the same.
    pub fn is_empty(&self) -> bool {
        self.machine.is_empty()
            && self.removed.is_empty()
            && self.added.is_empty()
            && self.changed.is_empty()
    }

    /// Whether the machine has changed, while every call still runs the same steps.
    pub fn is_only_of_the_machine(&self) -> bool {
        !self.machine.is_empty() && self.has_the_same_steps()
    }

    pub fn has_the_same_steps(&self) -> bool {
        self.removed.is_empty()
            && self.added.is_empty()
            && self.changed.iter().all(ChangedCollective::runs_as_before)
    }
}

impl<'a> ChangedCollective<'a> {
    fn in_properties(pair: Sides<&'a Collective>) -> ChangedCollective<'a> {
        ChangedCollective {
            collective: pair.new,
            properties: properties::compare_collectives(pair),
            ranges: vec![],
            summaries: vec![],
        }
    }

    fn is_empty(&self) -> bool {
        self.properties.is_empty() && self.ranges.is_empty() && self.summaries.is_empty()
    }

    fn runs_as_before(&self) -> bool {
        let range_runs_as_before = |range: &ChangedRange| {
            let bands = range.bands.as_ref().map(|priced| priced.band);
            let headers = bands.map(|band| (band.protocol, band.chunks));
            range.first_difference.is_none() && headers.are_equal()
        };
        let summary_runs_as_before = |changed: &ChangedSummary| {
            let protocols = changed.bands.map(|(band, _)| band.protocol);
            changed.has_the_same_steps() && protocols.are_equal()
        };
        self.properties.is_empty()
            && self.ranges.iter().all(range_runs_as_before)
            && self.summaries.iter().all(summary_runs_as_before)
    }
}

#[derive(Default)]
struct Matching<'a> {
    pairs: Vec<Sides<&'a Collective>>,
    removed: Vec<&'a Collective>,
    added: Vec<&'a Collective>,
}

/// Matches by name. If that leaves just one on each side, and of one kind, it counts as renamed.
fn match_collectives<'a>(old: &'a [Collective], new: &'a [Collective]) -> Matching<'a> {
    let with_name = |collective: &'a Collective| (&collective.name, collective);
    let old_by_name: FxHashMap<_, _> = old.iter().map(with_name).collect();
    let new_names: FxHashSet<_> = new.iter().map(|collective| &collective.name).collect();

    let mut matching = Matching::default();
    for collective in new {
        match old_by_name.get(&collective.name) {
            Some(before) => matching.pairs.push(Sides::new(before, collective)),
            None => matching.added.push(collective),
        }
    }
    let is_removed = |collective: &&Collective| !new_names.contains(&collective.name);
    matching.removed = old.iter().filter(is_removed).collect();

    if let [removed] = matching.removed[..]
        && let [added] = matching.added[..]
        && removed.kind == added.kind
    {
        matching.pairs.push(Sides::new(removed, added));
        matching.removed.clear();
        matching.added.clear();
    }
    matching
}
