// ---- Arithmetic. It gives the same bits as every other back end. ----

namespace kanga {

template <class To, class From> __device__ inline To same_bits(From from) {
    To to;
    memcpy(static_cast<void *>(&to), &from, sizeof to);
    return to;
}

template <class T> constexpr bool IS_FLOAT = false;
template <> constexpr inline bool IS_FLOAT<float> = true;
template <> constexpr inline bool IS_FLOAT<double> = true;

template <int bytes> struct UnsignedOf;
template <> struct UnsignedOf<1> {
    using Type = uint8_t;
};
template <> struct UnsignedOf<2> {
    using Type = uint16_t;
};
template <> struct UnsignedOf<4> {
    using Type = uint32_t;
};
template <> struct UnsignedOf<8> {
    using Type = uint64_t;
};
template <class T> using Unsigned = typename UnsignedOf<sizeof(T)>::Type;

// This holds the exact sum of 64-bit integers, in two's complement.
struct Int128 {
    uint64_t low, high;

    Int128() = default;
    __device__ Int128(uint64_t low, uint64_t high) : low(low), high(high) {}
    __device__ Int128(uint64_t value) : low(value), high(0) {}
    __device__ Int128(int64_t value) : low(uint64_t(value)), high(uint64_t(value >> 63)) {}
    __device__ explicit operator uint64_t() const { return low; }
};

// A format says how an element lies in memory (Bits) and what it is folded in (Wide). Narrowing makes NaN canonical.
template <class T, class Total = decltype(T() + T())> struct Integer {
    using Bits = Unsigned<T>;
    using Wide = Total;
    static __device__ Wide widen(Bits bits) { return Wide(T(bits)); }
    static __device__ Bits narrow(Wide wide) { return Bits(uint64_t(wide)); }
};

template <class T, Unsigned<T> nan> struct Float {
    using Bits = Unsigned<T>;
    using Wide = T;
    static __device__ Wide widen(Bits bits) { return same_bits<Wide>(bits); }
    static __device__ Bits narrow(Wide wide) { return wide != wide ? nan : same_bits<Bits>(wide); }
};
using F32 = Float<float, 0x7fc00000>;
using F64 = Float<double, 0x7ff8000000000000>;

struct F16 {
    using Bits = uint16_t;
    using Wide = float;
    static __device__ Wide widen(Bits bits) { return from_f16(bits); }
    static __device__ Bits narrow(Wide wide) { return wide != wide ? Bits(0x7e00) : to_f16(wide); }
};

struct Bf16 {
    using Bits = uint16_t;
    using Wide = float;
    static __device__ Wide widen(Bits bits) { return same_bits<float>(uint32_t(bits) << 16); }
    static __device__ Bits narrow(Wide wide) { return wide != wide ? Bits(0x7fc0) : to_bf16(wide); }
};

// Under this format, partial sums stay Wide in memory too, and only a finished result is narrowed.
template <class Format> struct KeptWide : Format {};

// A wide value is cut into this many planes, each of which has the size of a narrow one. A thread has the same bytes in
// every plane, so it does not matter to the threads what kind of value some memory held before.
template <class Format> constexpr int PLANES = 1;
template <class Format>
constexpr inline int PLANES<KeptWide<Format>> = sizeof(typename Format::Wide) / sizeof(typename Format::Bits);

// Returns an integer that sorts as the float does, with -0 below +0.
template <class T> __device__ inline Unsigned<T> sort_key(T value) {
    constexpr Unsigned<T> SIGN = Unsigned<T>(1) << (8 * sizeof(T) - 1);
    const Unsigned<T> bits = same_bits<Unsigned<T>>(value);
    return bits & SIGN ? ~bits : bits | SIGN;
}

template <Op op, class T> __device__ inline T combine(T a, T b) {
    constexpr bool IS_MIN_OR_MAX = op == Op::min || op == Op::max;
    if constexpr (IS_MIN_OR_MAX && IS_FLOAT<T>) {
        // Only a NaN differs from itself, and a NaN always wins.
        const bool a_wins = a != a || (b == b && (sort_key(a) < sort_key(b)) == (op == Op::min));
        return a_wins ? a : b;
    } else if constexpr (IS_MIN_OR_MAX) {
        return (a < b) == (op == Op::min) ? a : b;
    } else if constexpr (IS_FLOAT<T>) {
        return op == Op::prod ? multiply(a, b) : add(a, b);
    } else if constexpr (sizeof(T) == sizeof(Int128)) {
        const uint64_t low = a.low + b.low;
        return Int128(low, a.high + b.high + (low < a.low));
    } else {
        // Integers wrap, which C++ defines only for unsigned ones.
        return T(op == Op::prod ? Unsigned<T>(a) * Unsigned<T>(b) : Unsigned<T>(a) + Unsigned<T>(b));
    }
}

// A pack is the elements that one thread moves in one access. It stays in registers if every index is a constant.
template <class Format, int bytes> struct Pack {
    using Bits = typename Format::Bits;
    static constexpr int ELEMENTS = bytes / sizeof(Bits);
    uint32_t words[bytes / 4] = {};

    __device__ Bits get(int at) const {
        if constexpr (sizeof(Bits) == 8) {
            return words[2 * at] | Bits(words[2 * at + 1]) << 32;
        } else {
            return Bits(words[at * sizeof(Bits) / 4] >> (at * sizeof(Bits) % 4 * 8));
        }
    }

    // The element must still be zero.
    __device__ void put(int at, Bits bits) {
        words[at * sizeof(Bits) / 4] |= uint32_t(bits) << (at * sizeof(Bits) % 4 * 8);
        if constexpr (sizeof(Bits) == 8) words[2 * at + 1] = uint32_t(bits >> 32);
    }

    template <class Map> __device__ void map(Map function) {
        Pack mapped;
#pragma unroll
        for (int at = 0; at < ELEMENTS; at++) mapped.put(at, Format::narrow(function(Format::widen(get(at)))));
        *this = mapped;
    }
};

// An average is a sum between two maps. Floats are scaled first, so that the sum cannot overflow.
template <class T> __device__ inline T before_sum(T input, Average average) {
    if constexpr (IS_FLOAT<T>) input = multiply(input, T(average.scale));
    return input;
}

template <class T> __device__ inline T after_sum(T sum, Average average) {
    const uint32_t ranks = average.ranks;
    if constexpr (IS_FLOAT<T>) {
        return average.divisor == 1 ? sum : divide(sum, T(average.divisor));
    } else if constexpr (sizeof(T) == sizeof(Int128)) {
        // The quotient fits in 64 bits, so this is long division of the magnitude with two digits of 32 bits.
        const bool is_negative = int64_t(sum.high) < 0;
        if (is_negative) sum = Int128(0 - sum.low, ~sum.high + (sum.low == 0));
        const uint64_t upper = sum.high << 32 | sum.low >> 32;
        const uint64_t lower = upper % ranks << 32 | uint32_t(sum.low);
        const uint64_t quotient = upper / ranks << 32 | lower / ranks;
        return Int128(is_negative ? 0 - quotient : quotient);
    } else {
        return sum / T(ranks);
    }
}

}  // namespace kanga
