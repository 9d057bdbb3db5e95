// A batch of M x K by K x N products. A work-group of GROUP items makes a tile of TILE_M x TILE_N results,
// whose sums of type SUM it holds in registers. The operands pass through local memory as type T, in slabs
// of DEPTH steps of k. There is room for STAGES of those: one is multiplied while the next ones travel.
//
// The operands are LEFT and RIGHT, as in slabs.cl. x is the left one's row or the right one's column.
// STORE(i, value) takes the result at row-major position i, as MEND(value, batch, row, column) gives it.
//
// If it SENDS, it waits for a slab while the TRAVELLING later ones may still be on their way.
//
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

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void NAME(PARAMETERS) {
  local SUM results[ROOM] __attribute__((aligned(32)));
  local T* const room = (local T*)results;
  const uint id = get_local_id(0) % GROUP;  // Tells the compiler its range.
  const INDEX tiles_down = (M + TILE_M - 1) / TILE_M;
  const INDEX tiles_across = (N + TILE_N - 1) / TILE_N;
  const INDEX group = get_group_id(0);
  const INDEX batch = group / (tiles_down * tiles_across);
  const INDEX first_row = group / tiles_across % tiles_down * TILE_M;
  const INDEX first_column = group % tiles_across * TILE_N;

  SUM sums[SUMS];
  _Pragma("unroll") for (uint i = 0; i < SUMS; ++i) sums[i] = 0;
  const uint slabs = (K + DEPTH - 1) / DEPTH;
  const bool is_inside = first_row + TILE_M <= M && first_column + TILE_N <= N;
  const bool is_whole = false;
#if SENDS
  _Pragma("unroll") for (uint slab = 0; slab < STAGES - 1; ++slab) {
    if (slab < slabs) { FOR_BOTH(slab, SEND) }
    END_SENDING();
  }
  _Pragma("unroll 1") for (uint slab = 0; slab < slabs; ++slab) {
    AWAIT_ALL_BUT(TRAVELLING);
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_BOTH_CHECKED(slab + STAGES - 1, SEND)
    END_SENDING();
    local const T* const left = room + slab % STAGES * (LEFT_SIZE + RIGHT_SIZE);
    $_multiply(sums, left, left + LEFT_SIZE, id);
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

  // Through local memory, so that neighbours store neighbours, and the epilogue is compiled once a pass.
  _Pragma("unroll") for (uint pass = 0; pass < TILE_M / PASS_ROWS; ++pass) {
    barrier(CLK_LOCAL_MEM_FENCE);
    $_hand_over(sums, pass, results, id);
    barrier(CLK_LOCAL_MEM_FENCE);
    _Pragma("unroll 4") for (uint n = 0; n < PASS_ROWS * TILE_N / GROUP; ++n) {
      const uint r = GROUP % TILE_N == 0 ? id / TILE_N + n * (GROUP / TILE_N) : (id + n * GROUP) / TILE_N;
      const uint c = GROUP % TILE_N == 0 ? id % TILE_N : (id + n * GROUP) % TILE_N;
      const INDEX row = first_row + pass * PASS_ROWS + r;
      const INDEX column = first_column + c;
      if ((M % TILE_M == 0 || row < M) && (N % TILE_N == 0 || column < N))
        STORE((batch * M + row) * N + column, MEND(results[r * HANDED_ROW + c], batch, row, column));
    }
  }
}

#undef FOR_BOTH
#undef FOR_BOTH_CHECKED
