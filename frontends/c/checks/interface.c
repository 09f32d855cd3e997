// Every function of kanga.h, on three threads, with right arguments and with wrong ones.
#include <kanga.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) \
  if (!(condition)) fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, kanga_last_error()), exit(1)
#define FAILS(call, cause) EXPECT((call) != 0 && strstr(kanga_last_error(), cause))
#define HOLDS(buffer, ...) EXPECT(!memcmp(buffer, (int[]){__VA_ARGS__}, sizeof (int[]){__VA_ARGS__}))

#define SUMS(type, dtype, one, three)                                    \
  do {                                                                   \
    type x[2] = {one, 77};                                               \
    EXPECT(!kanga_all_reduce(comm, x, x, 1, dtype, KANGA_SUM));          \
    EXPECT(x[0] == three && x[1] == 77);                                 \
  } while (0)

// Tells a signed type from an unsigned one.
#define INTEGER(type, dtype)                                             \
  do {                                                                   \
    type least = me - 1;                                                 \
    SUMS(type, dtype, (type)-1, (type)-3);                               \
    EXPECT(!kanga_all_reduce(comm, &least, &least, 1, dtype, KANGA_MIN)); \
    EXPECT(least == ((type)-1 > 0 ? 0 : (type)-1));                      \
  } while (0)

static void types_and_operators(kanga_comm *comm, int me) {
  SUMS(float, KANGA_F32, 1, 3);
  SUMS(double, KANGA_F64, 1, 3);
  SUMS(uint16_t, KANGA_F16, 0x3c00, 0x4200);
  SUMS(uint16_t, KANGA_BF16, 0x3f80, 0x4040);
  INTEGER(int8_t, KANGA_I8);
  INTEGER(uint8_t, KANGA_U8);
  INTEGER(int16_t, KANGA_I16);
  INTEGER(uint16_t, KANGA_U16);
  INTEGER(int32_t, KANGA_I32);
  INTEGER(uint32_t, KANGA_U32);
  INTEGER(int64_t, KANGA_I64);
  INTEGER(uint64_t, KANGA_U64);
  int in = me + 2, out, ops[] = {KANGA_SUM, KANGA_PROD, KANGA_MIN, KANGA_MAX, KANGA_AVG}, results[] = {9, 24, 2, 4, 3};
  for (int i = 0; i < 5; i++) EXPECT(!kanga_all_reduce(comm, &in, &out, 1, KANGA_I32, ops[i]) && out == results[i]);
}

// In bf16 these are 256, 1 and 1. Each 1 is lost if it is added to 256 alone.
static void order_and_accumulator(kanga_comm *comm, int me) {
  uint16_t in = me == 0 ? 0x4380 : 0x3f80, out;
  EXPECT(!kanga_set_order(comm, KANGA_ORDER_TREE));
  EXPECT(!kanga_all_reduce(comm, &in, &out, 1, KANGA_BF16, KANGA_SUM) && out == 0x4380);
  EXPECT(!kanga_set_accumulate(comm, KANGA_ACCUMULATE_F32));
  EXPECT(!kanga_all_reduce(comm, &in, &out, 1, KANGA_BF16, KANGA_SUM) && out == 0x4381);
  EXPECT(!kanga_set_order(comm, KANGA_ORDER_ANY) && !kanga_set_accumulate(comm, KANGA_ACCUMULATE_NONE));
}

static void *play(void *comm) {
  int me = kanga_position(comm), in[3] = {me, 10 + me, 20 + me}, out[9] = {0};
  EXPECT(kanga_size(comm) == 3 && !kanga_set_timeout(comm, INFINITY));
  types_and_operators(comm, me);
  order_and_accumulator(comm, me);
  EXPECT(!kanga_all_reduce(comm, NULL, NULL, 0, KANGA_I32, KANGA_SUM));
  EXPECT(!kanga_reduce_scatter(comm, in, out, 1, KANGA_I32, KANGA_SUM) && out[0] == 30 * me + 3);
  out[me] = 5 * me;
  EXPECT(!kanga_all_gather(comm, &out[me], out, 1, KANGA_I32));
  HOLDS(out, 0, 5, 10);
  EXPECT(!kanga_all_to_all(comm, in, out, 1, KANGA_I32));
  HOLDS(out, 10 * me, 10 * me + 1, 10 * me + 2);
  EXPECT(!kanga_broadcast(comm, me == 2 ? in : NULL, out, 3, KANGA_I32, 2));
  HOLDS(out, 2, 12, 22);
  EXPECT(!kanga_reduce(comm, in, me == 1 ? out : NULL, 3, KANGA_I32, KANGA_SUM, 1) && out[2] == (me == 1 ? 63 : 22));
  EXPECT(!kanga_permute(comm, in, out, 1, KANGA_I32, (kanga_pair[]){{0, 1}, {1, 2}, {2, 0}}, 3));
  HOLDS(out, (me + 2) % 3);
  // Member d gets d elements from each.
  EXPECT(!kanga_all_to_all_v(comm, in, (size_t[]){0, 1, 2}, me ? out : NULL, (size_t[]){me, me, me}, KANGA_I32));
  if (me == 2) HOLDS(out, 10, 20, 11, 21, 12, 22);

  FAILS(kanga_all_reduce(comm, in, out, 1, me == 1 ? KANGA_SUM : KANGA_I32, KANGA_SUM),
        "position 1's call is refused: 100 is not a kanga_dtype");
  EXPECT(kanga_last_error_kind() == KANGA_ERROR_INVALID_ARGUMENT);
  kanga_disconnect(comm);
  return NULL;
}

// A failed call ends its group, so each gets a new one.
static kanga_comm *alone(void) {
  static kanga_comm *comm;
  kanga_disconnect(comm);
  EXPECT(!kanga_connect_threads(1, &comm));
  return comm;
}

int main(void) {
  kanga_comm *comms[3];
  pthread_t threads[3];
  EXPECT(!kanga_connect_threads(3, comms));
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, play, comms[i]);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);

  int data[4];
  size_t two = 2;
  FAILS(kanga_all_gather(NULL, data, data, 1, KANGA_I32), "`comm` is null");
  FAILS(kanga_all_gather(alone(), NULL, data, 1, KANGA_I32), "input is null");
  FAILS(kanga_all_gather(alone(), data, NULL, 1, KANGA_I32), "output is null");
  FAILS(kanga_all_gather(alone(), data, data + 1, 2, KANGA_I32), "overlap");
  FAILS(kanga_all_gather(alone(), data, data, SIZE_MAX, KANGA_I32), "more than memory can hold");
  FAILS(kanga_all_reduce(alone(), data, data, 1, KANGA_I32, 5), "5 is not a kanga_op");
  FAILS(kanga_broadcast(alone(), data, data, 1, KANGA_I32, SIZE_MAX), "there is no position");
  FAILS(kanga_permute(alone(), data, data, 1, KANGA_I32, NULL, 1), "`pairs` is null");
  FAILS(kanga_all_to_all_v(alone(), data, &two, data + 1, &two, KANGA_I32), "overlap");
  FAILS(kanga_all_to_all_v(alone(), data, NULL, data, &two, KANGA_I32), "`send_counts` is null");
  FAILS(kanga_load(alone(), "absent.json", "sum", 0, NULL), "absent.json: No such file");
  FAILS(kanga_set_timeout(alone(), NAN), "a timeout cannot be NaN seconds");
  FAILS(kanga_set_order(alone(), KANGA_SUM), "100 is not a kanga_order");
  FAILS(kanga_set_accumulate(alone(), KANGA_F64), "1 is not a kanga_accumulate");
  FAILS(kanga_connect_threads(1, NULL), "`comms` is null");
  FAILS(kanga_connect_processes(NULL, 0, 1, 1, comms), "`name` is null");
  FAILS(kanga_connect_processes("nobody comes", 0, 2, 0.01, comms), "position 1 did not join");
  EXPECT(comms[0] == NULL && kanga_last_error_kind() == KANGA_ERROR_TIMED_OUT);
  puts("ok");
}
