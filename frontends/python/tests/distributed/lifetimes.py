"""How groups begin and end."""

import gc
import os
import signal
import threading
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh


def total(group=None):
    dist.all_reduce(tensor := torch.tensor(dist.get_rank() + 1), group=group)
    return tensor.item()


def check_subgroups(rank, size):
    for ranks in [0], [0, size - 1], [size - 2, size - 1]:
        group = dist.new_group(ranks)
        if rank in ranks:
            assert total(group) == sum(ranks) + len(ranks)
            dist.broadcast(tensor := torch.tensor(rank), ranks[-1], group)
            assert tensor == ranks[-1]
    mesh = init_device_mesh("cpu", (size, 1), mesh_dim_names=("across", "alone"))
    assert (total(mesh.get_group("across")), total(mesh.get_group("alone"))) == (total(), rank + 1)


def check_that_a_group_may_be_destroyed_at_once(rank, size):
    for _ in range(20):
        dist.destroy_process_group(dist.new_group())
    assert total() == sum(range(size + 1))


def check_timeouts(rank, size):
    for absent in 0, size - 1:
        group = dist.new_group()
        group.set_timeout(timedelta(milliseconds=200))
        if rank != absent:
            # A rank sees who is missing only on its own host, and otherwise names the one that it waits for.
            with pytest.raises(RuntimeError, match=f"timed out.*position {absent if size == 2 else '.'} .* 200ms"):
                total(group)
        dist.barrier()
        dist.destroy_process_group(group)


def check_that_time_spent_stopped_is_not_counted(rank, size):
    group = dist.new_group()
    group.set_timeout(timedelta(seconds=2))
    dist.all_gather_object(processes := [None] * size, os.getpid())
    if rank == 0:
        time.sleep(0.1)
        for action, pause in (signal.SIGSTOP, 2.5), (signal.SIGCONT, 0.1):
            for process in processes[1:]:
                os.kill(process, action)
            time.sleep(pause)
    assert total(group) == total()
    dist.destroy_process_group(group)


def check_ctrl_c(rank, size):
    # A process that a shell starts in the background ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for interrupted, is_async in (0, False), (size - 1, False), (size - 1, True):
        group = dist.new_group()
        if rank == interrupted:
            with pytest.raises(KeyboardInterrupt):
                threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
                dist.barrier(group, async_op=is_async).wait()
            dist.destroy_process_group(group)
        dist.barrier()
        if rank != interrupted:
            with pytest.raises(RuntimeError, match=f"position {interrupted}"):
                dist.all_reduce(torch.ones(1 << 20, dtype=torch.uint8), group=group)
            dist.destroy_process_group(group)


def check_destroying_and_starting_again(rank, size):
    held = []
    for _ in range(3):
        group, tensor = dist.group.WORLD, torch.ones(1)
        work = dist.all_reduce(tensor, async_op=True)
        if rank == 0:
            # The others start again while rank 0 is still in the old group.
            time.sleep(0.1)
        dist.destroy_process_group()
        assert work.is_completed() and tensor == size
        with pytest.raises(RuntimeError, match="has been destroyed"):
            group.barrier()
        del group, work
        gc.collect()
        assert threading.active_count() == 1
        held.append(len(os.listdir("/proc/self/task")) + len(os.listdir("/proc/self/fd")))
        dist.init_process_group("kanga")
        assert total(dist.new_group()) == sum(range(size + 1))
    assert held[-1] <= held[0]


def check_a_member_that_never_joins(rank, size):
    dist.destroy_process_group()
    dist.init_process_group("kanga")
    if rank == 1:
        # It takes part in nothing, but keeps its count of groups in step.
        dist.new_group([0])
    else:
        with pytest.raises(RuntimeError, match="position 1 did not join" if rank == 0 else "not all members joined"):
            dist.new_group(timeout=timedelta(milliseconds=100))
    dist.barrier()
    # The failure has left keys in the store, and this group gets the same name.
    dist.destroy_process_group()
    dist.init_process_group("kanga")
    assert total(dist.new_group()) == total()
