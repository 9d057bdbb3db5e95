// The arithmetic of matmul.cl on NVIDIA's tensor cores, for float. They multiply TF32 numbers, which
// have 11 significant bits. If it SPLITS, each operand is the sum of a high and a low TF32 part, and three
// of the four products of those give a float's accuracy.
//
// The warps form a grid of GRID_M x GRID_N. One instruction multiplies 16 x 8 by 8 x 8 elements, which
// are spread over the 32 lanes of a warp as the PTX manual has it for mma.m16n8k8.

#define CHAIN 2  // How many steps of 8 along k the cores sum at a time.
#define BLOCKS_M (TILE_M / 16 / GRID_M)
#define BLOCKS_N (TILE_N / 8 / GRID_N)
#define ADD_PRODUCT(sum, a, b)                                                                     \
  __asm__("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, " \
          "{%8, %9}, {%0, %1, %2, %3};"                                                            \
          : "+f"((sum)[0]), "+f"((sum)[1]), "+f"((sum)[2]), "+f"((sum)[3])                         \
          : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
#define ADD_PRODUCTS(row, a, b)                                 \
  _Pragma("unroll") for (uint n = 0; n < CHAIN * BLOCKS_N; ++n) \
      ADD_PRODUCT(row + n % BLOCKS_N * 4, a[n / BLOCKS_N], b[n / BLOCKS_N][n % BLOCKS_N]);
// The cores ignore the last 13 bits. A NaN stays one, in the low part at least.
#define SPLIT(high, low, element)                                            \
  {                                                                          \
    const float whole = element;                                             \
    high = (as_uint(whole) + 0x1000) & 0xffffe000;                           \
    low = as_uint(whole - as_float(high));                                   \
    if (!SPLITS) __asm__("cvt.rna.tf32.f32 %0, %1;" : "=r"(high) : "f"(whole));  \
  }

static inline __attribute__((always_inline)) void $_multiply(float* sums, local const float* left, local const float* right, uint id) {
  left += (id / 32 / GRID_N * 16 + id % 32 / 4) * LEFT_X_STEP + id % 4 * LEFT_K_STEP;
  right += (id / 32 % GRID_N * BLOCKS_N * 8 + id % 32 / 4) * RIGHT_X_STEP + id % 4 * RIGHT_K_STEP;
  _Pragma("unroll") for (uint first = 0; first < DEPTH; first += 8 * CHAIN) {
    uint b_high[CHAIN][BLOCKS_N][2], b_low[CHAIN][BLOCKS_N][2];
    _Pragma("unroll") for (uint n = 0; n < CHAIN * BLOCKS_N * 2; ++n) {
      const uint s = n / 2 / BLOCKS_N, j = n / 2 % BLOCKS_N, e = n % 2;
      SPLIT(b_high[s][j][e], b_low[s][j][e], right[j * 8 * RIGHT_X_STEP + (first + 8 * s + 4 * e) * RIGHT_K_STEP])
    }
    _Pragma("unroll") for (uint i = 0; i < BLOCKS_M; ++i) {
      uint a_high[CHAIN][4], a_low[CHAIN][4];
      _Pragma("unroll") for (uint n = 0; n < CHAIN * 4; ++n) {
        const uint s = n / 4, e = n % 4;
        SPLIT(a_high[s][e], a_low[s][e], left[(i * GRID_M * 16 + e % 2 * 8) * LEFT_X_STEP + (first + 8 * s + e / 2 * 4) * LEFT_K_STEP])
      }
      float* const row = sums + i * BLOCKS_N * 4;
#if SPLITS
      // The cores round towards zero, and that would add up. So they sum only a short chain, the small
      // products first.
      float parts[BLOCKS_N * 4];
      _Pragma("unroll") for (uint n = 0; n < BLOCKS_N * 4; ++n) parts[n] = 0;
      ADD_PRODUCTS(parts, a_low, b_high)
      ADD_PRODUCTS(parts, a_high, b_low)
      ADD_PRODUCTS(parts, a_high, b_high)
      _Pragma("unroll") for (uint n = 0; n < BLOCKS_N * 4; ++n) row[n] += parts[n];
#else
      ADD_PRODUCTS(row, a_high, b_high)
#endif
    }
  }
}

static inline __attribute__((always_inline)) void $_hand_over(const float* sums, uint pass, local float* to, uint id) {
  const uint blocks = PASS_ROWS / 16 / GRID_M * BLOCKS_N;
  to += (id / 32 / GRID_N * 16 + id % 32 / 4) * HANDED_ROW + id / 32 % GRID_N * BLOCKS_N * 8 + id % 4 * 2;
  _Pragma("unroll") for (uint n = 0; n < blocks * 2; ++n) {
    const float* const pair = sums + (pass * blocks * 2 + n) * 2;
    *(local float2*)(to + (n / 2 / BLOCKS_N * GRID_M * 16 + n % 2 * 8) * HANDED_ROW + n / 2 % BLOCKS_N * 8) =
        (float2)(pair[0], pair[1]);
  }
}

#undef CHAIN
#undef BLOCKS_M
#undef BLOCKS_N
#undef ADD_PRODUCT
#undef ADD_PRODUCTS
#undef SPLIT
