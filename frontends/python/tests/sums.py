"""Prints the distinct elements of a few reductions that narrow partial sums would get wrong."""

import json

import kanga_ccl.torch  # noqa: F401
import torch
import torch.distributed as dist


def reduced(value, dtype, op):
    tensor = torch.full((100_000,), value, dtype=dtype)
    dist.all_reduce(tensor, op)
    return sorted(set(tensor.tolist()))


dist.init_process_group("kanga")
results = {
    "sum": reduced(256 if dist.get_rank() == 0 else 1, torch.bfloat16, dist.ReduceOp.SUM),
    "int8": reduced(100, torch.int8, dist.ReduceOp.AVG),
    "float16": reduced(1e-6, torch.float16, dist.ReduceOp.AVG),
}
if dist.get_rank() == 0:
    print("results:", json.dumps(results))
dist.destroy_process_group()
