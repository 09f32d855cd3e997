"""Every algorithm gives what JAX's own collectives give, and the bits that `kanga run` gives."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from support import (
    ROOT,
    SWEEP,
    assert_pairs_agree,
    assert_same_bits,
    communication_in,
    compile_to_json,
    emit,
    exact_floats,
    inexact_floats,
    kanga,
    kanga_run,
    mesh,
    on_a_switch,
    over_mesh,
    traced_equations,
)

SOURCES = sorted(ROOT.glob("golden/listings/*.kanga"))
KINDS_WITH_A_BLOCK_FOR_EACH_MEMBER = ("reduce_scatter", "all_to_all")


def reference(collective, x):
    """Does the same collective with JAX's own."""
    groups = collective["groups"]
    roots = np.array([group[collective.get("root", 0)] for group in groups])
    is_root = jnp.isin(lax.axis_index("i"), roots)
    options = {"axis_name": "i", "axis_index_groups": groups}
    return {
        "all_reduce": lambda: lax.psum(x, **options),
        "reduce": lambda: jnp.where(is_root, lax.psum(x, **options), 0),
        "broadcast": lambda: lax.psum(jnp.where(is_root, x, 0), **options),
        "all_gather": lambda: lax.all_gather(x, tiled=True, **options),
        "reduce_scatter": lambda: lax.psum_scatter(x, tiled=True, **options),
        "all_to_all": lambda: lax.all_to_all(x, split_axis=0, concat_axis=0, tiled=True, **options),
        "permute": lambda: lax.ppermute(x, "i", [(g[a], g[b]) for g in groups for a, b in collective["pairs"]]),
    }[collective["kind"]]()


def reference_with_absent_ranks(collective, x, ranks):
    """JAX's own groups must cover every device, so this works from all inputs. An absent rank gets zeros."""
    (group,) = collective["groups"]
    inputs = lax.all_gather(x, "i")[np.array(group)]
    size = len(group)
    outputs = {
        "all_gather": lambda: jnp.tile(inputs.reshape(-1), (size, 1)),
        "broadcast": lambda: jnp.tile(inputs[collective.get("root", 0)], (size, 1)),
        "all_to_all": lambda: inputs.reshape(size, size, -1).swapaxes(0, 1).reshape(size, -1),
    }[collective["kind"]]()
    by_rank = jnp.zeros((ranks, outputs.shape[1]), x.dtype).at[np.array(group)].set(outputs)
    return by_rank[lax.axis_index("i")]


def check(source, counts):
    """Calls every collective of `source` with blocks of each count, first on exact floats and then on inexact ones."""
    schedule = compile_to_json(source)
    module = emit(source)
    fixed = {it["name"]: it for it in schedule["collectives"] if it["kind"] != "all_to_all_v"}
    exact = {}
    inexact = {}
    for (name, collective), count in itertools.product(fixed.items(), counts):
        blocks = len(collective["groups"][0]) if collective["kind"] in KINDS_WITH_A_BLOCK_FOR_EACH_MEMBER else 1
        exact[name, count] = exact_floats(schedule["ranks"], blocks * count)
        inexact[name, count] = inexact_floats(schedule["ranks"], blocks * count)

    def both(inputs):
        pairs = {}
        for (name, count), x in inputs.items():
            collective = fixed[name]
            if sum(map(len, collective["groups"])) == schedule["ranks"]:
                right = reference(collective, x)
            else:
                right = reference_with_absent_ranks(collective, x, schedule["ranks"])
            pairs[name, count] = (getattr(module, name)(x, "i"), right)
        return pairs

    # JAX's own psum takes axis_index_groups only without the check.
    program = over_mesh(both, mesh(i=schedule["ranks"]), check_vma=False)
    assert_pairs_agree(program(exact))
    outputs = program(inexact)
    for (name, count), inputs in inexact.items():
        if fixed[name]["kind"] in ("all_reduce", "reduce_scatter", "reduce"):
            for ours, right in zip(outputs[name, count][0], kanga_run(source, name, inputs), strict=True):
                assert_same_bits(ours, right if right.size else np.zeros_like(ours), (name, count))


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.stem)
def test_every_algorithm(path):
    # From a source, kanga would not choose switch_reduce for JAX. From its schedule, JAX does plain sums.
    schedule = kanga("compile", "-", "--emit", "json", text=path.read_text())
    check(schedule, [1, 2, 37, 64, 40_003] if SWEEP else [37])


def test_eight_ranks_with_channels_slices_and_relays():
    cube = (ROOT / "examples/dgx1.kanga").read_text().split("\ncollective")[0]
    check(
        cube
        + """
        collective sum = all_reduce(algorithm = ring, slices = 2)
        collective total = reduce(algorithm = tree, root = 5, slices = 3)
        collective swap = all_to_all()
        collective fan = permute(pairs = [[0, 7], [7, 0], [3, 3], [2, 5]])""",
        [29],
    )


def test_fewer_elements_than_chunks_and_chunks_that_start_on_multiples_of_64():
    check(on_a_switch(3, "collective sum = all_reduce(algorithm = ring)"), [1, 2, 6, 12_400])


@pytest.mark.parametrize("ranks", range(1, 9) if SWEEP else [1])
def test_every_kind_as_the_cascade_chooses(ranks):
    kinds = "all_reduce() reduce() broadcast() all_gather() reduce_scatter() all_to_all() permute(pairs=[[0,0]])"
    check(on_a_switch(ranks, "".join(f"collective c{k} = {kind}" for k, kind in enumerate(kinds.split()))), [5])


def test_a_ring_of_eight_is_14_permutations_of_one_chunk_to_the_next_rank():
    module = emit(on_a_switch(8, "collective sum = all_reduce(algorithm = ring, channels = 1)"))
    calls = communication_in(traced_equations(lambda x: module.sum(x, "i"), 8, (800,)))
    assert [call.primitive.name for call in calls] == ["ppermute"] * 14
    for call in calls:
        assert call.params["perm"] == tuple((rank, (rank + 1) % 8) for rank in range(8))
        assert call.invars[0].aval.size == 100


def test_a_block_may_have_more_elements_than_32_bits_can_count():
    module = emit(on_a_switch(4, "collective sum = all_reduce(dtype = u8, algorithm = ring, channels = 1)"))
    calls = communication_in(traced_equations(lambda x: module.sum(x, "i"), 4, (2**32 + 1,), np.uint8))
    assert {call.invars[0].aval.size for call in calls} == {2**30 + 64}


def test_the_size_picks_the_band():
    collectives = "collective sum = all_reduce(single_step_max = 32 KiB) collective scatter = reduce_scatter()"
    module = emit(on_a_switch(8, collectives))

    def calls(function, size):
        return len(communication_in(traced_equations(lambda x: function(x, "i"), 8, (size // 4,))))

    # The bands are a mesh in one step, a mesh in two steps, and recursive halving and doubling.
    assert [calls(module.sum, size) for size in (1 << 15, (1 << 15) + 4, 1 << 20, (1 << 20) + 4)] == [7, 14, 14, 6]
    assert [calls(module.scatter, size) for size in (1 << 20, (1 << 20) + 32)] == [7, 3]


@pytest.mark.parametrize("algorithm", ["intra_rdh", "binomial_tree", "tree"])
def test_the_traced_program_does_not_grow_with_the_ranks(algorithm):
    for ranks in (8, 256):
        source = on_a_switch(ranks, f"collective sum = all_reduce(algorithm = {algorithm}, slices = 1)")
        (band,) = compile_to_json(source)["collectives"][0]["bands"]
        busiest = 0
        for step in band["steps"]:
            transfers = np.array([(a, it["to"][0]) for it in step for a, _ in it["from"] if a != it["to"][0]])
            busiest += max(np.bincount(ends).max() for ends in transfers.T)
        function = emit(source).sum
        traced = traced_equations(lambda x, function=function: function(x, "i"), ranks, (10_007,))
        assert len(communication_in(traced)) <= busiest
        assert len(traced) <= 50 + 30 * busiest


def test_the_traced_program_does_not_grow_with_the_groups():
    def count(ranks):
        module = emit(on_a_switch(ranks, f"layout {{ a = 4 b = {ranks // 4} }} collective sum = all_reduce(over = a)"))
        return len(traced_equations(lambda x: module.sum(x, "i"), ranks, (9,)))

    assert count(8) == count(1024)
