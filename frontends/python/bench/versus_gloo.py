"""Times torch.distributed on kanga and on gloo, taking turns in one job. It fails if the all-reduce misses a target.

torchrun --standalone --nproc-per-node 2 frontends/python/bench/versus_gloo.py [--busy 8] [--all]
tools/checks/hosts/cluster 2 launch 12 python frontends/python/bench/versus_gloo.py
"""

import argparse
import math
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import kanga_ccl.torch  # noqa: F401 - it adds the backend
import torch
import torch.distributed as dist

SIZES = {"8 B": 8, "512 B": 512, "4 KiB": 4 << 10, "32 KiB": 32 << 10, "256 KiB": 256 << 10, "2 MiB": 2 << 20}
SIZES["16 MiB"] = 16 << 20
OTHER_COLLECTIVES = ["async all_reduce", "all_gather", "reduce_scatter", "all_to_all"]
ROUNDS = 7

# It prepares one call on a group, and returns that call.
Case = Callable[[dist.ProcessGroup], Callable[[], object]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--busy", type=int, default=0, help="keep so many other processes running")
    parser.add_argument("--all", action="store_true", help="time other collectives and a training step too")
    options = parser.parse_args()
    dist.init_process_group("kanga")
    # Each of these ends when this process does.
    spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
    for _ in range(options.busy if dist.get_rank() == 0 else 0):
        subprocess.Popen([sys.executable, "-c", spin])

    groups = [dist.new_group(backend=backend) for backend in ("kanga", "gloo")]
    hosts = count_hosts()
    say(f"torch {torch.__version__}, {dist.get_world_size()} ranks on {hosts} hosts, {options.busy} busy processes")
    say(f"{'':32}{'kanga µs':>10}{'gloo µs':>10}{'ratio':>8}{'gloo at best':>14}{'ratio':>8}")
    missed = []
    for collective in ["all_reduce", *(OTHER_COLLECTIVES if options.all else [])]:
        for name, size in SIZES.items():
            calls = max(3, min(10 if options.busy else 40, (8 << 20) // size))
            ratio = compare(f"{collective} {name}", collective_case(collective, size), groups, calls)
            target = target_ratio(size, hosts, is_busy=options.busy > 0)
            if collective == "all_reduce" and ratio < target:
                missed.append(f"{name} is below {target}×")
    if options.all:
        compare("DDP step, 8 MiB of weights", training_case(groups), groups, calls=5)
    say("; ".join(missed) or "all_reduce meets its targets")
    dist.destroy_process_group()
    return int(bool(missed))


def count_hosts() -> int:
    names = [""] * dist.get_world_size()
    dist.all_gather_object(names, socket.gethostname())
    return len(set(names))


def target_ratio(size: int, hosts: int, *, is_busy: bool) -> float:
    """Returns how many times as fast as gloo an all-reduce should be."""
    if dist.get_world_size() > 2:
        return 1
    if is_busy:
        return 1.5 if size >= 16 << 20 else 1
    if hosts == 1:
        return 5 if size <= 256 << 10 else 3
    return 10 if size <= 32 << 10 else 2


def collective_case(collective: str, size: int) -> Case:
    """`size` is the larger buffer's. The input is written before each call, as a real program's is."""
    ranks = dist.get_world_size()
    block = math.ceil(size / 4 / ranks)
    small, large, other = torch.empty(block), torch.empty(block * ranks), torch.empty(block * ranks)
    gather = getattr(dist, "all_gather_single", None) or dist.all_gather_into_tensor
    scatter = getattr(dist, "reduce_scatter_single", None) or dist.reduce_scatter_tensor

    def prepare(group: dist.ProcessGroup) -> Callable[[], object]:
        (small if collective == "all_gather" else large).fill_(1)
        return {
            "all_reduce": lambda: dist.all_reduce(large, group=group),
            "async all_reduce": lambda: dist.all_reduce(large, group=group, async_op=True).wait(),
            "all_gather": lambda: gather(large, small, group=group),
            "reduce_scatter": lambda: scatter(small, large, group=group),
            "all_to_all": lambda: dist.all_to_all_single(other, large, group=group),
        }[collective]

    return prepare


def training_case(groups: list[dist.ProcessGroup]) -> Case:
    def model(group: dist.ProcessGroup) -> torch.nn.Module:
        layers = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(8)))
        return torch.nn.parallel.DistributedDataParallel(layers, process_group=group)

    models, inputs = {group: model(group) for group in groups}, torch.randn(32, 512)
    return lambda group: lambda: models[group](inputs).sum().backward()


def compare(name: str, case: Case, groups: list[dist.ProcessGroup], calls: int) -> float:
    """A call takes as long as its slowest rank. The first round warms up, and the rest give a median.

    gloo's threads often wait for a core, so the time that only a tenth of its calls beat is shown too.
    """
    times = torch.empty(len(groups), ROUNDS + 1, calls, dtype=torch.float64)
    for turn in range(ROUNDS + 1):
        for index, group in enumerate(groups):
            times[index, turn] = torch.tensor([timed(case(group)) for _ in range(calls)])
    dist.all_reduce(times, dist.ReduceOp.MAX)
    kanga, gloo = (statistics.median(row[1:].flatten().tolist()) * 1e6 for row in times)
    best = times[1, 1:].quantile(0.1).item() * 1e6
    say(f"{name:32}{kanga:10.1f}{gloo:10.1f}{gloo / kanga:7.1f}×{best:14.1f}{best / kanga:7.1f}×")
    return gloo / kanga


def timed(call: Callable[[], object]) -> float:
    # Both backends start from kanga's barrier, which lets the ranks go closer together than gloo's.
    dist.barrier()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def say(line: str) -> None:
    if dist.get_rank() == 0:
        print(line, flush=True)


if __name__ == "__main__":
    sys.exit(main())
