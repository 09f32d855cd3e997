//! Records the copies and sums that a user's algorithm makes for one group and one channel.

use std::sync::atomic::{AtomicU32, Ordering};

use kanga_ir::{Collective, Kind, limits::CHUNKS_PER_BLOCK};
use kanga_support::{ErrorKind, figures::counted, memory};
use num_integer::Integer;
use smallvec::SmallVec;

use super::{
    data::{Data, Holder, Part, too_many_chunks},
    mistake::{Mistake, SourceLine},
};

/// The free memory is checked each time that this many more values have been made.
const VALUES_BETWEEN_CHECKS: usize = 1 << 20;
/// To place and prove a value takes at least this much memory.
const BYTES_PER_VALUE: u64 = 150;

static NEXT_RECORDING: AtomicU32 = AtomicU32::new(0);

/// The ranks that run an algorithm together, numbered from 0, and all that it has had them do.
///
/// There is no need to write outputs. Once a rank holds something that the collective owes it, such
/// as a sum of all inputs, that is its output.
pub struct Group {
    recording: u32,
    /// It has one group, whose ranks are the positions.
    pub(super) collective: Collective,
    pub(super) wiring: Wiring,
    pub(super) uses_ring: bool,
    pub(super) values: Vec<Value>,
    /// Every part of a block that was copied or summed is a whole number of this many chunks.
    pub(super) chunks_per_block: u64,
    /// No further value may be made before the step with this index.
    earliest_step: u32,
    step_count: u32,
    /// A builder in another language says where its calls come from.
    foreign_line: Option<SourceLine>,
}

/// All that an algorithm can learn about where its ranks lie.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Wiring {
    pub nodes: Vec<Vec<usize>>,
    pub ring: Vec<usize>,
    pub channel: usize,
}

/// A copy or a sum.
pub(super) struct Value {
    pub rank: u32,
    pub part: Part,
    pub operands: SmallVec<[Holder; 2]>,
    /// This is the index of the first step that can make it.
    pub step: u32,
    /// A contribution that occurs twice is counted twice.
    pub contributions: u32,
    lowest_contributor: u32,
    pub line: SourceLine,
}

impl Group {
    pub(super) fn new(collective: Collective, wiring: Wiring) -> Group {
        Group {
            recording: NEXT_RECORDING.fetch_add(1, Ordering::Relaxed),
            collective,
            wiring,
            uses_ring: false,
            values: vec![],
            chunks_per_block: 1,
            earliest_step: 0,
            step_count: 0,
            foreign_line: None,
        }
    }

    /// Returns the number of ranks.
    pub fn size(&self) -> usize {
        self.collective.groups[0].len()
    }

    /// Returns the root of a broadcast or a reduce, and 0 for any other collective.
    pub fn root(&self) -> usize {
        self.collective.root
    }

    /// Returns each sender of a permute with its receiver.
    pub fn pairs(&self) -> &[(usize, usize)] {
        &self.collective.pairs
    }

    /// Returns the ranks of each node.
    pub fn nodes(&self) -> &[Vec<usize>] {
        &self.wiring.nodes
    }

    /// Returns the ranks in the order of a cycle that suits the machine's links.
    ///
    /// Each channel has its own cycle. An algorithm that asks for it gets as many channels as the
    /// links can carry, unless the source sets `channels`.
    pub fn ring(&mut self) -> Vec<usize> {
        self.uses_ring = true;
        self.wiring.ring.clone()
    }

    /// Returns the number of the channel that is being written, counted from 0.
    pub fn channel(&self) -> usize {
        self.wiring.channel
    }

    /// Returns a rank's input, if that is a single block.
    #[track_caller]
    pub fn input(&self, rank: usize) -> Result<Data, Mistake> {
        let kind = self.collective.kind;
        if matches!(kind, Kind::ReduceScatter | Kind::AllToAll | Kind::AllToAllV) {
            return Err(Mistake::new(format!(
                "an input of {kind} has a block for each rank: say which block you mean"
            )));
        }
        self.input_block(rank, 0)
    }

    /// Returns one block of a rank's input. In a reduce-scatter and an all-to-all, block `n` is the
    /// one that is meant for rank `n`.
    #[track_caller]
    pub fn input_block(&self, rank: usize, block: usize) -> Result<Data, Mistake> {
        self.check_rank(rank)?;
        let blocks = self.collective.input_blocks(self.size(), rank);
        if blocks.count == 0 {
            let root = self.root();
            return Err(Mistake::new(format!(
                "rank {rank} has no input, as only the root of a broadcast has one, which is rank {root}"
            )));
        }
        if block as u64 >= blocks.count {
            return Err(Mistake::new(format!(
                "there is no block {block}: an input has {}, numbered from 0",
                counted(blocks.count, "block")
            )));
        }
        Ok(Data {
            recording: self.recording,
            holder: Holder {
                rank: rank as u32,
                value: None,
            },
            part: Part::whole(blocks.first + block as u64 * blocks.stride),
        })
    }

    /// Sends `data` to a rank, and returns that rank's copy. Data that is there already stays as it is.
    #[track_caller]
    pub fn copy(&mut self, data: Data, to: usize) -> Result<Data, Mistake> {
        self.sum(&[data], to)
    }

    /// Sends `other` to the rank that holds `own`, and returns their sum there.
    #[track_caller]
    pub fn add(&mut self, own: Data, other: Data) -> Result<Data, Mistake> {
        self.sum(&[own, other], own.rank())
    }

    /// Has the rank `at` read all `terms`, wherever they are, and fold them from left to right with
    /// the collective's operator.
    #[track_caller]
    pub fn sum(&mut self, terms: &[Data], at: usize) -> Result<Data, Mistake> {
        self.check_rank(at)?;
        let part = self.check_terms(terms)?;
        if let [only] = *terms
            && only.rank() == at
        {
            return Ok(only);
        }
        self.make_room_for(part)?;
        let line = match &self.foreign_line {
            Some(line) => line.clone(),
            None => SourceLine::of_caller(),
        };
        let value = self.value_of(terms, at as u32, line);
        self.step_count = self.step_count.max(value.step + 1);
        let holder = Holder {
            rank: value.rank,
            value: Some(self.values.len() as u32),
        };
        self.values.push(value);
        Ok(Data { holder, ..terms[0] })
    }

    /// Puts all further copies and sums in later steps than those so far.
    ///
    /// Without this, each takes the first step in which its operands are ready.
    pub fn next_step(&mut self) {
        self.earliest_step = self.step_count;
    }

    /// Credits further copies and sums to this line, for a builder in another language.
    pub fn set_line(&mut self, line: SourceLine) {
        self.foreign_line = Some(line);
    }

    fn value_of(&self, terms: &[Data], rank: u32, line: SourceLine) -> Value {
        let mut value = Value {
            rank,
            part: terms[0].part,
            operands: SmallVec::new(),
            step: self.earliest_step,
            contributions: 0,
            lowest_contributor: u32::MAX,
            line,
        };
        let mut last_is_lowest = false;
        for term in terms {
            let mut contributions = 1;
            let mut lowest_contributor = term.holder.rank;
            if let Some(index) = term.holder.value {
                let operand = &self.values[index as usize];
                value.step = value.step.max(operand.step + 1);
                contributions = operand.contributions;
                lowest_contributor = operand.lowest_contributor;
            }
            last_is_lowest = lowest_contributor < value.lowest_contributor;
            value.contributions = value.contributions.saturating_add(contributions);
            value.lowest_contributor = value.lowest_contributor.min(lowest_contributor);
            value.operands.push(term.holder);
        }
        // a + b and b + a have the same bits, but the prover sees that only if they are written alike.
        if terms.len() == 2 && last_is_lowest {
            value.operands.swap(0, 1);
        }
        value
    }

    #[track_caller]
    fn check_rank(&self, rank: usize) -> Result<(), Mistake> {
        if rank < self.size() {
            return Ok(());
        }
        let last = self.size() - 1;
        Err(Mistake::new(format!(
            "there is no rank {rank}: the group has the ranks 0 to {last}"
        )))
    }

    /// Returns the part of a block that all terms are.
    #[track_caller]
    fn check_terms(&self, terms: &[Data]) -> Result<Part, Mistake> {
        let kind = self.collective.kind;
        let Some(first) = terms.first() else {
            return Err(Mistake::new("a sum needs at least one term"));
        };
        if terms.len() > 1 && !kind.reduces() {
            return Err(Mistake::new(format!(
                "{kind} only copies, so it has no sums"
            )));
        }
        for term in terms {
            if term.recording != self.recording {
                return Err(Mistake::new(
                    "this data belongs to another call of the algorithm: \
                     each group and each channel must start from its own inputs",
                ));
            }
            if term.part != first.part {
                return Err(Mistake::new(format!(
                    "this adds {} to {}, but only the same elements can be summed",
                    self.describe(term.part),
                    self.describe(first.part)
                )));
            }
        }
        Ok(first.part)
    }

    #[track_caller]
    fn make_room_for(&mut self, part: Part) -> Result<(), Mistake> {
        let count = u64::from(part.count);
        if !self.chunks_per_block.is_multiple_of(count) {
            let chunks = self.chunks_per_block.lcm(&count);
            if chunks > CHUNKS_PER_BLOCK {
                return Err(Mistake::new(too_many_chunks(chunks)));
            }
            self.chunks_per_block = chunks;
        }
        let values = self.values.len() + 1;
        if values.is_multiple_of(VALUES_BETWEEN_CHECKS)
            && let Err(shortage) = memory::check(values as u64 * BYTES_PER_VALUE)
        {
            let message = format!("building the schedule {shortage}");
            let line = SourceLine::of_caller();
            return Err(Mistake::at(&line, ErrorKind::OutOfMemory, message));
        }
        Ok(())
    }

    /// Names a part of a block in the terms in which the user asked for it.
    pub(super) fn describe(&self, part: Part) -> String {
        let size = self.size() as u64;
        let block = match self.collective.kind {
            Kind::AllReduce | Kind::Reduce => "the data".into(),
            Kind::Broadcast => "the root's input".into(),
            Kind::ReduceScatter => format!("block {}", part.block),
            Kind::AllGather | Kind::Permute => format!("rank {}'s input", part.block),
            Kind::AllToAll | Kind::AllToAllV => {
                format!("rank {}'s block {}", part.block / size, part.block % size)
            }
        };
        match part.count {
            1 => block,
            count => format!("chunk {} of {count} in {block}", part.index),
        }
    }
}
