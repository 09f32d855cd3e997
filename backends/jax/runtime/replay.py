from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from .arithmetic import _fold, _neutral
from .axis import _Axis, _own_line
from .chunks import _Chunks
from .tables import _Band, _Collective, _Fold, _Op, _parse_lists, _parse_table, _Send, _Table
from .wide import _WideSums

# ---- Replaying one band, operation by operation. ----


def _replay(
    collective: _Collective,
    band: _Band,
    axis: _Axis,
    device: Array,
    blocks: Array,
    output_blocks: int,
    wide_sums: _WideSums | None,
) -> Array:
    # Each line holds the device of every member that the tables list. Groups that are alike get a line each.
    devices = np.array(axis.groups) if collective.groups_are_alike else np.concatenate(axis.groups)[None]
    member_of_device = np.zeros(axis.size, np.int32)
    member_of_device[devices] = np.arange(devices.shape[1])

    chunks = _Chunks(blocks.shape[1], band.chunks)
    rows = _Rows(band, _own_line(member_of_device, device), chunks.into_rows(blocks))
    for operation in band.operations:
        if isinstance(operation, _Send):
            receivers = _parse_lists(operation.to)
            member_pairs = [(sender, entry[0]) for sender, entry in enumerate(receivers) if entry]
            device_pairs = devices[:, member_pairs].reshape(-1, 2).tolist()
            rows.append(lax.ppermute(rows.read(_parse_table(operation.rows)), axis.names, device_pairs))
        elif wide_sums:
            sums = _fold(wide_sums.op, _read_operands(rows, operation, wide_sums.op, wide_sums.from_inputs))
            rows.append(sums if operation.is_wide else wide_sums.into_results(sums))
        elif collective.op:
            rows.append(_fold(collective.op, _read_operands(rows, operation, collective.op, _unchanged)))
    output = _parse_table(band.output, output_blocks * band.chunks)
    return chunks.into_blocks(rows.read(output, filler=0))


_Conversion = Callable[[Array], Array]


def _unchanged(rows: Array) -> Array:
    return rows


def _read_operands(rows: "_Rows", fold: _Fold, op: _Op, widen: _Conversion) -> list[Array]:
    width = _parse_table(fold.operands[0]).shape[1]
    tables = [_parse_table(operand, width) for operand in fold.operands]
    filler = _neutral(op, rows.arrays[0].dtype)
    if len(tables) == 2:
        return [rows.read(table, filler, widen) for table in tables]
    # Each of n operands can lie in any of n messages. One read for them all keeps the program from growing as n^2.
    side_by_side = rows.read(np.hstack(np.broadcast_arrays(*tables)), filler, widen)
    return list(lax.split(side_by_side, [width] * len(tables)))


class _Rows:
    """A device's input, and the result of each operation so far. XLA frees those that are no longer read."""

    def __init__(self, band: _Band, member: Array, input_rows: Array) -> None:
        self.member = member
        self.arrays = [input_rows]
        self.first_rows = np.array([0] + [operation.into for operation in band.operations])

    def append(self, rows: Array) -> None:
        self.arrays.append(rows)

    def read(self, table: _Table, filler: float | None = None, widen: _Conversion = _unchanged) -> Array:
        """Returns this member's rows. Where the table has none, they hold `filler`, or anything if that is None.

        Rows that are as narrow as the input go through `widen`.
        """
        input_rows = self.arrays[0]
        # The input is large, so it is read apart, and never joined to the other arrays.
        is_input = (table >= 0) & (table < len(input_rows))
        is_result = table >= len(input_rows)
        masks = [mask for mask in (is_input, is_result) if mask.any()]
        if filler is None or (table >= 0).all():
            rows = self._take(table, masks.pop(), widen)
        else:
            model = widen(input_rows)
            rows = jnp.full_like(model, np.array(filler, model.dtype), shape=(table.shape[1], model.shape[1]))
        for mask in masks:
            rows = jnp.where(_own_line(mask[:, :, None], self.member), self._take(table, mask, widen), rows)
        return rows

    def _take(self, table: _Table, wanted: NDArray[np.bool_], widen: _Conversion) -> Array:
        """Returns this member's rows where `wanted` is true, and arbitrary rows elsewhere."""
        # Only the arrays that some member needs are joined.
        array_of_row = np.searchsorted(self.first_rows, table[wanted], "right") - 1
        needed, needed_of_row = np.unique(array_of_row, return_inverse=True)
        arrays = [self.arrays[index] for index in needed]
        are_narrow = [self._is_narrow(array) for array in arrays]
        if not np.all(are_narrow):
            arrays = [widen(array) if is_narrow else array for array, is_narrow in zip(arrays, are_narrow, strict=True)]
            widen = _unchanged
        joined = lax.concatenate(arrays, 0)
        starts_in_joined = np.cumsum([0] + [len(array) for array in arrays[:-1]])
        shifts = starts_in_joined - self.first_rows[needed]
        indices = np.zeros_like(table)
        indices[wanted] = table[wanted] + shifts[needed_of_row]
        return widen(self._pick(joined, indices, wanted))

    def _is_narrow(self, rows: Array) -> bool:
        input_rows = self.arrays[0]
        return rows.dtype == input_rows.dtype and rows.shape[1] == input_rows.shape[1]

    def _pick(self, joined: Array, indices: _Table, wanted: NDArray[np.bool_]) -> Array:
        # If each member's rows lie side by side, a slice does the work of a gather.
        width = indices.shape[1]
        implied_starts = indices - np.arange(width, dtype=np.int32)
        starts = np.where(wanted, implied_starts, 0).max(axis=1, initial=0)
        last_start = int(starts.max())
        are_scattered = (wanted & (implied_starts != starts[:, None])).any()
        if are_scattered or last_start + width > len(joined):
            own_indices = _own_line(indices, self.member)
            return joined.at[own_indices].get(mode="promise_in_bounds", wrap_negative_indices=False)
        if (starts[wanted.any(axis=1)] == last_start).all():
            return lax.slice_in_dim(joined, last_start, last_start + width)
        return lax.dynamic_slice_in_dim(joined, _own_line(starts, self.member), width, allow_negative_indices=False)
