import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .arithmetic import _CANONICAL_NAN, _after_average, _before_average, _is_float
from .axis import _Axis, _find_axis, _own_line
from .opening import _AxisName, _Tree
from .replay import _replay
from .tables import _Collective
from .variance import _as_replicated, _as_varying
from .wide import _LARGEST_GROUP_FOR_INTEGERS, _WideSums

# ---- A call, from the caller's arrays to the result. ----


def _call(
    collective: _Collective,
    tree: _Tree,
    axis_name: _AxisName,
    split_axis: int | None = None,
    concat_axis: int | None = None,
    tiled: bool = True,
) -> _Tree:
    """The input has a block for each member along `split_axis`, and the output along `concat_axis`.

    Where such an axis is None, the whole array is one block.
    """
    axis = _find_axis(collective, axis_name)

    def call_on(leaf: Any) -> Array:
        x = _as_array(collective, leaf)
        blocks = x[None] if split_axis is None else _split(collective, x, split_axis, axis.largest_group, tiled)
        output_blocks = 1 if concat_axis is None else axis.largest_group
        output: Array = _call_on_blocks(collective, axis, blocks, output_blocks)
        return output.squeeze(0) if concat_axis is None else _concat(collective, output, concat_axis, tiled)

    result: _Tree = jax.tree.map(call_on, tree)
    return result


def _as_array(collective: _Collective, leaf: Any) -> Array:
    dtype = np.dtype(collective.dtype)
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise TypeError(
            f"collective {collective.name!r} was compiled for {dtype}, which JAX has only after "
            'jax.config.update("jax_enable_x64", True)'
        )
    given = jax.typeof(leaf)
    is_python_number_that_fits = given.weak_type and jnp.result_type(leaf, dtype) == dtype
    if given.dtype != dtype and not is_python_number_that_fits:
        raise TypeError(
            f"collective {collective.name!r} was compiled for {dtype}, but got {given.dtype}: "
            "convert the array, or compile with another dtype"
        )
    return jnp.asarray(leaf, dtype)


def _split(collective: _Collective, x: Array, dimension: int, parts: int, tiled: bool) -> Array:
    dimension = _checked_dimension(collective, dimension, x.ndim)
    length = x.shape[dimension]
    fits = length % parts == 0 if tiled else length == parts
    if not fits:
        raise ValueError(
            f"collective {collective.name!r} splits dimension {dimension} among {parts} members, so its length must be "
            f"{'a multiple of ' if tiled else ''}{parts}, but the array has shape {x.shape}"
        )
    if tiled:
        x = x.reshape(*x.shape[:dimension], parts, length // parts, *x.shape[dimension + 1 :])
    return jnp.moveaxis(x, dimension, 0)


def _concat(collective: _Collective, blocks: Array, dimension: int, tiled: bool) -> Array:
    # Scalars have no dimension to be joined along, so they are always stacked.
    if not tiled or blocks.ndim == 1:
        return jnp.moveaxis(blocks, 0, _checked_dimension(collective, dimension, blocks.ndim))
    dimension = _checked_dimension(collective, dimension, blocks.ndim - 1)
    return lax.collapse(jnp.moveaxis(blocks, 0, dimension), dimension, dimension + 2)


def _checked_dimension(collective: _Collective, dimension: int, count: int) -> int:
    if not -count <= dimension < count:
        raise ValueError(
            f"collective {collective.name!r} cannot use dimension {dimension} of an array that has {count}"
        )
    return dimension % count


# Outside jit, this makes a call one program. Inside, it saves tracing the same call twice.
@functools.partial(jax.jit, static_argnums=(0, 1, 3), inline=True)
def _call_on_blocks(collective: _Collective, axis: _Axis, blocks: Array, output_blocks: int) -> Array:
    device = lax.axis_index(axis.names)
    blocks = _as_varying(blocks, axis.names)
    shape = (output_blocks, *blocks.shape[1:])
    if blocks.size == 0:
        result = jnp.zeros_like(blocks, shape=shape)
    else:
        flat_blocks = blocks.reshape(len(blocks), -1)
        if _is_float(blocks.dtype) and blocks.dtype.itemsize == 1:
            result = _move_as_bytes(collective, axis, flat_blocks, output_blocks).reshape(shape)
        else:
            result = _compute(collective, axis, device, flat_blocks, output_blocks).reshape(shape)
    if collective.kind not in ("all_reduce", "broadcast") or not axis.is_one_group or collective.bits_may_differ:
        return result
    return _as_replicated(result, _share_of_result(collective, axis, device, blocks, result), axis.names)


def _move_as_bytes(collective: _Collective, axis: _Axis, blocks: Array, output_blocks: int) -> Array:
    """XLA would move 8-bit floats as wider ones, and so change their NaNs. Derivatives still move as floats."""

    def move(rows: Array) -> Array:
        return _compute(collective, axis, lax.axis_index(axis.names), rows, output_blocks)

    @jax.custom_jvp
    def move_bytes(floats: Array) -> Array:
        return lax.bitcast_convert_type(move(lax.bitcast_convert_type(floats, jnp.uint8)), floats.dtype)

    move_bytes.defjvp(lambda primals, tangents: (move_bytes(*primals), move(*tangents)))
    return move_bytes(blocks)


def _share_of_result(collective: _Collective, axis: _Axis, device: Array, blocks: Array, result: Array) -> Array:
    """Returns an array whose sum over all devices is `result`. Only gradients use it, and integers have none."""
    if collective.op == "sum" or not _is_float(blocks.dtype):
        return blocks
    if collective.op == "avg":
        return blocks * (1 / axis.size)
    is_root = device == axis.groups[0][collective.root]
    return jnp.where(is_root, blocks if collective.kind == "broadcast" else result, 0)


def _compute(collective: _Collective, axis: _Axis, device: Array, blocks: Array, output_blocks: int) -> Array:
    # These have an entry for each device. One that is in no group has size 0 and band -1.
    group_sizes = np.zeros(axis.size, np.int32)
    bands = np.full(axis.size, -1)
    block_bytes = blocks.shape[1] * blocks.dtype.itemsize
    has_block_per_member = len(blocks) > 1 or output_blocks > 1
    for group in axis.groups:
        group_sizes[list(group)] = len(group)
        bands[list(group)] = _band_for(collective, block_bytes * len(group) if has_block_per_member else block_bytes)

    divisors = np.maximum(group_sizes, 1)
    powers_of_two = (2 ** np.ceil(np.log2(divisors))).astype(np.int32)
    wide_sums = None
    if collective.has_wide_sums and collective.op:
        if axis.largest_group > _LARGEST_GROUP_FOR_INTEGERS and not _is_float(blocks.dtype):
            raise ValueError(
                f"collective {collective.name!r} averages integers over {axis.largest_group} members, "
                f"and the most is {_LARGEST_GROUP_FOR_INTEGERS}"
            )
        own_divisor = _own_line(divisors, device)
        wide_sums = _WideSums(collective.op, blocks.dtype, own_divisor, _own_line(powers_of_two, device))
    is_narrow_average = collective.op == "avg" and wide_sums is None
    if is_narrow_average:
        blocks = _before_average(blocks, _own_line(powers_of_two, device))

    # Groups of different sizes can need different bands. All devices then run each of those, and keep their own.
    result = jnp.zeros_like(blocks, shape=(output_blocks, blocks.shape[1]))
    for band in np.unique(bands[bands >= 0]):
        outcome = _replay(collective, collective.bands[band], axis, device, blocks, output_blocks, wide_sums)
        uses_band = bands == band
        result = outcome if uses_band.all() else jnp.where(_own_line(uses_band, device), outcome, result)

    if is_narrow_average:
        result = _after_average(result, _own_line(divisors, device), _own_line(powers_of_two, device))
    if collective.op and _is_float(result.dtype):
        # Which NaN a fold makes decides nothing in a later fold, so it is enough to settle that here.
        has_computed = (group_sizes > 1) | is_narrow_average
        result = jnp.where(_own_line(has_computed, device), _CANONICAL_NAN.bind(result), result)
    return result


def _band_for(collective: _Collective, size: int) -> int:
    smaller_bands = [band for band in collective.bands if band.max_bytes is not None and band.max_bytes < size]
    return len(smaller_bands)
