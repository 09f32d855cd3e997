"""Loads the library in front of NVIDIA's own NCCL, on a machine that need have no GPU.

Usage: real_libraries.py named|preloaded LIBRARY NCCL_HEADER

`named` loads it as vLLM does, by its path and through ctypes. `preloaded` expects it in LD_PRELOAD, and loads NCCL as
Python loads PyTorch's, with its symbols kept local.
"""

import ctypes
import re
import sys
from pathlib import Path

INVALID_ARGUMENT = 4


class UniqueId(ctypes.Structure):
    _fields_ = (("internal", ctypes.c_byte * 128),)


def declared_functions(header: Path) -> set[str]:
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", header.read_text(), flags=re.DOTALL)
    return set(re.findall(r"(?:ncclResult_t|char\*|void)\s+(nccl\w+)\s*\(", text))


def outcomes(library: ctypes.CDLL) -> list[object]:
    """Makes calls that need no GPU, some of which fail, and returns all that they give."""
    library.ncclGetErrorString.restype = ctypes.c_char_p
    version = ctypes.c_int()
    comm = ctypes.c_void_p()
    none = ctypes.c_void_p()
    count = ctypes.c_size_t(1)
    return [
        library.ncclGetVersion(ctypes.byref(version)),
        version.value,
        library.ncclGetErrorString(INVALID_ARGUMENT),
        library.ncclGroupEnd(),
        library.ncclGroupStart(),
        library.ncclGroupEnd(),
        library.ncclAllReduce(none, none, count, 7, 0, none, none),
        library.ncclBcast(none, count, 7, 0, none, none),
        library.ncclAllGatherConfig(none, none, count, 7, none, none, none),
        library.ncclSend(none, count, 7, 0, none, none),
        library.ncclCommCount(none, ctypes.byref(version)),
        library.ncclCommGetAsyncError(none, ctypes.byref(version)),
        library.ncclCommInitRank(ctypes.byref(comm), 1, UniqueId(), 5),
        library.ncclCommAbort(none),
        library.ncclCommDestroy(none),
    ]


def main() -> None:
    mode, path, header = sys.argv[1:]
    if mode == "preloaded":
        ctypes.CDLL("libnccl.so.2", ctypes.RTLD_LOCAL)
    front = ctypes.CDLL(path if mode == "named" else None)
    assert front.kanga_nccl_calls_served() == 0

    declared = declared_functions(Path(header))
    assert len(declared) > 60, declared
    missing = sorted(name for name in declared if not hasattr(front, name))
    assert not missing, f"the library lacks {missing}"

    through_front = outcomes(front)
    real = ctypes.CDLL("libnccl.so.2")
    assert not hasattr(real, "kanga_nccl_calls_served")
    assert through_front == outcomes(real), (through_front, outcomes(real))
    assert INVALID_ARGUMENT in through_front
    print(f"{len(declared)} functions are there, and NCCL {through_front[1]} answers through them")


if __name__ == "__main__":
    main()
