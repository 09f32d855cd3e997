//! Decides whether a command may write the file that its user named.

use std::{
    fs,
    path::{Path, PathBuf},
};

use kanga_support::text;

use super::{failure::Failure, files};

/// Each kind of file that kanga writes can be recognised within this many bytes of its start.
const HEAD_BYTES: usize = 16 << 10;

/// A file that a command is to write.
#[derive(Clone)]
pub struct Destination {
    /// This is the flag that named the file, for messages.
    flag: &'static str,
    path: PathBuf,
    replaces_any_file: bool,
}

impl Destination {
    /// Returns `None` for standard output, which is no path at all or `-`.
    pub fn new(flag: &'static str, path: Option<&Path>, force: bool) -> Option<Destination> {
        let path = path?;
        if files::is_standard(path) {
            return None;
        }
        Some(Destination {
            flag,
            path: path.into(),
            replaces_any_file: force,
        })
    }

    /// Does as [`Destination::new`] for a command that prints something else, and so refuses `-`
    /// with this message.
    pub fn only_a_file(
        flag: &'static str,
        path: Option<&Path>,
        force: bool,
        refusal: &str,
    ) -> Result<Option<Destination>, Failure> {
        if path.is_some_and(files::is_standard) {
            return Err(Failure::usage(refusal));
        }
        Ok(Destination::new(flag, path, force))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Has the same effect as `--force`.
    pub fn allow_replacing(&mut self) {
        self.replaces_any_file = true;
    }

    /// Fails if the file is one of the command's `inputs`. Not even `--force` replaces those.
    pub fn check_is_none_of(
        &self,
        mut inputs: impl Iterator<Item: AsRef<Path>>,
    ) -> Result<(), Failure> {
        if !inputs.any(|input| files::is_same_file(input.as_ref(), &self.path)) {
            return Ok(());
        }
        Err(Failure::usage(format!(
            "the output would replace {}, which this command reads: give {} another name",
            self.path.display(),
            self.flag
        )))
    }

    /// Fails if the file holds something that kanga could not write again.
    pub fn check_replaceable(&self) -> Result<(), Failure> {
        let has_contents = fs::metadata(&self.path).is_ok_and(|it| it.is_file() && it.len() > 0);
        if self.replaces_any_file || !has_contents {
            return Ok(());
        }
        let (_, head) = files::read(&self.path, HEAD_BYTES)?;
        if is_written_by_kanga(&text::decode(&head)) {
            return Ok(());
        }
        Err(Failure::usage(format!(
            "the output would replace {}, which may hold work of your own: \
             give {} another name, or add --force",
            self.path.display(),
            self.flag
        )))
    }
}

/// Judges a file by how it starts. White space is ignored, since a formatter may have changed it.
fn is_written_by_kanga(head: &str) -> bool {
    let head = without_spaces(head);
    let starts_with = |start: &str| head.starts_with(&without_spaces(start));

    let is_page = starts_with("<!doctype html>") && head.contains("·kanga</title>");
    let is_trace = starts_with(r#"{"displayTimeUnit":"ns","traceEvents":["#)
        && head.contains(r#"{"name":"criticalpath"}"#);
    is_page
        || is_trace
        || starts_with("kanga-listing version=")
        || starts_with("kanga-digest version=")
        || starts_with(r#"{"format": "kanga-schedule""#)
        || starts_with("// Collectives for NVIDIA GPUs, proved and written by kanga")
        || starts_with(r#""""Collectives for JAX, proved and written by kanga"#)
        || starts_with(r#"<svg xmlns="http://www.w3.org/2000/svg" class="picture" role="img""#)
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}
