// A running COMBINE in type T along the middle axis of [outer, LENGTH, INNER], which is cut into
// CHUNKS of CHUNK elements. Each of COUNT work-items walks one chunk.
//
// It starts from START(outer, chunk, inner) and reads ELEMENT(outer, i, inner). After each element
// it calls EACH(outer, i, inner, value), and after the last LAST(outer, chunk, inner, value).

kernel void NAME(PARAMETERS) {
  const INDEX item = get_global_id(0);
  if (item >= COUNT) return;
  const INDEX inner = item % INNER;
  const INDEX chunk = item / INNER % CHUNKS;
  const INDEX outer = item / INNER / CHUNKS;
  const INDEX end = min((INDEX)LENGTH, (INDEX)((chunk + 1) * CHUNK));
  T value = START(outer, chunk, inner);
  for (INDEX i = chunk * CHUNK; i < end; ++i) {
    value = COMBINE(value, ELEMENT(outer, i, inner));
    EACH(outer, i, inner, value);
  }
  LAST(outer, chunk, inner, value);
}
