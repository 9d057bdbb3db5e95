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
