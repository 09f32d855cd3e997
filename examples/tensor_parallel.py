"""A tensor-parallel layer whose output has the same bits on 1, 2, 4 or 8 ranks, and at any batch size.

    KANGA_ORDER=tree torchrun --standalone --nproc-per-node 4 tensor_parallel.py

The layer is a transformer's MLP. Its hidden units are cut into eight shards, however many ranks there are. Each shard
gives a partial result, and the output is their pairwise sum: a rank adds its own, and the all-reduce adds the ranks'.
"""

import hashlib

import kanga_ccl.torch  # noqa: F401  # This registers the backend.
import torch
import torch.distributed as dist

SHARDS = 8
FEATURES = 64
HIDDEN_PER_SHARD = 32
BATCH_SIZES = [1, 7, 600]


def pairwise_sum(terms: list[torch.Tensor]) -> torch.Tensor:
    """Adds as `order = tree` does. The left part is the largest power of two below the number of terms."""
    if len(terms) == 1:
        return terms[0]
    left = 1 << ((len(terms) - 1).bit_length() - 1)
    return pairwise_sum(terms[:left]) + pairwise_sum(terms[left:])


def matmul(rows: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """A library's matmul may sum in another order for another batch size, so this one spells its order out."""
    return pairwise_sum([rows[:, index, None] * weights[index] for index in range(len(weights))])


def layer(batch: torch.Tensor, own_shards: list[tuple[torch.Tensor, torch.Tensor]]) -> torch.Tensor:
    output = pairwise_sum([matmul(matmul(batch, up).relu(), down) for up, down in own_shards])
    dist.all_reduce(output)
    return output


def main() -> None:
    dist.init_process_group("kanga")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    if SHARDS % ranks != 0:
        raise SystemExit(f"{ranks} ranks cannot share {SHARDS} shards evenly")

    # Every rank draws the same model, and keeps a run of neighbouring shards.
    torch.manual_seed(0)
    shards = [(torch.randn(FEATURES, HIDDEN_PER_SHARD), torch.randn(HIDDEN_PER_SHARD, FEATURES)) for _ in range(SHARDS)]
    per_rank = SHARDS // ranks
    own_shards = shards[rank * per_rank : (rank + 1) * per_rank]
    requests = torch.randn(max(BATCH_SIZES), FEATURES)

    for batch_size in BATCH_SIZES:
        # The last request is in every batch, each time in another row.
        answer = layer(requests[-batch_size:], own_shards)[-1]
        digest = hashlib.sha256(repr(answer.view(torch.int32).tolist()).encode()).hexdigest()[:16]
        if rank == 0:
            print(f"ranks {ranks}, batch {batch_size:3}: {digest}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
