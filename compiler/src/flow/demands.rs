//! What each member of a group sends to each other, in an all-to-all or a permute.

use itertools::iproduct;
use kanga_ir::{Collective, Kind};

/// One commodity of a flow.
#[derive(Clone, Copy)]
pub struct Demand {
    pub from: usize,
    pub to: usize,
    /// This is the number of the collective's block that it moves.
    pub block: usize,
    /// These are its bytes, as a part of the call's size. Under `counts`, it may have none.
    pub amount: f64,
}

/// Returns the demands between the positions of a group of `p`, in the order of their senders.
pub fn demands(collective: &Collective, p: usize) -> Vec<Demand> {
    let mut pairs = match collective.kind {
        Kind::Permute => collective.pairs.clone(),
        _ => iproduct!(0..p, 0..p).collect(),
    };
    pairs.retain(|(from, to)| from != to);
    pairs.sort_unstable();
    let equal_amount = 1.0 / collective.kind.blocks_per_size(p) as f64;
    let demand = |(from, to)| Demand {
        from,
        to,
        block: match collective.kind {
            Kind::Permute => from,
            _ => from * p + to,
        },
        amount: match &collective.counts {
            Some(counts) => counts.share(from, to),
            None => equal_amount,
        },
    };
    pairs.into_iter().map(demand).collect()
}
