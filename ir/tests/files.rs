//! Both file forms hold the whole schedule, and damaged files are refused with the cause.

use std::io::{self, Write};

use kanga_ir::{Proved, ReadError, Schedule, json, listing, prove};
use kanga_support::text::{NOT_UTF_8, decode};

/// This has every kind of line and field, exactly as kanga writes it.
const LISTING: &str = r#"kanga-listing version=1 ranks=8

# "a \"b\"\u000a# c": all_reduce, bf16 max, fixed order, 1 KiB .. 16 GB, 2 groups of 1 to 2
#   up to 1 KiB: single_step_mesh, 1 chunk, 1 step, 3 instructions, digest 014b1f460c8a
#     at 1 KiB: 1.024 kB sent per rank, 2.524 us predicted
#   over 1 KiB: "my own", 8 chunks, 2 steps, 5 instructions, digest 202fe52dc32e
#     at 16 GB: 16 GB sent per rank, 16.64 s predicted
# shift: permute, u8, every size, 7 ranks
#   any size: mesh, 1 chunk, 1 step, 1 instruction, digest fe030d20ec9c
#     at 1 GiB: 1.074 GB sent per rank, 71.59 ms predicted

topology odd
  axis g node graph size=2 bandwidth=0B/s latency=0ns routed=true peer=false
    switch "the hub"
    link 0 -> 1 links=2 bandwidth=12.5GB/s latency=1.5us
    link 0 -- 2 links=1 bandwidth=1GB/s latency=0ns
    link 1 -- 2 links=1 bandwidth=1GB/s latency=0ns
  axis host cluster switch size=2 bandwidth=50GB/s latency=5us routed=false peer=true ports=1 rails=true
  axis rack cluster spine size=2 bandwidth=0B/s latency=2us routed=false peer=true oversubscription=1.5
  down 2 3
  slow 0..1 axis=host factor=0.3
  absent 7..7

collective "a \"b\"\u000a# c" all_reduce dtype=bf16 op=max order=fixed size=1KiB..16GB
  group 1, 0
  group 4

band single_step_mesh chunks=1 max=1KiB
step 1
  r0.out = r1.in + r0.in  @ 0
  r1.out = r1.in + r0.in  @ 0
  r4.out = r4.in  @ 0

band "my own" chunks=8
step 1
  r0.t3 = r1.in + r0.in  @ 0..1 every 4 x2
  r0.t3 = r1.in + r0.in  @ 2..3, 6..7
step 2
  r0.out = r0.t3  @ 0..7
  r1.out = r0.t3  @ 0..7
  r4.out = r4.in  @ 0..7

collective shift permute dtype=u8 op=sum
  group 0 every 2 x4, 1 every 2 x3
  pair 0 -> 1

band mesh chunks=1
step 1
  r2.out = r0.in  @ 0

end
"#;

/// This leaves out all that it may, and has fields that kanga does not know.
const SMALLEST_JSON: &str = r#"{ "format": "kanga-schedule", "version": 1, "requires": [], "ranks": 2, "topology": { },
  "collectives": [{ "name": "s", "kind": "all_gather", "dtype": "f32", "groups": [[1]], "later": {"x": [1]}, "bands": [
    { "max_bytes": null, "algorithm": "a", "chunks": 1, "steps": [[{ "to": [1, "out"], "chunks": [[0, 1]], "from": [[1, "in"]], "n": 1 }]] } ] }] }"#;

fn load(file: impl AsRef<[u8]>) -> Result<Proved, String> {
    let schedule = Schedule::read(file.as_ref()).map_err(|error| error.to_string())?;
    prove(schedule).map_err(|fault| fault.to_string())
}

fn write_with(writer: fn(&Proved, &mut dyn Write) -> io::Result<()>, schedule: &Proved) -> String {
    let mut bytes = vec![];
    writer(schedule, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// Returns [`LISTING`], and the same schedule as JSON.
fn both_forms() -> [String; 2] {
    let json = write_with(json::write, &load(LISTING).unwrap());
    [LISTING.to_owned(), json]
}

/// Replaces each old text, wherever it occurs, with the new one.
#[track_caller]
fn edited(text: &str, edits: &[(&str, &str)]) -> String {
    let mut text = text.to_owned();
    for (old, new) in edits {
        assert!(text.contains(old), "nothing to replace: {old}");
        text = text.replace(old, new);
    }
    text
}

/// Checks that `text` is refused for `cause` once its first `old` has become `new`.
#[track_caller]
fn check_refused(text: &str, old: &str, new: &str, cause: &str) {
    assert!(text.contains(old), "nothing to replace: {old}");
    let error = load(text.replacen(old, new, 1)).unwrap_err();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn both_forms_parse_back() {
    let schedule = load(LISTING).unwrap();
    assert_eq!(write_with(listing::write, &schedule), LISTING);
    assert_eq!(load(write_with(json::write, &schedule)).unwrap(), schedule);
}

#[test]
fn an_editor_may_change_the_white_space_and_add_a_byte_order_mark() {
    let resaved = edited(LISTING, &[("\n  ", "\n\t"), ("\n", " \r\n")]);
    assert_eq!(load(format!("\u{feff}{resaved}")), load(LISTING));
}

#[test]
fn unknown_fields_and_an_empty_topology_are_passed_over() {
    assert_eq!(load(SMALLEST_JSON).unwrap().topology, None);
}

#[test]
fn quoted_names_keep_the_spaces_at_their_ends() {
    let edits = [
        ("collective shift", "collective \" shift\""),
        ("axis host", "axis \"host \""),
        ("axis=host", "axis=\"host \""),
    ];
    let schedule = load(edited(LISTING, &edits)).unwrap();
    assert_eq!(schedule.collectives[1].name, " shift");
    let spec = schedule.topology.as_ref().unwrap().spec();
    assert_eq!(spec.axes[1].name, "host ");
}

/// This is the instruction of the rank that is alone in its group, in the band called `my own`.
const LONE_COPY: &str = "  r4.out = r4.in  @ 0..7\n";

/// Returns the digest of the band called `my own`, after these edits to the listing.
#[track_caller]
fn digest_after(edits: &[(&str, &str)]) -> String {
    let schedule = load(edited(LISTING, edits)).unwrap();
    let written = write_with(listing::write, &schedule);
    let summary = written.lines().find(|line| line.contains("my own"));
    let (_, digest) = summary.unwrap().split_once("digest ").unwrap();
    digest.to_owned()
}

#[test]
fn a_digest_does_not_depend_on_how_the_steps_are_spelled() {
    let original = digest_after(&[]);
    let other_runs = [("0..1 every 4 x2", "5, 0..1, 4")];
    assert_eq!(digest_after(&other_runs), original);

    let other_split = [("0..1 every 4 x2", "0..2, 4..5"), ("2..3, 6..7", "3, 6..7")];
    assert_eq!(digest_after(&other_split), original);

    let first = "  r0.out = r0.t3  @ 0..7\n";
    let other_order = [(first, ""), (LONE_COPY, &format!("{LONE_COPY}{first}"))];
    assert_eq!(digest_after(&other_order), original);
}

#[test]
fn a_digest_changes_with_what_the_steps_do() {
    let original = digest_after(&[]);
    let other_temporary = [("t3", "t4")];
    assert_ne!(digest_after(&other_temporary), original);

    let first_step = "chunks=8\nstep 1\n";
    let one_more_copy = [(first_step, &*format!("{first_step}{LONE_COPY}"))];
    assert_ne!(digest_after(&one_more_copy), original);

    let earlier_copy = [(LONE_COPY, ""), ("6..7\n", &format!("6..7\n{LONE_COPY}"))];
    assert_ne!(digest_after(&earlier_copy), original);

    let one_more_step = [(LONE_COPY, &*format!("{LONE_COPY}step 3\n"))];
    assert_ne!(digest_after(&one_more_step), original);
}

#[test]
fn a_file_cut_anywhere_is_called_cut() {
    for text in both_forms() {
        let end_of_first_line = text.find('\n').unwrap();
        for end in end_of_first_line..text.trim_end().len() {
            let result = Schedule::read(&text.as_bytes()[..end]);
            let is_called_cut = matches!(result, Err(ReadError::Truncated { .. }));
            assert!(is_called_cut, "at {end}: {result:?}");
        }
    }
}

#[test]
fn a_malformed_listing_is_refused_with_the_cause() {
    let check = |old, new, cause| check_refused(LISTING, old, new, cause);
    check(
        "version=1 ranks=8",
        "version=2 shape=new",
        "format version 2",
    );
    check("step 2", "step 3", "this is step 2 of its band");
    check(
        "dtype=u8",
        "dtype=u9",
        "line 43: \"u9\" is not a valid dtype",
    );
    check(
        "group 4",
        "group 0..99999999999",
        "more ranks than a schedule can have",
    );
    check("factor=0.3", "factor=NaN", "`factor` is the fraction");
}

#[test]
fn a_malformed_json_file_is_refused_with_the_cause() {
    let check = |old, new, cause| check_refused(SMALLEST_JSON, old, new, cause);
    let newer = r#""version": 2, "ranks": "new""#;
    check(r#""version": 1"#, newer, "format version 2");
    check("[]", r#"["sharp"]"#, "requires \"sharp\"");
    check(
        "kanga-schedule",
        "other",
        "neither a kanga schedule file nor a listing",
    );
    check("[[0, 1]]", "[[0, 0]]", "a run of chunks is [start, length]");
    check("\"out\"", "\"t01\"", "\"t01\" is not a buffer");
    check("\"out\"", "\"t+1\"", "\"t+1\" is not a buffer");
}

#[test]
fn invalid_groups_and_bands_are_refused() {
    let check = |old, new, cause| check_refused(LISTING, old, new, cause);
    check("ranks=8", "ranks=9", "its topology has 8");
    check("group 4", "group 1", "its groups list r1 twice");
    check("group 4", "group 7", "r7, which is absent");
    check(" max=1KiB", "", "upper sizes must rise");
    check("chunks=8", "chunks=0", "a band has 1 to");
}

#[test]
fn invalid_instructions_are_refused() {
    let check = |old, new, cause| check_refused(LISTING, old, new, cause);
    let copy = "r2.out = r0.in";
    check(copy, "r2.in = r0.in", "`in` never may be");
    check(copy, "r2.out = r0.in + r0.in", "permute only copies");
    check(copy, "r4.out = r0.in", "r4.out has no place for chunk 0");
    check(
        "r4.in  @ 0..7",
        "r0.in  @ 0..7",
        "r0 and r4 are in different groups",
    );
    check("@ 2..3, 6..7", "@ 2..3, 6..8", "the chunks are 0 to 7");

    let cause = "r0 is in none of the collective's groups";
    check_refused(SMALLEST_JSON, r#"[[1, "in"]]"#, r#"[[0, "in"]]"#, cause);
}

#[test]
fn a_transfer_without_a_route_is_refused() {
    let edits = [
        ("ports=1", "ports=2"),
        ("spine size=2 bandwidth=0B/s", "line size=2 bandwidth=1B/s"),
        (" oversubscription=1.5", ""),
    ];
    let two_rails = edited(LISTING, &edits);
    check_refused(
        &two_rails,
        "link 1 -- 2",
        "link 2 -> 1",
        "no route from r1 to r0",
    );
}

#[test]
fn chunks_that_are_written_twice_or_never_are_refused() {
    let check = |chunks, cause| check_refused(LISTING, "@ 2..3, 6..7", chunks, cause);
    check(
        "@ 1..3, 6..7",
        "r0.t3 is written twice in one step at chunk 1",
    );
    check(
        "@ 2..3, 6",
        "step 2: r0 reads chunk 7 of r0.t3, which does not hold it yet",
    );
}

#[test]
fn wrong_sums_are_refused() {
    let check = |sum, cause| check_refused(LISTING, "r0.out = r1.in + r0.in", sum, cause);
    check(
        "r0.out = r0.in + r1.in",
        "r0 and r1 fold the contributions to chunk 0 in different orders",
    );
    check(
        "r0.out = r1.in + r1.in",
        "counts the contribution of r1 to chunk 0 twice",
    );
    check(
        "r0.out = r1.in",
        "r0.out ends without the contribution of r0 to chunk 0",
    );

    let cause = "is not one fold over all contributions";
    check_refused(
        LISTING,
        "r1.out = r1.in + r0.in",
        "r1.out = r0.in + r1.in",
        cause,
    );
}

#[test]
fn a_short_file_that_asks_for_much_work_is_refused() {
    // The first step cuts a buffer into 400 intervals, and each copy has to visit them all.
    let listing = "kanga-listing version=1 ranks=2
        collective sum all_reduce dtype=f32
        group 0, 1
        band stripes chunks=400
        step 1
        r0.t0 = r0.in  @ 0 every 2 x200
        r0.t0 = r1.in  @ 1 every 2 x200
        step 2
        r0.t1 = r0.t0  @ 0..399
        r0.t2 = r0.t0  @ 0..399
        r0.t3 = r0.t0  @ 0..399
        r0.t4 = r0.t0  @ 0..399
        end";
    let check = |max_sources, cause| {
        let schedule = Schedule::read(listing.as_bytes()).unwrap();
        let fault = prove::prove_within(schedule, max_sources, &mut |_| {}).unwrap_err();
        assert!(fault.to_string().contains(cause), "{fault}");
    };
    check(5, "has 6 sources, over the limit of 5");
    check(50, "has 404 ranges of chunks, over the limit of 400");
    check(
        100,
        "pieces of chunks to follow or more, over the limit of 1,600",
    );
}

/// This is `é` in Latin-1. Before an ASCII character, it is not valid UTF-8.
const STRAY_BYTE: u8 = 0xe9;

/// Returns the bytes of `text`, with a stray byte in place of each `~`.
fn with_stray_bytes(text: &str) -> Vec<u8> {
    let parts: Vec<&[u8]> = text.split('~').map(str::as_bytes).collect();
    parts.join(&STRAY_BYTE)
}

#[test]
fn stray_bytes_in_the_comments_of_a_listing_do_no_harm() {
    let commented = format!("# caf~\n{}# ~", edited(LISTING, &[("\n", " # \"caf~\n")]));
    assert_eq!(
        load(with_stray_bytes(&commented)).unwrap(),
        load(LISTING).unwrap()
    );
}

#[test]
fn stray_bytes_in_the_value_of_an_unknown_json_field_do_no_harm() {
    let annotated = edited(SMALLEST_JSON, &[(r#""n": 1"#, r#""note": "caf~ \": ~""#)]);
    assert_eq!(
        load(with_stray_bytes(&annotated)).unwrap(),
        load(SMALLEST_JSON).unwrap()
    );
}

#[test]
fn a_stray_byte_anywhere_else_is_reported_with_its_line() {
    let [listing, json] = both_forms();
    let lines = listing.split_inclusive('\n');
    let uncommented: String = lines.filter(|line| !line.starts_with('#')).collect();
    for text in [uncommented, json] {
        for offset in 0..text.len() {
            let line = text[..offset].matches('\n').count() + 1;
            let expected = Err(format!("line {line}: {NOT_UTF_8}"));

            let mut inserted = text.clone().into_bytes();
            inserted.insert(offset, STRAY_BYTE);
            assert_eq!(load(inserted), expected, "inserted at {offset}");

            let mut replaced = text.clone().into_bytes();
            replaced[offset] = STRAY_BYTE;
            assert_eq!(load(replaced), expected, "replaced at {offset}");
        }
        let error = load(with_stray_bytes(&format!("{text}~\n"))).unwrap_err();
        assert!(error.contains(NOT_UTF_8), "{error}");
    }
}

#[test]
fn utf_16_is_read_only_with_its_byte_order_mark() {
    let [listing, json] = both_forms();
    let opens_with_comment = format!("# A note.\n\n{listing}");
    for text in [listing, opens_with_comment, json] {
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let encode =
                |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(to_bytes).collect() };
            let marked = encode(&format!("\u{feff}{text}"));
            assert_eq!(load(marked).unwrap(), load(LISTING).unwrap());

            let unmarked = encode(&text);
            assert!(Schedule::is_schedule(&decode(&unmarked)));
            let error = load(unmarked).unwrap_err();
            assert!(error.contains(NOT_UTF_8), "{error}");
        }
    }
}

#[test]
fn a_name_that_really_has_a_replacement_character_parses_back() {
    let renamed = edited(LISTING, &[("collective shift", r#"collective "a\ufffd""#)]);
    let schedule = load(renamed).unwrap();
    assert_eq!(schedule.collectives[1].name, "a\u{fffd}");
    for writer in [listing::write, json::write] {
        let written = write_with(writer, &schedule);
        assert_eq!(load(&written).unwrap(), schedule);
        let unescaped = written.replace(r"\ufffd", "\u{fffd}");
        assert_eq!(load(unescaped).unwrap(), schedule);
    }
}

#[test]
fn damaged_files_never_panic() {
    const FILES: usize = 20_000;
    let numbers = [
        "0",
        "9",
        "-1",
        "4294967295",
        "18446744073709551615",
        "1e999",
    ];
    let other_texts = ["", "\"", "..", " ", "\n", "é", "[", "null"];
    let replacements = [&numbers[..], &other_texts].concat();
    let originals = both_forms();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..FILES {
        let mut file = rng.choice(&originals).unwrap().clone().into_bytes();
        for _ in 0..rng.usize(1..3) {
            let start = rng.usize(0..file.len() - 2);
            let end = start + rng.usize(0..3);
            file.splice(start..end, rng.choice(&replacements).unwrap().bytes());
        }
        if load(file).is_err() {
            refused += 1;
        }
    }
    assert!(refused > FILES / 2, "the damage is too light to test much");
}

#[test]
fn a_summary_with_odd_names_is_read_back() {
    let schedule = load(LISTING).unwrap();
    listing::Claims::read(LISTING).check(&schedule).unwrap();

    let digest = listing::Digest::of(&schedule);
    let mut text = vec![];
    digest.write(&mut text).unwrap();
    assert_eq!(listing::Digest::read(&text), Ok(digest));
    let stray_byte = String::from_utf8(text.clone())
        .unwrap()
        .replace("predicted", "predicted~");
    let stray_byte: Vec<u8> = stray_byte
        .bytes()
        .map(|it| if it == b'~' { 0xe9 } else { it })
        .collect();
    assert_eq!(
        listing::Digest::read(&stray_byte),
        listing::Digest::read(&text)
    );
    for length in 0..text.len() - 1 {
        assert!(listing::Digest::read(&text[..length]).is_err(), "{length}");
    }
}
