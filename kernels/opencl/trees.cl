// Decision trees, as kernels/forest.h lays them out: in0 has the features, in1 the splits of WORDS
// words each, in2 the trees and in3 the leaves. A work-item takes one row through all trees, for
// SHARE of the TARGETS.

kernel void NAME(PARAMETERS) {
  const INDEX i = get_global_id(0);
  if (i >= COUNT) return;
  const INDEX row = i / SHARES;
  const int first = i % SHARES * SHARE;
  T totals[SHARE];
  T lost[SHARE];  // What rounding has taken from each sum. A vote that is a tie must stay one.
  for (int k = 0; k < SHARE; ++k) {
    totals[k] = START;
    lost[k] = 0;
  }
  for (int tree = 0; tree < TREES; ++tree) {
    const int skipped = first - in2[3 * tree + 1];
    const int width = in2[3 * tree + 2];
    if (skipped >= width || skipped + SHARE <= 0) continue;
    int link = in2[3 * tree];
    while (link >= 0) {
      global const int* split = in1 + (INDEX)link * WORDS;
      const int feature = split[FEATURE];
      const T x = in0[row * COLUMNS + (feature >> 1)];
      const bool is_low = x <= THRESHOLD(split) || (x != x && (feature & 1));
      link = split[FEATURE + (is_low ? 1 : 2)];
    }
    for (int k = 0; k < SHARE; ++k) {
      if (skipped + k < 0 || skipped + k >= width) continue;
      const T leaf = in3[~link + skipped + k];
      const T total = COMBINE(totals[k], leaf);
      const T taken = total - totals[k];
      lost[k] += (totals[k] - (total - taken)) + (leaf - taken);
      totals[k] = total;
    }
  }
  for (int k = 0; k < SHARE && first + k < TARGETS; ++k)
    out[row * TARGETS + first + k] = ADDS && isfinite(lost[k]) ? totals[k] + lost[k] : totals[k];
}
