// One member of a job that meets at an address. It checks every collective, and then may go on until the job fails.
// Usage: member POSITION SIZE TIMEOUT_SECONDS [forever|idle]. The address and the secret are $ADDRESS and $SECRET.
#include <kanga.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST = 300001 };

static kanga_comm *comm;
static size_t me, size;
static int32_t *in, *out;

static void check(int status) {
  if (status == 0) return;
  printf("position %zu failed: %s\n", me, kanga_last_error());
  exit(1);
}

static void expect(int is_true, const char *collective, size_t count) {
  if (is_true) return;
  printf("position %zu has a wrong %s of %zu elements\n", me, collective, count);
  exit(2);
}

static int32_t given(size_t position, size_t index) { return index % 1009 * 3 + position * 10007; }

static int32_t total(size_t index) { return size * given(0, index) + 10007 * size * (size - 1) / 2; }

static void check_collectives(size_t n) {
  size_t root = n % size;
  for (size_t i = 0; i < n * size; i++) in[i] = given(me, i);
  check(kanga_all_reduce(comm, in, out, n, KANGA_I32, KANGA_SUM));
  for (size_t i = 0; i < n; i++) expect(out[i] == total(i), "all_reduce", n);
  check(kanga_reduce_scatter(comm, in, out, n, KANGA_I32, KANGA_SUM));
  for (size_t i = 0; i < n; i++) expect(out[i] == total(me * n + i), "reduce_scatter", n);
  check(kanga_all_gather(comm, in, out, n, KANGA_I32));
  for (size_t i = 0; i < n * size; i++) expect(out[i] == given(i / n, i % n), "all_gather", n);
  check(kanga_all_to_all(comm, in, out, n, KANGA_I32));
  for (size_t i = 0; i < n * size; i++) expect(out[i] == given(i / n, me * n + i % n), "all_to_all", n);
  check(kanga_reduce(comm, in, out, n, KANGA_I32, KANGA_SUM, root));
  for (size_t i = 0; i < n && me == root; i++) expect(out[i] == total(i), "reduce", n);
  check(kanga_broadcast(comm, in, out, n, KANGA_I32, root));
  for (size_t i = 0; i < n; i++) expect(out[i] == given(root, i), "broadcast", n);
  check(kanga_all_reduce(comm, in, in, n, KANGA_I32, KANGA_SUM));
  for (size_t i = 0; i < n; i++) expect(in[i] == total(i), "all_reduce in place", n);
}

int main(int argc, char **argv) {
  if (argc < 4) return 3;
  setvbuf(stdout, NULL, _IOLBF, 0);
  me = atoi(argv[1]);
  size = atoi(argv[2]);
  check(kanga_connect_tcp(getenv("ADDRESS"), getenv("SECRET"), me, size, atof(argv[3]), &comm));
  in = calloc(MOST * size, sizeof *in);
  out = calloc(MOST * size, sizeof *out);
  const size_t counts[] = {1, 0, 1000, MOST, 7};
  for (int i = 0; i < 5; i++) check_collectives(counts[i]);
  printf("position %zu is right\n", me);

  // An idle member has all its data delivered, and makes its peers wait.
  if (argc > 4 && strcmp(argv[4], "idle") == 0) pause();
  while (argc > 4) {
    check(kanga_all_reduce(comm, in, out, MOST, KANGA_I32, KANGA_SUM));
    usleep(20000);
  }
  kanga_disconnect(comm);
  return 0;
}
