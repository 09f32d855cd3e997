"""An all-to-all in two levels, which crosses the network in few large messages and not in many small ones.

A block first moves within its node, to the rank that has the same place there as its receiver has in its own node.
That rank then sends all that its node has for the receiver at once, so each message stays on one rail.
"""

import kanga_ccl


@kanga_ccl.algorithm("all_to_all", name="my_two_level")
def two_level(group: kanga_ccl.Group) -> None:
    nodes = group.nodes
    place_in_node = {rank: place for node in nodes for place, rank in enumerate(node)}
    gathered = []
    for node in nodes:
        for receiver in group.ranks:
            # Nodes may differ in size.
            gateway = node[place_in_node[receiver] % len(node)]
            gathered += [(group.input(sender, receiver).copy_to(gateway), receiver) for sender in node]
    group.next_step()
    for block, receiver in gathered:
        block.copy_to(receiver)


if __name__ == "__main__":
    source = """topology lab { use dgx_h100(nodes = 8) }
                collective shuffle = all_to_all(size = 1 MiB)"""
    print(kanga_ccl.explain(kanga_ccl.build(source, two_level)))
