"""Calls go through c10d's operators, where PyTorch's other tools can see them."""

import torch
import torch.distributed as dist
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed import _functional_collectives as functional
from torch.fx.experimental.proxy_tensor import make_fx


def check_blocking_calls_agree_with_asynchronous_ones(rank, size):
    """Only the blocking ones can take the shortcut, and the ranks need not choose alike."""
    for count in 2, 5:
        blocking, other = (torch.arange(count, dtype=torch.float32) + rank for _ in range(2))
        dist.all_reduce(blocking, dist.ReduceOp.MAX)
        work = dist.all_reduce(other, dist.ReduceOp.MAX, async_op=rank == 0)
        if work is not None:
            work.wait()
        assert blocking.tolist() == other.tolist() == [size - 1 + index for index in range(count)]


def check_that_a_trace_keeps_the_collective(rank, size):
    def step(x):
        doubled = x * 2
        dist.all_reduce(doubled)
        return doubled + 1

    traced = make_fx(step)(torch.ones(1))
    assert traced(torch.tensor([5.0])) == 10 * size + 1


def check_that_tensors_without_data_send_nothing(rank, size):
    if rank == 0:
        with FakeTensorMode():
            dist.all_reduce(torch.ones(3))
        dist.all_reduce(torch.ones(3, device="meta"))
    dist.all_reduce(tensor := torch.ones(1))
    assert tensor == size


def check_a_subclass(rank, size):
    pending = functional.all_reduce(torch.ones(1), "sum", dist.group.WORLD)
    dist.all_reduce(pending)
    assert pending.item() == size**2


def check_that_the_profiler_sees_calls(rank, size):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        dist.all_reduce(torch.ones(1))
    assert "c10d::allreduce_" in [event.key for event in profile.key_averages()]


def check_that_each_device_has_its_backend(rank, size):
    group = dist.new_group(backend="cpu:kanga,cuda:gloo")
    assert [group._get_backend(torch.device(name)).name() for name in ("cpu", "cuda")] == ["kanga", "gloo"]
    dist.all_reduce(tensor := torch.ones(1), group=group)
    assert tensor == size
    dist.destroy_process_group(group)


def check_that_gloo_is_left_as_it_was(rank, size):
    gloo = dist.new_group(backend="gloo")
    negated = torch.tensor([1j]).conj().imag
    work = dist.all_gather(parts := [torch.zeros(1) for _ in range(size)], negated, gloo, async_op=True)
    assert work.wait() and work.is_completed()
    assert parts == [-1] * size
    dist.destroy_process_group(gloo)
