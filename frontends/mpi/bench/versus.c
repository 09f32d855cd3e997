// kanga against the MPI that it is preloaded into: MPI_X is kanga's, and PMPI_X the MPI's own. They take turns within
// one job, because times on a shared machine drift by more than the two differ.
//
//   mpicc -O2 versus.c -o versus -lm && mpirun -n 2 env LD_PRELOAD=libkanga_mpi.so ./versus [LARGEST_BYTES]
//
// A size is the larger of a rank's input and output. Each figure is the median of the turns, in microseconds per call
// at the slowest rank. Inputs are written afresh for every call, as a program would, and every output is checked.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum kind { ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, ALL_TO_ALL, GATHER, SCATTER, ALL_GATHER_V, ALL_TO_ALL_V, BARRIER, KINDS };
enum side { THEIRS, OURS };
enum { TURNS = 11 };

static const char *const NAMES[KINDS] = {"all_reduce", "all_gather",   "reduce_scatter", "all_to_all", "gather",
                                         "scatter",    "all_gather_v", "all_to_all_v",   "barrier"};
static int me, p;
static float *input, *output;
// These are for the collectives that take a count and a displacement for each rank.
static int *counts, *places;

#define ON(side, function) (side == OURS ? MPI_##function : PMPI_##function)

static void call(enum kind kind, enum side side, const float *from, float *to, int n) {
  MPI_Comm all = MPI_COMM_WORLD;
  switch (kind) {
    case ALL_REDUCE: ON(side, Allreduce)(from, to, n, MPI_FLOAT, MPI_SUM, all); break;
    case ALL_GATHER: ON(side, Allgather)(from, n, MPI_FLOAT, to, n, MPI_FLOAT, all); break;
    case REDUCE_SCATTER: ON(side, Reduce_scatter_block)(from, to, n, MPI_FLOAT, MPI_SUM, all); break;
    case ALL_TO_ALL: ON(side, Alltoall)(from, n, MPI_FLOAT, to, n, MPI_FLOAT, all); break;
    case GATHER: ON(side, Gather)(from, n, MPI_FLOAT, to, n, MPI_FLOAT, 0, all); break;
    case SCATTER: ON(side, Scatter)(from, n, MPI_FLOAT, to, n, MPI_FLOAT, 0, all); break;
    case ALL_GATHER_V: ON(side, Allgatherv)(from, n, MPI_FLOAT, to, counts, places, MPI_FLOAT, all); break;
    case ALL_TO_ALL_V: ON(side, Alltoallv)(from, counts, places, MPI_FLOAT, to, counts, places, MPI_FLOAT, all); break;
    default: ON(side, Barrier)(all);
  }
}

static int has_input_for_each(enum kind kind) {
  return kind == REDUCE_SCATTER || kind == ALL_TO_ALL || kind == SCATTER || kind == ALL_TO_ALL_V;
}

static int has_output_from_each(enum kind kind) {
  return kind == ALL_GATHER || kind == ALL_TO_ALL || kind == GATHER || kind == ALL_GATHER_V || kind == ALL_TO_ALL_V;
}

static float given(int rank, long at, int round) { return (at + round) % 512 + rank; }

static float expected(enum kind kind, long at, int n, int round) {
  long own = has_input_for_each(kind) ? (long)me * n : 0;
  if (kind == SCATTER) return given(0, own + at, round);
  if (has_output_from_each(kind)) return given(at / n, own + at % n, round);
  return p * given(0, own + at, round) + p * (p - 1) / 2;
}

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (now.tv_sec % 100000) * 1e6 + now.tv_nsec / 1e3;
}

static double turn(enum kind kind, enum side side, int n, int calls) {
  static int round;
  long inputs = has_input_for_each(kind) ? (long)p * n : n;
  long outputs = has_output_from_each(kind) ? (long)p * n : n;
  if (kind == BARRIER || (kind == GATHER && me > 0)) outputs = 0;
  for (int rank = 0; rank < p; rank++) counts[rank] = n, places[rank] = rank * n;
  double spent = 0;
  for (int done = 0; done < calls; done++, round++) {
    for (long at = 0; at < inputs; at++) input[at] = given(me, at, round);
    float flags[2] = {0};
    call(ALL_REDUCE, side, &flags[0], &flags[1], 1);
    spent -= microseconds();
    call(kind, side, input, output, n);
    spent += microseconds();
    for (long at = round % 13; at < outputs; at += 13) {
      if (output[at] == expected(kind, at, n, round)) continue;
      fprintf(stderr, "%s: element %ld at rank %d is wrong\n", NAMES[kind], at, me);
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
  }
  PMPI_Allreduce(MPI_IN_PLACE, &spent, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return spent / calls;
}

static int rising(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double middle(double *turns) {
  qsort(turns, TURNS, sizeof *turns, rising);
  return turns[TURNS / 2];
}

// Prints one row, and returns the speed-up.
static double compare(enum kind kind, long bytes, int n) {
  int calls = 2 + (4 << 20) / (bytes + (32 << 10));
  double times[2][TURNS], gains[TURNS];
  for (int at = -1; at < TURNS; at++) {
    int kept = at < 0 ? 0 : at;  // The first turn only warms up.
    for (int order = 0; order < 2; order++) times[(at ^ order) & 1][kept] = turn(kind, (at ^ order) & 1, n, calls);
    gains[kept] = times[THEIRS][kept] / times[OURS][kept];
  }
  double gain = middle(gains);
  if (me == 0) printf("%-15s %10ld %11.2f %11.2f %8.2f\n", NAMES[kind], bytes, middle(times[THEIRS]), middle(times[OURS]), gain);
  return gain;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &me);
  MPI_Comm_size(MPI_COMM_WORLD, &p);
  long largest = argc > 1 ? atol(argv[1]) : 16 << 20;
  if (largest < 4 * p || largest > 1L << 30 || !(input = malloc(largest)) || !(output = malloc(largest))) {
    fprintf(stderr, "the largest size must be from %d to %ld bytes, and fit in memory twice\n", 4 * p, 1L << 30);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  counts = calloc(p, sizeof *counts);
  places = calloc(p, sizeof *places);
  if (me == 0) printf("%-15s %10s %11s %11s %8s\n", "collective", "bytes", "MPI (us)", "kanga (us)", "speed-up");
  for (enum kind kind = 0; kind < BARRIER; kind++) {
    double product = 1;
    int rows = 0;
    for (long bytes = 8; bytes <= largest; bytes *= 8) {
      int n = bytes / sizeof *input / (kind == ALL_REDUCE ? 1 : p);
      if (n > 0) product *= compare(kind, bytes, n), rows++;
    }
    if (me == 0 && rows > 0) printf("%-15s %34s %8.2f\n", NAMES[kind], "geometric mean", pow(product, 1.0 / rows));
  }
  compare(BARRIER, 0, 0);
  return MPI_Finalize();
}
