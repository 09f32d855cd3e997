//! The tree order and the accumulator: what carries them, and what they cost.

use crate::{assert_near, band, grid, report, switch, try_compile};

const H100_CLUSTER: &str = "use dgx_h100(nodes = 8)";

#[test]
fn the_tree_order_is_proved_on_any_connected_machine() {
    for machine in [
        switch(1),
        switch(7),
        grid("line", &[5]),
        grid("ring", &[3, 4]),
    ] {
        for kind in ["all_reduce", "reduce_scatter", "reduce"] {
            try_compile(&machine, &format!("{kind}(order = tree)")).unwrap();
        }
    }
}

#[test]
fn a_mesh_pays_nothing_for_its_local_additions() {
    for ranks in [2, 3, 6, 7, 16] {
        let time = |order: &str| {
            let call = format!("all_reduce(algorithm = mesh, size = 1 MiB, order = {order})");
            report(&switch(ranks), &call).time.time_us
        };
        assert_near(time("tree"), time("any"), 1e-9);
    }
}

#[test]
fn a_ring_cannot_follow_the_tree_order() {
    let call = "all_reduce(order = tree, algorithm = ring)";
    let error = try_compile(&switch(4), call).err().unwrap();
    assert!(error.contains("the order is tree"), "{error}");
}

#[test]
fn a_ring_sends_only_its_partial_sums_wide() {
    let call =
        "all_reduce(algorithm = ring, channels = 1, size = 4 MB, dtype = bf16, accumulate = f32)";
    // Of six hops with 1 MB each, the second and the third carry partial sums.
    assert_near(report(&switch(4), call).bytes_per_rank, 8e6, 1e-9);
    assert_eq!(band(&switch(4), call).steps.len(), 6);
}

#[test]
fn the_price_of_an_accumulator_is_shown_and_is_modest() {
    let plain = report(H100_CLUSTER, "all_reduce(dtype = bf16, size = 1 GiB)");
    let call = "all_reduce(dtype = bf16, size = 1 GiB, accumulate = f32)";
    let wide = report(H100_CLUSTER, call);
    assert!(plain.no_accumulator.is_none());
    assert_eq!(wide.no_accumulator.unwrap().time_us, plain.time.time_us);
    let ratio = wide.time.time_us / plain.time.time_us;
    assert!(1.0 < ratio && ratio <= 1.6, "{ratio}");
}

#[test]
fn a_switch_does_not_sum_under_an_accumulator() {
    let call = "all_reduce(dtype = bf16, accumulate = f32, algorithm = switch_reduce)";
    let error = try_compile("use dgx_h100", call).err().unwrap();
    assert!(error.contains("partial sums must stay in f32"), "{error}");
}
