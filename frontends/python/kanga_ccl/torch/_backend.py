"""The backend, with the methods that c10d's operators call for CPU tensors.

PyTorch's own process group stands in front of it, as it does in front of gloo. So tracing, fake tensors, tensor
subclasses and the profiler see every call, and each device can have a backend of its own.
"""

import atexit
import os
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import Backend as _C10dBackend

from .. import _native
from . import _jobs
from ._calls import Calls
from ._complex import as_given, may_be_complex
from ._reductions import name_of
from ._rendezvous import Rendezvous
from ._report import Report
from ._tensors import only
from ._work import PointToPointWork, Work

Tensors = list[Tensor]


class Backend(_C10dBackend):
    """kanga runs the collectives. Sends and receives go to a gloo group of the same ranks.

    A blocking call that has taken the shortcut returns no handle, which PyTorch allows and its NCCL backend does too.
    """

    # Before 2.16, PyTorch crashes on reading one of these unless the backend defines it.
    supports_coalescing = False
    supports_reconfigure = False
    supports_shrinking = False
    supports_splitting = False
    supports_time_estimate = False
    supports_window = False

    def __init__(self, store: dist.Store, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)
        rendezvous = Rendezvous(store, rank, size, timeout)
        # gloo takes a list of interfaces here.
        interface = os.environ.get("GLOO_SOCKET_IFNAME", "").split(",")[0] or None
        self._communicator = _native.join(rendezvous.all_gather, rank, timeout.total_seconds(), interface)
        self._gloo: Any = dist.ProcessGroupGloo(dist.PrefixStore("gloo", rendezvous.store), rank, size, timeout)
        # If one rank left the group while another was still connecting to it, gloo would fail there.
        self._open_gloo().barrier().wait()
        # This comes after both groups have formed, so that an error at one rank leaves no other waiting for that.
        self._report = Report(self._communicator, _native.apply_environment(self._communicator))
        self._calls = Calls(self._communicator, timeout)
        self._options = _C10dBackend.Options("kanga", timeout)
        atexit.register(self._at_exit)

    # Reductions.

    def allreduce(self, tensors: Tensors, opts: Any) -> Work | None:
        if self._calls.made_at_once("all_reduce", only(tensors), None, opts, name_of(opts)):
            return None
        return self._calls.make(self._in_place(_jobs.all_reduce, only(tensors), opts), tensors, opts)

    allreduce_sparse = allreduce

    def allreduce_coalesced(self, tensors: Tensors, opts: Any) -> Work:
        jobs = [self._in_place(_jobs.all_reduce, tensor, opts) for tensor in tensors]
        return self._calls.make(_jobs.in_turn(self._communicator, jobs), tensors, opts)

    def reduce(self, tensors: Tensors, opts: Any) -> Work | None:
        if self._calls.made_at_once("reduce", only(tensors), None, opts, name_of(opts), opts.rootRank):
            return None
        return self._calls.make(_jobs.reduce(self._communicator, only(tensors), opts), tensors, opts)

    def reduce_scatter(self, outputs: Tensors, inputs: list[Tensors], opts: Any) -> Work:
        job = _jobs.reduce_scatter_list(self._communicator, only(outputs), inputs[0], opts)
        return self._calls.make(job, outputs, opts)

    def reduce_scatter_single(self, output: Tensor, input: Tensor, opts: Any) -> Work | None:
        if self._calls.made_at_once("reduce_scatter", input, output, opts, name_of(opts)):
            return None
        return self._calls.make(_jobs.reduce_scatter(self._communicator, output, input, opts), [output], opts)

    def reduce_scatter_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Any) -> Work:
        pairs = zip(outputs, inputs, strict=True)
        jobs = [_jobs.reduce_scatter(self._communicator, output, input, opts) for output, input in pairs]
        return self._calls.make(_jobs.in_turn(self._communicator, jobs), outputs, opts)

    # Collectives that only move data.

    def broadcast(self, tensors: Tensors, opts: Any) -> Work | None:
        if self._calls.made_at_once("broadcast", only(tensors), None, opts, root=opts.rootRank):
            return None
        return self._calls.make(self._in_place(_jobs.broadcast, only(tensors), opts), tensors, opts)

    def allgather(self, outputs: list[Tensors], inputs: Tensors, opts: Any) -> Work:
        return self._calls.make(self._all_gather_list(outputs[0], only(inputs)), outputs[0], opts)

    def allgather_coalesced(self, outputs: list[Tensors], inputs: Tensors, opts: Any) -> Work:
        """`outputs` has a row for each rank, and a column for each input."""
        columns = zip(*outputs, strict=True)
        pairs = zip(columns, inputs, strict=True)
        jobs = [self._all_gather_list(column, input) for column, input in pairs]
        results = [output for row in outputs for output in row]
        return self._calls.make(_jobs.in_turn(self._communicator, jobs), results, opts)

    def all_gather_single(self, output: Tensor, input: Tensor, opts: Any) -> Work | None:
        if self._calls.made_at_once("all_gather", input, output, opts):
            return None
        return self._calls.make(_jobs.all_gather(self._communicator, *as_given(output, input)), [output], opts)

    def all_gather_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Any) -> Work:
        pairs = zip(outputs, inputs, strict=True)
        jobs = [_jobs.all_gather(self._communicator, output, input) for output, input in pairs]
        return self._calls.make(_jobs.in_turn(self._communicator, jobs), outputs, opts)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any) -> Work:
        given = as_given(*outputs, *inputs)
        job = _jobs.all_to_all_list(self._communicator, given[: len(outputs)], given[len(outputs) :])
        return self._calls.make(job, outputs, opts)

    def all_to_all_single(
        self, output: Tensor, input: Tensor, output_splits: Sequence[int], input_splits: Sequence[int], opts: Any
    ) -> Work:
        given_output, given_input = as_given(output, input)
        job = _jobs.all_to_all(self._communicator, given_output, given_input, output_splits, input_splits)
        return self._calls.make(job, [output], opts)

    def gather(self, outputs: list[Tensors], inputs: Tensors, opts: Any) -> Work:
        gathered = outputs[0] if outputs else []
        return self._calls.make(_jobs.gather(self._communicator, gathered, only(inputs), opts), gathered, opts)

    def gather_single(self, output: Tensor, input: Tensor, opts: Any) -> Work:
        return self._calls.make(_jobs.gather_into(self._communicator, output, input, opts), [output], opts)

    def scatter(self, outputs: Tensors, inputs: list[Tensors], opts: Any) -> Work:
        output, *parts = as_given(only(outputs), *(inputs[0] if inputs else []))
        return self._calls.make(_jobs.scatter(self._communicator, output, parts, opts), outputs, opts)

    def barrier(self, opts: Any) -> Work:
        return self._calls.make(_jobs.barrier(self._communicator), [], opts)

    def _in_place(self, make_job: _jobs.InPlaceCollective, tensor: Tensor, opts: Any) -> _jobs.Job:
        if may_be_complex(tensor):
            return make_job(self._communicator._for_purpose("maybe_complex"), tensor, opts)
        [given] = as_given(tensor)
        return make_job(self._communicator, given, opts)

    def _all_gather_list(self, outputs: Sequence[Tensor], input: Tensor) -> _jobs.Job:
        given_input, *given_outputs = as_given(input, *outputs)
        return _jobs.all_gather_list(self._communicator, given_outputs, given_input)

    # What gloo does.

    def send(self, tensors: Tensors, receiver: int, tag: int) -> PointToPointWork:
        return PointToPointWork(self._open_gloo().send(tensors, receiver, tag))

    def recv(self, tensors: Tensors, sender: int, tag: int) -> PointToPointWork:
        return PointToPointWork(self._open_gloo().recv(tensors, sender, tag))

    def recv_anysource(self, tensors: Tensors, tag: int) -> PointToPointWork:
        return PointToPointWork(self._open_gloo().recv_anysource(tensors, tag))

    def monitored_barrier(self, opts: Any, wait_all_ranks: bool) -> None:
        self._open_gloo().monitored_barrier(opts.timeout, wait_all_ranks)

    # The group itself.

    def getBackendName(self) -> str:
        return "kanga"

    @property
    def options(self) -> _C10dBackend.Options:
        return self._options

    def _set_sequence_number_for_group(self) -> None:
        """The runtime numbers its calls itself."""

    def _get_sequence_number_for_group(self) -> int:
        return self._calls.count

    def set_timeout(self, timeout: timedelta) -> None:
        self._open_gloo().set_timeout(timeout)
        self._calls.timeout = timeout
        self._options._timeout = timeout

    def shutdown(self) -> None:
        self._close(finishes_calls=True)

    def abort(self) -> None:
        self._close(finishes_calls=False)

    def _at_exit(self) -> None:
        if not self._calls.is_in_forked_child():
            self._report.print_once(self._calls.count)
            self._calls.prepare_for_exit()

    def _close(self, *, finishes_calls: bool) -> None:
        atexit.unregister(self._at_exit)
        if self._calls.is_in_forked_child():
            return
        self._report.print_once(self._calls.count)
        try:
            self._calls.close(finishes_calls=finishes_calls)
        finally:
            self._gloo = None

    def _open_gloo(self) -> Any:
        if self._gloo is None:
            raise _native.error_of_kind("invalid_argument", "this process group has been destroyed")
        return self._gloo
