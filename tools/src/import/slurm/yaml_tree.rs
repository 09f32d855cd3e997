//! Parses YAML into a tree whose values know their lines.

use std::rc::Rc;

use kanga_ir::limits::NESTING;
use rustc_hash::FxHashMap;
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use crate::import::{error::Error, excerpt::excerpt};

const NULLS: [&str; 4] = ["~", "null", "Null", "NULL"];

/// An alias shares the value of its anchor, so no file can make the tree larger than itself.
pub struct Value {
    pub line: usize,
    pub content: Content,
}

pub enum Content {
    /// Any scalar is a text, and a null is an empty one.
    Text(String),
    List(Vec<Rc<Value>>),
    /// Keys and values take turns.
    Map(Vec<Rc<Value>>),
}

/// Returns the root of each document.
pub fn parse(text: &str) -> Result<Vec<Rc<Value>>, Error> {
    let mut builder = Builder {
        parser: Parser::new_from_str(text),
        anchors: FxHashMap::default(),
    };
    builder.values_until_end(0)
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: FxHashMap<usize, Rc<Value>>,
}

impl Builder<'_> {
    /// Reads up to the end of the list, map or stream that is open.
    fn values_until_end(&mut self, depth: usize) -> Result<Vec<Rc<Value>>, Error> {
        let mut values = vec![];
        while let Some(next) = self.parser.next_event() {
            let (event, span) = next.map_err(|error| {
                let cause = format!(
                    "the YAML is not well formed, or is not indented evenly with spaces: {}",
                    error.info().replace(char::is_control, "?")
                );
                Error::at(error.marker().line(), cause)
            })?;
            let line = span.start.line();
            if depth > NESTING {
                let cause = format!("the YAML is nested over {NESTING} deep");
                return Err(Error::at(line, cause));
            }
            let (content, anchor) = match event {
                Event::Scalar(text, ScalarStyle::Plain, anchor, _) if NULLS.contains(&&*text) => {
                    (Content::Text(String::new()), anchor)
                }
                Event::Scalar(text, _, anchor, _) => (Content::Text(text.into()), anchor),
                Event::SequenceStart(anchor, _) => {
                    (Content::List(self.values_until_end(depth + 1)?), anchor)
                }
                Event::MappingStart(anchor, _) => {
                    (Content::Map(self.values_until_end(depth + 1)?), anchor)
                }
                Event::Alias(anchor) => {
                    let inside_itself = || Error::at(line, "this alias is inside its own anchor");
                    values.push(self.anchors.get(&anchor).ok_or_else(inside_itself)?.clone());
                    continue;
                }
                Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => break,
                _ => continue,
            };
            let value = Rc::new(Value { line, content });
            // The parser numbers anchors from 1.
            if anchor > 0 {
                self.anchors.insert(anchor, value.clone());
            }
            values.push(value);
        }
        Ok(values)
    }
}

impl Value {
    /// `what` names the value in an error, as it does in the next two functions.
    pub fn text(&self, what: &str) -> Result<&str, Error> {
        match &self.content {
            Content::Text(text) => Ok(text.trim()),
            _ => Err(Error::at(self.line, format!("{what} must be a text"))),
        }
    }

    pub fn list(&self, what: &str) -> Result<&[Rc<Value>], Error> {
        match &self.content {
            Content::List(items) => Ok(items),
            Content::Text(text) if text.is_empty() => Ok(&[]),
            _ => Err(Error::at(
                self.line,
                format!("{what} must be a list, whose items start with `-`"),
            )),
        }
    }

    /// Returns the values of a map by their keys, each of which must be one of those `known`.
    pub fn fields(&self, what: &str, known: &[&str]) -> Result<FxHashMap<&str, &Value>, Error> {
        let Content::Map(keys_and_values) = &self.content else {
            let cause = format!("{what} must have keys, such as `{}:`", known[0]);
            return Err(Error::at(self.line, cause));
        };
        let mut fields = FxHashMap::default();
        for [key, value] in keys_and_values.as_chunks().0 {
            let name = key.text("a key")?;
            if !known.contains(&name) {
                let cause = format!(
                    "`{}` is not a key of {what}, which takes {}",
                    excerpt(name),
                    known.join(", ")
                );
                return Err(Error::at(key.line, cause));
            }
            if fields.insert(name, &**value).is_some() {
                return Err(Error::at(key.line, format!("`{name}` is given twice")));
            }
        }
        Ok(fields)
    }
}
