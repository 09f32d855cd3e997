//! What a composer is asked to do: one collective, on any ranks, chunks and buffers.

use kanga_ir::{Buffer, ChunkSet, Collective, Kind, Order, Place, Rank};

/// Members are named by their positions in `members`. The three buffers may be the same.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub kind: Kind,
    pub order: Order,
    pub members: &'a [Rank],
    pub blocks: Blocks<'a>,
    pub root: usize,
    pub pairs: &'a [(usize, usize)],
    pub input: Buffer,
    /// Partial sums go here.
    pub work: Buffer,
    pub output: Buffer,
    /// In the later stages of a broadcast, this is its root. It has all the data in `in`, so it is read
    /// there and gets nothing.
    pub origin: Option<Rank>,
    /// If so, `work` holds nothing else, and a sketch prices what is read from it as wide.
    pub has_wide_sums: bool,
    /// Whether its outputs are only partial sums of a larger task.
    pub leaves_partial_sums: bool,
}

/// Where a stage stands among those that do a task together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StagePosition {
    pub is_first: bool,
    pub is_last: bool,
    /// Whether a later stage reduces, so that this one's outputs are only partial sums.
    pub leaves_partial_sums: bool,
}

impl StagePosition {
    /// `kinds` has the kind of each stage.
    pub fn new(kinds: impl ExactSizeIterator<Item = Kind>, index: usize) -> StagePosition {
        StagePosition {
            is_first: index == 0,
            is_last: index + 1 == kinds.len(),
            leaves_partial_sums: kinds.skip(index + 1).any(Kind::reduces),
        }
    }
}

/// The chunks that a task takes for each of its blocks.
#[derive(Clone, Copy)]
pub enum Blocks<'a> {
    /// It takes chunks `start..start + length` of every block, which has `chunks` in all.
    Slice {
        chunks: u64,
        start: u64,
        length: u64,
    },
    Listed(&'a [ChunkSet]),
}

impl<'a> Task<'a> {
    /// The buffer for partial sums, unless those go to the output.
    pub const PARTIAL_SUMS: Buffer = Buffer::temp(0);
    /// Where partial sums are wide, this has the finished ones that are on their way to another rank.
    const FINISHED_SUMS: Buffer = Buffer::temp(1);

    /// Makes the task of one whole group, which leads from `in` to `out`.
    pub fn new(collective: &'a Collective, members: &'a [Rank], blocks: Blocks<'a>) -> Task<'a> {
        let has_wide_sums = collective.wide_type().is_some();
        // Only in an all-reduce does `out` have room for the partial sums of other ranks' results.
        let work = if collective.kind == Kind::AllReduce && !has_wide_sums {
            Buffer::OUT
        } else {
            Task::PARTIAL_SUMS
        };
        Task {
            kind: collective.kind,
            order: collective.order,
            members,
            blocks,
            root: collective.root,
            pairs: &collective.pairs,
            input: Buffer::IN,
            work,
            output: Buffer::OUT,
            origin: None,
            has_wide_sums,
            leaves_partial_sums: false,
        }
    }

    /// Returns the task of one of the stages that do this task together.
    pub fn stage(&self, kind: Kind, position: StagePosition) -> Task<'a> {
        let between_stages = |holds_partial_sums: bool| {
            let has_room_in_output = !matches!(self.kind, Kind::ReduceScatter | Kind::Reduce);
            if self.has_wide_sums && (holds_partial_sums || self.leaves_partial_sums) {
                self.work
            } else if has_room_in_output {
                self.output
            } else if self.has_wide_sums {
                Task::FINISHED_SUMS
            } else {
                self.work
            }
        };
        let mut stage = Task { kind, ..*self };
        stage.leaves_partial_sums |= position.leaves_partial_sums;
        if !position.is_first {
            stage.input = between_stages(kind.reduces());
        }
        if !position.is_last {
            stage.output = between_stages(position.leaves_partial_sums);
        }
        stage
    }

    /// Returns a temporary that is none of the task's three buffers.
    pub fn spare(&self, number: usize) -> Buffer {
        let taken = u32::from(self.work == Task::PARTIAL_SUMS) + u32::from(self.has_wide_sums);
        Buffer::temp(number as u32 + taken)
    }

    /// Returns the second half of an all-reduce, which hands out what the first half made.
    pub fn then_gather(&self) -> Task<'a> {
        Task {
            input: self.output,
            ..*self
        }
    }

    pub fn block(&self, block: usize) -> ChunkSet {
        match self.blocks {
            Blocks::Slice {
                chunks,
                start,
                length,
            } => ChunkSet::range(block as u64 * chunks + start, length),
            Blocks::Listed(blocks) => blocks[block].clone(),
        }
    }

    /// Returns, for each member, the chunks whose result it makes or hands out.
    pub fn shares(&self) -> Vec<ChunkSet> {
        let p = self.members.len();
        if self.kind == Kind::AllReduce {
            self.block(0).pieces(p)
        } else {
            (0..p).map(|member| self.block(member)).collect()
        }
    }

    /// Does the same as [`Task::shares`], but an all-reduce deals its chunks in the order of `owners`.
    pub fn shares_dealt_to(&self, owners: impl Iterator<Item = usize>) -> Vec<ChunkSet> {
        let mut shares = self.shares();
        if self.kind == Kind::AllReduce {
            for (owner, share) in owners.zip(shares.clone()) {
                shares[owner] = share;
            }
        }
        shares
    }

    pub fn input(&self, member: usize) -> Place {
        self.place(member, self.input)
    }

    pub fn work(&self, member: usize) -> Place {
        self.place(member, self.work)
    }

    pub fn output(&self, member: usize) -> Place {
        self.place(member, self.output)
    }

    fn place(&self, member: usize, buffer: Buffer) -> Place {
        let rank = self.members[member];
        if self.origin == Some(rank) {
            rank.at(Buffer::IN)
        } else {
            rank.at(buffer)
        }
    }

    /// Returns all inputs in the members' order.
    pub fn inputs(&self) -> impl Iterator<Item = Place> {
        (0..self.members.len()).map(|member| self.input(member))
    }

    /// Returns where a member has its part of a sum. Until it has folded, that is its input.
    pub fn partial_sum(&self, member: usize, has_folded: bool) -> Place {
        if has_folded {
            self.work(member)
        } else {
            self.input(member)
        }
    }

    /// Returns where a member puts a sum. Only a complete one goes to its output.
    pub fn sum_into(&self, member: usize, is_complete: bool) -> Place {
        if is_complete {
            self.output(member)
        } else {
            self.work(member)
        }
    }

    /// Returns where a member has data to pass on: its own in its input, and others' in its output.
    pub fn held(&self, member: usize, is_its_own: bool) -> Place {
        if is_its_own {
            self.input(member)
        } else {
            self.output(member)
        }
    }
}
