// A product with few rows, whose time is that of reading the right operand. A work-group makes COLUMNS
// results of one row. LANES items share each sum, and then combine as a tree. The operands are LEFT and
// RIGHT, as in slabs.cl, and STORE(i, value) takes the result at row-major position i.

#define OWN (RIGHT_ALONG_K ? 1 : RIGHT_WIDTH)   // How many columns an item has,
#define STEP (RIGHT_ALONG_K ? RIGHT_WIDTH : 1)  // and how many steps of k it takes at a time.

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void NAME(PARAMETERS) {
  local SUM totals[LANES * COLUMNS];
  const uint id = get_local_id(0) % GROUP;
  const uint lane = RIGHT_ALONG_K ? id % LANES : id / (GROUP / LANES);
  const uint own = (RIGHT_ALONG_K ? id / LANES : id % (GROUP / LANES)) * OWN;
  // The rows take turns, so that all but the first find the weights in the cache.
  const INDEX tiles = (N + COLUMNS - 1) / COLUMNS;
  const INDEX group = get_group_id(0);
  const INDEX row = group % M;
  const INDEX first_column = group / M % tiles * COLUMNS;
  const INDEX batch = group / M / tiles;

  SUM sums[OWN];
  _Pragma("unroll") for (uint i = 0; i < OWN; ++i) sums[i] = 0;
  if (first_column + own < N) {
    _Pragma("unroll 4") for (INDEX k = lane * STEP; k < K; k += LANES * STEP) {
      const RIGHT_TYPE weights = RIGHT_READ(batch, first_column + own, k, true);
      LEFT_TYPE factors[STEP / LEFT_WIDTH];
      _Pragma("unroll") for (uint i = 0; i < STEP / LEFT_WIDTH; ++i) factors[i] = LEFT_READ(batch, row, k + i * LEFT_WIDTH, true);
      _Pragma("unroll") for (uint e = 0; e < RIGHT_WIDTH; ++e)
        sums[e % OWN] = MULTIPLY_ADD(((const SUM*)factors)[e % STEP], ((const SUM*)&weights)[e], sums[e % OWN]);
    }
  }
  _Pragma("unroll") for (uint i = 0; i < OWN; ++i) totals[lane * COLUMNS + own + i] = sums[i];
  for (uint count = LANES / 2 * COLUMNS; count >= COLUMNS; count /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = id; i < count; i += GROUP) totals[i] = MULTIPLY_ADD(totals[i + count], (SUM)1, totals[i]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint c = id; c < COLUMNS && first_column + c < N; c += GROUP)
    STORE((batch * M + row) * N + first_column + c, totals[c]);
}

#undef OWN
#undef STEP
