//! Works out who takes part in a collective: all ranks, those along some axes, or those listed.

use itertools::Itertools;
use kanga_grammar::Word;
use kanga_ir::{Rank, Topology};
use rustc_hash::FxHashMap;

use super::{
    connectivity::{Connectivity, Gap},
    names::repeated,
    report::{Checked, Report},
    settings::{Members, WrittenRanks},
    topology::Machine,
};
use crate::{Diagnostic, LayoutAxis, Span};

type Groups = Vec<Vec<Rank>>;

pub(super) struct Grouper<'a> {
    machine: &'a Machine,
    /// This is `None` if an error may hide one of the layout's names.
    layout: Option<&'a [LayoutAxis]>,
    connectivity: Option<Connectivity<'a>>,
    /// Many collectives run over the same axes, so those groups are checked only once.
    gaps_by_axes: FxHashMap<Vec<AxisId>, Option<Gap>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum AxisId {
    Topology(usize),
    Layout(usize),
}

impl AxisId {
    fn is_of_layout(self) -> bool {
        matches!(self, AxisId::Layout(_))
    }
}

impl<'a> Grouper<'a> {
    pub fn new(machine: &'a Machine, layout: Option<&'a [LayoutAxis]>) -> Grouper<'a> {
        Grouper {
            machine,
            layout,
            connectivity: machine.topology.as_ref().map(Connectivity::new),
            gaps_by_axes: FxHashMap::default(),
        }
    }

    /// Returns the groups of a collective, or `None` if an error leaves them unknown.
    ///
    /// Unless its arguments are complete, `members` may have holes and is only checked for errors.
    pub fn groups(
        &mut self,
        report: &mut Report,
        members: Option<&(Members, Span)>,
        collective: &Word,
        are_arguments_complete: bool,
    ) -> Option<Groups> {
        let topology = self.machine.topology.as_ref();
        let (groups, axes) = match members {
            None if !are_arguments_complete => return None,
            None => (vec![topology?.present()], Some(vec![])),
            Some((Members::Over(names), _)) => {
                let axes = self.look_up_axes(report, names)?;
                (groups_along(topology?, self.layout?, &axes), Some(axes))
            }
            Some((Members::Groups(lists), _)) => (listed_groups(report, topology?, lists)?, None),
        };
        if !are_arguments_complete {
            return None;
        }
        let span = members.map_or(collective.span, |&(_, span)| span);
        if groups.is_empty() {
            let error = Diagnostic::error(span, "all these ranks are absent");
            report.add(error.help("list at least one that is present"));
            return None;
        }
        let connectivity = self.connectivity.as_ref()?;
        let find_gap = || connectivity.find_gap(&groups);
        let gap = match axes {
            Some(axes) => *self.gaps_by_axes.entry(axes).or_insert_with(find_gap),
            None => find_gap(),
        };
        if let Some(gap) = gap {
            report.add(disconnected(topology?, collective, span, gap));
        }
        Some(groups)
    }

    /// Returns an upper bound on the members of all the groups, without building them.
    pub fn max_member_count(&self, members: Option<&(Members, Span)>) -> u64 {
        let rank_count = self.machine.topology.as_ref().map_or(0, Topology::ranks);
        let Some((Members::Groups(lists), _)) = members else {
            return rank_count.into();
        };
        let mut listed_count = 0;
        for written in lists.iter().flatten() {
            listed_count += u64::from(written.last.0 - written.first.0) + 1;
        }
        listed_count.min(rank_count.into())
    }

    /// Returns the axes that `over` names, sorted. There is at least one.
    fn look_up_axes(&self, report: &mut Report, names: &[Word]) -> Option<Vec<AxisId>> {
        let topology_axes = self.machine.axis_names.as_ref()?;
        let layout_axes = self
            .layout?
            .iter()
            .map(|axis| axis.name.as_str())
            .collect_vec();
        if names.is_empty() || !topology_axes.are_searchable() {
            return None;
        }
        let mut found = vec![];
        report.read_all(names, |_, name| {
            let axis = if let Some(index) = topology_axes.position(&name.text) {
                AxisId::Topology(index)
            } else if let Some(index) = layout_axes.iter().position(|axis| *axis == name.text) {
                AxisId::Layout(index)
            } else {
                return Err(topology_axes.unknown(&name.text, name.span, &layout_axes));
            };
            check_axis_fits(axis, name, &found)?;
            found.push((axis, name.span));
            Ok(())
        })?;
        Some(found.into_iter().map(|(axis, _)| axis).sorted().collect())
    }
}

/// Checks an axis of `over` against those that were named before it.
fn check_axis_fits(axis: AxisId, name: &Word, earlier_axes: &[(AxisId, Span)]) -> Checked<()> {
    for &(earlier, earlier_span) in earlier_axes {
        if earlier == axis {
            let message = format!("the axis `{}` is named twice", name.text);
            return Err(repeated(message, name.span, earlier_span).help("remove one of them"));
        }
        if earlier.is_of_layout() != axis.is_of_layout() {
            let label = match earlier {
                AxisId::Topology(_) => "this is an axis of the topology",
                AxisId::Layout(_) => "this is an axis of the layout",
            };
            let message = "`over` mixes axes of the topology and of the layout";
            return Err(Diagnostic::error(name.span, message)
                .label(earlier_span, label)
                .note("the topology and the layout each number the ranks in their own way")
                .help("take all axes from one of them, or list the `groups`"));
        }
    }
    Ok(())
}

/// Returns the groups whose members differ only on `axes`, ordered by the other coordinates.
fn groups_along(topology: &Topology, layout: &[LayoutAxis], axes: &[AxisId]) -> Groups {
    let is_layout = axes[0].is_of_layout();
    let all_axes = if is_layout {
        let sizes = layout.iter().map(|axis| axis.size);
        (0..).map(AxisId::Layout).zip(sizes).collect_vec()
    } else {
        let sizes = topology.layers().iter().map(|layer| layer.axis.size);
        (0..).map(AxisId::Topology).zip(sizes).collect_vec()
    };

    // A group's number is a mixed-radix number whose digits are the coordinates on the other axes.
    // The table is extended by one axis at a time, which needs no division for each rank.
    let mut group_numbers = vec![0];
    let mut group_count = 1;
    for (axis, size) in all_axes {
        let stride = if axes.contains(&axis) { 0 } else { group_count };
        let inner_numbers = std::mem::take(&mut group_numbers);
        for coordinate in 0..size {
            group_numbers.extend(
                inner_numbers
                    .iter()
                    .map(|number| number + coordinate * stride),
            );
        }
        group_count = group_count.max(stride * size);
    }

    let mut groups = vec![vec![]; group_count as usize];
    for (present_index, rank) in topology.present().into_iter().enumerate() {
        // A layout counts only the ranks that are present.
        let index = if is_layout {
            present_index
        } else {
            rank.0 as usize
        };
        groups[group_numbers[index] as usize].push(rank);
    }
    groups.retain(|group| !group.is_empty());
    groups
}

/// Absent ranks are left out, and so is a group that has no others.
fn listed_groups(
    report: &mut Report,
    topology: &Topology,
    lists: &[Vec<WrittenRanks>],
) -> Option<Groups> {
    let mut spans_by_rank = FxHashMap::default();
    let mut groups = report.read_all(lists, |report, list| {
        let mut members = vec![];
        report.read_each(list, |_, written| {
            add_members(&mut members, written, topology, &mut spans_by_rank)
        });
        Ok(members)
    })?;
    groups.retain(|group| !group.is_empty());
    Some(groups)
}

fn add_members(
    members: &mut Vec<Rank>,
    written: &WrittenRanks,
    topology: &Topology,
    spans_by_rank: &mut FxHashMap<u32, Span>,
) -> Checked<()> {
    let &WrittenRanks { first, last, span } = written;
    let highest = topology.ranks() - 1;
    if last.0 > highest {
        let message = format!("there is no rank {}: the ranks are 0 to {highest}", last.0);
        return Err(Diagnostic::error(span, message));
    }
    for rank in first.0..=last.0 {
        if let Some(earlier) = spans_by_rank.insert(rank, span) {
            let error = repeated(format!("rank {rank} is listed twice"), span, earlier);
            return Err(error.help("groups cannot overlap, so list each rank only once"));
        }
        if !topology.is_absent(Rank(rank)) {
            members.push(Rank(rank));
        }
    }
    Ok(())
}

fn disconnected(topology: &Topology, collective: &Word, span: Span, gap: Gap) -> Diagnostic {
    let message = format!(
        "a group of `{}` is disconnected: rank {} cannot reach rank {}",
        collective.text, gap.from.0, gap.to.0
    );
    let note = "data is relayed by members of its own group, \
                and by other chips only between `routed` links";
    for rank in [gap.from, gap.to] {
        if let Some(layer) = topology.layer_with_dead_port(rank) {
            let axis = &layer.axis.name;
            let cause = format!("the port of rank {} on `{axis}` is down", rank.0);
            let help = "mark the ranks that are cut off `absent`, or, if their data takes a \
                        detour, write `slow` in place of `down`";
            return Diagnostic::error(span, message)
                .note(cause)
                .note(note)
                .help(help);
        }
    }
    let help = "add a link, set `routed = true` on the axes between them, or change the group";
    Diagnostic::error(span, message).note(note).help(help)
}
