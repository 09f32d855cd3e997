//! Reads a file, and tells its format from its contents.

use std::path::{Path, PathBuf};

use kanga_ir::{Schedule, limits};
use kanga_support::text;
use kanga_tools::msccl;

use crate::command::{failure::Failure, files::Reader};

pub struct Contents {
    pub path: PathBuf,
    /// Messages call the file by this name.
    pub name: String,
    pub bytes: Vec<u8>,
    pub format: Format,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Source,
    /// A schedule of kanga's own, as JSON or as a listing, or its digest.
    Schedule,
    MscclXml,
}

impl Contents {
    /// It stops one byte past the format's limit on length. The format's parser then refuses it.
    pub fn read(path: &Path) -> Result<Contents, Failure> {
        let mut reader = Reader::open(path)?;
        let mut bytes = vec![];
        reader.read_up_to(&mut bytes, Format::Source.max_bytes())?;
        let format = Format::of(&text::decode(&bytes));
        reader.read_up_to(&mut bytes, format.max_bytes())?;
        Ok(Contents {
            path: path.into(),
            name: reader.name,
            bytes,
            format,
        })
    }

    /// Whether a schedule starts on any line. Such a file is taken for a source if other text, such
    /// as a shell's prompt, was pasted in front of the schedule.
    pub fn contains_schedule(&self) -> bool {
        let starts_schedule = |line: &str| {
            line.starts_with("kanga-listing")
                || line.starts_with("<algo ")
                || line.contains("\"kanga-schedule\"")
        };
        let text = text::decode(&self.bytes);
        text.lines().map(str::trim_start).any(starts_schedule)
    }
}

impl Format {
    fn of(text: &str) -> Format {
        if Schedule::is_schedule(text) {
            Format::Schedule
        } else if msccl::is_xml(text) {
            Format::MscclXml
        } else {
            Format::Source
        }
    }

    fn max_bytes(self) -> usize {
        match self {
            Format::Source => limits::SOURCE_BYTES,
            Format::Schedule => usize::MAX,
            Format::MscclXml => msccl::limits::BYTES as usize,
        }
    }
}
