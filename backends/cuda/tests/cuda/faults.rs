//! Plants faults in the emitted text, to show that the emulator and the sanitizers catch them.
//!
//! One build holds a whole list of faults, and `$PLANTED` picks the one that a run has.

use kanga_cuda::{Driver, Toolchain};
use kanga_ir::Protocol;

use crate::{
    suite::Suite,
    support::{
        ADDRESS_SANITIZER, THREAD_SANITIZER, TINY_SCRATCH, UNOPTIMISED, compile, emit,
        replace_once, seeds, with_bands,
    },
};

struct Fault {
    name: &'static str,
    /// This text occurs once in the emitted file.
    right: &'static str,
    /// This replaces it. `PLANTED` is true in the runs that have the fault.
    wrong: &'static str,
    /// The error must hold one of these.
    symptoms: &'static [&'static str],
}

const RACE: &str = "ThreadSanitizer: data race";
const WRONG_BITS: &str = "wrong bits";
/// A reader that falls far enough behind is ordered after the write that came too early. It then
/// sees no race, but reads the wrong data.
const OVERWRITTEN: &[&str] = &[RACE, WRONG_BITS];

const ORDERING: &[Fault] = &[
    Fault {
        name: "no acquire",
        right: "load_acquire(counter)",
        wrong: "(PLANTED ? load_relaxed(counter) : load_acquire(counter))",
        symptoms: &[RACE],
    },
    Fault {
        name: "no release",
        right: "store_release(word_at(counter.address",
        wrong: "(PLANTED ? static_cast<void (*)(uint64_t *, uint64_t)>(store_relaxed) \
                : store_release)(word_at(counter.address",
        symptoms: &[RACE],
    },
    Fault {
        name: "a signal before the data",
        right: "ok = fold_tile<Format, op, protocol>(tile);\n\t\t\tif (!HAS_FLAGS && head.signals > 0) meet_spare_warp(true);",
        wrong: "const bool signals = !HAS_FLAGS && head.signals > 0; \
                if (signals && PLANTED) meet_spare_warp(true); \
                ok = fold_tile<Format, op, protocol>(tile); \
                if (signals && !PLANTED) meet_spare_warp(true);",
        symptoms: &[RACE],
    },
    Fault {
        name: "no barrier after a wait",
        right: "all_workers(has_arrived)",
        wrong: "PLANTED || all_workers(has_arrived)",
        symptoms: &[RACE],
    },
    // The root of a broadcast waits for nothing but credits.
    Fault {
        name: "no credit wait within a pass",
        right: "head.waits > 0 && !wait",
        wrong: "!(PLANTED && rank.arguments.position == 0) && head.waits > 0 && !wait",
        symptoms: OVERWRITTEN,
    },
    Fault {
        name: "no credit wait between passes",
        right: "ok = rank.await_counter(counter",
        wrong: "ok = PLANTED || rank.await_counter(counter",
        symptoms: OVERWRITTEN,
    },
    Fault {
        name: "no signal",
        right: "i < fold.head.signals",
        wrong: "!PLANTED && i < fold.head.signals",
        symptoms: &["timed out waiting for position"],
    },
    Fault {
        name: "half a flag",
        right: "request.high >> 32 == tile.flag",
        wrong: "(PLANTED || request.high >> 32 == tile.flag)",
        symptoms: &[WRONG_BITS],
    },
];

const FLAGS: &[Fault] = &[
    Fault {
        name: "no wipe of ll's flags",
        right: "wipe_one_flag(Protocol::ll,",
        wrong: "if (!PLANTED) wipe_one_flag(Protocol::ll,",
        symptoms: &[WRONG_BITS],
    },
    Fault {
        name: "no wipe of ll128's flags",
        right: "wipe_one_flag(Protocol::ll128,",
        wrong: "if (!PLANTED) wipe_one_flag(Protocol::ll128,",
        symptoms: &[WRONG_BITS],
    },
    Fault {
        name: "a line that is torn by its writer",
        right: "return store_as_warp(",
        wrong: "return (PLANTED ? +[](bool is_active, uint64_t *to, uint64_t a, uint64_t b) { \
                if (is_active) store_relaxed(to, a, b); } : store_as_warp)(",
        symptoms: &[WRONG_BITS],
    },
    Fault {
        name: "no wait for the thread that has the flag",
        right: "!all_in_warp(has_flag)",
        wrong: "!PLANTED && !all_in_warp(has_flag)",
        symptoms: &[WRONG_BITS],
    },
    Fault {
        name: "any old flag",
        right: "load_relaxed(words + 1) == tile.flag",
        wrong: "PLANTED ? load_relaxed(words + 1) != 0 : load_relaxed(words + 1) == tile.flag",
        symptoms: &[WRONG_BITS],
    },
    Fault {
        name: "a line that is torn by a link that was trusted",
        right: "comm.is_ll128_safe = objection.empty();",
        wrong: "comm.is_ll128_safe = objection.empty(); if (PLANTED) emulator::machine.has_any_nvlink = false;",
        symptoms: &[WRONG_BITS],
    },
];

const OVERLAP: &[Fault] = &[
    Fault {
        name: "no wait for the first kernel of a round",
        right: "callers_streams);\n\t\t\tfork();",
        wrong: "callers_streams); if (!PLANTED) fork();",
        symptoms: OVERWRITTEN,
    },
    Fault {
        name: "no wait for the messages of a round",
        right: "KANGA_CALL(cudaStreamWaitEvent, callers_streams",
        wrong: "if (!PLANTED) KANGA_CALL(cudaStreamWaitEvent, callers_streams",
        symptoms: &[RACE, WRONG_BITS, "has not rejoined the capture"],
    },
    Fault {
        name: "one set of staging buffers for all rounds",
        right: "Launch arguments = launch;\n\t\targuments.first_byte",
        wrong: "if (PLANTED) comm.staging_bytes = 1 << 8; Launch arguments = launch; arguments.first_byte",
        symptoms: OVERWRITTEN,
    },
    Fault {
        name: "one set of lanes for both streams",
        right: "is_between_messages && comm",
        wrong: "!PLANTED && is_between_messages && comm",
        symptoms: &[RACE, WRONG_BITS, "timed out"],
    },
];

const INDEXING: &[Fault] = &[
    Fault {
        name: "a wrong slot",
        right: "slot(reader, location.index, band)",
        wrong: "slot(reader, PLANTED && reader == position ? 0 : location.index, band)",
        symptoms: &[WRONG_BITS],
    },
    Fault {
        name: "a wrong chunk",
        right: "start(head.first_chunk)",
        wrong: "start(head.first_chunk + PLANTED)",
        symptoms: &[WRONG_BITS],
    },
    Fault {
        name: "a read past the end",
        right: "< bytes) pack.put",
        wrong: "< bytes + PLANTED) pack.put",
        symptoms: &["AddressSanitizer: heap-buffer-overflow"],
    },
    Fault {
        name: "no peer access",
        right: "cudaDeviceEnablePeerAccess(peer.device, 0)",
        wrong: "PLANTED ? cudaSuccess : cudaDeviceEnablePeerAccess(peer.device, 0)",
        symptoms: &["its device cannot reach"],
    },
];

#[test]
#[ignore = "needs a C++ compiler"]
fn faults_of_ordering_are_caught() {
    let mut counts = vec![40_000];
    counts.extend([96; 8]);
    let suite = ring_broadcasts(&[1, 8], counts);
    assert_caught(&suite, &emit(&suite.schedules), ORDERING, THREAD_SANITIZER);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn faults_in_the_overlap_with_the_network_are_caught() {
    let schedule = compile(
        "topology t {
             node { gpu = switch(2, bandwidth = 1 GB/s) }
             cluster { host = switch(2, bandwidth = 1 GB/s) }
         }
         collective c = all_reduce(algorithm = hier, slices = 1)",
    );
    let suite = Suite::new(vec![schedule], vec![20_000]);
    assert_caught(&suite, &emit(&suite.schedules), OVERLAP, THREAD_SANITIZER);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn faults_of_indexing_are_caught() {
    let suite = ring_broadcasts(&[8], vec![3, 5001]);
    assert_caught(&suite, &emit(&suite.schedules), INDEXING, ADDRESS_SANITIZER);
}

/// Flags are made to come round after 256 passes. A cell that only every 256th pass uses would then
/// pass for new, unless it has been wiped in between by the passes of other protocols.
#[test]
#[ignore = "needs a C++ compiler"]
fn torn_lines_and_flags_that_have_come_round_are_caught() {
    let mixed = with_bands(
        "c = broadcast(groups = [[0, 1, 2]], algorithm = ring, slices = 1)",
        &[Protocol::Simple, Protocol::Ll, Protocol::Ll128],
        &[4, 256],
    );
    // Each count is called twice, in place and not, and each call is one pass.
    let mut counts = vec![64, 300];
    counts.extend([1; 126]);
    let suite = Suite::new(vec![mixed], counts.repeat(8));
    let text = emit(&suite.schedules);
    let text = replace_once(&text, "number | 1u << 31", "number % 256 | 1u << 31");
    assert_caught(&suite, &text, FLAGS, &[]);
}

fn ring_broadcasts(slice_counts: &[u32], counts: Vec<usize>) -> Suite {
    let mut schedules = vec![];
    for slices in slice_counts {
        schedules.push(compile(&format!(
            "topology t {{ node {{ gpu = switch(3, bandwidth = 1 GB/s) }} }}
             collective c = broadcast(algorithm = ring, slices = {slices})"
        )));
    }
    Suite::new(schedules, counts)
}

fn assert_caught(suite: &Suite, text: &str, faults: &[Fault], sanitizer: &[&str]) {
    let mut text = format!(
        "inline bool is_planted(const char *name) {{ return !strcmp(getenv(\"PLANTED\"), name); }}
         {text}"
    );
    for fault in faults {
        let condition = format!("is_planted({:?})", fault.name);
        text = replace_once(
            &text,
            fault.right,
            &fault.wrong.replace("PLANTED", &condition),
        );
    }
    let toolchain = Toolchain::emulator().with(TINY_SCRATCH);
    let driver = Driver::build(
        &toolchain.with(sanitizer).with(UNOPTIMISED),
        text.as_bytes(),
    );
    let driver = driver.unwrap_or_else(|error| panic!("{error}"));

    for seed in seeds(3) {
        let run_with = |name| suite.check(&driver, seed, &[("PLANTED", name)]);
        assert_eq!(run_with("nothing"), Ok(()));
        for fault in faults {
            let name = fault.name;
            let Err(error) = run_with(name) else {
                panic!("{name} went unseen with seed {seed}")
            };
            let has_symptom = fault
                .symptoms
                .iter()
                .any(|&symptom| error.contains(symptom));
            assert!(has_symptom, "{name}, seed {seed}: {error}");
        }
    }
}
