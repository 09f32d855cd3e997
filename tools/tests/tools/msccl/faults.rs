//! Breaks correct programs in chosen ways, and checks that the message leads to the broken step.
//!
//! `gpus[1][0].steps[2]` is step 2 of thread block 0 of GPU 1.

use kanga_ir::prove;

use super::{
    examples::{all_pairs, ring, split_ring},
    outcome::{
        assert_misbehaves, assert_not_loaded, assert_passes_quietly, assert_refused, assert_warns,
        read,
    },
    program::{Program, Step, ThreadBlock},
};

#[test]
fn a_lost_contribution_is_followed_to_where_it_was_last_seen() {
    assert_refused(
        &ring(3).xml_after(|gpus| gpus[1][0].steps[2].action = "rcs"),
        "wrong result at gpu 0, block 0, step 4 (line 8): i[2] ends without the contribution of \
         gpu 1 to chunk 2: no step receives or adds it",
    );
    assert_refused(
        &ring(4).xml_after(|gpus| gpus[1][0].steps[2].action = "rcs"),
        "gpu 1 to chunk 3: no step receives or adds it",
    );
    assert_refused(
        &all_pairs(2).xml_after(|gpus| gpus[0][1].steps.truncate(1)),
        "reaches this GPU, and is last seen there at gpu 0, block 0, step 1",
    );

    // GPU 1 puts a partial sum aside, and sends on its own input instead.
    let mut program = ring(4);
    program.scratch_chunks = 1;
    let steps = &mut program.gpus[1][0].steps;
    steps[2] = Step::new("r", ('i', 3), ('s', 0));
    steps.insert(3, Step::new("s", ('i', 3), ('i', 3)));
    assert_refused(
        &program.xml(),
        "gpu 0 to chunk 3: it is last seen at gpu 1, block 0, step 2",
    );
}

#[test]
fn other_wrong_results_name_their_step() {
    assert_refused(
        &ring(3).xml_after(|gpus| gpus[1][0].steps[4].action = "rrc"),
        "wrong result at gpu 1, block 0, step 4 (line 17): \
         it counts the contribution of gpu 1 to chunk 0 twice",
    );
    assert_refused(
        &ring(3).xml_after(|gpus| gpus[1][0].steps[4].destination = ('i', 2)),
        "gpu 1, block 0, step 4 (line 17): it leaves chunk 0 in i[2], where the",
    );
    assert_refused(
        &ring(3).xml_after(|gpus| gpus[0][0].steps[1].source = ('i', 1)),
        "(line 5): it adds chunk 1 from the input of gpu 0",
    );
    assert_refused(
        &all_pairs(2).xml_after(|gpus| gpus[0][1].steps[1].source = ('s', 0)),
        "reads scratch s[0], which nothing has written",
    );
    let mut out_of_place = ring(2);
    out_of_place.in_place = false;
    assert_refused(
        &out_of_place.xml(),
        "nothing writes o[0], where the sum of chunk 0 belongs; out of",
    );
}

#[test]
fn a_deadlock_shows_its_cycle() {
    let mut program = all_pairs(2);
    for thread_blocks in &mut program.gpus {
        thread_blocks[0].steps.swap(0, 1);
        thread_blocks[1].steps[1].wait = Some((0, 0));
    }
    assert_refused(
        &program.xml(),
        "deadlock at gpu 0, block 0, step 0 (line 4): it is in a cycle of waits
    gpu 0, block 0, step 0 (line 4) waits for the message of gpu 1, block 0, step 1 (line 15)
    gpu 1, block 0, step 1 (line 15) comes after gpu 1, block 0, step 0 (line 14)
    gpu 1, block 0, step 0 (line 14) waits for the message of gpu 0, block 0, step 1 (line 5)
    gpu 0, block 0, step 1 (line 5) comes after gpu 0, block 0, step 0 (line 4)",
    );
}

#[test]
fn a_long_cycle_is_shortened() {
    let mut program = ring(30);
    for thread_blocks in &mut program.gpus {
        thread_blocks[0].steps.swap(0, 1);
    }
    assert_refused(&program.xml(), "... 14 waits more");
}

#[test]
fn a_wait_that_nothing_ends_is_a_deadlock() {
    assert_refused(
        &all_pairs(2).xml_after(|gpus| gpus[0][0].steps[1].signals = false),
        "never signals: give that step hasdep=\"1\"",
    );
    assert_refused(
        &split_ring(3).xml_after(|gpus| gpus[0][1].steps[0].signals = false),
        "the wait lasts until step 1 does",
    );
    assert_refused(
        &all_pairs(2).xml_after(|gpus| gpus[0][1].steps[1].wait = Some((5, 0))),
        "block 5, which gpu 0 does not have",
    );
}

#[test]
fn a_nop_neither_counts_nor_signals() {
    let after_idle_nop = all_pairs(2).xml_after(|gpus| {
        gpus[0][0].steps.insert(0, Step::nop());
        gpus[0][1].steps[1].wait = Some((0, 2));
    });
    assert_refused(
        &after_idle_nop,
        "does not count a `nop` that waits for nothing",
    );

    let waiting_for_nop = all_pairs(2).xml_after(|gpus| {
        gpus[0][0]
            .steps
            .insert(0, Step::nop().waiting_for(1, 1).signalling());
        gpus[0][1].steps[1].wait = Some((0, 0));
        gpus[0][1].steps[1].signals = true;
    });
    assert_refused(
        &waiting_for_nop,
        "a `nop`, which never signals, and so on gpu 0, block 0, step 2",
    );
}

#[test]
fn a_race_names_both_steps() {
    assert_refused(
        &all_pairs(2).xml_after(|gpus| gpus[1][1].steps[1].wait = None),
        "race at gpu 1, block 1, step 1 (line 19): \
         it reads s[0], which gpu 1, block 0, step 1 (line 15) writes, and",
    );
    let mut in_place = all_pairs(2);
    in_place.in_place = true;
    assert_refused(
        &in_place.xml(),
        "writes o[0], which gpu 0, block 0, step 0 (line 4) reads as i[0]",
    );
}

#[test]
fn a_mismatch_names_both_ends() {
    assert_refused(
        &ring(3).xml_after(|gpus| gpus[0][0].steps[0].count = 2),
        "sends 2 chunks, but gpu 1, block 0, step 1 (line 14)",
    );
    assert_refused(
        &ring(3).xml_after(|gpus| gpus[0][0].steps.truncate(4)),
        "gpu 2 sends 4 messages to gpu 0, which receives 3",
    );
    assert_refused(
        &all_pairs(2).xml_after(|gpus| gpus[0][0].channel = 1),
        "sends to gpu 1 on channel 1, and is unmatched too",
    );
    assert_refused(
        &ring(3).xml_after(|gpus| gpus[0][0].send = None),
        "`s` needs a peer",
    );
    assert_refused(
        &split_ring(3).xml_after(|gpus| gpus[0][2].channel = 0),
        "a connection serves one block",
    );
}

#[test]
fn ranks_may_sum_in_different_orders_but_such_a_schedule_is_not_stored() {
    let xml = all_pairs(3).xml();
    assert_warns(
        &xml,
        "gpu 2, block 2, step 2 (line 44): o[0] is summed in a different order than at gpu 0",
    );
    let schedule = read(&xml).unwrap().schedule;
    assert!(schedule.check_storable().is_err());
    let fault = prove((*schedule).clone()).unwrap_err();
    assert!(fault.to_string().contains("in different orders"), "{fault}");
}

#[test]
fn the_order_of_two_operands_does_not_matter() {
    assert_eq!(
        read(all_pairs(2).xml()).unwrap().schedule.disagreement(),
        None
    );
}

#[test]
fn different_orders_do_not_hide_a_wrong_result_on_a_later_rank() {
    assert_refused(
        &all_pairs(4).xml_after(|gpus| gpus[3][3].steps.truncate(3)),
        "o[0] ends without the contribution of gpu 2",
    );
}

#[test]
fn a_hang_on_full_connections_is_a_fault_on_msccl() {
    // Each GPU sends three messages before it receives any.
    let thread_blocks = |gpu: usize| {
        let peer = 1 - gpu;
        let mut steps = vec![];
        for action in ["s", "r"] {
            steps.extend(
                (0..3).map(|chunk| Step::new(action, ('i', chunk), ('o', 3 * peer + chunk))),
            );
        }
        vec![ThreadBlock::exchanging_with(peer, steps)]
    };
    let program = Program {
        collective: "allgather",
        in_place: true,
        chunks: 6,
        scratch_chunks: 0,
        gpus: vec![thread_blocks(0), thread_blocks(1)],
    };
    assert_passes_quietly(&program.xml());
    let under_simple = program.xml().replace("\"LL\"", "\"Simple\"");
    assert_misbehaves(&under_simple, "hangs if a connection holds only 2 messages");
}

#[test]
fn what_else_a_runtime_would_mind_is_named() {
    let xml = ring(2).xml();
    assert_warns(
        &xml.replacen("s=\"0\" type", "s=\"7\" type", 1),
        "it is step 0 by its place",
    );
    assert_warns(
        &xml.replacen("<tb", "<copy/><tb", 1),
        "<copy> is passed over",
    );

    let overwrites_input = all_pairs(2).xml_after(|gpus| {
        gpus[0][1].steps[1].signals = true;
        gpus[0][0]
            .steps
            .push(Step::new("cpy", ('s', 1), ('i', 0)).waiting_for(1, 1));
    });
    assert_misbehaves(&overwrites_input, "an out-of-place call loses its input");

    let copies = vec![Step::new("cpy", ('o', 0), ('o', 0)); 255];
    let too_long = all_pairs(2).xml_after(|gpus| gpus[0][1].steps.extend(copies));
    assert_not_loaded(&too_long, "at most 256 steps to a block");

    let dangling_nop = all_pairs(2).xml_after(|gpus| {
        gpus[0][1].steps[1].wait = None;
        gpus[0][1].steps.insert(1, Step::nop().waiting_for(0, 1));
    });
    assert_not_loaded(&dangling_nop, "refuses a `nop` before a step with no wait");
}
