// ---- Everything that needs a real GPU. The emulator replaces this section with its own. ----

#ifndef KANGA_EMULATED
// NVRTC has no standard headers, so the kernels use nothing of them but these types.
#ifdef __CUDACC_RTC__
using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long long;
using uint64_t = unsigned long long;
using uintptr_t = unsigned long long;
#else
#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>
#endif
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#error "these kernels need compute capability 8.0 or later: give nvcc -arch=sm_80, or your GPU's"
#endif

namespace kanga {

// A waiting thread checks for a failure, and reads the clock, once in this many polls.
constexpr uint32_t POLLS_PER_CHECK = 4096;

template <class T, int N> __device__ inline T *shared_array() {
    __shared__ T array[N];
    return array;
}

__device__ inline uint64_t nanoseconds() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// This is called between two polls of an address. Only the emulator has something better to do.
__device__ inline void pause_on(const void *) {}

#define KANGA_GLOBAL(pointer) "l"(__cvta_generic_to_global(pointer))

// This defines load_acquire, store_release, load_relaxed and store_relaxed. Peers are other GPUs, so the scope is .sys.
#define KANGA_ATOMIC(load_order, store_order)                                                                      \
    __device__ inline uint64_t load_##load_order(const uint64_t *from) {                                           \
        uint64_t value;                                                                                            \
        asm volatile("ld." #load_order ".sys.global.u64 %0, [%1];" : "=l"(value) : KANGA_GLOBAL(from) : "memory"); \
        return value;                                                                                              \
    }                                                                                                              \
    __device__ inline void store_##store_order(uint64_t *to, uint64_t value) {                                     \
        asm volatile("st." #store_order ".sys.global.u64 [%0], %1;" ::KANGA_GLOBAL(to), "l"(value) : "memory");    \
    }
KANGA_ATOMIC(acquire, release)
KANGA_ATOMIC(relaxed, relaxed)

// Each of the two words is atomic, but PTX does not promise that the pair is.
__device__ inline void load_relaxed(const uint64_t *from, uint64_t &a, uint64_t &b) {
    asm volatile("ld.relaxed.sys.global.v2.u64 {%0, %1}, [%2];" : "=l"(a), "=l"(b) : KANGA_GLOBAL(from) : "memory");
}

__device__ inline void store_relaxed(uint64_t *to, uint64_t a, uint64_t b) {
    asm volatile("st.relaxed.sys.global.v2.u64 [%0], {%1, %2};" ::KANGA_GLOBAL(to), "l"(a), "l"(b) : "memory");
}

// This is barrier `number` for `threads` threads of the block, which may reach it at different places in the code. It
// returns whether `predicate` was true for all of them. Number 0 belongs to __syncthreads.
template <uint32_t number, uint32_t threads> __device__ inline bool named_barrier(bool predicate) {
    static_assert(threads % 32 == 0, "KANGA_THREADS must be a multiple of 32");
    uint32_t all;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.and.pred p, %2, %3, p; selp.u32 %0, 1, 0, p; }"
                 : "=r"(all)
                 : "r"(uint32_t(predicate)), "n"(number), "n"(threads)
                 : "memory");
    return all;
}

// All threads of a warp must call this. It is a barrier for them, and returns whether `predicate` was true for all.
__device__ inline bool all_in_warp(bool predicate) {
    const bool all = __all_sync(~0u, predicate);
    __syncwarp();
    return all;
}

// All threads of a warp must call this. Those that are active store their pairs in one instruction, and so the eight
// pairs of an aligned line of 128 bytes leave as one write. The barrier and the store are one statement, so that the
// compiler cannot put a branch between them.
__device__ inline void store_as_warp(bool is_active, uint64_t *to, uint64_t a, uint64_t b) {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %3, 0; bar.warp.sync -1; "
        "@p st.relaxed.sys.global.v2.u64 [%0], {%1, %2}; }" ::KANGA_GLOBAL(to),
        "l"(a), "l"(b), "r"(uint32_t(is_active))
        : "memory");
}

__device__ inline void load_vector(const char *from, uint32_t (&w)[4]) {
    asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                 : KANGA_GLOBAL(from)
                 : "memory");
}

__device__ inline void store_vector(char *to, const uint32_t (&w)[4]) {
    asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::KANGA_GLOBAL(to), "r"(w[0]), "r"(w[1]), "r"(w[2]),
                 "r"(w[3])
                 : "memory");
}

__device__ inline void load_vector(const char *from, uint32_t (&w)[2]) {
    asm volatile("ld.global.v2.u32 {%0, %1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : KANGA_GLOBAL(from) : "memory");
}

__device__ inline void store_vector(char *to, const uint32_t (&w)[2]) {
    asm volatile("st.global.v2.u32 [%0], {%1, %2};" ::KANGA_GLOBAL(to), "r"(w[0]), "r"(w[1]) : "memory");
}

// These are written in PTX, so that no compiler flag can fuse them or flush subnormals.
#define KANGA_ROUNDED(name, instruction)                           \
    __device__ inline float name(float a, float b) {               \
        asm(instruction ".rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); \
        return a;                                                  \
    }                                                              \
    __device__ inline double name(double a, double b) {            \
        asm(instruction ".rn.f64 %0, %0, %1;" : "+d"(a) : "d"(b)); \
        return a;                                                  \
    }
KANGA_ROUNDED(add, "add")
KANGA_ROUNDED(multiply, "mul")
KANGA_ROUNDED(divide, "div")

__device__ inline float from_f16(uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

__device__ inline uint16_t to_f16(float value) {
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

__device__ inline uint16_t to_bf16(float value) {
    uint16_t bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

}  // namespace kanga
#endif
