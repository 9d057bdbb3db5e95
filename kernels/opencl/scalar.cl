// The scalar functions of kernels/scalar.h, as NAME_DTYPE. A program expands the macro for each
// dtype that it uses. Bools are uchar, and the 16-bit floats are their bits in a ushort.

// So that a fused kernel rounds as its unfused steps would.
#pragma OPENCL FP_CONTRACT OFF

// A work-group of one item has nothing to wait for, and PoCL 5 aborts on some loops with barriers in one.
#ifdef LONE_ITEMS
#undef barrier
#define barrier(fence)
#endif

// Keeps the first fault for the host: which launch, which place in it, and the value at fault.
static void report(global int* faults, int launch, int site, long value) {
  if (atomic_cmpxchg(faults, 0, launch) != 0) return;
  faults[1] = site;
  ((global long*)faults)[1] = value;
}

// The same for indices of which one is known to be out of range. As on the CPU, it is the first of
// those that is reported, whichever work-item comes here first.
#define REPORT_INDEX(indices, count, size)                                             \
  if (atomic_cmpxchg(faults, 0, launch) == 0) {                                        \
    ulong first = 0;                                                                   \
    while (first + 1 < count && indices[first] >= 0 && indices[first] < size) ++first; \
    faults[1] = 0;                                                                     \
    ((global long*)faults)[1] = indices[first];                                        \
  }

// vload_half and vstore_half need no extension.
static float from_float16(ushort bits) { return vload_half(0, (const half*)&bits); }
static ushort to_float16(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return bits;
}

static float from_bfloat16(ushort bits) { return as_float((uint)bits << 16); }
static ushort to_bfloat16(float x) {
  const uint bits = as_uint(x);
  return x != x ? (bits >> 16) | 0x40 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

// For x from 1 to 2, which needs none of the care of a division.
#define reciprocal_float64(x) (1 / (x))
static float reciprocal_float32(float x) {
  const float estimate = native_recip(x);
  return fma(fma(-x, estimate, 1.0F), estimate, estimate);
}

static ulong random_bits_uint64(ulong key, ulong counter) {
  const uint rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const uint keys[] = {(uint)key, (uint)(key >> 32), (uint)key ^ (uint)(key >> 32) ^ 0x1bd11bdaU};
  uint x = (uint)counter + keys[0];
  uint y = (uint)(counter >> 32) + keys[1];
  _Pragma("unroll") for (uint n = 1; n <= 20; ++n) {
    x += y;
    y = rotate(y, rotations[(n - 1) % 8]) ^ x;
    if (n % 4 != 0) continue;
    x += keys[n / 4 % 3];
    y += keys[(n / 4 + 1) % 3] + n / 4;
  }
  return upsample(y, x);
}

#define UNARY(name, N, T, result) \
  static T name##_##N(T x) { return result; }
#define BINARY(name, N, T, result) \
  static T name##_##N(T x, T y) { return result; }

#define COMPARISONS(N, T)                                 \
  static uchar equal_##N(T x, T y) { return x == y; }     \
  static uchar not_equal_##N(T x, T y) { return x != y; } \
  static uchar less_##N(T x, T y) { return x < y; }       \
  static uchar less_equal_##N(T x, T y) { return x <= y; } \
  BINARY(maximum, N, T, x > y || x != x ? x : y)          \
  BINARY(minimum, N, T, x < y || x != x ? x : y)

#define BITWISE(N, T)      \
  BINARY(and, N, T, x & y) \
  BINARY(or, N, T, x | y)  \
  BINARY(xor, N, T, x ^ y)

#define BOOL_FUNCTIONS(N, T) COMPARISONS(N, T) BITWISE(N, T) UNARY(not, N, T, !x)

// U is an unsigned type at least as wide as T and int, in which overflow wraps. The caller reports
// a zero divisor; -1 is set apart because the lowest value divided by it overflows.
#define INTEGER_FUNCTIONS(N, T, U)                                                       \
  COMPARISONS(N, T)                                                                      \
  BITWISE(N, T)                                                                          \
  UNARY(not, N, T, ~x)                                                                   \
  UNARY(negate, N, T, 0 - (U)x)                                                          \
  UNARY(abs, N, T, x < 0 ? negate_##N(x) : x)                                            \
  UNARY(sign, N, T, (x > 0) - (x < 0))                                                   \
  BINARY(add, N, T, (U)x + (U)y)                                                         \
  BINARY(subtract, N, T, (U)x - (U)y)                                                    \
  BINARY(multiply, N, T, (U)x * (U)y)                                                    \
  static bool is_unsafe_##N(T y) { return y == 0 || (y < 0 && y == (T)-1); }             \
  BINARY(divide, N, T, is_unsafe_##N(y) ? negate_##N(x) : x / y)                         \
  BINARY(remainder, N, T, is_unsafe_##N(y) ? 0 : x % y)                                  \
  static bool rounds_up_##N(T x, T y) { return remainder_##N(x, y) != 0 && (x < 0) != (y < 0); } \
  BINARY(floor_divide, N, T, divide_##N(x, y) - rounds_up_##N(x, y))                     \
  BINARY(floor_mod, N, T, remainder_##N(x, y) + (rounds_up_##N(x, y) ? y : 0))           \
  BINARY(shift_left, N, T, (U)x << clamp(y, (T)0, (T)(8 * sizeof(T) - 1)))               \
  BINARY(shift_right, N, T, x >> clamp(y, (T)0, (T)(8 * sizeof(T) - 1)))                 \
  static T power_##N(T x, T y) {                                                         \
    U result = 1;                                                                        \
    for (U square = x; y > 0; y >>= 1, square *= square) result *= y & 1 ? square : 1;   \
    return result;                                                                       \
  }

// The functions that OpenCL has under the same name, such as exp, are called directly.
#define FLOAT_FUNCTIONS(N, T)                                                   \
  COMPARISONS(N, T)                                                             \
  UNARY(negate, N, T, -x)                                                       \
  UNARY(abs, N, T, fabs(x))                                                     \
  UNARY(sign, N, T, (x > 0) - (x < 0))                                          \
  UNARY(round, N, T, rint(x))                                                   \
  /* Some drivers stop just short of 1, which leaves a gradient. */             \
  UNARY(tanh, N, T, fabs(x) > (sizeof(T) == 4 ? 10 : 20) ? copysign((T)1, x) : tanh(x)) \
  BINARY(add, N, T, x + y)                                                      \
  BINARY(subtract, N, T, x - y)                                                 \
  BINARY(multiply, N, T, x * y)                                                 \
  BINARY(divide, N, T, x / y)                                                   \
  BINARY(remainder, N, T, fmod(x, y))                                           \
  BINARY(power, N, T, pow(x, y))                                                \
  static T floor_mod_##N(T x, T y) {                                            \
    const T rest = fmod(x, y);                                                  \
    return rest == 0 ? copysign((T)0, y) : (rest < 0) != (y < 0) ? rest + y : rest; \
  }                                                                             \
  static T sigmoid_##N(T x) {                                                   \
    const T small = exp(-fabs(x));                                              \
    return (x < 0 ? small : 1) * reciprocal_##N(1 + small);                     \
  }
