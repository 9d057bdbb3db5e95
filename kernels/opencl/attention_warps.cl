// The products of attention_halves.cl, where each warp works by itself.

typedef struct {
  uint words[PADDED / 16][4];
} $_Queries;

static inline __attribute__((always_inline)) void $_take_queries($_Queries* queries, local const ushort* slab, uint id) {
  EACH(d, PADDED / 16) { LOAD_BLOCK(queries->words[d], QUERY, slab, id / 32 * 16, d * 16); }
}

static inline __attribute__((always_inline)) void $_score_block(float* scores, $_Queries* queries, local const ushort* keys, uint id) {
  EACH(j, TILE_K / 2) scores[j] = 0;
  EACH(d, PADDED / 16) EACH(j, TILE_K / 16) {
    uint b[4];
    LOAD_BLOCK(b, KEY, keys, j * 16, d * 16);
    MMA(scores + 8 * j, queries->words[d], b[0], b[2]);
    MMA(scores + 8 * j + 4, queries->words[d], b[1], b[3]);
  }
}

static inline __attribute__((always_inline)) void $_add_block(float* sums, uint weights[][4], local const ushort* values, uint id) {
  EACH(j, TILE_K / 16) EACH(d, PADDED_VALUES / 16) {
    uint b[4];
    LOAD_BLOCK(b, VALUE, values, d * 16, j * 16);
    MMA(sums + 8 * d, weights[j], b[0], b[2]);
    MMA(sums + 8 * d + 4, weights[j], b[1], b[3]);
  }
}
