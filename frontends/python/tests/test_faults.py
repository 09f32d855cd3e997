import math
import os
import pickle
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import kanga_ccl
import numpy as np
import pytest
import torch
from kanga_ccl import Communicator, Error


def shrunk():
    tensor = torch.zeros(100)
    tensor.untyped_storage().resize_(8)
    return tensor


class Boastful(torch.Tensor):
    def numel(self):
        return 10**9


SHARED = np.zeros(6)
REFUSED = {
    "buffer is not C-contiguous": lambda it: it.all_reduce(np.zeros(8)[::2]),
    "input is not C-contiguous": lambda it: it.all_reduce(np.zeros((2, 3)).T, np.zeros(6)),
    "buffer is not contiguous": lambda it: it.all_reduce(torch.zeros(2, 3).T),
    "buffer is read-only": lambda it: it.all_reduce(b"abcd"),
    "output is read-only": lambda it: it.all_reduce(np.zeros(1), np.frombuffer(bytes(8))),
    "overlap, but not as in an in-place call": lambda it: it.all_reduce(SHARED[:4], SHARED[2:]),
    "input and output of an all_to_all_v overlap": lambda it: it.all_to_all_v(SHARED, [3, 3], SHARED, [3, 3]),
    "input holds float64, but the output holds int64": lambda it: it.all_reduce(SHARED, np.zeros(6, "i8")),
    "output has length 6, and this all_gather needs 4": lambda it: it.all_gather(np.zeros(2), SHARED),
    "length 3, which this all_to_all cannot cut into 2": lambda it: it.all_to_all(np.zeros(3, "c8")),
    "input has length 6, and this all_to_all_v needs 9": lambda it: it.all_to_all_v(
        SHARED, [3, 6], np.zeros(0), [0, 0]
    ),
    "a count cannot be -1": lambda it: it.all_to_all_v(SHARED, [7, -1], np.zeros(0), [0, 0]),
    "is on the device meta, not on the CPU": lambda it: it.all_reduce(torch.zeros(4, device="meta")),
    "only dense tensors": lambda it: it.all_reduce(torch.zeros(4).to_sparse()),
    "conjugated or negated view": lambda it: it.all_reduce(torch.zeros(4, dtype=torch.complex64).conj()),
    "buffer has no memory of its own": lambda it: it.all_reduce(shrunk()),
    "input has no memory of its own": lambda it: it.all_reduce(torch.zeros(4).as_subclass(Boastful), SHARED),
    "is a list, not an array or a tensor": lambda it: it.all_reduce([1.0]),
    "byte order": lambda it: it.all_reduce(np.zeros(4, np.dtype("f4").newbyteorder())),
    'the format "O"': lambda it: it.broadcast(np.zeros(4, object)),
    "does not give its memory": lambda it: it.broadcast(np.zeros(4, "datetime64[s]")),
    '"mean" is not an operator': lambda it: it.all_reduce(SHARED, op="mean"),
    "there is no max of complex64": lambda it: it.all_reduce(np.zeros(4, "c8"), op="max"),
    "there is no sum of float8_e5m2": lambda it: it.all_reduce(torch.zeros(4, dtype=torch.float8_e5m2)),
    "there is no position 2": lambda it: it.broadcast(SHARED, root=2),
    "a root cannot be -1": lambda it: it.reduce(SHARED, root=-1),
    "position 1 receives in two pairs": lambda it: it.permute(SHARED, pairs=[(0, 1), (1, 1)]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refused_call_names_its_cause_to_all_and_ends_the_group(message):
    first, second = Communicator.threads(2)
    for call in lambda: REFUSED[message](first), lambda: second.all_reduce(SHARED), lambda: first.all_reduce(SHARED):
        with pytest.raises(Error, match=re.escape(message)):
            call()


def test_members_that_disagree_are_both_told(on_threads):
    def play(communicator):
        with pytest.raises(Error, match=r"position 0 calls all_reduce \(f32.* position 1 calls all_reduce \(i32"):
            communicator.all_reduce(np.zeros(4, ["f4", "i4"][communicator.position]))

    on_threads(2, play)


def test_a_timeout_names_the_absent_member():
    first, _second = Communicator.threads(2)
    with pytest.raises(ValueError, match="a timeout cannot be NaN"):
        first.set_timeout(math.nan)
    first.set_timeout(0.01)
    with pytest.raises(Error, match="position 1 did not make this call within 10ms"):
        first.all_reduce(SHARED)


@pytest.fixture
def waiting():
    """A pair whose first member waits on another thread, with its buffer and its outcome."""
    (first, second), buffer = Communicator.threads(2), bytearray(b"\1")
    with ThreadPoolExecutor(1) as pool, second:
        outcome = pool.submit(first.all_reduce, buffer)
        with pytest.raises(BufferError):
            while not outcome.done():
                # This would move the memory.
                buffer.append(1)
                buffer.pop()
                time.sleep(0.001)
        yield first, second, buffer, outcome


def test_a_second_thread_is_refused_and_the_first_goes_on(waiting):
    first, second, buffer, outcome = waiting
    with pytest.raises(Error, match="this communicator is in another call"):
        first.all_reduce(SHARED)
    second.all_reduce(bytearray(b"\2" * len(buffer)))
    assert (outcome.result(), buffer[0]) == (None, 3)


def test_two_members_cannot_share_an_output(waiting):
    _, second, buffer, outcome = waiting
    for call in lambda: second.all_reduce(buffer), outcome.result:
        with pytest.raises(Error, match="a call on another thread is using the same memory"):
            call()


def test_two_members_can_share_an_input(on_threads):
    ones = np.ones(3)
    assert on_threads(2, lambda it: (it.all_reduce(ones, out := np.zeros(3)), out.sum())[1]) == [6, 6]


def test_closing_ends_another_threads_wait(waiting):
    first, _, _, outcome = waiting
    first.close()
    with pytest.raises(Error, match="position 0 was interrupted"):
        outcome.result()
    with pytest.raises(Error, match="this communicator is closed"):
        first.all_reduce(SHARED)


def ctrl_c(call):
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        call()


def test_ctrl_c_ends_a_call_and_the_peers_learn_of_it():
    first, second = Communicator.threads(2)
    first.set_timeout(math.inf)
    ctrl_c(lambda: first.all_reduce(np.zeros(1 << 20)))
    with pytest.raises(Error, match="position 0 was interrupted"):
        second.all_reduce(np.zeros(1 << 20))


def test_ctrl_c_ends_every_wait_of_a_meeting():
    def join(position, timeout=math.inf):
        return Communicator.processes(f"ctrl-c-{os.getpid()}", position, 3, timeout=timeout)

    ctrl_c(lambda: join(0))
    ctrl_c(lambda: join(1))
    with ThreadPoolExecutor(1) as pool:
        leader = pool.submit(join, 0, 60)
        ctrl_c(lambda: join(1))
        assert "position 1" in str(leader.exception())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_cannot_speak_for_its_parent():
    [communicator] = Communicator.threads(1)
    if (child := os.fork()) == 0:
        try:
            communicator.all_reduce(SHARED)
        except Error as error:
            os._exit(42 if "not to a fork of it" in str(error) else 1)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 42
    communicator.all_reduce(SHARED)


def test_an_error_has_a_kind_and_keeps_it_when_pickled():
    first, second = Communicator.threads(2)
    first.set_timeout(0.01)
    failures = {
        "timed_out": lambda: first.all_reduce(SHARED),
        "invalid_argument": lambda: Communicator.threads(1)[0].broadcast(SHARED, root=2),
        "source": lambda: kanga_ccl.compile("topology t {}"),
        "schedule": lambda: kanga_ccl.load("{}"),
    }
    for kind, fail in failures.items():
        with pytest.raises(Error) as caught:
            fail()
        assert pickle.loads(pickle.dumps(caught.value)).kind == kind
    second.close()
