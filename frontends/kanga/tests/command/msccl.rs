//! Tests that MSCCL XML works wherever a schedule is taken.

use serde_json::{Value, json};

use super::{
    assert_contains, assert_starts_with, folder, kanga, printed_json, read_file, succeed,
    write_file,
};

/// Returns an all-reduce in which each GPU adds all other inputs to its own.
///
/// With three GPUs or more, they add in different orders, and so may end with different bits.
fn all_pairs(gpus: usize) -> String {
    let gpu_elements: String = (0..gpus).map(|gpu| gpu_element(gpu, gpus)).collect();
    format!(
        "<algo name='pairs' proto='LL' nchannels='1' nchunksperloop='1' ngpus='{gpus}' \
         coll='allreduce' inplace='0'>\n{gpu_elements}</algo>\n"
    )
}

/// A thread block for each peer swaps inputs with it, and a last one adds up what has arrived.
fn gpu_element(gpu: usize, gpus: usize) -> String {
    const INPUT: Chunk = ('i', 0);
    const OUTPUT: Chunk = ('o', 0);
    let mut xml = format!("<gpu id='{gpu}' i_chunks='1' o_chunks='1' s_chunks='{gpus}'>\n");
    let mut sums = step(0, "cpy", INPUT, OUTPUT, None);
    let peers = (0..gpus).filter(|&peer| peer != gpu);
    for (block, peer) in peers.enumerate() {
        let scratch = ('s', peer);
        xml += &format!("<tb id='{block}' send='{peer}' recv='{peer}' chan='0'>\n");
        xml += &step(0, "s", INPUT, INPUT, None);
        xml += &step(1, "r", INPUT, scratch, None);
        xml += "</tb>\n";
        sums += &step(block + 1, "re", scratch, OUTPUT, Some(block));
    }
    let last_block = gpus - 1;
    xml + &format!("<tb id='{last_block}' send='-1' recv='-1' chan='0'>\n{sums}</tb>\n</gpu>\n")
}

/// A chunk is named by the letter of its buffer, and its offset there.
type Chunk = (char, usize);

/// With `after_block`, the step waits until that thread block has received.
fn step(index: usize, action: &str, from: Chunk, to: Chunk, after_block: Option<usize>) -> String {
    let (from_buffer, from_offset) = from;
    let (to_buffer, to_offset) = to;
    let dependency = after_block.map_or(-1, |block| block as i64);
    format!(
        "<step s='{index}' type='{action}' srcbuf='{from_buffer}' srcoff='{from_offset}' \
         dstbuf='{to_buffer}' dstoff='{to_offset}' cnt='1' \
         depid='{dependency}' deps='1' hasdep='1'/>\n"
    )
}

#[test]
fn it_is_checked_and_converted() {
    let folder = folder();
    let xml = all_pairs(2);
    let checked = succeed(&folder, "check -", &xml);
    assert_starts_with(&checked, "pairs: all_reduce, f32 sum, every size, 2 ranks");

    succeed(&folder, "compile - -o pairs.json", &xml);
    let ran = succeed(&folder, "run pairs.json --count 100", "");
    assert_contains(&ran, "result     ok");
    let compared = succeed(&folder, "diff pairs.json -", &xml);
    assert_contains(&compared, "the same as schedules; MSCCL's protocol");
}

#[test]
fn only_check_holds_a_file_to_msccls_runtimes() {
    let folder = folder();
    let checked = kanga(&folder, "check -", &all_pairs(2));
    assert_eq!(checked.status, 0);
    assert_contains(
        &checked.err,
        "needs `minBytes`, `maxBytes` and `outofplace`",
    );
    assert_contains(&checked.err, "use double quotes");
    assert_eq!(kanga(&folder, "run -", &all_pairs(2)).err, "");

    let copy_back = step(2, "cpy", ('o', 0), ('i', 0), None) + "</tb>\n</gpu>";
    let overwriting = all_pairs(2).replace("</tb>\n</gpu>", &copy_back);
    let checked = kanga(&folder, "check -", &overwriting);
    assert_eq!(checked.status, 1);
    assert_contains(&checked.err, "an out-of-place call loses its input");
    let ran = kanga(&folder, "run -", &overwriting);
    assert_eq!(ran.status, 0);
    assert_contains(&ran.err, "an out-of-place call loses its input");
}

#[test]
fn a_missing_dependency_is_refused_as_a_race() {
    let racy = all_pairs(2).replacen("depid='0'", "depid='-1'", 1);
    let outcome = kanga(&folder(), "check -", &racy);
    assert_eq!(outcome.status, 1);
    let error = "error: <stdin>: race at gpu 0, block 1, step 1 (line 9)";
    assert_starts_with(&outcome.err, error);
}

#[test]
fn ranks_that_disagree_run_as_written_but_are_not_stored_unasked() {
    let folder = folder();
    write_file(&folder, "three.xml", all_pairs(3));
    let outcome = kanga(&folder, "run three.xml --input -", "[[1e30], [1], [-1e30]]");
    assert_starts_with(&outcome.err, "warning: three.xml: gpu 2, block 2, step 2");
    let sums: Value = serde_json::from_str(&outcome.out).unwrap();
    assert_eq!(sums, json!([[0.0], [0.0], [1.0]]));

    for name in ["out.json", "out.txt"] {
        write_file(&folder, name, "kept");
        let outcome = kanga(&folder, &format!("compile three.xml -o {name}"), "");
        outcome.assert_refused("cannot write the schedule: r2 and r0 fold");
        assert_eq!(read_file(&folder, name), "kept");
    }

    succeed(
        &folder,
        "compile three.xml --ranks-may-differ -o a.json",
        "",
    );
    assert_contains(&succeed(&folder, "check a.json", ""), "ranks may differ");
    succeed(
        &folder,
        "compile three.xml --ranks-may-differ --check a.json",
        "",
    );
    let outcome = kanga(&folder, "run a.json --input -", "[[1e30], [1], [-1e30]]");
    assert_eq!(serde_json::from_str::<Value>(&outcome.out).unwrap(), sums);
    let module = succeed(&folder, "compile three.xml --emit jax", "");
    assert_contains(&module, "bits_may_differ=True");
}

#[test]
fn it_is_simulated_on_an_assumed_machine_or_a_given_one() {
    let folder = folder();
    let xml = all_pairs(4);
    // Each port carries three inputs. Both sizes take 100 us on their machine, after 1 us of latency.
    let outcome = kanga(&folder, "simulate - --size 24MB --json", &xml);
    let note = "assumes 4 GPUs on one switch, at 240 GB/s and 1 us";
    assert_contains(&outcome.err, note);
    let assumed: Value = serde_json::from_str(&outcome.out).unwrap();
    assert_eq!(assumed["time_us"], 301.0);

    let explained = printed_json(&folder, "explain - --size 24MB --json", &xml);
    assert_eq!(explained["collectives"][0]["bands"][0]["time_us"], 301.0);

    let arguments = "simulate - --size 5MB --json --topology four.kanga";
    assert_eq!(printed_json(&folder, arguments, &xml)["time_us"], 301.0);
}

#[test]
fn a_topology_that_does_not_fit_is_refused() {
    let folder = folder();
    let row = "topology row {
        node { gpu = line(4, bandwidth = 50 GB/s, latency = 1 us, routed = false) }
    }";
    write_file(&folder, "row.kanga", row);
    write_file(&folder, "two.xml", all_pairs(2));
    write_file(&folder, "four.xml", all_pairs(4));
    succeed(&folder, "compile four.kanga -o four.json", "");
    let check = |file: &str, topology: &str| {
        kanga(&folder, &format!("check {file} --topology {topology}"), "")
    };

    check("four.xml", "row.kanga")
        .assert_refused("it sends to gpu 0, but the topology has no route");
    check("two.xml", "four.kanga").assert_refused("2 ranks, but its topology has 4");
    check("four.xml", "four.xml").assert_refused("takes a kanga source");

    check("four.json", "four.kanga").assert_wrong_usage("names no machine, and four.json does");
    check("four.kanga", "four.kanga").assert_wrong_usage("is a source");
    check("-", "-").assert_wrong_usage("only one of the files");
}

#[test]
fn what_needs_a_source_or_would_replace_an_input_is_refused() {
    let folder = folder();
    write_file(&folder, "four.xml", all_pairs(4));
    let run = |arguments| kanga(&folder, arguments, "");

    run("check four.xml --collective other").assert_refused("only pairs");
    run("check four.xml --algorithm ring").assert_wrong_usage("compiled already");
    run("explain four.xml --algorithm ring").assert_wrong_usage("compiled already");
    for arguments in [
        "compile four.xml -o four.xml",
        "compile four.xml --topology four.kanga -o four.kanga",
        "simulate four.xml --topology four.kanga --trace four.kanga",
    ] {
        run(arguments).assert_wrong_usage("would replace");
    }
}

#[test]
fn a_pasted_prompt_before_it_is_named_as_the_cause() {
    let pasted = format!("$ cat two.xml\n{}", all_pairs(2));
    kanga(&folder(), "check -", &pasted).assert_refused("other text before it");
}
