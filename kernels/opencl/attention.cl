// Attention, with no more than a block of scores at a time. A work-group takes TILE_Q queries of one head
// past the keys, TILE_K at a time. When a query's largest score grows, what it has summed so far is scaled
// down.
//
// The operands are as in slabs.cl: QUERY is [query, DEPTH], KEY is [key, DEPTH], and VALUE is
// [VALUE_DEPTH, key]. Their slabs have room for both depths rounded up, as PADDED and PADDED_VALUES.
//   FACTOR                                    what the products are multiplied by
//   SCORE(batch, query, key, product)         the score that comes of such a product, or -inf
//   FINISH(batch, query, column, sum, total)  stores a result, from the sum and the total of its weights
//
// The items form a grid of GRID_Q x LANES. The lanes of a row share its queries, and take turns along the
// keys and along the values' depth.

#define OWN_Q (TILE_Q / GRID_Q)
#define OWN_K (TILE_K / LANES)
#define OWN_V (PADDED_VALUES / LANES)
#define ROW(i) (i * GRID_Q + id / LANES)

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void NAME(PARAMETERS) {
  local float queries[QUERY_SIZE] __attribute__((aligned(16)));
  local float block[KEY_SIZE > VALUE_SIZE ? KEY_SIZE : VALUE_SIZE] __attribute__((aligned(16)));
  local float weights[TILE_Q][TILE_K + 1];
  local float parts[TILE_Q][LANES];
  const uint id = get_local_id(0) % GROUP;
  const uint lane = id % LANES;
  const INDEX tiles = (QUERIES + TILE_Q - 1) / TILE_Q;
  const INDEX first_query = (INDEX)get_group_id(0) % tiles * TILE_Q;
  const INDEX batch = (INDEX)get_group_id(0) / tiles;
  const INDEX end = IS_CAUSAL ? min((INDEX)KEYS, first_query + TILE_Q) : (INDEX)KEYS;
  const bool is_whole = false;
  const float factor = FACTOR;

  float sums[OWN_Q][OWN_V], totals[OWN_Q], largest[OWN_Q];
  EACH(i, OWN_Q) {
    totals[i] = 0, largest[i] = -INFINITY;
    EACH(j, OWN_V) sums[i][j] = 0;
  }
  FOR_RUNS(QUERY, TILE_Q, PADDED, BRING(QUERY, queries, (long)first_query + x, k))
  // At least one trip, in which SCORE may hide every key: PoCL 6 aborts if a group can skip the barriers.
  for (INDEX first_key = 0; first_key < max(end, (INDEX)1); first_key += TILE_K) {
    FOR_RUNS(KEY, TILE_K, PADDED, BRING(KEY, block, (long)first_key + x, k))
    barrier(CLK_LOCAL_MEM_FENCE);
    float scores[OWN_Q][OWN_K];
    EACH(i, OWN_Q) EACH(j, OWN_K) scores[i][j] = 0;
    for (uint d = 0; d < PADDED; d += 4) {
      float4 keys[OWN_K];
      EACH(j, OWN_K) keys[j] = *(local const float4*)(block + (j * LANES + lane) * KEY_X_STEP + d);
      EACH(i, OWN_Q) {
        const float4 q = *(local const float4*)(queries + ROW(i) * QUERY_X_STEP + d);
        EACH(j, OWN_K) scores[i][j] = fma(q.w, keys[j].w, fma(q.z, keys[j].z, fma(q.y, keys[j].y, fma(q.x, keys[j].x, scores[i][j]))));
      }
    }
    EACH(i, OWN_Q) {
      float most = largest[i];
      EACH(j, OWN_K) {
        scores[i][j] = SCORE(batch, first_query + ROW(i), first_key + j * LANES + lane, scores[i][j] * factor);
        most = fmax(most, scores[i][j]);
      }
      parts[ROW(i)][lane] = most;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_RUNS(VALUE, PADDED_VALUES, TILE_K, BRING(VALUE, block, x, (long)first_key + k))
    EACH(i, OWN_Q) {
      float most = largest[i];
      for (uint other = 0; other < LANES; ++other) most = fmax(most, parts[ROW(i)][other]);
      const float shift = most == -INFINITY ? 0 : most;
      const float decay = exp(largest[i] - shift);
      largest[i] = most;
      totals[i] *= decay;
      EACH(j, OWN_V) sums[i][j] *= decay;
      EACH(j, OWN_K) totals[i] += weights[ROW(i)][j * LANES + lane] = exp(scores[i][j] - shift);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    _Pragma("unroll 4") for (uint key = 0; key < TILE_K; ++key) {
      EACH(j, OWN_V) {
        const float value = block[key * VALUE_K_STEP + j * LANES + lane];
        EACH(i, OWN_Q) sums[i][j] = fma(weights[ROW(i)][key], value, sums[i][j]);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  EACH(i, OWN_Q) parts[ROW(i)][lane] = totals[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  EACH(i, OWN_Q) {
    float total = 0;
    for (uint other = 0; other < LANES; ++other) total += parts[ROW(i)][other];
    EACH(j, OWN_V) {
      if (first_query + ROW(i) < QUERIES && j * LANES + lane < VALUE_DEPTH)
        FINISH(batch, first_query + ROW(i), j * LANES + lane, sums[i][j], total);
    }
  }
}

#undef OWN_Q
#undef OWN_K
#undef OWN_V
#undef ROW
