// Runs an emitted .cu file on the CPU:   c++ -std=c++17 -include emulator.h -x c++ FILE.cu
//
// $KANGA_EMULATOR_SEED chooses the interleaving, and $KANGA_EMULATOR_GPUS how many GPUs there seem to be.

#define KANGA_EMULATED

// Every thread costs a stack, and a few show all that 512 would.
#ifndef KANGA_THREADS
#define KANGA_THREADS 4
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
#include <unordered_map>
#include <vector>

// Each uses those before it.
#include "fibers.h"
#include "machine.h"
#include "runtime.h"
#include "device.h"
#include "nccl.h"
