"""The order and the accumulator, on a communicator and through PyTorch's backend."""

import json
import os
import re

import kanga_ccl
import numpy as np
import pytest
from ml_dtypes import bfloat16
from test_programs import HERE, ROOT, run, torchrun


def test_a_communicator_takes_an_order_and_an_accumulator(on_threads):
    def play(communicator):
        def total():
            # Each 1 is lost if it is added to 256 alone.
            data = np.array([256 if communicator.position == 0 else 1], bfloat16)
            communicator.all_reduce(data)
            return float(data[0])

        communicator.set_order("tree")
        pairwise = total()
        communicator.set_accumulate("f32")
        return pairwise, total(), communicator.order, communicator.accumulate

    assert on_threads(3, play) == [(256, 258, "tree", "f32")] * 3


def test_wrong_settings_are_refused(pair):
    communicator, _peer = kanga_ccl.Communicator.threads(2)
    with pytest.raises(kanga_ccl.Error, match="should be any, fixed or tree"):
        communicator.set_order("ring")
    with pytest.raises(kanga_ccl.Error, match="should be none or f32"):
        communicator.set_accumulate("f64")
    communicator.set_order("tree")
    with pytest.raises(kanga_ccl.Error, match="compile it with order = tree"):
        communicator.load(kanga_ccl.compile(pair), "sum")


def test_torch_gives_a_tensor_parallel_layer_the_same_bits_on_any_number_of_ranks():
    def digests(ranks, order):
        environment = {**os.environ, "KANGA_ORDER": order}
        printed = run(*torchrun(ranks), ROOT / "examples/tensor_parallel.py", env=environment)
        found = re.findall(rf"ranks {ranks}, batch +\d+: (\w+)", printed)
        assert len(found) == 3, printed
        return set(found)

    [alone] = digests(1, "tree")
    assert digests(2, "tree") == digests(4, "tree") == {alone}
    assert digests(4, "fixed") != {alone}


def test_torch_takes_an_accumulator_and_a_schedule_from_the_environment(tmp_path):
    source = """topology t { node { core = switch(3, bandwidth = 1 GB/s) } }
                collective gradients = all_reduce(algorithm = ring)"""
    (path := tmp_path / "ring.json").write_text(kanga_ccl.compile(source).to_json())
    variables = {"KANGA_ACCUMULATE": "f32", "KANGA_SCHEDULE": str(path), "KANGA_REPORT": "1"}
    printed = run(*torchrun(3), HERE / "sums.py", env={**os.environ, **variables})
    results = json.loads(re.search("results: (.*)", printed)[1])
    assert results == {"sum": [258], "int8": [100], "float16": [17 * 2**-24]}
    assert "of 3 served 3 calls with order = any and accumulate = f32, and took 'gradients' from" in printed


def test_torch_names_a_wrong_variable():
    printed = run(*torchrun(1), HERE / "sums.py", env={**os.environ, "KANGA_ORDER": "ring"}, status=1)
    assert 'KANGA_ORDER is "ring", and should be any, fixed or tree' in printed
