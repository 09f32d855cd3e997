from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from jax.typing import DTypeLike
from numpy.typing import NDArray

# ---- How a schedule is written down. ----
#
# A device holds rows, of one chunk each. Its input comes first, and every operation adds new rows, which have the same
# numbers on all devices. Devices differ only in the rows that they read, and a table says which those are:
#
#     "0..2 4,7 -"    member 0 reads rows 0, 1 and 2, member 1 reads rows 4 and 7, and member 2 reads none
#     "5"             every member reads row 5
#
# If a collective's groups are alike, a member's number is its position in its group. If not, the numbers run on from
# one group to the next.

_Table = NDArray[np.int32]
_Op = Literal["sum", "prod", "min", "max", "avg"]
_Kind = Literal["all_reduce", "reduce_scatter", "all_gather", "all_to_all", "broadcast", "reduce", "permute"]


class _Send(NamedTuple):
    """One ppermute. Each member sends `rows` to the member in `to`, where they become the rows from `into` on."""

    into: int
    rows: str
    to: str


class _Fold(NamedTuple):
    """The operands, folded from left to right, become the rows from `into` on.

    If the collective has wide sums, a fold makes either such partial sums or finished results.
    """

    into: int
    operands: list[str]
    is_wide: bool = False


class _Band(NamedTuple):
    """The schedule for calls of up to `max_bytes`. It cuts each block into `chunks`."""

    algorithm: str
    max_bytes: int | None
    chunks: int
    operations: list[_Send | _Fold]
    output: str


@dataclass(eq=False)
class _Collective:
    name: str
    kind: _Kind
    dtype: DTypeLike
    ranks: int
    groups: str
    groups_are_alike: bool
    bands: list[_Band]
    op: _Op | None = None
    has_wide_sums: bool = False
    bits_may_differ: bool = False
    root: int = 0


def _parse_lists(text: str) -> list[list[int]]:
    entries = []
    for entry in text.split():
        numbers: list[int] = []
        if entry != "-":
            for run in entry.split(","):
                ends = run.split("..")
                numbers += range(int(ends[0]), int(ends[-1]) + 1)
        entries.append(numbers)
    return entries


def _parse_table(text: str, width: int | None = None) -> _Table:
    """Returns a line for each entry. Lines that are short of `width`, or of the longest, are filled up with -1."""
    entries = _parse_lists(text)
    table = np.full((len(entries), width or np.max([len(entry) for entry in entries])), -1, np.int32)
    for line, entry in zip(table, entries, strict=True):
        line[: len(entry)] = entry
    return table
