//! Tests the settings from the command line.

use kanga_compiler::{Algorithm, Level, Overrides};
use kanga_ir::Op;
use kanga_support::ErrorKind::{InvalidArgument, Source};

use crate::helpers::{Outcome, TWO_NODES, assert_errors, groups, read_with};

/// Reads a source with two collectives. Each setting is written `KEY=VALUE`.
fn read_with_flags(collective: Option<&str>, settings: &[&str]) -> Outcome {
    let text = "collective weights = broadcast(size = 1 GiB, groups = [[0, 1]], disable = [tree])
                collective loss = all_reduce(op = avg)";
    let mut overrides = Overrides {
        collective: collective.map(String::from),
        settings: vec![],
    };
    for setting in settings {
        let (key, value) = setting.split_once('=').unwrap();
        overrides.settings.push((key.into(), value.into()));
    }
    read_with(format!("{TWO_NODES}{text}"), &overrides)
}

#[test]
fn settings_beat_the_file_where_they_apply() {
    let settings = [
        "size=1",
        "size=4K..8K",
        "over=gpu,host",
        "root=5",
        "op=max",
        "enable=tree,ring",
        "enable=[mesh]",
    ];
    let requests = read_with_flags(None, &settings).unwrap().requests;
    let weights = &requests[0].collective;
    let loss = &requests[1].collective;
    assert_eq!(
        weights.headline(),
        "broadcast, f32, root 5, 4 KiB .. 8 KiB, 8 ranks"
    );
    // A broadcast takes no `op`, and an all-reduce takes no `root`.
    assert_eq!(weights.op, Op::Sum);
    assert_eq!(loss.op, Op::Max);
    assert_eq!(loss.root, 0);
    for algorithm in [Algorithm::Tree, Algorithm::Ring, Algorithm::Mesh] {
        assert!(requests[0].policy.is_enabled(algorithm, Level::Inter));
    }
}

#[test]
fn one_collective_can_be_kept() {
    let requests = read_with_flags(Some("loss"), &["groups=[3,2],[1,0]"])
        .unwrap()
        .requests;
    assert_eq!(requests.len(), 1);
    assert_eq!(groups(&requests[0]), [[3, 2], [1, 0]]);
    assert_errors(read_with_flags(Some("los"), &[]), &["did you mean `loss`?"]);
    let for_the_other = read_with_flags(Some("loss"), &["weights.dtype=nonsense"]);
    assert_errors(for_the_other, &["`nonsense`"]);
}

#[test]
fn only_malformed_settings_are_wrong_usage() {
    for (setting, kind, fragment) in [
        ("size=16 XB", InvalidArgument, "--size 16 XB"),
        ("size=", InvalidArgument, "a value is missing"),
        ("algorithm=rign", InvalidArgument, "did you mean `ring`?"),
        ("chanels=2", InvalidArgument, "--set chanels=2"),
        ("groups=[[0,1]", InvalidArgument, "never closed"),
        ("over=gup", Source, "command line:1:12"),
        ("root=2", Source, "no position 2"),
        ("pairs=[[0,1]]", Source, "no collective here takes `pairs`"),
    ] {
        let errors = read_with_flags(None, &[setting]).unwrap_err();
        assert_eq!(errors.kind(), kind, "{setting}");
        assert_errors(Err(errors), &[fragment]);
    }
}
