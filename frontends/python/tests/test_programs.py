"""The installed command, and programs of several processes."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

import kanga_ccl
import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
RING = "topology t { node { core = switch(128, bandwidth = 1 GB/s) } } collective sum = all_reduce(algorithm = ring)"


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def torchrun(ranks):
    """The `torchrun` on the path belongs to another interpreter, which does not see the wheel."""
    options = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={ranks}"]
    return [sys.executable, "-m", "torch.distributed.run", *options]


def test_the_command_has_its_statuses(pair):
    assert run("kanga", "--version") == run(sys.executable, "-m", "kanga_ccl", "--version")
    assert run("kanga", "--version") == f"kanga {kanga_ccl.__version__}\n"
    assert "Usage: kanga" in run("kanga", "nonsense", status=2)
    assert "cannot read" in run("kanga", "check", b"not UTF-8 \xff", status=1)
    assert re.search("over shared memory.*\n.*result +ok", run("kanga", "run", "-", "--transport", "shm", input=pair))


def test_the_command_ends_quietly_at_a_closed_pipe():
    with subprocess.Popen(["kanga", "compile", "-"], stdin=PIPE, stdout=PIPE, stderr=PIPE) as command:
        command.stdin.write(RING.encode())
        command.stdin.close()
        command.stdout.read(1)
        command.stdout.close()
        assert (command.wait(60), b"error" in command.stderr.read().lower()) == (0, False)


def test_ctrl_c_kills_the_command_and_its_ranks(tmp_path, pair):
    (path := tmp_path / "pair.kanga").write_text(pair)
    bench = ["kanga", "bench", path, "--transport", "shm", "-b", "1M"]
    with subprocess.Popen(bench, stdout=PIPE, stderr=PIPE) as command:
        command.stdout.readline()
        time.sleep(0.05)
        command.send_signal(signal.SIGINT)
        # The pipes end only when the ranks have.
        assert (command.communicate(timeout=60)[1], command.returncode) == (b"", -signal.SIGINT)


def test_ctrl_c_does_not_wait_for_the_compiler():
    program = """if True:
        import kanga_ccl, os, signal, sys, threading
        def interrupt():
            while len(os.listdir("/proc/self/task")) < 3:
                pass
            os.kill(os.getpid(), signal.SIGINT)
        (thread := threading.Thread(target=interrupt)).start()
        try:
            kanga_ccl.compile(sys.argv[1], channels=1, slices=1)
        except KeyboardInterrupt:
            print("still compiling:", len({*map(int, os.listdir("/proc/self/task"))} - {os.getpid(), thread.native_id}))"""
    assert run(sys.executable, "-c", program, RING.replace("128", "4096")) == "still compiling: 1\n"


def test_the_package_needs_neither_numpy_nor_torch():
    program = """if True:
        import sys
        sys.modules["numpy"] = sys.modules["torch"] = None
        import kanga_ccl
        [communicator] = kanga_ccl.Communicator.threads(1)
        communicator.all_gather(b"ok", output := bytearray(2))
        print(output.decode())
        communicator.all_reduce([1])"""
    assert re.match("(?s)ok\n.*is a list, not an array", run(sys.executable, "-c", program, status=1))


def test_processes_share_memory():
    assert run(sys.executable, ROOT / "examples/all_reduce.py").count("[10.0, 100.0, 1000.0]") == 4


def test_mpi_joins_hosts():
    program = """if True:
        import array, kanga_ccl, os
        os.environ["KANGA_HOST"] = "aab"[int(os.environ["PMI_RANK"])]
        communicator = kanga_ccl.Communicator.mpi()
        communicator.all_reduce(data := array.array("i", [communicator.position + 1] * 300_000))
        os.write(1, f"{set(data)}".encode())"""
    assert run("mpiexec", "-n", "3", sys.executable, "-c", program) == "{6}" * 3


def test_members_meet_at_an_address():
    program = """if True:
        import array, kanga_ccl, sys
        position = int(sys.argv[1])
        with kanga_ccl.Communicator.tcp("localhost:29410", position, 3, secret="of this job") as communicator:
            communicator.all_reduce(data := array.array("i", [position + 1] * 300_000))
        print(set(data))"""
    members = [
        subprocess.Popen(
            [sys.executable, "-c", program, str(position)], stdout=PIPE, env={**os.environ, "KANGA_HOST": host}
        )
        for position, host in enumerate("aab")
    ]
    assert [member.communicate(timeout=120)[0] for member in members] == [b"{6}\n"] * 3


@pytest.mark.parametrize("hosts", ["aa", "aab"])
def test_the_torch_backend(hosts):
    path = os.pathsep.join([str(ROOT / "examples"), os.environ.get("PYTHONPATH", "")])
    printed = run(*torchrun(len(hosts)), HERE / "distributed", hosts, env={**os.environ, "PYTHONPATH": path})
    assert printed.count("all checks passed") == len(hosts), printed


def start_pair(tmp_path, before_joining, after_joining):
    program = f"""if True:
        import atexit, sys, time, torch, torch.distributed as dist, kanga_ccl.torch
        rank = int(sys.argv[1])
        {before_joining}
        dist.init_process_group("kanga", "file://{tmp_path}/store", rank=rank, world_size=2)
        {after_joining}"""
    return [subprocess.Popen([sys.executable, "-c", program, rank], stdout=PIPE, text=True) for rank in "01"]


def test_an_exit_handler_can_call_collectives(tmp_path):
    handler = "atexit.register(lambda x=torch.ones(1): (dist.all_reduce(x, async_op=True).wait(), print(x.item())))"
    for process in start_pair(tmp_path, handler, "dist.all_reduce(torch.ones(1), async_op=True)"):
        assert (process.communicate(timeout=120)[0], process.returncode) == ("2.0\n", 0)


def test_a_rank_can_exit_during_a_call_that_its_peer_never_makes(tmp_path):
    ending = "time.sleep(1000 * rank); dist.all_reduce(torch.ones(1), async_op=True); sys.exit(3)"
    leaver, sleeper = start_pair(tmp_path, "", ending)
    try:
        assert leaver.wait(120) == 3
    finally:
        for process in leaver, sleeper:
            process.kill()
            process.communicate()


def test_work_beyond_the_memory_limit_raises():
    program = """if True:
        import kanga_ccl, resource, sys
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (int(sys.argv[2]) << 20),) * 2)
        try:
            kanga_ccl.load(kanga_ccl.compile(sys.argv[1], channels=1, slices=1).to_json().encode())
            print("fits")
        except kanga_ccl.Error as error:
            print(error.kind)"""
    source = RING.replace("128", "768")
    outcomes = [run(sys.executable, "-c", program, source, str(mebibytes)) for mebibytes in (100, 200, 300, 400, 2000)]
    assert (outcomes[0], outcomes[-1], len(set(outcomes))) == ("out_of_memory\n", "fits\n", 2)


def test_the_manual(tmp_path):
    """Blocks without a title make one program, and each other one is for torchrun. Comments say what is printed."""
    programs = {}
    for title, code in re.findall(
        r'(?ms)^```python(?: title="(.*?)")?\n(.*?)^```', (ROOT / "docs/python.md").read_text()
    ):
        programs[title] = programs.get(title, "") + code
    assert len(programs) > 1
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for title, code in programs.items():
        (path := tmp_path / (title or "manual.py")).write_text(code)
        launcher = torchrun(2) if title else [sys.executable]
        done = subprocess.run([*launcher, path], cwd=tmp_path, stdout=PIPE, text=True, timeout=120, check=True)
        assert done.stdout.splitlines() == re.findall(r"(?m)^ *print\(.*\)  # (.*)", code) != []
