//! Tests of what the command may write over, and of what it leaves behind.

use super::{
    FOUR, assert_contains, assert_starts_with, file_names, folder, kanga, read_file, shell,
    succeed, without_topology, write_file,
};

/// These are a command line and a name to end it with, for each kind of file that kanga writes.
const WRITERS: [(&str, &str); 7] = [
    ("compile four.kanga -o", "out.txt"),
    ("compile four.kanga -o", "out.json"),
    ("compile four.kanga -o", "out.cu"),
    ("compile four.kanga -o", "out.py"),
    ("view four.kanga -o", "out.html"),
    ("view four.kanga -o", "out.svg"),
    ("simulate four.kanga --trace", "trace.json"),
];

#[test]
fn an_empty_file_and_one_that_kanga_wrote_are_replaced() {
    let folder = folder();
    for (command, name) in WRITERS {
        let arguments = format!("{command} {name}");
        write_file(&folder, name, "");
        succeed(&folder, &arguments, "");
        let written = read_file(&folder, name);

        let saved_on_windows = format!("\u{feff}{}", written.replace('\n', "\r\n"));
        write_file(&folder, name, saved_on_windows);
        succeed(&folder, &arguments, "");
        assert_eq!(read_file(&folder, name), written);
    }
}

#[test]
fn any_other_file_is_replaced_only_by_force() {
    let folder = folder();
    // Most of these resemble a file that kanga writes.
    for precious in [
        "import torch  # See kanga-listing version=1.\n",
        r#"{"input": {"format": "kanga-schedule"}}"#,
        "<!doctype html><title>Notes on kanga</title>",
        r#"<svg xmlns="http://www.w3.org/2000/svg"/>"#,
        r#"{"displayTimeUnit":"ns","traceEvents":[]}"#,
        "\0\x01",
        FOUR,
    ] {
        for (command, name) in WRITERS {
            write_file(&folder, name, precious);
            let outcome = kanga(&folder, &format!("{command} {name}"), "");
            assert_eq!(read_file(&folder, name), precious);
            outcome.assert_wrong_usage("--force");
        }
    }
    for (command, name) in WRITERS {
        succeed(&folder, &format!("{command} {name} --force"), "");
        assert_ne!(read_file(&folder, name), FOUR);
    }
}

#[test]
fn not_even_force_replaces_the_input_under_another_name() {
    let folder = folder();
    for line in [
        "$KANGA compile - -o four.kanga --emit text --force < four.kanga",
        "$KANGA simulate - --trace four.kanga --force < four.kanga",
        "$KANGA compile /dev/stdin -o four.kanga --emit text --force < four.kanga",
        "ln four.kanga hard.txt && $KANGA compile four.kanga -o hard.txt --force",
        "ln -s four.kanga soft.svg && $KANGA view four.kanga -o soft.svg --force",
    ] {
        let message = String::from_utf8(shell(&folder, line).stderr).unwrap();
        assert_eq!(read_file(&folder, "four.kanga"), FOUR, "{line}");
        assert_contains(&message, "which this command reads");
    }
}

#[test]
fn no_output_replaces_a_file_that_was_read() {
    let folder = folder();
    // The source has this odd ending because `view` writes under no other.
    write_file(&folder, "machine.svg", FOUR);
    let user = r#"topology t { use "machine.svg" } collective c = reduce()"#;
    write_file(&folder, "user.kanga", user);
    let schedule = succeed(&folder, "compile four.kanga --emit json", "");
    write_file(&folder, "bare.json", without_topology(&schedule));

    for (command, flag) in [
        ("compile", "--emit text -o"),
        ("view", "-o"),
        ("simulate", "--trace"),
        ("calibrate", "log -o"),
    ] {
        for input in [
            "machine.svg",
            "user.kanga",
            "bare.json --topology machine.svg",
            "bare.json --topology user.kanga",
        ] {
            // `calibrate` is meant to rewrite its FILE.
            if command == "calibrate" && input == "machine.svg" {
                continue;
            }
            let arguments = format!("{command} {input} {flag} ./machine.svg");
            kanga(&folder, &arguments, "").assert_wrong_usage("would replace");
            assert_eq!(read_file(&folder, "machine.svg"), FOUR, "{arguments}");
        }
    }
}

#[test]
fn a_listing_is_not_written_under_another_formats_ending() {
    let folder = folder();
    for name in ["b.xml", "b.XML", "b.yaml", "b.html", "b.kanga"] {
        let outcome = kanga(&folder, &format!("compile four.kanga -o {name}"), "");
        outcome.assert_wrong_usage("does not write .");
    }
    assert_eq!(file_names(&folder), ["four.kanga"]);

    for name in ["b", "b.txt", "b.golden"] {
        succeed(&folder, &format!("compile four.kanga -o {name}"), "");
        assert_starts_with(&read_file(&folder, name), "kanga-listing");
    }
}

#[test]
fn a_write_that_the_system_cuts_short_leaves_nothing() {
    let folder = folder();
    let output = shell(&folder, "ulimit -f 1; $KANGA compile four.kanga -o out.cu");
    assert!(!output.status.success());
    assert_eq!(file_names(&folder), ["four.kanga"]);
}

/// These tests watch the command through Linux's `/proc`.
#[cfg(target_os = "linux")]
mod interruption {
    use std::{fs, os::unix::process::ExitStatusExt, thread, time::Duration};

    use tempfile::TempDir;

    use crate::{LARGE_RING, command, file_names, folder, read_file, succeed, write_file};

    #[test]
    fn an_interrupted_write_leaves_the_old_file_and_nothing_else() {
        let folder = folder();
        write_file(&folder, "large.kanga", LARGE_RING);
        succeed(&folder, "compile four.kanga -o out.txt", "");
        let old_names = file_names(&folder);
        let old_listing = read_file(&folder, "out.txt");

        for signal in [libc::SIGTERM, libc::SIGKILL] {
            let mut compile = command(&folder, "compile large.kanga -o out.txt");
            let mut child = compile.spawn().unwrap();
            while !is_writing_in(&folder, child.id()) {
                assert_eq!(child.try_wait().unwrap(), None);
                thread::sleep(Duration::from_millis(1));
            }
            // A shell's `kill` could take longer to start than the write lasts.
            // SAFETY: sending a signal touches no memory.
            #[allow(unsafe_code)]
            let status = unsafe { libc::kill(child.id().cast_signed(), signal) };
            assert_eq!(status, 0);
            assert_eq!(child.wait().unwrap().signal(), Some(signal));
            assert_eq!(file_names(&folder), old_names);
            assert_eq!(read_file(&folder, "out.txt"), old_listing);
        }
    }

    /// While the command writes a file, it holds the file's folder open.
    fn is_writing_in(folder: &TempDir, process: u32) -> bool {
        let folder = folder.path().canonicalize().unwrap();
        let descriptors = fs::read_dir(format!("/proc/{process}/fd")).unwrap();
        descriptors
            .flatten()
            .any(|descriptor| fs::read_link(descriptor.path()).is_ok_and(|path| path == folder))
    }
}
