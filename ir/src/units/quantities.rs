//! The three quantities, their units, and the one spelling in which each is written.

use std::fmt;

use kanga_support::figures::exact;
use serde::{Deserialize, Serialize};

/// Each unit or prefix comes with the number of bytes or picoseconds that it stands for.
pub type Unit = (&'static str, u64);

pub const DECIMAL_PREFIXES: [Unit; 5] = [
    ("", 1),
    ("k", 1_000),
    ("M", 1_000_000),
    ("G", 1_000_000_000),
    ("T", 1_000_000_000_000),
];

pub const BINARY_PREFIXES: [Unit; 4] = [
    ("Ki", 1 << 10),
    ("Mi", 1 << 20),
    ("Gi", 1 << 30),
    ("Ti", 1 << 40),
];

pub const TIME_UNITS: [Unit; 4] = [
    ("ns", 1_000),
    ("us", 1_000_000),
    ("ms", 1_000_000_000),
    ("s", 1_000_000_000_000),
];

/// A size in bytes.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Bytes(pub u64);

/// A bandwidth in bytes per second, in one direction.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Bandwidth(pub u64);

/// A time in picoseconds.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Latency(pub u64);

impl Bytes {
    /// Keeps this many leading decimal digits, and makes the others zero.
    pub fn truncated_to_digits(self, digits: u32) -> Bytes {
        let all_digits = self.0.max(1).ilog10() + 1;
        let unit = 10u64.pow(all_digits.saturating_sub(digits));
        Bytes(self.0 / unit * unit)
    }
}

impl Latency {
    pub const fn from_nanoseconds(nanoseconds: u64) -> Latency {
        Latency(nanoseconds * 1000)
    }

    pub fn from_seconds(seconds: f64) -> Latency {
        Latency((seconds * 1e12).round() as u64)
    }

    pub fn is_zero(&self) -> bool {
        self.0 == 0
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e12
    }
}

/// Writes the shortest exact spelling. A tie goes to the binary unit, and then to the decimal one.
impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let bytes = self.0;
        let mut spellings = vec![];
        let divides = |&&(_, factor): &&Unit| factor <= bytes && bytes.is_multiple_of(factor);
        if let Some((prefix, factor)) = BINARY_PREFIXES.iter().rfind(divides) {
            spellings.push(format!("{} {prefix}B", bytes / factor));
        }
        spellings.push(format!("{}B", exact(bytes, &DECIMAL_PREFIXES)));
        spellings.push(format!("{bytes} B"));
        spellings.sort_by_key(String::len);
        f.pad(&spellings[0])
    }
}

impl fmt::Display for Bandwidth {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}B/s", exact(self.0, &DECIMAL_PREFIXES))
    }
}

impl fmt::Display for Latency {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&exact(self.0, &TIME_UNITS))
    }
}
