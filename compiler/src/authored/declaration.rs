//! What a user says about an algorithm, apart from its copies and sums.

use kanga_ir::{Kind, units::Bytes};

use super::mistake::SourceLine;

#[derive(Clone, Debug)]
pub struct Declaration {
    /// Its bands get this label.
    pub name: String,
    pub kind: Kind,
    pub ranks_may_differ: bool,
    /// It serves the calls from this size to `max_bytes`, with both ends included.
    pub min_bytes: Bytes,
    pub max_bytes: Option<Bytes>,
    /// Whether it leaves those of its sizes alone at which the built-in choice is no slower.
    pub only_where_faster: bool,
    /// A fault that no copy or sum is to blame for points here.
    pub line: SourceLine,
}

impl Declaration {
    /// Declares an algorithm for every size, whose ranks must agree.
    pub fn new(name: &str, kind: Kind, line: SourceLine) -> Declaration {
        Declaration {
            name: name.into(),
            kind,
            ranks_may_differ: false,
            min_bytes: Bytes(0),
            max_bytes: None,
            only_where_faster: false,
            line,
        }
    }

    pub(super) fn takes_every_size(&self) -> bool {
        self.min_bytes == Bytes(0) && self.max_bytes.is_none() && !self.only_where_faster
    }

    pub(super) fn takes(&self, size: Bytes) -> bool {
        self.min_bytes <= size && self.max_bytes.is_none_or(|max| size <= max)
    }

    /// Returns the sizes after which it begins or ceases to serve.
    pub(super) fn borders(&self) -> impl Iterator<Item = Bytes> {
        let below = self.min_bytes.0.checked_sub(1).map(Bytes);
        below.into_iter().chain(self.max_bytes)
    }
}
