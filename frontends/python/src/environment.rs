//! Configures a communicator of the PyTorch backend from the environment.

use kanga::bindings::{self, Environment, runtime::Error};
use pyo3::prelude::*;

use crate::{communicator::Communicator, errors};

/// Applies KANGA_ORDER, KANGA_ACCUMULATE and KANGA_SCHEDULE. Under KANGA_REPORT, it returns the names
/// of the collectives that it has loaded.
///
/// The variables may be wrong on one host alone, so a fault ends the group, which tells the others.
#[pyfunction]
pub fn apply_environment(py: Python, communicator: &Communicator) -> PyResult<Option<Vec<String>>> {
    let configure = |communicator: &mut kanga::Communicator| {
        let environment = Environment::read()?;
        let warnings = environment.apply(communicator)?;
        let loaded = environment.collectives_for(communicator.size());
        Ok((warnings, loaded.into_iter().map(String::from).collect()))
    };
    let (warnings, loaded) = communicator.guarded.with(|communicator| {
        py.detach(|| configure(communicator))
            .map_err(|error: kanga::Error| {
                let position = communicator.position();
                let cause = error.to_string();
                bindings::raw(communicator).fail(Error::Refused { position, cause });
                errors::from_library(error)
            })
    })?;
    if communicator.position == 0 {
        errors::warn(py, warnings)?;
    }
    Ok(Environment::wants_report().then_some(loaded))
}
