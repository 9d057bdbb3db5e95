// The arithmetic of matmul.cl on Hopper's tensor cores, for the 16-bit floats of a KIND. Each warpgroup has
// BLOCKS_M times 64 whole rows of the tile, and its warps hold those as in warp_sums.cl. The products
// are still being made when it returns.

static inline __attribute__((always_inline)) void $_multiply(float* sums, local const ushort* left, local const ushort* right, uint id) {
  BEGIN_PRODUCTS();
  _Pragma("unroll") for (uint k = 0; k < DEPTH; k += 16) {
    _Pragma("unroll") for (uint i = 0; i < BLOCKS_M; ++i) {
      GROUP_MMA(KIND, TILE_N, sums + i * TILE_N / 2, 1, MATRIX_AT(LEFT, left, TILE_M, DEPTH, i * GRID_M * 16 + id / 128 * 64, k),
                LEFT_ALONG_K, MATRIX_AT(RIGHT, right, TILE_N, DEPTH, 0, k), RIGHT_ALONG_K);
    }
  }
  END_PRODUCTS();
}
