"""The Swing all-reduce, whose partners lie at distances 1, 1, 3, 5, 11 and so on, to either side in turn.

Each rank owns a chunk, which is summed up a tree toward that rank and then copied down the same tree.

De Sensi, Bonato, Saam and Hoefler, "Swing: Short-cutting Rings for Higher Bandwidth Allreduce", NSDI 2024.
"""

import kanga_ccl


@kanga_ccl.algorithm("all_reduce")
def swing(group: kanga_ccl.Group) -> None:
    even = group.size // 2 * 2
    held = [[group.input(rank).chunk(owner, of=even) for owner in range(even)] for rank in group.ring]
    reached = [{owner} for owner in range(even)]
    levels = []  # Each lists (owner, parent, child) for one level of all trees, from the roots down.
    for step in reversed(range((even - 1).bit_length())):
        offset = (1 - (-2) ** (step + 1)) // 3
        edges = [(owner, it, (it + (-1) ** it * offset) % even) for owner in range(even) for it in reached[owner]]
        levels.append([(owner, parent, child) for owner, parent, child in edges if child not in reached[owner]])
        for owner, _, child in edges:
            reached[owner].add(child)
    # An odd rank has no partner, so it deals with each owner directly.
    levels.append([(owner, owner, odd) for odd in range(even, group.size) for owner in range(even)])

    for level in reversed(levels):
        for owner, parent, child in level:
            held[parent][owner] = held[parent][owner].add(held[child][owner])
        group.next_step()
    for level in levels:
        for owner, parent, child in level:
            held[child][owner] = held[parent][owner].copy_to(held[child][owner].rank)
        group.next_step()


if __name__ == "__main__":
    source = """topology lab { node { chip = ring(32, bandwidth = 50 GB/s, message = 1 us, routed = true) } }
                collective sum = all_reduce(size = 256 KiB)"""
    print(kanga_ccl.explain(kanga_ccl.build(source, swing)))
