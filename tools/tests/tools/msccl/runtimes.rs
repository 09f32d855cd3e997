//! Tests the rules of MSCCL's runtimes, each just within its limit and just beyond it.

use super::{
    examples::{all_pairs, ring},
    outcome::{assert_misbehaves, assert_not_loaded, read},
    program::{Program, Step, ThreadBlock},
};

const AZURE_ATTRIBUTES: &str = r#"minBytes="0" maxBytes="0" outofplace="0" inplace="#;

fn for_azure(xml: &str) -> String {
    xml.replace("inplace=", AZURE_ATTRIBUTES)
}

#[track_caller]
fn assert_works(xml: &str) {
    let import = read(xml).unwrap();
    assert_eq!(import.load_warnings, []);
    assert_eq!(import.runtime_faults, []);
}

/// Returns a ring of two in Azure's dialect, in which GPU 0 has further thread blocks.
fn ring_with(thread_blocks: Vec<ThreadBlock>) -> String {
    let mut program = ring(2);
    program.scratch_chunks = 70_000;
    program.gpus[0].extend(thread_blocks);
    for_azure(&program.xml())
}

/// Returns a ring of two in Azure's dialect, in which GPU 0 takes further steps at its end.
fn ring_then(steps: Vec<Step>) -> String {
    let mut program = ring(2);
    program.scratch_chunks = 70_000;
    program.gpus[0][0].steps.extend(steps);
    for_azure(&program.xml())
}

fn copy_to_scratch(offset: usize) -> Step {
    Step::new("cpy", ('i', 0), ('s', offset))
}

fn empty_blocks(count: usize) -> Vec<ThreadBlock> {
    vec![ThreadBlock::default(); count]
}

#[test]
fn each_dialect_needs_its_attributes() {
    let xml = ring(2).xml();
    assert_works(&for_azure(&xml));
    assert_not_loaded(&xml, "needs `minBytes`, `maxBytes` and `outofplace`");
    assert_not_loaded(
        &for_azure(&xml).replace("minBytes=\"0\" ", ""),
        "<algo> needs `minBytes`",
    );
    assert_not_loaded(
        &xml.replace("name=\"test\" ", ""),
        "Microsoft's needs `name`",
    );
    let oversized = xml.replace("i_chunks=\"2\"", "i_chunks=\"3\"");
    assert_not_loaded(&oversized, "Microsoft's loader refuses i_chunks=\"3\"");
    assert_works(&for_azure(&oversized));

    let alone = Program {
        collective: "reduce_scatter",
        in_place: true,
        chunks: 1,
        scratch_chunks: 0,
        gpus: vec![vec![]],
    };
    let xml = for_azure(&alone.xml());
    assert_not_loaded(&xml, "the spelling coll=\"reducescatter\"");
    assert_works(&xml.replace("reduce_scatter", "reducescatter"));
}

#[test]
fn good_xml_that_the_parser_cannot_read_is_named_with_its_line() {
    let xml = for_azure(&ring(2).xml());
    let long_name = format!("\"{}\"", "n".repeat(256));
    for (old, new, cause) in [
        ("<algo", "\u{feff}<algo", "a byte order mark"),
        ("<algo", "<?xml version=\"1.0\"?><algo", "XML declaration"),
        ("<tb", "\t<tb", "line 3: MSCCL's parser refuses tabs"),
        (" chan", "\tchan", "line 3: MSCCL's parser refuses tabs"),
        ("</algo>", "</algo>\t", "tabs"),
        ("<tb", "now <tb", "text between tags"),
        ("<tb", "<![CDATA[]]><tb", "text between tags"),
        ("<tb", "<!--n=2--><tb", "a comment's first word"),
        ("\"LL\"", "'LL'", "single quotes"),
        (" chan", "\n chan", "a line break inside a tag"),
        ("</tb>", "</tb >", "a space in a closing tag"),
        ("chan=", "chan =", "a space beside its `=`"),
        ("chan=", "chan= ", "a space beside its `=`"),
        (" hasdep", "        hasdep", "after a tag's 16th"),
        ("\"LL\"", "\"LL \"", "the spaces around a value"),
        ("cnt=\"1\"", "cnt=\"&#49;\"", "does not decode"),
        ("\"test\"", &long_name, "over 255 bytes"),
    ] {
        assert_not_loaded(&xml.replacen(old, new, 1), cause);
    }
    for (old, new) in [
        ("<algo", "\r\n<!-- it's\t<a b='=\"> --> <algo"),
        ("\"test\"", "\" it's\t> &#49; \""),
        (" hasdep", "       hasdep"),
        ("/>", " />"),
        ("/>", "></step>"),
        ("cnt=\"1\"", "cnt=\" 1 \""),
    ] {
        assert_works(&xml.replacen(old, new, 1));
    }
}

#[test]
fn attributes_that_mean_nothing_are_still_needed() {
    let xml = ring_with(empty_blocks(1));
    assert_works(&xml);
    for (old, new, cause) in [
        (" dstbuf=\"i\"", "", "`dstbuf` of i, o or s"),
        (" dstbuf=\"i\"", " dstbuf=\"x\"", "`dstbuf` of i, o or s"),
        (" dstoff=\"0\"", "", "`dstoff` in every step"),
        (" deps=\"-1\"", "", "`deps` in every step"),
        ("\"-1\" chan=\"0\"", "\"-1\" chan=\"-1\"", "`chan` from 0"),
        ("\"-1\" chan=\"0\"", "\"-1\" chan=\"40\"", "channel 40"),
    ] {
        assert_not_loaded(&xml.replacen(old, new, 1), cause);
    }
}

#[test]
fn a_depid_must_fit_in_eight_bits() {
    let waiting_for = |awaited: usize| {
        let mut program = ring(2);
        program.scratch_chunks = 2;
        let thread_blocks = &mut program.gpus[0];
        thread_blocks[0].steps[2].signals = true;
        thread_blocks.extend(empty_blocks(awaited + 1));
        thread_blocks[awaited].steps = vec![copy_to_scratch(0).waiting_for(0, 2).signalling()];
        thread_blocks[awaited + 1].steps = vec![copy_to_scratch(1).waiting_for(awaited, 0)];
        for_azure(&program.xml())
    };
    assert_works(&waiting_for(127));
    assert_misbehaves(&waiting_for(128), "loads 128 as -128");
    assert_misbehaves(&waiting_for(130), "loads 130 as -126");
}

#[test]
fn an_offset_must_fit_in_sixteen_bits() {
    let copying_to = |offset| ring_then(vec![copy_to_scratch(offset)]);
    assert_works(&copying_to(32_767));
    assert_not_loaded(&copying_to(32_768), "refuses s[32768]");
    assert_misbehaves(&copying_to(65_535), "uses s[-1] for s[65535]");
    assert_misbehaves(&copying_to(65_540), "uses s[4] for s[65540]");
}

#[test]
fn the_tables_have_fixed_sizes() {
    let copies = |count| vec![copy_to_scratch(0); count];
    assert_works(&ring_then(copies(61)));
    assert_not_loaded(&ring_then(copies(62)), "room for 65 steps");

    assert_works(&ring_with(empty_blocks(1023)));
    assert_not_loaded(&ring_with(empty_blocks(1024)), "at most 1,024 blocks");
    let for_microsoft = ring(2).xml_after(|gpus| gpus[0].extend(empty_blocks(216)));
    assert_not_loaded(&for_microsoft, "at most 216 blocks");

    let idle_steps = |count| ThreadBlock {
        steps: vec![Step::nop(); count],
        ..ThreadBlock::default()
    };
    // The root, the two GPUs, and the ring's thread block with its steps are seven elements.
    let mut thread_blocks = vec![idle_steps(55); 73];
    assert_works(&ring_with(thread_blocks.clone()));
    thread_blocks.push(ThreadBlock::default());
    assert_not_loaded(&ring_with(thread_blocks), "this one needs 4,096");

    let on_channel = |channel: u32| {
        for_azure(&ring(2).xml())
            .replace("chan=\"0\"", &format!("chan=\"{channel}\""))
            .replace("nchannels=\"2\"", &format!("nchannels=\"{}\"", channel + 1))
    };
    assert_works(&on_channel(31));
    assert_not_loaded(&on_channel(32), "it uses channel 32");
}

#[test]
fn a_channel_has_at_most_32_peers() {
    let with_peers = |peers: usize| {
        let xml = for_azure(&all_pairs(peers + 1).xml());
        xml.replace("outofplace=\"0\"", "outofplace=\"1\"")
    };
    assert_works(&with_peers(32));
    assert_not_loaded(&with_peers(33), "at most 32 peers on a channel");
}

#[test]
fn fused_sums_have_one_count_and_limited_room() {
    // GPU 0 gathers every other GPU's chunks in its scratch, and then adds them all up.
    let reduction = |gpus: usize, change: fn(&mut Vec<Step>)| {
        let mut program = Program {
            collective: "reduce",
            in_place: true,
            chunks: 2,
            scratch_chunks: 2 * gpus,
            gpus: vec![vec![]; gpus],
        };
        let whole = |action, source, destination| Step {
            count: 2,
            ..Step::new(action, source, destination)
        };
        let mut waits = vec![];
        let mut sums = vec![];
        for peer in 1..gpus {
            let scratch = ('s', 2 * peer);
            let mut receiver = ThreadBlock::exchanging_with(peer, vec![]);
            receiver.steps = vec![whole("r", scratch, scratch).signalling()];
            receiver.channel = peer % 2;
            let mut sender = ThreadBlock::exchanging_with(0, vec![whole("s", ('i', 0), scratch)]);
            sender.channel = peer % 2;
            program.gpus[0].push(receiver);
            program.gpus[peer].push(sender);
            waits.push(Step::nop().waiting_for(peer - 1, 0));
            sums.push(whole("re", scratch, ('i', 0)));
        }
        sums[0].wait = waits.pop().unwrap().wait;
        change(&mut sums);
        program.gpus[0].push(ThreadBlock {
            steps: [waits, sums].concat(),
            ..ThreadBlock::default()
        });
        for_azure(&program.xml())
    };
    assert_works(&reduction(33, |_| {}));
    assert_not_loaded(&reduction(34, |_| {}), "the 16 `re` steps before it");

    let split_last_sum = |sums: &mut Vec<Step>| {
        sums[1].count = 1;
        sums.push(Step::new("re", ('s', 5), ('i', 1)));
    };
    assert_misbehaves(&reduction(3, split_last_sum), "whose `cnt` differs");
}
