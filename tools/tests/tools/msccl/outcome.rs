//! Runs the checker on a file, and compares what it says with what a test expects.

use itertools::Itertools;
use kanga_ir::limits::SOURCES;
use kanga_tools::msccl::{Fault, Import};

pub fn read(xml: impl AsRef<[u8]>) -> Result<Import, Fault> {
    kanga_tools::msccl::read(xml.as_ref(), None, SOURCES)
}

#[track_caller]
pub fn assert_refused(xml: &str, cause: &str) {
    let fault = read(xml).expect_err(cause).to_string();
    assert!(fault.contains(cause), "{fault}");
}

#[track_caller]
pub fn assert_warns(xml: &str, cause: &str) {
    let warnings = read(xml).unwrap().warnings.iter().join("\n");
    assert!(warnings.contains(cause), "{warnings}");
}

#[track_caller]
pub fn assert_not_loaded(xml: &str, cause: &str) {
    let import = read(xml).unwrap();
    let warnings = import.load_warnings.iter().join("\n");
    assert!(warnings.contains(cause), "{warnings}");
    assert_eq!(import.runtime_faults, []);
}

#[track_caller]
pub fn assert_misbehaves(xml: &str, cause: &str) {
    let faults = read(xml).unwrap().runtime_faults.iter().join("\n");
    assert!(faults.contains(cause), "{faults}");
}

#[track_caller]
pub fn assert_passes_quietly(xml: &str) {
    let import = read(xml).unwrap();
    assert_eq!(import.warnings, []);
    assert_eq!(import.runtime_faults, []);
}
