// Compares the result of each collective with the MPI's own, and checks who has served the call.
#include "check.h"

#include <complex.h>

// Runs a call as the MPI's own and as the program's, each on a fresh `out`, and compares all of that buffer.
#define COMPARE(by_kanga, function, ...)                          \
  do {                                                            \
    uint64_t before = served();                                   \
    memcpy(out, initial, bytes);                                    \
    EXPECT(PMPI_##function(__VA_ARGS__) == MPI_SUCCESS);          \
    memcpy(theirs, out, bytes);                                   \
    memcpy(out, initial, bytes);                                    \
    EXPECT(MPI_##function(__VA_ARGS__) == MPI_SUCCESS);           \
    EXPECT(served() - before == by_kanga);                        \
    EXPECT(memcmp(out, theirs, compared ? compared : bytes) == 0); \
  } while (0)

enum { MOST = 1 << 20 };
static int in[MOST], out[MOST], initial[MOST], theirs[MOST];
static size_t bytes, compared;

static void fill(size_t ints) {
  bytes = (ints + 16) * sizeof(int);
  for (size_t i = 0; i < ints + 16; i++) in[i] = i * 7 + rank * 1001, initial[i] = i * 3 - rank;
}

static void shapes(MPI_Comm comm, int n) {
  int me, p;
  MPI_Comm_rank(comm, &me);
  MPI_Comm_size(comm, &p);
  fill((size_t)p * n);
  for (int in_place = 0; in_place < 2; in_place++) {
    void *from = in_place ? MPI_IN_PLACE : in;
    int root = (n + in_place) % p;
    COMPARE(1, Allreduce, from, out, n, MPI_INT, MPI_SUM, comm);
    COMPARE(1, Bcast, out, n, MPI_INT, root, comm);
    COMPARE(1, Allgather, from, n, in_place ? MPI_DATATYPE_NULL : MPI_INT, out, n, MPI_INT, comm);
    COMPARE(1, Alltoall, from, n, MPI_INT, out, n, MPI_INT, comm);
    // MPICH's own can fail in place at another root.
    if (in_place) root = 0;
    COMPARE(1, Reduce, me == root ? from : in, me == root ? out : NULL, n, MPI_INT, MPI_MAX, root, comm);
    // In place, some MPIs use the blocks after the first as scratch memory.
    compared = in_place ? n * sizeof(int) : 0;
    COMPARE(1, Reduce_scatter_block, from, out, n, MPI_INT, MPI_SUM, comm);
    compared = 0;

    // What only the root uses is nonsense at the others.
    root = (n + in_place) % p;
    int is_root = me == root, is_own_in_place = in_place && is_root;
    MPI_Datatype at_root = is_root ? MPI_INT : MPI_DATATYPE_NULL;
    COMPARE(1, Gather, is_own_in_place ? from : in, n, MPI_INT, is_root ? out : NULL, is_root ? n : -1, at_root, root, comm);
    COMPARE(1, Scatter, is_root ? in : NULL, is_root ? n : -1, at_root, is_own_in_place ? from : out, n, MPI_INT, root, comm);
  }
  COMPARE(1, Barrier, comm);
}

// Lays blocks out from the last to the first, with a gap after each.
static void lay_out(const int *counts, int *displacements, int p) {
  for (int block = p - 1, end = 0; block >= 0; block--) {
    displacements[block] = end;
    end += counts[block] + 1;
  }
}

// A block has 0, 1 or 2 times n elements of `type`, which spans `ints`.
static void varying_shapes(MPI_Comm comm, int n, MPI_Datatype type, int ints) {
  int me, p;
  MPI_Comm_rank(comm, &me);
  MPI_Comm_size(comm, &p);
  fill((size_t)p * (2 * n + 1) * ints);
  int sent[p], sent_at[p], received[p], received_at[p];
  for (int in_place = 0; in_place < 2; in_place++) {
    void *from = in_place ? MPI_IN_PLACE : in;
    // In place, a pair must send each other the same amount.
    int skew = in_place ? 1 : 2;
    for (int peer = 0; peer < p; peer++) {
      sent[peer] = (me + skew * peer + 1) % 3 * n;
      received[peer] = (peer + skew * me + 1) % 3 * n;
    }
    lay_out(sent, sent_at, p);
    lay_out(received, received_at, p);
    COMPARE(1, Alltoallv, from, sent, sent_at, type, out, received, received_at, type, comm);

    for (int peer = 0; peer < p; peer++) received[peer] = (peer + 2) % 3 * n;
    lay_out(received, received_at, p);
    COMPARE(1, Allgatherv, from, received[me], type, out, received, received_at, type, comm);
  }
}

// Against plain C, with values that tell widths and signs apart. This holds kanga's constants against mpi.h.
#define NUMBER(type, datatype)                                                        \
  for (int op = 0; op < 4; op++) {                                                    \
    type mine[2] = {rank % 4 - 1, 5}, all[2] = {0, 9}, wanted = -1;                   \
    for (int other = 1; other < ranks; other++) {                                     \
      type next = other % 4 - 1;                                                      \
      wanted = op == 0 ? wanted + next : op == 1 ? wanted * next : (next < wanted) == (op == 2) ? next : wanted; \
    }                                                                                 \
    uint64_t before = served();                                                       \
    MPI_Allreduce(mine, all, 1, datatype, (MPI_Op[]){MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX}[op], MPI_COMM_WORLD); \
    EXPECT(all[0] == wanted && all[1] == 9 && served() == before + 1);                \
  }

static void numbers(void) {
  NUMBER(float, MPI_FLOAT) NUMBER(double, MPI_DOUBLE)
  NUMBER(signed char, MPI_SIGNED_CHAR) NUMBER(unsigned char, MPI_UNSIGNED_CHAR)
  NUMBER(short, MPI_SHORT) NUMBER(unsigned short, MPI_UNSIGNED_SHORT)
  NUMBER(int, MPI_INT) NUMBER(unsigned, MPI_UNSIGNED)
  NUMBER(long, MPI_LONG) NUMBER(unsigned long, MPI_UNSIGNED_LONG)
  NUMBER(long long, MPI_LONG_LONG) NUMBER(unsigned long long, MPI_UNSIGNED_LONG_LONG)
  NUMBER(int8_t, MPI_INT8_T) NUMBER(int16_t, MPI_INT16_T) NUMBER(int32_t, MPI_INT32_T) NUMBER(int64_t, MPI_INT64_T)
  NUMBER(uint8_t, MPI_UINT8_T) NUMBER(uint16_t, MPI_UINT16_T) NUMBER(uint32_t, MPI_UINT32_T) NUMBER(uint64_t, MPI_UINT64_T)
  fill(64 * ranks);
  MPI_Datatype moved[] = {MPI_BYTE, MPI_CHAR, MPI_PACKED, MPI_C_BOOL, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_2INT};
  for (int i = 0; i < 7; i++) COMPARE(1, Allgather, in, 3, moved[i], out, 3, moved[i], MPI_COMM_WORLD);
}

// Each rank describes the same ints in its own way.
static void derived_types(void) {
  MPI_Datatype types[3] = {MPI_INT};
  MPI_Type_vector(4, 1, 2, MPI_INT, &types[1]);
  // It has no gaps, but its order is not that of memory.
  MPI_Type_create_indexed_block(4, 1, (int[]){3, 2, 1, 0}, MPI_INT, &types[2]);
  for (int i = 1; i < 3; i++) MPI_Type_commit(&types[i]);
  int n = 500, counts[3] = {4 * n, n, n}, a = rank % 3, b = (rank + 1) % 3;
  fill(7 * n * ranks);
  for (int root = 0; root < ranks; root++) COMPARE(1, Bcast, out, counts[a], types[a], root, MPI_COMM_WORLD);
  COMPARE(1, Allgather, in, counts[a], types[a], out, counts[b], types[b], MPI_COMM_WORLD);
  COMPARE(1, Allgather, MPI_IN_PLACE, 0, MPI_INT, out, counts[b], types[b], MPI_COMM_WORLD);
  COMPARE(1, Alltoall, in, counts[a], types[a], out, counts[b], types[b], MPI_COMM_WORLD);
  COMPARE(1, Alltoall, MPI_IN_PLACE, 0, MPI_INT, out, counts[b], types[b], MPI_COMM_WORLD);
  for (int root = 0; root < ranks; root++) {
    COMPARE(1, Gather, in, counts[a], types[a], out, counts[b], types[b], root, MPI_COMM_WORLD);
    COMPARE(1, Gather, rank == root ? MPI_IN_PLACE : in, counts[a], types[a], out, counts[b], types[b], root, MPI_COMM_WORLD);
    COMPARE(1, Scatter, in, counts[a], types[a], out, counts[b], types[b], root, MPI_COMM_WORLD);
  }
  varying_shapes(MPI_COMM_WORLD, 50, types[1 + rank % 2], 7);
  COMPARE(1, Bcast, out, 0, types[a], 0, MPI_COMM_WORLD);
  for (int i = 1; i < 3; i++) MPI_Type_free(&types[i]);
}

// Returns the type of one int at this address, for use with MPI_BOTTOM.
static MPI_Datatype int_at(int *place) {
  MPI_Aint address;
  MPI_Datatype type;
  MPI_Get_address(place, &address);
  MPI_Type_create_hindexed(1, (int[]){1}, &address, MPI_INT, &type);
  MPI_Type_commit(&type);
  return type;
}

static void absolute_addresses(void) {
  MPI_Datatype at_in = int_at(in), at_out = int_at(out);
  fill(3 * ranks);
  COMPARE(1, Bcast, MPI_BOTTOM, 3, at_out, 1, MPI_COMM_WORLD);
  COMPARE(1, Allgather, in, 3, MPI_INT, MPI_BOTTOM, 3, at_out, MPI_COMM_WORLD);
  COMPARE(1, Gather, in, 3, MPI_INT, MPI_BOTTOM, 3, at_out, 0, MPI_COMM_WORLD);
  COMPARE(1, Scatter, MPI_BOTTOM, 3, at_in, out, 3, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Type_free(&at_in);
  MPI_Type_free(&at_out);
}

static void add_ints(void *from, void *to, int *count, MPI_Datatype *type) {
  for (int i = 0; i < *count * (*type == MPI_INT ? 1 : 2); i++) ((int *)to)[i] += ((int *)from)[i];
}

static void left_to_mpi(MPI_Comm half) {
  MPI_Op own;
  MPI_Datatype pair;
  MPI_Comm between, lenient;
  MPI_Op_create(add_ints, 1, &own);
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  fill(64 * ranks);
  COMPARE(0, Allreduce, in, out, 8, MPI_INT, own, MPI_COMM_WORLD);
  COMPARE(0, Reduce, in, out, 8, pair, own, 0, MPI_COMM_WORLD);
  COMPARE(0, Reduce_scatter_block, in, out, 8, MPI_INT, MPI_BXOR, MPI_COMM_WORLD);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank % 2 ? ranks - 1 - (ranks - 1) % 2 : ranks - 1 - ranks % 2, 7, &between);
  COMPARE(0, Allreduce, in, out, 8, MPI_INT, MPI_SUM, between);
  COMPARE(0, Allgather, in, 8, MPI_INT, out, 8, MPI_INT, between);
  COMPARE(0, Barrier, between);
  COMPARE(0, Gather, in, 8, MPI_INT, out, 8, MPI_INT, rank % 2 ? 0 : rank + 2 >= ranks ? MPI_ROOT : MPI_PROC_NULL, between);
  MPI_Comm_free(&between);
  MPI_Type_free(&pair);
  MPI_Op_free(&own);

  MPI_Comm_dup(MPI_COMM_WORLD, &lenient);
  MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
  int class;
  MPI_Error_class(MPI_Bcast(out, 1, MPI_INT, ranks, lenient), &class);
  EXPECT(class == MPI_ERR_ROOT);
  MPI_Error_class(MPI_Allreduce(in, out, -1, MPI_INT, MPI_SUM, lenient), &class);
  EXPECT(class == MPI_ERR_COUNT);
  MPI_Comm_free(&lenient);
}

// Rank 1 reaches the collective only if rank 0, which waits in it, lets MPI take its message.
static void progress(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  int one = 1;
  if (rank == 0) MPI_Irecv(theirs, MOST, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  if (rank == 1) usleep(20000), MPI_Ssend(in, MOST, MPI_INT, 0, 0, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(one == ranks);
}

static void check_all(void) {
  MPI_Comm half;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
  for (int i = 0; i < 5; i++) {
    int n = (int[]){0, 1, 33, 8193, (MOST - 16) / ranks}[i];
    shapes(MPI_COMM_WORLD, n);
    shapes(half, n);
    varying_shapes(MPI_COMM_WORLD, n / 3 + (n == 1), MPI_INT, 1);
    varying_shapes(half, n / 3 + (n == 1), MPI_INT, 1);
  }
  shapes(MPI_COMM_SELF, 5);
  numbers();
  derived_types();
  absolute_addresses();
  left_to_mpi(half);
  progress();
#if MPI_VERSION >= 4
  COMPARE(1, Allreduce_c, in, out, 8, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  COMPARE(0, Allreduce_c, in, out, 8, MPI_INT, MPI_BOR, MPI_COMM_WORLD);
#endif
  // Handles come back, for groups of other sizes.
  int before = segments();
  for (int round = 0; round < 6; round++) {
    MPI_Comm brief;
    MPI_Comm_split(MPI_COMM_WORLD, rank <= round % ranks, 0, &brief);
    shapes(brief, 3);
    MPI_Comm_free(&brief);
  }
  EXPECT(before > 0 && segments() == before);
}

int main(int argc, char **argv) {
  start(&argc, &argv);
  EXPECT(ranks >= 2);
  check_all();
  return finish();
}
