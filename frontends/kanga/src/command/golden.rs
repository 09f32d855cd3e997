//! `kanga compile --check` compares a schedule with a golden file, which is a copy saved earlier.

use std::path::{Path, PathBuf};

use super::{
    diff::{Side, print_differences},
    failure::Failure,
    files,
    flags::Input,
    input::{self, Keep},
};

/// Fails unless the file at `golden_path` means the same as what `-o` would write over it.
pub fn check(input: &Input, golden_path: &PathBuf, ranks_may_differ: bool) -> Result<(), Failure> {
    files::check_one_standard(input.paths().chain([golden_path]))?;
    if files::is_same_file(&input.file, golden_path) {
        return Err(Failure::usage(
            "--check would compare FILE with itself: \
             give it the listing that `kanga compile -o` wrote earlier",
        ));
    }
    let file = input::read(input)?;

    // The golden file comes first, so that a missing one is reported before a long compile.
    let golden = match read_golden(&input.without_flags(golden_path)) {
        Ok(golden) => golden,
        Err(Failure::Refused(cause)) => {
            let help = help_to_write(golden_path, "write a golden listing there");
            return Err(Failure::Refused(cause + &help));
        }
        Err(failure) => return Err(failure),
    };
    let mut current = Side::new(file, Keep::All)?;
    if ranks_may_differ {
        current.schedule = current.schedule.accepting_differences();
    }
    if let Err(cause) = current.schedule.check_storable() {
        return Err(Failure::about(current.name, cause));
    }

    if print_differences(&golden, &current)? {
        let help = help_to_write(golden_path, "accept these changes");
        return Err(Failure::Refused(format!(
            "{} is stale: {} now gives a different schedule{help}",
            golden.name, current.name
        )));
    }
    Ok(())
}

fn read_golden(input: &Input) -> Result<Side, Failure> {
    let file = input::read(input)?;
    if file.is_source() || file.is_msccl() {
        let cause = "it does not begin as a listing or a JSON schedule does, \
             and --check compares with one of those";
        return Err(Failure::about(file.name(), cause));
    }
    Side::new(file, Keep::All)
}

/// Returns a line that says how to write the golden file, or nothing where `-o` would not do that.
fn help_to_write(golden_path: &Path, purpose: &str) -> String {
    // Under these endings, `-o` would write generated code, or refuse.
    let has_other_format = matches!(files::ending(golden_path).as_str(), "cu" | "py" | "kanga");
    if has_other_format || files::is_standard(golden_path) {
        return String::new();
    }
    let path = golden_path.display();
    format!("\nhelp: to {purpose}, run this command with `-o {path}` in place of `--check {path}`")
}
