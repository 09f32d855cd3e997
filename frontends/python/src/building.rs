//! The builder for Python. It wraps `kanga::builder`, and tells it which line of Python is calling.

use std::sync::Arc;

use kanga::{
    ErrorKind, bindings,
    builder::{self, Kind, Mistake, SourceLine},
};
use kanga_compiler::authored::{self, Declaration};
use kanga_ir::{
    limits,
    topology::{TopologySpec, source},
    units::Bytes,
};
use kanga_support::log;
use pyo3::{
    exceptions::PyTypeError,
    intern,
    prelude::*,
    sync::PyOnceLock,
    types::{PyRange, PyString},
};

use crate::{
    compiling::{Request, Schedule},
    errors::{error, invalid_argument},
    waiting::in_background,
};

/// The fields of `Algorithm` in `kanga_ccl/_building.py`.
#[derive(FromPyObject)]
pub struct Algorithm {
    function: Py<PyAny>,
    name: String,
    kind: String,
    ranks_may_differ: bool,
    min_size: String,
    max_size: Option<String>,
    only_where_faster: bool,
    file: Py<PyString>,
    line: u32,
}

/// Runs the algorithms on this thread, where their exceptions and a debugger are at home.
#[pyfunction]
pub fn build(py: Python, request: Request, algorithms: Vec<Algorithm>) -> PyResult<Schedule> {
    log::start();
    let max_sources = request.max_sources();
    let program = in_background(py, move || request.program())?;
    let declarations = algorithms.iter().map(|it| it.declaration(py));
    let declarations = declarations.collect::<PyResult<Vec<_>>>()?;

    let recorded = authored::run(&program, &declarations, &mut |index, group| {
        let function = &algorithms[index].function;
        call_with_group(py, function, group).map_err(Stop::Raised)
    });
    let recorded = match recorded {
        Ok(recorded) => recorded,
        Err(Stop::Raised(exception)) => return Err(exception),
        Err(Stop::Mistake(mistake)) => return Err(with_quoted_line(py, &mistake)),
    };
    match in_background(py, move || {
        Ok(authored::compile(&program, recorded, max_sources))
    })? {
        Ok(proved) => Ok(Schedule(bindings::schedule(proved))),
        Err(mistake) => Err(with_quoted_line(py, &mistake)),
    }
}

/// Returns the source of a machine with so many ranks on one switch.
#[pyfunction]
pub fn assumed_machine(ranks: i64) -> PyResult<String> {
    match u32::try_from(ranks) {
        Ok(ranks @ 1..=limits::RANKS) => {
            let spec = TopologySpec::assumed_switch(ranks);
            Ok(source::print(&spec, &source::Annotations::default()))
        }
        _ => Err(invalid_argument(format_args!(
            "a group has 1 to {} ranks, not {ranks}",
            limits::RANKS
        ))),
    }
}

/// Why the algorithms were not all run to their end.
enum Stop {
    Raised(PyErr),
    Mistake(Mistake),
}

impl From<Mistake> for Stop {
    fn from(mistake: Mistake) -> Stop {
        Stop::Mistake(mistake)
    }
}

impl Algorithm {
    fn declaration(&self, py: Python) -> PyResult<Declaration> {
        let Ok(kind) = self.kind.parse::<Kind>() else {
            let cause = format!(
                "{:?} is not a kind of collective, such as \"all_reduce\"",
                self.kind
            );
            return Err(invalid_argument(cause));
        };
        let parse_size = |text: &String| {
            let size = text.parse::<Bytes>();
            size.map_err(|cause| invalid_argument(format_args!("{text:?} is not a size: {cause}")))
        };
        let line = SourceLine {
            file: self.file.bind(py).to_string_lossy().into(),
            number: self.line,
        };
        Ok(Declaration {
            ranks_may_differ: self.ranks_may_differ,
            min_bytes: parse_size(&self.min_size)?,
            max_bytes: self.max_size.as_ref().map(parse_size).transpose()?,
            only_where_faster: self.only_where_faster,
            ..Declaration::new(&self.name, kind, line)
        })
    }
}

fn call_with_group(
    py: Python,
    function: &Py<PyAny>,
    group: builder::Group,
) -> PyResult<builder::Group> {
    let wrapper = Group {
        recording: Some(group),
        last_file: None,
    };
    let wrapper = Bound::new(py, wrapper)?;
    let outcome = function.call1(py, (&wrapper,));
    // The function may have kept the wrapper, which must refuse any further use.
    let group = wrapper.try_borrow_mut()?.recording.take();
    outcome?;
    Ok(group.expect("only this function takes it"))
}

/// A proof fails long after the line at fault has run, so no traceback would show that line.
fn with_quoted_line(py: Python, mistake: &Mistake) -> PyErr {
    let look_up = |line: &SourceLine| -> PyResult<String> {
        let linecache = py.import("linecache")?;
        linecache
            .call_method1("getline", (&*line.file, line.number))?
            .extract()
    };
    match mistake.line().map(look_up) {
        Some(Ok(text)) if !text.trim().is_empty() => error(
            mistake.kind(),
            format_args!("{mistake}\n    {}", text.trim()),
        ),
        _ => error(mistake.kind(), mistake),
    }
}

/// The ranks that run an algorithm together. They are numbered from 0, wherever they lie in the machine.
///
/// There is no need to write outputs. Once a rank holds something that the collective owes it, such
/// as a sum of all inputs, that is its output.
#[pyclass(module = "kanga_ccl")]
pub struct Group {
    /// This is `None` once the algorithm has returned.
    recording: Option<builder::Group>,
    /// The code that called last, and the name of its file.
    last_file: Option<(Py<PyAny>, Arc<str>)>,
}

#[pymethods]
impl Group {
    /// The number of ranks.
    #[getter]
    fn size(&mut self) -> PyResult<usize> {
        Ok(self.recording()?.size())
    }

    /// All ranks, as `range(size)`.
    #[getter]
    fn ranks<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyRange>> {
        PyRange::new(py, 0, self.size()? as isize)
    }

    /// The root of a broadcast or a reduce.
    #[getter]
    fn root(&mut self) -> PyResult<usize> {
        Ok(self.recording()?.root())
    }

    /// Each sender of a permute, with its receiver.
    #[getter]
    fn pairs(&mut self) -> PyResult<Vec<(usize, usize)>> {
        Ok(self.recording()?.pairs().to_vec())
    }

    /// The ranks of each node.
    #[getter]
    fn nodes(&mut self) -> PyResult<Vec<Vec<usize>>> {
        Ok(self.recording()?.nodes().to_vec())
    }

    /// The ranks in the order of this channel's cycle through the machine's links.
    ///
    /// An algorithm that reads it gets as many channels as the links can carry, unless `channels` is set.
    #[getter]
    fn ring(&mut self) -> PyResult<Vec<usize>> {
        Ok(self.recording()?.ring())
    }

    /// The number of the channel that is being written, counted from 0.
    #[getter]
    fn channel(&mut self) -> PyResult<usize> {
        Ok(self.recording()?.channel())
    }

    /// Returns a rank's input.
    ///
    /// The input of a reduce-scatter or an all-to-all has a block for each rank, and `block` says which one you mean.
    #[pyo3(signature = (rank, block = None))]
    fn input(this: &Bound<Group>, rank: i64, block: Option<i64>) -> PyResult<Data> {
        let mut group = this.try_borrow_mut()?;
        let rank = natural("rank", rank)?;
        let input = match block {
            Some(block) => group
                .recording()?
                .input_block(rank, natural("block", block)?),
            None => group.recording()?.input(rank),
        };
        Data::new(this, input)
    }

    /// Has the rank `at` read all `terms`, wherever they are, and fold them from left to right.
    #[pyo3(signature = (terms, *, at))]
    fn sum(this: &Bound<Group>, terms: &Bound<PyAny>, at: i64) -> PyResult<Data> {
        let mut all = vec![];
        for term in terms.try_iter()? {
            let term = term?;
            let Ok(term) = term.cast::<Data>() else {
                let found = term.get_type().name()?;
                return Err(PyTypeError::new_err(format!(
                    "a term must be Data, not {found}"
                )));
            };
            all.push(term.get().data);
        }
        Group::record_sum(this, &all, natural("rank", at)?)
    }

    /// Puts all further copies and sums in later steps than those so far.
    ///
    /// Without this, each takes the first step in which its operands are ready.
    fn next_step(&mut self) -> PyResult<()> {
        self.recording()?.next_step();
        Ok(())
    }
}

impl Group {
    fn recording(&mut self) -> PyResult<&mut builder::Group> {
        self.recording.as_mut().ok_or_else(|| {
            invalid_argument(
                "this belongs to a call of the algorithm that has returned: \
                 each group and each channel must start from its own inputs",
            )
        })
    }

    fn record_sum(this: &Bound<Group>, terms: &[builder::Data], at: usize) -> PyResult<Data> {
        let mut group = this.try_borrow_mut()?;
        let line = group.calling_line(this.py())?;
        let recording = group.recording()?;
        recording.set_line(line);
        Data::new(this, recording.sum(terms, at))
    }

    fn calling_line(&mut self, py: Python) -> PyResult<SourceLine> {
        static GET_FRAME: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let frame = GET_FRAME.import(py, "sys", "_getframe")?.call0()?;
        let code = frame.getattr(intern!(py, "f_code"))?;
        let file = match &self.last_file {
            Some((last_code, file)) if last_code.is(&code) => file.clone(),
            _ => {
                let name = code.getattr("co_filename")?.str()?;
                let file: Arc<str> = name.to_string_lossy().into();
                self.last_file = Some((code.unbind(), file.clone()));
                file
            }
        };
        let number: Option<u32> = frame.getattr(intern!(py, "f_lineno"))?.extract()?;
        Ok(SourceLine {
            file,
            number: number.unwrap_or(0),
        })
    }
}

/// A block, or a chunk of one, as one rank holds it. It never changes: a copy or a sum is new data.
#[pyclass(frozen, module = "kanga_ccl")]
pub struct Data {
    group: Py<Group>,
    data: builder::Data,
}

#[pymethods]
impl Data {
    /// The rank that holds it.
    #[getter]
    fn rank(&self) -> usize {
        self.data.rank()
    }

    /// Cuts it into `of` equal chunks, and returns the one at `index`. That moves nothing.
    fn chunk(&self, py: Python, index: i64, of: i64) -> PyResult<Data> {
        let chunk = self.data.chunk(natural("chunk", index)?, chunk_count(of)?);
        Data::new(self.group.bind(py), chunk)
    }

    /// Cuts it into `count` equal chunks, and returns them all.
    fn split(&self, py: Python, count: i64) -> PyResult<Vec<Data>> {
        let chunks = self.data.split(chunk_count(count)?).map_err(raise_here)?;
        let wrap = |chunk| Data::new(self.group.bind(py), Ok(chunk));
        chunks.into_iter().map(wrap).collect()
    }

    /// Sends it to a rank, and returns that rank's copy. If it is there already, nothing moves.
    fn copy_to(&self, py: Python, rank: i64) -> PyResult<Data> {
        Group::record_sum(self.group.bind(py), &[self.data], natural("rank", rank)?)
    }

    /// Sends `other` to the rank that holds this, and returns their sum there.
    fn add(&self, py: Python, other: &Data) -> PyResult<Data> {
        Group::record_sum(self.group.bind(py), &[self.data, other.data], self.rank())
    }

    fn __repr__(&self) -> String {
        format!("<kanga_ccl.Data at rank {}>", self.rank())
    }
}

impl Data {
    fn new(group: &Bound<Group>, made: Result<builder::Data, Mistake>) -> PyResult<Data> {
        Ok(Data {
            group: group.clone().unbind(),
            data: made.map_err(raise_here)?,
        })
    }
}

/// The exception is raised in the user's own line, so its traceback shows the place.
fn raise_here(mistake: Mistake) -> PyErr {
    error(mistake.kind(), mistake.message())
}

/// Unlike a list's index, a negative number here is far more often a mistake than meant.
fn natural(noun: &str, number: i64) -> PyResult<usize> {
    usize::try_from(number).map_err(|_| {
        let cause = format!("there is no {noun} {number}: {noun}s are numbered from 0");
        error(ErrorKind::InvalidArgument, cause)
    })
}

fn chunk_count(count: i64) -> PyResult<usize> {
    match usize::try_from(count) {
        Ok(count) if count > 0 => Ok(count),
        _ => Err(invalid_argument(format_args!(
            "data cannot be cut into {count} chunks"
        ))),
    }
}
