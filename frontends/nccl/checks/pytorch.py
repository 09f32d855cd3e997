"""An ordinary PyTorch job on NCCL, which checks its results and that kanga has served its calls.

Start it with torchrun and the library in LD_PRELOAD. Without a GPU, it checks only that PyTorch's calls reach NCCL
through the library.
"""

import ctypes
import os

import torch
import torch.distributed as dist


def calls_served() -> int:
    return int(ctypes.CDLL(None).kanga_nccl_calls_served())


def numbers(rank: int, count: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(rank)
    return torch.randint(-8, 8, (count,), generator=generator).to("cuda", torch.bfloat16)


def check_collectives(group: dist.ProcessGroup | None, count: int) -> None:
    rank = dist.get_rank(group)
    size = dist.get_world_size(group)
    inputs = torch.stack([numbers(member, size * count) for member in range(size)])
    own_block = slice(rank * count, (rank + 1) * count)
    everything = inputs[rank].clone()
    block = torch.empty_like(everything[:count])

    dist.all_reduce(everything, group=group)
    assert torch.equal(everything, inputs.sum(0))
    dist.reduce_scatter_tensor(block, inputs[rank], group=group)
    assert torch.equal(block, inputs.sum(0)[own_block])
    dist.all_gather_into_tensor(everything, inputs[rank, :count], group=group)
    assert torch.equal(everything, inputs[:, :count].flatten())
    dist.all_to_all_single(everything, inputs[rank], group=group)
    assert torch.equal(everything, inputs[:, own_block].flatten())
    everything = inputs[rank].clone()
    dist.broadcast(everything, group=group, group_src=size - 1)
    assert torch.equal(everything, inputs[size - 1])


def check_graph() -> None:
    data = torch.ones(1000, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dist.all_reduce(data)
    for _ in range(2):
        graph.replay()
    assert torch.equal(data, torch.full_like(data, dist.get_world_size() ** 2))
    graph.reset()


def check_training() -> None:
    torch.manual_seed(0)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256).cuda())
    torch.manual_seed(dist.get_rank())
    model(torch.randn(8, 256, device="cuda")).square().sum().backward()
    gradient = model.module.weight.grad
    first_ranks = gradient.clone()
    dist.broadcast(first_ranks, 0)
    assert torch.equal(gradient, first_ranks)


def main() -> None:
    assert calls_served() == 0
    if not torch.cuda.is_available():
        print(f"PyTorch reaches NCCL {torch.cuda.nccl.version()} through the library, and has no GPU")
        return
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    torch.cuda.set_device(device)
    if torch.cuda.device_count() < int(os.environ["LOCAL_WORLD_SIZE"]):
        # NCCL refuses two ranks on one GPU, unless it takes them to be on different hosts.
        os.environ["NCCL_HOSTID"] = os.environ["RANK"]
    dist.init_process_group("nccl", device_id=device)
    for count in (1, 1001, 1 << 20):
        check_collectives(None, count)
    check_collectives(dist.new_group(list(range(dist.get_world_size()))), 33)
    check_graph()
    check_training()
    assert calls_served() >= 20, f"only {calls_served()} calls were served"
    dist.destroy_process_group()
    print(f"right, and {calls_served()} calls served")


if __name__ == "__main__":
    main()
