//! The runtime's queue of calls, for jobs that are Python callables.

use std::{
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use kanga::{
    ErrorKind,
    bindings::runtime::{self, QueueError, Stopwatch},
};
use pyo3::{exceptions::PyBaseException, prelude::*};

use crate::{
    calls::Arguments,
    communicator::Communicator,
    errors::error,
    guard::Owner,
    shortcut,
    waiting::{self, SIGNALS_EVERY},
};

/// Runs the calls of one group in order.
#[pyclass(frozen, module = "kanga_ccl._native")]
pub struct CallQueue {
    queue: Arc<runtime::CallQueue>,
    owner: Owner,
}

#[pymethods]
impl CallQueue {
    #[new]
    fn new() -> CallQueue {
        CallQueue {
            queue: Arc::default(),
            owner: Owner::this_process(),
        }
    }

    /// Runs `job` on this thread if it is next in the order, and says whether it did. An asynchronous
    /// call must not block, so it runs here only if it comes from a callback.
    fn try_run(&self, job: &Bound<PyAny>, is_async: bool) -> PyResult<bool> {
        self.owner.check("process group")?;
        if is_async && !self.queue.has_turn() {
            return Ok(false);
        }
        let Some(_turn) = self.queue.try_take_turn().map_err(refusal)? else {
            return Ok(false);
        };
        job.call0()?;
        Ok(true)
    }

    /// Makes a blocking call on plain tensors if it is next in the order, and says whether it did.
    fn try_shortcut(
        &self,
        communicator: &Communicator,
        kind: &str,
        input: &Bound<PyAny>,
        output: Option<&Bound<PyAny>>,
        op: &str,
        root: i64,
    ) -> PyResult<bool> {
        self.owner.check("process group")?;
        let Ok(Some(_turn)) = self.queue.try_take_turn() else {
            return Ok(false);
        };
        let arguments = Arguments {
            op,
            root,
            ..Arguments::of(shortcut::kind_named(kind)?)
        };
        let Some(call) = shortcut::prepare(communicator, arguments, input, output) else {
            return Ok(false);
        };
        communicator.guarded.call(input.py(), || Ok(call))?;
        Ok(true)
    }

    /// Has a worker run `job` after all calls so far.
    fn submit(&self, job: Py<PyAny>) -> PyResult<Ticket> {
        let progress = Arc::new(Progress::default());
        let ticket = Ticket {
            progress: progress.clone(),
            queue: self.queue.clone(),
        };
        let work = move || {
            Python::try_attach(|py| {
                let outcome = job.into_bound(py).call0();
                let exception = outcome.err().map(|error| error.into_value(py));
                progress.finish(py, exception);
                drop(progress);
            });
        };
        self.queue.submit(Box::new(work)).map_err(refusal)?;
        Ok(ticket)
    }

    /// In a callback, leaves the later jobs to another worker, so that this one may wait for them.
    fn step_aside(&self) -> PyResult<()> {
        self.queue.step_aside().map_err(refusal)
    }

    /// Refuses further calls, and says whether those that it has are done within so many seconds.
    /// In a forked child it does nothing.
    fn close(&self, py: Python, seconds: f64) -> PyResult<bool> {
        if !self.owner.is_this_process() {
            return Ok(true);
        }
        self.queue.close();
        wait_until(py, waiting::duration(seconds)?, |rest| {
            self.queue.join(rest)
        })
    }
}

/// The handle of a job that has been submitted.
#[pyclass(frozen, module = "kanga_ccl._native")]
pub struct Ticket {
    progress: Arc<Progress>,
    queue: Arc<runtime::CallQueue>,
}

#[derive(Default)]
struct Progress {
    /// No Python code runs while this is locked, so it cannot deadlock with the interpreter's lock.
    state: Mutex<State>,
    finished: Condvar,
}

#[derive(Default)]
struct State {
    is_done: bool,
    exception: Option<Py<PyBaseException>>,
    callbacks: Vec<Py<PyAny>>,
}

#[pymethods]
impl Ticket {
    fn is_done(&self) -> bool {
        self.progress.lock().is_done
    }

    /// Returns what the job has raised, if it has.
    fn exception(&self, py: Python) -> Option<Py<PyBaseException>> {
        let state = self.progress.lock();
        Some(state.exception.as_ref()?.clone_ref(py))
    }

    /// Says whether the job is done within so many seconds. Only a signal's handler can make it raise.
    fn wait(&self, py: Python, seconds: f64) -> PyResult<bool> {
        let timeout = waiting::duration(seconds)?;
        if self.is_done() {
            return Ok(true);
        }
        // A callback cannot wait for a job that its own worker has yet to do.
        self.queue.step_aside().map_err(refusal)?;
        wait_until(py, timeout, |rest| self.progress.wait(rest))
    }

    /// Has the job's worker call `callback` when the job is done. If it is done already, this calls it.
    fn when_done(&self, callback: Bound<PyAny>) -> PyResult<()> {
        let mut state = self.progress.lock();
        if !state.is_done {
            state.callbacks.push(callback.unbind());
            return Ok(());
        }
        drop(state);
        callback.call0()?;
        Ok(())
    }
}

impl Progress {
    fn finish(&self, py: Python, exception: Option<Py<PyBaseException>>) {
        let mut state = self.lock();
        state.is_done = true;
        state.exception = exception;
        let callbacks = std::mem::take(&mut state.callbacks);
        drop(state);
        self.finished.notify_all();
        for callback in callbacks {
            if let Err(error) = callback.call0(py) {
                error.write_unraisable(py, Some(callback.bind(py)));
            }
        }
    }

    fn wait(&self, timeout: Duration) -> bool {
        let is_running = |state: &mut State| !state.is_done;
        let waited = self
            .finished
            .wait_timeout_while(self.lock(), timeout, is_running);
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.is_done
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Calls `wait` until it succeeds or the time is up. Signals are handled between the calls.
fn wait_until(
    py: Python,
    timeout: Duration,
    wait: impl Fn(Duration) -> bool + Sync,
) -> PyResult<bool> {
    let mut stopwatch = Stopwatch::start();
    loop {
        let rest = timeout.saturating_sub(stopwatch.elapsed());
        if py.detach(|| wait(rest.min(SIGNALS_EVERY))) {
            return Ok(true);
        }
        if rest.is_zero() {
            return Ok(false);
        }
        py.check_signals()?;
    }
}

fn refusal(cause: QueueError) -> PyErr {
    match cause {
        QueueError::Closed => error(ErrorKind::InvalidArgument, cause),
        QueueError::NoThread(_) => error(ErrorKind::System, cause),
    }
}
