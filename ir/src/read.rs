//! Tells the two file forms apart, and reads a schedule from either.

use kanga_support::memory;

use crate::{ReadError, Schedule, file_format::decode, json, listing};

impl Schedule {
    /// Reads a JSON file or a listing, in any encoding that [`kanga_support::text::decode`] knows.
    ///
    /// The result has not been proved.
    pub fn read(bytes: &[u8]) -> Result<Schedule, ReadError> {
        // In memory a schedule takes about as much as its file, or somewhat less. Asking for half
        // refuses only what is sure not to fit.
        memory::check(bytes.len() as u64 / 2)?;
        let text = decode(bytes);
        if json::is_json(&text) {
            json::parse(&text)
        } else {
            listing::parse(&text)
        }
    }

    /// Whether `text` sets out to be a schedule in either form or its digest, and so is not source.
    ///
    /// It looks past what could not be decoded, so that [`Schedule::read`] gets to report that.
    pub fn is_schedule(text: &str) -> bool {
        json::is_json(text) || listing::form_of(text).is_some()
    }
}
