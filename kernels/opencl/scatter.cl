// out[b, o, r, i] is TABLE[b, o, r, i], after it has taken in UPDATES[b, o, k, i] by COMBINE for each
// k with INDICES[b, k] == r. The sizes of o, r, k and i are OUTER, ROWS, PICKS and INNER.
//
// ORDER(b, j) lists the k by their index. So each of the COUNT elements has a work-item that finds
// its own updates and takes them in order, which needs no atomics and gives the same bits each time.

kernel void NAME(PARAMETERS) {
  const INDEX i = get_global_id(0);
  if (i >= COUNT) return;
  const INDEX slab = i / INNER / ROWS;
  const INDEX batch = slab / OUTER;
  const long row = i / INNER % ROWS;
#define INDEX_AT(j) INDICES[batch * PICKS + ORDER(batch, j)]
  if (row == 0 && i % INNER == 0 && (INDEX_AT(0) < 0 || INDEX_AT(PICKS - 1) >= ROWS)) {
    REPORT_INDEX(INDICES, (ulong)(COUNT / INNER / ROWS / OUTER) * PICKS, ROWS)
  }
  INDEX low = 0;
  for (INDEX high = PICKS; low < high;) {
    const INDEX middle = low + (high - low) / 2;
    if (INDEX_AT(middle) < row) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  T value = TABLE[i];
  for (; low < PICKS && INDEX_AT(low) == row; ++low) {
    value = COMBINE(value, UPDATES[(slab * PICKS + ORDER(batch, low)) * INNER + i % INNER]);
  }
  out[i] = value;
#undef INDEX_AT
}
