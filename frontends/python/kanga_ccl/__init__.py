"""Compiles, proves and explains collective communication, and runs it on NumPy arrays and CPU tensors.

`import kanga_ccl.torch` adds the backend "kanga" to `torch.distributed`.
"""

from pathlib import Path as _Path

from ._building import Algorithm, algorithm, build
from ._compiling import Explanation, compile, explain, load
from ._native import VERSION as _VERSION
from ._native import Communicator, Data, Error, Group, Schedule

__version__: str = _VERSION
NCCL_LIBRARY: str = str(_Path(__file__).with_name("libkanga_nccl.so"))
"""The path of the library to put in front of NCCL. Only a wheel for Linux has that file."""

__all__ = [
    "NCCL_LIBRARY",
    "Algorithm",
    "Communicator",
    "Data",
    "Error",
    "Explanation",
    "Group",
    "Schedule",
    "algorithm",
    "build",
    "compile",
    "explain",
    "load",
]
