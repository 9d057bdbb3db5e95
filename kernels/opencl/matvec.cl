// A product with few rows, whose time is that of reading the right operand. A work-group makes COLUMNS
// results of one row. LANES items share each sum, TOGETHER steps at a time. The operands are LEFT and
// RIGHT, as in slabs.cl, and STORE(i, value) takes the result at row-major position i.

#define OWN (RIGHT_ALONG_K ? 1 : RIGHT_WIDTH)   // How many columns an item has,
#define STEP (RIGHT_ALONG_K ? RIGHT_WIDTH : 1)  // and how many steps of k it takes at a time.
#define PARTS (LANES < 8 ? LANES : 8)           // Of a sum, after the first of two rounds of combining.

static inline __attribute__((always_inline)) SUM $_sum_of(local const SUM* first, uint count, uint stride) {
  SUM sum = first[0];
  _Pragma("unroll") for (uint i = 1; i < count; ++i) sum = MULTIPLY_ADD(first[i * stride], (SUM)1, sum);
  return sum;
}

ENTRY {
  local SUM* const totals = (local SUM*)local_room;
  const uint lane = RIGHT_ALONG_K ? id % LANES : id / (GROUP / LANES);
  const uint own = (RIGHT_ALONG_K ? id / LANES : id % (GROUP / LANES)) * OWN;
  // The rows take turns, so that all but the first find the weights in the cache.
  const INDEX tiles = (N + COLUMNS - 1) / COLUMNS;
  const INDEX row = group % M;
  const INDEX first_column = group / M % tiles * COLUMNS;
  const INDEX batch = group / M / tiles;

  SUM sums[OWN];
  _Pragma("unroll") for (uint i = 0; i < OWN; ++i) sums[i] = 0;
  if (first_column + own < N) {
    _Pragma("unroll 1") for (INDEX first = lane * STEP; first < K; first += TOGETHER * LANES * STEP) {
      RIGHT_TYPE weights[TOGETHER];
      LEFT_TYPE factors[TOGETHER][STEP / LEFT_WIDTH];
      EACH(t, TOGETHER) {
        const INDEX k = first + t * LANES * STEP < K ? first + t * LANES * STEP : first;
        weights[t] = RIGHT_READ(batch, first_column + own, k, true);
        EACH(i, STEP / LEFT_WIDTH) factors[t][i] = LEFT_READ(batch, row, k + i * LEFT_WIDTH, true);
      }
      EACH(t, TOGETHER) EACH(e, RIGHT_WIDTH) {
        const SUM sum = MULTIPLY_ADD(((const SUM*)factors[t])[e % STEP], ((const SUM*)&weights[t])[e], sums[e % OWN]);
        sums[e % OWN] = first + t * LANES * STEP < K ? sum : sums[e % OWN];
      }
    }
  }
  EACH(i, OWN) totals[lane * COLUMNS + own + i] = sums[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint i = id; i < PARTS * COLUMNS; i += GROUP) totals[i] = $_sum_of(totals + i, LANES / PARTS, PARTS * COLUMNS);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint c = id; c < COLUMNS && first_column + c < N; c += GROUP)
    STORE((batch * M + row) * N + first_column + c, $_sum_of(totals + c, PARTS, COLUMNS));
}

#undef OWN
#undef STEP
#undef PARTS
