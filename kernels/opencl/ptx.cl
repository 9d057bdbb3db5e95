// NVIDIA's instructions from Ampere on, as inline PTX. tests/backends/ptx_model.cl says in plain OpenCL
// what each does.

#define PTX_STRING(x) #x
#define PTX_LOCAL(pointer) "r"((uint)(size_t)(pointer))

// The compiler forgets how the value was made.
#define PIN_WORD(word) __asm__ volatile("" : "+r"(word)::"memory")
#define PIN_POINTER(pointer) __asm__ volatile("" : "+l"(pointer))

// Copies 4 or 16 bytes to local memory, or else zeros. It needs no register and does not wait.
#define SEND_BYTES(to, from, bytes, is_there)                                                                              \
  if (bytes == 16) __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::PTX_LOCAL(to), "l"(from), "r"(is_there ? 16 : 0)); \
  else __asm__ volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::PTX_LOCAL(to), "l"(from), "r"(is_there ? 4 : 0))
// The copies since the last one become a group.
#define END_SENDING() __asm__ volatile("cp.async.commit_group;")
#define AWAIT_ALL_BUT(groups) __asm__ volatile("cp.async.wait_group " PTX_STRING(groups) ";" ::: "memory")

#define PTX_MMA(kind, sum, a, b0, b1)                                                                       \
  __asm__("mma.sync.aligned." kind ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"   \
          : "+f"((sum)[0]), "+f"((sum)[1]), "+f"((sum)[2]), "+f"((sum)[3])                                  \
          : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"(b0), "r"(b1))
// A warp adds a product to 16 x 8 sums. Lane l has the columns l % 4 * 2 and the next, in the rows l / 4 and
// l / 4 + 8. The depth is 8 for TF32, and otherwise 16.
#define MMA_tf32(sum, a, b0, b1) PTX_MMA("m16n8k8.row.col.f32.tf32.tf32", sum, a, b0, b1)
#define MMA_float16(sum, a, b0, b1) PTX_MMA("m16n8k16.row.col.f32.f16.f16", sum, a, b0, b1)
#define MMA_bfloat16(sum, a, b0, b1) PTX_MMA("m16n8k16.row.col.f32.bf16.bf16", sum, a, b0, b1)

// A warp loads four matrices of 8 x 8 halves. Each lane points at one row.
#define PTX_LOAD(kind, words, row)                                                    \
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" kind ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                   : "=r"((words)[0]), "=r"((words)[1]), "=r"((words)[2]), "=r"((words)[3]) : PTX_LOCAL(row))
#define LOAD_MATRICES(words, row, transposes) \
  if (transposes) PTX_LOAD(".trans", words, row); else PTX_LOAD("", words, row)

// To 22 bits, and 0 in place of a subnormal number.
#define POWER_OF_2(to, x) __asm__("ex2.approx.ftz.f32 %0, %1;" : "=f"(to) : "f"(x))
#define ROUND_TO_TF32(word, x) __asm__("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(x))
#define PACK_float16(word, low, high) __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low))
#define PACK_bfloat16(word, low, high) __asm__("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low))

// The float of the lane whose number differs from its own by `bit`.
#define FROM_OTHER_LANE(to, value, bit) \
  __asm__ volatile("shfl.sync.bfly.b32 %0, %1, " PTX_STRING(bit) ", 31, -1;" : "=f"(to) : "f"(value))

// Waits until a counter has reached `count`. The item then sees all that was written before those counted up.
#define AWAIT_COUNT(counter, count) \
  for (uint seen = 0; seen < (count);) __asm__ volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory")
// The last of `total` calls sets it back to 0.
#define COUNT_UP(counter, total) __asm__ volatile("red.release.gpu.global.inc.u32 [%0], %1;" ::"l"(counter), "r"((total) - 1) : "memory")
