// Commits one fault, and checks that it ends in an error after which the job can go on and finish.
// Usage: faults count|large_count|roots|absence|settings
#include "check.h"

enum { LARGE = 1 << 20 };
static int in[LARGE], out[LARGE];

static int class_of(int status) {
  int class;
  MPI_Error_class(status, &class);
  return class;
}

static int sum(MPI_Comm comm, int count) {
  return class_of(MPI_Allreduce(in, out, count, MPI_INT, MPI_SUM, comm));
}

// Every rank takes itself for the root. Later broadcasts may fail, but may not deliver other data.
static void two_roots(MPI_Comm comm) {
  int value = 0;
  MPI_Bcast(&value, 1, MPI_INT, rank, comm);
  for (int sent = 10; sent <= 30; sent += 10) {
    value = rank == 0 ? sent : -1;
    int status = MPI_Bcast(&value, 1, MPI_INT, 0, comm);
    EXPECT(status != MPI_SUCCESS || value == sent);
  }
  EXPECT(sum(comm, 1) == MPI_ERR_OTHER);
}

int main(int argc, char **argv) {
  start(&argc, &argv);
  const char *fault = argv[1];
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  EXPECT(sum(comm, 1) == (strcmp(fault, "settings") == 0 ? MPI_ERR_OTHER : MPI_SUCCESS));

  if (strcmp(fault, "count") == 0) EXPECT(sum(comm, rank == 1 ? 2 : 1) == MPI_ERR_OTHER);
  if (strcmp(fault, "large_count") == 0) EXPECT(sum(comm, LARGE - rank % 2) == MPI_ERR_OTHER);
  if (strcmp(fault, "absence") == 0 && rank != 1) EXPECT(sum(comm, 1) == MPI_ERR_OTHER);
  if (strcmp(fault, "roots") == 0) two_roots(comm);
  PMPI_Barrier(comm);
  MPI_Comm_free(&comm);

  // What the fault has left under way must not reach the next communicator's group.
  if (strcmp(fault, "settings") != 0) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    EXPECT(sum_of_ones(comm) == ranks);
    MPI_Comm_free(&comm);
  }
  return finish();
}
