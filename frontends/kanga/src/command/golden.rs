//! `kanga compile --check` compares a schedule with a golden file, which is a copy saved earlier.

use std::path::{Path, PathBuf};

use kanga_ir::listing::Claims;

use super::{
    diff::{Contents, Difference, Side, print_differences},
    failure::Failure,
    files,
    flags::Input,
    input::{self, Keep},
};

/// Fails unless the file at `golden_path` means the same as what `-o` would write over it, and has
/// no false summary.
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
    let (golden, claims) = match read_golden(&input.without_flags(golden_path)) {
        Ok(golden) => golden,
        Err(Failure::Refused(cause)) => {
            let help = help_to_write(golden_path, "", "write a golden there");
            return Err(Failure::Refused(cause + &help));
        }
        Err(failure) => return Err(failure),
    };
    let name = file.name().to_owned();
    let mut schedule = file.schedule(Keep::All)?;
    if ranks_may_differ {
        schedule = schedule.accepting_differences();
    }
    if let Err(cause) = schedule.check_storable() {
        return Err(Failure::about(name, cause));
    }
    let contents = Contents::Schedule(schedule);
    let current = Side { name, contents };

    let cause = match print_differences(&golden, &current)? {
        Difference::None => return check_summary(&golden, &claims, golden_path),
        Difference::OfTheMachine => "gives the same steps, but for a changed topology",
        Difference::OfTheSummary => "gives the same steps, of which the saved summary is false",
        Difference::OfTheCollectives => "gives a different schedule",
    };
    let format = match golden.contents {
        Contents::Digest(_) if files::ending(golden_path) != "digest" => "--emit digest ",
        _ => "",
    };
    let help = help_to_write(golden_path, format, "accept these changes");
    Err(Failure::Refused(format!(
        "{} is stale: {} now {cause}{help}",
        golden.name, current.name
    )))
}

/// Reviewers read a listing's summary in place of its steps, so it must be true of them. That of a
/// digest has been compared already.
fn check_summary(golden: &Side, claims: &Claims, golden_path: &Path) -> Result<(), Failure> {
    let Contents::Schedule(schedule) = &golden.contents else {
        return Ok(());
    };
    claims.check(schedule).map_err(|cause| {
        let help = help_to_write(golden_path, "", "write it again");
        Failure::about(&golden.name, format!("{cause}{help}"))
    })
}

fn read_golden(input: &Input) -> Result<(Side, Claims), Failure> {
    let file = input::read(input)?;
    if file.is_source() || file.is_msccl() {
        let cause = "it does not begin as a listing, a digest or a JSON schedule does, \
             and --check compares with one of those";
        return Err(Failure::about(file.name(), cause));
    }
    let claims = file.claims();
    Ok((Side::new(file, Keep::All)?, claims))
}

/// Returns a line that says how to write the golden file, or nothing where `-o` would not do that.
fn help_to_write(golden_path: &Path, format_flag: &str, purpose: &str) -> String {
    // Under these endings, `-o` would write generated code, or refuse.
    let has_other_format = matches!(files::ending(golden_path).as_str(), "cu" | "py" | "kanga");
    if has_other_format || files::is_standard(golden_path) {
        return String::new();
    }
    let path = golden_path.display();
    format!(
        "\nhelp: to {purpose}, run this command with `{format_flag}-o {path}` in place of `--check {path}`"
    )
}
