//! Finds the root element of an XML file among other text, and parses it.

use kanga_ir::limits::NESTING;
use kanga_support::figures::grouped;
use roxmltree::Document;

use super::{
    error::{Error, line_at},
    excerpt::excerpt,
};
use crate::xml::{self, XmlError};

const MAX_NODES: u32 = 200_000;

/// Whether the text has an element with the name `root`.
pub fn is_present(text: &str, root: &str) -> bool {
    find_start(&without_comments(text), root).is_some()
}

/// Returns the first `root` element alone, after blank lines that keep its line numbers.
pub fn extract(text: &str, root: &str, warnings: &mut Vec<String>) -> Result<String, Error> {
    let text = without_comments(text);
    if let Some(offset) = text.find("<!ENTITY") {
        let cause = "the file declares an XML entity, which kanga does not read: write it out";
        return Err(Error::at(line_at(&text, offset), cause));
    }
    let start = find_start(&text, root).unwrap_or(0);
    let end = find_end(&text, start, root).unwrap_or(text.len());
    if find_start(&text[end..], root).is_some() {
        warnings.push(format!(
            "the file holds more than one <{root}>, and only the first is imported"
        ));
    }
    Ok("\n".repeat(line_at(&text, start) - 1) + &text[start..end])
}

pub fn parse<'a>(text: &'a str, root: &str) -> Result<Document<'a>, Error> {
    xml::parse(text, MAX_NODES).map_err(|error| match error {
        XmlError::TooMany { what, limit } => Error::refused(format!(
            "the file has more {what} than the limit of {}",
            grouped(limit)
        )),
        XmlError::TooDeep { line } => Error::at(
            line as usize,
            format!("elements are nested over {NESTING} deep"),
        ),
        XmlError::HasDoctype => Error::refused("the XML has a DOCTYPE inside it: remove that"),
        XmlError::CutShort => {
            Error::refused(format!("the XML is cut short: it ends before </{root}>"))
        }
        XmlError::NotUtf8 { line } => Error::NotUtf8 {
            line: line as usize,
        },
        XmlError::Malformed { line, cause } => Error::at(
            line as usize,
            format!("the XML is not well formed: {}", excerpt(&cause)),
        ),
    })
}

/// NCCL takes comments that XML forbids, such as a row of dashes, so the parser never sees any.
/// Every line stays where it is.
fn without_comments(mut text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    while let Some((before, rest)) = text.split_once("<!--")
        && let Some((comment, after)) = rest.split_once("-->")
    {
        kept.push_str(before);
        kept.extend(comment.matches('\n'));
        text = after;
    }
    kept + text
}

fn find_start(text: &str, root: &str) -> Option<usize> {
    let opening = format!("<{root}");
    let opens_element = |&offset: &usize| {
        let rest = &text[offset + opening.len()..];
        match rest.trim_start().strip_prefix('>') {
            // Prose may mention a bare <system>, but then no element follows.
            Some(content) => content.trim_start().starts_with('<'),
            None => rest.starts_with(char::is_whitespace),
        }
    };
    let mut offsets = text.match_indices(&opening).map(|(offset, _)| offset);
    offsets.find(opens_element)
}

/// Returns the offset just past the closing tag.
fn find_end(text: &str, start: usize, root: &str) -> Option<usize> {
    let tag = start + text[start..].find(&format!("</{root}"))?;
    Some(tag + text[tag..].find('>')? + 1)
}
