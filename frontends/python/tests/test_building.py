"""Algorithms that users write: the examples, the faults that point at their lines, and their place among the bands."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import kanga_ccl
import numpy as np
import pytest

ROOT = Path(__file__).parents[3]
EXAMPLES = ["bruck", "swing", "two_level"]
bruck, swing, two_level = (runpy.run_path(ROOT / f"examples/{name}.py")[name] for name in EXAMPLES)

DGX1 = "topology t { use dgx1_v100 } collective c = all_reduce(size = 256 MiB)"
LINE = "topology t { node { chip = line(5, bandwidth = 10 GB/s, latency = 1 us, routed = false) } } collective c = "


@kanga_ccl.algorithm("all_reduce")
def ring(group):
    order = group.ring
    for chunk in group.ranks:
        path = order[chunk:] + order[:chunk]
        total = group.input(path[0]).chunk(chunk, of=group.size)
        for rank in path[1:]:
            total = group.input(rank).chunk(chunk, of=group.size).add(total)
        for rank in path[:-1]:
            total = total.copy_to(rank)


@kanga_ccl.algorithm("broadcast")
def chain(group):
    data = group.input(group.root)
    for hop in group.ranks:
        data = data.copy_to((group.root + hop) % group.size)


def own_first(group):
    for rank in group.ranks:
        group.sum([group.input((rank + hop) % group.size) for hop in group.ranks], at=rank)


all_read_all = kanga_ccl.algorithm("all_reduce")(own_first)


def bands(schedule):
    return json.loads(schedule.to_json())["collectives"][0]["bands"]


def first_report(source, **settings):
    return kanga_ccl.explain(source, **settings)["collectives"][0]["bands"][0]


def assert_runs(schedule):
    """`kanga run` judges real numbers by the definition of the collective, and knows nothing of the builder."""
    command = ["kanga", "run", "-", "--count", "1001"]
    done = subprocess.run(command, input=schedule.to_json(), capture_output=True, text=True, check=False)
    assert re.search("result +ok", done.stdout), done.stderr


def fault_of(algorithm, source=4, **settings):
    """Returns the error's text, which must point at the line of this file that is marked."""
    with pytest.raises(kanga_ccl.Error) as caught:
        kanga_ccl.build(source, algorithm, **settings)
    text = str(caught.value)
    file, number = re.match(r"(.*?):(\d+): ", text).groups()
    line = Path(file).read_text().splitlines()[int(number) - 1]
    assert (file, caught.value.kind) == (__file__, "schedule")
    assert line.endswith("# at fault") and text.endswith(line.strip()), text
    return text


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_run(name):
    done = subprocess.run([sys.executable, ROOT / f"examples/{name}.py"], stdout=subprocess.PIPE, text=True, check=True)
    assert re.search(f"{name} .* THIS SCHEDULE", done.stdout)


@pytest.mark.parametrize("ranks", [*range(1, 19), 30, 33, 64])
def test_the_examples_have_their_published_steps_and_bytes(ranks):
    levels = (ranks - 1).bit_length()
    report = first_report(kanga_ccl.build(ranks, bruck, slices=1), size=f"{ranks} kB")
    assert (report["steps"], report["bytes_per_rank"]) == (max(levels, 1), 1000 * (ranks - 1))
    report = first_report(kanga_ccl.build(ranks, swing, slices=1), size=f"{ranks} kB")
    if ranks % 2 == 0:
        assert (report["steps"], report["bytes_per_rank"]) == (2 * levels, 2000 * (ranks - 1))


@pytest.mark.parametrize("algorithm", [bruck, swing, two_level, ring, chain], ids=lambda it: it.name)
@pytest.mark.parametrize("settings", [{}, {"slices": 3, "channels": 2}])
def test_algorithms_run_on_uneven_groups_and_through_relays(algorithm, settings):
    uneven = "topology t { use dgx_a100(nodes = 2) } collective c = "
    groups = [[9, 0, 1, 2, 8], [3, 4, 10]]
    assert_runs(kanga_ccl.build(f"{uneven}{algorithm.kind}(size = 1 MB)", algorithm, groups=groups, **settings))
    assert_runs(kanga_ccl.build(f"{LINE}{algorithm.kind}(size = 1 MB)", algorithm, **settings))


def test_the_other_kinds_run():
    @kanga_ccl.algorithm("reduce_scatter")
    def direct(group):
        for block in group.ranks:
            group.sum((group.input(rank, block) for rank in group.ranks), at=block)

    @kanga_ccl.algorithm("reduce")
    def to_root(group):
        group.sum(map(group.input, group.ranks), at=group.root)

    @kanga_ccl.algorithm("permute")
    def send(group):
        for sender, receiver in group.pairs:
            group.input(sender).copy_to(receiver)

    assert_runs(kanga_ccl.build(5, direct, order="fixed", dtype="f16", op="avg"))
    assert_runs(kanga_ccl.build(5, to_root, root=3))
    assert_runs(kanga_ccl.build(5, send, pairs=[[0, 1], [2, 2], [4, 0]]))
    assert_runs(kanga_ccl.build(5, kanga_ccl.algorithm("all_to_all_v")(two_level.function)))


def test_chunks_of_any_cut_make_up_an_output():
    @kanga_ccl.algorithm("broadcast")
    def overlapping(group):
        group.input(0).split(2)[1].chunk(0, of=3).copy_to(1)
        group.input(0).copy_to(1).split(5)[2].copy_to(0)

    schedule = kanga_ccl.build(2, overlapping, slices=1)
    assert bands(schedule)[0]["chunks"] == 30
    assert_runs(schedule)


def test_a_ring_gets_the_channels_and_the_time_of_the_built_in_one():
    own = first_report(kanga_ccl.build(DGX1, ring))
    built_in = first_report(DGX1, algorithm="ring")
    assert built_in["channels"] > 1
    assert (own["chunks"], own["time_us"]) == (built_in["chunks"], built_in["time_us"])
    assert first_report(kanga_ccl.build(DGX1, ring, channels=1))["time_us"] > 2 * own["time_us"]


def test_a_chain_gets_the_slices_and_the_time_of_the_built_in_one():
    source = "topology t { node { gpu = switch(8, bandwidth = 50 GB/s, latency = 1 us) } } collective c = broadcast()"
    own = first_report(kanga_ccl.build(source, chain, size="1 GiB"))
    built_in = first_report(source, algorithm="ring", size="1 GiB")
    assert built_in["slices"] > 10
    assert (own["chunks"], own["time_us"]) == (built_in["slices"], built_in["time_us"])
    own, built_in = (
        [(band["max_bytes"], band["chunks"]) for band in bands(schedule)]
        for schedule in (kanga_ccl.build(source, chain), kanga_ccl.compile(source, algorithm="ring"))
    )
    assert own == built_in and len(own) > 2


def test_a_rank_sends_its_input_and_what_it_has_received_in_one_message():
    def messages(step):
        return sum(instruction["from"][0][0] != instruction["to"][0] for instruction in step)

    [band] = bands(kanga_ccl.build(6, bruck, slices=1))
    assert [messages(step) for step in band["steps"]] == [6, 6, 6]
    source = "topology t { use dgx_a100(nodes = 3) } collective c = all_to_all(size = 1 MB)"
    [band] = bands(kanga_ccl.build(source, two_level, slices=1))
    assert messages(band["steps"][1]) == 24 * 2


def test_ranges_of_sizes_lie_beside_the_built_in_bands():
    source = "topology t { use dgx_h100 } collective c = all_reduce() collective other = all_gather()"
    compiled = kanga_ccl.compile(source)
    built = kanga_ccl.build(source, swing.for_sizes(min=3000, max="5 MB"), ring.for_sizes(max="9 MB"))

    def band_at(schedule, size):
        band = next(it for it in bands(schedule) if it["max_bytes"] is None or size <= it["max_bytes"])
        return {**band, "max_bytes": None}

    names = [band_at(built, size)["algorithm"] for size in (0, 2999, 3000, 5_000_000, 5_000_001, 9_000_000)]
    assert names == ["ring", "ring", "swing", "swing", "ring", "ring"]
    for size in 9_000_001, 1 << 28, 1 << 40:
        assert band_at(built, size) == band_at(compiled, size)
    assert json.loads(built.to_json())["collectives"][1] == json.loads(compiled.to_json())["collectives"][1]


def test_an_algorithm_can_take_only_the_sizes_at_which_it_is_faster():
    source = """topology t { cluster { host = switch(24, bandwidth = 25 GB/s, latency = 2 us, message = 1 us) } }
                collective c = all_reduce(algorithm = ring, dtype = i32)"""
    mixed = kanga_ccl.build(source, all_read_all.where_faster())
    assert [band["algorithm"] for band in bands(mixed)] == ["own_first", "ring"]
    rivals = kanga_ccl.compile(source), kanga_ccl.build(source, all_read_all)
    for power in range(10, 31):
        own, *others = (first_report(it, size=f"{1 << power} B")["time_us"] for it in (mixed, *rivals))
        assert own == min(others)


def test_orders_that_differ_need_exact_arithmetic_or_a_declaration(on_threads):
    @kanga_ccl.algorithm("all_reduce")
    def rotated(group):
        for rank in group.ranks:
            group.sum([group.input((rank + hop) % 3) for hop in range(3)], at=rank)  # at fault

    assert "rank 1 sums the data in another order than rank 0" in fault_of(rotated, 3)
    assert_runs(kanga_ccl.build(3, rotated, dtype="i32"))
    assert_runs(kanga_ccl.build(3, rotated, op="max"))

    declared = kanga_ccl.build(3, kanga_ccl.algorithm("all_reduce", ranks_may_differ=True)(own_first))
    assert '"ranks_may_differ": true' in declared.to_json()

    def play(communicator):
        communicator.load(kanga_ccl.load(declared.to_json()))
        communicator.all_reduce(data := np.float32([[1e30, 1, -1e30][communicator.position]]))
        return data[0]

    assert on_threads(3, play) == [0, 0, 1]


def test_partners_that_add_each_other_agree():
    @kanga_ccl.algorithm("all_reduce")
    def doubling(group):
        sums = [group.input(rank) for rank in group.ranks]
        for distance in 1, 2, 4:
            sums = [sums[rank].add(sums[rank ^ distance]) for rank in group.ranks]

    for order in "any", "tree":
        assert_runs(kanga_ccl.build(8, doubling, order=order))


def test_a_wrong_sum_points_at_its_line():
    def summing(ranks):
        @kanga_ccl.algorithm("all_reduce")
        def mine(group):
            total = group.input(0)
            for rank in ranks:
                total = total.add(group.input(rank))  # at fault
            for rank in group.ranks:
                total.copy_to(rank)

        return mine

    assert "mine on 4 ranks: rank 0 never gets rank 2's contribution to the data" in fault_of(summing([1, 3]))
    assert "counts rank 1's contribution to the data twice" in fault_of(summing([1, 1, 3]))
    assert "twice" in fault_of(summing([1, 2, 3, 2]))
    assert "the order is fixed" in fault_of(summing([1, 2, 3]), order="fixed")
    assert "on 8 ranks" in fault_of(summing([1, 2, 3]), DGX1, slices=4, channels=2)


def test_a_missing_copy_points_at_the_last_move_or_at_the_algorithm():
    @kanga_ccl.algorithm("all_gather")
    def one_hop(group):
        for rank in group.ranks:
            group.input(rank).copy_to((rank + 1) % group.size)  # at fault

    @kanga_ccl.algorithm("all_to_all")  # at fault
    def idle(group):
        pass

    assert "rank 0 never gets rank 1's input. This line is the last to move that, to rank 2" in fault_of(one_hop)
    assert "rank 0 never gets rank 1's block 0" in fault_of(idle)


@pytest.mark.parametrize(
    ("kind", "write", "cause"),
    [
        ("all_reduce", lambda group: group.input(4), "no rank 4: the group has the ranks 0 to 3"),
        ("all_reduce", lambda group: group.input(0).copy_to(-1), "no rank -1"),
        ("all_reduce", lambda group: group.input(0, 1), "no block 1"),
        ("all_reduce", lambda group: group.input(0).chunk(2, of=2), "no chunk 2 of 2"),
        ("all_reduce", lambda group: group.input(0).split(0), "cannot be cut into 0"),
        ("all_reduce", lambda group: group.input(0).split(10**12), "over the limit"),
        ("all_reduce", lambda group: [group.input(0).chunk(0, of=n).copy_to(1) for n in (4099, 4111)], "the limit"),
        ("all_reduce", lambda group: group.input(0).add(group.input(1).split(2)[1]), "adds chunk 1 of 2 in the data"),
        ("all_reduce", lambda group: group.sum([], at=0), "at least one term"),
        ("reduce_scatter", lambda group: group.input(0), "say which block"),
        ("reduce_scatter", lambda group: group.input(0, 1).add(group.input(1, 2)), "adds block 2 to block 1"),
        ("all_gather", lambda group: group.input(0).add(group.input(0)), "only copies"),
        ("broadcast", lambda group: group.input(1), "rank 1 has no input"),
    ],
)
def test_a_wrong_argument_raises_in_the_line_that_gives_it(kind, write, cause):
    with pytest.raises(kanga_ccl.Error, match=cause) as caught:
        kanga_ccl.build(4, kanga_ccl.algorithm(kind)(write))
    assert (caught.value.kind, caught.traceback[-1].path) == ("invalid_argument", Path(__file__))


def test_data_cannot_pass_from_one_call_to_another():
    kept = []

    @kanga_ccl.algorithm("all_reduce")
    def hoarding(group):
        kept.append(group.input(0))
        group.input(1).add(kept[0])

    with pytest.raises(kanga_ccl.Error, match="another call of the algorithm"):
        kanga_ccl.build(2, hoarding, channels=2)
    with pytest.raises(kanga_ccl.Error, match="has returned"):
        kept[0].copy_to(1)


def test_what_cannot_be_built_is_refused_with_the_cause():
    for source, algorithm, settings, cause in [
        (DGX1, bruck, {}, "the source has no such collective"),
        (0, bruck, {}, "a group has 1 to"),
        (4, bruck.for_sizes(min=2, max=1), {}, "runs backwards"),
        (4, bruck.for_sizes(max="much"), {}, "is not a size"),
        (4, bruck, {"protocol": "ll"}, "cannot use the protocol ll"),
        (4, bruck, {"slices": 100, "max_sources": 500}, "over the limit of 500"),
        (4, kanga_ccl.algorithm("all_to_all_v")(two_level.function).where_faster(), {}, "must serve every size"),
        (DGX1, kanga_ccl.algorithm("sum")(own_first), {}, "not a kind of collective"),
    ]:
        with pytest.raises(kanga_ccl.Error, match=cause):
            kanga_ccl.build(source, algorithm, **settings)
    with pytest.raises(TypeError, match="decorated"):
        kanga_ccl.build(4, own_first)
    with pytest.raises(ZeroDivisionError):
        kanga_ccl.build(4, kanga_ccl.algorithm("reduce")(lambda group: 1 / group.root))


def test_a_schedule_is_explained_in_any_form(tmp_path):
    schedule = kanga_ccl.build(6, bruck, swing)
    (path := tmp_path / "a.txt").write_text(schedule.to_listing())
    assert kanga_ccl.explain(schedule) == kanga_ccl.explain(path) == kanga_ccl.explain(schedule.to_json())
    assert first_report(schedule, collective="all_reduce")["chosen"] == "swing"
    with pytest.raises(kanga_ccl.Error, match="`dtype` cannot be set"):
        kanga_ccl.explain(schedule, dtype="i32")
    (digest := tmp_path / "a.digest").write_text(schedule.to_digest())
    subprocess.run(["kanga", "diff", path, digest], check=True)


def test_the_page_on_writing_algorithms(tmp_path):
    """Its blocks of Python make one program, which must print the lines that the page quotes."""
    page = (ROOT / "docs/builder.md").read_text()
    (tmp_path / "mine.py").write_text("".join(re.findall(r"(?ms)^```python\n(.*?)^```", page)))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    done = subprocess.run([sys.executable, "mine.py"], cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True)
    printed = re.sub(r"\S*mine.py:\d+", "mine.py", done.stdout)
    quoted = re.sub(r"mine.py:\d+", "mine.py", "".join(re.findall(r"(?ms)^```text printed\n(.*?)^```", page)))
    assert quoted and {*map(str.strip, quoted.splitlines())} - {*map(str.strip, printed.splitlines()), "..."} == set()


def test_a_permute_on_a_number_of_ranks_asks_for_its_pairs():
    with pytest.raises(TypeError, match="pairs="):
        kanga_ccl.build(4, kanga_ccl.algorithm("permute")(print))
