//! A proved schedule, as programs hold it.

use std::{fmt, fs, path::Path, sync::Arc};

use kanga_ir::{Proved, prove};

use crate::{Communicator, Error};

/// One or more collectives, proved right. Clones share it.
#[derive(Clone)]
pub struct Schedule(Arc<Proved>);

impl Schedule {
    /// Reads and proves a JSON file or a listing.
    pub fn load(path: impl AsRef<Path>) -> Result<Schedule, Error> {
        let path = path.as_ref();
        let loaded = fs::read(path).map_err(Error::new).and_then(|bytes| Schedule::from_bytes(&bytes));
        loaded.map_err(|error| Error::new(format_args!("{}: {error}", path.display())))
    }

    /// As [`Schedule::load`], from the file's contents.
    pub fn from_bytes(bytes: &[u8]) -> Result<Schedule, Error> {
        let schedule = kanga_ir::Schedule::read(bytes).map_err(Error::new)?;
        Ok(Schedule(Arc::new(prove(schedule).map_err(Error::new)?)))
    }

    /// Compiles and proves the text of a `.kanga` file. A `use` in it is relative to the current folder.
    #[cfg(feature = "compiler")]
    pub fn compile(source: &str) -> Result<Schedule, Error> {
        use kanga_compiler::{Overrides, Source, compile, elaborate};

        let source = Source { name: "<source>".into(), path: None, bytes: source.into() };
        let program = elaborate(source, &Overrides::default()).map_err(Error::new)?;
        let compiled = compile(&program, kanga_ir::limits::SOURCES, &mut |_, _| {}).map_err(Error::new)?;
        Ok(Schedule(Arc::new(compiled.schedule)))
    }

    /// The names of its collectives, in the order of the file.
    pub fn collectives(&self) -> impl Iterator<Item = &str> {
        self.0.collectives.iter().map(|collective| collective.name.as_str())
    }

    /// Connects the members of one group of a collective, counted from 0, within this process. Element i plays
    /// position i, and belongs on a thread of its own.
    pub fn threads(&self, collective: &str, group: usize) -> Result<Vec<Communicator>, Error> {
        let index = self.0.find(collective).map_err(Error::new)?;
        Ok(kanga_cpu::threads(&self.0, index, group).map_err(Error::new)?.into_iter().map(Communicator).collect())
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Schedule").field(&self.collectives().collect::<Vec<_>>()).finish()
    }
}
