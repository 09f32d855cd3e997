//! The schedule file that runtimes load.

mod parse;
mod write;

pub(crate) use parse::parse;
pub use write::write;

const FORMAT: &str = "kanga-schedule";

pub(crate) fn is_json(text: &str) -> bool {
    text.trim_start().starts_with('{')
}
