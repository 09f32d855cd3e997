//! Turns a source into a machine and the collectives that are asked of it.
//!
//! [`elaborate`] reads the sections of a file in the order in which they depend on each other:
//! the topology, the layout, the policy, and then the collectives. Each step adds its errors to a
//! `Report` and carries on, so that the user sees all errors at once. Whatever depends on a broken
//! part is skipped, so that one mistake gives one message.
//!
//! | Modules | What they read |
//! |---|---|
//! | `files`, `sections` | The bytes of a file, and its outermost items |
//! | `topology`, `scopes`, `preset`, `axis`, `terms`, `graph`, `faults` | The machine |
//! | `layout`, `replicas`, `collectives`, `requests`, `groups`, `connectivity` | The job |
//! | `settings`, `flags`, `flag_targets`, `syntax_edits` | Arguments and policy keys, from the file and the command line |
//! | `items`, `arguments`, `values`, `words`, `names` | The small parts that all of these share |

mod arguments;
mod axis;
mod collectives;
mod connectivity;
mod faults;
mod files;
mod flag_targets;
mod flags;
mod graph;
mod groups;
mod items;
mod layout;
mod names;
mod preset;
mod replicas;
mod report;
mod requests;
mod scopes;
mod sections;
mod settings;
mod syntax_edits;
mod terms;
mod topology;
mod values;
mod words;

pub use kanga_grammar::same_word;
use kanga_ir::{Rank, Topology};
use kanga_support::ErrorKind;

use self::{
    connectivity::Connectivity, files::Files, flag_targets::Targets, flags::Flags, groups::Grouper,
    report::Report, sections::Sections, settings::Settings, topology::Machine,
};
use crate::{Diagnostic, Diagnostics, Overrides, Policy, Program, Source, presets::Preset};

/// Reads a source and the files that it uses, and checks all that can be checked before an
/// algorithm is chosen.
pub fn elaborate(source: Source, overrides: &Overrides) -> Result<Program, Diagnostics> {
    let mut report = Report::default();
    let flags = Flags::read(&mut report, &overrides.settings);
    check_usage(&mut report)?;
    let file = report.sources.count();
    if let Some(program) = read(&mut report, source, overrides.collective.as_deref(), &flags)
        && !report.has_errors()
    {
        return Ok(Program {
            sources: report.sources,
            file,
            ..program
        });
    }
    // A flag that names a part of the file shows to be malformed only once the file is read.
    let errors = report.into_diagnostics();
    if errors
        .iter()
        .all(|error| flags.is_in_a_specific_flag(error.span()))
    {
        return Err(errors.of_kind(ErrorKind::InvalidArgument));
    }
    Err(errors)
}

/// Returns the policy that the command line's settings give alone, for a request with no source.
/// It passes over those that name a part of a file, which [`elaborate`] checks.
pub fn policy_of(overrides: &Overrides) -> Result<Policy, Diagnostics> {
    let mut report = Report::default();
    let flags = Flags::read(&mut report, &overrides.settings);
    check_usage(&mut report)?;
    Ok(flags.settings.apply_to(Policy::default()))
}

/// Whether a setting with this key means the same in every file, and does not name a part of one.
pub fn is_general_key(key: &str) -> bool {
    settings::ALL_KEYS
        .iter()
        .any(|known| same_word(known, key.trim()))
}

/// Returns the names of the axes of a source's layout. Their sizes need not fit the machine.
pub fn layout_axis_names(source: Source) -> Result<Vec<String>, Diagnostics> {
    let mut report = Report::default();
    match Files::default().open(&mut report, source) {
        Some(sections) if !report.has_errors() => {
            let names = sections.layout.iter().flat_map(layout::names);
            Ok(names.map(String::from).collect())
        }
        _ => Err(report.into_diagnostics()),
    }
}

/// Returns two members of a group of which the first cannot reach the second, even by relays.
/// The groups of a [`crate::Request`] must have no such pair.
pub fn disconnected_pair(topology: &Topology, groups: &[Vec<Rank>]) -> Option<(Rank, Rank)> {
    let gap = Connectivity::new(topology).find_gap(groups)?;
    Some((gap.from, gap.to))
}

impl Preset {
    /// Returns one such machine or pod, with its network ports.
    pub fn topology(self) -> Topology {
        let program = elaborate(self.source(), &Overrides::default());
        program.expect("every preset is tested").topology
    }
}

/// A malformed setting is the caller's mistake, so its errors have another kind than the source's.
fn check_usage(report: &mut Report) -> Result<(), Diagnostics> {
    if report.has_errors() {
        let errors = std::mem::take(report).into_diagnostics();
        return Err(errors.of_kind(ErrorKind::InvalidArgument));
    }
    Ok(())
}

/// The program that this returns has no texts yet.
fn read(
    report: &mut Report,
    source: Source,
    only_collective: Option<&str>,
    flags: &Flags,
) -> Option<Program> {
    let mut files = Files::default();
    let mut sections = files.open(report, source)?;
    let mut machine = match sections.topology.take() {
        Some(block) => topology::read(report, &mut files, block, flags),
        None => Machine::default(),
    };
    check_flag_targets(report, flags, &sections, &machine)?;
    let mut layout = match &sections.layout {
        Some(block) => layout::read(report, block, flags, &mut machine),
        None => Some(vec![]),
    };
    if !sections.is_complete {
        // The item that was not understood may have been meant as the layout.
        layout = None;
    }
    let policy = match &sections.policy {
        Some(block) => Settings::of_policy(report, block),
        None => Settings::default(),
    };
    let collectives = collectives::read(report, &sections.collectives, only_collective, flags);
    let grouper = Grouper::new(&machine, layout.as_deref());
    let requests = requests::build(report, &collectives, &policy, &flags.settings, grouper);
    Some(Program {
        layout: layout?,
        ..Program::new(machine.topology?, requests)
    })
}

/// It checks nothing if an error in the file may hide a name.
fn check_flag_targets(
    report: &mut Report,
    flags: &Flags,
    sections: &Sections,
    machine: &Machine,
) -> Option<()> {
    let (Some(axis_names), true) = (&machine.axis_names, sections.is_complete) else {
        return Some(());
    };
    if let Some(flag) = flags.find(layout::ORDER_KEY)
        && sections.layout.is_none()
    {
        let error = Diagnostic::error(flag.key.span, "this file has no layout to put in order");
        report.add(error.help("add one, such as `layout { tp = 8  dp = auto }`"));
    }
    let collectives = sections.collectives.iter();
    let targets = Targets {
        topology_axes: axis_names
            .0
            .iter()
            .map(|(_, name)| name.text.as_str())
            .collect(),
        layout_axes: sections.layout.iter().flat_map(layout::names).collect(),
        collectives: collectives.map(|it| it.name.text.as_str()).collect(),
    };
    targets.check(report, flags)
}
