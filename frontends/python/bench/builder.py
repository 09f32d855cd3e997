"""Times building and proving a ring all-reduce of 256 ranks from Python, and fails if that misses its target.

The target is a thirtieth of the 28.8 CPU seconds that MSCCLang takes for the same ring.
"""

import statistics
import sys
import time

import kanga_ccl

RANKS = 256
TARGET_SECONDS = 28.8 / 30
RUNS = 5


@kanga_ccl.algorithm("all_reduce")
def ring(group: kanga_ccl.Group) -> None:
    size = group.size
    for chunk in range(size):
        total = group.input(chunk).chunk(chunk, of=size)
        for hop in range(1, size):
            total = group.input((chunk + hop) % size).chunk(chunk, of=size).add(total)
        for hop in range(size - 1):
            total = total.copy_to((chunk + hop) % size)


def cpu_seconds() -> float:
    """Counts all threads, and includes writing the file, as MSCCLang's time does."""
    start = time.process_time()
    kanga_ccl.build(RANKS, ring).to_json()
    return time.process_time() - start


def main() -> int:
    times = [cpu_seconds() for _ in range(RUNS)]
    median = statistics.median(times)
    print(f"a ring of {RANKS} ranks takes {median:.2f} CPU seconds, from {min(times):.2f} to {max(times):.2f}")
    print(f"the target is {TARGET_SECONDS:.2f}")
    return 0 if median <= TARGET_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
