// attention.cl on NVIDIA's tensor cores, for the 16-bit floats that MMA multiplies and PACK makes. Each warp
// has 16 queries, and keeps them, their scores and their sums in registers, as ptx.cl lays those out. The
// next keys and values travel while it works on the last ones. The keys are never split.

#define EACH(i, count) _Pragma("unroll") for (uint i = 0; i < count; ++i)
#define STAGE_SIZE (KEY_SIZE + VALUE_SIZE > QUERY_SIZE ? KEY_SIZE + VALUE_SIZE : QUERY_SIZE)
#define SEND_BLOCK(stage, first_key)                                                                      \
  FOR_RUNS(KEY, TILE_K, PADDED, SEND(KEY, room + (stage) * STAGE_SIZE, (long)(first_key) + x, k))         \
  FOR_RUNS(VALUE, PADDED_VALUES, TILE_K, SEND(VALUE, room + (stage) * STAGE_SIZE + KEY_SIZE, x, (long)(first_key) + k)) \
  END_SENDING()
// Four neighbouring lanes share a query.
#define ACROSS_LANES(value, combine)    \
  {                                     \
    float other;                        \
    FROM_OTHER_LANE(other, value, 1);   \
    value = combine(value, other);      \
    FROM_OTHER_LANE(other, value, 2);   \
    value = combine(value, other);      \
  }

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void NAME(PARAMETERS) {
  local ushort room[2 * STAGE_SIZE] __attribute__((aligned(32)));
  const uint id = get_local_id(0) % GROUP;
  const INDEX tiles = (QUERIES + TILE_Q - 1) / TILE_Q;
  // The last queries come first, since under a causal mask they take longest.
  const INDEX first_query = (tiles - 1 - (INDEX)get_group_id(0) % tiles) * TILE_Q;
  const INDEX batch = (INDEX)get_group_id(0) / tiles;
  const INDEX query = first_query + id / 32 * 16 + id % 32 / 4;  // And the eighth after it.
  const INDEX end = IS_CAUSAL ? min((INDEX)KEYS, first_query + TILE_Q) : (INDEX)KEYS;
  const bool is_whole = false;
  const float factor = FACTOR;

  FOR_RUNS(QUERY, TILE_Q, PADDED, SEND(QUERY, room + STAGE_SIZE, (long)first_query + x, k))
  SEND_BLOCK(0, 0);
  AWAIT_ALL_BUT(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  uint queries[PADDED / 16][4];
  EACH(d, PADDED / 16) { LOAD_BLOCK(queries[d], QUERY, room + STAGE_SIZE, id / 32 * 16, d * 16); }

  float sums[PADDED_VALUES / 8][4], totals[2] = {0, 0}, largest[2] = {-INFINITY, -INFINITY};
  EACH(j, PADDED_VALUES / 8) EACH(e, 4) sums[j][e] = 0;
  _Pragma("unroll 1") for (INDEX first_key = 0; first_key < end; first_key += TILE_K) {
    const uint stage = first_key / TILE_K % 2;
    AWAIT_ALL_BUT(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (first_key + TILE_K < end) { SEND_BLOCK(1 - stage, first_key + TILE_K); }
    local const ushort* const keys = room + stage * STAGE_SIZE;

    float scores[TILE_K / 8][4];
    EACH(j, TILE_K / 8) EACH(e, 4) scores[j][e] = 0;
    EACH(d, PADDED / 16) EACH(j, TILE_K / 16) {
      uint b[4];
      LOAD_BLOCK(b, KEY, keys, j * 16, d * 16);
      MMA(scores[2 * j], queries[d], b[0], b[2]);
      MMA(scores[2 * j + 1], queries[d], b[1], b[3]);
    }
    EACH(i, 2) {
      float most = largest[i];
      EACH(j, TILE_K / 8) EACH(e, 2) {
        float* const score = &scores[j][2 * i + e];
        *score = SCORE(batch, query + 8 * i, first_key + j * 8 + id % 4 * 2 + e, *score * factor);
        most = fmax(most, *score);
      }
      ACROSS_LANES(most, fmax)
      const float shift = most == -INFINITY ? 0 : most;
      const float decay = native_exp(largest[i] - shift);
      largest[i] = most;
      totals[i] *= decay;
      EACH(j, PADDED_VALUES / 8) EACH(e, 2) sums[j][2 * i + e] *= decay;
      EACH(j, TILE_K / 8) EACH(e, 2) totals[i] += scores[j][2 * i + e] = native_exp(scores[j][2 * i + e] - shift);
    }
    EACH(j, TILE_K / 16) {
      uint weights[4];
      EACH(e, 4) PACK(weights[e], scores[2 * j + e / 2][e % 2 * 2], scores[2 * j + e / 2][e % 2 * 2 + 1]);
      EACH(d, PADDED_VALUES / 16) {
        uint b[4];
        LOAD_BLOCK(b, VALUE, keys + KEY_SIZE, d * 16, j * 16);
        MMA(sums[2 * d], weights, b[0], b[2]);
        MMA(sums[2 * d + 1], weights, b[1], b[3]);
      }
    }
  }

  EACH(i, 2) {
    ACROSS_LANES(totals[i], add_float32)
    EACH(j, PADDED_VALUES / 8) EACH(e, 2) {
      const uint column = j * 8 + id % 4 * 2 + e;
      if (query + 8 * i < QUERIES && column < VALUE_DEPTH) FINISH(batch, query + 8 * i, column, sums[j][2 * i + e], totals[i]);
    }
  }
}

#undef EACH
#undef STAGE_SIZE
#undef SEND_BLOCK
#undef ACROSS_LANES
