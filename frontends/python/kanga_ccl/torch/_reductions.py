"""PyTorch's reduction operators, in the runtime's terms."""

from typing import Any, Literal

import torch
from torch.distributed import ReduceOp

Op = Literal["sum", "prod", "min", "max", "avg", "band", "bor", "bxor"]

_NAMES: dict[Any, Op] = {
    ReduceOp.SUM: "sum",
    ReduceOp.PRODUCT: "prod",
    ReduceOp.MIN: "min",
    ReduceOp.MAX: "max",
    ReduceOp.AVG: "avg",
    ReduceOp.BAND: "band",
    ReduceOp.BOR: "bor",
    ReduceOp.BXOR: "bxor",
}
# An operator's number is faster to look up than the operator is.
_NAMES_BY_NUMBER = {int(operator): name for operator, name in _NAMES.items()}


def name_of(opts: Any) -> str:
    """Returns the runtime's name for the operator of a call, or an empty text if it has none."""
    return _NAMES_BY_NUMBER.get(opts.reduceOp.op.value, "")


def operator_of(opts: Any, dtype: torch.dtype) -> Op:
    """The runtime would refuse the same, but its refusal would end the group."""
    operator = opts.reduceOp.op
    name = _NAMES.get(operator)
    if name is None or not _is_defined(name, dtype):
        raise NotImplementedError(f"the kanga backend does not offer ReduceOp.{operator.name} for {dtype}")
    return name


def _is_defined(name: Op, dtype: torch.dtype) -> bool:
    if dtype.is_complex:
        return name in ("sum", "avg")
    if dtype.is_floating_point:
        is_float8 = dtype.itemsize == 1
        return not is_float8 and name not in ("band", "bor", "bxor")
    return dtype is not torch.bool or name != "avg"
