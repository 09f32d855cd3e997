//! One rank's end of a group.

use std::{fmt, time::Duration};

use kanga_cpu::{Call, Connection, DEFAULT_TIMEOUT, JoinSettings, MemorySize, mpi, tcp};
use kanga_ir::Kind;

use crate::{Accumulate, Buffers, Element, Error, Op, Order, Schedule};

/// One member of a group of threads, of processes on one host or on several, or of ranks in an MPI job.
///
/// All members must make the same calls in the same order. A call returns once this member's output is complete. It
/// takes any length, and its size picks the schedule's band. Below, p is the group's size and n any length.
///
/// The first call of each collective compiles a schedule for the machine, unless one is [loaded](Self::load).
///
/// After a failed call the output is unspecified, and the group is finished: peers and later calls get that error too.
pub struct Communicator {
    pub(crate) runtime: kanga_cpu::Communicator,
}

impl Communicator {
    pub(crate) fn new(connection: Connection) -> Communicator {
        #[cfg(feature = "compiler")]
        let compile = crate::machine::supply;
        #[cfg(not(feature = "compiler"))]
        let compile: kanga_cpu::ScheduleCompiler =
            |_, _, _, _| Err("this program has no compiler to make one".into());
        let runtime = kanga_cpu::Communicator::new(connection, compile);
        Communicator { runtime }
    }

    /// A group within this process. Element i has position i, and belongs on a thread of its own.
    pub fn threads(size: usize) -> Result<Vec<Communicator>, Error> {
        kanga_support::log::start();
        let connections = Connection::threads(size, MemorySize::DEFAULT)?;
        Ok(connections.into_iter().map(Communicator::new).collect())
    }

    /// Joins the `size` processes of this user, host and job that give the same `name`, over shared
    /// memory. `timeout` is for the others to come, and then for calls.
    ///
    /// A launcher such as torchrun, mpirun or Slurm tells jobs apart. Without one, groups that form
    /// at the same time need different names, or different values of the variable `KANGA_JOB`.
    pub fn processes(
        name: &str,
        position: usize,
        size: usize,
        timeout: Duration,
    ) -> Result<Communicator, Error> {
        kanga_support::log::start();
        let connection = Connection::processes(name, position, size, MemorySize::DEFAULT, timeout)?;
        Ok(Communicator::new(connection))
    }

    /// Joins `size` processes on any hosts, without MPI. Members on one host use shared memory, and the rest use TCP.
    ///
    /// `address` is a name or an IP address of position 0 with a free port, such as `"node1:29400"`. That member
    /// listens there until all have come. Only those that have the same `secret` are admitted, so give each job a
    /// long random one. The data is not encrypted. `timeout` is for the others to come, and then for calls.
    pub fn tcp(
        address: &str,
        secret: &[u8],
        position: usize,
        size: usize,
        timeout: Duration,
    ) -> Result<Communicator, Error> {
        kanga_support::log::start();
        let meeting = tcp::Meeting {
            address,
            secret,
            position,
            size,
            timeout,
        };
        let settings = JoinSettings::on_this_host(MemorySize::DEFAULT, timeout);
        let connection = Connection::join(&mut meeting.attend()?, &settings)?;
        Ok(Communicator::new(connection))
    }

    /// Joins those ranks of the MPI job that give the same `group`, in their order. Every rank of the
    /// job must call it. Members on one host use shared memory, and the rest use MPI.
    ///
    /// Unless the program has started MPI, this finds the library, starts it, and ends it when the
    /// process exits. Otherwise the program's level of thread support holds for the communicator too.
    pub fn mpi(group: u16) -> Result<Communicator, Error> {
        kanga_support::log::start();
        let settings = JoinSettings::on_this_host(MemorySize::DEFAULT, DEFAULT_TIMEOUT);
        let connection = Connection::join(&mut mpi::split_world(group)?, &settings)?;
        Ok(Communicator::new(connection))
    }

    /// Takes one group of a collective, counted from 0, as the schedule for all calls of its kind, root and pairs,
    /// whatever their type and operator. Every member must load the same.
    ///
    /// A group of another size is an error, and so is a reduction that lacks the [order](Self::set_order) that has been
    /// set. An error changes nothing. Returns warnings, such as that the members lie on hosts
    /// otherwise than the schedule expects.
    pub fn load(
        &mut self,
        schedule: &Schedule,
        collective: &str,
        group: usize,
    ) -> Result<Vec<String>, Error> {
        let lowered = schedule.lower(collective, group, self.runtime.members_to_lower())?;
        self.runtime.load(&lowered)?;
        Ok(lowered
            .misplacement(self.runtime.hosts())
            .into_iter()
            .collect())
    }

    /// Its place in the group, from 0.
    pub fn position(&self) -> usize {
        self.runtime.position()
    }

    /// The number of members.
    pub fn size(&self) -> usize {
        self.runtime.size()
    }

    /// How long one wait for a peer may last. It is a minute unless set; `Duration::MAX` waits for ever.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.runtime.set_timeout(timeout);
    }

    /// Makes all further reductions follow `order`. Every member must set the same.
    ///
    /// If a schedule has been loaded for a reduction and lacks that order, this is an error and changes nothing.
    pub fn set_order(&mut self, order: Order) -> Result<(), Error> {
        Ok(self.runtime.set_order(order.inner())?)
    }

    /// Sets the type of the partial results in all further reductions of `f16` and `bf16`. Every member must set the
    /// same. A loaded schedule that asks for `f32` keeps it.
    pub fn set_accumulate(&mut self, accumulate: Accumulate) {
        self.runtime.set_accumulate(accumulate.inner());
    }

    /// Every member gets the fold of all inputs. Both buffers are n long.
    pub fn all_reduce<T: Element>(&mut self, buffers: Buffers<T>, op: Op) -> Result<(), Error> {
        self.run(Call::of(Kind::AllReduce), op, buffers)
    }

    /// Member g gets the fold of block g of all inputs. The input is p·n long, and the output n.
    pub fn reduce_scatter<T: Element>(&mut self, buffers: Buffers<T>, op: Op) -> Result<(), Error> {
        self.run(Call::of(Kind::ReduceScatter), op, buffers)
    }

    /// Every member gets all inputs, in order. The input is n long, and the output p·n.
    pub fn all_gather<T: Element>(&mut self, buffers: Buffers<T>) -> Result<(), Error> {
        self.run(Call::of(Kind::AllGather), Op::Sum, buffers)
    }

    /// Block d of member s's input becomes block s of member d's output. Both buffers are p·n long.
    pub fn all_to_all<T: Element>(&mut self, buffers: Buffers<T>) -> Result<(), Error> {
        self.run(Call::of(Kind::AllToAll), Op::Sum, buffers)
    }

    /// The same with a count for each block. Blocks lie in order and without gaps.
    pub fn all_to_all_v<T: Element>(
        &mut self,
        input: &[T],
        send_counts: &[usize],
        output: &mut [T],
        receive_counts: &[usize],
    ) -> Result<(), Error> {
        Ok(self
            .runtime
            .run_v(input, send_counts, output, receive_counts)?)
    }

    /// Every member gets the input of the one at position `root`. Only that one needs an input.
    pub fn broadcast<T: Element>(&mut self, buffers: Buffers<T>, root: usize) -> Result<(), Error> {
        self.run(Call::rooted(Kind::Broadcast, root), Op::Sum, buffers)
    }

    /// The member at position `root` gets the fold of all inputs. Only that one needs an output.
    pub fn reduce<T: Element>(
        &mut self,
        buffers: Buffers<T>,
        op: Op,
        root: usize,
    ) -> Result<(), Error> {
        self.run(Call::rooted(Kind::Reduce, root), op, buffers)
    }

    /// For each `(sender, receiver)`, the receiver gets the sender's input. No position may send or receive twice.
    /// Every member passes an input, and only receivers need an output.
    pub fn permute<T: Element>(
        &mut self,
        buffers: Buffers<T>,
        pairs: &[(usize, usize)],
    ) -> Result<(), Error> {
        self.run(
            Call {
                pairs,
                ..Call::of(Kind::Permute)
            },
            Op::Sum,
            buffers,
        )
    }

    fn run<T: Element>(&mut self, call: Call, op: Op, buffers: Buffers<T>) -> Result<(), Error> {
        Ok(self.runtime.run(call, op.inner(), buffers.inner())?)
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Communicator")
            .field("position", &self.position())
            .field("size", &self.size())
            .finish()
    }
}
