// One work-item for each of the COUNT results of an attention whose keys were cut into SPLITS chunks. For
// each query and chunk the scratch buffer has VALUE_DEPTH sums, their weights' total and the largest score.

ENTRY {
  // In a large program, Intel's CPU runtime lets the spare items past an early return.
  const INDEX i = min(group * GROUP + id, (INDEX)(COUNT - 1));
  const INDEX row = i / VALUE_DEPTH;
  const uint column = i % VALUE_DEPTH;
  global const float* const first = (global const float*)scratch + row * SPLITS * (VALUE_DEPTH + 2);
  float largest = -INFINITY;
  _Pragma("unroll 8") for (INDEX split = 0; split < SPLITS; ++split) largest = fmax(largest, first[split * (VALUE_DEPTH + 2) + VALUE_DEPTH + 1]);
  const float shift = largest == -INFINITY ? 0 : largest;
  float sum = 0, total = 0;
  _Pragma("unroll 8") for (INDEX split = 0; split < SPLITS; ++split) {
    global const float* const chunk = first + split * (VALUE_DEPTH + 2);
    const float decay = exp(chunk[VALUE_DEPTH + 1] - shift);
    sum = fma(chunk[column], decay, sum);
    total = fma(chunk[VALUE_DEPTH], decay, total);
  }
  if (i == group * GROUP + id) FINISH(row / QUERIES, row % QUERIES, column, sum, total);
}
