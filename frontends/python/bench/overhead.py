"""Shows where the time of a small blocking all-reduce goes. With one rank, all of it is overhead.

python frontends/python/bench/overhead.py
"""

import timeit
from collections.abc import Callable

import kanga_ccl
import kanga_ccl.torch
import torch
import torch.distributed as dist
import torch.testing._internal.distributed.fake_pg

CALLS = 1000


def report(name: str, call: Callable[[], object]) -> None:
    seconds = min(timeit.repeat(call, number=CALLS, repeat=50)) / CALLS
    print(f"{seconds * 1e6:5.1f} µs  {name}")


def main() -> None:
    tensor = torch.ones(2)
    [communicator] = kanga_ccl.Communicator.threads(1)
    report("Communicator.all_reduce", lambda: communicator.all_reduce(tensor))
    for backend, name in ("fake", "PyTorch's own backend that does nothing"), ("kanga", "kanga"):
        dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
        report(f"torch.distributed.all_reduce on {name}", lambda: dist.all_reduce(tensor))
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
