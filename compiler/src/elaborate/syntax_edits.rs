//! Changes the syntax of an axis before it is read, so that all its checks apply to the change too.

use kanga_grammar::{Argument, Call, Shape, Value, Word};

use crate::Span;

/// Puts `value` in the place of the size, which is the argument without a name.
pub(super) fn set_size(wiring: &mut Call, value: Value) {
    match wiring
        .arguments
        .iter_mut()
        .find(|argument| argument.name.is_none())
    {
        Some(size) => size.value = value,
        None => wiring.arguments.insert(0, Argument { name: None, value }),
    }
}

/// An error about the key will point at `key_span`.
pub(super) fn set_argument(wiring: &mut Call, key: &str, key_span: Span, value: Value) {
    remove_argument(wiring, key);
    let name = Some(word(key, key_span));
    wiring.arguments.push(Argument { name, value });
}

pub(super) fn argument<'a>(wiring: &'a Call, key: &str) -> Option<&'a Value> {
    let found = wiring
        .arguments
        .iter()
        .find(|argument| argument.has_key(key));
    found.map(|argument| &argument.value)
}

pub(super) fn remove_argument(wiring: &mut Call, key: &str) {
    wiring.arguments.retain(|argument| !argument.has_key(key));
}

pub(super) fn word(text: &str, span: Span) -> Word {
    Word {
        text: text.into(),
        span,
    }
}

pub(super) fn quantity(text: impl ToString, span: Span) -> Value {
    Value {
        shape: Shape::Quantity(text.to_string()),
        span,
    }
}
