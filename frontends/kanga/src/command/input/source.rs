//! Hands a source to the compiler.

use std::path::Path;

use kanga_compiler::{Options, Overrides, Program, Source};
use kanga_ir::{Proved, Topology};

use super::contents::{Contents, Format};
use crate::command::{
    destination::Destination,
    failure::{Failure, print_diagnostics},
    files,
    progress::Progress,
};

/// Resolves a source. It fails if the source has a `use` of the file that the command is to write.
pub fn elaborate(
    contents: &Contents,
    overrides: &Overrides,
    output: Option<&Destination>,
) -> Result<Program, Failure> {
    let program = match kanga_compiler::elaborate(of_contents(contents), overrides) {
        Ok(program) => program,
        Err(_) if contents.contains_schedule() => {
            let cause = "this looks like a schedule with other text before it: remove that text";
            return Err(Failure::about(&contents.name, cause));
        }
        Err(diagnostics) => return Err(diagnostics.into()),
    };
    if let Some(output) = output {
        output.check_is_none_of(program.used_names())?;
    }
    Ok(program)
}

pub fn of_contents(contents: &Contents) -> Source {
    let path = if files::is_standard(&contents.path) {
        None
    } else {
        Some(contents.path.clone())
    };
    Source {
        name: contents.name.clone(),
        path,
        bytes: contents.bytes.clone(),
    }
}

/// Builds and proves the program's schedule, and prints the compiler's warnings.
pub fn compile(program: &Program, options: Options) -> Result<Proved, Failure> {
    let mut progress = Progress::default();
    let mut show_progress = |activity, done| progress.show(activity, done);
    let compiled = kanga_compiler::compile(program, options, &mut show_progress)?;
    drop(progress);
    print_diagnostics(&compiled.warnings);
    Ok(compiled.schedule)
}

/// Reads the machine from the source that `--topology` names.
pub fn read_topology(path: &Path, output: Option<&Destination>) -> Result<Topology, Failure> {
    let contents = Contents::read(path)?;
    if contents.format != Format::Source {
        let cause = "--topology takes a kanga source, and this file is not one: \
             `kanga import` makes a source from a file of NCCL, nvidia-smi, Neuron or Slurm";
        return Err(Failure::about(contents.name, cause));
    }
    let program = elaborate(&contents, &Overrides::default(), output)?;
    Ok(program.topology)
}
