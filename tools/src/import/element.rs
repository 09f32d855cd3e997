//! Walks the elements of an XML file, and reads their attributes.

use roxmltree::Node;

use super::{
    error::{Error, line_at},
    excerpt::excerpt,
};

pub fn error_at(element: Node, cause: impl Into<String>) -> Error {
    Error::at(line_of(element), cause)
}

pub fn line_of(element: Node) -> usize {
    line_at(element.document().input_text(), element.range().start)
}

pub fn children<'a>(parent: Node<'a, 'a>, tag: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    parent
        .children()
        .filter(move |child| child.has_tag_name(tag))
}

pub fn descendants<'a>(
    roots: &[Node<'a, 'a>],
    tag: &'static str,
) -> impl Iterator<Item = Node<'a, 'a>> {
    let nodes = roots.iter().flat_map(Node::descendants);
    nodes.filter(move |node| node.has_tag_name(tag))
}

/// Returns an empty text for a missing attribute.
pub fn attribute<'a>(element: Node<'a, 'a>, name: &str) -> &'a str {
    element.attribute(name).unwrap_or_default().trim()
}

/// Returns `None` for a number that is not known, which NCCL leaves out, empty or negative.
pub fn number(element: Node, name: &str) -> Result<Option<u32>, Error> {
    let text = attribute(element, name);
    if text.is_empty() || text.parse::<i64>().is_ok_and(i64::is_negative) {
        return Ok(None);
    }
    let parsed = match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => text.parse(),
    };
    parsed.map(Some).map_err(|_| {
        let text = excerpt(text);
        let cause = format!("{name}=\"{text}\" is not a whole number that fits in 32 bits");
        error_at(element, cause)
    })
}

/// Reads a bus id such as `0000:1b:00.0` as a number, so that case and leading zeros do not matter.
pub fn bus_id(element: Node, name: &str) -> Option<u64> {
    let digits = attribute(element, name).replace([':', '.'], "");
    u64::from_str_radix(&digits, 16).ok()
}
