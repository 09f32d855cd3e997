//! Checks that each flag which names a part of the file names one that the file has.

use itertools::Itertools;
use kanga_grammar::{Word, same_word};

use super::{
    axis,
    flags::{Flag, Flags},
    layout, preset,
    report::{Checked, Report},
    settings::ALL_KEYS,
    words,
};
use crate::{Diagnostic, nearest};

/// The names that a file declares.
pub(super) struct Targets<'a> {
    pub topology_axes: Vec<&'a str>,
    pub layout_axes: Vec<&'a str>,
    pub collectives: Vec<&'a str>,
}

impl Targets<'_> {
    /// Returns `None` if a flag names nothing.
    pub fn check(&self, report: &mut Report, flags: &Flags) -> Option<()> {
        report.read_all(&flags.specific, |_, flag| match &flag.subject {
            Some(subject) => self.check_subject(subject, flag),
            None => self.check_lone_key(&flag.key),
        })?;
        Some(())
    }

    fn check_subject(&self, subject: &Word, flag: &Flag) -> Checked<()> {
        let name = subject.text.as_str();
        let mut keys = vec![];
        if self.topology_axes.contains(&name) {
            keys.extend(axis::SETTABLE_KEYS.iter());
        }
        if self.layout_axes.contains(&name) {
            keys.push("size");
        }
        if self.collectives.contains(&name) {
            keys.extend(ALL_KEYS.iter());
        }
        if keys.is_empty() {
            let known = [
                &self.topology_axes[..],
                &self.layout_axes,
                &self.collectives,
            ]
            .concat();
            return Err(words::unknown(
                "axis or collective",
                name,
                subject.span,
                &known,
            ));
        }
        match flag.as_one_of(&keys) {
            Some(_) => Ok(()),
            None => Err(words::unknown(
                "setting",
                &flag.key.text,
                flag.key.span,
                &keys,
            )),
        }
    }

    fn check_lone_key(&self, key: &Word) -> Checked<()> {
        let text = key.text.as_str();
        let is_one_of = |keys: &[&str]| keys.iter().any(|key| same_word(key, text));
        if is_one_of(&preset::KEYS)
            || is_one_of(&[layout::ORDER_KEY])
            || self.layout_axes.contains(&text)
        {
            return Ok(());
        }
        let error = Diagnostic::error(key.span, format!("unknown setting `{text}`"));
        if self.topology_axes.contains(&text) {
            return Err(error.help(format!("to resize that axis, set `{text}.size`")));
        }
        if is_one_of(&axis::SETTABLE_KEYS) && !self.topology_axes.is_empty() {
            let keys = self
                .topology_axes
                .iter()
                .map(|axis| format!("{axis}.{text}"));
            let keys = words::choices(&keys.collect_vec());
            return Err(error.help(format!("name the axis too: {keys}")));
        }
        let known = [
            &self.layout_axes[..],
            &preset::KEYS,
            &[layout::ORDER_KEY],
            &ALL_KEYS,
        ]
        .concat();
        let error = words::unknown("setting", text, key.span, &known);
        if nearest(text, &known).is_some() {
            return Err(error);
        }
        Err(error.note(
            "a key may also have the form `AXIS.KEY` or `COLLECTIVE.KEY`, as in `host.bandwidth`",
        ))
    }
}
