// Stands in for runtime/ptx.cuh, and for the few words of CUDA C++ that the kernel uses.

#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define threadIdx (dim3(emulator::scheduler.current->thread_index))
#define blockDim (dim3(emulator::scheduler.current->block->threads))
#define gridDim (emulator::scheduler.current->block->grid)
#define blockIdx (emulator::scheduler.current->block->index)

inline int __syncthreads_and(int predicate) { return emulator::scheduler.current->block->barrier(predicate); }
inline void __syncthreads() { __syncthreads_and(true); }

namespace emulator {

// Other threads always get a turn before a release, since that is where a missing barrier shows.
template <int order> void store(uint64_t *to, uint64_t value) {
    scheduler.yield(order == __ATOMIC_RELEASE ? 1 : 8);
    machine.check_mapped(to);
    __atomic_store_n(to, value, order);
}

inline void add_one(long &counter) {
    const IgnoreRaces guard;
    counter++;
}

inline void check_aligned(const void *address, size_t bytes) {
    if (uintptr_t(address) % bytes != 0) crash("a vector access is not aligned");
}

// This rounds to nearest, with ties to even.
inline uint32_t drop_low_bits(uint32_t value, int bits) {
    const uint32_t just_under_half = (1u << (bits - 1)) - 1;
    const uint32_t is_odd = value >> bits & 1;
    return (value + just_under_half + is_odd) >> bits;
}

inline uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

}  // namespace emulator

namespace kanga {

// A thread sleeps between polls, so it can afford to check for a failure after each.
constexpr uint32_t POLLS_PER_CHECK = 1;

constexpr uint32_t WARP_THREADS = KANGA_EMULATOR_WARP_THREADS;
constexpr uint32_t SIGNAL_THREADS = 2;

// This is enough because a kernel has only one shared array.
template <class T, int N> T *shared_array() {
    const emulator::IgnoreRaces guard;
    std::unique_ptr<char[]> &shared = emulator::scheduler.current->block->shared_memory;
    if (!shared) shared.reset(new char[sizeof(T[N])]);
    return reinterpret_cast<T *>(shared.get());
}

inline uint64_t nanoseconds() { return emulator::scheduler.nanoseconds; }

// No load yields, so a store cannot slip in between a poll and this sleep.
inline void pause_on(const void *address) { emulator::scheduler.park(address, true); }

inline uint64_t load_acquire(const uint64_t *from) { return __atomic_load_n(from, __ATOMIC_ACQUIRE); }
inline uint64_t load_relaxed(const uint64_t *from) { return __atomic_load_n(from, __ATOMIC_RELAXED); }

inline void store_release(uint64_t *to, uint64_t value) {
    emulator::store<__ATOMIC_RELEASE>(to, value);
    emulator::scheduler.wake(to);
}

inline void store_relaxed(uint64_t *to, uint64_t value) {
    emulator::store<__ATOMIC_RELAXED>(to, value);
    emulator::scheduler.wake(to);
}

inline void load_relaxed(const uint64_t *from, uint64_t &a, uint64_t &b) {
    emulator::check_aligned(from, 16);
    a = load_relaxed(from);
    b = load_relaxed(from + 1);
}

// The reader may see one word of the pair without the other.
inline void store_relaxed(uint64_t *to, uint64_t a, uint64_t b) {
    emulator::check_aligned(to, 16);
    emulator::add_one(emulator::machine.pairs_stored_alone);
    store_relaxed(to, a);
    emulator::store<__ATOMIC_RELAXED>(to + 1, b);
    emulator::scheduler.wake(to);
}

template <uint32_t number, uint32_t threads> bool named_barrier(bool predicate) {
    const emulator::IgnoreRaces guard;
    emulator::Team &team = emulator::scheduler.current->block->named_barriers[number];
    team.threads = threads;
    return team.barrier(predicate);
}

inline bool all_in_warp(bool predicate) {
    return emulator::scheduler.current->block->warps.at(threadIdx.x / WARP_THREADS).barrier(predicate);
}

// This promises no more than ll128 needs: over NVLink, the last word of a line arrives after all the others. Over any
// other link, the second half of a line overtakes the first.
inline void store_as_warp(bool is_active, uint64_t *to, uint64_t a, uint64_t b) {
    const uintptr_t offset_in_line = uintptr_t(to) % 128;
    if (offset_in_line != threadIdx.x % 8 * 16) emulator::crash("eight threads of a warp do not store an aligned line");
    const bool is_split = is_active && emulator::machine.splits_lines_to(to);
    const bool is_late = is_split ? offset_in_line < 64 : offset_in_line == 112;
    if (is_late) all_in_warp(true);
    if (is_active) {
        emulator::add_one(emulator::machine.pairs_stored_as_warp);
        store_relaxed(to, a);
        store_relaxed(to + 1, b);
    }
    if (!is_late) all_in_warp(true);
}

// Vectors move word by word, because the sanitizers may not see a memcpy that the compiler has expanded.
using AnyWord [[gnu::may_alias]] = uint32_t;

template <int N> [[gnu::noinline]] void load_vector(const char *from, uint32_t (&words)[N]) {
    emulator::check_aligned(from, sizeof words);
    for (int i = 0; i < N; i++) words[i] = reinterpret_cast<const AnyWord *>(from)[i];
}

template <int N> [[gnu::noinline]] void store_vector(char *to, const uint32_t (&words)[N]) {
    emulator::check_aligned(to, sizeof words);
    emulator::scheduler.yield(64);
    for (int i = 0; i < N; i++) reinterpret_cast<AnyWord *>(to)[i] = words[i];
}

template <class T> T add(T a, T b) { return a + b; }
template <class T> T multiply(T a, T b) { return a * b; }
template <class T> T divide(T a, T b) { return a / b; }

inline float from_f16(uint16_t bits) {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    float magnitude;
    if (exponent == 31) {
        magnitude = fraction == 0 ? INFINITY : NAN;
    } else if (exponent == 0) {
        magnitude = std::ldexp(float(fraction), -24);
    } else {
        magnitude = std::ldexp(float(1024 + fraction), exponent - 25);
    }
    return std::copysign(magnitude, bits >> 15 ? -1.f : 1.f);
}

// A GPU's conversions give this NaN, which is not the canonical one, and so do the two below.
constexpr uint16_t GPU_NAN = 0x7fff;

inline uint16_t to_f16(float value) {
    if (std::isnan(value)) return GPU_NAN;
    const uint32_t sign = uint32_t(std::signbit(value)) << 15;
    // 65536 is where f16 has its infinity.
    const float magnitude = std::min(std::fabs(value), 65536.f);
    const bool is_subnormal = magnitude < 0x1p-14f;
    if (is_subnormal) return uint16_t(sign | uint32_t(std::nearbyint(magnitude * 0x1p24f)));
    const uint32_t with_f16_bias = emulator::bits_of(magnitude) - ((127 - 15) << 23);
    return uint16_t(sign | emulator::drop_low_bits(with_f16_bias, 13));
}

inline uint16_t to_bf16(float value) {
    if (std::isnan(value)) return GPU_NAN;
    return uint16_t(emulator::drop_low_bits(emulator::bits_of(value), 16));
}

}  // namespace kanga
