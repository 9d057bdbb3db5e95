// out[b, o, k, i] = TABLE[b, o, INDICES[b, k], i], with one work-item for each of COUNT elements.
// The sizes of o, k and i are OUTER, PICKS and INNER; an index must be below ROWS.

kernel void NAME(PARAMETERS) {
  const INDEX i = get_global_id(0);
  if (i >= COUNT) return;
  const INDEX slab = i / INNER / PICKS;
  const long index = INDICES[slab / OUTER * PICKS + i / INNER % PICKS];
  if (index < 0 || index >= ROWS) {
    REPORT_INDEX(INDICES, COUNT / INNER / OUTER, ROWS)
    return;
  }
  out[i] = TABLE[(slab * ROWS + (INDEX)index) * INNER + i % INNER];
}
