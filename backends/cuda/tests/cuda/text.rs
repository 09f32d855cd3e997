//! What is written, and what is refused.

use itertools::{Itertools, iproduct};
use kanga_cuda::{CudaFile, Limit, MAX_RANKS, MAX_SLOTS};
use kanga_ir::{Buffer, Collective, Kind, Protocol, Rank, Run, Step};
use kanga_lower::sample;

use crate::support::{HOSTILE_NAMES, compile, edited, emit, schedule_named, with_bands};

#[test]
fn a_ring_within_a_node() {
    let tables = without_fingerprints(&tables(
        "topology t { node { gpu = switch(3, bandwidth = 1 GB/s) } }
         collective sum = all_reduce(algorithm = ring)
         collective swap = all_to_all(dtype = bf16)",
    ));
    insta::assert_snapshot!(tables);
}

#[test]
fn each_band_names_its_protocol_and_ranks_must_agree_on_it() {
    let text_with = |protocols: &[Protocol]| {
        let collective = "c = all_reduce(over = gpu, algorithm = ring)";
        emit(&[with_bands(collective, protocols, &[1024, 4096])])
    };
    let text = text_with(&[Protocol::Ll, Protocol::Ll128, Protocol::Simple]);
    for phrase in [
        "// For up to 1 KiB, with the protocol ll.\n",
        "// For over 1 KiB, up to 4 KiB, with the protocol ll128.\n",
        "// For over 4 KiB, with the protocol simple.\n",
        "{1024u, \"ring\", Protocol::ll,",
        "{4096u, \"ring\", Protocol::ll128,",
        "{UINT64_MAX, \"ring\", Protocol::simple,",
    ] {
        assert!(text.contains(phrase), "{phrase}");
    }
    let other = text_with(&[Protocol::Ll, Protocol::Ll, Protocol::Simple]);
    let fingerprint = text.lines().find(|it| it.starts_with("const Group GROUP"));
    assert!(!other.contains(fingerprint.unwrap()));
}

#[test]
fn without_a_topology_only_the_default_protocol_is_left_to_the_size() {
    let silent = sample::proved(sample::exchange(2));
    let stated = edited(&silent, |it| {
        it.collectives[0].bands[0].protocol = Protocol::Ll
    });
    assert!(emit(&[silent]).contains("\", Protocol::by_size,"));
    assert!(emit(&[stated]).contains("\", Protocol::ll,"));
}

#[test]
fn the_smallest_file_stays_small_and_starts_with_the_line_that_the_command_recognises() {
    let text = emit(&[sample::proved(sample::exchange(1))]);
    assert!(text.starts_with("// Collectives for NVIDIA GPUs, proved and written by kanga "));
    assert!(text.len() < 135_000, "{} bytes", text.len());
}

#[test]
fn only_other_nodes_and_axes_without_peer_access_need_the_network() {
    let uses_network = |scopes: &str, over: &str| {
        let scopes = scopes.replace("..", "bandwidth = 1 GB/s");
        let source = format!("topology t {{ {scopes} }} collective c = all_reduce(over = {over})");
        CudaFile::new(&compile(&source)).unwrap().uses_network()
    };
    let pcie = "chip { core = full(2, ..) } node { x = ring(4, ..) y = ring(2, .., peer = false) }";
    assert!(!uses_network(pcie, "[core, x]"));
    assert!(uses_network(pcie, "y"));
    for outer in ["pod", "cluster"] {
        let scopes = format!("node {{ gpu = switch(4, ..) }} {outer} {{ host = switch(2, ..) }}");
        assert!(!uses_network(&scopes, "gpu"));
        assert!(uses_network(&scopes, "host"));
    }
}

#[test]
fn groups_that_are_alike_share_their_programs() {
    // The first group lies within a node, and the other two cross the network.
    let tables = tables(
        "topology t {
             node { gpu = switch(2, bandwidth = 1 GB/s) }
             cluster { host = switch(3, bandwidth = 1 GB/s) }
         }
         collective c = all_reduce(groups = [[0, 1], [2, 4], [3, 5]], algorithm = ring)",
    );
    let groups = [0, 1, 1].map(|table| format!("&collective_0_table_{table}::GROUP"));
    assert!(
        tables.contains(&format!("{{{}}}", groups.join(", "))),
        "{tables}"
    );
}

#[test]
fn a_name_changes_nothing_but_the_inside_of_strings() {
    let outside_strings = |name: &str| {
        let text = emit(&[schedule_named(name)]);
        assert!(text.is_ascii(), "{name}");
        assert!(!text.contains("??") && !text.contains("\\\""), "{name}");
        without_fingerprints(&text).split('"').step_by(2).join("")
    };
    for name in HOSTILE_NAMES {
        assert!(outside_strings(name) == outside_strings("plain"), "{name}");
    }
}

#[test]
fn varying_counts_and_a_nul_in_a_name_are_refused() {
    let varying = sample::random(Kind::AllToAllV, 2, &mut fastrand::Rng::with_seed(1));
    assert_eq!(limit_passed_by(varying), Limit::VaryingCounts);
    let mut with_nul = sample::exchange(2);
    with_nul.name = "a\0b".into();
    assert_eq!(limit_passed_by(with_nul), Limit::NulInName);
}

#[test]
fn too_many_slots_are_refused_with_the_limit() {
    let at_the_limit = broadcast_in_one_step(2, MAX_SLOTS.into());
    assert!(CudaFile::new(&sample::proved(at_the_limit)).is_ok());
    let message = limit_passed_by(broadcast_in_one_step(2, u64::from(MAX_SLOTS) + 1)).to_string();
    let start = "a rank would hold 16,385 pieces at once, and the limit is 16,384";
    assert!(message.starts_with(start), "{message}");
}

#[test]
fn too_many_ranks_are_refused_with_the_limit() {
    let message = limit_passed_by(broadcast_in_one_step(MAX_RANKS as u32 + 1, 1)).to_string();
    assert_eq!(
        message,
        "it has a group of 32,769 ranks, and the limit is 32,768"
    );
}

/// Each chunk has its own instruction, and so becomes a piece with a slot of its own.
fn broadcast_in_one_step(size: u32, chunks: u64) -> Collective {
    let mut step = Step::default();
    for (rank, chunk) in iproduct!(0..size, 0..chunks) {
        let root = Rank(0).at(Buffer::IN);
        step.push(&[Run::new(chunk, 1)], Rank(rank).at(Buffer::OUT), [root]);
    }
    sample::over_all_ranks(Kind::Broadcast, size, chunks, vec![step])
}

fn tables(source: &str) -> String {
    let text = emit(&[compile(source)]);
    let (_, tables) = text.split_once("// ---- The schedule. ----\n").unwrap();
    tables.into()
}

/// A fingerprint changes with the name, and with every release.
fn without_fingerprints(text: &str) -> String {
    let has_fingerprint = |line: &str| line.starts_with("const Group GROUP");
    text.lines()
        .filter(|line| !has_fingerprint(line))
        .join("\n")
}

fn limit_passed_by(collective: Collective) -> Limit {
    let schedule = sample::proved(collective);
    CudaFile::new(&schedule).err().expect("it is refused").limit
}
