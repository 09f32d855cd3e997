//! The class `Communicator`. Its doc comments are Python's docstrings.

use std::sync::Arc;

use kanga::bindings::{
    self, Kind,
    runtime::{Purpose, Summation},
};
use pyo3::{exceptions::PyValueError, prelude::*, types::PyTuple};

use crate::{
    calls::{Arguments, FixedCall, VaryingCall},
    compiling::Schedule,
    errors,
    guard::GuardedCommunicator,
    waiting::{self, duration},
};

type Object<'py> = Bound<'py, PyAny>;

/// One member of a group of threads, of processes on one host or on several, or of ranks in an MPI job.
///
/// All members must make the same calls in the same order. A buffer is a C-contiguous NumPy array, a
/// CPU tensor, or any other object with the buffer protocol, and may have any shape. A call without
/// an `output` is in place, in a buffer as long as the larger of the two. Below, p is the group's
/// size and n any length.
///
/// After a failed call the output is unspecified, and the group is finished. Its peers and its later
/// calls get that error too.
#[pyclass(frozen, module = "kanga_ccl")]
pub struct Communicator {
    pub guarded: Arc<GuardedCommunicator>,
    purpose: Purpose,
    /// Its place in the group, from 0.
    #[pyo3(get)]
    pub position: usize,
    /// The number of members.
    #[pyo3(get)]
    pub size: usize,
}

#[pymethods]
impl Communicator {
    /// Makes a group within this process. Element i has position i, and belongs on a thread of its own.
    #[staticmethod]
    fn threads(size: usize) -> PyResult<Vec<Communicator>> {
        let communicators = kanga::Communicator::threads(size).map_err(errors::from_library)?;
        Ok(communicators.into_iter().map(Communicator::new).collect())
    }

    /// Joins the `size` processes of this user, host and job that give the same `name`, over shared
    /// memory. `timeout` is in seconds, for the others to come and then for calls.
    ///
    /// A launcher such as torchrun, mpirun or Slurm tells jobs apart. Without one, groups that form
    /// at the same time need different names, or different values of the variable KANGA_JOB.
    #[staticmethod]
    #[pyo3(signature = (name, position, size, *, timeout = 60.0))]
    fn processes(
        py: Python,
        name: &str,
        position: usize,
        size: usize,
        timeout: f64,
    ) -> PyResult<Communicator> {
        let timeout = duration(timeout)?;
        let join = || kanga::Communicator::processes(name, position, size, timeout);
        waiting::for_peers(py, || false, join).map(Communicator::new)
    }

    /// Joins `size` processes on any hosts, without MPI. Members on one host use shared memory, and the
    /// rest use TCP. `timeout` is in seconds, for the others to come and then for calls.
    ///
    /// `address` is a name or an IP address of position 0 with a free port, such as "node1:29400". That
    /// member listens there until all have come. Only those that have the same `secret` are admitted, so
    /// give each job a long random text. The data is not encrypted.
    #[staticmethod]
    #[pyo3(signature = (address, position, size, *, secret, timeout = 60.0))]
    fn tcp(
        py: Python,
        address: &str,
        position: usize,
        size: usize,
        secret: &str,
        timeout: f64,
    ) -> PyResult<Communicator> {
        let timeout = duration(timeout)?;
        let join = || kanga::Communicator::tcp(address, secret.as_bytes(), position, size, timeout);
        waiting::for_peers(py, || false, join).map(Communicator::new)
    }

    /// Joins those ranks of the MPI job that give the same `group`, in their order. Every rank of the
    /// job must call it. Unless the program has started MPI, this starts it, and ends it when the
    /// process exits.
    #[staticmethod]
    #[pyo3(signature = (group = 0))]
    fn mpi(py: Python, group: u16) -> PyResult<Communicator> {
        waiting::for_peers(py, || false, || kanga::Communicator::mpi(group)).map(Communicator::new)
    }

    /// Takes one group of a collective as the schedule for all calls of its kind, root and pairs. The
    /// collective needs no name if it is the only one. Every member must load the same. An error
    /// changes nothing.
    #[pyo3(signature = (schedule, collective = None, group = 0))]
    fn load(
        &self,
        py: Python,
        schedule: &Schedule,
        collective: Option<&str>,
        group: usize,
    ) -> PyResult<()> {
        let collective = schedule.choose(collective)?;
        let warnings = self.guarded.with(|communicator| {
            let loaded = py.detach(|| communicator.load(&schedule.0, collective, group));
            loaded.map_err(errors::from_library)
        })?;
        errors::warn(py, warnings)
    }

    /// Sets how long one wait for a peer may last. It is a minute unless set, and `math.inf` waits
    /// for ever.
    fn set_timeout(&self, seconds: f64) -> PyResult<()> {
        self.guarded.with(|communicator| {
            communicator.set_timeout(duration(seconds)?);
            Ok(())
        })
    }

    /// Makes all further reductions follow an order: "any", "fixed" or "tree". Every member must set
    /// the same. If a schedule has been loaded for a reduction and lacks that order, this is an error
    /// and changes nothing.
    fn set_order(&self, order: &str) -> PyResult<()> {
        let order = bindings::parse_order(order).map_err(|choices| {
            errors::invalid_argument(format_args!(
                "the order is {order:?}, and should be {choices}"
            ))
        })?;
        self.guarded.with(|communicator| {
            let outcome = bindings::raw(communicator).set_order(order);
            outcome.map_err(|error| errors::from_library(error.into()))
        })
    }

    /// With "f32", all further reductions of float16 and bfloat16 keep their partial results in
    /// float32. "none" turns that off. Every member must set the same.
    fn set_accumulate(&self, accumulate: &str) -> PyResult<()> {
        let accumulate = bindings::parse_accumulate(accumulate).map_err(|choices| {
            let cause = format_args!("the accumulator is {accumulate:?}, and should be {choices}");
            errors::invalid_argument(cause)
        })?;
        self.guarded.with(|communicator| {
            bindings::raw(communicator).set_accumulate(accumulate);
            Ok(())
        })
    }

    /// The order that has been set.
    #[getter]
    fn order(&self) -> PyResult<String> {
        Ok(self.summation()?.order.to_string())
    }

    /// The accumulator that has been set.
    #[getter]
    fn accumulate(&self) -> PyResult<String> {
        Ok(self.summation()?.accumulate.to_string())
    }

    /// Leaves the group. A call in which another thread is waiting fails.
    fn close(&self) {
        self.guarded.close();
    }

    /// Every member gets the reduction of all inputs. Both buffers are n long.
    #[pyo3(signature = (input, output = None, *, op = "sum"))]
    fn all_reduce(&self, input: &Object, output: Option<&Object>, op: &str) -> PyResult<()> {
        let mut arguments = Arguments::of(Kind::AllReduce);
        arguments.op = op;
        self.call(arguments, input, output)
    }

    /// Member g gets the reduction of block g of all inputs. The input is p·n long, and the output n.
    #[pyo3(signature = (input, output = None, *, op = "sum"))]
    fn reduce_scatter(&self, input: &Object, output: Option<&Object>, op: &str) -> PyResult<()> {
        let mut arguments = Arguments::of(Kind::ReduceScatter);
        arguments.op = op;
        self.call(arguments, input, output)
    }

    /// Every member gets all inputs, in order. The input is n long, and the output p·n.
    #[pyo3(signature = (input, output = None))]
    fn all_gather(&self, input: &Object, output: Option<&Object>) -> PyResult<()> {
        self.call(Arguments::of(Kind::AllGather), input, output)
    }

    /// Block d of member s's input becomes block s of member d's output. Both buffers are p·n long.
    #[pyo3(signature = (input, output = None))]
    fn all_to_all(&self, input: &Object, output: Option<&Object>) -> PyResult<()> {
        self.call(Arguments::of(Kind::AllToAll), input, output)
    }

    /// This is an all-to-all with a count of elements for each block. The blocks lie in order and
    /// without gaps.
    fn all_to_all_v(
        &self,
        input: &Object,
        send_counts: Vec<i64>,
        output: &Object,
        receive_counts: Vec<i64>,
    ) -> PyResult<()> {
        self.guarded.call(input.py(), || {
            VaryingCall::new(self.purpose, input, &send_counts, output, &receive_counts)
        })
    }

    /// Every member gets the input of the one at position `root`. The others' inputs may be empty.
    #[pyo3(signature = (input, output = None, *, root = 0))]
    fn broadcast(&self, input: &Object, output: Option<&Object>, root: i64) -> PyResult<()> {
        let mut arguments = Arguments::of(Kind::Broadcast);
        arguments.root = root;
        self.call(arguments, input, output)
    }

    /// The member at position `root` gets the reduction of all inputs. The others' outputs may be empty.
    #[pyo3(signature = (input, output = None, *, op = "sum", root = 0))]
    fn reduce(&self, input: &Object, output: Option<&Object>, op: &str, root: i64) -> PyResult<()> {
        let mut arguments = Arguments::of(Kind::Reduce);
        arguments.op = op;
        arguments.root = root;
        self.call(arguments, input, output)
    }

    /// For each `(sender, receiver)`, the receiver gets the sender's input. No position may send or
    /// receive twice.
    #[pyo3(signature = (input, output = None, *, pairs))]
    fn permute(
        &self,
        input: &Object,
        output: Option<&Object>,
        pairs: Vec<[i64; 2]>,
    ) -> PyResult<()> {
        let mut arguments = Arguments::of(Kind::Permute);
        arguments.pairs = &pairs;
        self.call(arguments, input, output)
    }

    /// Returns the same member, for a call that the PyTorch backend builds out of other collectives.
    /// Those then pair up only with calls of the same purpose, and errors name that purpose.
    #[pyo3(signature = (purpose, root = 0))]
    fn _for_purpose(&self, purpose: &str, root: usize) -> PyResult<Communicator> {
        let purpose = match purpose {
            "barrier" => Purpose::Barrier,
            "gather" => Purpose::Gather { root },
            "scatter" => Purpose::Scatter { root },
            "uneven_all_gather" => Purpose::UnevenAllGather,
            "uneven_reduce_scatter" => Purpose::UnevenReduceScatter,
            "sparse_all_reduce" => Purpose::SparseAllReduce,
            "coalesced" => Purpose::Coalesced,
            "maybe_complex" => Purpose::MaybeComplex,
            _ => return Err(PyValueError::new_err(format!("{purpose:?} is no purpose"))),
        };
        Ok(Communicator {
            guarded: self.guarded.clone(),
            purpose,
            ..*self
        })
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<PyTuple>) {
        self.close();
    }

    fn __repr__(&self) -> String {
        let Communicator { position, size, .. } = self;
        format!("<kanga_ccl.Communicator at position {position} of {size}>")
    }
}

impl Communicator {
    pub fn new(communicator: kanga::Communicator) -> Communicator {
        Communicator {
            position: communicator.position(),
            size: communicator.size(),
            purpose: Purpose::Plain,
            guarded: Arc::new(GuardedCommunicator::new(communicator)),
        }
    }

    fn summation(&self) -> PyResult<Summation> {
        self.guarded
            .with(|communicator| Ok(bindings::raw(communicator).summation()))
    }

    fn call(&self, arguments: Arguments, input: &Object, output: Option<&Object>) -> PyResult<()> {
        self.guarded.call(input.py(), || {
            FixedCall::new(arguments, self.purpose, self.position, input, output)
        })
    }
}
