"""Checks a collective's tensors, and brings them into the one form that a communicator takes."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def check(*tensors: Tensor) -> None:
    for tensor in tensors:
        if not tensor.is_cpu:
            raise ValueError(f"the kanga backend takes only CPU tensors, and this one is on {tensor.device}")
        if tensor.layout is not torch.strided or tensor.is_quantized:
            kind = "quantized" if tensor.is_quantized else tensor.layout
            raise NotImplementedError(f"the kanga backend does not offer this collective for {kind} tensors")
        if tensor.dtype is not tensors[0].dtype:
            raise TypeError(f"a collective's tensors must have one dtype, not {tensors[0].dtype} and {tensor.dtype}")


def check_count(what: str, count: int, needed: int) -> None:
    if count != needed:
        raise ValueError(f"the number of {what} is {count}, and this collective needs {needed}")


def only(tensors: Sequence[Tensor]) -> Tensor:
    if len(tensors) != 1:
        check_count("tensors at each rank", len(tensors), 1)
    return tensors[0]


def split_counts(tensor: Tensor, splits: Sequence[int], size: int) -> list[int]:
    """Returns the elements for each rank, given the rows for each. Without `splits`, all ranks get equally many."""
    rows = tensor.shape[0] if tensor.dim() else 1
    splits = list(splits) or [rows // size] * size
    if len(splits) != size or sum(splits) != rows or min(splits) < 0:
        raise ValueError(f"{rows} rows cannot be split among {size} ranks as {splits}")
    row_length = tensor.numel() // max(rows, 1)
    return [split * row_length for split in splits]


def contiguous(tensor: Tensor) -> Tensor:
    """Returns the tensor itself, or else a copy whose memory holds just its values, in order."""
    if tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg():
        return tensor
    return tensor.detach().resolve_conj().resolve_neg().contiguous()


def call_in_place(call: Callable[[Tensor], None], tensor: Tensor) -> None:
    buffer = contiguous(tensor)
    call(buffer)
    if buffer is not tensor:
        write(tensor, buffer)


def call_apart(
    call: Callable[[Tensor, Tensor], None], input: Tensor, output: Tensor, own_block: int | None = None
) -> None:
    """The two may overlap. That costs a copy, unless the smaller is block `own_block` of the larger."""
    source = contiguous(input)
    target = contiguous(output)
    small, large = (source, target) if source.nbytes < target.nbytes else (target, source)
    offset = small.data_ptr() - large.data_ptr()
    overlaps = -small.nbytes < offset < large.nbytes
    is_in_place = own_block is not None and offset == own_block * small.nbytes
    if overlaps and not is_in_place:
        source = source.detach().clone()
    call(source, target)
    if target is not output:
        write(output, target)


def concatenate(tensors: Sequence[Tensor]) -> Tensor:
    # With `out`, autocast leaves the operator alone. It would otherwise change the dtype, or refuse it.
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors], out=empty_for(tensors))


def empty_for(tensors: Sequence[Tensor]) -> Tensor:
    """Returns room for the elements of all the tensors."""
    return torch.empty(sum(tensor.numel() for tensor in tensors), dtype=tensors[0].dtype, device="cpu")


def distribute(values: Tensor, tensors: Sequence[Tensor]) -> None:
    """Does the reverse of `concatenate`."""
    parts = values.split([tensor.numel() for tensor in tensors])
    for tensor, part in zip(tensors, parts, strict=True):
        write(tensor, part.view(tensor.shape))


def write(tensor: Tensor, values: Tensor) -> None:
    """Autograd does not see this write, as it does not see a collective's own, whatever mode the thread is in."""
    with torch.inference_mode():
        tensor.data.copy_(values)
