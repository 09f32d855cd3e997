//! The properties of a collective.

use kanga_ir::{Collective, Counts};
use kanga_support::{figures::counted, text::word};

use super::list::{Change, Properties, changes};
use crate::diff::{excerpt::excerpt, sides::Sides};

pub fn compare_collectives(collectives: Sides<&Collective>) -> Vec<Change> {
    changes(collectives.map_with_opposite(|ours, theirs| properties(ours, theirs)))
}

fn properties(collective: &Collective, opposite: &Collective) -> Properties {
    // Every field is named, so that a new one cannot be forgotten here.
    let Collective {
        name,
        kind,
        dtype,
        op,
        order,
        accumulate,
        ranks_may_differ,
        root,
        pairs,
        counts,
        sizes,
        groups,
        bands: _,
    } = collective;

    let mut properties = Properties::default();
    properties.add("name", word(name));
    properties.add("kind", kind);
    properties.add("dtype", dtype);
    if kind.reduces() {
        properties.add("op", op);
        properties.add("order", order);
        properties.add("accumulate", accumulate);
        properties.add("ranks_may_differ", ranks_may_differ);
    }
    if kind.has_root() {
        properties.add("root", root);
    }
    match sizes {
        Some(sizes) => properties.add("size", sizes),
        None => properties.add("size", "every size"),
    }
    properties.add("groups", groups.len());

    // There can be thousands of groups, so only the first that differs is shown.
    let mut group_pairs = groups.iter().zip(&opposite.groups);
    if let Some(index) = group_pairs.position(|(ours, theirs)| ours != theirs) {
        let members = excerpt(&groups[index], &opposite.groups[index], ", ");
        let count = counted(groups[index].len() as u64, "rank");
        properties.add(format!("group {index}"), format!("{members} ({count})"));
    }
    for (sender, receiver) in pairs {
        properties.add(format!("sender to {receiver}"), sender);
    }
    for (sender, row) in counts.iter().flat_map(Counts::rows).enumerate() {
        let other_rows = opposite.counts.as_ref().map_or(&[][..], Counts::rows);
        let other_row = other_rows.get(sender).map_or(&[][..], Vec::as_slice);
        properties.add(
            format!("counts from {sender}"),
            excerpt(row, other_row, ", "),
        );
    }
    properties
}
