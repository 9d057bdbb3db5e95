// A work-group of GROUP items brings slabs of its operands to local memory. An operand S is seen as
// [x, k], and has these macros:
//   S_FIND(batch, x, k, is_whole, &is_there)  points at S_WIDTH adjacent elements, if they are there
//   S_READ(batch, x, k, is_whole)             gives them as an S_TYPE, or else zeros
//   S_ALONG_K                                 whether they follow each other along k, and not along x
//   S_X_STEP, S_K_STEP                        the strides in a slab, of S_SIZE elements

#define RUNS(S, SIDE, DEPTH) (SIDE * DEPTH / S##_WIDTH)
#define LOADS(S, SIDE, DEPTH) ((RUNS(S, SIDE, DEPTH) + GROUP - 1) / GROUP)
// Visits the runs of a slab that an item fetches. Neighbours fetch neighbours. Positions are long,
// which cannot wrap round, so that the runs' addresses differ by constants.
#define FOR_RUNS(S, SIDE, DEPTH, action)                                                                \
  _Pragma("unroll") for (uint n = 0; n < LOADS(S, SIDE, DEPTH); ++n) {                                  \
    const uint line = (S##_ALONG_K ? DEPTH : SIDE) / S##_WIDTH;                                         \
    const uint along = (GROUP % line == 0 ? id % line : (id + n * GROUP) % line) * S##_WIDTH;           \
    const long across = GROUP % line == 0 ? id / line + (long)n * (GROUP / line) : (id + n * GROUP) / line; \
    const long x = S##_ALONG_K ? across : along;                                                        \
    const long k = S##_ALONG_K ? along : across;                                                        \
    if (RUNS(S, SIDE, DEPTH) % GROUP == 0 || id + n * GROUP < RUNS(S, SIDE, DEPTH)) action;             \
  }

// The actions. `whole_x` and `whole_k` count from the start of the operand.
#define FETCH(S, slab, whole_x, whole_k) next_##S[n] = S##_READ(batch, whole_x, whole_k, is_whole)
#define PUT(S, slab, whole_x, whole_k) PUT_RUN(S, slab, next_##S[n])
#define BRING(S, slab, whole_x, whole_k) PUT_RUN(S, slab, S##_READ(batch, whole_x, whole_k, is_whole))
#define PUT_RUN(S, slab, value)                                                                \
  {                                                                                            \
    const S##_TYPE run = value;                                                                \
    local T* const to = slab + x * S##_X_STEP + k * S##_K_STEP;                                \
    const uint step = S##_ALONG_K ? S##_K_STEP : S##_X_STEP;                                   \
    if (step == 1) *(local S##_TYPE*)to = run;                                                 \
    else _Pragma("unroll") for (uint e = 0; e < S##_WIDTH; ++e) to[e * step] = ((const T*)&run)[e]; \
  }
#define SEND(S, slab, whole_x, whole_k)                                                        \
  {                                                                                            \
    bool is_there;                                                                             \
    global const T* const from = S##_FIND(batch, whole_x, whole_k, is_whole, &is_there);       \
    SEND_BYTES(slab + x * S##_X_STEP + k * S##_K_STEP, from, sizeof(S##_TYPE), is_there);      \
  }

// A warp loads 16 x 16 halves of a slab. The four words are a left operand of the tensor cores. As a right
// one, words 0 and 2 are the first 8 columns, and the others the next.
#define LOAD_BLOCK(words, S, slab, first_x, first_k)                                               \
  LOAD_MATRICES(words, (slab) + ((first_x) + id / 8 % 2 * 8 + (S##_ALONG_K ? id % 8 : 0)) * S##_X_STEP + \
                           ((first_k) + id / 16 % 2 * 8 + (S##_ALONG_K ? 0 : id % 8)) * S##_K_STEP, !S##_ALONG_K)
