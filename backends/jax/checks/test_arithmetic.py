"""Every type and operator gives the bits that `kanga run` gives."""

import jax
import jax.numpy as jnp
import numpy as np

from support import (
    SWEEP,
    assert_same_bits,
    communication_in,
    emit,
    inexact_floats,
    kanga_run,
    on_a_switch,
    on_devices,
    traced_equations,
)

TYPES = {
    "f16": np.float16,
    "bf16": jnp.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "u8": np.uint8,
    "u16": np.uint16,
    "u32": np.uint32,
    "u64": np.uint64,
}
OPERATORS = ["sum", "prod", "min", "max", "avg"]
# Outside a sweep, only these operators are tried.
SOME_OPERATORS = {
    "f16": ["avg", "prod"],
    "bf16": ["max", "avg"],
    "f32": ["avg", "min"],
    "f64": ["sum"],
    "i8": ["avg"],
    "i16": ["prod"],
    "i32": ["avg"],
    "i64": ["max"],
    "u32": ["min"],
    "u64": ["avg"],
}


def awkward_inputs(dtype, ranks):
    rng = np.random.default_rng(1)
    if not jnp.issubdtype(dtype, jnp.floating):
        return rng.integers(jnp.iinfo(dtype).min, jnp.iinfo(dtype).max, (ranks, 101), dtype, endpoint=True)
    zeros = rng.choice([0.0, -0.0], (ranks, 40))
    non_finite = rng.choice([1, 2, 3, np.inf, -np.inf, np.nan], (ranks, 40))
    largest = float(jnp.finfo(dtype).max)
    same_on_all_ranks = np.tile([-0.0, largest, -largest], (ranks, 1))
    # XLA keeps subnormals only in f16, so in the other types even a product of these must not become one.
    small = inexact_floats(ranks, 50) * (1e-5 if dtype == np.float16 else 1e-2)
    return np.hstack([inexact_floats(ranks, 200), small, zeros, non_finite, same_on_all_ranks]).astype(dtype)


def test_types_and_operators():
    # In a tree of six, one step folds two sources at one rank and three at another.
    ranks = 6
    collectives = ""
    inputs = {}
    for type_name, dtype in TYPES.items():
        for op in OPERATORS if SWEEP else SOME_OPERATORS.get(type_name, []):
            name = f"{type_name}_{op}"
            collectives += f"collective {name} = all_reduce(dtype={type_name}, op={op}, algorithm=tree, slices=1)"
            inputs[name] = awkward_inputs(dtype, ranks)
    source = on_a_switch(ranks, collectives)
    module = emit(source)
    with jax.enable_x64():
        outputs = on_devices(lambda xs: {name: getattr(module, name)(x, "i") for name, x in xs.items()}, inputs)
    for name, x in inputs.items():
        assert_same_bits(outputs[name], np.stack(kanga_run(source, name, x)), name)


def test_the_tree_order_and_the_accumulator():
    ranks = 7
    settings = {
        "tree": "dtype = bf16, order = tree",
        "tree_in_f32": "dtype = f16, order = tree, accumulate = f32",
        "ring_average": "dtype = bf16, op = avg, accumulate = f32, algorithm = ring",
        "product": "dtype = f16, op = prod, accumulate = f32, algorithm = tree, slices = 2",
    }
    source = on_a_switch(ranks, " ".join(f"collective {name} = all_reduce({text})" for name, text in settings.items()))
    inputs = {
        name: awkward_inputs(jnp.bfloat16 if "bf16" in text else np.float16, ranks) for name, text in settings.items()
    }
    module = emit(source)
    outputs = on_devices(lambda xs: {name: getattr(module, name)(x, "i") for name, x in xs.items()}, inputs)
    for name, x in inputs.items():
        assert_same_bits(outputs[name], np.stack(kanga_run(source, name, x)), name)


def test_only_partial_sums_travel_wide():
    module = emit(
        on_a_switch(4, "collective sum = all_reduce(dtype = bf16, accumulate = f32, algorithm = ring, channels = 1)")
    )
    traced = traced_equations(lambda x: module.sum(x, "i")[None], 4, (64,), jnp.bfloat16)
    sent = [equation.invars[0].aval.dtype.name for equation in communication_in(traced)]
    assert sent == ["bfloat16", "float32", "float32", "bfloat16", "bfloat16", "bfloat16"]
    gradient = on_devices(jax.grad(lambda x: module.sum(x, "i").sum()), np.ones((4, 8), jnp.bfloat16))
    assert gradient.tolist() == [[1] * 8] * 4


def test_an_integer_average_is_exact_without_64_bit_types():
    module = emit(on_a_switch(3, "collective mean = all_reduce(dtype = i32, op = avg, algorithm = ring)"))
    top = 2**31 - 1
    inputs = np.array([[top, -top - 1, 3, -3, 2], [top, -top - 1, -1, 1, 2], [top, -top - 1, 0, 0, 2]], np.int32)
    assert on_devices(lambda x: module.mean(x, "i"), inputs).tolist() == [[top, -top - 1, 0, 0, 2]] * 3


def test_8_bit_floats_are_moved_bit_for_bit():
    module = emit(on_a_switch(2, "collective a = all_gather(dtype = f8e4m3) collective b = broadcast(dtype = f8e5m2)"))
    bits = np.arange(256, dtype=np.uint8).reshape(2, 128)
    gathered = on_devices(lambda x: module.a(x, "i"), bits.view(jnp.float8_e4m3fn))
    assert gathered.view(np.uint8).tolist() == [list(range(256))] * 2
    copied = on_devices(lambda x: module.b(x, "i"), bits.view(jnp.float8_e5m2))
    assert copied.view(np.uint8).tolist() == [list(range(128))] * 2
    loss = jax.grad(lambda x: module.a(x, "i").astype(np.float32).sum())
    assert on_devices(loss, np.ones((2, 3), jnp.float8_e4m3fn)).tolist() == [[2] * 3] * 2


def test_half_types_round_once_for_each_instruction():
    module = emit(on_a_switch(5, "collective sum = all_reduce(dtype = bf16, algorithm = mesh)"))
    ones = np.array([256, 1, 1, 1, 1], jnp.bfloat16)
    assert on_devices(lambda x: module.sum(x, "i"), ones).tolist() == [260] * 5

    # Here rank 0 folds twice with nothing between, and the first fold must lose its 1.
    module = emit(
        """kanga-listing version=1 ranks=3
        collective total reduce dtype=bf16 op=sum root=0
        group 0..2
        band steps chunks=1
        step 1
        r0.t0 = r0.in + r1.in @ 0
        step 2
        r0.out = r0.t0 + r2.in @ 0
        end
        """
    )
    assert on_devices(lambda x: module.total(x, "i"), ones[:3]).tolist() == [256, 0, 0]


def test_a_fold_writes_one_nan_and_a_copy_keeps_its_bits():
    module = emit(on_a_switch(2, "collective sum = all_reduce() collective cast = broadcast()"))
    odd = np.array([[0xFFC0_1234, 0x7F80_0001, 0x8000_0000, 1]] * 2, np.uint32).view(np.float32)
    total, copy = on_devices(lambda x: (module.sum(x[:3], "i"), module.cast(x, "i")), odd)
    assert total.view(np.uint32).tolist() == [[0x7FC0_0000, 0x7FC0_0000, 0x8000_0000]] * 2
    assert_same_bits(copy, odd)
