// The calls of fortran.F90, made from C with C's types. The Fortran ranks check the results.
#include "check.h"

#include <complex.h>

int main(int argc, char **argv) {
  start(&argc, &argv);
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  int64_t large = ((int64_t)1 << 40) - rank;
  double doubles[2] = {0.5, -rank};
  float complex rotated = 1 - 2 * I;
  float single = 1.5, sum;
  char word[6] = "kanga";
  int blocks[ranks], gathered[ranks], mine, bits = 1 << rank;
  for (int block = 0; block < ranks; block++) blocks[block] = 10 * block + rank;

  EXPECT(sum_of_ones(comm) == ranks);
  MPI_Allreduce(MPI_IN_PLACE, &large, 1, MPI_INT64_T, MPI_MIN, comm);
  MPI_Allreduce(MPI_IN_PLACE, doubles, 2, MPI_DOUBLE, MPI_MAX, comm);
  MPI_Allreduce(MPI_IN_PLACE, &rotated, 1, MPI_C_FLOAT_COMPLEX, MPI_SUM, comm);
  MPI_Reduce(&single, &sum, 1, MPI_FLOAT, MPI_SUM, 0, comm);
  MPI_Bcast(word, 5, MPI_CHAR, 0, MPI_COMM_WORLD);
  MPI_Reduce_scatter_block(blocks, &mine, 1, MPI_INT, MPI_MAX, comm);
  MPI_Allgather(&rank, 1, MPI_INT, gathered, 1, MPI_INT, comm);
  MPI_Alltoall(blocks, 1, MPI_INT, gathered, 1, MPI_INT, comm);
  int twice = 2 * rank, ones[ranks], places[ranks];
  for (int peer = 0; peer < ranks; peer++) ones[peer] = 1, places[peer] = peer;
  MPI_Barrier(comm);
  MPI_Gather(&twice, 1, MPI_INT, gathered, 1, MPI_INT, 0, comm);
  MPI_Scatter(blocks, 1, MPI_INT, &mine, 1, MPI_INT, 0, comm);
  MPI_Allgatherv(&rank, 1, MPI_INT, gathered, ones, places, MPI_INT, comm);
  MPI_Alltoallv(blocks, ones, places, MPI_INT, gathered, ones, places, MPI_INT, comm);
  MPI_Allreduce(MPI_IN_PLACE, &bits, 1, MPI_INT, MPI_BOR, comm);
  EXPECT(served() == 14);
  MPI_Comm_free(&comm);
  return finish();
}
