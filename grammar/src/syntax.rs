//! Defines the syntax tree, in which every part knows where it was written.

use std::ops::Range;

/// A range of bytes in one text. Spans sort in reading order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The caller numbers the texts that it parses.
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(file: u32, bytes: Range<usize>) -> Span {
        Span {
            file,
            start: bytes.start as u32,
            end: bytes.end as u32,
        }
    }

    /// Returns the span from the start of this one to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span {
            end: last.end,
            ..self
        }
    }
}

/// A keyword or a name. It may hold `-` and `.`, as `all-reduce` and `intra.tree` do.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    pub text: String,
    pub span: Span,
}

/// Whether two spellings differ only in case, `_` and `-`.
///
/// The language's own words are compared in this way, so that `AllReduce`, as NCCL spells it, means
/// `all_reduce`. The names that a user chooses are compared exactly.
pub fn same_word(first: &str, second: &str) -> bool {
    significant_bytes(first).eq(significant_bytes(second))
}

fn significant_bytes(word: &str) -> impl Iterator<Item = u8> {
    word.bytes()
        .filter(|byte| !matches!(byte, b'_' | b'-'))
        .map(|byte| byte.to_ascii_lowercase())
}

/// One entry of a file, or of the text between two braces.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Block(Block),
    Definition(Definition),
    /// This is `use NAME`, `use NAME(arguments)` or `use "file"`.
    Use(Value),
    /// This is `switch NAME`, which adds a switch to a graph.
    Switch(Word),
    Link(Link),
    Call(Call),
}

impl Item {
    /// Returns the part of the item that an error about all of it should point at.
    pub fn span(&self) -> Span {
        match self {
            Item::Block(block) => block.keyword.span,
            Item::Definition(definition) => {
                definition.keyword.as_ref().unwrap_or(&definition.name).span
            }
            Item::Use(target) => target.span,
            Item::Switch(name) => name.span,
            Item::Link(link) => link.from.span.to(link.to.span),
            Item::Call(call) => call.name.span,
        }
    }
}

/// A block is written `keyword name { items }`, as in `topology rack { ... }` or `node { ... }`.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub keyword: Word,
    pub name: Option<Word>,
    pub items: Vec<Item>,
    /// This runs from the opening brace to the closing one, and includes both.
    pub body: Span,
}

/// A definition is written `keyword name = value { body }`, as in `collective sum = all_reduce()`
/// or `tp = 8`. Only a graph has a body.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub keyword: Option<Word>,
    pub name: Word,
    pub value: Value,
    pub body: Option<Vec<Item>>,
}

/// A link of a graph is written `from -- to (arguments)`, or with `->` if it is one-way.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub from: Value,
    pub to: Value,
    pub one_way: bool,
    pub arguments: Vec<Argument>,
}

/// A call is written `name(arguments)`, as in `ring(8, bandwidth = 50 GB/s)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: Word,
    pub arguments: Vec<Argument>,
}

/// An argument is written `name = value`, or as the value alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub name: Option<Word>,
    pub value: Value,
}

impl Argument {
    /// Whether its name is the [same word](same_word) as `key`.
    pub fn has_key(&self, key: &str) -> bool {
        let name = self.name.as_ref();
        name.is_some_and(|name| same_word(&name.text, key))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub shape: Shape,
    pub span: Span,
}

/// The form in which a value is written. What it means depends on where it stands.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// This is the text of a number, with its unit if it has one.
    Quantity(String),
    Word(String),
    /// This is the text between the quotes.
    Quoted(String),
    /// These are the two numbers of `A .. B`.
    Range(Box<[Value; 2]>),
    List(Vec<Value>),
    Call(Box<Call>),
}
