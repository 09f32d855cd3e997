from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from .arithmetic import _divide_by_rest, _is_float, _round_to
from .tables import _Op

# ---- Partial sums that are wider than the elements. Inputs and results stay narrow. ----

# In a larger group, a sum of 16-bit integers or of remainders might not fit in 32 bits.
_LARGEST_GROUP_FOR_INTEGERS = 2**15


@dataclass
class _WideSums:
    """`power` is the least power of two that the group's size does not exceed."""

    op: _Op
    dtype: DTypeLike
    group_size: Array
    power: Array

    def from_inputs(self, rows: Array) -> Array:
        if _is_float(self.dtype):
            wide = rows.astype(jnp.float32)
            return wide / self.power.astype(jnp.float32) if self.op == "avg" else wide
        if rows.dtype.itemsize < 4:
            return rows.astype(jnp.int32)
        # JAX may have no wider integer. So each row becomes its quotients by the group's size, followed by its
        # remainders. Neither of their sums can wrap.
        divisor = self.group_size.astype(rows.dtype)
        return lax.concatenate([lax.div(rows, divisor), lax.rem(rows, divisor)], 1)

    def into_results(self, sums: Array) -> Array:
        if _is_float(self.dtype):
            if self.op == "avg":
                sums = _divide_by_rest(sums, self.group_size, self.power)
            return _round_to(sums, self.dtype)
        divisor = self.group_size.astype(sums.dtype)
        if jnp.dtype(self.dtype).itemsize < 4:
            return lax.div(sums, divisor).astype(self.dtype)
        quotients, remainders = jnp.split(sums, 2, axis=1)
        whole = quotients + lax.div(remainders, divisor)
        rest = lax.rem(remainders, divisor)
        # A rest with the other sign puts the average nearer to zero than `whole`.
        is_too_high = (whole > 0) & (rest < 0)
        is_too_low = (whole < 0) & (rest > 0)
        return whole - is_too_high.astype(whole.dtype) + is_too_low.astype(whole.dtype)
