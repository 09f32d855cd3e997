// Sums three numbers over a group of processes, on a schedule from a file or on one for this machine.
//
//   cargo build --release --workspace
//   cc examples/all_reduce.c -Ifrontends/c/include -Ltarget/release -Wl,-rpath,$PWD/target/release -lkanga -o all_reduce
//   ./all_reduce 0 2 & ./all_reduce 1 2                  # two processes that share memory
//   mpirun -n 8 ./all_reduce mpi dgx1.json gradients     # an MPI job, with a schedule file
#include <kanga.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(int status) {
  if (status == 0) return;
  fprintf(stderr, "error: %s\n", kanga_last_error());
  exit(1);
}

int main(int argc, char **argv) {
  int uses_mpi = argc > 1 && strcmp(argv[1], "mpi") == 0, file = uses_mpi ? 2 : 3;
  if (argc != file && argc != file + 2) {
    fprintf(stderr, "usage: %s (POSITION SIZE | mpi) [FILE COLLECTIVE]\n", argv[0]);
    return 2;
  }

  kanga_comm *comm;
  if (uses_mpi) check(kanga_connect_mpi(0, &comm));
  else check(kanga_connect_processes("example", atoi(argv[1]), atoi(argv[2]), 60, &comm));
  size_t position = kanga_position(comm);

  const char *warning = NULL;
  if (argc > file) check(kanga_load(comm, argv[file], argv[file + 1], 0, &warning));
  if (warning && position == 0) fprintf(stderr, "warning: %s\n", warning);

  float data[3] = {position + 1, 10 * (position + 1), 100 * (position + 1)};
  check(kanga_all_reduce(comm, data, data, 3, KANGA_F32, KANGA_SUM));
  printf("rank %zu of %zu: %g %g %g\n", position, kanga_size(comm), data[0], data[1], data[2]);
  kanga_disconnect(comm);
  return 0;
}
