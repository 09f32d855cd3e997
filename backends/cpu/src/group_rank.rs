//! One member's place in a collective, and the lengths that its buffers must have.

use kanga_ir::{Blocks, Collective, DType, Kind, Proved};
use kanga_lower::Aliasing;

use crate::{call::Portion, element::Element, error::Error};

/// One group of one collective of a schedule.
pub struct Group<'a> {
    pub collective: &'a Collective,
    /// There is one for each position.
    pub ranks: Vec<GroupRank>,
    /// Whether its ranks get the same bits only where the order of a sum cannot matter.
    pub(crate) needs_exact_arithmetic: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct GroupRank {
    pub kind: Kind,
    pub portion: Portion,
    pub position: usize,
    /// The number of members in the group.
    pub size: usize,
    /// The blocks that its input holds.
    pub input: Blocks,
    /// The blocks that its output holds.
    pub output: Blocks,
}

impl Group<'_> {
    pub fn find(proved: &Proved, collective: usize, group: usize) -> Result<Group<'_>, Error> {
        Error::check_index("collective", collective, proved.collectives.len())?;
        let needs_exact_arithmetic = proved.needs_exact_arithmetic(collective);
        let collective = &proved.collectives[collective];
        Error::check_index("group", group, collective.groups.len())?;
        let size = collective.groups[group].len();
        let rank_at = |position| GroupRank {
            kind: collective.kind,
            portion: Portion::Whole,
            position,
            size,
            input: collective.input_blocks(size, position),
            output: collective.output_blocks(size, position),
        };
        let ranks = (0..size).map(rank_at).collect();
        Ok(Group {
            collective,
            ranks,
            needs_exact_arithmetic,
        })
    }

    /// Returns the elements per block of `inputs`, which has one for each rank. A rank from which
    /// the collective takes no input may give anything.
    pub fn common_count<T>(&self, inputs: &[Vec<T>]) -> Result<usize, Error> {
        self.check_one_each(inputs)?;
        let mut count = None;
        for (rank, input) in self.ranks.iter().zip(inputs) {
            let blocks = rank.input.count as usize;
            if blocks > 0 {
                let first = *count.get_or_insert(rank.divide("input", input.len(), blocks)?);
                rank.check_length("input", input.len(), first * blocks)?;
            }
        }
        Ok(count.unwrap_or(0))
    }

    pub(crate) fn check_one_each<T>(&self, items: &[T]) -> Result<(), Error> {
        if items.len() != self.ranks.len() {
            return Err(Error::WrongInputCount {
                given: items.len(),
                ranks: self.ranks.len(),
            });
        }
        Ok(())
    }
}

pub(crate) fn check_type<T: Element>(position: usize, expected: DType) -> Result<(), Error> {
    if T::DTYPE != expected.carrier() {
        return Err(Error::WrongType {
            position,
            given: T::DTYPE,
            expected,
        });
    }
    Ok(())
}

impl GroupRank {
    /// Returns this member's place in a portion of its collective.
    pub(crate) fn in_portion(mut self, portion: Portion, root: usize) -> GroupRank {
        self.portion = portion;
        let is_root = self.position == root;
        match portion {
            Portion::Whole => {}
            Portion::ToRoot if is_root => {}
            Portion::ToRoot => self.output.count = 0,
            Portion::FromRoot => {
                self.output.first += root as u64 * self.output.stride;
                self.output.count = 1;
                if !is_root {
                    self.input.count = 0;
                }
            }
        }
        self
    }

    /// Returns how its buffers lie in a call in place.
    pub(crate) fn in_place(&self) -> Aliasing {
        Aliasing::in_place(self.kind_with_same_buffers(), self.position)
    }

    /// A scatter's output is one block of its input, as a reduce-scatter's is.
    #[inline]
    fn kind_with_same_buffers(&self) -> Kind {
        match self.portion {
            Portion::FromRoot => Kind::ReduceScatter,
            Portion::Whole | Portion::ToRoot => self.kind,
        }
    }

    /// Returns the elements per block of a call whose buffers have these lengths. A buffer that this
    /// rank has no use for may be empty, or as long as the other.
    #[inline]
    pub(crate) fn count(&self, input: usize, output: usize) -> Result<usize, Error> {
        let input_blocks = self.input.count as usize;
        let output_blocks = self.output.count as usize;
        let count = if input_blocks > 0 {
            self.divide("input", input, input_blocks)?
        } else {
            output
        };
        let buffers = [
            ("input", input, input_blocks),
            ("output", output, output_blocks),
        ];
        for (buffer, given, blocks) in buffers {
            if blocks > 0 || given > 0 {
                self.check_length(buffer, given, count.saturating_mul(blocks.max(1)))?;
            }
        }
        Ok(count)
    }

    /// Returns the number of blocks in the larger of the input and the output.
    #[inline]
    pub fn larger_blocks(&self) -> usize {
        self.kind.blocks_per_size(self.size) as usize
    }

    /// Returns where the input and the output start in the buffer of an in-place call.
    #[inline]
    pub fn in_place_starts(&self, block_length: usize) -> (usize, usize) {
        let kind = self.kind_with_same_buffers();
        let (input_block, output_block) = Aliasing::in_place_blocks(kind, self.position);
        (
            input_block as usize * block_length,
            output_block as usize * block_length,
        )
    }

    /// Returns the length of each of a buffer's equal blocks.
    #[inline]
    pub(crate) fn divide(
        &self,
        buffer: &'static str,
        given: usize,
        blocks: usize,
    ) -> Result<usize, Error> {
        if !given.is_multiple_of(blocks) {
            return Err(Error::Indivisible {
                position: self.position,
                kind: self.kind,
                buffer,
                given,
                blocks,
            });
        }
        Ok(given / blocks)
    }

    /// Checks that an all_to_all_v has a send count for each member, and that they fill its input.
    pub(crate) fn check_send_counts(&self, length: usize, counts: &[usize]) -> Result<(), Error> {
        self.check_counts("input", length, "list of send counts", counts)
    }

    /// Checks the same of its receive counts and its output.
    pub(crate) fn check_receive_counts(
        &self,
        length: usize,
        counts: &[usize],
    ) -> Result<(), Error> {
        self.check_counts("output", length, "list of receive counts", counts)
    }

    fn check_counts(
        &self,
        buffer: &'static str,
        length: usize,
        list: &'static str,
        counts: &[usize],
    ) -> Result<(), Error> {
        if self.kind != Kind::AllToAllV {
            return Err(Error::FixedCounts { kind: self.kind });
        }
        self.check_length(list, counts.len(), self.size)?;
        let total = counts.iter().copied().fold(0, usize::saturating_add);
        self.check_length(buffer, length, total)
    }

    #[inline]
    fn check_length(
        &self,
        buffer: &'static str,
        given: usize,
        expected: usize,
    ) -> Result<(), Error> {
        if given != expected {
            return Err(Error::WrongLength {
                position: self.position,
                kind: self.kind,
                buffer,
                given,
                expected,
            });
        }
        Ok(())
    }
}
