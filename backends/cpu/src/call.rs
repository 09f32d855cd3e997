//! Which collective a call is, and so which schedule it needs.

use std::{fmt, mem};

use kanga_ir::Kind;

use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call<'a> {
    pub kind: Kind,
    /// It is zero for a kind that has no root.
    pub root: usize,
    /// The pairs of a permute, each with its sender first. A call finds its schedule fastest if they
    /// are sorted by receiver.
    pub pairs: &'a [(usize, usize)],
    pub portion: Portion,
}

/// How much of a collective a call wants. A portion runs only those parts of the collective's proved
/// schedule that its outputs depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Portion {
    Whole,
    /// A gather is the portion of an all-gather that ends at the root.
    ToRoot,
    /// A scatter is the portion of an all-to-all that starts at the root.
    FromRoot,
}

impl Call<'_> {
    pub const fn of(kind: Kind) -> Call<'static> {
        Call::rooted(kind, 0)
    }

    pub const fn rooted(kind: Kind, root: usize) -> Call<'static> {
        Call {
            kind,
            root,
            pairs: &[],
            portion: Portion::Whole,
        }
    }

    /// Every member has an input of one block, and the root has an output with all of them.
    pub const fn gather(root: usize) -> Call<'static> {
        Call {
            portion: Portion::ToRoot,
            ..Call::rooted(Kind::AllGather, root)
        }
    }

    /// The root has an input with a block for each member, and every member has an output of one.
    pub const fn scatter(root: usize) -> Call<'static> {
        Call {
            portion: Portion::FromRoot,
            ..Call::rooted(Kind::AllToAll, root)
        }
    }

    #[inline]
    pub fn has_root(self) -> bool {
        self.kind.has_root() || self.portion != Portion::Whole
    }

    /// Checks the pairs against a group of `size`, and returns them sorted by receiver.
    pub(crate) fn sorted_pairs(self, size: usize) -> Result<Vec<(usize, usize)>, Error> {
        let mut sends = vec![false; size];
        let mut receives = vec![false; size];
        for &(sender, receiver) in self.pairs {
            take_role(&mut sends, sender, "sends")?;
            take_role(&mut receives, receiver, "receives")?;
        }
        let mut pairs = self.pairs.to_vec();
        pairs.sort_unstable_by_key(|&(_, receiver)| receiver);
        Ok(pairs)
    }
}

fn take_role(has_role: &mut [bool], position: usize, role: &'static str) -> Result<(), Error> {
    Error::check_index("position", position, has_role.len())?;
    if mem::replace(&mut has_role[position], true) {
        return Err(Error::RepeatedPair { position, role });
    }
    Ok(())
}

impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            _ if self.portion == Portion::ToRoot => write!(f, "gather with root {}", self.root),
            _ if self.portion == Portion::FromRoot => write!(f, "scatter with root {}", self.root),
            Kind::Permute => f.write_str("a permute with these pairs"),
            kind if kind.has_root() => write!(f, "{kind} with root {}", self.root),
            kind => write!(f, "{kind}"),
        }
    }
}
