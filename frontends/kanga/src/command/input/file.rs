//! Joins FILE with its flags, and refuses the flags that its format cannot take.

use kanga_compiler::{Options, Overrides, Program, Source, Target};
use kanga_ir::{
    Proved,
    listing::{Claims, Digest},
};
use kanga_support::text;

use super::{
    contents::{Contents, Format},
    source, stored,
};
use crate::command::{destination::Destination, failure::Failure, files, flags::Input};

/// Reads FILE, but does not parse it yet.
pub fn read(flags: &Input) -> Result<File, Failure> {
    files::check_one_standard(flags.paths())?;
    let contents = Contents::read(&flags.file)?;
    if contents.format == Format::Source && flags.topology.is_some() {
        return Err(Failure::usage(format!(
            "--topology is for a schedule that names no machine, and {} is a source, \
             which describes its own: leave --topology out",
            contents.name
        )));
    }
    Ok(File {
        contents,
        flags: flags.clone(),
        command_applies_size: false,
        is_for_msccl: false,
        output: None,
        target: None,
    })
}

pub struct File {
    contents: Contents,
    flags: Input,
    command_applies_size: bool,
    is_for_msccl: bool,
    output: Option<Destination>,
    target: Option<Target>,
}

/// Which of a source's collectives to compile, among those that `--collective` leaves.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    /// Compile all, and warn where another setting would be much faster.
    All,
    /// Compile all, without those warnings.
    AllQuietly,
    /// Compile the first, for one call. It gives no such warning, which would most likely be about
    /// another size than the call's.
    First,
}

impl File {
    /// Returns what messages call the file.
    pub fn name(&self) -> &str {
        &self.contents.name
    }

    pub fn is_source(&self) -> bool {
        self.contents.format == Format::Source
    }

    pub fn is_msccl(&self) -> bool {
        self.contents.format == Format::MscclXml
    }

    pub fn is_digest(&self) -> bool {
        Digest::is_digest(&self.contents.bytes)
    }

    /// Loads the file, which must be a digest.
    pub fn digest(self) -> Result<Digest, Failure> {
        self.check_no_settings()?;
        stored::load_digest(&self.contents, &self.flags)
    }

    /// Returns what the summary at the top of a listing says.
    pub fn claims(&self) -> Claims {
        Claims::read(&text::decode(&self.contents.bytes))
    }

    /// Makes it an error for the source, or that of `--topology`, to `use` the file at `output`.
    pub fn with_output(mut self, output: Option<&Destination>) -> File {
        self.output = output.cloned();
        self
    }

    /// Keeps the compiler from choosing what this back end cannot run.
    pub fn with_target(mut self, target: Option<Target>) -> File {
        self.target = target;
        self
    }

    /// Replaces the flags, for a command that chooses them by the file's format.
    pub fn with_flags(mut self, flags: Input) -> File {
        self.flags = flags;
        self
    }

    /// Lets `--size` pass even if the file is compiled already, since the command applies it.
    pub fn at_any_size(mut self) -> File {
        self.command_applies_size = true;
        self
    }

    /// Holds MSCCL XML to what MSCCL's own runtimes can load and run.
    pub fn for_msccl(mut self) -> File {
        self.is_for_msccl = true;
        self
    }

    /// Compiles the file if it is a source, and loads it otherwise.
    pub fn schedule(self, keep: Keep) -> Result<Proved, Failure> {
        if self.is_source() {
            return self.compile(self.program()?, keep);
        }
        self.check_no_settings()?;
        let topology = match &self.flags.topology {
            Some(path) => Some(source::read_topology(path, self.output.as_ref())?),
            None => None,
        };
        if self.is_msccl() {
            return stored::load_msccl_xml(self.contents, &self.flags, topology, self.is_for_msccl);
        }
        stored::load_schedule(self.contents, &self.flags, topology)
    }

    /// Resolves the file, which must be a source, with the settings of the command line.
    pub fn program(&self) -> Result<Program, Failure> {
        if !self.is_source() {
            let cause = "this is a compiled schedule, and this command needs the source: \
                 give the .kanga file, or run `kanga check` for a summary of this one";
            return Err(Failure::about(self.name(), cause));
        }
        let mut program =
            source::elaborate(&self.contents, &self.overrides(), self.output.as_ref())?;
        for request in &mut program.requests {
            request.policy.target = self.target;
        }
        Ok(program)
    }

    /// Returns the file, which must be a source, for a command that resolves it itself.
    pub fn source(&self) -> Source {
        source::of_contents(&self.contents)
    }

    pub fn overrides(&self) -> Overrides {
        Overrides {
            collective: self.flags.collective.clone(),
            settings: self.flags.settings(),
        }
    }

    pub fn has_no_collective(&self) -> Failure {
        let cause = "it has no collective: add a line such as `collective sum = all_reduce()`";
        Failure::about(self.name(), cause)
    }

    /// Does the rest of [`File::schedule`], for a command that has the `program` already.
    pub fn compile(&self, mut program: Program, keep: Keep) -> Result<Proved, Failure> {
        if program.requests.is_empty() {
            return Err(self.has_no_collective());
        }
        if keep == Keep::First {
            program.requests.truncate(1);
        }
        let options = Options {
            max_sources: self.flags.max_sources,
            finds_cliffs: keep == Keep::All,
        };
        source::compile(&program, options)
    }

    /// A compiled schedule cannot obey a setting, and to ignore one would mislead.
    /// Refuses a setting that only a source can take.
    pub fn cannot_set(&self, setting: &str) -> Failure {
        Failure::usage(format!(
            "{} is compiled already, so {setting} cannot be set: leave it out, or give a source",
            self.name()
        ))
    }

    fn check_no_settings(&self) -> Result<(), Failure> {
        for (key, _) in self.flags.settings() {
            if key == "size" && self.command_applies_size {
                continue;
            }
            return Err(self.cannot_set(&format!("`{key}`")));
        }
        Ok(())
    }
}
