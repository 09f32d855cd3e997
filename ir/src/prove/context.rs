//! What a proof keeps from one band to the next, because it is costly to make or is a running
//! total.

use super::{
    fault::{Fault, Problem},
    routes::RouteCache,
};
use crate::{Collective, Rank, Topology, limits};

pub struct Context<'a> {
    pub members: Members,
    pub routes: RouteCache<'a>,
    pub budget: Budget,
}

impl<'a> Context<'a> {
    pub fn new(ranks: u32, topology: Option<&'a Topology>, max_sources: u64) -> Context<'a> {
        Context {
            members: Members(vec![None; ranks as usize]),
            routes: RouteCache::new(ranks, topology),
            budget: Budget::for_sources(max_sources),
        }
    }
}

/// Says which group a rank is in, and where in that group.
#[derive(Clone, Copy)]
pub struct GroupRank {
    group: u32,
    position: u32,
}

impl GroupRank {
    #[inline]
    pub fn group(self) -> usize {
        self.group as usize
    }

    #[inline]
    pub fn position(self) -> usize {
        self.position as usize
    }
}

/// The group rank of each rank, in the collective that is being proved.
///
/// One table serves all collectives, so that many small ones on a large machine stay cheap.
pub struct Members(Vec<Option<GroupRank>>);

impl Members {
    /// Enters the members of a collective, and fails if it lists one twice.
    pub fn add(&mut self, collective: &Collective) -> Result<(), Fault> {
        for (group, members) in (0..).zip(&collective.groups) {
            for (position, rank) in (0..).zip(members) {
                let entry = &mut self.0[rank.0 as usize];
                if entry.is_some() {
                    let problem = Problem::Invalid(format!("its groups list {rank} twice"));
                    return Err(Fault::of_collective(collective, problem));
                }
                *entry = Some(GroupRank { group, position });
            }
        }
        Ok(())
    }

    pub fn remove(&mut self, collective: &Collective) {
        for rank in collective.groups.iter().flatten() {
            self.0[rank.0 as usize] = None;
        }
    }

    #[inline]
    pub fn find(&self, rank: Rank) -> Result<GroupRank, Problem> {
        match self.0.get(rank.0 as usize) {
            Some(&Some(member)) => Ok(member),
            _ => Err(Problem::Invalid(format!(
                "{rank} is in none of the collective's groups"
            ))),
        }
    }

    /// Looks up a rank of an instruction that has already been validated.
    #[inline]
    pub fn get(&self, rank: Rank) -> GroupRank {
        self.0[rank.0 as usize].expect("the instruction was validated")
    }
}

/// Two bounds on the work of a proof, which the size of a file does not bound.
///
/// One short run can name very many ranges, and each is read once for each source. Those reads are
/// counted before a band is run. One short instruction can also copy a buffer that earlier ones
/// have cut into millions of intervals. Those are counted as they are visited.
#[derive(Clone, Copy)]
pub struct Budget {
    reads: u64,
    max_reads: u64,
    spent: u64,
    limit: u64,
}

impl Budget {
    fn for_sources(max_sources: u64) -> Budget {
        let max_reads = max_sources.saturating_mul(limits::RANGES_PER_SOURCE);
        Budget {
            reads: 0,
            max_reads,
            spent: 0,
            limit: max_reads.saturating_mul(2),
        }
    }

    pub fn reads_left(&self) -> u64 {
        self.max_reads.saturating_sub(self.reads)
    }

    /// The search for a numbering may fail, so it gets only a part of what is left. A band that is
    /// too large is then still refused quickly.
    pub fn work_to_renumber(&self) -> u64 {
        self.reads_left() / limits::RANGES_PER_SOURCE
    }

    pub fn reserve_reads(&mut self, reads: u64) -> Result<(), Problem> {
        self.reads = self.reads.saturating_add(reads);
        if self.reads <= self.max_reads {
            return Ok(());
        }
        Err(Problem::TooLarge {
            what: "ranges of chunks",
            count: self.reads,
            limit: self.max_reads,
        })
    }

    #[inline]
    pub fn spend(&mut self, intervals: u64) {
        self.spent += intervals;
    }

    #[inline]
    pub fn check(&self) -> Result<(), Problem> {
        if self.spent <= self.limit {
            return Ok(());
        }
        Err(Problem::TooLarge {
            what: "pieces of chunks to follow or more",
            count: self.spent,
            limit: self.limit,
        })
    }
}
