//! Reads FILE, which may be source or a schedule.

use std::{
    fs,
    io::{self, Read},
    path::Path,
};

use kanga_compiler::{Overrides, Program, Source};
use kanga_ir::{Proved, Schedule, limits, prove::prove_within, text};

use super::{
    arguments::Input,
    failure::{Failure, show},
    progress::Progress,
};

pub struct File<'a> {
    input: &'a Input,
    name: String,
    bytes: Vec<u8>,
    is_schedule: bool,
    takes_size: bool,
}

/// Which collectives a command needs, unless `--collective` says.
#[derive(PartialEq)]
pub enum Keep {
    All,
    First,
}

pub fn read(input: &Input) -> Result<File<'_>, Failure> {
    let (name, mut reader) = open(&input.file)?;
    let mut bytes = vec![];
    let cannot_read = |error| Failure::about(format_args!("cannot read {name}"), error);
    // Only a schedule may be larger than the limit on source.
    reader.by_ref().take(limits::SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(cannot_read)?;
    let is_schedule = Schedule::is_schedule(&text::decode(&bytes));
    if is_schedule {
        reader.read_to_end(&mut bytes).map_err(cannot_read)?;
    }
    Ok(File { input, name, bytes, is_schedule, takes_size: false })
}

/// Its name for messages, and its contents.
pub fn open(path: &Path) -> Result<(String, Box<dyn Read>), Failure> {
    if is_standard(path) {
        return Ok(("<stdin>".into(), Box::new(io::stdin())));
    }
    let name = path.display().to_string();
    let file = fs::File::open(path).map_err(|error| Failure::about(format_args!("cannot read {name}"), error))?;
    Ok((name, Box::new(file)))
}

pub fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

impl File<'_> {
    pub fn is_source(&self) -> bool {
        !self.is_schedule
    }

    /// For a command that itself applies `--size` to a schedule.
    pub fn at_any_size(self) -> Self {
        File { takes_size: true, ..self }
    }

    pub fn program(self) -> Result<Program, Failure> {
        let File { input, name, bytes, is_schedule, .. } = self;
        if is_schedule {
            return Err(Failure::about(
                name,
                "this is a schedule, and explaining needs the source; `kanga check` sums it up",
            ));
        }
        let has_buried_schedule = {
            let text = text::decode(&bytes);
            text.lines()
                .any(|line| line.trim_start().starts_with("kanga-listing") || line.contains("\"kanga-schedule\""))
        };
        let source =
            Source { name: name.clone(), path: (!is_standard(&input.file)).then(|| input.file.clone()), bytes };
        let overrides = Overrides { collective: input.collective.clone(), settings: input.settings() };
        kanga_compiler::elaborate(source, &overrides).map_err(|errors| match has_buried_schedule {
            true => Failure::about(name, "this looks like a schedule with other text before it: remove that text"),
            false => errors.into(),
        })
    }

    pub fn schedule(self, keep: Keep) -> Result<Proved, Failure> {
        if self.is_schedule {
            return self.load();
        }
        let (name, max_sources) = (self.name.clone(), self.input.max_sources);
        let mut program = self.program()?;
        if program.requests.is_empty() {
            return Err(Failure::about(name, "it has no collective: add one, such as `collective sum = all_reduce()`"));
        }
        if keep == Keep::First {
            program.requests.truncate(1);
            // A cliff would most likely be at a size that is not being run.
            program.finds_cliffs = false;
        }
        let mut progress = Progress::default();
        let compiled = kanga_compiler::compile(&program, max_sources, &mut |work, done| progress.show(work, done))?;
        drop(progress);
        show(&compiled.warnings);
        Ok(compiled.schedule)
    }

    fn load(self) -> Result<Proved, Failure> {
        let File { input, name, bytes, takes_size, .. } = self;
        if let Some((key, _)) = input.settings().iter().find(|(key, _)| !(takes_size && key == "size")) {
            return Err(Failure::usage(format!(
                "{name} is compiled already, so `{key}` cannot be set: give its source instead"
            )));
        }
        let mut progress = Progress::waiting("reading");
        let mut schedule = Schedule::read(&bytes).map_err(|error| Failure::about(&name, error))?;
        drop(bytes);
        if let Some(wanted) = &input.collective {
            let index = schedule.find(wanted).map_err(|error| Failure::about(&name, error))?;
            schedule.collectives = vec![schedule.collectives.swap_remove(index)];
        }
        prove_within(schedule, input.max_sources, &mut |done| progress.show("proving", done))
            .map_err(|fault| Failure::about(name, fault))
    }
}
