// The portable arithmetic of matmul.cl. The items form a grid of GRID_M x GRID_N, and each holds a block
// of ITEM_M x ITEM_N sums. Its rows and columns come in runs, so that it reads 16 bytes at a time.

#define ITEM_M (TILE_M / GRID_M)
#define ITEM_N (TILE_N / GRID_N)
#define RUN(count) (count < 4 ? count : 4)
#define PLACE(count, grid, item, i) ((i) / RUN(count) * RUN(count) * grid + (item) * RUN(count) + (i) % RUN(count))
#define READ(values, count, grid, line, item)                                        \
  _Pragma("unroll") for (uint i = 0; i < count; i += RUN(count)) {                   \
    local const T* const from = line + PLACE(count, grid, item, i);                  \
    if (RUN(count) == 4) {                                                           \
      const T4 run = *(local const T4*)from;                                         \
      values[i] = run.x, values[(i + 1) % count] = run.y;                            \
      values[(i + 2) % count] = run.z, values[(i + 3) % count] = run.w;              \
    } else {                                                                         \
      _Pragma("unroll") for (uint e = 0; e < RUN(count); ++e) values[i + e] = from[e]; \
    }                                                                                \
  }

static inline __attribute__((always_inline)) void $_multiply(T* sums, local const T* left, local const T* right, uint id) {
  _Pragma("unroll") for (uint k = 0; k < DEPTH; ++k) {
    T a[ITEM_M];
    T b[ITEM_N];
    READ(a, ITEM_M, GRID_M, left + k * LEFT_K_STEP, id / GRID_N)
    READ(b, ITEM_N, GRID_N, right + k * RIGHT_K_STEP, id % GRID_N)
    _Pragma("unroll") for (uint i = 0; i < SUMS; ++i) sums[i] = MULTIPLY_ADD(a[i / ITEM_N], b[i % ITEM_N], sums[i]);
  }
}

static inline __attribute__((always_inline)) void $_hand_over(const T* sums, uint pass, local T* to, uint id) {
  _Pragma("unroll") for (uint i = 0; i < RUN(ITEM_M) * ITEM_N; ++i) {
    to[PLACE(ITEM_M, GRID_M, id / GRID_N, i / ITEM_N) * HANDED_ROW + PLACE(ITEM_N, GRID_N, id % GRID_N, i % ITEM_N)] =
        sums[pass * RUN(ITEM_M) * ITEM_N + i];
  }
}

#undef ITEM_M
#undef ITEM_N
#undef RUN
#undef PLACE
#undef READ
