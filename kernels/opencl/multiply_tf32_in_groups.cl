// The split product of multiply_tf32.cl on Hopper's tensor cores. Each warpgroup has 64 whole rows of the tile, and its warps hold
// those as in warp_sums.cl. The slabs hold the operands as PUT_PARTS leaves them. It only starts the products,
// whose sums are those of this slab alone.

#define PRODUCT(adds, k, left_part, right_part)                                                              \
  GROUP_MMA_tf32(TILE_N, sums, adds, MATRIX_AT(LEFT, left + left_part * LEFT_SIZE / 2, TILE_M, DEPTH, id / 128 * 64, k), \
                 MATRIX_AT(RIGHT, right + right_part * RIGHT_SIZE / 2, TILE_N, DEPTH, 0, k))

static inline __attribute__((always_inline)) void $_multiply(float* sums, local const float* left, local const float* right, uint id) {
  BEGIN_PRODUCTS();
  // The cores round towards zero, so the small products come first.
  PRODUCT(0, 0, 1, 0);
  EACH(i, DEPTH / 8 - 1) PRODUCT(1, 8 * i + 8, 1, 0);
  EACH(i, DEPTH / 8) PRODUCT(1, 8 * i, 0, 1);
  EACH(i, DEPTH / 8) PRODUCT(1, 8 * i, 0, 0);
  END_PRODUCTS();
}

#undef PRODUCT
