import json
import pickle
import subprocess

import kanga_ccl
import pytest
from kanga_ccl import Error


def kanga(*arguments, source):
    return subprocess.run(["kanga", *arguments, "-"], input=source, capture_output=True, text=True, check=True).stdout


def test_results_are_those_of_the_command(pair):
    flags = ["--size", "4096", "--set", "disable=[mesh, hier]", "--collective", "sum"]
    settings = {"size": 4096, "disable": ["mesh", "hier"], "collective": "sum"}
    schedule = kanga_ccl.compile(pair, **settings)
    assert schedule.to_listing() == kanga("compile", *flags, source=pair)
    assert schedule.to_json() == kanga("compile", "--emit", "json", *flags, source=pair)
    explanation = kanga_ccl.explain(pair, **settings)
    assert explanation == json.loads(kanga("explain", "--json", *flags, source=pair))
    assert f"{explanation}\n" == kanga("explain", *flags, source=pair)
    assert explanation["collectives"][0]["bands"][0]["chosen"] == "ring"
    assert str(pickle.loads(pickle.dumps(explanation))) == str(explanation)


def test_a_slow_choice_is_a_warning(pair):
    with pytest.warns(UserWarning, match="(?s)faster.*<string>:2") as caught:
        kanga_ccl.compile(pair.replace("switch(2", "switch(32"), collective="sum", size=8, mesh_max=1)
    assert caught[0].filename == __file__


def test_a_file_uses_files_beside_it(tmp_path, pair):
    (tmp_path / "machine.kanga").write_text(pair.splitlines()[0])
    path = tmp_path / "job {1}.kanga"
    path.write_text('topology job { use "machine.kanga" } collective only = broadcast()', encoding="utf-16")
    schedule = kanga_ccl.compile(path)
    assert (schedule.collectives, schedule.group_size()) == (["only"], 2)


def test_a_schedule_loads_from_every_form(tmp_path, pair):
    schedule = kanga_ccl.compile(pair)
    (path := tmp_path / "pair.json").write_text(schedule.to_json())
    for form in path, str(path), path.read_bytes(), schedule.to_json(), schedule.to_listing():
        assert kanga_ccl.load(form).to_listing() == schedule.to_listing()
    assert pickle.loads(pickle.dumps(schedule)).to_json() == schedule.to_json()
    assert repr(schedule) == "<kanga_ccl.Schedule of sum, spread>"
    with pytest.raises(Error, match="name one of the schedule's collectives: sum, spread"):
        schedule.group_size()


@pytest.mark.parametrize("read", [kanga_ccl.compile, kanga_ccl.explain])
def test_an_error_carries_the_diagnostic(read, tmp_path, pair):
    (path := tmp_path / "wrong.kanga").write_text(pair.replace("all_gather", "all_gahter"))
    with pytest.raises(Error, match=r"(?s)wrong\.kanga:3:\d+.*\^\^\^.*all_gather"):
        read(path)
    with pytest.raises(Error, match="(?s)chanels.*channels"):
        read(pair, chanels=1)
    with pytest.raises(Error, match="this is a schedule and not a source"):
        kanga_ccl.compile(kanga_ccl.compile(pair).to_json())
    with pytest.raises(Error, match="16 MiB"):
        read("/dev/zero")
    with pytest.raises(FileNotFoundError, match="missing.kanga"):
        read("missing.kanga")


def test_what_cannot_be_a_schedule_is_refused(pair):
    with pytest.raises(Error, match="it has no collective"):
        kanga_ccl.compile(pair.splitlines()[0])
    with pytest.raises(Error, match="sources"):
        kanga_ccl.compile(pair, max_sources=1)
    data = json.loads(kanga_ccl.compile(pair).to_json())
    data["collectives"][0]["bands"][0]["steps"][-1].pop()
    with pytest.raises(Error, match=r"(?s)<string>: .*r[01]\.out"):
        kanga_ccl.load(json.dumps(data))
