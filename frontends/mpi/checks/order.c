// Under KANGA_ORDER=tree, every sum of floats is the pairwise sum of the ranks, or else an error.
#include "check.h"

// These differ so much in size that another order gives other bits.
static float input(int member, int index) {
  static const float scales[] = {1e8f, 1, -1e8f, 3, 1e-3f};
  return scales[(member + index) % 5] * (1 + (member * 7 + index) % 11 / 16.0f);
}

static float pairwise(int first, int count, int index) {
  if (count == 1) return input(first, index);
  int left = 1;
  while (2 * left < count) left *= 2;
  return pairwise(first, left, index) + pairwise(first + left, count - left, index);
}

static void check_sums(MPI_Comm comm, int count) {
  float *inputs = malloc(sizeof(float) * count * ranks), *outputs = malloc(sizeof(float) * count);
  for (int i = 0; i < count * ranks; i++) inputs[i] = input(rank, i);

  // A small reduce is what the MPI would otherwise keep, as the first call on a communicator.
  MPI_Reduce(inputs, outputs, count, MPI_FLOAT, MPI_SUM, 1, comm);
  for (int i = 0; i < count && rank == 1; i++) EXPECT(outputs[i] == pairwise(0, ranks, i));
  MPI_Allreduce(inputs, outputs, count, MPI_FLOAT, MPI_SUM, comm);
  for (int i = 0; i < count; i++) EXPECT(outputs[i] == pairwise(0, ranks, i));
  MPI_Reduce_scatter_block(inputs, outputs, count, MPI_FLOAT, MPI_SUM, comm);
  for (int i = 0; i < count; i++) EXPECT(outputs[i] == pairwise(0, ranks, rank * count + i));
  free(inputs);
  free(outputs);
}

int main(int argc, char **argv) {
  start(&argc, &argv);
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  check_sums(copy, 13);
  check_sums(copy, 200001);
  EXPECT(served() == 6);

  // kanga has no long double, and the order does not matter to a maximum.
  long double one = 1, result;
  MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
  EXPECT(MPI_Allreduce(&one, &result, 1, MPI_LONG_DOUBLE, MPI_MAX, copy) == MPI_SUCCESS);
  EXPECT(MPI_Allreduce(&one, &result, 1, MPI_LONG_DOUBLE, MPI_SUM, copy) != MPI_SUCCESS);
  MPI_Comm_free(&copy);
  return finish();
}
