// A batch of M x K by K x N products in type T. A work-group of SIDE x SIDE items makes one tile of
// the result, and each item holds a PER_ITEM x PER_ITEM block of it in registers. The operands pass
// through local memory, DEPTH steps of k at a time.
//
// LEFT(batch, row, k) and RIGHT(batch, k, column) read the operands; LEFT_ALONG_K and RIGHT_ALONG_K
// say whether they are contiguous along k. STORE(i, value) takes the result at row-major position i.

#define TILE (SIDE * PER_ITEM)
#define LOADS (TILE * DEPTH / (SIDE * SIDE))
// An item's rows and columns come in runs, so that it reads local memory 16 bytes at a time.
#define RUN (PER_ITEM < 4 ? PER_ITEM : 4)
#define PLACE(item, i) ((i) / RUN * RUN * SIDE + (item) * RUN + (i) % RUN)
// Which element of a slab an item fetches in its nth load. Neighbours fetch neighbours.
#define SLAB_K(along_k, n) ((along_k) ? (id + (n) * SIDE * SIDE) % DEPTH : (id + (n) * SIDE * SIDE) / TILE)
#define SLAB_X(along_k, n) ((along_k) ? (id + (n) * SIDE * SIDE) / DEPTH : (id + (n) * SIDE * SIDE) % TILE)
#define FETCH(first_k)                                                              \
  _Pragma("unroll") for (uint n = 0; n < LOADS; ++n) {                              \
    const INDEX row = first_row + SLAB_X(LEFT_ALONG_K, n);                          \
    const INDEX column = first_column + SLAB_X(RIGHT_ALONG_K, n);                   \
    const INDEX left_k = (first_k) + SLAB_K(LEFT_ALONG_K, n);                       \
    const INDEX right_k = (first_k) + SLAB_K(RIGHT_ALONG_K, n);                     \
    next_left[n] = row < M && left_k < K ? LEFT(batch, row, left_k) : 0;            \
    next_right[n] = column < N && right_k < K ? RIGHT(batch, right_k, column) : 0;  \
  }

kernel __attribute__((reqd_work_group_size(SIDE * SIDE, 1, 1))) void NAME(PARAMETERS) {
  // The padding spreads the writes of a transposed slab over the banks.
  local T left[DEPTH][TILE + 4] __attribute__((aligned(16)));
  local T right[DEPTH][TILE + 4] __attribute__((aligned(16)));

  const uint id = get_local_id(0);
  const uint item_row = id / SIDE;
  const uint item_column = id % SIDE;
  const INDEX tiles_down = (M + TILE - 1) / TILE;
  const INDEX tiles_across = (N + TILE - 1) / TILE;
  const INDEX group = get_group_id(0);
  const INDEX batch = group / (tiles_down * tiles_across);
  const INDEX first_row = group / tiles_across % tiles_down * TILE;
  const INDEX first_column = group % tiles_across * TILE;

  T sums[PER_ITEM][PER_ITEM];
  _Pragma("unroll") for (uint i = 0; i < PER_ITEM * PER_ITEM; ++i) sums[i / PER_ITEM][i % PER_ITEM] = 0;

  T next_left[LOADS];
  T next_right[LOADS];
  FETCH(0)
  for (INDEX first_k = 0; first_k < K; first_k += DEPTH) {
    _Pragma("unroll") for (uint n = 0; n < LOADS; ++n) {
      left[SLAB_K(LEFT_ALONG_K, n)][SLAB_X(LEFT_ALONG_K, n)] = next_left[n];
      right[SLAB_K(RIGHT_ALONG_K, n)][SLAB_X(RIGHT_ALONG_K, n)] = next_right[n];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    // The next slab travels while this one is multiplied.
    FETCH(first_k + DEPTH)
    _Pragma("unroll") for (uint k = 0; k < DEPTH; ++k) {
      T a[PER_ITEM];
      T b[PER_ITEM];
      _Pragma("unroll") for (uint i = 0; i < PER_ITEM; ++i) {
        a[i] = left[k][PLACE(item_row, i)];
        b[i] = right[k][PLACE(item_column, i)];
      }
      _Pragma("unroll") for (uint i = 0; i < PER_ITEM; ++i) {
        _Pragma("unroll") for (uint j = 0; j < PER_ITEM; ++j) sums[i][j] = MULTIPLY_ADD(a[i], b[j], sums[i][j]);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  _Pragma("unroll") for (uint i = 0; i < PER_ITEM; ++i) {
    _Pragma("unroll") for (uint j = 0; j < PER_ITEM; ++j) {
      const INDEX row = first_row + PLACE(item_row, i);
      const INDEX column = first_column + PLACE(item_column, j);
      if (row < M && column < N) STORE((batch * M + row) * N + column, sums[i][j]);
    }
  }
}

#undef TILE
#undef LOADS
#undef RUN
#undef PLACE
#undef SLAB_K
#undef SLAB_X
#undef FETCH
