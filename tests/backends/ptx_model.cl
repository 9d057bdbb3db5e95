// kernels/opencl/ptx.cl in plain OpenCL, after the PTX manual. The lanes of a warp show each other their
// registers in EXCHANGE, which has eight words for each work-item. Copies arrive at once.

#define LANE ((uint)get_local_id(0) % 32)
#define OF_LANE(lane) (EXCHANGE + (get_global_id(0) - LANE + (lane)) * 8)
#define SHOWING(show, use)         \
  {                                \
    show;                          \
    barrier(CLK_GLOBAL_MEM_FENCE); \
    use;                           \
    barrier(CLK_GLOBAL_MEM_FENCE); \
  }

static void send_bytes(local uchar* to, global const uchar* from, uint bytes, bool is_there) {
  const bool is_aligned = (size_t)to % bytes == 0 && (!is_there || (size_t)from % bytes == 0);
  for (uint i = 0; i < bytes; ++i) to[i] = !is_aligned ? 255 : is_there ? from[i] : 0;
}
#define SEND_BYTES(to, from, bytes, is_there) send_bytes((local uchar*)(to), (global const uchar*)(from), bytes, is_there)
#define END_SENDING()
#define AWAIT_ALL_BUT(groups)

enum { TF32, FLOAT16, BFLOAT16 };

static float number_in(uint word, uint which, int kind) {
  const ushort bits = word >> 16 * which;
  return kind == TF32 ? as_float(word & 0xffffe000) : kind == FLOAT16 ? from_float16(bits) : from_bfloat16(bits);
}

// Words 0 to 3 are the left operand: rows 8 on in the odd ones, the second half of the depth in the last
// two. Words 4 and 5 are the halves of the right one. Within each, lane l has row or column l / 4.
static __attribute__((noinline)) float4 product_for(global const uint* warp, uint lane, int kind) {
  const uint each = kind == TF32 ? 1 : 2;
  float sums[4] = {0, 0, 0, 0};
  for (uint i = 0; i < 4; ++i) {
    for (uint k = 0; k < 8 * each; ++k) {
      const uint later = k / (4 * each), holder = k / each % 4;
      sums[i] += number_in(warp[(lane / 4 * 4 + holder) * 8 + i / 2 + 2 * later], k % each, kind) *
                 number_in(warp[((lane % 4 * 2 + i % 2) * 4 + holder) * 8 + 4 + later], k % each, kind);
    }
  }
  return vload4(0, sums);
}
#define MMA_OF(kind, sum, a, b0, b1)                                       \
  SHOWING(vstore8((uint8)((a)[0], (a)[1], (a)[2], (a)[3], b0, b1, 0, 0), 0, OF_LANE(LANE)), \
          vstore4(vload4(0, sum) + product_for(OF_LANE(0), LANE, kind), 0, sum))
#define MMA_tf32(sum, a, b0, b1) MMA_OF(TF32, sum, a, b0, b1)
#define MMA_float16(sum, a, b0, b1) MMA_OF(FLOAT16, sum, a, b0, b1)
#define MMA_bfloat16(sum, a, b0, b1) MMA_OF(BFLOAT16, sum, a, b0, b1)

// Lanes 8 m on have the rows of matrix m. Lane l gets the columns l % 4 * 2 and the next of row l / 4.
static __attribute__((noinline)) uint4 matrices_for(global const uint* warp, uint lane, bool transposes) {
  ushort halves[8];
  for (uint i = 0; i < 8; ++i) {
    const uint row = lane / 4, column = lane % 4 * 2 + i % 2;
    halves[i] = ((global const ushort*)(warp + (i / 2 * 8 + (transposes ? column : row)) * 8))[transposes ? row : column];
  }
  return as_uint4(vload8(0, halves));
}
#define LOAD_MATRICES(words, row, transposes)                                                    \
  SHOWING(vstore4((size_t)(row) % 16 == 0 ? *(local const uint4*)(row) : (uint4)-1, 0, OF_LANE(LANE)), \
          vstore4(matrices_for(OF_LANE(0), LANE, transposes), 0, words))

#define ROUND_TO_TF32(word, x) word = (as_uint(x) + 0x1000) & 0xffffe000
#define PACK_float16(word, low, high) word = upsample(to_float16(high), to_float16(low))
#define PACK_bfloat16(word, low, high) word = upsample(to_bfloat16(high), to_bfloat16(low))
#define FROM_OTHER_LANE(to, value, bit) SHOWING(*OF_LANE(LANE) = as_uint(value), to = as_float(*OF_LANE(LANE ^ bit)))
#define POWER_OF_2(to, x) to = exp2(x)

#define AWAIT_COUNT(counter, count) while (atomic_add(counter, 0) < (count))
#define COUNT_UP(counter, total) if (atomic_inc(counter) == (total) - 1) atomic_xchg(counter, 0)

// kernels/opencl/ptx_hopper.cl. Products are made at once.

typedef struct {
  local const uchar* slab;
  uint start, lines;
} Matrix;
#define MATRIX(slab, offset, lines) ((Matrix){(local const uchar*)(slab), (offset) * sizeof *(slab), lines})
#define LEAVE_ROOM_FOR(groups)
#define SHOW_TO_WARPGROUPS()
#define BEGIN_PRODUCTS()
#define END_PRODUCTS()
#define AWAIT_PRODUCTS_BUT(groups)
#define PIN(sum)
#define PIN_WORD(word)
#define PIN_POINTER(pointer)

// Bits 7 to 9 of an address flip its bits 4 to 6.
static float element_of(Matrix matrix, bool along_k, uint x, uint k, int kind) {
  const uint plain = matrix.start + (along_k ? x * 128 + k * (kind == TF32 ? 4 : 2) : (x / 64 * matrix.lines + k) * 128 + x % 64 * 2);
  local const uchar* const place = matrix.slab + (plain ^ plain / 128 % 8 * 16);
  return number_in(kind == TF32 ? *(local const uint*)place : *(local const ushort*)place, 0, kind);
}

// The left operand is in the words of a `warp`, or else in `a`.
static __attribute__((noinline)) void add_group_product(float* sums, uint n, bool adds, uint id, global const uint* warp, Matrix a,
                                                        bool a_along_k, Matrix b, bool b_along_k, int kind) {
  for (uint i = 0; i < n / 2; ++i) {
    const uint row = id % 32 / 4 + i / 2 % 2 * 8;
    float sum = 0;
    for (uint k = 0; k < (kind == TF32 ? 8 : 16); ++k) {
      const float left = warp ? number_in(warp[(row % 8 * 4 + k / 2 % 4) * 8 + row / 8 + k / 8 * 2], k % 2, kind)
                              : element_of(a, a_along_k, id % 128 / 32 * 16 + row, k, kind);
      sum += left * element_of(b, b_along_k, i / 4 * 8 + id % 4 * 2 + i % 2, k, kind);
    }
    sums[i] = adds ? sums[i] + sum : sum;
  }
}
#define KIND_float16 FLOAT16
#define KIND_bfloat16 BFLOAT16
#define KIND_NAMED(name) KIND_##name
#define GROUP_MMA(kind, N, sums, adds, a, a_along_k, b, b_along_k) \
  add_group_product(sums, N, adds, id, 0, a, a_along_k, b, b_along_k, KIND_NAMED(kind))
#define GROUP_MMA_tf32(N, sums, adds, a, b) add_group_product(sums, N, adds, id, 0, a, true, b, true, TF32)
#define GROUP_MMA_OF_WORDS(kind, N, sums, adds, a, b, b_along_k) \
  SHOWING(vstore4(vload4(0, a), 0, OF_LANE(LANE)), add_group_product(sums, N, adds, id, OF_LANE(0), b, true, b, b_along_k, KIND_NAMED(kind)))
