"""The build backend of the wheel. It is maturin's, except that a wheel for Linux also gets libkanga_nccl.so.

maturin builds one library, which is the Python module. The other is built here, and put among the package's files.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import maturin
from maturin import (
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

LIBRARY = Path("frontends/python/kanga_ccl/libkanga_nccl.so")


def build_wheel(*arguments: Any, **options: Any) -> str:
    add_library()
    try:
        return str(maturin.build_wheel(*arguments, **options))
    finally:
        LIBRARY.unlink(missing_ok=True)


def build_editable(*arguments: Any, **options: Any) -> str:
    add_library()
    return str(maturin.build_editable(*arguments, **options))


def add_library() -> None:
    if sys.platform != "linux":
        return
    # With the module's package named too, the dependencies get the features that maturin's build then asks for.
    packages = ["--lib", "--package", "kanga-nccl", "--package", "kanga-python"]
    command = ["cargo", "build", "--release", *packages, "--message-format", "json-render-diagnostics"]
    messages = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    files = [name for line in messages.splitlines() for name in json.loads(line).get("filenames", [])]
    shutil.copy(next(name for name in files if Path(name).name == LIBRARY.name), LIBRARY)
