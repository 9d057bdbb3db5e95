// A batch of M x K by K x N products. A work-group of GROUP items makes a tile of TILE_M x TILE_N results,
// whose sums of type SUM it holds in registers. The operands pass through local memory as type T, in slabs
// of DEPTH steps of k. There is room for STAGES of those: one is multiplied while the next ones travel.
//
// The operands are LEFT and RIGHT, as in slabs.cl. x is the left one's row or the right one's column.
// STORE(batch, first_row, first_column, r, c, results) takes the item's points of results[][HANDED_ROW], from
// row r and column c on. The group so takes STORED_ROWS x STORED_COLUMNS, in runs of STORED_WIDTH.
//
// If it SENDS, it does so AHEAD slabs ahead, and waits for one while the TRAVELLING later ones are on their way.
// WARPGROUPS may still be reading the LAG slabs before it.
//
// ENTRY heads the function for one work-group, which sees `group`, `id` and `local_room`.
// One of the files multiply_*.cl comes first, with two functions:
//   $_multiply(sums, left, right, id)   adds the product of two slabs to an item's SUMS
//   $_hand_over(sums, pass, to, id)     writes its part of rows pass * PASS_ROWS on, as to[row][HANDED_ROW]

#define FOR_BOTH(slab, ACTION)                                                                        \
  FOR_RUNS(LEFT, TILE_M, DEPTH, ACTION(LEFT, room + (slab) % STAGES * (LEFT_SIZE + RIGHT_SIZE), (long)first_row + x, (long)(slab) * DEPTH + k)) \
  FOR_RUNS(RIGHT, TILE_N, DEPTH, ACTION(RIGHT, room + (slab) % STAGES * (LEFT_SIZE + RIGHT_SIZE) + LEFT_SIZE, (long)first_column + x, (long)(slab) * DEPTH + k))
// Runs of one element are many, so a slab that lies inside the matrices is spared their checks.
#define FOR_BOTH_CHECKED(slab, ACTION)                                                                \
  if (LEFT_WIDTH * RIGHT_WIDTH < 16 && is_inside && (slab) < K / DEPTH) {                             \
    const bool is_whole = true;                                                                       \
    FOR_BOTH(slab, ACTION)                                                                            \
  } else if ((slab) < slabs) {                                                                        \
    FOR_BOTH(slab, ACTION)                                                                            \
  }

#if WARPGROUPS
#define SEND_BOTH(slab)                                                         \
  if ((slab) < slabs) {                                                         \
    local T* const stage = room + (slab) % STAGES * (LEFT_SIZE + RIGHT_SIZE);   \
    SEND_SLAB(LEFT, TILE_M, DEPTH, stage, 0, (long)(slab) * DEPTH)              \
    SEND_SLAB(RIGHT, TILE_N, DEPTH, stage + LEFT_SIZE, 0, (long)(slab) * DEPTH) \
  }
#else
#define SEND_BOTH(slab) FOR_BOTH_CHECKED(slab, SEND)
#endif

// For the split product on WARPGROUPS, whose operands pass through registers.
#define PREPARE(slab)                   \
  if ((slab) < slabs) {                 \
    FOR_BOTH(slab, PUT_PARTS)           \
    SHOW_TO_WARPGROUPS();               \
    FOR_BOTH_CHECKED(slab + 1, FETCH)   \
  }

#if SPLITS
// Splitting turns an infinity into NaN, so the PLAIN sum takes the place of any that is not finite.
static inline __attribute__((always_inline)) void $_mend(PARAMETERS, local float* first, INDEX batch, INDEX row, INDEX column) {
  const uint step = GROUP / (STORED_COLUMNS / STORED_WIDTH), count = STORED_ROWS / step * STORED_WIDTH;
  float zero = 0;
  EACH(i, count) zero = fma(first[i / STORED_WIDTH * step * HANDED_ROW + i % STORED_WIDTH], 0.0F, zero);
  _Pragma("unroll 1") for (uint i = 0; zero != 0 && i < count; ++i) {
    const uint r = i / STORED_WIDTH * step, c = i % STORED_WIDTH;
    if (!isfinite(first[r * HANDED_ROW + c]) && row + r < M && column + c < N)
      first[r * HANDED_ROW + c] = PLAIN(batch, row + r, column + c);
  }
}
#endif

ENTRY {
  local SUM* const results = (local SUM*)local_room;
  local T* const room = (local T*)local_room;
#if WARPGROUPS
  LEAVE_ROOM_FOR(GROUPS_PER_UNIT);
#endif
  const INDEX tiles_down = (M + TILE_M - 1) / TILE_M;
  const INDEX tiles_across = (N + TILE_N - 1) / TILE_N;
  const INDEX batch = group / (tiles_down * tiles_across);
  // The tiles go down bands of rows, so that those which run together share both operands in the cache.
  const INDEX tile = group % (tiles_down * tiles_across);
  const INDEX band = tile / (8 * tiles_across) * 8;
  const INDEX height = min((INDEX)8, tiles_down - band);
  const INDEX first_row = (band + (tile - band * tiles_across) % height) * TILE_M;
  const INDEX first_column = (tile - band * tiles_across) / height * TILE_N;

  SUM sums[SUMS];
  _Pragma("unroll") for (uint i = 0; i < SUMS; ++i) sums[i] = 0;
  const uint slabs = (K + DEPTH - 1) / DEPTH;
  const bool is_inside = first_row + TILE_M <= M && first_column + TILE_N <= N;
  const bool is_whole = false;
#if SENDS
  FIND_FIRST_RUN(LEFT, TILE_M, DEPTH, first_row)
  FIND_FIRST_RUN(RIGHT, TILE_N, DEPTH, first_column)
  _Pragma("unroll") for (uint slab = 0; slab < AHEAD; ++slab) {
#if WARPGROUPS
    SEND_BOTH(slab)
#else
    if (slab < slabs) { FOR_BOTH(slab, SEND) }
#endif
    END_SENDING();
  }
  _Pragma("unroll 1") for (uint slab = 0; slab < slabs; ++slab) {
    AWAIT_ALL_BUT(TRAVELLING);
#if WARPGROUPS
    SHOW_TO_WARPGROUPS();
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    // Finding the runs takes long enough to starve the cores, so one warpgroup feeds those meanwhile.
    const bool sends_first = !WARPGROUPS || id >= GROUP - 128;
    if (sends_first) { SEND_BOTH(slab + AHEAD) }
    local const T* const left = room + slab % STAGES * (LEFT_SIZE + RIGHT_SIZE);
    $_multiply(sums, left, left + LEFT_SIZE, id);
    if (!sends_first) { SEND_BOTH(slab + AHEAD) }
    END_SENDING();
#if WARPGROUPS
    AWAIT_PRODUCTS_BUT(LAG);
#endif
  }
#elif WARPGROUPS
  LEFT_TYPE next_LEFT[LOADS(LEFT, TILE_M, DEPTH)];
  RIGHT_TYPE next_RIGHT[LOADS(RIGHT, TILE_N, DEPTH)];
  FOR_BOTH(0, FETCH)
  FOR_BOTH(0, PUT_PARTS)
  SHOW_TO_WARPGROUPS();
  FOR_BOTH_CHECKED(1, FETCH)
  _Pragma("unroll 1") for (uint slab = 0; slab < slabs; ++slab) {
    barrier(CLK_LOCAL_MEM_FENCE);
    local const T* const left = room + slab % STAGES * (LEFT_SIZE + RIGHT_SIZE);
    float parts[SUMS];
    // One warpgroup prepares the next slab while the other has the cores.
    if (id >= 128) PREPARE(slab + 1)
    $_multiply(parts, left, left + LEFT_SIZE, id);
    if (id < 128) PREPARE(slab + 1)
    AWAIT_PRODUCTS_BUT(0);
    EACH(i, SUMS) {
      PIN(parts[i]);
      sums[i] += parts[i];
    }
  }
#else
  LEFT_TYPE next_LEFT[LOADS(LEFT, TILE_M, DEPTH)];
  RIGHT_TYPE next_RIGHT[LOADS(RIGHT, TILE_N, DEPTH)];
  FOR_BOTH(0, FETCH)
  FOR_BOTH(0, PUT)
  _Pragma("unroll 1") for (uint slab = 0; slab < slabs; ++slab) {
    // Before the barrier, or the compiler would put the loads off until they are needed.
    FOR_BOTH_CHECKED(slab + 1, FETCH)
    barrier(CLK_LOCAL_MEM_FENCE);
    local const T* const left = room + slab % STAGES * (LEFT_SIZE + RIGHT_SIZE);
    $_multiply(sums, left, left + LEFT_SIZE, id);
    if (slab + 1 < slabs) { FOR_BOTH(slab + 1, PUT) }
  }
#endif

#if WARPGROUPS
  AWAIT_PRODUCTS_BUT(0);
  _Pragma("unroll") for (uint i = 0; i < SUMS; ++i) PIN(sums[i]);
#endif

  // Through local memory, so that neighbours store neighbours, and the epilogue is compiled once a pass.
  _Pragma("unroll") for (uint pass = 0; pass < TILE_M / PASS_ROWS; ++pass) {
    barrier(CLK_LOCAL_MEM_FENCE);
    $_hand_over(sums, pass, results, id);
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint lanes = STORED_COLUMNS / STORED_WIDTH;
    const INDEX top = first_row + pass * PASS_ROWS;
    _Pragma("unroll 1") for (uint c = 0; c < TILE_N; c += STORED_COLUMNS) {
      _Pragma("unroll 1") for (uint r = 0; r < PASS_ROWS && (M % TILE_M == 0 || top + r < M); r += STORED_ROWS) {
        const uint own_r = r + id / lanes, own_c = c + id % lanes * STORED_WIDTH;
#if SPLITS
        $_mend(ARGUMENTS, results + own_r * HANDED_ROW + own_c, batch, top + own_r, first_column + own_c);
#endif
        STORE(batch, top, first_column, own_r, own_c, results);
      }
    }
  }
}

#undef PREPARE
#undef SEND_BOTH
#undef FOR_BOTH
#undef FOR_BOTH_CHECKED
