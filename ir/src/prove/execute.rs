//! Runs one band on symbols, step by step.

use std::ops::Range;

use super::{
    blame,
    context::Context,
    fault::{Fault, InstructionId},
    group::Group,
    state::State,
    trees::{DoubledLeaf, Origin, Summer, Value},
    validate,
    writes::{self, PendingWrites},
};
use crate::{
    Band, Buffer, Collective, Content, Instruction, Order, Place, Step, chunk_map::Interval,
    numbering::Numbering,
};

/// It is told that a source of an instruction, given by its index, read so many chunks that hold
/// partial sums.
pub type PartialReadObserver<'a> = &'a mut dyn FnMut(InstructionId, usize, u64);

/// Returns the state after the band's last step. No tree in it holds a contribution twice.
///
/// `context` must already know the collective's members.
pub fn execute(
    context: &mut Context,
    collective: &Collective,
    band: &Band,
    numbering: &Numbering,
    after_step: &mut dyn FnMut(&Step),
    observer: Option<PartialReadObserver>,
) -> Result<State, Fault> {
    let mut executor = Executor {
        context,
        collective,
        band,
        numbering,
        state: State::new(collective),
        writes: PendingWrites::default(),
        operands: vec![],
        operand_ends: vec![],
        observer,
    };
    for (step_index, step) in (0..).zip(&band.steps) {
        for (index, instruction) in (0..).zip(step.iter()) {
            let id = InstructionId {
                step: step_index,
                index,
            };
            executor.execute_instruction(instruction, id)?;
        }
        executor.end_step(step_index)?;
        after_step(step);
    }
    if let Err(doubled) = executor.state.trees.check_remaining() {
        return Err(executor.blame_doubled_leaf(doubled));
    }
    Ok(executor.state)
}

/// Runs a band that is known to be right once more.
pub fn execute_proved(
    collective: &Collective,
    band: &Band,
    numbering: &Numbering,
    observer: Option<PartialReadObserver>,
) -> State {
    let highest_rank = collective.groups.iter().flatten().max();
    let ranks = highest_rank.map_or(0, |rank| rank.0 + 1);
    let mut context = Context::new(ranks, None, u64::MAX);
    let members = &mut context.members;
    members.add(collective).expect("its groups were proved");
    let state = execute(
        &mut context,
        collective,
        band,
        numbering,
        &mut |_| {},
        observer,
    );
    state.expect("the band was proved")
}

struct Executor<'a, 'topology, 'observer> {
    context: &'a mut Context<'topology>,
    collective: &'a Collective,
    band: &'a Band,
    /// The state and all intervals count their chunks in these numbers.
    numbering: &'a Numbering,
    /// The buffers here stay as they were before the current step until that step ends.
    state: State,
    writes: PendingWrites,
    /// The value of each source of the current instruction, at the current chunk.
    operands: Vec<Value>,
    /// The chunk at which each of `operands` ends, and its source has to be read again.
    operand_ends: Vec<u64>,
    observer: Option<PartialReadObserver<'observer>>,
}

impl Executor<'_, '_, '_> {
    /// Works through the instruction's chunks, one interval at a time. Within an interval no source
    /// changes its value, so one evaluation stands for all of its chunks.
    fn execute_instruction(
        &mut self,
        instruction: Instruction,
        id: InstructionId,
    ) -> Result<(), Fault> {
        let group =
            validate::check_instruction(self.context, self.collective, self.band, instruction)
                .map_err(|problem| {
                    Fault::of_instruction(self.collective, self.band, id, problem)
                })?;
        let summer = if instruction.in_switch {
            Summer::SwitchFor(self.context.members.get(instruction.to.rank).position() as u32)
        } else {
            Summer::AnyRank
        };
        let source_count = instruction.from.len();
        self.operands.resize(source_count, Value::UNWRITTEN);
        for mut remaining in self.numbering.ranges(id.step, id.index, instruction) {
            self.operand_ends.clear();
            self.operand_ends.resize(source_count, remaining.start);
            while !remaining.is_empty() {
                let end = self.read_operands(&group, instruction.from, id, remaining.clone())?;
                let written = self.evaluate(&group, id, summer, remaining.start..end)?;
                self.report_partial_reads(&group, id, written.length());
                self.writes.push(instruction.to, id.index, written);
                remaining.start = written.end;
            }
        }
        Ok(())
    }

    /// Sets the operands for the first of `chunks`, and returns the chunk at which one of them
    /// ends.
    fn read_operands(
        &mut self,
        group: &Group,
        sources: &[Place],
        id: InstructionId,
        chunks: Range<u64>,
    ) -> Result<u64, Fault> {
        let mut end = chunks.end;
        for (index, &source) in sources.iter().enumerate() {
            if self.operand_ends[index] == chunks.start {
                let interval = self.read(group, source, chunks.clone());
                self.operands[index] = interval.value;
                self.operand_ends[index] = interval.end;
            }
            if self.operands[index] == Value::UNWRITTEN {
                let chunk = self.numbering.original(chunks.start);
                return Err(blame::unwritten_read(group, id, source, chunk));
            }
            end = end.min(self.operand_ends[index]);
        }
        self.context.budget.spend(sources.len() as u64);
        match self.context.budget.check() {
            Ok(()) => Ok(end),
            Err(problem) => Err(Fault::of_band(self.collective, self.band, problem)),
        }
    }

    #[inline]
    fn report_partial_reads(&mut self, group: &Group, id: InstructionId, chunks: u64) {
        let Some(observer) = &mut self.observer else {
            return;
        };
        for (source, &value) in self.operands.iter().enumerate() {
            if self.state.content(group, value) == Content::PartialSum {
                observer(id, source, chunks);
            }
        }
    }

    /// Returns the first interval of `chunks` in a buffer.
    fn read(&mut self, group: &Group, source: Place, chunks: Range<u64>) -> Interval<Value> {
        if source.buffer == Buffer::IN {
            let position = self.context.members.get(source.rank).position();
            return read_input(group, self.numbering, position, chunks);
        }
        let buffer = self.state.buffer(source);
        let interval = buffer.first_interval(chunks);
        let cost = buffer.scan_cost(interval.length());
        self.context.budget.spend(cost);
        interval
    }

    /// Folds the operands, and returns what the instruction writes to the first interval of
    /// `chunks`.
    fn evaluate(
        &mut self,
        group: &Group,
        id: InstructionId,
        summer: Summer,
        chunks: Range<u64>,
    ) -> Result<Interval<Value>, Fault> {
        let origin = Origin {
            instruction: id,
            chunk: chunks.start,
        };
        let value = self.fold_operands(group, summer, origin)?;
        if value == Value::RESULT || !self.state.has_enough_leaves(group, value) {
            return Ok(Interval::new(chunks, value));
        }
        if let Err(doubled) = self.state.trees.check_leaves_distinct(value) {
            return Err(self.blame_doubled_leaf(doubled));
        }
        let chunk_count = self.numbering.chunk_count(group.chunk_count());
        Ok(self
            .state
            .record_complete(group, chunks, value, chunk_count))
    }

    fn fold_operands(
        &mut self,
        group: &Group,
        summer: Summer,
        origin: Origin,
    ) -> Result<Value, Fault> {
        if let [copied] = self.operands[..] {
            return Ok(copied);
        }
        // A result holds every contribution, so whatever is added to it is counted twice.
        if self.operands.contains(&Value::RESULT) {
            let trees = &self.state.trees;
            let origin = self.as_written(origin);
            return Err(blame::added_to_result(group, trees, origin, &self.operands));
        }
        // The tree order allows a + b for b + a, which has the same bits. So both become one tree.
        if let [left, right] = self.operands[..]
            && self.collective.order == Order::Tree
            && left.number() > right.number()
        {
            return Ok(self.state.trees.fold(&[right, left], summer, origin));
        }
        Ok(self.state.trees.fold(&self.operands, summer, origin))
    }

    /// Applies all writes of a step at once, so that none of its reads has seen one.
    fn end_step(&mut self, step: u32) -> Result<(), Fault> {
        let mut intervals = vec![];
        for writes in self.writes.by_destination() {
            let place = writes.place();
            let group_index = self.context.members.get(place.rank).group();
            let group = Group::new(self.collective, self.band, group_index);
            if let Err(mut overlap) = writes.sort_into(&mut intervals) {
                let chunk = self.numbering.original(overlap.interval.start);
                overlap.interval = Interval::new(chunk..chunk + 1, overlap.interval.value);
                let trees = &self.state.trees;
                return Err(blame::written_twice(&group, trees, step, place, overlap));
            }
            let chunk_count = self.numbering.chunk_count(group.chunk_count());
            let buffer = self.state.buffers.entry(place).or_default();
            for interval in writes::merged(&intervals) {
                let cost = buffer.scan_cost(interval.length());
                self.context.budget.spend(cost);
                buffer.set(interval.chunks(), interval.value, chunk_count);
            }
        }
        self.writes.clear();
        Ok(())
    }

    /// Groups share their trees, so the fold at fault may have been made first by another group.
    fn blame_doubled_leaf(&self, doubled: DoubledLeaf) -> Fault {
        let destination = doubled.origin.instruction.look_up(self.band).to;
        let group_index = self.context.members.get(destination.rank).group();
        let group = Group::new(self.collective, self.band, group_index);
        let origin = self.as_written(doubled.origin);
        blame::counted_twice(&group, origin, group.members[doubled.position])
    }

    /// Gives the chunk of an origin the number that it has in the schedule.
    fn as_written(&self, origin: Origin) -> Origin {
        let chunk = self.numbering.original(origin.chunk);
        Origin { chunk, ..origin }
    }
}

/// Returns the first interval of `chunks` in the input of the member at `position`.
fn read_input(
    group: &Group,
    numbering: &Numbering,
    position: usize,
    chunks: Range<u64>,
) -> Interval<Value> {
    let input = group.input_chunks(position);
    let Some(end) = numbering.buffer_range_end(&input, chunks.start) else {
        return Interval::new(chunks, Value::UNWRITTEN);
    };
    // If the collective only copies, one input alone has this chunk, so it is already the result.
    let value = if group.collective.kind.reduces() {
        Value::leaf(position)
    } else {
        Value::RESULT
    };
    Interval::new(chunks.start..end.min(chunks.end), value)
}
