// Passes buffers on a mock GPU to every collective, at one rank at a time and at all.
// Usage: gpu DRIVER early|late. That says whether the driver is loaded before or after kanga's groups form.
#include "check.h"

#include <sys/mman.h>

#include "gpu_memory.h"

enum { ALLREDUCE, REDUCE, REDUCE_SCATTER, BCAST, ALLGATHER, ALLTOALL, ALLTOALL_IN_PLACE, GATHER, SCATTER, ALLGATHERV, ALLTOALLV,
       ALLTOALLV_IN_PLACE, COLLECTIVES };
enum { SMALL = 3, LARGE = 50000, MOST_RANKS = 4, INTS = LARGE * MOST_RANKS };

static int host_input[INTS], host_output[INTS], expected[INTS];

static void call(int collective, int *in, int *out, int count, MPI_Comm comm) {
  for (int i = 0; i < count * ranks; i++) {
    ((int *)on_cpu(in))[i] = 7 * i + rank;
    ((int *)on_cpu(out))[i] = 3 * i - rank;
  }
  int counts[MOST_RANKS], places[MOST_RANKS];
  for (int peer = 0; peer < ranks; peer++) counts[peer] = count, places[peer] = peer * count;
  switch (collective) {
    case ALLREDUCE: MPI_Allreduce(MPI_IN_PLACE, out, count, MPI_INT, MPI_SUM, comm); break;
    case REDUCE: MPI_Reduce(in, out, count, MPI_INT, MPI_SUM, 0, comm); break;
    case REDUCE_SCATTER: MPI_Reduce_scatter_block(in, out, count, MPI_INT, MPI_SUM, comm); break;
    case BCAST: MPI_Bcast(out, count, MPI_INT, 0, comm); break;
    case ALLGATHER: MPI_Allgather(in, count, MPI_INT, out, count, MPI_INT, comm); break;
    case ALLTOALL: MPI_Alltoall(in, count, MPI_INT, out, count, MPI_INT, comm); break;
    case GATHER: MPI_Gather(in, count, MPI_INT, out, count, MPI_INT, 0, comm); break;
    case SCATTER: MPI_Scatter(in, count, MPI_INT, out, count, MPI_INT, 0, comm); break;
    case ALLGATHERV: MPI_Allgatherv(in, count, MPI_INT, out, counts, places, MPI_INT, comm); break;
    case ALLTOALLV: MPI_Alltoallv(in, counts, places, MPI_INT, out, counts, places, MPI_INT, comm); break;
    case ALLTOALLV_IN_PLACE: MPI_Alltoallv(MPI_IN_PLACE, counts, places, MPI_INT, out, counts, places, MPI_INT, comm); break;
    default: MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, out, count, MPI_INT, comm);
  }
}

// `user` is the rank whose buffers are on the GPU, and `ranks` stands for all.
static void check(int collective, int count, int user, MPI_Comm comm) {
  int *in = host_input, *out = host_output;
  if (user == rank || user == ranks) in = (int *)GPU_START, out = in + INTS;
  call(collective, host_input, expected, count, MPI_COMM_WORLD);
  call(collective, in, out, count, comm);
  EXPECT(memcmp(on_cpu(out), expected, sizeof(int) * count * ranks) == 0);
  EXPECT(sum_of_ones(comm) == ranks);
}

int main(int argc, char **argv) {
  start(&argc, &argv);
  EXPECT(argc == 3 && ranks <= MOST_RANKS);
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
  EXPECT(mmap(GPU_START, 2 * GPU_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0) == GPU_START);
  EXPECT(mprotect(GPU_START, GPU_BYTES, PROT_NONE) == 0);

  // A communicator is left to MPI once it has seen a GPU's memory, so each case gets its own.
  int cases = COLLECTIVES * 2 * (ranks + 1);
  MPI_Comm comms[cases];
  if (strcmp(argv[2], "early") == 0) EXPECT(dlopen(argv[1], RTLD_NOW));
  for (int i = 0; i < cases; i++) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    sum_of_ones(comms[i]);
  }
  EXPECT(dlopen(argv[1], RTLD_NOW));
  for (int i = 0; i < cases; i++) {
    check(i % COLLECTIVES, i / COLLECTIVES % 2 ? LARGE : SMALL, i / COLLECTIVES / 2, comms[i]);
    MPI_Comm_free(&comms[i]);
  }
  // Calls on the CPU's memory are still served.
  uint64_t before = served();
  EXPECT(sum_of_ones(MPI_COMM_WORLD) == ranks && served() == before + 1);
  return finish();
}
