"""Each collective against its definition. Every rank can work out all inputs."""

import functools
import itertools
import warnings

import pytest
import torch
import torch.distributed as dist
from torch.distributed import ReduceOp

FOLDS = {ReduceOp.SUM: torch.add, ReduceOp.PRODUCT: torch.mul, ReduceOp.MIN: torch.minimum, ReduceOp.MAX: torch.maximum}
BITWISE = {ReduceOp.BAND: torch.bitwise_and, ReduceOp.BOR: torch.bitwise_or, ReduceOp.BXOR: torch.bitwise_xor}
WHOLE = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]

warnings.filterwarnings("ignore", ".*deprecated", FutureWarning)


def values(*shape, dtype=torch.float32):
    """Small enough that every fold is exact."""
    parts = torch.randint(0, 4, (2, *shape), generator=torch.Generator().manual_seed(1))
    return (parts[0] + 1j * parts[1] if dtype.is_complex else parts[0]).to(dtype)


def strided(tensor):
    return torch.stack([tensor, tensor], -1)[..., 1]


def same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (actual, expected)
    assert torch.equal(actual, expected), (actual, expected)


def check_every_form(rank, size):
    root = size - 1
    cases = [(torch.float32, shape) for shape in [(), (0,), (3, 5), (150_001,)]]
    cases += [(dtype, (2, 3)) for dtype in (torch.bool, torch.bfloat16, torch.complex64)]
    for (dtype, shape), form in itertools.product(cases, [torch.clone, strided]):
        everyone = values(size, size, *shape, dtype=dtype)
        ours, total, column = everyone[rank], functools.reduce(torch.add, everyone), everyone[:, rank]

        def blank(like, form=form):
            return form(torch.zeros_like(like))

        dist.all_reduce(tensor := form(ours[0]))
        same(tensor, total[0])
        dist.broadcast(tensor := form(ours[0]), root)
        same(tensor, everyone[root, 0])
        dist.reduce(tensor := form(ours[0]), root)
        same(tensor, total[0] if rank == root else ours[0])

        dist.all_gather_into_tensor(tensor := blank(ours), form(ours[0]))
        same(tensor, everyone[:, 0])
        dist.all_gather(parts := [*map(blank, ours)], form(ours[0]))
        same(torch.stack(parts), everyone[:, 0])
        dist.reduce_scatter_tensor(tensor := blank(ours[0]), form(ours))
        same(tensor, total[rank])
        dist.reduce_scatter(tensor := blank(ours[0]), [*map(form, ours)])
        same(tensor, total[rank])
        dist.all_to_all_single(tensor := blank(ours), form(ours))
        same(tensor, column)
        dist.all_to_all(parts := [*map(blank, ours)], [*map(form, ours)])
        same(torch.stack(parts), column)

        dist.scatter(tensor := blank(ours[0]), [*map(form, ours)] if rank == root else None, root)
        same(tensor, everyone[root, rank])
        dist.gather(form(ours[0]), parts := [*map(blank, ours)] if rank == root else None, root)
        if rank == root:
            same(torch.stack(parts), everyone[:, 0])
        if hasattr(dist, "gather_single"):
            dist.gather_single(form(ours[0]), tensor := blank(ours) if rank == root else None, root)
            if rank == root:
                same(tensor, everyone[:, 0])


def check_every_type_and_operator(rank, size):
    for dtype in WHOLE + FLOATS:
        everyone = values(size, size, 7, dtype=dtype)
        for op, fold in (FOLDS | BITWISE if dtype in WHOLE else FOLDS).items():
            total = functools.reduce(fold, everyone)
            dist.all_reduce(tensor := everyone[rank].clone(), op)
            same(tensor, total)
            if dtype is torch.int32:
                dist.reduce(tensor := everyone[rank].clone(), 0, op)
                same(tensor, everyone[rank] if rank else total)
                dist.reduce_scatter_tensor(tensor := torch.empty(7, dtype=dtype), everyone[rank], op)
                same(tensor, total[rank])
    dist.all_reduce(tensor := torch.tensor(2.0 * rank), ReduceOp.AVG)
    assert tensor == size - 1
    dist.broadcast(tensor := torch.tensor([rank + 1.0]).to(torch.float8_e4m3fn), 1)
    assert tensor.float() == 2


def check_uneven_splits(rank, size):
    def block(sender, receiver):
        return torch.full(((sender + 2 * receiver) * 9_000, 3), 10.0 * sender + receiver)

    sent, expected = [block(rank, peer) for peer in range(size)], [block(peer, rank) for peer in range(size)]
    output = torch.empty_like(torch.cat(expected))
    dist.all_to_all_single(output, torch.cat(sent), [*map(len, expected)], [*map(len, sent)])
    same(output, torch.cat(expected))

    dist.all_gather(parts := [torch.empty(peer) for peer in range(size)], torch.full((rank,), 1.0 * rank))
    assert [part.tolist() for part in parts] == [[peer] * peer for peer in range(size)]
    dist.reduce_scatter(output := torch.empty(rank), parts)
    assert output.tolist() == [size * rank] * rank


def check_tensors_that_overlap(rank, size):
    everyone = values(size, size, 5)
    for shift in 0, 1:
        dist.all_gather_into_tensor(tensor := everyone[rank].clone(), tensor[rank - shift])
        same(tensor, torch.stack([everyone[peer, peer - shift] for peer in range(size)]))
    tensor = everyone[rank].clone()
    dist.reduce_scatter_tensor(tensor[0], tensor)
    same(tensor[0], everyone.sum(0)[rank])
    dist.all_to_all_single(tensor := everyone[rank].clone(), tensor)
    same(tensor, everyone[:, rank])


def check_unusual_tensors(rank, size):
    for is_async in False, True:
        parameter = torch.nn.Parameter(torch.ones(2, 3).T)
        with torch.inference_mode():
            inferred = torch.ones(2, 3).T
        for tensor in parameter, inferred:
            if work := dist.all_reduce(tensor, async_op=is_async):
                work.wait()
            assert (tensor == size).all()
    dist.reduce((tensor := torch.tensor([1j])).conj(), 0)
    assert tensor == (1j if rank else size * 1j)
    dist.all_reduce((tensor := torch.tensor([1j])).conj().imag)
    assert tensor == size * 1j
    dist.broadcast(tensor := torch.ones(1).expand(4) if rank == 0 else torch.zeros(4), 0)
    assert tensor.tolist() == [1] * 4
    everyone = values(size, 6, 2) * (torch.arange(size) > 0).view(-1, 1, 1)
    dist.all_reduce(tensor := everyone[rank].to_sparse(1))
    same(tensor.to_dense(), everyone.sum(0))


def check_several_tensors_at_once(rank, size):
    dist.all_reduce_coalesced(tensors := [torch.ones(2), torch.ones(3)])
    assert torch.cat(tensors).tolist() == [size] * 5
    dist.all_gather_coalesced(
        rows := [[torch.empty(1), torch.empty(2)] for _ in range(size)], [rank * t[1:] for t in tensors]
    )
    assert [torch.cat(row).tolist() for row in rows] == [[peer * size] * 3 for peer in range(size)]


def check_objects(rank, size):
    dist.all_gather_object(objects := [None] * size, {"rank": "x" * rank})
    assert objects == [{"rank": "x" * peer} for peer in range(size)]
    dist.broadcast_object_list(objects := [rank, str(rank)], 1)
    assert objects == [1, "1"]
    dist.gather_object(rank, objects := None if rank else [None] * size)
    assert objects == (None if rank else [*range(size)])
    dist.scatter_object_list(objects := [None], ["x" * peer for peer in range(size)], 1)
    assert objects == ["x" * rank]


def check_that_wrong_calls_leave_the_group_usable(rank, size):
    ones = torch.ones(size)
    with pytest.raises(NotImplementedError, match="does not offer ReduceOp.BAND for torch.float32"):
        dist.all_reduce(ones, ReduceOp.BAND)
    with pytest.raises(NotImplementedError, match="does not offer ReduceOp.PREMUL_SUM"):
        dist.all_reduce(ones, dist._make_nccl_premul_sum(2.0))
    with pytest.raises(NotImplementedError, match="Sparse"):
        dist.broadcast(ones.to_sparse(), 0)
    with pytest.raises(TypeError, match="one dtype"):
        dist.all_gather_into_tensor(ones, torch.ones(1).int())
    with pytest.raises(ValueError, match=f"elements in the output is {size}, and this collective needs {2 * size}"):
        dist.all_gather_into_tensor(ones, torch.ones(2))
    with pytest.raises(ValueError, match="7 rows cannot be split"):
        dist.all_to_all_single(torch.ones(7), torch.ones(7))
    with pytest.raises(ValueError, match="the root cannot be rank 9"):
        dist.broadcast(ones, group_src=9)
    dist.all_reduce(ones)
    assert ones.tolist() == [size] * size


def check_sends(rank, size):
    assert dist.get_backend() == "kanga"
    assert dist.group.WORLD._get_backend(torch.device("cpu")).name() == "kanga"
    work = dist.isend(torch.tensor(rank), (rank + 1) % size)
    sender = dist.recv(tensor := torch.tensor(0))
    assert sender == tensor == (rank - 1) % size
    work.wait()
    # A receive from any source could otherwise take the message that comes next.
    dist.barrier()
    send = dist.P2POp(dist.isend, torch.tensor(rank), (rank - 1) % size)
    for work in dist.batch_isend_irecv([send, dist.P2POp(dist.irecv, tensor, (rank + 1) % size)]):
        work.wait()
    assert tensor == (rank + 1) % size


def check_that_autocast_changes_nothing(rank, size):
    for dtype in torch.float16, torch.bfloat16, torch.float32:
        gathered = [torch.zeros(2, dtype=dtype) for _ in range(size)]
        with torch.autocast("cpu"):
            dist.gather(torch.full((2,), rank, dtype=dtype), gathered if rank == 0 else None, dst=0)
        assert rank != 0 or [tensor.tolist() for tensor in gathered] == [[peer, peer] for peer in range(size)]
