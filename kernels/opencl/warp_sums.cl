// The warps of matmul.cl form a grid of GRID_M x GRID_N. Each holds BLOCKS_M x BLOCKS_N blocks of 16 x 8
// sums, spread over its lanes as in ptx.cl. Its blocks lie side by side, but take turns down the tile.

static inline __attribute__((always_inline)) void $_hand_over(const SUM* sums, uint pass, local SUM* to, uint id) {
  const uint blocks = PASS_ROWS / 16 / GRID_M * BLOCKS_N;
  to += (id / 32 / GRID_N * 16 + id % 32 / 4) * HANDED_ROW + id / 32 % GRID_N * BLOCKS_N * 8 + id % 4 * 2;
  _Pragma("unroll") for (uint n = 0; n < blocks * 2; ++n) {
    const SUM* const pair = sums + (pass * blocks * 2 + n) * 2;
    *(local SUM2*)(to + (n / 2 / BLOCKS_N * GRID_M * 16 + n % 2 * 8) * HANDED_ROW + n / 2 % BLOCKS_N * 8) =
        (SUM2)(pair[0], pair[1]);
  }
}
