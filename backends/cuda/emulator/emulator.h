// Runs an emitted .cu file on the CPU:   c++ -std=c++17 -include emulator.h -x c++ FILE.cu
//
// $KANGA_EMULATOR_SEED chooses the order in which threads run, and $KANGA_EMULATOR_GPUS how many GPUs there seem to be.
// With $KANGA_EMULATOR_NVLINK=0, they are joined by links that lack native atomics and split lines of 128 bytes.

#define KANGA_EMULATED

// Every thread costs a stack, and a few threads show all the faults that 512 would.
#ifndef KANGA_THREADS
#define KANGA_THREADS 4
#endif
// A warp of eight moves one line of ll128.
#ifndef KANGA_EMULATOR_WARP_THREADS
#define KANGA_EMULATOR_WARP_THREADS 8
#endif
#ifndef KANGA_LANES
#define KANGA_LANES 3
#endif

#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

// Each of these uses only those before it.
#include "sanitizers.h"
#include "scheduler.h"
#include "stream.h"
#include "machine.h"
#include "runtime.h"
#include "events.h"
#include "device.h"
#include "system.h"
#include "network.h"
#include "nccl.h"
