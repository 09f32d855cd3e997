"""Hands one group's calls to the runtime's queue, with their timeouts and their handles."""

import math
import os
import threading
import weakref
from datetime import timedelta
from functools import partial
from typing import Any

from torch import Tensor

from .._native import CallQueue, Communicator
from ._jobs import Job
from ._work import FinishedWork, QueuedWork, Work

# A process that is exiting may have failed, and then its peers may never make the calls that are under way.
_SECONDS_TO_FINISH_AT_EXIT = 5.0
_NO_TIME = timedelta(0)


class Calls:
    def __init__(self, communicator: Communicator, timeout: timedelta) -> None:
        self.timeout = timeout
        self.count = 0
        self._communicator = communicator
        self._timeout_in_force = timeout
        self._queue = CallQueue()
        self._latest: weakref.ref[QueuedWork] | None = None
        self._process = os.getpid()
        self._exiting_thread: int | None = None

    def made_at_once(
        self, kind: str, input: Tensor, output: Tensor | None, opts: Any, op: str = "sum", root: int = 0
    ) -> bool:
        """Makes a blocking call on plain tensors by the runtime's shortcut. Any other call is left alone."""
        if opts.asyncOp or opts.timeout > _NO_TIME or self._timeout_in_force is not self.timeout:
            return False
        # A call counts even if it fails.
        self.count += 1
        if self._queue.try_shortcut(self._communicator, kind, input, output, op, root):
            return True
        self.count -= 1
        return False

    def make(self, job: Job, results: list[Tensor], opts: Any) -> Work:
        """Runs the job after all earlier ones. Unless the call is asynchronous, this waits for it."""
        self.count += 1
        # A call without a timeout of its own has a negative one.
        timeout = opts.timeout if opts.timeout > _NO_TIME else self.timeout
        job = partial(self._run, job, timeout)
        if self._exiting_thread is not None and self._exiting_thread == threading.get_ident():
            job()
            return FinishedWork(results)
        if self._queue.try_run(job, opts.asyncOp):
            return FinishedWork(results)

        latest = self._latest() if self._latest is not None else None
        if latest is not None:
            latest.mark_overtaken()
        work = QueuedWork(results, self._queue.submit(job), self._queue, self._communicator)
        self._latest = weakref.ref(work)
        if not opts.asyncOp:
            work.wait()
        return work

    def is_in_forked_child(self) -> bool:
        return os.getpid() != self._process

    def close(self, *, finishes_calls: bool) -> None:
        """Calls that are under way are finished, or else they fail."""
        try:
            if finishes_calls:
                self._queue.close(math.inf)
        finally:
            self._communicator.close()
            self._queue.close(math.inf)

    def prepare_for_exit(self) -> None:
        """Ends the queue's workers, which must not outlive the interpreter.

        The program's own exit handlers may still call collectives. Those run at once, on the exiting thread.
        """
        try:
            if self._queue.close(_SECONDS_TO_FINISH_AT_EXIT):
                self._exiting_thread = threading.get_ident()
        finally:
            if self._exiting_thread is None:
                self.close(finishes_calls=False)

    def _run(self, job: Job, timeout: timedelta) -> None:
        self._put_in_force(timeout)
        job()
        # The shortcut relies on the group's own timeout being in force between calls.
        self._put_in_force(self.timeout)

    def _put_in_force(self, timeout: timedelta) -> None:
        if timeout is not self._timeout_in_force:
            self._communicator.set_timeout(timeout.total_seconds())
            self._timeout_in_force = timeout
