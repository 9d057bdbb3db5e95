// Attention for a lone query, as in decoding, whose time is that of waiting for memory. A work-group takes
// one query of one head past the keys. Each LANES of its items are a row, which has TOGETHER keys and their
// values on their way at once, and a softmax of its own. The rows' softmaxes are put together at the end.
// The keys may be cut into SPLITS chunks of CHUNK, whose results attention_merge.cl puts together.
//
// The operands are as in attention.cl, but are not brought to local memory. An item has OWN of their depth.
// BIASED(product, BIAS(batch, query, key)) is a score. IS_SPLIT says that SPLITS can be more than 1.

#define ROWS (GROUP / LANES)
#define LINE (LANES * OWN + 1)  // A row's sums, and then the total of its weights.
#define READ_OWN(S, to, x, k)                                  \
  EACH(run, OWN / S##_WIDTH) {                                 \
    const uint d = lane * OWN + run * S##_WIDTH;               \
    const S##_TYPE read = S##_READ(batch, x, k, false);        \
    EACH(e, S##_WIDTH) to[run * S##_WIDTH + e] = ((const float*)&read)[e]; \
  }

ENTRY {
  local float* const parts = (local float*)local_room;
  local float* const lines = parts + TOGETHER * GROUP;
  const uint lane = id % LANES, row = id / LANES;
  const INDEX split = group % SPLITS, query = group / SPLITS % QUERIES, batch = group / SPLITS / QUERIES;
  const INDEX end = min((INDEX)((split + 1) * CHUNK), IS_CAUSAL ? min((INDEX)KEYS, query + 1) : (INDEX)KEYS);
  const float factor = FACTOR;

  float own_query[OWN], sums[OWN], total = 0, largest = -INFINITY;
  READ_OWN(QUERY, own_query, query, d)
  EACH(i, OWN) sums[i] = 0;
  // At least one trip: PoCL 6 aborts if a group can skip the barriers.
  for (INDEX first = split * CHUNK; first < max(end, (INDEX)(split * CHUNK + 1)); first += TOGETHER * ROWS) {
    float keys[TOGETHER][OWN] = {{0}}, values[TOGETHER][OWN] = {{0}}, scores[TOGETHER] = {0};
    if (end > 0) EACH(t, TOGETHER) {
      const INDEX key = min(first + t * ROWS + row, end - 1);
      READ_OWN(KEY, keys[t], key, d)
      READ_OWN(VALUE, values[t], d, key)
      scores[t] = BIAS(batch, query, key);
    }
    EACH(t, TOGETHER) {
      float part = 0;
      EACH(i, OWN) part = fma(own_query[i], keys[t][i], part);
      parts[t * GROUP + id] = part;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    float most = largest;
    EACH(t, TOGETHER) {
      float product = 0;
      EACH(i, LANES) product += parts[t * GROUP + row * LANES + i];
      scores[t] = first + t * ROWS + row < end ? BIASED(product * factor, scores[t]) : -INFINITY;
      most = fmax(most, scores[t]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const float shift = most == -INFINITY ? 0 : most;
    const float decay = exp(largest - shift);
    largest = most;
    total *= decay;
    EACH(i, OWN) sums[i] *= decay;
    EACH(t, TOGETHER) {
      const float weight = exp(scores[t] - shift);
      total += weight;
      if (first + t * ROWS + row < end) EACH(i, OWN) sums[i] = fma(weight, values[t][i], sums[i]);
    }
  }

  if (lane == 0) parts[row] = largest;
  barrier(CLK_LOCAL_MEM_FENCE);
  float most = largest;
  _Pragma("unroll 32") for (uint other = 0; other < ROWS; ++other) most = fmax(most, parts[other]);
  const float decay = exp(largest - (most == -INFINITY ? 0 : most));
  EACH(i, OWN) lines[row * LINE + lane * OWN + i] = sums[i] * decay;
  if (lane == 0) lines[row * LINE + LINE - 1] = total * decay;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint column = id; column < VALUE_DEPTH; column += GROUP) {
    float sum = 0, weights = 0;
    _Pragma("unroll 32") for (uint other = 0; other < ROWS; ++other) {
      sum += lines[other * LINE + column];
      weights += lines[other * LINE + LINE - 1];
    }
#if IS_SPLIT
    if (SPLITS > 1) {
      global float* const chunk = (global float*)scratch + group * (VALUE_DEPTH + 2);
      chunk[column] = sum;
      if (column == 0) chunk[VALUE_DEPTH] = weights, chunk[VALUE_DEPTH + 1] = most;
      continue;
    }
#endif
    FINISH(batch, query, column, sum, weights);
  }
}

#undef ROWS
#undef LINE
#undef READ_OWN
