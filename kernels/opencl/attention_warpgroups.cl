// The products of attention_halves.cl on Hopper, where the four warps work together.

// The queries stay in local memory. In registers, NVIDIA's driver 580 overwrites them with the weights.
typedef local const ushort* $_Queries;

static inline __attribute__((always_inline)) void $_take_queries($_Queries* queries, local const ushort* slab, uint id) { *queries = slab; }

#define SCORES(adds, d)                                                                                          \
  GROUP_MMA(KIND, TILE_K, scores, adds, MATRIX_AT(QUERY, *queries, TILE_Q, PADDED, 0, (d) * 16), QUERY_ALONG_K, \
            MATRIX_AT(KEY, keys, TILE_K, PADDED, 0, (d) * 16), KEY_ALONG_K)

static inline __attribute__((always_inline)) void $_score_block(float* scores, $_Queries* queries, local const ushort* keys, uint id) {
  BEGIN_PRODUCTS();
  SCORES(0, 0);
  EACH(d, PADDED / 16 - 1) SCORES(1, d + 1);
  END_PRODUCTS();
  AWAIT_PRODUCTS_BUT(0);
  EACH(j, TILE_K / 2) PIN(scores[j]);
}

static inline __attribute__((always_inline)) void $_add_block(float* sums, uint weights[][4], local const ushort* values, uint id) {
  EACH(j, PADDED_VALUES / 2) PIN(sums[j]);
  EACH(j, TILE_K / 16) EACH(e, 4) PIN_WORD(weights[j][e]);
  BEGIN_PRODUCTS();
  EACH(j, TILE_K / 16) {
    GROUP_MMA_OF_WORDS(KIND, PADDED_VALUES, sums, 1, weights[j], MATRIX_AT(VALUE, values, PADDED_VALUES, TILE_K, 0, j * 16), VALUE_ALONG_K);
  }
  END_PRODUCTS();
  AWAIT_PRODUCTS_BUT(0);
  EACH(j, PADDED_VALUES / 2) PIN(sums[j]);
}

#undef SCORES
