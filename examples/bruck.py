"""Bruck's all-gather, which takes log2(p) steps, rounded up, on any number of ranks.

Each rank lists the blocks that it has, starting with its own. In each step it appends the list of the rank that is
as far ahead as its own list is long, and so doubles what it has.

Bruck, Ho, Kipnis, Upfal and Weathersby, "Efficient Algorithms for All-to-All Communications in Multiport
Message-Passing Systems", 1997.
"""

import kanga_ccl


@kanga_ccl.algorithm("all_gather")
def bruck(group: kanga_ccl.Group) -> None:
    held = [[group.input(rank)] for rank in group.ranks]
    distance = 1
    while distance < group.size:
        wanted = min(distance, group.size - distance)
        for rank in group.ranks:
            peer = (rank + distance) % group.size
            held[rank] += [block.copy_to(rank) for block in held[peer][:wanted]]
        group.next_step()
        distance *= 2


if __name__ == "__main__":
    source = """topology lab { cluster { host = switch(24, bandwidth = 25 GB/s, latency = 2 us, message = 1 us) } }
                collective gather = all_gather(size = 96 KiB)"""
    print(kanga_ccl.explain(kanga_ccl.build(source, bruck)))
