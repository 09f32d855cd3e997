"""Reads sources and schedules, and hands them to the compiler."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from . import _native
from ._native import Schedule

File: TypeAlias = str | bytes | os.PathLike[str]
Setting: TypeAlias = "str | int | Sequence[Setting]"

# One byte more than a source may have lets the compiler refuse an endless file, such as /dev/zero, in its own words.
_MAX_SOURCE_READ = _native.SOURCE_BYTES + 1


def compile(
    source: File, /, *, collective: str | None = None, max_sources: int | None = None, **settings: Setting
) -> Schedule:
    """Compiles and proves all collectives of a source, or only the one that `collective` names.

    `source` is taken as a file's contents if it is bytes, or a str with a brace or a line break in it. Otherwise it is
    taken as a path. `max_sources` raises or lowers the limit on the size of the schedule, which counts the operands
    that its instructions read. The settings are those of the command's `--set`, as in `size="64 MiB"` or
    `disable=["mesh", "hier"]`.

    A fault in the source raises `kanga_ccl.Error`. The compiler's warnings are issued as a `UserWarning`.
    """
    schedule, warning = _native.compile(_source_request(source, collective, max_sources, settings))
    if warning:
        # Python puts a heading of its own before the text.
        warnings.warn(warning.removeprefix("warning: "), stacklevel=2)
    return schedule


def explain(
    source: File | Schedule, /, *, collective: str | None = None, max_sources: int | None = None, **settings: Setting
) -> "Explanation":
    """Says which algorithm is chosen and why, which others are legal, and what times are predicted.

    The arguments are those of `compile`. In place of a source you can give a `Schedule` or its file, which is then set
    beside the built-in algorithms and the bound. Its only setting is `size`.
    """
    request = _source_request(b"" if isinstance(source, Schedule) else source, collective, max_sources, settings)
    if isinstance(source, Schedule):
        json_text, text = _native.explain_schedule(source, request)
    elif _native.is_schedule(request):
        json_text, text = _native.explain_schedule(load(source, max_sources=max_sources), request)
    else:
        json_text, text = _native.explain(request)
    explanation = Explanation(json.loads(json_text))
    explanation._text = text
    return explanation


def load(schedule: File, /, *, max_sources: int | None = None) -> Schedule:
    """Reads and proves a schedule, which is a JSON file or a listing.

    As for `compile`, `schedule` is either a path or the file's contents.
    """
    request = {**_read(schedule), "collective": None, "max_sources": max_sources, "settings": []}
    return _native.load(request)


class Explanation(dict[str, Any]):
    """A dictionary with the data of `kanga explain --json`. Printing it gives the text of `kanga explain`."""

    _text = ""

    def __str__(self) -> str:
        return self._text.rstrip("\n")


def _source_request(
    source: File, collective: str | None, max_sources: int | None, settings: Mapping[str, Setting]
) -> dict[str, object]:
    """Returns the fields of `Request` in src/compiling.rs."""
    return {
        **_read(source, max_bytes=_MAX_SOURCE_READ),
        "collective": collective,
        "max_sources": max_sources,
        "settings": [(key, _as_source_text(value)) for key, value in settings.items()],
    }


def _read(file: File, max_bytes: int | None = None) -> dict[str, object]:
    """Returns a file's contents, its path if it has one, and the name by which messages call it."""
    if isinstance(file, str) and ("{" in file or "\n" in file):
        file = file.encode()
    if isinstance(file, bytes):
        return {"name": "<string>", "path": None, "contents": file}

    path = os.fspath(file)
    with open(path, "rb") as opened:
        contents = opened.read(max_bytes)
    # A path may have bytes that are not UTF-8, but a message may not.
    name = os.fsencode(path).decode(errors="replace")
    return {"name": name, "path": path, "contents": contents}


def _as_source_text(value: Setting) -> str:
    """Writes the value of a setting as a source would."""
    if isinstance(value, Sequence) and not isinstance(value, str):
        items = ", ".join(_as_source_text(item) for item in value)
        return f"[{items}]"
    return str(value)
