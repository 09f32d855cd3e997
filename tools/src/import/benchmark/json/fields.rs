//! Reads the fields of a report, any of which a version may lack.

use kanga_ir::units::whole_number;
use serde_json::Value;

use crate::import::benchmark::row::NOT_CHECKED;

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A script that has rewritten a report may give 8 as `8.0` or as `"8"`.
pub fn whole(value: &Value) -> Option<u64> {
    whole_number(&cell(value)).ok()
}

/// Returns 1 for a count that is missing.
pub fn count(value: &Value) -> u32 {
    let count = whole(value).unwrap_or(1);
    u32::try_from(count).unwrap_or(u32::MAX).max(1)
}

/// Writes a value as a benchmark would print it in its table.
pub fn cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().into(),
        Value::Number(number) => number.to_string(),
        _ => NOT_CHECKED.into(),
    }
}

pub fn cells(object: &Value, keys: &[&str]) -> Vec<String> {
    keys.iter().map(|&key| cell(&object[key])).collect()
}
