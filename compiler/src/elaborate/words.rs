//! Looks up the language's own words, in which case, `_` and `-` do not matter.

use std::fmt::Display;

use itertools::Itertools;
use kanga_grammar::same_word;
use kanga_ir::{
    Accumulate, DType, Kind, Op, Order, Protocol,
    topology::{Generation, Scope},
};
use strum::VariantArray;

use super::report::Checked;
use crate::{Algorithm, Diagnostic, Level, Rdh, Select, Span, nearest};

/// A message lists no more names than this.
const MAX_LISTED: usize = 24;

/// A closed set of words.
pub(super) trait Vocabulary: VariantArray + Copy + Display {
    /// An error calls such a word by this noun.
    const NOUN: &str;
    /// These are the spellings that other tools use.
    const ALIASES: &[(&str, Self)] = &[];

    fn find(text: &str) -> Option<Self> {
        for &word in Self::VARIANTS {
            if same_word(text, &word.to_string()) {
                return Some(word);
            }
        }
        let (_, word) = Self::ALIASES
            .iter()
            .find(|(alias, _)| same_word(text, alias))?;
        Some(*word)
    }

    fn look_up(text: &str, span: Span) -> Checked<Self> {
        Self::find(text).ok_or_else(|| unknown(Self::NOUN, text, span, &Self::spellings()))
    }

    fn spellings() -> Vec<String> {
        Self::VARIANTS.iter().map(Self::to_string).collect()
    }
}

impl Vocabulary for Kind {
    const NOUN: &str = "kind of collective";
}

impl Vocabulary for DType {
    const NOUN: &str = "dtype";
    const ALIASES: &[(&str, DType)] = &[
        ("float32", DType::F32),
        ("fp32", DType::F32),
        ("float", DType::F32),
        ("float64", DType::F64),
        ("fp64", DType::F64),
        ("double", DType::F64),
        ("float16", DType::F16),
        ("fp16", DType::F16),
        ("half", DType::F16),
        ("bfloat16", DType::Bf16),
        ("int8", DType::I8),
        ("uint8", DType::U8),
        ("int16", DType::I16),
        ("uint16", DType::U16),
        ("int32", DType::I32),
        ("uint32", DType::U32),
        ("int64", DType::I64),
        ("uint64", DType::U64),
        ("float8_e4m3fn", DType::F8e4m3),
        ("float8_e4m3", DType::F8e4m3),
        ("fp8_e4m3", DType::F8e4m3),
        ("f8e4m3fn", DType::F8e4m3),
        ("e4m3", DType::F8e4m3),
        ("fp8", DType::F8e4m3),
        ("float8_e5m2", DType::F8e5m2),
        ("fp8_e5m2", DType::F8e5m2),
        ("e5m2", DType::F8e5m2),
    ];
}

impl Vocabulary for Op {
    const NOUN: &str = "op";
    const ALIASES: &[(&str, Op)] = &[
        ("add", Op::Sum),
        ("product", Op::Prod),
        ("minimum", Op::Min),
        ("maximum", Op::Max),
        ("mean", Op::Avg),
        ("average", Op::Avg),
    ];
}

impl Vocabulary for Order {
    const NOUN: &str = "order";
    const ALIASES: &[(&str, Order)] = &[("pairwise", Order::Tree)];
}

impl Vocabulary for Accumulate {
    const NOUN: &str = "accumulator";
    const ALIASES: &[(&str, Accumulate)] = &[
        ("float32", Accumulate::F32),
        ("fp32", Accumulate::F32),
        ("float", Accumulate::F32),
    ];
}

impl Vocabulary for Scope {
    const NOUN: &str = "scope";
}

impl Vocabulary for Algorithm {
    const NOUN: &str = "algorithm";
    const ALIASES: &[(&str, Algorithm)] = &[
        ("hierarchical", Algorithm::Hier),
        ("nvls", Algorithm::SwitchReduce),
    ];
}

impl Vocabulary for Protocol {
    const NOUN: &str = "protocol";
}

impl Vocabulary for Generation {
    const NOUN: &str = "generation of GPU";
}

impl Vocabulary for Level {
    const NOUN: &str = "level";
}

impl Vocabulary for Select {
    const NOUN: &str = "way to select";
}

impl Vocabulary for Rdh {
    const NOUN: &str = "form of RDH";
}

/// Makes the error for a word that is none of `known`. It suggests the nearest, or lists them all.
pub(super) fn unknown(noun: &str, text: &str, span: Span, known: &[impl AsRef<str>]) -> Diagnostic {
    let help = match nearest(text, known) {
        Some(similar) => format!("did you mean `{}`?", similar.as_ref()),
        None if known.is_empty() => format!("this file declares no {noun}"),
        None => format!("write {}", choices(known)),
    };
    Diagnostic::error(span, format!("unknown {noun} `{text}`")).help(help)
}

/// Lists words for a message, as in "`ring`, `line` or `graph`".
pub(super) fn choices(words: &[impl AsRef<str>]) -> String {
    let listed = words.iter().take(MAX_LISTED);
    let mut quoted = listed
        .map(|word| format!("`{}`", word.as_ref()))
        .collect_vec();
    if words.len() > MAX_LISTED {
        quoted.push("another".into());
    }
    match quoted.as_slice() {
        [] | [_] => quoted.concat(),
        [others @ .., last] => format!("{} or {last}", others.join(", ")),
    }
}
