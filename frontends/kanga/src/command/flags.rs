//! Declares FILE, and the flags that every command takes which reads one.

use std::{
    iter,
    path::{Path, PathBuf},
};

use clap::Args;
use kanga_ir::{
    limits,
    units::{Bytes, whole_number},
};

use super::failure::Failure;

const HEADING: &str = "Input options";

// Some commands replace the help of these flags. Each help is therefore one paragraph, since a
// second would make a long help that the replacement leaves in place.
#[derive(Args, Clone)]
pub struct Input {
    /// A source (.kanga), a compiled schedule (JSON or listing), or MSCCL XML; - reads standard input
    pub file: PathBuf,
    /// Use only the collective that has this name in the file
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    pub collective: Option<String>,
    /// Compile for this message size or range of sizes, such as 64MiB or 1KiB..1GiB
    #[arg(long, help_heading = HEADING)]
    size: Option<String>,
    /// Use this algorithm, such as ring or tree, or fail with the reason why it cannot be used
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    algorithm: Option<String>,
    /// How to choose the algorithm: `cascade`, the default, follows a fixed order of priority, and
    /// `cost` takes the lowest predicted time
    #[arg(long, value_name = "HOW", help_heading = HEADING)]
    select: Option<String>,
    /// Override a setting of the collectives, the machine or the layout, such as dtype=bf16,
    /// nodes=64, host.bandwidth=200Gb/s or tp=4; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_setting, help_heading = HEADING)]
    set: Vec<(String, String)>,
    /// Take the machine from this source, for a schedule or MSCCL XML that describes none
    #[arg(long, value_name = "SOURCE", help_heading = HEADING)]
    pub topology: Option<PathBuf>,
    /// Refuse a schedule whose instructions have more operands than this in all, since each one
    /// takes memory
    #[arg(long, value_name = "N", help_heading = HEADING)]
    #[arg(default_value_t = limits::SOURCES, value_parser = whole_number)]
    pub max_sources: u64,
}

impl Input {
    /// Returns the input for another `file`, which shares no flag with this one but the limit.
    pub fn without_flags(&self, file: &Path) -> Input {
        Input {
            file: file.into(),
            collective: None,
            size: None,
            algorithm: None,
            select: None,
            set: vec![],
            topology: None,
            max_sources: self.max_sources,
        }
    }

    /// Returns FILE, and then the file of `--topology` if there is one.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        iter::once(&self.file).chain(&self.topology)
    }

    /// Returns the keys and values that override the source's. A later one beats an earlier one.
    pub fn settings(&self) -> Vec<(String, String)> {
        let shorthands = [
            ("size", &self.size),
            ("algorithm", &self.algorithm),
            ("select", &self.select),
        ];
        let mut settings = vec![];
        for (key, value) in shorthands {
            if let Some(value) = value {
                settings.push((key.to_owned(), value.clone()));
            }
        }
        settings.extend_from_slice(&self.set);
        settings
    }

    /// Returns what `--size` or `--set size=` says, for a command that applies the size itself.
    pub fn size_text(&self) -> Option<String> {
        let mut settings = self.settings().into_iter();
        let (_, text) = settings.rfind(|(key, _)| key == "size")?;
        Some(text)
    }
}

/// Parses one size from [`Input::size_text`].
pub fn size(text: &str) -> Result<Bytes, Failure> {
    text.parse()
        .map_err(|error| Failure::usage(format!("--size: {error}")))
}

fn parse_setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text
        .split_once('=')
        .ok_or("write it as KEY=VALUE, such as channels=1")?;
    Ok((key.trim().into(), value.trim().into()))
}
