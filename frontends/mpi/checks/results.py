"""An mpi4py program under the preloaded library: results are right, and kanga served the calls."""

import ctypes

import numpy as np
from mpi4py import MPI

served = ctypes.CDLL(None).kanga_mpi_calls_served
served.restype = ctypes.c_uint64


def check(comm, n, dtype):
    me, p = comm.rank, comm.size
    inputs = np.arange(p * p * n).reshape(p, p, n).astype(dtype)
    mine, before = inputs[me], served()

    def output(call, like):
        buffer = np.zeros(like.shape, dtype)
        call(buffer)
        np.testing.assert_array_equal(buffer, like)

    output(lambda out: comm.Allreduce(mine, out), inputs.sum(0))
    output(lambda out: comm.Reduce(mine, out, MPI.MAX, root=p - 1), inputs.max(0) * (me == p - 1))
    output(lambda out: comm.Allgather(mine, out), inputs)
    output(lambda out: comm.Reduce_scatter_block(mine, out), inputs.sum(0)[me])
    output(lambda out: comm.Alltoall(mine, out), inputs[:, me])
    data = mine.copy()
    comm.Bcast(data, root=p - 1)
    comm.Allreduce(MPI.IN_PLACE, data)
    np.testing.assert_array_equal(data, p * inputs[-1])
    comm.Barrier()
    output(lambda out: comm.Gather(mine, out, root=p - 1), inputs * (me == p - 1))
    output(lambda out: comm.Scatter(mine, out, root=p - 1), inputs[-1, me])
    output(lambda out: comm.Allgatherv(mine, [out, [p * n] * p]), inputs)
    output(lambda out: comm.Alltoallv([mine, [n] * p], [out, [n] * p]), inputs[:, me])
    assert served() == before + 12

    comm.Allreduce(MPI.IN_PLACE, np.ones(n, np.int32), MPI.BOR)
    assert served() == before + 12


world = MPI.COMM_WORLD
for comm in [world, world.Split(world.rank % 2)]:
    for n in [1, 1000, 100_003]:
        for dtype in [np.float64, np.int32]:
            check(comm, n, dtype)
assert world.allgather({"rank": world.rank}) == [{"rank": rank} for rank in range(world.size)]
# This one is left to MPI, which may have only the form with small counts.
between = world.Split(world.rank > 0).Create_intercomm(0, world, 0 if world.rank > 0 else 1)
peers = between.remote_size
arrived = np.zeros(peers, np.int32)
between.Alltoallv([np.full(peers, world.rank, np.int32), [1] * peers], [arrived, [1] * peers])
assert arrived.tolist() == ([0] if world.rank > 0 else list(range(1, world.size)))
if world.rank == 0:
    print("ok")
