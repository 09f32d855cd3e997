//! A proved schedule, as programs hold it.

use std::{fmt, fs, io, path::Path, sync::Arc};

use kanga_cpu::{Lowered, Members};
use kanga_ir::{Proved, prove};

use crate::{Error, ErrorKind, recent::Recent};

/// One or more collectives, proved right. Clones share it.
#[derive(Clone)]
pub struct Schedule(Arc<Shared>);

struct Shared {
    proved: Proved,
    /// By collective, group and members.
    lowered: Recent<(usize, usize, Members)>,
}

impl Schedule {
    /// Reads and proves a JSON file or a listing.
    pub fn load(path: impl AsRef<Path>) -> Result<Schedule, Error> {
        let path = path.as_ref();
        let in_file = |kind, cause: &dyn fmt::Display| {
            Error::new(kind, format_args!("{}: {cause}", path.display()))
        };
        let bytes = fs::read(path).map_err(|error| match error.kind() {
            io::ErrorKind::OutOfMemory => in_file(ErrorKind::OutOfMemory, &error),
            _ => in_file(ErrorKind::System, &error),
        })?;
        Schedule::from_bytes(&bytes).map_err(|error| in_file(error.kind(), &error))
    }

    /// Does the same as [`Schedule::load`], from the file's contents.
    pub fn from_bytes(bytes: &[u8]) -> Result<Schedule, Error> {
        kanga_support::log::start();
        let schedule = kanga_ir::Schedule::read(bytes);
        let schedule = schedule.map_err(|error| Error::new(error.kind(), error))?;
        let proved = prove(schedule).map_err(|fault| Error::new(ErrorKind::Schedule, fault))?;
        Ok(Schedule::new(proved))
    }

    /// Compiles and proves the text of a `.kanga` file. A `use` in it is relative to the current folder.
    #[cfg(feature = "compiler")]
    pub fn compile(source: &str) -> Result<Schedule, Error> {
        match elaborate(source).and_then(|it| kanga_compiler::compile_quietly(&it)) {
            Ok(proved) => Ok(Schedule::new(proved)),
            Err(diagnostics) => Err(Error::new(diagnostics.kind(), diagnostics)),
        }
    }

    /// Writes the JSON file that runtimes load.
    pub fn write_json(&self, out: &mut dyn io::Write) -> io::Result<()> {
        kanga_ir::json::write(&self.0.proved, out)
    }

    /// Writes the listing, which people review.
    pub fn write_listing(&self, out: &mut dyn io::Write) -> io::Result<()> {
        kanga_ir::listing::write(&self.0.proved, out)
    }

    /// The names of its collectives, in the order of the file.
    pub fn collectives(&self) -> impl Iterator<Item = &str> {
        self.0
            .proved
            .collectives
            .iter()
            .map(|collective| collective.name.as_str())
    }

    /// The number of members in one group of a collective. Groups are counted from 0.
    pub fn group_size(&self, collective: &str, group: usize) -> Result<usize, Error> {
        let groups = &self.0.proved.collectives[self.find(collective)?].groups;
        kanga_cpu::Error::check_index("group", group, groups.len())?;
        Ok(groups[group].len())
    }

    fn find(&self, collective: &str) -> Result<usize, Error> {
        self.0.proved.find(collective).map_err(|cause| {
            let message = format_args!("the schedule does not fit: {cause}");
            Error::new(ErrorKind::Schedule, message)
        })
    }

    pub(crate) fn new(proved: Proved) -> Schedule {
        Schedule(Arc::new(Shared {
            proved,
            lowered: Recent::new(),
        }))
    }

    #[cfg(feature = "bindings")]
    pub(crate) fn proved(&self) -> &Proved {
        &self.0.proved
    }

    pub(crate) fn lower(
        &self,
        collective: &str,
        group: usize,
        members: Members,
    ) -> Result<Arc<Lowered>, Error> {
        let Shared { proved, lowered } = &*self.0;
        let index = self.find(collective)?;
        lowered.get((index, group, members), || {
            Ok(Lowered::for_members(proved, index, group, members)?)
        })
    }
}

#[cfg(feature = "compiler")]
pub(crate) fn elaborate(
    text: &str,
) -> Result<kanga_compiler::Program, kanga_compiler::Diagnostics> {
    kanga_support::log::start();
    let source = kanga_compiler::Source {
        name: "<source>".into(),
        path: None,
        bytes: text.into(),
    };
    kanga_compiler::elaborate(source, &Default::default())
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Schedule")
            .field(&self.collectives().collect::<Vec<_>>())
            .finish()
    }
}
