// The lowest and the highest BIAS(batch, query, key) in each block of an attention, for attention_halves.cl.
// A work-group takes a block of RANGE_QUERIES x TILE_K. BATCH_OF(matrix) is a head with that matrix of biases.

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void NAME(PARAMETERS) {
  local float room[GROUP];
  const uint id = get_local_id(0) % GROUP;
  const INDEX group = get_group_id(0);
  const INDEX batch = BATCH_OF(group / BLOCKS / RANGE_TILES);
  const INDEX key = min((INDEX)(group % BLOCKS * TILE_K + id % TILE_K), (INDEX)(KEYS - 1));
  const INDEX first_query = group / BLOCKS % RANGE_TILES * TILE_Q;
  float lowest = INFINITY, highest = -INFINITY;
  _Pragma("unroll 32") for (uint row = 0; row < RANGE_QUERIES; row += GROUP / TILE_K) {
    const float bias = BIAS(batch, min((INDEX)(first_query + row + id / TILE_K), (INDEX)(QUERIES - 1)), key);
    lowest = fmin(lowest, bias);
    highest = maximum_float32(highest, bias);
  }
  REDUCE_ROW(float, fmin, lowest, GROUP)
  REDUCE_ROW(float, maximum_float32, highest, GROUP)
  if (id == 0) ((global float2*)scratch)[group] = (float2)(lowest, highest);
}
