//! One rank's handle on a group, for all collectives.
#![allow(unsafe_code)]

use std::{mem, sync::Arc, time::Duration};

use bytemuck::{cast_slice, cast_slice_mut};
use kanga_ir::{Accumulate, Kind, Op, Order};
use strum::VariantArray;
use tracing::{debug, info, warn};

use crate::{
    buffers::{Buffers, RawBuffers},
    call::Call,
    element::Element,
    error::Error,
    executor::{Executor, RankSchedule, RawBlock, VaryingBuffers, VaryingTables},
    hosts::Hosts,
    lowered::{Lowered, Members},
    operation::Operation,
    summation::Summation,
    transport::{Connection, Transport},
};

/// Makes a schedule for a call that has none, given the group's hosts and the order of its
/// sums. All ranks must get the same one.
pub type ScheduleCompiler = fn(Call, &Hosts, Order, Members) -> Result<Arc<Lowered>, String>;

/// Each list of pairs needs a schedule of its own. Beyond this many, the oldest one that was
/// compiled is forgotten.
const MAX_COMPILED_PERMUTES: usize = 64;

/// All members of the group must make the same calls in the same order, though each may choose
/// whether to call in place.
///
/// A call returns once this rank's output is complete and every peer has begun the same call. After
/// an error the output is unspecified. Peers that still need this rank get the same error, and so
/// does every later call.
pub struct Communicator {
    executor: Executor<Connection>,
    /// The schedules of each kind. Those that were loaded come before those that were compiled.
    schedules: [Vec<RankSchedule>; Kind::VARIANTS.len()],
    loaded_permutes: usize,
    varying_tables: VaryingTables,
    /// The blocks of the latest all_to_all_v: first those that it sent, and then those that it received.
    blocks: BlockList,
    /// What the caller asks of every reduction.
    summation: Summation,
    compile: ScheduleCompiler,
    /// Once a call has failed, the ranks are out of step for good.
    failure: Option<Error>,
}

#[derive(Default)]
struct BlockList(Vec<RawBlock>);

// SAFETY: the blocks are written afresh before each use.
unsafe impl Send for BlockList {}

impl Communicator {
    pub fn new(connection: Connection, compile: ScheduleCompiler) -> Communicator {
        let size = connection.hosts().by_position().len();
        let position = connection.position();
        Communicator {
            executor: Executor::new(connection, position, size),
            schedules: Default::default(),
            loaded_permutes: 0,
            varying_tables: VaryingTables::default(),
            blocks: BlockList(Vec::with_capacity(2 * size)),
            summation: Summation::default(),
            compile,
            failure: None,
        }
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.executor.transport.position()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.hosts().len()
    }

    /// Returns the host of each position.
    #[inline]
    pub fn hosts(&self) -> &[usize] {
        self.executor.transport.hosts().by_position()
    }

    #[inline]
    pub fn spans_hosts(&self) -> bool {
        self.executor.transport.hosts().count() > 1
    }

    /// Says whose programs a schedule must have for this rank to load it.
    pub fn members_to_lower(&self) -> Members {
        Members::needed_by(self.position(), self.hosts())
    }

    /// Sets how long one wait for a peer may last. `Duration::MAX` waits for ever.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.executor.transport.set_timeout(timeout);
    }

    pub fn summation(&self) -> Summation {
        self.summation
    }

    /// Makes all further reductions follow `order`.
    ///
    /// If a loaded schedule does not have it, that is an error, and nothing changes.
    pub fn set_order(&mut self, order: Order) -> Result<(), Error> {
        for schedule in self.schedules.iter().flatten() {
            if schedule.loaded_as.is_some() {
                check_order(schedule, order)?;
            }
        }
        if order != self.summation.order {
            for schedules in &mut self.schedules {
                schedules.retain(|it| it.loaded_as.is_some() || !it.rank.kind.reduces());
            }
        }
        self.summation.order = order;
        Ok(())
    }

    /// Gives all further reductions this accumulator, unless their loaded schedule asks for a wider.
    pub fn set_accumulate(&mut self, accumulate: Accumulate) {
        self.summation.accumulate = accumulate;
        for schedule in self.schedules.iter_mut().flatten() {
            schedule.ask_to_accumulate(accumulate);
        }
    }

    /// From now on, `lowered` serves all calls of its kind, root and pairs, whatever their type and
    /// operator.
    pub fn load(&mut self, lowered: &Lowered) -> Result<(), Error> {
        let mut schedule = self.prepare(lowered)?;
        schedule.loaded_as = Some(lowered.summation.accumulate);
        schedule.ask_to_accumulate(self.summation.accumulate);
        check_order(&schedule, self.summation.order)?;
        let call = schedule.call();
        self.log_schedule(call, lowered, "loaded");
        let replaced = self.find(call);
        let replaces_loaded = replaced.is_some_and(|index| index < self.loaded_permutes);
        if call.kind == Kind::Permute && !replaces_loaded {
            self.loaded_permutes += 1;
        }
        let schedules = &mut self.schedules[call.kind as usize];
        if let Some(index) = replaced {
            schedules.remove(index);
        }
        schedules.insert(0, schedule);
        Ok(())
    }

    /// Runs a collective whose blocks all have the same length.
    ///
    /// A buffer that this rank has no use for may be empty or as long as the other, and is left
    /// alone. Those are the input at a broadcast's receivers, the output away from a reduce's root,
    /// and the output where no pair of a permute ends.
    pub fn run<T: Element>(
        &mut self,
        call: Call,
        op: Op,
        mut buffers: Buffers<T>,
    ) -> Result<(), Error> {
        // SAFETY: the buffers have this type, and stay borrowed.
        unsafe { self.run_raw(call, Operation::new(T::DTYPE, op), buffers.as_raw()) }
    }

    /// Does the same on memory whose type is only known at run time.
    ///
    /// # Safety
    /// Each buffer that this rank has a use for is null or valid for its length, and nothing else
    /// uses it during the call.
    #[inline]
    pub unsafe fn run_raw(
        &mut self,
        call: Call,
        operation: Operation,
        buffers: RawBuffers,
    ) -> Result<(), Error> {
        // SAFETY: the schedule is this executor's, and the caller vouches for the memory.
        self.attempt(call, |executor, schedule| unsafe {
            executor.run(schedule, operation, buffers, false)
        })
    }

    /// Says whether a call with blocks of `block_bytes` can be eager. All ranks get the same answer.
    ///
    /// In an eager call a rank waits only for the data that it needs. So a broadcast's root waits for
    /// nobody, nobody waits for a reduce's root, and in an empty call nobody waits at all. Such calls
    /// fill a log, which the next ordinary call empties. The answer holds only for operations whose
    /// partial sums are as narrow as their elements.
    #[inline]
    pub fn can_be_eager(&mut self, call: Call, block_bytes: usize) -> Result<bool, Error> {
        self.attempt(call, |executor, schedule| {
            let slot_bytes = schedule.eager_slot_bytes(block_bytes);
            Ok(slot_bytes.is_some_and(|bytes| executor.transport.log_has_room(bytes)))
        })
    }

    /// Runs a call that [can be eager](Communicator::can_be_eager). If the ranks disagree on it,
    /// some may learn that only in a later call.
    ///
    /// # Safety
    /// As for [`Communicator::run_raw`].
    #[inline]
    pub unsafe fn run_eagerly(
        &mut self,
        call: Call,
        operation: Operation,
        buffers: RawBuffers,
    ) -> Result<(), Error> {
        // SAFETY: the schedule is this executor's, and the caller vouches for the memory.
        self.attempt(call, |executor, schedule| unsafe {
            executor.run(schedule, operation, buffers, true)
        })
    }

    /// Runs an all_to_all_v. Each buffer holds one block for each member, without gaps.
    pub fn run_v<T: Element>(
        &mut self,
        input: &[T],
        send_counts: &[usize],
        output: &mut [T],
        receive_counts: &[usize],
    ) -> Result<(), Error> {
        let buffers = VaryingBuffers {
            input: cast_slice(input),
            send_counts,
            output: cast_slice_mut(output),
            receive_counts,
        };
        self.run_v_on_bytes(Operation::moving(T::DTYPE), buffers)
    }

    /// Does the same on memory whose type is only known at run time.
    pub fn run_v_on_bytes(
        &mut self,
        operation: Operation,
        buffers: VaryingBuffers,
    ) -> Result<(), Error> {
        let element_bytes = operation.element.bytes();
        let VaryingBuffers {
            input,
            send_counts,
            output,
            receive_counts,
        } = buffers;
        let call = Call::of(Kind::AllToAllV);
        self.attempt(call, |_, schedule| {
            let rank = schedule.rank;
            rank.check_send_counts(input.len() / element_bytes, send_counts)?;
            rank.check_receive_counts(output.len() / element_bytes, receive_counts)
        })?;

        let mut blocks = mem::take(&mut self.blocks);
        blocks.0.clear();
        let inputs = (input.as_ptr().cast_mut(), send_counts);
        for (mut start, counts) in [inputs, (output.as_mut_ptr(), receive_counts)] {
            for &length in counts {
                blocks.0.push(RawBlock { start, length });
                start = start.wrapping_add(length * element_bytes);
            }
        }
        let (sent, received) = blocks.0.split_at(send_counts.len());
        // SAFETY: the blocks fill the two buffers, which stay borrowed.
        let outcome = unsafe { self.run_on_blocks(call.kind, operation, sent, received) };
        self.blocks = blocks;
        outcome
    }

    /// Runs an all_to_all_v, or an all-gather of unequal inputs, on blocks that may lie anywhere.
    ///
    /// # Safety
    /// The blocks that are sent can be read, and those that are received written. The latter overlap
    /// no other block, except that this rank's own may be the very one that it sends to itself.
    ///
    /// # Panics
    /// If the kind is another, or if there are not as many blocks as it has.
    pub unsafe fn run_on_blocks(
        &mut self,
        kind: Kind,
        operation: Operation,
        sent: &[RawBlock],
        received: &[RawBlock],
    ) -> Result<(), Error> {
        assert!(matches!(kind, Kind::AllToAllV | Kind::AllGather));
        let mut tables = mem::take(&mut self.varying_tables);
        let outcome = self.attempt(Call::of(kind), |executor, schedule| {
            assert_eq!(sent.len() as u64, schedule.rank.input.count);
            assert_eq!(received.len(), schedule.rank.size);
            // SAFETY: the schedule is this executor's, and the caller vouches for the memory.
            unsafe { executor.run_varying(schedule, operation, sent, received, &mut tables) }
        });
        self.varying_tables = tables;
        outcome
    }

    /// Ends the group, and returns the first error that it had.
    ///
    /// Even a call that is refused before it begins must end the group. Otherwise the peers would
    /// take this rank's next call for the refused one.
    #[cold]
    pub fn fail(&mut self, error: Error) -> Error {
        if let Some(first) = &self.failure {
            return first.clone();
        }
        self.executor.transport.abort(&error);
        warn!(position = self.position(), kind = ?error.kind(), %error, "aborted the group");
        self.failure.insert(error).clone()
    }

    /// Does `work` with the schedule for `call`. Any error ends the group.
    #[inline]
    fn attempt<R>(
        &mut self,
        call: Call,
        work: impl FnOnce(&mut Executor<Connection>, &mut RankSchedule) -> Result<R, Error>,
    ) -> Result<R, Error> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let index = match self.find(call) {
            Some(index) => index,
            None => self.compile(call).map_err(|error| self.fail(error))?,
        };
        let schedule = &mut self.schedules[call.kind as usize][index];
        work(&mut self.executor, schedule).map_err(|error| self.fail(error))
    }

    #[inline]
    fn find(&self, call: Call) -> Option<usize> {
        let mut schedules = self.schedules[call.kind as usize].iter();
        schedules.position(|schedule| schedule.serves(call))
    }

    /// Returns the index of the new schedule.
    #[cold]
    fn compile(&mut self, call: Call) -> Result<usize, Error> {
        Error::check_index("position", call.root, self.size())?;
        let pairs = &call.sorted_pairs(self.size())?;
        let call = Call { pairs, ..call };
        if let Some(index) = self.find(call) {
            return Ok(index);
        }
        let no_schedule = |cause| Error::NoSchedule {
            call: call.to_string(),
            cause,
        };
        let order = if call.kind.reduces() {
            self.summation.order
        } else {
            Order::Any
        };
        let hosts = self.executor.transport.hosts();
        let lowered =
            (self.compile)(call, hosts, order, self.members_to_lower()).map_err(no_schedule)?;
        let mut schedule = self.prepare(&lowered)?;
        schedule.ask_to_accumulate(self.summation.accumulate);
        if !schedule.serves(call) {
            let cause = "the one that was compiled is for another call";
            return Err(no_schedule(cause.into()));
        }
        self.log_schedule(call, &lowered, "compiled");

        let schedules = &mut self.schedules[call.kind as usize];
        let most_permutes = self.loaded_permutes + MAX_COMPILED_PERMUTES;
        if call.kind == Kind::Permute && schedules.len() >= most_permutes {
            debug!("forgot the oldest schedule that was compiled for a permute");
            schedules.remove(self.loaded_permutes);
        }
        schedules.push(schedule);
        Ok(schedules.len() - 1)
    }

    /// Ranks that log different fingerprints for one call have different schedules.
    fn log_schedule(&self, call: Call, lowered: &Lowered, origin: &str) {
        info!(
            position = self.position(),
            %call,
            bands = lowered.bands.len(),
            fingerprint = format_args!("{:08x}", lowered.fingerprint),
            "{origin} a schedule"
        );
    }

    fn prepare(&mut self, lowered: &Lowered) -> Result<RankSchedule, Error> {
        let scratch_bytes = self.executor.transport.scratch_bytes();
        let schedule = RankSchedule::new(lowered, self.position(), self.hosts(), scratch_bytes)?;
        self.executor.reserve_for(&schedule);
        if schedule.rank.kind == Kind::AllToAllV {
            self.varying_tables.reserve_for(&schedule);
        }
        Ok(schedule)
    }
}

fn check_order(loaded: &RankSchedule, asked: Order) -> Result<(), Error> {
    let proved = loaded.summation.order;
    if asked == Order::Any || asked == proved || !loaded.rank.kind.reduces() {
        return Ok(());
    }
    Err(Error::WrongOrder {
        call: loaded.call().to_string(),
        asked,
        proved,
    })
}
