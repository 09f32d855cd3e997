//! Fuzzes the reader of benchmark logs and tables. What it reads must be safe to divide by.

#![no_main]

use kanga_fuzz::check_message;
use kanga_ir::{Kind, limits};
use kanga_tools::import::benchmark::{self, Sweep};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match benchmark::read_runs(bytes) {
        Ok(transcript) => assert!(!transcript.runs.is_empty()),
        Err(error) => check_message(error),
    }
    let log = match benchmark::read(bytes) {
        Ok(log) => log,
        Err(error) => return check_message(error),
    };
    for warning in &log.warnings {
        check_message(warning);
    }
    assert!(!log.sweeps.is_empty());
    for sweep in &log.sweeps {
        check_sweep(sweep);
    }
});

fn check_sweep(sweep: &Sweep) {
    let (fewest, most) = sweep.setup.ranks.clone().into_inner();
    assert!(
        1 <= fewest && fewest <= most && most <= limits::RANKS,
        "{sweep:?}"
    );
    assert!(!sweep.samples.is_empty(), "{sweep:?}");
    for sample in &sweep.samples {
        assert!(sample.size.0 > 0, "{sweep:?}");
        assert!(
            sample.seconds.is_normal() && sample.seconds > 0.0,
            "{sweep:?}"
        );
    }
    if sweep.was_reduced_in_switch() {
        assert_eq!(sweep.setup.kind, Kind::AllReduce);
    }
}
