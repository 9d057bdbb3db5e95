// attention.cl on NVIDIA's tensor cores, for the 16-bit floats that PACK makes. Each warp has 16 queries, and
// keeps their scores and their sums in registers, as ptx.cl lays those out. The next keys and values
// travel while it works on the last ones. The keys are never split.
//
//   RANGE(batch, tile, block)   the lowest and the highest bias there, or NaN if they are not known
//   FINISH_PAIR(batch, query, column, first, second, total)
//
// attention_warps.cl or attention_warpgroups.cl comes first, with the two products.

#define STAGE_SIZE (KEY_SIZE + VALUE_SIZE)
// Warps take their queries into registers, and then the second stage takes their place.
#define QUERIES_START ((WARPGROUPS ? 2 : 1) * STAGE_SIZE)
#define SEND_BLOCK(block)                                                                                 \
  if ((block) < blocks) {                                                                                 \
    local T* const stage = room + (block) % 2 * STAGE_SIZE;                                               \
    SEND_SLAB(KEY, TILE_K, PADDED, stage, (long)(block) * TILE_K, 0)                                      \
    SEND_SLAB(VALUE, PADDED_VALUES, TILE_K, stage + KEY_SIZE, 0, (long)(block) * TILE_K)                  \
  }                                                                                                       \
  END_SENDING()
// The elements of a lane's query i in `count` columns.
#define OF_QUERY(i, count) EACH(j, count / 8) EACH(e, 2)
#define AT (4 * j + 2 * i + e)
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
  local ushort room[2 * STAGE_SIZE > QUERIES_START + QUERY_SIZE ? 2 * STAGE_SIZE : QUERIES_START + QUERY_SIZE]
      __attribute__((aligned(WARPGROUPS ? 1024 : 32)));
  local uint last_needed;
  const uint id = get_local_id(0) % GROUP;
  const INDEX tiles = (QUERIES + TILE_Q - 1) / TILE_Q;
  // The last queries come first, since under a causal mask they take longest.
  const INDEX tile = tiles - 1 - (INDEX)get_group_id(0) / BATCH;
  const INDEX batch = (INDEX)get_group_id(0) % BATCH;
  const INDEX first_query = tile * TILE_Q;
  const INDEX query = first_query + id / 32 * 16 + id % 32 / 4;  // And the eighth after it.
  const uint blocks = ((IS_CAUSAL ? min((INDEX)KEYS, first_query + TILE_Q) : (INDEX)KEYS) + TILE_K - 1) / TILE_K;
  const bool is_whole = false;
  const float factor = FACTOR;

  FOR_RUNS(QUERY, TILE_Q, PADDED, SEND(QUERY, room + QUERIES_START, (long)first_query + x, k))
  FIND_FIRST_RUN(KEY, TILE_K, PADDED, 0)
  FIND_FIRST_RUN(VALUE, PADDED_VALUES, TILE_K, 0)
  SEND_BLOCK(0);
  if (id == 0) last_needed = UINT_MAX;
  AWAIT_ALL_BUT(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  $_Queries queries;
  $_take_queries(&queries, room + QUERIES_START, id);

  float sums[PADDED_VALUES / 2], totals[2] = {0, 0}, largest[2] = {-INFINITY, -INFINITY};
  EACH(j, PADDED_VALUES / 2) sums[j] = 0;
  _Pragma("unroll 1") for (uint block = 0; block < blocks; ++block) {
    const INDEX first_key = (INDEX)block * TILE_K;
    const float2 range = RANGE(batch, tile, block);
    AWAIT_ALL_BUT(0);
#if WARPGROUPS
    SHOW_TO_WARPGROUPS();
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    SEND_BLOCK(block + 1);
    local const ushort* const keys = room + block % 2 * STAGE_SIZE;
    float scores[TILE_K / 2];
    $_score_block(scores, &queries, keys, id);

    if (range.y < -100) {
      // A mask may be any large negative number. Nothing comes of the block if all its weights round to 0.
      EACH(i, 2) {
        float most = 0;
        OF_QUERY(i, TILE_K) most = fmax(most, fabs(scores[AT]));
        if (query + 8 * i < QUERIES && !(most * fabs(factor) + range.y <= largest[i] - 104 && (largest[i] > -1e30F || range.y == -INFINITY)))
          last_needed = block;
      }
      barrier(CLK_LOCAL_MEM_FENCE);
      if (last_needed != block) continue;
    }

    // Where nothing adjusts the products, their factor becomes part of the exponent.
    const bool is_plain = range.x == 0 && range.y == 0 && factor > 0 && first_key + TILE_K <= (IS_CAUSAL ? min((INDEX)KEYS, first_query + 1) : (INDEX)KEYS);
    if (!is_plain) {
      EACH(i, 2) OF_QUERY(i, TILE_K) scores[AT] = SCORE(batch, query + 8 * i, first_key + j * 8 + id % 4 * 2 + e, scores[AT] * factor);
    }
    float units[2], shifts[2];
    EACH(i, 2) {
      float most = -INFINITY, decay;
      OF_QUERY(i, TILE_K) most = fmax(most, scores[AT]);
      ACROSS_LANES(most, fmax)
      units[i] = is_plain ? factor : 1;
      most = fmax(largest[i], most * units[i]);
      shifts[i] = most == -INFINITY ? 0 : most;
      POWER_OF_2(decay, (largest[i] - shifts[i]) * M_LOG2E_F);
      largest[i] = most;
      totals[i] *= decay;
      OF_QUERY(i, PADDED_VALUES) sums[AT] *= decay;
    }
    if (fmax(fabs(shifts[0]), fabs(shifts[1])) > 512) {
      // The rounding of so large a shift would show in the weights.
      EACH(i, 2) {
        OF_QUERY(i, TILE_K) scores[AT] = scores[AT] * units[i] - shifts[i];
        units[i] = 1, shifts[i] = 0;
      }
    }
    EACH(i, 2) OF_QUERY(i, TILE_K) {
      POWER_OF_2(scores[AT], fma(scores[AT], units[i] * M_LOG2E_F, shifts[i] * -M_LOG2E_F));
      totals[i] += scores[AT];
    }
    uint weights[TILE_K / 16][4];
    EACH(j, TILE_K / 16) EACH(e, 4) PACK(weights[j][e], scores[8 * j + 2 * e], scores[8 * j + 2 * e + 1]);
    $_add_block(sums, weights, keys + KEY_SIZE, id);
  }

  EACH(i, 2) {
    ACROSS_LANES(totals[i], add_float32)
    EACH(j, PADDED_VALUES / 8) {
      const uint column = j * 8 + id % 4 * 2;
      if (query + 8 * i < QUERIES && column < VALUE_DEPTH)
        FINISH_PAIR(batch, query + 8 * i, column, sums[4 * j + 2 * i], sums[4 * j + 2 * i + 1], totals[i]);
    }
  }
}

#undef STAGE_SIZE
#undef QUERIES_START
#undef SEND_BLOCK
#undef OF_QUERY
#undef AT
#undef ACROSS_LANES
