//! Matches the arguments of a call to the keys that it takes.

use kanga_grammar::{Argument, Shape, Value, Word, same_word};

use super::{
    names::repeated,
    report::{Checked, Report},
    words,
};
use crate::{Diagnostic, Span};

pub(super) struct Arguments<'a> {
    pub positional: Vec<&'a Value>,
    pub named: Vec<NamedValue<'a>>,
    /// This is false if an argument was not understood. That may be the one that seems missing.
    pub is_complete: bool,
}

#[derive(Clone, Copy)]
pub(super) struct NamedValue<'a> {
    /// The key is spelled as the language spells it, however the user did.
    pub key: &'static str,
    pub key_span: Span,
    pub value: &'a Value,
}

impl<'a> Arguments<'a> {
    pub fn new(
        report: &mut Report,
        arguments: &'a [Argument],
        max_positional: usize,
        keys: &[&'static str],
    ) -> Arguments<'a> {
        let mut positional = vec![];
        let mut named = vec![];
        // In `bandwidth 5 GB/s` there are two extra values, but only one mistake.
        let mut follows_extra_value = false;
        let outcome = report.read_all(arguments, |_, Argument { name, value }| {
            let is_same_mistake = std::mem::take(&mut follows_extra_value);
            if let Some(name) = name {
                add_named(&mut named, "argument", name, value, keys)?;
            } else if positional.len() < max_positional {
                positional.push(value);
            } else if !is_same_mistake {
                follows_extra_value = true;
                return Err(extra_value(value, keys));
            }
            Ok(())
        });
        Arguments {
            positional,
            named,
            is_complete: outcome.is_some(),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.named.iter().any(|named| named.key == key)
    }

    pub fn value(&self, key: &str) -> Option<&'a Value> {
        let named = self.named.iter().find(|named| named.key == key)?;
        Some(named.value)
    }

    /// Returns the value of `key` if it is given and right, and reports it if it is wrong.
    pub fn read<T>(
        &self,
        report: &mut Report,
        key: &str,
        read: impl FnOnce(&'a Value) -> Checked<T>,
    ) -> Option<T> {
        report.ok_or_add(read(self.value(key)?))
    }

    /// Fails if both keys are given. `meaning` says what they both do.
    pub fn check_not_both(&self, keys: [&str; 2], meaning: &str) -> Checked<()> {
        let mut given = self.named.iter().filter(|named| keys.contains(&named.key));
        let (Some(first), Some(second)) = (given.next(), given.next()) else {
            return Ok(());
        };
        let message = format!("`{}` and `{}` both {meaning}", first.key, second.key);
        Err(Diagnostic::error(second.key_span, message)
            .label(first.key_span, "the other is here")
            .help("keep one of them"))
    }

    /// Reports that an argument is missing, unless an earlier error may be the cause.
    pub fn report_missing(&self, report: &mut Report, error: Diagnostic) {
        if self.is_complete {
            report.add(error);
        }
    }
}

/// Adds `name = value` to the list, if the name is one of `keys` and is not there yet.
pub(super) fn add_named<'a>(
    list: &mut Vec<NamedValue<'a>>,
    noun: &str,
    name: &Word,
    value: &'a Value,
    keys: &[&'static str],
) -> Checked<()> {
    let key = look_up_key(noun, &name.text, name.span, keys)?;
    if let Some(first) = list.iter().find(|named| named.key == key) {
        let message = format!("`{key}` is given twice");
        return Err(repeated(message, name.span, first.key_span).help("remove one of them"));
    }
    list.push(NamedValue {
        key,
        key_span: name.span,
        value,
    });
    Ok(())
}

/// Returns the one of `keys` that `text` spells. `noun` is what an error calls such a key.
fn look_up_key(noun: &str, text: &str, span: Span, keys: &[&'static str]) -> Checked<&'static str> {
    if keys.is_empty() {
        let error = Diagnostic::error(span, format!("unknown {noun} `{text}`"));
        return Err(error.help("write the value without a name"));
    }
    let key = keys.iter().copied().find(|key| same_word(key, text));
    key.ok_or_else(|| words::unknown(noun, text, span, keys))
}

fn extra_value(value: &Value, keys: &[&'static str]) -> Diagnostic {
    if keys.is_empty() {
        return Diagnostic::error(value.span, "this is one argument too many").help("remove it");
    }
    if let Shape::Word(text) = &value.shape
        && keys.iter().any(|key| same_word(key, text))
    {
        let error = Diagnostic::error(value.span, format!("expected `=` after `{text}`"));
        return error.help(format!("write `{text} = VALUE`"));
    }
    let help = format!(
        "write `NAME = VALUE`, where the name is {}",
        words::choices(keys)
    );
    Diagnostic::error(value.span, "this argument needs a name").help(help)
}
