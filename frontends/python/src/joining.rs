//! Forms a group through a Python object, such as the one over PyTorch's store.

use std::time::Duration;

use kanga::bindings::{
    self,
    runtime::{Bootstrap, Connection, Error, Hosts, JoinSettings, MemorySize, Network, tcp},
};
use pyo3::{prelude::*, pybacked::PyBackedBytes, types::PyBytes};

use crate::{communicator::Communicator, waiting};

/// Joins a group whose members exchange records through `all_gather`. Those on one host share memory,
/// and the others use TCP on the network `interface`.
#[pyfunction]
pub fn join(
    py: Python,
    all_gather: Py<PyAny>,
    position: usize,
    timeout: f64,
    interface: Option<String>,
) -> PyResult<Communicator> {
    kanga_support::log::start();
    let timeout = waiting::duration(timeout)?;
    let settings = JoinSettings::on_this_host(MemorySize::DEFAULT, timeout);
    let mut bootstrap = PythonBootstrap {
        all_gather,
        position,
        timeout,
        interface,
    };
    let join = || Connection::join(&mut bootstrap, &settings);
    let connection = waiting::for_peers(py, || false, join)?;
    Ok(Communicator::new(bindings::communicator(connection)))
}

struct PythonBootstrap {
    all_gather: Py<PyAny>,
    position: usize,
    timeout: Duration,
    interface: Option<String>,
}

impl Bootstrap for PythonBootstrap {
    fn position(&self) -> usize {
        self.position
    }

    fn all_gather(&mut self, record: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
        let records = Python::attach(|py| {
            let records = self
                .all_gather
                .bind(py)
                .call1((PyBytes::new(py, record),))?;
            let records: Vec<PyBackedBytes> = records.extract()?;
            PyResult::Ok(records.iter().map(|record| record.to_vec()).collect())
        });
        records.map_err(|exception| {
            waiting::raise_later(exception);
            let position = self.position;
            Error::Interrupted { position }
        })
    }

    fn connect(&mut self, hosts: &Hosts) -> Result<Option<Box<dyn Network>>, Error> {
        let interface = self.interface.clone();
        let settings = tcp::Settings {
            interface: match &interface {
                Some(name) => tcp::Interface::Named(name),
                None => tcp::Interface::OfHostName,
            },
            timeout: self.timeout,
        };
        tcp::connect(self, hosts, &settings)
    }
}
