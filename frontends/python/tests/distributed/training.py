"""DistributedDataParallel and FSDP, against the same code on gloo."""

import gc

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from train import train


def on_both(run, size):
    gloo = dist.new_group(backend="gloo")
    ours, theirs = run(None), run(gloo)
    dist.destroy_process_group(gloo)
    # A sum of two has only one order.
    assert ours == (theirs if size == 2 else pytest.approx(theirs, rel=1e-4))
    assert ours[-1] < ours[0]


def check_the_example(rank, size):
    on_both(train, size)


class Branching(nn.Module):
    def __init__(self, is_sparse):
        super().__init__()
        self.embedding = nn.Embedding(20, 8, sparse=is_sparse)
        self.branches = nn.ModuleList(nn.Linear(8, 1) for _ in range(3))

    def forward(self, words, branch):
        return self.branches[branch](self.embedding(words)).square().mean()


def check_unused_parameters_sparse_gradients_hooks_and_uneven_inputs(rank, size):
    def run(group, is_sparse, hook):
        torch.manual_seed(rank)
        options = {"find_unused_parameters": True, "bucket_cap_mb": 1e-5, "gradient_as_bucket_view": not is_sparse}
        model = nn.parallel.DistributedDataParallel(Branching(is_sparse), process_group=group, **options)
        if hook:
            model.register_comm_hook(group, hook)
        optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.1), []
        with model.join(enable=not is_sparse):
            for _ in range(4 + (0 if is_sparse else rank)):
                optimizer.zero_grad()
                (loss := model(torch.arange(10) + rank, rank % 2)).backward()
                optimizer.step()
                losses.append(loss.item())
        return losses

    on_both(lambda group: run(group, True, None), size)
    on_both(lambda group: run(group, False, default_hooks.allreduce_hook), size)


def check_uneven_inputs_averaged_over_the_ranks_that_remain(rank, size):
    def run(group):
        torch.manual_seed(0)
        model = nn.parallel.DistributedDataParallel(nn.Linear(1, 1), process_group=group)
        optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.1), []
        with model.join(divide_by_initial_world_size=False):
            for _ in range(2 + rank):
                optimizer.zero_grad()
                (loss := model(torch.ones(1)).square().sum()).backward()
                # C++ is now the only holder of some handles.
                gc.collect()
                optimizer.step()
                losses.append(loss.item())
        return losses

    on_both(run, size)


def check_tensor_parallelism(rank, size):
    def run(group):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(4, 2 * size), nn.ReLU(), nn.Linear(2 * size, 2))
        mesh = DeviceMesh.from_group(group or dist.group.WORLD, "cpu")
        parallelize_module(model, mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()})
        optimizer, inputs, losses = torch.optim.SGD(model.parameters(), lr=0.1), torch.randn(3, 4), []
        for _ in range(3):
            optimizer.zero_grad()
            model(inputs).square().mean().backward()
            optimizer.step()
            # The output is a subclass of Tensor that has no memory of its own.
            with torch.no_grad():
                dist.all_reduce(output := model(inputs), group=group)
            losses.append(output.square().mean().item())
        return losses

    on_both(run, size)


def check_sharded_parameters(rank, size):
    def run(group):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(5, 7), nn.ReLU(), nn.Linear(7, 1))
        fully_shard(model, mesh=DeviceMesh.from_group(group or dist.group.WORLD, "cpu"))
        optimizer, inputs, losses = torch.optim.SGD(model.parameters(), lr=0.05), torch.randn(size, 8, 5)[rank], []
        for _ in range(4):
            optimizer.zero_grad()
            (loss := model(inputs).square().mean()).backward()
            optimizer.step()
            losses.append(loss.item())
        return losses

    on_both(run, size)


def check_that_backward_fails_when_a_peer_has_left(rank, size):
    other = dist.new_group()
    model = nn.parallel.DistributedDataParallel(nn.Linear(2, 2), process_group=other)
    loss = model(torch.ones(2)).sum()
    dist.barrier()
    if rank == 0:
        other.abort()
    else:
        with pytest.raises(RuntimeError, match="position 0"):
            loss.backward()
    del model, loss
    dist.destroy_process_group(other)
