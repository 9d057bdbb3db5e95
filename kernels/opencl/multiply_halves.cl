// The arithmetic of matmul.cl on NVIDIA's tensor cores, for the 16-bit floats that MMA multiplies. The
// warps share a tile as in warp_sums.cl.

static inline __attribute__((always_inline)) void $_multiply_halves(float* sums, local const ushort* left, local const ushort* right, uint id) {
  _Pragma("unroll") for (uint k = 0; k < DEPTH; k += 16) {
    uint b[BLOCKS_N / 2][4];
    _Pragma("unroll") for (uint j = 0; j < BLOCKS_N / 2; ++j) {
      LOAD_BLOCK(b[j], RIGHT, right, id / 32 % GRID_N * BLOCKS_N * 8 + j * 16, k);
    }
    _Pragma("unroll") for (uint i = 0; i < BLOCKS_M; ++i) {
      uint a[4];
      LOAD_BLOCK(a, LEFT, left, (i * GRID_M + id / 32 / GRID_N) * 16, k);
      _Pragma("unroll") for (uint j = 0; j < BLOCKS_N; ++j)
        MMA(sums + (i * BLOCKS_N + j) * 4, a, b[j / 2][j % 2], b[j / 2][j % 2 + 2]);
    }
  }
}

// The codes of bytes less their zero points are exact as float16, and so are a slab's sums as float.
static inline __attribute__((always_inline)) void $_multiply(SUM* sums, local const ushort* left, local const ushort* right, uint id) {
#if SUMS_INTEGERS
  float parts[SUMS];
  EACH(i, SUMS) parts[i] = 0;
  $_multiply_halves(parts, left, right, id);
  EACH(i, SUMS) sums[i] = add_int32(sums[i], (int)parts[i]);
#else
  $_multiply_halves(sums, left, right, id);
#endif
}
