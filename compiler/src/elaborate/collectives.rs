//! Reads each `collective NAME = KIND(...)` as it is written, before it meets the machine.

use itertools::Itertools;
use kanga_grammar::{Definition, Shape, Word};
use kanga_ir::Kind;
use strum::VariantArray;

use super::{
    flags::{self, Flag, Flags},
    names::Namespace,
    report::{Checked, Report},
    settings::Settings,
    values,
    words::{self, Vocabulary},
};
use crate::{Diagnostic, Span};

pub(super) struct WrittenCollective<'a> {
    pub name: &'a Word,
    pub kind: Kind,
    pub settings: Settings,
    /// If any flag names this collective, these take the place of the command line's settings.
    pub flags: Option<Settings>,
    /// This is false if an argument was not understood.
    pub is_complete: bool,
}

/// Reads all collectives, or `only` the one with that name. Those of an unknown kind are left out.
pub(super) fn read<'a>(
    report: &mut Report,
    definitions: &'a [Definition],
    only: Option<&str>,
    flags: &Flags,
) -> Vec<WrittenCollective<'a>> {
    let mut namespace = Namespace::default();
    report.read_each(definitions, |_, definition| {
        namespace.declare("collective", &definition.name)
    });

    let mut selected = definitions.iter().collect_vec();
    if let Some(name) = only {
        selected.retain(|definition| definition.name.text == name);
        if selected.is_empty() {
            report_unknown_name(report, name, definitions);
            return vec![];
        }
        // A flag for one of the others has no effect, but a mistake in it is still reported.
        for other in definitions.iter().filter(|it| it.name.text != name) {
            for setting in flags.about(&other.name.text).filter_map(Flag::as_setting) {
                Settings::default().set(report, setting);
            }
        }
    }
    let collectives = report.read_each(selected.iter().copied(), |report, definition| {
        read_one(report, definition, flags)
    });
    // A collective of an unknown kind might have taken any flag.
    if collectives.len() == selected.len() {
        check_flags_are_taken(report, &flags.settings, &collectives);
    }
    collectives
}

fn read_one<'a>(
    report: &mut Report,
    definition: &'a Definition,
    flags: &Flags,
) -> Checked<WrittenCollective<'a>> {
    let value = &definition.value;
    if definition.body.is_some() {
        let error = Diagnostic::error(value.span, "a collective takes no braces");
        return Err(error.help("put its arguments in parentheses: `all_reduce(dtype = bf16)`"));
    }
    let start = report.checkpoint();
    let (kind, settings) = if let Shape::Call(call) = &value.shape {
        // The arguments come first, so that their errors are found even if the kind is unknown.
        let settings = Settings::of_collective(report, &call.arguments);
        (Kind::look_up(&call.name.text, call.name.span)?, settings)
    } else {
        (values::one_of(value)?, Settings::default())
    };
    let own_flags = flags
        .about(&definition.name.text)
        .filter_map(Flag::as_setting)
        .collect_vec();
    let flag_keys = own_flags.iter().map(|flag| (flag.key, flag.key_span));
    for (key, span) in settings.written_keys.iter().copied().chain(flag_keys) {
        if !takes(kind, key) {
            report.add(useless_key(format!("`{kind}` takes no `{key}`"), key, span));
        }
    }
    let flags = match own_flags[..] {
        [] => None,
        _ => Some(flags.settings_with(report, &own_flags)),
    };
    Ok(WrittenCollective {
        name: &definition.name,
        kind,
        settings,
        flags,
        is_complete: report.is_clean_since(start),
    })
}

/// Whether a collective of this kind has any use for a key.
fn takes(kind: Kind, key: &str) -> bool {
    match key {
        "op" | "accumulate" => kind.reduces(),
        "root" => kind.has_root(),
        "pairs" => kind == Kind::Permute,
        "counts" => kind == Kind::AllToAllV,
        _ => true,
    }
}

fn check_flags_are_taken(report: &mut Report, flags: &Settings, collectives: &[WrittenCollective]) {
    for &(key, span) in &flags.written_keys {
        let is_general = Kind::VARIANTS.iter().all(|&kind| takes(kind, key));
        let is_taken = collectives
            .iter()
            .any(|collective| takes(collective.kind, key));
        if !is_general && !is_taken {
            report.add(useless_key(
                format!("no collective here takes `{key}`"),
                key,
                span,
            ));
        }
    }
}

fn useless_key(message: String, key: &str, span: Span) -> Diagnostic {
    let kinds = Kind::VARIANTS.iter().filter(|&&kind| takes(kind, key));
    let kinds = words::choices(&kinds.map(Kind::to_string).collect_vec());
    Diagnostic::error(span, message).help(format!("remove it, since it is only for {kinds}"))
}

fn report_unknown_name(report: &mut Report, name: &str, definitions: &[Definition]) {
    let span = flags::add_text(report, "--collective ", name);
    let names = definitions
        .iter()
        .map(|definition| &definition.name.text)
        .collect_vec();
    let mut error = words::unknown("collective", name, span, &names);
    if let Some(first) = definitions.first() {
        error = error.label(first.name.span, "this file has other names");
    }
    report.add(error);
}
