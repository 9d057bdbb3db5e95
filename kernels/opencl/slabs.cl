// A work-group of GROUP items brings slabs of its operands to local memory. An operand S is seen as
// [x, k], and has these macros:
//   S_FIND(batch, x, k, is_whole, &is_there)  points at S_WIDTH adjacent elements, if they are there
//   S_READ(batch, x, k, is_whole)             gives them as an S_TYPE, or else zeros
//   S_ALONG_K                                 whether they follow each other along k, and not along x
//   S_IS_TURNED                               whether they do so although its memory runs along x
//   S_AT(x, k)                                where they go in a slab, of S_SIZE elements
//   S_X_STEP, S_K_STEP                        the strides there, unless it is SWIZZLED
//   S_DISTANCE(x, k)                          how far a step takes one in memory, if it IS_STRIDED

// Warpgroups read panels of `lines` lines, each of 128 bytes. Within a line the runs of 16 bytes change
// places, so that the same run of any 8 lines lies in different banks.
#define PER_LINE (128 / (uint)sizeof(T))
#define SWIZZLED(line, along, lines) \
  (((along) / PER_LINE * (lines) + (line)) * PER_LINE + ((along) % PER_LINE ^ (line) % 8 * (PER_LINE / 8)))

#define EACH(i, count) _Pragma("unroll") for (uint i = 0; i < count; ++i)
#define RUNS(S, SIDE, DEPTH) (SIDE * DEPTH / S##_WIDTH)
#define LOADS(S, SIDE, DEPTH) ((RUNS(S, SIDE, DEPTH) + GROUP - 1) / GROUP)
// Visits the runs of a slab that an item fetches. Neighbours fetch neighbours. Positions are long,
// which cannot wrap round, so that the runs' addresses differ by constants.
#define FOR_RUNS(S, SIDE, DEPTH, action)                                                                \
  _Pragma("unroll") for (uint n = 0; n < LOADS(S, SIDE, DEPTH); ++n) {                                  \
    const bool is_by_k = S##_ALONG_K && !S##_IS_TURNED;                                                 \
    const uint line = is_by_k ? DEPTH / S##_WIDTH : S##_IS_TURNED ? SIDE : SIDE / S##_WIDTH;            \
    const uint along = GROUP % line == 0 ? id % line : (id + n * GROUP) % line;                         \
    const long across = GROUP % line == 0 ? id / line + (long)n * (GROUP / line) : (id + n * GROUP) / line; \
    const long x = is_by_k ? across : S##_IS_TURNED ? along : along * S##_WIDTH;                        \
    const long k = is_by_k ? along * S##_WIDTH : S##_IS_TURNED ? across * S##_WIDTH : across;           \
    if (RUNS(S, SIDE, DEPTH) % GROUP == 0 || id + n * GROUP < RUNS(S, SIDE, DEPTH)) action;             \
  }

// The actions. `whole_x` and `whole_k` count from the start of the operand.
#define FETCH(S, slab, whole_x, whole_k) next_##S[n] = S##_READ(batch, whole_x, whole_k, is_whole)
#define PUT(S, slab, whole_x, whole_k) PUT_RUN(S, slab, next_##S[n])
#define BRING(S, slab, whole_x, whole_k) PUT_RUN(S, slab, S##_READ(batch, whole_x, whole_k, is_whole))
#define PUT_RUN(S, slab, value)                                                                \
  {                                                                                            \
    const S##_TYPE run = value;                                                                \
    local T* const to = slab + S##_AT(x, k);                                                    \
    const uint step = S##_ALONG_K ? S##_K_STEP : S##_X_STEP;                                   \
    if (step == 1) *(local S##_TYPE*)to = run;                                                 \
    else _Pragma("unroll") for (uint e = 0; e < S##_WIDTH; ++e) to[e * step] = ((const T*)&run)[e]; \
  }
#define SEND(S, slab, whole_x, whole_k)                                                        \
  {                                                                                            \
    bool is_there;                                                                             \
    global const T* const from = S##_FIND(batch, whole_x, whole_k, is_whole, &is_there);       \
    SEND_BYTES(slab + S##_AT((uint)x, (uint)k), from, sizeof(S##_TYPE), is_there);             \
  }

// Where an item's runs of a SWIZZLED slab lie at even distances, it need find only the first, and only once.
// Left to itself the compiler finds each anew, with a dozen instructions. The pins keep it from that.
#define ARE_EVEN(S, SIDE, DEPTH) \
  (WARPGROUPS && S##_IS_STRIDED && RUNS(S, SIDE, DEPTH) % GROUP == 0 && GROUP % (8 * (S##_ALONG_K ? DEPTH : SIDE) / S##_WIDTH) == 0)
#define FIND_FIRST_RUN(S, SIDE, DEPTH, origin)                                 \
  const long S##_origin = origin;                                              \
  uint S##_x, S##_k, S##_to;                                                   \
  global const T* S##_from;                                                    \
  FOR_RUNS(S, SIDE, DEPTH, if (n == 0 && ARE_EVEN(S, SIDE, DEPTH)) {           \
    bool is_there;                                                             \
    S##_from = S##_FIND(batch, S##_origin + x, k, true, &is_there);            \
    S##_x = x; S##_k = k; S##_to = S##_AT((uint)x, (uint)k);                   \
    PIN_POINTER(S##_from); PIN_WORD(S##_x); PIN_WORD(S##_k); PIN_WORD(S##_to); \
  })
// `first_x` counts from that origin.
#define SEND_SLAB(S, SIDE, DEPTH, slab, first_x, first_k)                                               \
  if (ARE_EVEN(S, SIDE, DEPTH)) {                                                                       \
    const uint id = 0; /* The first item's places are the distances. */                                 \
    global const T* const from = S##_from + S##_DISTANCE(first_x, first_k);                             \
    local T* const to = slab + S##_to;                                                                  \
    FOR_RUNS(S, SIDE, DEPTH, {                                                                          \
      bool is_there;                                                                                    \
      S##_FIND(batch, S##_origin + first_x + S##_x + x, first_k + S##_k + k, false, &is_there);         \
      SEND_BYTES(to + S##_AT((uint)x, (uint)k), from + S##_DISTANCE(x, k), sizeof(S##_TYPE), is_there); \
    })                                                                                                  \
  } else {                                                                                              \
    FOR_RUNS(S, SIDE, DEPTH, SEND(S, slab, S##_origin + first_x + x, first_k + k))                      \
  }

// The part of a SWIZZLED slab that starts there.
#define MATRIX_AT(S, slab, SIDE, DEPTH, first_x, first_k) MATRIX(slab, S##_AT(first_x, first_k), S##_ALONG_K ? SIDE : DEPTH)

// A warp loads 16 x 16 halves of a slab. The four words are a left operand of the tensor cores. As a right
// one, words 0 and 2 are the first 8 columns, and the others the next.
#define LOAD_BLOCK(words, S, slab, first_x, first_k)                                               \
  LOAD_MATRICES(words, (slab) + ((first_x) + id / 8 % 2 * 8 + (S##_ALONG_K ? id % 8 : 0)) * S##_X_STEP + \
                           ((first_k) + id / 16 % 2 * 8 + (S##_ALONG_K ? 0 : id % 8)) * S##_K_STEP, !S##_ALONG_K)

// A float as a high and a low TF32 part, or unless the kernel SPLITS, rounded to the high one.
// The cores ignore the last 13 bits. A NaN stays one, in the low part at least.
#define SPLIT(high, low, element)                                            \
  {                                                                          \
    const float whole = element;                                             \
    high = (as_uint(whole) + 0x1000) & 0xffffe000;                           \
    low = as_uint(whole - as_float(high));                                   \
    if (!SPLITS) ROUND_TO_TF32(high, whole);                                 \
  }
// Puts the high parts of four floats into a slab, and the low ones into its second half.
#define PUT_PARTS(S, slab, whole_x, whole_k)                                         \
  {                                                                                  \
    uint high[4], low[4];                                                            \
    EACH(e, 4) SPLIT(high[e], low[e], ((const float*)&next_##S[n])[e])               \
    local uint4* const to = (local uint4*)(slab + S##_AT((uint)x, (uint)k));         \
    *to = (uint4)(high[0], high[1], high[2], high[3]);                               \
    to[S##_SIZE / 8] = (uint4)(low[0], low[1], low[2], low[3]);                      \
  }
