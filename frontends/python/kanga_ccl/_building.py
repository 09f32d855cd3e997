"""Builds schedules from algorithms that their users write."""

import dataclasses
import sys
from collections.abc import Callable
from typing import Literal, TypeAlias

from . import _native
from ._compiling import File, Setting, _source_request
from ._native import Group, Schedule

Kind: TypeAlias = Literal[
    "all_reduce", "reduce_scatter", "all_gather", "all_to_all", "all_to_all_v", "broadcast", "reduce", "permute"
]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Algorithm:
    """A way to carry out one kind of collective, and the calls that it is to serve. `@algorithm` makes one."""

    function: Callable[[Group], object]
    name: str
    kind: Kind
    ranks_may_differ: bool
    # A fault that no copy or sum is to blame for points at this line.
    file: str
    line: int
    min_size: str = "0 B"
    max_size: str | None = None
    only_where_faster: bool = False

    def for_sizes(self, *, min: int | str = 0, max: int | str | None = None) -> "Algorithm":
        """Returns the same algorithm for only the calls from `min` to `max`, with both ends included.

        A size is a number of bytes, or a text such as "64 KiB". The built-in algorithms serve the other calls.
        """
        max_size = None if max is None else _as_size(max)
        return dataclasses.replace(self, min_size=_as_size(min), max_size=max_size)

    def where_faster(self) -> "Algorithm":
        """Returns the same algorithm for only those sizes at which it is predicted to beat the built-in choice."""
        return dataclasses.replace(self, only_where_faster=True)


def algorithm(
    kind: Kind, /, *, name: str | None = None, ranks_may_differ: bool = False
) -> Callable[[Callable[[Group], object]], Algorithm]:
    """Makes an algorithm of the function that it decorates, which takes a `Group` and makes its copies and sums.

    Its bands are labelled with `name`, or else with the function's name. With `ranks_may_differ`, the ranks of an
    all-reduce may sum floats in different orders, and so end with different bits. The schedule records that.
    """
    if not isinstance(kind, str):
        raise TypeError('name the kind of collective, as in @kanga_ccl.algorithm("all_reduce")')
    caller = sys._getframe(1)
    file = caller.f_code.co_filename
    line = caller.f_lineno

    def decorate(function: Callable[[Group], object]) -> Algorithm:
        label = name or str(getattr(function, "__name__", kind))
        return Algorithm(
            function=function, name=label, kind=kind, ranks_may_differ=ranks_may_differ, file=file, line=line
        )

    return decorate


def build(
    source: File | int,
    /,
    *algorithms: Algorithm,
    collective: str | None = None,
    max_sources: int | None = None,
    **settings: Setting,
) -> Schedule:
    """Works like `compile`, but each call goes to the first of `algorithms` that takes its kind and size, if any does.

    In place of a source you can give a number of ranks. They are then taken to be on one switch, and there is one
    collective for each kind of algorithm, which has that kind as its name.

    A wrong algorithm raises `kanga_ccl.Error`, whose text names the line at fault.
    """
    if not algorithms or not all(isinstance(it, Algorithm) for it in algorithms):
        raise TypeError("after the source, give one or more functions that are decorated with @kanga_ccl.algorithm")
    if isinstance(source, int):
        kinds = dict.fromkeys(it.kind for it in algorithms)
        if "permute" in kinds and "pairs" not in settings:
            raise TypeError("a permute needs its senders and receivers, as in pairs=[[0, 1], [1, 0]]")
        source = _native.assumed_machine(source) + "".join(f"\ncollective {kind} = {kind}()" for kind in kinds)
    return _native.build(_source_request(source, collective, max_sources, settings), algorithms)


def _as_size(size: int | str) -> str:
    return size if isinstance(size, str) else f"{size} B"
