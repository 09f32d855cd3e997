//! The one exception of the package.

use std::fmt::Display;

use kanga::ErrorKind;
use pyo3::{create_exception, exceptions::PyRuntimeError, prelude::*};

create_exception!(
    kanga_ccl,
    Error,
    PyRuntimeError,
    "Why a source or a schedule was refused, or a call failed.\n\n\
     Its text is the whole diagnostic. Its `kind` is a word for its class, such as \"timed_out\"."
);

/// Makes the exception for the package's own Python code.
#[pyfunction]
pub fn error_of_kind<'py>(py: Python<'py>, kind: &str, text: &str) -> PyResult<Bound<'py, PyAny>> {
    let exception = py.get_type::<Error>().call1((text,))?;
    exception.setattr("kind", kind)?;
    Ok(exception)
}

pub fn error(kind: ErrorKind, cause: impl Display) -> PyErr {
    let text = cause.to_string();
    let with_kind = Python::try_attach(|py| match error_of_kind(py, &kind.to_string(), &text) {
        Ok(exception) => PyErr::from_value(exception),
        Err(failure) => failure,
    });
    // An interpreter that is shutting down will not look at it.
    with_kind.unwrap_or_else(|| Error::new_err(text))
}

pub fn from_library(cause: kanga::Error) -> PyErr {
    error(cause.kind(), cause)
}

pub fn invalid_argument(cause: impl Display) -> PyErr {
    error(ErrorKind::InvalidArgument, cause)
}

/// Hands warnings of the library to Python's `warnings` module.
pub fn warn(py: Python, warnings: Vec<String>) -> PyResult<()> {
    for warning in warnings {
        let arguments = (warning, py.get_type::<pyo3::exceptions::PyUserWarning>());
        py.import("warnings")?.call_method1("warn", arguments)?;
    }
    Ok(())
}
