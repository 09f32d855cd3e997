//! Fuzzes the checker of MSCCL XML. A file that it proves must also survive as a schedule file.

#![no_main]

use kanga_fuzz::{MAX_SOURCES, check_message, check_round_trips};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let import = match kanga_tools::msccl::read(bytes, None, MAX_SOURCES) {
        Ok(import) => import,
        Err(fault) => return check_message(fault),
    };
    for warning in &import.warnings {
        check_message(warning);
    }
    check_round_trips(&import.schedule.accepting_differences());
});
