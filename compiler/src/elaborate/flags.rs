//! Reads the settings from the command line. Each becomes a text of one line, such as
//! `--set root=3`, so that errors can point into it as they do into a file.
//!
//! A key of a collective or a policy means the same in every file. Any other key names a part of
//! the file, as `host.bandwidth` and `tp` do, and is picked up by whatever reads that part.

use kanga_grammar::{Value, Word, same_word};

use super::{
    arguments::NamedValue,
    report::{PARSER_LIMITS, Report},
    settings::{ALL_KEYS, Settings},
};
use crate::Span;

const KEYS_WITH_OWN_FLAG: [&str; 3] = ["size", "algorithm", "select"];

/// Of two values for one key the later holds, but `enable` and `disable` add up.
#[derive(Default)]
pub(super) struct Flags {
    /// These apply to every collective that takes them.
    pub settings: Settings,
    /// These are the flags that `settings` were read from.
    general: Vec<Flag>,
    /// These name a part of the file.
    pub specific: Vec<Flag>,
}

/// One `KEY=VALUE` or `SUBJECT.KEY=VALUE`.
pub(super) struct Flag {
    pub subject: Option<Word>,
    pub key: Word,
    pub value: Value,
}

impl Flags {
    pub fn read(report: &mut Report, settings: &[(String, String)]) -> Flags {
        let mut flags = Flags::default();
        for (key, value) in settings {
            let Some(flag) = Flag::read(report, key, value) else {
                continue;
            };
            match flag.as_setting() {
                Some(setting) if flag.subject.is_none() => {
                    flags.settings.set(report, setting);
                    flags.general.push(flag);
                }
                _ => flags.specific.push(flag),
            }
        }
        flags
    }

    /// Returns the flags of the form `subject.KEY=VALUE`.
    pub fn about<'a>(&'a self, subject: &'a str) -> impl Iterator<Item = &'a Flag> {
        let is_about =
            move |flag: &&Flag| flag.subject.as_ref().is_some_and(|it| it.text == subject);
        self.specific.iter().filter(is_about)
    }

    /// Returns the last flag that has this word of the language as its key, and no subject.
    pub fn find(&self, key: &str) -> Option<&Flag> {
        let is_wanted = |flag: &&Flag| flag.subject.is_none() && same_word(&flag.key.text, key);
        self.specific.iter().rfind(is_wanted)
    }

    /// Returns the general settings with `own` laid over them.
    pub fn settings_with(&self, report: &mut Report, own: &[NamedValue]) -> Settings {
        let mut settings = Settings::default();
        let general = self.general.iter().filter_map(Flag::as_setting);
        for setting in general.chain(own.iter().copied()) {
            settings.set(report, setting);
        }
        settings
    }

    /// Whether the span lies in a flag that names a part of the file.
    pub fn is_in_a_specific_flag(&self, span: Span) -> bool {
        self.specific
            .iter()
            .any(|flag| flag.key.span.file == span.file)
    }
}

impl Flag {
    fn read(report: &mut Report, key: &str, value: &str) -> Option<Flag> {
        let prefix = if KEYS_WITH_OWN_FLAG.contains(&key) {
            format!("--{key} ")
        } else {
            format!("--set {key}=")
        };
        let file = add_text(report, &prefix, value).file;
        let key_start = prefix.len() - 1 - key.len();
        let word = |text: &str, offset: usize| Word {
            text: text.trim().into(),
            span: Span::new(file, key_start + offset..key_start + offset + text.len()),
        };
        let (subject, key) = match key.split_once('.') {
            Some((subject, key)) => (Some(word(subject, 0)), word(key, subject.len() + 1)),
            None => (None, word(key, 0)),
        };

        // With spaces in place of the prefix, the value's spans fit the text that is shown.
        let padded = " ".repeat(prefix.len()) + value;
        let parsed = kanga_grammar::parse_value(&padded, file, PARSER_LIMITS);
        Some(Flag {
            subject,
            key,
            value: report.ok_or_add_syntax(parsed)?,
        })
    }

    /// Returns it as an argument, if its key is one of `keys`.
    pub fn as_one_of(&self, keys: &[&'static str]) -> Option<NamedValue<'_>> {
        Some(NamedValue {
            key: keys.iter().find(|key| same_word(key, &self.key.text))?,
            key_span: self.key.span,
            value: &self.value,
        })
    }

    /// Returns it as an argument of a collective or a key of a policy, if it is one.
    pub fn as_setting(&self) -> Option<NamedValue<'_>> {
        self.as_one_of(&ALL_KEYS)
    }
}

/// Adds a flag to the texts that errors can point into, and returns the span of its value.
pub(super) fn add_text(report: &mut Report, prefix: &str, value: &str) -> Span {
    let file = report
        .sources
        .add("command line".into(), format!("{prefix}{value}"));
    Span::new(file, prefix.len()..prefix.len() + value.len())
}
