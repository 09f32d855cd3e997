//! Spells names and quantities as single words, since spaces separate the words of a line.

use std::fmt::Display;

use kanga_support::text;

use crate::file_format::escape_replacement_characters;

/// Quotes a name, unless it is one plain word.
pub fn name_word(name: &str) -> String {
    escape_replacement_characters(&text::word(name))
}

/// Writes `50 GB/s` as `50GB/s`.
pub fn quantity_word(quantity: impl Display) -> String {
    quantity.to_string().replace(' ', "")
}
