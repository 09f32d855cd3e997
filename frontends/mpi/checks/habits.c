// Programs that every MPI runs, although some rely on more than the standard promises.
// Usage: habits CASE...
#include "check.h"

static const char *program;

static int sum_on_delete(MPI_Comm comm, int key, void *value, void *state) {
  int size;
  (void)key, (void)value, (void)state;
  MPI_Comm_size(comm, &size);
  EXPECT(sum_of_ones(comm) == size);
  return MPI_SUCCESS;
}

static void attach_callback(MPI_Comm comm) {
  int key;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_on_delete, &key, NULL);
  MPI_Comm_set_attr(comm, key, NULL);
}

// A callback calls a collective on a communicator that is being freed, and MPI then reuses the
// handle. MPIs differ in the order of the callbacks, so kanga's attribute comes first, last and never.
static void callbacks(void) {
  int before = segments();
  for (int order = 0; order < 3; order++) {
    MPI_Comm freed, alone;
    MPI_Comm_dup(MPI_COMM_WORLD, &freed);
    if (order == 0) sum_of_ones(freed);
    attach_callback(freed);
    if (order == 1) sum_of_ones(freed);
    MPI_Comm_free(&freed);
    MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &alone);
    EXPECT(sum_of_ones(alone) == 1);
    MPI_Comm_free(&alone);
  }
  EXPECT(segments() == before);
  // These two run in MPI_Finalize.
  attach_callback(MPI_COMM_SELF);
  attach_callback(MPI_COMM_WORLD);
}

// A pending request keeps a freed communicator alive, so an MPI may run its callbacks later.
static void late_callbacks(void) {
  MPI_Comm freed, alone;
  MPI_Request requests[2];
  int sent = 1, received;
  MPI_Comm_dup(MPI_COMM_WORLD, &freed);
  attach_callback(freed);
  sum_of_ones(freed);
  MPI_Irecv(&received, 1, MPI_INT, (rank + 1) % ranks, 0, freed, &requests[0]);
  MPI_Isend(&sent, 1, MPI_INT, (rank + ranks - 1) % ranks, 0, freed, &requests[1]);
  MPI_Comm_free(&freed);
  MPI_Status statuses[2];
  MPI_Waitall(2, requests, statuses);
  MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &alone);
  EXPECT(sum_of_ones(alone) == 1);
  MPI_Comm_free(&alone);
}

static void only_the_first_block_changes(void) {
  int blocks[ranks];
  for (int block = 0; block < ranks; block++) blocks[block] = 10 * block + rank;
  MPI_Reduce_scatter_block(MPI_IN_PLACE, blocks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  EXPECT(blocks[0] == 10 * rank * ranks + ranks * (ranks - 1) / 2);
  for (int block = 1; block < ranks; block++) EXPECT(blocks[block] == 10 * block + rank);
}

// Makes `calls` small calls of each kind. The ranks that return early must have finished them all
// before the others begin.
static void return_early(MPI_Comm comm, int calls) {
  int note = 0, values[ranks];
  if (rank > 0) MPI_Recv(&note, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
  for (int call = 0; call < calls; call++) {
    int value = rank == 0 ? call : -1;
    MPI_Bcast(&value, 1, MPI_INT, 0, comm);
    EXPECT(value == call);
    for (int peer = 0; peer < ranks; peer++) values[peer] = call + peer;
    MPI_Scatter(values, 1, MPI_INT, &value, 1, MPI_INT, 0, comm);
    EXPECT(value == call + rank);
  }
  for (int peer = 1; rank == 0 && peer < ranks; peer++) MPI_Send(&note, 1, MPI_INT, peer, 0, comm);

  if (rank == 0) MPI_Recv(&note, 1, MPI_INT, ranks - 1, 0, comm, MPI_STATUS_IGNORE);
  for (int call = 0; call < calls; call++) {
    int sum = 0;
    MPI_Reduce(&call, &sum, 1, MPI_INT, MPI_SUM, 0, comm);
    EXPECT(sum == (rank == 0 ? call * ranks : 0));
    int own = call - rank;
    MPI_Gather(&own, 1, MPI_INT, values, 1, MPI_INT, 0, comm);
    EXPECT(rank > 0 || values[ranks - 1] == call - ranks + 1);
  }
  if (rank == ranks - 1) MPI_Send(&note, 1, MPI_INT, 0, 0, comm);
}

static void early_returns(void) {
  // The very first calls of the job are served, and so are those after kanga's log has been full.
  for (int round = 0; round < 2; round++) {
    uint64_t before = served();
    return_early(MPI_COMM_WORLD, 50);
    EXPECT(served() == before + 200);
#ifdef OPEN_MPI
    // MPICH's own root cannot get this far ahead.
    return_early(MPI_COMM_WORLD, 3000);
#endif
    sum_of_ones(MPI_COMM_WORLD);
  }
  // Connecting would wait for all ranks.
  MPI_Comm fresh;
  MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
  return_early(fresh, 1);
  sum_of_ones(fresh);
  return_early(fresh, 3);
  MPI_Comm_free(&fresh);

  int note = 0;
  if (rank == 1) MPI_Recv(&note, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, &note, 0, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) MPI_Send(&note, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
}

// Each rank enters a small call only after its neighbour has left it. That works as long as the
// data of a broadcast flows away from rank 0, and that of a reduction toward it.
static void chain(void) {
  int note = 0, value = rank == 0 ? 7 : 0, sum = 0;
  sum_of_ones(MPI_COMM_WORLD);
  if (rank > 0) MPI_Recv(&note, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
  if (rank < ranks - 1) MPI_Send(&note, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);

  if (rank < ranks - 1) MPI_Recv(&note, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Reduce(&value, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank > 0) MPI_Send(&note, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD);
  EXPECT(value == 7 && sum == (rank == 0 ? 7 * ranks : 0));
}

// MPICH has room for 2,048 communicators, and a process often for 1,024 open files.
static void many_communicators(void) {
  enum { COMMUNICATORS = 2000 };
  static MPI_Comm comms[COMMUNICATORS];
  uint64_t before = served();
  for (int i = 0; i < COMMUNICATORS; i++) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    EXPECT(sum_of_ones(comms[i]) == ranks);
  }
  EXPECT(served() == before + COMMUNICATORS);
  for (int i = 0; i < COMMUNICATORS; i++) MPI_Comm_free(&comms[i]);
}

static void work_with_relatives(MPI_Comm relatives, int is_child) {
  MPI_Comm family;
  int size;
  MPI_Intercomm_merge(relatives, is_child, &family);
  MPI_Comm_size(family, &size);
  EXPECT(sum_of_ones(family) == size);
  EXPECT(sum_of_ones(MPI_COMM_WORLD) == ranks);
  MPI_Comm_free(&family);
  MPI_Comm_disconnect(&relatives);
}

// The launcher starts the child, so it does not get this process's LD_PRELOAD.
static void spawn(void) {
  MPI_Comm child;
  char *arguments[] = {"child", NULL};
  MPI_Comm_spawn(program, arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &child, MPI_ERRCODES_IGNORE);
  uint64_t before = served();
  work_with_relatives(child, 0);
  EXPECT(served() == before + 1);
}

static void child(void) {
  MPI_Comm parents;
  EXPECT(dlsym(RTLD_DEFAULT, "kanga_mpi_calls_served") == NULL);
  MPI_Comm_get_parent(&parents);
  work_with_relatives(parents, 1);
}

// This needs tool.c to be preloaded after kanga.
static void tool(void) {
  int bits = 1;
  sum_of_ones(MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &bits, 1, MPI_INT, MPI_BOR, MPI_COMM_WORLD);
  EXPECT(served() == 1);
  // The tool has seen MPI_Init and the call that kanga left to MPI.
  EXPECT(counter("tool_calls_seen") == 2);
}

static const struct {
  const char *name;
  void (*run)(void);
} CASES[] = {
    {"callbacks", callbacks},
    {"late_callbacks", late_callbacks},
    {"first_block", only_the_first_block_changes},
    {"early_returns", early_returns},
    {"chain", chain},
    {"many_communicators", many_communicators},
    {"spawn", spawn},
    {"child", child},
    {"tool", tool},
};

int main(int argc, char **argv) {
  start(&argc, &argv);
  program = argv[0];
  int cases_run = 0;
  for (int argument = 1; argument < argc; argument++) {
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
      if (strcmp(argv[argument], CASES[i].name) == 0) CASES[i].run(), cases_run++;
    }
  }
  EXPECT(cases_run > 0 && cases_run == argc - 1);
  return finish();
}
