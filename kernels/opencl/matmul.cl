// A batch of M x K by K x N products in type T. A work-group of GROUP items makes a tile of TILE_M x
// TILE_N results, whose sums it holds in registers. The operands pass through local memory, in slabs of
// DEPTH steps of k. There is room for STAGES of those: one is multiplied while the next ones travel.
//
// An operand is seen as [x, k], where x is the left one's row or the right one's column. For each:
//   LEFT_FIND(batch, x, k, is_whole, &is_there)
//                              points at LEFT_WIDTH (1 or 4) adjacent elements, if they are there
//   LEFT_ALONG_K               whether those follow each other along k, and not along x
//   LEFT_X_STEP, LEFT_K_STEP   its strides in a slab, of LEFT_SIZE elements
// STORE(i, value) takes the result at row-major position i, as MEND(value, batch, row, column) gives it.
//
// If it SENDS, it waits for a slab while the TRAVELLING later ones may still be on their way.
//
// multiply_plain.cl or multiply_tensor.cl comes first, with two functions:
//   $_multiply(sums, left, right, id)   adds the product of two slabs to an item's SUMS
//   $_hand_over(sums, pass, to, id)     writes its part of rows pass * PASS_ROWS on, as to[row][HANDED_ROW]

#define RUNS(S, TILE) (TILE * DEPTH / S##_WIDTH)
#define LOADS(S, TILE) ((RUNS(S, TILE) + GROUP - 1) / GROUP)
// Visits the runs of a slab that an item fetches. Neighbours fetch neighbours. Positions are long,
// which cannot wrap round, so that the runs' addresses differ by constants.
#define FOR_RUNS(S, TILE, action)                                                                       \
  _Pragma("unroll") for (uint n = 0; n < LOADS(S, TILE); ++n) {                                         \
    const uint line = (S##_ALONG_K ? DEPTH : TILE) / S##_WIDTH;                                         \
    const uint along = (GROUP % line == 0 ? id % line : (id + n * GROUP) % line) * S##_WIDTH;           \
    const long across = GROUP % line == 0 ? id / line + (long)n * (GROUP / line) : (id + n * GROUP) / line; \
    const long x = S##_ALONG_K ? across : along;                                                        \
    const long k = S##_ALONG_K ? along : across;                                                        \
    if (RUNS(S, TILE) % GROUP == 0 || id + n * GROUP < RUNS(S, TILE)) action;                           \
  }
#define FOR_BOTH(slab, ACTION)                                                                        \
  FOR_RUNS(LEFT, TILE_M, ACTION(LEFT, room + (slab) % STAGES * (LEFT_SIZE + RIGHT_SIZE), (long)first_row + x, (long)(slab) * DEPTH + k)) \
  FOR_RUNS(RIGHT, TILE_N, ACTION(RIGHT, room + (slab) % STAGES * (LEFT_SIZE + RIGHT_SIZE) + LEFT_SIZE, (long)first_column + x, (long)(slab) * DEPTH + k))
// Runs of one element are many, so a slab that lies inside the matrices is spared their checks.
#define FOR_BOTH_CHECKED(slab, ACTION)                                                                \
  if (LEFT_WIDTH * RIGHT_WIDTH < 16 && is_inside && (slab) < K / DEPTH) {                             \
    const bool is_whole = true;                                                                       \
    FOR_BOTH(slab, ACTION)                                                                            \
  } else if ((slab) < slabs) {                                                                        \
    FOR_BOTH(slab, ACTION)                                                                            \
  }
#define FETCH(S, slab, whole_x, whole_k)                                                              \
  {                                                                                                   \
    bool is_there;                                                                                    \
    global const T* const from = S##_FIND(batch, whole_x, whole_k, is_whole, &is_there);               \
    next_##S[n] = is_there ? *(global const S##_TYPE*)from : (S##_TYPE)0;                             \
  }
#define PUT(S, slab, whole_x, whole_k)                                                                \
  {                                                                                                   \
    local T* const to = slab + x * S##_X_STEP + k * S##_K_STEP;                                       \
    const uint step = S##_ALONG_K ? S##_K_STEP : S##_X_STEP;                                          \
    if (step == 1) *(local S##_TYPE*)to = next_##S[n];                                                \
    else _Pragma("unroll") for (uint e = 0; e < S##_WIDTH; ++e) to[e * step] = ((T*)&next_##S[n])[e]; \
  }
// NVIDIA's copy to local memory, which needs no register and does not wait.
#define SEND(S, slab, whole_x, whole_k)                                                               \
  {                                                                                                   \
    bool is_there;                                                                                    \
    global const T* const from = S##_FIND(batch, whole_x, whole_k, is_whole, &is_there);               \
    const uint to = (uint)(size_t)(slab + x * S##_X_STEP + k * S##_K_STEP);                           \
    if (S##_WIDTH == 4) __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(is_there ? 16 : 0)); \
    else __asm__ volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to), "l"(from), "r"(is_there ? 4 : 0)); \
  }
#define STRING(x) #x
#define AWAIT_ALL_BUT(count) __asm__ volatile("cp.async.wait_group " STRING(count) ";" ::: "memory")

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void NAME(PARAMETERS) {
  local T room[ROOM] __attribute__((aligned(32)));
  const uint id = get_local_id(0) % GROUP;  // Tells the compiler its range.
  const INDEX tiles_down = (M + TILE_M - 1) / TILE_M;
  const INDEX tiles_across = (N + TILE_N - 1) / TILE_N;
  const INDEX group = get_group_id(0);
  const INDEX batch = group / (tiles_down * tiles_across);
  const INDEX first_row = group / tiles_across % tiles_down * TILE_M;
  const INDEX first_column = group % tiles_across * TILE_N;

  T sums[SUMS];
  _Pragma("unroll") for (uint i = 0; i < SUMS; ++i) sums[i] = 0;
  const uint slabs = (K + DEPTH - 1) / DEPTH;
  const bool is_inside = first_row + TILE_M <= M && first_column + TILE_N <= N;
  const bool is_whole = false;
#if SENDS
  _Pragma("unroll") for (uint slab = 0; slab < STAGES - 1; ++slab) {
    if (slab < slabs) { FOR_BOTH(slab, SEND) }
    __asm__ volatile("cp.async.commit_group;");
  }
  _Pragma("unroll 1") for (uint slab = 0; slab < slabs; ++slab) {
    AWAIT_ALL_BUT(TRAVELLING);
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_BOTH_CHECKED(slab + STAGES - 1, SEND)
    __asm__ volatile("cp.async.commit_group;");
    local const T* const left = room + slab % STAGES * (LEFT_SIZE + RIGHT_SIZE);
    $_multiply(sums, left, left + LEFT_SIZE, id);
  }
#else
  LEFT_TYPE next_LEFT[LOADS(LEFT, TILE_M)];
  RIGHT_TYPE next_RIGHT[LOADS(RIGHT, TILE_N)];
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
    $_hand_over(sums, pass, room, id);
    barrier(CLK_LOCAL_MEM_FENCE);
    _Pragma("unroll 4") for (uint n = 0; n < PASS_ROWS * TILE_N / GROUP; ++n) {
      const uint r = GROUP % TILE_N == 0 ? id / TILE_N + n * (GROUP / TILE_N) : (id + n * GROUP) / TILE_N;
      const uint c = GROUP % TILE_N == 0 ? id % TILE_N : (id + n * GROUP) % TILE_N;
      const INDEX row = first_row + pass * PASS_ROWS + r;
      const INDEX column = first_column + c;
      if ((M % TILE_M == 0 || row < M) && (N % TILE_N == 0 || column < N))
        STORE((batch * M + row) * N + column, MEND(room[r * HANDED_ROW + c], batch, row, column));
    }
  }
}

#undef RUNS
#undef LOADS
#undef FOR_RUNS
#undef FOR_BOTH
#undef FOR_BOTH_CHECKED
#undef FETCH
#undef PUT
#undef SEND
#undef STRING
#undef AWAIT_ALL_BUT
