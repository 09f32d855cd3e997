//! A collective: which groups of ranks take part, and what each member starts and must end with.
//!
//! The data of a group is a list of numbered blocks. [`Collective::input_blocks`] and
//! [`Collective::output_blocks`] are the definition against which every schedule is proved.

use std::fmt;

use kanga_support::figures::counted;
use serde::{Deserialize, Serialize};

use crate::{
    Accumulate, Band, Blocks, Counts, DType, Kind, Op, Order, Rank, WideType, describe_band,
    order_matters, units::Bytes,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Collective {
    pub name: String,
    pub kind: Kind,
    pub dtype: DType,
    pub op: Op,
    pub order: Order,
    pub accumulate: Accumulate,
    /// Whether its author accepts that the ranks of this all-reduce end with different bits.
    pub ranks_may_differ: bool,
    /// The position of the root in each group. It is zero for a kind that has no root.
    pub root: usize,
    /// The positions of each sender and its receiver. Only a permute has any.
    pub pairs: Vec<(usize, usize)>,
    /// Only an `all_to_all_v` may have these. Without them, it is priced as if all were equal.
    pub counts: Option<Counts>,
    pub sizes: Option<Sizes>,
    /// Each group runs the collective by itself. A member's index in its group is its position.
    pub groups: Vec<Vec<Rank>>,
    /// The bands, from the smallest sizes to the largest. There are none until it is compiled.
    pub bands: Vec<Band>,
}

impl Collective {
    /// Makes a collective that sums f32 at every size, and has no bands yet.
    pub fn new(name: &str, kind: Kind, groups: Vec<Vec<Rank>>) -> Collective {
        Collective {
            name: name.into(),
            kind,
            dtype: DType::F32,
            op: Op::Sum,
            order: Order::Any,
            accumulate: Accumulate::None,
            ranks_may_differ: false,
            root: 0,
            pairs: vec![],
            counts: None,
            sizes: None,
            groups,
            bands: vec![],
        }
    }

    /// Returns what it asks for, without the bands that carry that out.
    pub fn without_bands(&self) -> Collective {
        Collective {
            name: self.name.clone(),
            pairs: self.pairs.clone(),
            counts: self.counts.clone(),
            groups: self.groups.clone(),
            bands: vec![],
            ..*self
        }
    }

    /// Returns the type of its partial sums, if that is wider than its elements.
    pub fn wide_type(&self) -> Option<WideType> {
        if !self.kind.reduces() {
            return None;
        }
        WideType::of(self.dtype, self.op, self.accumulate)
    }

    /// Whether it asks for an accumulator, and has a type and an operator that use one.
    pub fn accumulates(&self) -> bool {
        self.accumulate == Accumulate::F32 && self.wide_type() == Some(WideType::F32)
    }

    /// Whether its ranks can end with different bits, and its author has accepted that.
    pub fn bits_may_differ(&self) -> bool {
        self.ranks_may_differ && order_matters(self.dtype, self.op)
    }

    /// Returns how many times as large as an element a partial sum is, if it is larger.
    pub fn partial_sum_width(&self) -> Option<f64> {
        Some(self.wide_type()?.bytes() as f64 / self.dtype.bytes() as f64)
    }

    /// Returns the blocks in the input of the member at `position`.
    pub fn input_blocks(&self, group_size: usize, position: usize) -> Blocks {
        let members = group_size as u64;
        let own = position as u64;
        match self.kind {
            Kind::AllReduce | Kind::Reduce => Blocks::one(0),
            Kind::Broadcast if position == self.root => Blocks::one(0),
            Kind::Broadcast => Blocks::NONE,
            Kind::AllGather | Kind::Permute => Blocks::one(own),
            Kind::ReduceScatter => Blocks::consecutive(0, members),
            // The blocks form a square with a row for each sender and a column for each receiver.
            Kind::AllToAll | Kind::AllToAllV => Blocks::consecutive(own * members, members),
        }
    }

    /// Returns the blocks that the member at `position` must end with in its output.
    ///
    /// `pairs` must be sorted by receiver, as they are in a proved schedule.
    pub fn output_blocks(&self, group_size: usize, position: usize) -> Blocks {
        let members = group_size as u64;
        let own = position as u64;
        match self.kind {
            Kind::AllReduce | Kind::Broadcast => Blocks::one(0),
            Kind::Reduce if position == self.root => Blocks::one(0),
            Kind::Reduce => Blocks::NONE,
            Kind::AllGather => Blocks::consecutive(0, members),
            Kind::ReduceScatter => Blocks::one(own),
            Kind::AllToAll | Kind::AllToAllV => Blocks {
                first: own,
                stride: members,
                count: members,
            },
            Kind::Permute => match self.sender_to(position) {
                Some(sender) => Blocks::one(sender as u64),
                None => Blocks::NONE,
            },
        }
    }

    fn sender_to(&self, position: usize) -> Option<usize> {
        let pairs = &self.pairs;
        let found = pairs.binary_search_by_key(&position, |&(_, receiver)| receiver);
        let (sender, _) = pairs[found.ok()?];
        Some(sender)
    }

    /// Returns the position whose input holds `block`, or `None` if every member contributes to it.
    pub fn origin(&self, group_size: usize, block: u64) -> Option<usize> {
        match self.kind {
            Kind::AllReduce | Kind::Reduce | Kind::ReduceScatter => None,
            Kind::Broadcast => Some(self.root),
            Kind::AllGather | Kind::Permute => Some(block as usize),
            Kind::AllToAll | Kind::AllToAllV => Some((block / group_size as u64) as usize),
        }
    }

    /// Returns the index of the band that serves a call of this size.
    pub fn band_for(&self, size: Bytes) -> usize {
        let is_too_small = |band: &Band| band.max_bytes.is_some_and(|max| max < size);
        self.bands.partition_point(is_too_small)
    }

    /// Describes the sizes that the band with this index serves.
    pub fn band_sizes(&self, band: usize) -> String {
        describe_band(self.size_below_band(band), self.bands[band].max_bytes)
    }

    /// Returns the largest size that is too small for the band with this index, if any is.
    pub(crate) fn size_below_band(&self, band: usize) -> Option<Bytes> {
        self.bands[band.checked_sub(1)?].max_bytes
    }

    /// Writes one line such as `all_reduce, bf16 sum, 16 GB, 2 groups of 8`.
    pub fn headline(&self) -> String {
        let mut parts = vec![self.kind.to_string()];
        if self.kind.reduces() {
            parts.push(format!("{} {}", self.dtype, self.op));
        } else {
            parts.push(self.dtype.to_string());
        }
        if self.kind.has_root() {
            parts.push(format!("root {}", self.root));
        }
        if self.order != Order::Any {
            parts.push(format!("{} order", self.order));
        }
        if self.accumulate != Accumulate::None {
            parts.push(format!("accumulated in {}", self.accumulate));
        }
        if self.ranks_may_differ {
            parts.push("ranks may differ".into());
        }
        parts.push(match self.sizes {
            Some(sizes) => sizes.to_string(),
            None => "every size".into(),
        });
        parts.push(self.describe_groups());
        parts.join(", ")
    }

    fn describe_groups(&self) -> String {
        let sizes = self.groups.iter().map(Vec::len);
        let smallest = sizes.clone().min().unwrap_or(0);
        let largest = sizes.max().unwrap_or(0);
        match self.groups.len() {
            1 => counted(largest as u64, "rank"),
            groups if smallest == largest => format!("{groups} groups of {largest}"),
            groups => format!("{groups} groups of {smallest} to {largest}"),
        }
    }
}

/// The sizes that a collective was declared for, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sizes {
    pub min: Bytes,
    pub max: Bytes,
}

impl fmt::Display for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.min == self.max {
            write!(f, "{}", self.min)
        } else {
            write!(f, "{} .. {}", self.min, self.max)
        }
    }
}
