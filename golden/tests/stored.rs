//! Files that earlier versions wrote must keep their meaning. See `../stored/README.md`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use kanga_compiler::{Overrides, Source};
use kanga_ir::{Collective, Proved, Schedule, json, listing::Digest, prove};
use serde_json::Value;

#[test]
fn both_forms_load_whole_and_are_proved() {
    for path in stored_files("json") {
        let schedule = load(&path);
        let from_listing = load(&path.with_extension("txt"));
        assert!(schedule == from_listing, "{path:?} and its listing differ");

        let mut rewritten = vec![];
        json::write(&schedule, &mut rewritten).unwrap();
        let new = serde_json::from_slice(&rewritten).unwrap();
        let old = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        assert!(includes(&new, &old), "some of {path:?} was lost");
    }
}

#[test]
fn digests_still_stand_for_their_schedules() {
    for path in stored_files("digest") {
        let stored = Digest::read(&fs::read(&path).unwrap()).unwrap();
        assert_eq!(stored, Digest::of(&load(&path.with_extension("json"))));
    }
}

#[test]
fn sources_still_ask_the_same_of_the_same_machine() {
    for path in stored_files("kanga") {
        let source = Source {
            name: path.display().to_string(),
            path: None,
            bytes: fs::read(&path).unwrap(),
        };
        let program = kanga_compiler::elaborate(source, &Overrides::default()).unwrap();
        let compiled = kanga_compiler::compile_quietly(&program).unwrap();
        let stored = load(&path.with_extension("json"));
        assert_eq!(compiled.topology, stored.topology, "{path:?}");
        assert_eq!(without_bands(&compiled), without_bands(&stored), "{path:?}");
    }
}

/// Lists the files with this extension, in the folders of all format versions.
fn stored_files(extension: &str) -> Vec<PathBuf> {
    let mut files = vec![];
    for version in entries(Path::new("stored")) {
        if version.is_dir() {
            files.extend(entries(&version));
        }
    }
    files.retain(|path| path.extension() == Some(extension.as_ref()));
    assert!(!files.is_empty(), "no .{extension} file is stored");
    files
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn load(path: &Path) -> Proved {
    let bytes = fs::read(path).unwrap();
    let schedule = Schedule::read(&bytes).unwrap_or_else(|error| panic!("{path:?}: {error}"));
    prove(schedule).unwrap_or_else(|fault| panic!("{path:?}: {fault}"))
}

/// Whether `new` says all that `old` does. It may have more fields, and a later version.
fn includes(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            let mut fields = old.iter().filter(|&(key, _)| key != "version");
            fields.all(|(key, old)| new.get(key).is_some_and(|new| includes(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| includes(new, old))
        }
        _ => new == old,
    }
}

/// A later version may compile a source to better bands, but all else must stay the same.
fn without_bands(schedule: &Schedule) -> Vec<Collective> {
    schedule
        .collectives
        .iter()
        .map(Collective::without_bands)
        .collect()
}
