//! Fuzzes the reader of listings and digests. One that is proved must read back the same once written.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|bytes: &[u8]| -> Corpus {
    // JSON has a target of its own.
    if bytes.starts_with(b"{") {
        return Corpus::Reject;
    }
    if let Err(error) = kanga_ir::listing::Digest::read(bytes) {
        kanga_fuzz::check_message(error);
    }
    kanga_fuzz::check_schedule(bytes);
    Corpus::Keep
});
