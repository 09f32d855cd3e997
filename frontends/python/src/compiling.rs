//! Sources and schedules. All calls into the compiler are here; the package reads the files.

use std::{borrow::Cow, fmt::Display, io, path::PathBuf};

use kanga::{ErrorKind, bindings};
use kanga_compiler::{Diagnostics, Explanation, Options, Overrides, Program, Source};
use kanga_ir::{
    Proved, Topology, json, limits, listing, prove::prove_within, topology::TopologySpec,
};
use kanga_support::{log, memory, text};
use pyo3::{
    prelude::*,
    pybacked::PyBackedBytes,
    types::{PyBytes, PyTuple},
};

use crate::{
    errors::{self, error, invalid_argument},
    waiting::in_background,
};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request {
    /// What messages call the file.
    name: String,
    path: Option<PathBuf>,
    contents: PyBackedBytes,
    collective: Option<String>,
    settings: Vec<(String, String)>,
    max_sources: Option<u64>,
}

/// Returns the schedule, and its warnings as one text.
#[pyfunction]
pub fn compile(py: Python, request: Request) -> PyResult<(Schedule, String)> {
    log::start();
    in_background(py, move || {
        let program = request.program()?;
        if program.requests.is_empty() {
            let cause = "it has no collective: add one, such as `collective sum = all_reduce()`";
            return Err(request.refuse(ErrorKind::Source, cause));
        }
        let options = Options {
            max_sources: request.max_sources(),
            ..Options::default()
        };
        let compiled = kanga_compiler::compile(&program, options, &mut |_, _| {});
        let compiled = compiled.map_err(from_diagnostics)?;
        let schedule = Schedule(bindings::schedule(compiled.schedule));
        Ok((schedule, compiled.warnings.to_string()))
    })
}

/// Returns the explanation as JSON and as text.
#[pyfunction]
pub fn explain(py: Python, request: Request) -> PyResult<(String, String)> {
    log::start();
    in_background(py, move || {
        let explanation = kanga_compiler::explain(&request.program()?, request.max_sources());
        Ok(json_and_text(&explanation.map_err(from_diagnostics)?))
    })
}

/// Does the same for a schedule. It has no use for the contents of `request`.
#[pyfunction]
pub fn explain_schedule(
    py: Python,
    schedule: &Schedule,
    request: Request,
) -> PyResult<(String, String)> {
    let mut size = None;
    for (key, value) in &request.settings {
        if key != "size" {
            let cause = format!("the schedule is compiled already, so `{key}` cannot be set");
            return Err(invalid_argument(cause));
        }
        size = Some(value.parse().map_err(invalid_argument)?);
    }
    let schedule = schedule.0.clone();
    in_background(py, move || {
        let mut proved = Cow::Borrowed(bindings::proved(&schedule));
        if let Some(name) = &request.collective {
            let index = proved
                .find(name)
                .map_err(|cause| error(ErrorKind::Schedule, cause))?;
            proved = Cow::Owned(proved.only(index));
        }
        if proved.topology.is_none() {
            let topology = Topology::new(TopologySpec::assumed_switch(proved.ranks));
            let moved = proved
                .into_owned()
                .on(topology.expect("one switch is a valid machine"));
            proved = Cow::Owned(moved.map_err(|fault| error(ErrorKind::Schedule, fault))?);
        }
        let explanation = kanga_compiler::explain_stored(&proved, size, request.max_sources());
        Ok(json_and_text(
            &explanation.map_err(|cause| error(ErrorKind::Schedule, cause))?,
        ))
    })
}

#[pyfunction]
pub fn is_schedule(request: Request) -> bool {
    request.is_schedule()
}

fn json_and_text(explanation: &Explanation) -> (String, String) {
    let json = serde_json::to_string(explanation).expect("an explanation is plain data");
    (json, explanation.to_string())
}

#[pyfunction]
pub fn load(py: Python, request: Request) -> PyResult<Schedule> {
    log::start();
    in_background(py, move || {
        let schedule = kanga_ir::Schedule::read(&request.contents);
        let schedule = schedule.map_err(|cause| request.refuse(cause.kind(), cause))?;
        let proved = prove_within(schedule, request.max_sources(), &mut |_| {});
        let proved = proved.map_err(|fault| request.refuse(ErrorKind::Schedule, fault))?;
        Ok(Schedule(bindings::schedule(proved)))
    })
}

impl Request {
    pub fn program(&self) -> PyResult<Program> {
        if self.is_schedule() {
            let cause = "this is a schedule and not a source: `load` reads it";
            return Err(self.refuse(ErrorKind::Source, cause));
        }
        let source = Source {
            name: self.name.clone(),
            path: self.path.clone(),
            bytes: self.contents.to_vec(),
        };
        let overrides = Overrides {
            collective: self.collective.clone(),
            settings: self.settings.clone(),
        };
        kanga_compiler::elaborate(source, &overrides).map_err(from_diagnostics)
    }

    fn is_schedule(&self) -> bool {
        kanga_ir::Schedule::is_schedule(&text::decode(&self.contents))
    }

    pub fn max_sources(&self) -> u64 {
        self.max_sources.unwrap_or(limits::SOURCES)
    }

    fn refuse(&self, kind: ErrorKind, cause: impl Display) -> PyErr {
        error(kind, format_args!("{}: {cause}", self.name))
    }
}

fn from_diagnostics(diagnostics: Diagnostics) -> PyErr {
    error(diagnostics.kind(), diagnostics)
}

/// One or more collectives, proved right. It comes from `compile` or `load`, and can be pickled.
#[pyclass(frozen, module = "kanga_ccl")]
pub struct Schedule(pub kanga::Schedule);

#[pymethods]
impl Schedule {
    /// The names of its collectives, in the order of the file.
    #[getter]
    fn collectives(&self) -> Vec<&str> {
        self.0.collectives().collect()
    }

    /// The number of members in one group of a collective, which needs no name if it is the only one.
    #[pyo3(signature = (collective = None, group = 0))]
    fn group_size(&self, collective: Option<&str>, group: usize) -> PyResult<usize> {
        self.0
            .group_size(self.choose(collective)?, group)
            .map_err(errors::from_library)
    }

    /// The file that runtimes load.
    fn to_json(&self, py: Python) -> PyResult<String> {
        self.write(py, json::write)
    }

    /// The listing, for people.
    fn to_listing(&self, py: Python) -> PyResult<String> {
        self.write(py, listing::write)
    }

    /// The summary of the listing, for `kanga diff` and `kanga compile --check`.
    fn to_digest(&self, py: Python) -> PyResult<String> {
        self.write(py, |proved, out| listing::Digest::of(proved).write(out))
    }

    fn __repr__(&self) -> String {
        format!("<kanga_ccl.Schedule of {}>", self.collectives().join(", "))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let load = py.import("kanga_ccl")?.getattr("load")?;
        (load, (PyBytes::new(py, self.to_json(py)?.as_bytes()),)).into_pyobject(py)
    }
}

impl Schedule {
    pub fn choose<'a>(&'a self, collective: Option<&'a str>) -> PyResult<&'a str> {
        match (collective, &self.collectives()[..]) {
            (Some(name), _) | (None, &[name]) => Ok(name),
            (None, names) => Err(invalid_argument(format_args!(
                "name one of the schedule's collectives: {}",
                names.join(", ")
            ))),
        }
    }

    fn write(
        &self,
        py: Python,
        write: fn(&Proved, &mut dyn io::Write) -> io::Result<()>,
    ) -> PyResult<String> {
        let mut text = CheckedBuffer::default();
        let written = py.detach(|| write(bindings::proved(&self.0), &mut text));
        written.map_err(|cause| {
            error(
                ErrorKind::OutOfMemory,
                format_args!("the schedule's text {cause}"),
            )
        })?;
        Ok(String::from_utf8(text.0).expect("kanga writes UTF-8"))
    }
}

/// A buffer that refuses to grow beyond the free memory.
#[derive(Default)]
struct CheckedBuffer(Vec<u8>);

impl io::Write for CheckedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > self.0.capacity() {
            // The buffer doubles, and the check's margin leaves room for Python's copy of it.
            memory::check(self.0.capacity() as u64).map_err(io::Error::other)?;
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
