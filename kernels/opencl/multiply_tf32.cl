// The arithmetic of matmul.cl on NVIDIA's tensor cores, for float. They multiply TF32 numbers, which
// have 11 significant bits. If it SPLITS, each operand is the sum of a high and a low TF32 part, and three
// of the four products of those give a float's accuracy.
// The warps share a tile as in warp_sums.cl.

#define CHAIN 2  // How many steps of 8 along k the cores sum at a time.
#define ADD_PRODUCTS(row, a, b)                                 \
  _Pragma("unroll") for (uint n = 0; n < CHAIN * BLOCKS_N; ++n) \
      MMA_tf32(row + n % BLOCKS_N * 4, a[n / BLOCKS_N], b[n / BLOCKS_N][n % BLOCKS_N][0], b[n / BLOCKS_N][n % BLOCKS_N][1]);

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

#undef CHAIN
#undef ADD_PRODUCTS
