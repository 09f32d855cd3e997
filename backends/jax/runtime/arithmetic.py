import jax
import jax.extend
import jax.numpy as jnp
from jax import Array, lax
from jax.interpreters import ad, batching, mlir
from jax.typing import DTypeLike

from .tables import _Op

# ---- Arithmetic. It gives the same bits as kanga's other back ends. ----


def _fold(op: _Op, operands: list[Array]) -> Array:
    total = _widen(operands[0])
    for operand in operands[1:]:
        total = _combine(op, total, _widen(operand))
    return _round_to(total, operands[0].dtype)


def _combine(op: _Op, a: Array, b: Array) -> Array:
    if op in ("sum", "avg"):
        return lax.add(a, b)
    if op == "prod":
        return lax.mul(a, b)
    extreme = lax.min(a, b) if op == "min" else lax.max(a, b)
    if not _is_float(a.dtype):
        return extreme
    # The two zeros compare as equal, but -0 must count as the lesser.
    winner_of_tie = jnp.where(jnp.signbit(a) == (op == "min"), a, b)
    return jnp.where(a == b, winner_of_tie, extreme)


def _neutral(op: _Op, dtype: DTypeLike) -> float:
    """Returns what a fold takes in place of an operand that it lacks. For a sum that is -0, as -0 + 0 is +0."""
    if _is_float(dtype):
        return {"prod": 1.0, "min": jnp.inf, "max": -jnp.inf}.get(op, -0.0)
    return {"prod": 1, "min": jnp.iinfo(dtype).max, "max": jnp.iinfo(dtype).min}.get(op, 0)


def _before_average(x: Array, power: Array) -> Array:
    """`power` is the least power of two that the group's size does not exceed. Scaled by it, no sum overflows."""
    wide = _widen(x)
    return _round_to(wide / power.astype(wide.dtype), x.dtype)


def _after_average(x: Array, group_size: Array, power: Array) -> Array:
    return _round_to(_divide_by_rest(_widen(x), group_size, power), x.dtype)


def _divide_by_rest(x: Array, group_size: Array, power: Array) -> Array:
    # XLA would multiply by the reciprocal of a divisor that it can see is the same everywhere.
    divisor = jnp.broadcast_to(group_size.astype(x.dtype) / power.astype(x.dtype), x.shape)
    quotient: Array = x / lax.optimization_barrier(divisor)
    return quotient


def _with_canonical_nan(x: Array) -> Array:
    return jnp.where(jnp.isnan(x), jnp.nan, x)


# Solvers transpose sums. So this is a primitive that counts as linear, which a plain `where` would not.
_CANONICAL_NAN = jax.extend.core.Primitive("kanga_one_nan")
_CANONICAL_NAN.def_abstract_eval(lambda x: x)
mlir.register_lowering(_CANONICAL_NAN, mlir.lower_fun(_with_canonical_nan, multiple_results=False))
ad.deflinear2(_CANONICAL_NAN, lambda cotangent, _x: [cotangent])
batching.defvectorized(_CANONICAL_NAN)


def _is_float(dtype: DTypeLike) -> bool:
    return jnp.issubdtype(dtype, jnp.floating)


def _widen(x: Array) -> Array:
    return x.astype(jnp.float32) if x.dtype in (jnp.float16, jnp.bfloat16) else x


def _round_to(x: Array, dtype: DTypeLike) -> Array:
    # Without the barrier, XLA skips a rounding if the value is widened again.
    return x if x.dtype == dtype else lax.optimization_barrier(x.astype(dtype))
