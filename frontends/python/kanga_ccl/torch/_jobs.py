"""Each of PyTorch's collectives, as a job for a communicator.

The arguments are checked at once, where an error leaves the group as it was. Only the job itself reads the tensors,
because an earlier collective may still be writing them.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.distributed import ReduceOp

from .._native import Communicator, error_of_kind
from ._reductions import operator_of
from ._tensors import (
    call_apart,
    call_in_place,
    check,
    check_count,
    concatenate,
    contiguous,
    distribute,
    empty_for,
    split_counts,
)

Job = Callable[[], None]
InPlaceCollective = Callable[[Communicator, Tensor, Any], Job]


def all_reduce(communicator: Communicator, tensor: Tensor, opts: Any) -> Job:
    if tensor.is_sparse and opts.reduceOp == ReduceOp.SUM:
        return partial(_sum_sparse, communicator._for_purpose("sparse_all_reduce"), tensor)
    check(tensor)
    call = partial(communicator.all_reduce, op=operator_of(opts, tensor.dtype))
    return partial(call_in_place, call, tensor)


def reduce(communicator: Communicator, tensor: Tensor, opts: Any) -> Job:
    check(tensor)
    call = partial(communicator.reduce, op=operator_of(opts, tensor.dtype), root=_root(communicator, opts))
    return partial(call_in_place, call, tensor)


def broadcast(communicator: Communicator, tensor: Tensor, opts: Any) -> Job:
    check(tensor)
    root = _root(communicator, opts)
    call = partial(communicator.broadcast, root=root)
    if root == communicator.position:
        # The root's tensor may be one that cannot be written, such as an expanded one.
        return lambda: call(contiguous(tensor))
    return partial(call_in_place, call, tensor)


def all_gather(communicator: Communicator, output: Tensor, input: Tensor) -> Job:
    check(output, input)
    check_count("elements in the output", output.numel(), communicator.size * input.numel())
    return partial(call_apart, communicator.all_gather, input, output, communicator.position)


def all_gather_list(communicator: Communicator, outputs: Sequence[Tensor], input: Tensor) -> Job:
    check(input, *outputs)
    check_count("tensors in the list", len(outputs), communicator.size)
    check_count("elements in this rank's place in the list", outputs[communicator.position].numel(), input.numel())
    if any(output.numel() != input.numel() for output in outputs):
        return all_to_all_list(communicator._for_purpose("uneven_all_gather"), outputs, [input] * communicator.size)

    def job() -> None:
        gathered = empty_for(outputs)
        communicator.all_gather(contiguous(input), gathered)
        distribute(gathered, outputs)

    return job


def reduce_scatter(communicator: Communicator, output: Tensor, input: Tensor, opts: Any) -> Job:
    check(output, input)
    check_count("elements in the input", input.numel(), communicator.size * output.numel())
    call = partial(communicator.reduce_scatter, op=operator_of(opts, output.dtype))
    return partial(call_apart, call, input, output, communicator.position)


def reduce_scatter_list(communicator: Communicator, output: Tensor, inputs: Sequence[Tensor], opts: Any) -> Job:
    check(output, *inputs)
    check_count("tensors in the list", len(inputs), communicator.size)
    check_count("elements in the output", output.numel(), inputs[communicator.position].numel())
    op = operator_of(opts, output.dtype)
    lengths = [input.numel() for input in inputs]

    def even() -> None:
        call_apart(partial(communicator.reduce_scatter, op=op), concatenate(inputs), output)

    def uneven() -> None:
        parts = concatenate(inputs).split(lengths)
        for root, part in enumerate(parts):
            communicator._for_purpose("uneven_reduce_scatter").reduce(part, op=op, root=root)
        distribute(parts[communicator.position], [output])

    return even if len(set(lengths)) == 1 else uneven


def all_to_all(
    communicator: Communicator, output: Tensor, input: Tensor, output_splits: Sequence[int], input_splits: Sequence[int]
) -> Job:
    check(output, input)
    # Equal splits at this rank say nothing of the others' splits, so the counts always go along.
    sent = split_counts(input, input_splits, communicator.size)
    received = split_counts(output, output_splits, communicator.size)
    return _exchange(communicator, input, sent, output, received)


def all_to_all_list(communicator: Communicator, outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> Job:
    check(*outputs, *inputs)
    check_count("tensors in the list of outputs", len(outputs), communicator.size)
    check_count("tensors in the list of inputs", len(inputs), communicator.size)
    sent = [input.numel() for input in inputs]
    received = [output.numel() for output in outputs]

    def job() -> None:
        arrived = empty_for(outputs)
        communicator.all_to_all_v(concatenate(inputs), sent, arrived, received)
        distribute(arrived, outputs)

    return job


def gather(communicator: Communicator, outputs: Sequence[Tensor], input: Tensor, opts: Any) -> Job:
    """Only the root has `outputs`."""
    root = _root(communicator, opts)
    outputs, inputs = _as_all_to_all(communicator, outputs, input, root)
    return all_to_all_list(communicator._for_purpose("gather", root), outputs, inputs)


def gather_into(communicator: Communicator, output: Tensor, input: Tensor, opts: Any) -> Job:
    check(output, input)
    root = _root(communicator, opts)
    sent = [input.numel() if rank == root else 0 for rank in range(communicator.size)]
    received = [sent[communicator.position]] * communicator.size
    check_count("elements in the output", output.numel(), sum(received))
    return _exchange(communicator._for_purpose("gather", root), input, sent, output, received)


def scatter(communicator: Communicator, output: Tensor, inputs: Sequence[Tensor], opts: Any) -> Job:
    """Only the root has `inputs`."""
    root = _root(communicator, opts)
    inputs, outputs = _as_all_to_all(communicator, inputs, output, root)
    return all_to_all_list(communicator._for_purpose("scatter", root), outputs, inputs)


def barrier(communicator: Communicator) -> Job:
    # No rank returns from a call before all have begun it, even if the call is empty.
    return partial(communicator._for_purpose("barrier").all_reduce, bytearray())


def in_turn(communicator: Communicator, jobs: Sequence[Job]) -> Job:
    def run_all() -> None:
        # The ranks first agree on the number of jobs, so that none pairs up with a peer's next call.
        communicator._for_purpose("coalesced").all_reduce(bytearray(len(jobs)))
        for job in jobs:
            job()

    return run_all


def _sum_sparse(communicator: Communicator, tensor: Tensor) -> None:
    """Sums COO tensors, which is what the gradients of a sparse embedding are. Each rank gets all entries."""
    is_half = tensor.dtype in (torch.float16, torch.bfloat16)
    if (communicator.order != "any" and tensor.is_floating_point()) or (communicator.accumulate != "none" and is_half):
        raise NotImplementedError(
            "the kanga backend cannot keep KANGA_ORDER or KANGA_ACCUMULATE for a sparse tensor: make it dense"
        )
    ours = tensor.detach().coalesce()
    size = communicator.size
    _check_same_shape(communicator, ours)
    entries = torch.full((size,), ours.values().shape[0], device="cpu")
    communicator.all_gather(entries)

    def gather_rows(rows: Tensor) -> Tensor:
        gathered = rows.new_empty(int(entries.sum()), *rows.shape[1:])
        counts = (entries * rows.shape[1:].numel()).tolist()
        communicator.all_to_all_v(concatenate([rows] * size), [rows.numel()] * size, gathered, counts)
        return gathered

    indices = gather_rows(ours.indices().T).T
    values = gather_rows(ours.values())
    with torch.no_grad():
        tensor.copy_(torch.sparse_coo_tensor(indices, values, ours.shape, check_invariants=True).coalesce())


def _check_same_shape(communicator: Communicator, sparse: Tensor) -> None:
    """The runtime sees only the entries of a sparse tensor, so it cannot compare the shapes itself."""
    shapes = torch.tensor([[sparse.sparse_dim(), *sparse.shape]] * communicator.size, device="cpu")
    communicator.all_gather(shapes)
    calls = [
        f"all_reduce of a tensor of shape {shape} with {dims} sparse dimensions" for dims, *shape in shapes.tolist()
    ]
    for position, call in enumerate(calls):
        if call != calls[0]:
            message = f"the ranks disagree: position 0 calls {calls[0]}, but position {position} calls {call}"
            raise error_of_kind("mismatch", message)


def _exchange(communicator: Communicator, input: Tensor, sent: list[int], output: Tensor, received: list[int]) -> Job:
    def call(source: Tensor, target: Tensor) -> None:
        communicator.all_to_all_v(source, sent, target, received)

    return partial(call_apart, call, input, output)


def _as_all_to_all(
    communicator: Communicator, at_root: Sequence[Tensor], at_each: Tensor, root: int
) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    """Returns both sides of a gather or a scatter as lists, with an empty tensor for each rank that they leave out."""
    nothing = torch.empty(0, dtype=at_each.dtype, device="cpu")
    if communicator.position != root:
        at_root = [nothing] * communicator.size
    return at_root, [at_each if rank == root else nothing for rank in range(communicator.size)]


def _root(communicator: Communicator, opts: Any) -> int:
    root: int = opts.rootRank
    if not 0 <= root < communicator.size:
        raise ValueError(f"the root cannot be rank {root} in a group of {communicator.size}")
    return root
