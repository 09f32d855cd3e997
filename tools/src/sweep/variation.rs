//! What a sweep varies, and the combinations that this gives.

use std::str::FromStr;

use itertools::Itertools;
use kanga_compiler::same_word;
use kanga_support::figures::{counted, grouped};

/// A sweep has at most this many rows.
const MAX_ROWS: usize = 10_000;
/// This stands between keys that vary in step, and between their values.
const TIE: char = ':';
/// The setting with this key lists the axes of the layout in another order.
const ORDER_KEY: &str = "layout";

/// One or more keys, and the values that they take in turn.
#[derive(Clone, Debug, PartialEq)]
pub struct Variation {
    keys: Vec<String>,
    /// Each has a value for each key.
    choices: Vec<Vec<String>>,
}

/// Every way to take one choice of each variation. The last variation changes fastest.
pub struct Combinations {
    pub keys: Vec<String>,
    /// Each has a value for each key.
    pub rows: Vec<Vec<String>>,
}

impl Variation {
    /// Tries the axes of a layout in every order, starting with the one that is given.
    pub fn of_orders(axes: &[String]) -> Result<Variation, String> {
        let orders = axes.iter().permutations(axes.len()).take(MAX_ROWS + 1);
        let as_list = |order: Vec<&String>| vec![format!("[{}]", order.iter().join(","))];
        let choices = orders.map(as_list).collect_vec();
        if choices.len() > MAX_ROWS {
            return Err(too_many_rows());
        }
        Ok(Variation {
            keys: vec![ORDER_KEY.into()],
            choices,
        })
    }
}

/// Reads `KEY=A,B,C`, or `KEY:KEY=A:X,B:Y` for keys that vary in step.
impl FromStr for Variation {
    type Err = String;

    fn from_str(text: &str) -> Result<Variation, String> {
        let Some((keys, values)) = text.split_once('=') else {
            return Err("write it as KEY=A,B,C, such as nodes=16,32,64".into());
        };
        let keys = split_outside_brackets(keys, TIE);
        if keys.contains(&String::new()) {
            return Err("a key is missing before `=`".into());
        }
        let mut choices = vec![];
        for choice in split_outside_brackets(values, ',') {
            let values = split_outside_brackets(&choice, TIE);
            if values.contains(&String::new()) {
                return Err("a value is missing: write KEY=A,B,C".into());
            }
            if values.len() != keys.len() {
                return Err(format!(
                    "{choice:?} has {} for {}: write keys that vary in step like tp:pp=8:4,4:8",
                    counted(values.len() as u64, "value"),
                    counted(keys.len() as u64, "key")
                ));
            }
            choices.push(values);
        }
        Ok(Variation { keys, choices })
    }
}

impl Combinations {
    pub fn new(variations: &[Variation]) -> Result<Combinations, String> {
        let keys = variations
            .iter()
            .flat_map(|it| it.keys.clone())
            .collect_vec();
        for [first, second] in keys.iter().array_combinations() {
            if name_the_same(first, second) {
                return Err(format!(
                    "{first:?} is varied twice: list all its values in one --vary"
                ));
            }
        }
        let mut rows = vec![vec![]];
        for variation in variations {
            if rows.len().saturating_mul(variation.choices.len()) > MAX_ROWS {
                return Err(too_many_rows());
            }
            let pairs = rows.iter().cartesian_product(&variation.choices);
            rows = pairs
                .map(|(row, choice)| [&row[..], choice].concat())
                .collect();
        }
        Ok(Combinations { keys, rows })
    }
}

/// The size of a layout's axis has two keys, as in `tp` and `tp.size`.
fn name_the_same(first: &str, second: &str) -> bool {
    same_word(first, second)
        || first.strip_suffix(".size") == Some(second)
        || second.strip_suffix(".size") == Some(first)
}

fn too_many_rows() -> String {
    let limit = grouped(MAX_ROWS as u64);
    format!("the sweep would have more rows than the limit of {limit}: vary fewer values")
}

/// A value may be a list, whose own commas do not end it.
fn split_outside_brackets(text: &str, separator: char) -> Vec<String> {
    let mut depth = 0usize;
    let is_separator = |character: char| {
        match character {
            '[' | '(' => depth += 1,
            ']' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == separator && depth == 0
    };
    text.split(is_separator)
        .map(|part| part.trim().into())
        .collect()
}
