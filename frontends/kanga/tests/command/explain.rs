//! Tests of `kanga explain`. The snapshots in `golden` hold its text.

use serde_json::{Value, json};

use super::{assert_contains, folder, items, kanga, printed_json, succeed, without_topology};

#[test]
fn the_json_has_the_promised_fields() {
    let arguments = "explain four.kanga --json --collective sum --size 16GB";
    let explanation = printed_json(&folder(), arguments, "");
    assert_eq!(explanation["ranks"], 4);

    let band = &explanation["collectives"][0]["bands"][0];
    assert_eq!(band["size"], 16_000_000_000u64);
    assert_eq!(band.get("max_bytes"), Some(&Value::Null));
    assert_eq!(band["chosen"], "ring");
    assert_eq!(band["steps"], 6);
    assert_eq!(band["time_us"], 480_006.0);
    assert_eq!(band["bound_us"], 480_000.0);

    let candidates = &band["candidates"];
    assert_eq!(candidates[0]["legal"], true);
    assert_eq!(candidates[2]["reason"], "16 GB is over mesh_max (1 MiB)");
}

#[test]
fn algorithms_that_cannot_apply_are_shown_only_on_request() {
    let folder = folder();
    let usual = succeed(&folder, "explain four.kanga --size 16GB", "");
    assert!(!usual.contains("two_step_pod_mesh"), "{usual}");
    let all = succeed(&folder, "explain four.kanga --size 16GB --all", "");
    assert_contains(&all, "two_step_pod_mesh");
}

#[test]
fn a_compiled_schedule_has_the_figures_of_its_source() {
    let folder = folder();
    let listing = succeed(&folder, "compile four.kanga", "");
    let stored = printed_json(&folder, "explain - --json", &listing);
    let planned = printed_json(&folder, "explain four.kanga --json", "");
    for index in 0..2 {
        let [stored, planned] =
            [&stored, &planned].map(|it| items(&it["collectives"][index]["bands"]));
        assert_eq!(stored.len(), planned.len());
        for (stored, planned) in stored.iter().zip(planned) {
            let fields = "size max_bytes chosen steps chunks instructions time_us bound_us \
                bytes_per_rank bus_bandwidth busiest_link candidates";
            for field in fields.split(' ') {
                assert_eq!(stored[field], planned[field], "{field}");
            }
        }
    }
}

#[test]
fn any_schedule_is_set_beside_the_built_in_algorithms() {
    let folder = folder();
    let arguments = "compile four.kanga --collective sum --algorithm single_step_mesh";
    let listing = succeed(&folder, arguments, "").replace("single_step_mesh", "mine");
    let explanation = printed_json(&folder, "explain - --json --size 16GB", &listing);
    let band = &explanation["collectives"][0]["bands"][0];
    assert_eq!(band["chosen"], "mine");
    assert_eq!(band["time_us"], 960_001.0);
    assert_eq!(band["bound_us"], 480_000.0);
    assert_eq!(
        band["default"],
        json!({"algorithm": "ring", "time_us": 480_006.0})
    );

    let text = succeed(&folder, "explain - --size 16GB", &listing);
    assert_contains(
        &text,
        "kanga would choose ring, which takes 480 ms. This one takes 2.00 times",
    );
    assert_contains(&text, "THIS SCHEDULE");
    kanga(&folder, "explain - --algorithm ring", &listing).assert_wrong_usage("compiled already");
    kanga(&folder, "explain - --target cuda", &listing).assert_wrong_usage("compiled already");
}

#[test]
fn a_schedule_without_a_machine_gets_an_assumed_or_a_given_one() {
    let folder = folder();
    let bare = without_topology(&succeed(&folder, "compile four.kanga --emit json", ""));
    let assumed = kanga(&folder, "explain -", &bare);
    assert_contains(&assumed.err, "assumes 4 GPUs on one switch");
    assert_contains(&assumed.out, "topology assumed_switch");
    let given = succeed(&folder, "explain - --topology four.kanga", &bare);
    assert_contains(&given, "topology four");
}
