//! What the JSON file and the listing share: their version, and the reasons to refuse a file.

use std::borrow::Cow;

use kanga_support::{
    ErrorKind,
    memory::NotEnoughMemory,
    text::{self, NOT_UTF_8},
};

use crate::{
    Accumulate, Band, Collective, Order, Proved, Topology,
    topology::{Fault, TopologySpec},
};

/// The version of both the JSON file and the listing.
pub const FORMAT_VERSION: u64 = 1;

/// The value of a JSON file's `format` field.
pub(crate) const JSON_FORMAT: &str = "kanga-schedule";

/// The two kinds of file that are made of a listing's lines. Each prints as its first word.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
pub(crate) enum Form {
    #[strum(serialize = "kanga-listing")]
    Listing,
    #[strum(serialize = "kanga-digest")]
    Digest,
}

/// An entry of `requires`, which a file has if any of its collectives uses the feature.
struct Feature {
    name: &'static str,
    is_used_by: fn(&Collective) -> bool,
}

const FEATURES: [Feature; 4] = [
    Feature {
        name: "switch_reduce",
        is_used_by: |collective| collective.bands.iter().any(Band::uses_a_switch),
    },
    Feature {
        name: "tree_order",
        is_used_by: |collective| collective.order == Order::Tree,
    },
    Feature {
        name: "accumulate",
        is_used_by: |collective| collective.accumulate != Accumulate::None,
    },
    Feature {
        name: "float8",
        is_used_by: |collective| collective.dtype.is_float8(),
    },
];

/// Only the proof tells whether a file uses this feature.
const DIFFERING_ORDERS: &str = "differing_orders";

/// This is a feature of the topology, and not of a collective.
const PORT_DOWN: &str = "port_down";

/// A message is cut after this many characters, because it may quote a line of any length.
const MAX_MESSAGE_LENGTH: usize = 300;

/// Why a file could not be read as a schedule. Lines and columns are counted from 1.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ReadError {
    #[error("this is neither a kanga schedule file nor a listing")]
    NotASchedule,

    #[error(
        "this is a digest, which has no instructions: only `kanga diff` and \
         `kanga compile --check` take one"
    )]
    OnlyADigest,

    #[error("the summary is false: {0}")]
    FalseSummary(String),

    /// A digest breaks one of the prover's rules that need no steps.
    #[error("{0}")]
    Outline(String),

    #[error("line {line}: {NOT_UTF_8}")]
    NotUtf8 { line: usize },

    #[error(
        "the schedule has format version {0}, and this kanga reads version {FORMAT_VERSION}: \
         upgrade kanga"
    )]
    NewerVersion(u64),

    #[error(
        "the schedule does not say which format version it has: it needs version {FORMAT_VERSION}"
    )]
    NoVersion,

    #[error("the schedule requires {0:?}, which this kanga does not have: upgrade kanga")]
    Requires(String),

    #[error("the file is cut short: it ends in line {line}, before the schedule does")]
    Truncated { line: usize },

    #[error("{}: {message}", describe_location(*line, *column))]
    Malformed {
        line: usize,
        column: Option<usize>,
        message: String,
    },

    #[error("the schedule's topology is wrong: {0}")]
    Topology(String),

    #[error("reading the schedule {0}")]
    Memory(#[from] NotEnoughMemory),
}

impl ReadError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            ReadError::Memory(_) => ErrorKind::OutOfMemory,
            _ => ErrorKind::Schedule,
        }
    }

    /// `message` may quote the file, so it is made short and safe to print on a terminal.
    pub(crate) fn malformed(line: usize, column: Option<usize>, message: &str) -> ReadError {
        let short: String = message.chars().take(MAX_MESSAGE_LENGTH).collect();
        ReadError::Malformed {
            line,
            column,
            message: short.replace(char::is_control, "\u{fffd}"),
        }
    }
}

fn describe_location(line: usize, column: Option<usize>) -> String {
    match column {
        Some(column) => format!("line {line}, column {column}"),
        None => format!("line {line}"),
    }
}

pub(crate) fn check_version(version: Option<u64>) -> Result<(), ReadError> {
    match version {
        Some(FORMAT_VERSION) => Ok(()),
        None | Some(0) => Err(ReadError::NoVersion),
        Some(newer) => Err(ReadError::NewerVersion(newer)),
    }
}

/// Returns the name of the feature, if this kanga has it.
pub(crate) fn check_feature(feature: &str) -> Result<&'static str, ReadError> {
    let mut known = FEATURES
        .iter()
        .map(|it| it.name)
        .chain([DIFFERING_ORDERS, PORT_DOWN]);
    let found = known.find(|&name| name == feature);
    found.ok_or_else(|| ReadError::Requires(feature.into()))
}

/// Returns the features without which a reader would misread the schedule.
pub(crate) fn required_features(schedule: &Proved) -> Vec<&'static str> {
    let is_used = |feature: &&Feature| schedule.collectives.iter().any(feature.is_used_by);
    let used = FEATURES.iter().filter(is_used);
    let mut names: Vec<_> = used.map(|feature| feature.name).collect();
    let is_declared = schedule.collectives.iter().any(|it| it.ranks_may_differ);
    if is_declared || schedule.disagreement().is_some() {
        names.push(DIFFERING_ORDERS);
    }
    let mut faults = schedule.topology.iter().flat_map(Topology::faults);
    if faults.any(|fault| matches!(fault, Fault::PortDown { .. })) {
        names.push(PORT_DOWN);
    }
    names
}

/// Validates the topology that a file describes, if it describes one.
pub(crate) fn build_topology(spec: Option<TopologySpec>) -> Result<Option<Topology>, ReadError> {
    let Some(spec) = spec else {
        return Ok(None);
    };
    match Topology::new(spec) {
        Ok(topology) => Ok(Some(topology)),
        Err(errors) => Err(ReadError::Topology(errors[0].to_string())),
    }
}

/// Escapes each U+FFFD in quoted text. Readers take a bare one for a byte that was not UTF-8.
pub(crate) fn escape_replacement_characters(quoted: &str) -> String {
    quoted.replace(char::REPLACEMENT_CHARACTER, "\\ufffd")
}

/// Decodes a file in any encoding that [`text::decode`] knows.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let text = text::decode(bytes);
    // In valid UTF-8 this character is meant as it stands, and marks no stray byte.
    if text.contains(char::REPLACEMENT_CHARACTER) && str::from_utf8(bytes).is_ok() {
        return escape_replacement_characters(&text).into();
    }
    text
}
