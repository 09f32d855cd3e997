//! The checks that several fuzz targets share. Each must hold for any input at all.

use std::num::NonZeroU32;

use kanga_compiler::{Overrides, Source};
use kanga_ir::{Proved, Schedule, json, listing, prove::prove_within};
use kanga_tools::import::{Gpu, Options, import};

/// This is low, so that a short file which asks for much work is refused and does not slow the
/// search.
pub const MAX_SOURCES: u64 = 20_000;

/// A schedule file is either refused with a message, or is proved and can be written and read
/// again.
pub fn check_schedule(bytes: &[u8]) {
    let schedule = match Schedule::read(bytes) {
        Ok(schedule) => schedule,
        Err(error) => return check_message(error),
    };
    match prove_within(schedule, MAX_SOURCES, &mut |_| {}) {
        Ok(proved) => check_round_trips(&proved),
        Err(fault) => check_message(fault),
    }
}

/// A proved schedule reads back the same, both from JSON and from a listing.
pub fn check_round_trips(schedule: &Proved) {
    let mut as_json = vec![];
    json::write(schedule, &mut as_json).expect("a proved schedule can be written");
    check_reads_back(&as_json, schedule);

    let mut as_listing = vec![];
    listing::write(schedule, &mut as_listing).expect("a proved schedule can be written");
    check_reads_back(&as_listing, schedule);
    let claims = listing::Claims::read(&String::from_utf8_lossy(&as_listing));
    claims.check(schedule).expect("its own summary is true");

    let digest = listing::Digest::of(schedule);
    let mut as_digest = vec![];
    digest
        .write(&mut as_digest)
        .expect("a digest can be written");
    assert_eq!(listing::Digest::read(&as_digest), Ok(digest));
}

fn check_reads_back(file: &[u8], expected: &Proved) {
    let text = String::from_utf8_lossy(file);
    let schedule = Schedule::read(file).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let proved = kanga_ir::prove(schedule).unwrap_or_else(|fault| panic!("{fault}\n{text}"));
    assert!(
        &proved == expected,
        "it reads back as another schedule:\n{text}"
    );
}

/// A message may quote the input, but not anything that a terminal would act on.
pub fn check_message(message: impl ToString) {
    let message = message.to_string();
    let is_unsafe = |character: char| character.is_control() && character != '\n';
    assert!(!message.is_empty());
    assert!(!message.contains(is_unsafe), "{message:?}");
}

/// A machine's file is either refused with a message, or gives a topology whose ranks are
/// connected.
pub fn check_import(bytes: &[u8], options: &Options) {
    let imported = match import(bytes, options) {
        Ok(imported) => imported,
        Err(error) => return check_message(error),
    };
    for warning in &imported.warnings {
        check_message(warning);
    }
    check_message(&imported.source);
    // An all-reduce elaborates only if all its ranks can reach each other.
    let source = Source {
        name: "imported".into(),
        path: None,
        bytes: format!("{}collective sum = all_reduce()", imported.source).into(),
    };
    if let Err(errors) = kanga_compiler::elaborate(source, &Overrides::default()) {
        panic!("{}\n{}", imported.source, errors.render(false));
    }
}

/// Runs [`check_import`] with no flags, and then as two nodes of some model of GPU.
pub fn check_gpu_import(bytes: &[u8]) {
    check_import(bytes, &Options::default());
    let model = *pick(&Gpu::names(), bytes);
    let options = Options {
        gpu: Gpu::named(model),
        nodes: NonZeroU32::new(2),
        node: None,
    };
    check_import(bytes, &options);
}

/// Chooses by the length of the input and uses up none of its bytes, so that any real file is a
/// seed.
pub fn pick<'a, T>(choices: &'a [T], bytes: &[u8]) -> &'a T {
    &choices[bytes.len() % choices.len()]
}
