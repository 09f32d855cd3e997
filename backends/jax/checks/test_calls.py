"""Tries the emitted functions as a user of JAX would call them."""

import builtins
import json
import keyword
import symtable

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax

from support import (
    ROOT,
    SWEEP,
    assert_pairs_agree,
    communication_in,
    compile_to_json,
    emit,
    exact_floats,
    kanga,
    mesh,
    nested_equations,
    on_a_switch,
    on_devices,
    over_mesh,
    traced_equations,
)

FOUR = """
    collective sum = all_reduce(algorithm = ring)
    collective mean = all_reduce(op = avg)
    collective most = all_reduce(op = max)
    collective product = all_reduce(op = prod, algorithm = binomial_tree)
    collective cast = broadcast(root = 2)
    collective gather = all_gather(algorithm = ring)
    collective scatter = reduce_scatter(algorithm = ring)
    collective swap = all_to_all()
    collective uneven = reduce(root = 1, algorithm = ring, slices = 5)
    collective wide = all_reduce(dtype = f64)"""


@pytest.fixture(scope="module")
def four():
    return emit(on_a_switch(4, FOUR))


def test_shapes_and_options_are_those_of_jax(four):
    def both(x):
        empty = x[:, :0]
        return {
            "sum": (four.sum(x, "i"), lax.psum(x, "i")),
            "scalar": (four.sum(x[0, 0, 0], "i"), lax.psum(x[0, 0, 0], "i")),
            "literal": (four.sum(2, "i"), jnp.float32(8)),
            "tree": (four.mean({"w": [x]}, "i")["w"][0], lax.pmean(x, "i")),
            "vmap": (jax.vmap(lambda x: four.sum(x, "i"), 1)(x), lax.psum(x.swapaxes(0, 1), "i")),
            "gather": (four.gather(x, "i", axis=-1), lax.all_gather(x, "i", axis=2, tiled=True)),
            "stack": (four.gather(x, "i", axis=1, tiled=False), lax.all_gather(x, "i", axis=1)),
            "scalars": (four.gather(x[0, 0, 0], "i"), lax.all_gather(x[0, 0, 0], "i")),
            "scatter": (
                four.scatter(x, "i", scatter_dimension=2),
                lax.psum_scatter(x, "i", scatter_dimension=2, tiled=True),
            ),
            "unstack": (four.scatter(x, "i", tiled=False), lax.psum_scatter(x, "i")),
            "swap": (four.swap(x, "i", 2, 1), lax.all_to_all(x, "i", 2, 1, tiled=True)),
            "transpose": (four.swap(x, "i", 0, 2, tiled=False), lax.all_to_all(x, "i", 0, 2)),
            "empty sum": (four.sum(empty, "i"), empty),
            "empty gather": (four.gather(empty, "i"), jnp.zeros((16, 0, 8))),
            "empty scatter": (four.scatter(empty, "i"), jnp.zeros((1, 0, 8))),
            "empty swap": (four.swap(empty, "i", 1, 0), jnp.zeros((16, 0, 8))),
        }

    assert_pairs_agree(on_devices(both, exact_floats(4, 4, 3, 8)))


def test_results_that_are_the_same_everywhere_pass_the_check_of_out_specs(four):
    def local(x):
        # A carry must keep its type, as it does under psum.
        twice = lax.fori_loop(0, 2, lambda _, total: total + four.sum(x, "i"), jnp.zeros(x.shape))
        return twice, four.most(x, "i"), four.cast(x, "i"), four.sum(x[:, :0], "i")

    x = exact_floats(4, 5)
    twice, most, cast, empty = jax.jit(jax.shard_map(local, mesh=mesh(i=4), in_specs=P("i"), out_specs=P()))(x)
    assert_pairs_agree({"sum": (twice[0], 2 * x.sum(0)), "max": (most[0], x.max(0)), "cast": (cast[0], x[2])})
    assert empty.shape == (1, 0)


def test_a_sum_whose_ranks_may_differ_is_not_replicated():
    module = emit((ROOT / "golden/stored/v1/differing_orders.txt").read_text())
    x = np.float32([[1e30], [1], [-1e30]])
    np.testing.assert_array_equal(on_devices(lambda x: module.declared(x, "i"), x), [[0], [0], [1]])

    def as_replicated(function, x):
        return jax.shard_map(lambda x: function(x, "i"), mesh=mesh(i=3), in_specs=P("i"), out_specs=P())(x)

    assert as_replicated(module.integers, np.int32([1, 2, 4])).tolist() == [7]
    with pytest.raises(ValueError, match="replicat"):
        as_replicated(module.declared, x)


def test_a_call_needs_no_jit(four):
    x = exact_floats(4, 5)
    devices = jax.make_mesh((4,), ("i",))
    total = jax.shard_map(lambda x: four.sum(x, "i"), mesh=devices, in_specs=P("i"), out_specs=P())
    sharded = jax.device_put(x, jax.NamedSharding(devices, P("i")))
    np.testing.assert_array_equal(total(sharded), [x.sum(0)])


@pytest.mark.parametrize("check_vma", [True, False] if SWEEP else [True])
def test_gradients(four, check_vma):
    cases = {
        "sum": lambda x: x.sum(0, keepdims=True).repeat(4, 0),
        "uneven": lambda x: x.sum(0, keepdims=True) * np.float32([0, 1, 0, 0])[:, None, None],
        "mean": lambda x: x.mean(0, keepdims=True).repeat(4, 0),
        "most": lambda x: x.max(0, keepdims=True).repeat(4, 0),
        "product": lambda x: x.prod(0, keepdims=True).repeat(4, 0),
        "cast": lambda x: x[2:3].repeat(4, 0),
        "gather": lambda x: x.reshape(1, 16, 3).repeat(4, 0),
        "scatter": lambda x: x.sum(0)[:, None],
        "swap": lambda x: x.swapaxes(0, 1),
    }

    def mapped(name):
        options = {"mesh": mesh(i=4), "in_specs": P("i"), "out_specs": P("i"), "check_vma": check_vma}
        return jax.shard_map(lambda x: getattr(four, name)(x[0], "i")[None], **options)

    def gradient(function, x):
        y, backwards = jax.vjp(function, x)
        return backwards(exact_floats(*y.shape))[0]

    x = np.random.default_rng(1).uniform(1, 2, (4, 4, 3)).astype(np.float32)
    pairs = jax.jit(lambda x: {name: (gradient(mapped(name), x), gradient(f, x)) for name, f in cases.items()})(x)
    for name, (ours, right) in pairs.items():
        np.testing.assert_allclose(ours, right, rtol=1e-4, atol=1e-3, err_msg=name)


def test_linear_calls_can_be_transposed(four):
    x = exact_floats(4, 4, 3)

    def transposed(call):
        mapped = jax.shard_map(lambda x: call(x[0], "i")[None], mesh=mesh(i=4), in_specs=P("i"), out_specs=P("i"))
        return jax.jit(jax.linear_transpose(mapped, x))(exact_floats(*jax.eval_shape(mapped, x).shape))[0]

    cases = {"sum": lax.psum, "mean": lax.pmean, "scatter": lambda x, axis: lax.psum_scatter(x, axis, tiled=True)}
    assert_pairs_agree({name: (transposed(getattr(four, name)), transposed(f)) for name, f in cases.items()})


def test_the_gradient_of_a_sum_needs_no_communication(four):
    loss = jax.shard_map(lambda x: four.sum(x, "i").sum(), mesh=mesh(i=4), in_specs=P("i"), out_specs=P())
    traced = nested_equations(jax.make_jaxpr(jax.value_and_grad(loss))(exact_floats(4, 8)).jaxpr)
    assert [it.primitive.name for it in communication_in(traced)] == ["ppermute"] * 6


def test_tuples_of_axes_count_in_the_order_given(four):
    def both(x):
        axes = [("a", "b"), ("c", "a"), ["c", "b"]]
        gathers = {str(it): (four.gather(x, it), lax.all_gather(x, tuple(it), tiled=True)) for it in axes}
        return gathers | {"sum": (four.sum(x, ("b", "a")), lax.psum(x, ("b", "a")))}

    assert_pairs_agree(over_mesh(both, mesh(a=2, b=2, c=2))(exact_floats(8, 3)))


def test_groups_that_are_alike_run_on_one_axis_or_on_all():
    module = emit(on_a_switch(8, "layout { tp = 2 dp = 4 } collective scatter = reduce_scatter(over = dp)"))

    def both(x):
        right = lax.psum_scatter(x, "dp", tiled=True)
        return {"one": (module.scatter(x, "dp"), right), "all": (module.scatter(x, ("dp", "tp")), right)}

    assert_pairs_agree(over_mesh(both, mesh(dp=4, tp=2))(exact_floats(8, 12)))


@pytest.mark.parametrize("has_idle_devices", [True, False])
def test_groups_of_different_sizes_and_absent_ranks(has_idle_devices):
    groups = [[6, 0, 3], [1, 7], [4]]
    kinds = {
        "mean": "all_reduce(op = avg, ",
        "gather": "all_gather(",
        "scatter": "reduce_scatter(",
        "swap": "all_to_all(",
    }
    collectives = "".join(f"collective {name} = {kind} groups = {groups})" for name, kind in kinds.items())
    source = on_a_switch(8, collectives, faults="absent(2)")
    schedule = compile_to_json(source)
    # With 2 elements to a block, the group of three is over this and the others are not.
    bands = schedule["collectives"][1]["bands"]
    bands[0]["max_bytes"] = 16
    module = emit(json.dumps(schedule))
    assert len(bands) > 1

    # Multiples of 6 have exact means in groups of 1, 2 and 3.
    x = 6 * exact_floats(8, 3, 2)
    right = {}
    for name, blocks in [("mean", 3), ("gather", 3), ("scatter", 1), ("swap", 3)]:
        right[name] = np.zeros((8, blocks, 2), np.float32)
    for group in groups:
        size = len(group)
        right["mean"][group] = x[group].mean(0)
        right["gather"][group, :size] = x[group, 0]
        right["scatter"][group, 0] = x[group].sum(0)[:size]
        right["swap"][group, :size] = x[group, :size].swapaxes(0, 1)

    def call_all(x):
        return {name: getattr(module, name)(x[:1] if name == "gather" else x, "i") for name in kinds}

    ranks = list(range(8)) if has_idle_devices else [0, 1, 3, 4, 6, 7]
    ours = on_devices(call_all, x[ranks])
    assert_pairs_agree({name: (ours[name], right[name][ranks]) for name in kinds})
    with pytest.raises(ValueError, match=r"needs 6, one for each member .*, or 8, .*different schedules"):
        traced_equations(lambda x: module.mean(x, "i"), 3, (1,))


@pytest.mark.parametrize(
    ("call", "devices", "error", "message"),
    [
        (lambda m, x: m.sum(x, "i"), 8, ValueError, "axis 'i' has 8 devices, but collective 'sum' needs 4, one for"),
        (lambda m, x: m.sum(x, "j"), 4, ValueError, r"it got 'j', and the mesh here has \('i',\)"),
        (lambda m, x: m.sum(x, ("i", "i")), 4, ValueError, "different axes"),
        (lambda m, x: m.sum(x.astype("int32"), "i"), 4, TypeError, "compiled for float32, but got int32"),
        (lambda m, x: m.wide(x, "i"), 4, TypeError, "compiled for float64, .* jax.config.update"),
        (lambda m, x: m.scatter(x, "i"), 4, ValueError, r"must be a multiple of 4, but the array has shape \(6, 8\)"),
        (lambda m, x: m.swap(x, "i", 1, tiled=False), 4, ValueError, "its length must be 4,"),
        (lambda m, x: m.gather(x, "i", axis=2), 4, ValueError, "cannot use dimension 2 of an array that has 2"),
    ],
)
def test_a_wrong_call_is_told_why(four, call, devices, error, message):
    with pytest.raises(error, match=message):
        traced_equations(lambda x: call(four, x), devices, (6, 8))


def test_a_call_outside_shard_map_is_told_so(four):
    with pytest.raises(ValueError, match="must be called inside shard_map"):
        four.sum(jnp.ones(4), "i")


def test_an_older_jax_is_told_so(monkeypatch):
    monkeypatch.setattr(jax, "__version_info__", (0, 9, 2))
    with pytest.raises(ImportError, match=r"need JAX 0\.10 or later"):
        emit(on_a_switch(2, "collective sum = all_reduce()"))


def global_names(table):
    names = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global()}
    return names.union(*map(global_names, table.get_children()))


def test_any_name_will_do():
    source = on_a_switch(2, "collective größe = all_reduce(op = avg, algorithm = ring)")
    text = kanga("compile", "-", "--emit", "jax", text=source)
    used = global_names(symtable.symtable(text, "emitted", "exec"))
    odd = ['"""\nraise SystemExit', "\\", "\0\r\u202e", "\ufb01", "fi", "größe", "", "1", "x", "axis_name", "{0}"]
    names = sorted({*used, *keyword.kwlist, *keyword.softkwlist, *dir(builtins), *odd})
    schedule = compile_to_json(source)
    (model,) = schedule["collectives"]
    model["bands"][0]["algorithm"] = odd[0]
    schedule["collectives"] = [model | {"name": name} for name in names]
    module = emit(json.dumps(schedule))

    assert list(module.COLLECTIVES) == names
    assert len(set(module.COLLECTIVES.values())) == len(names)
    functions = {function.__name__ for function in module.COLLECTIVES.values()}
    assert functions & used == {"gr__e"}
    for name in ("sum", "range", "lambda", "größe", "\ufb01", "fi"):
        assert getattr(module, name) is module.COLLECTIVES[name]
    assert on_devices(lambda x: module.größe(x, "i"), np.float32([1, 2])).tolist() == [1.5, 1.5]
