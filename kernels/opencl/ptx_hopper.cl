// The instructions that only Hopper has. A warpgroup of four warps multiplies 64 rows by N columns, while its
// items go on with other work. They are comments until src/backends/opencl/hopper_ptx.h uncovers them.
// tests/backends/ptx_model.cl says in plain OpenCL what each does.

#define HOPPER(text) "\n//sm_90a " text "\n"

// Keeps a kernel to so few registers that a compute unit has room for so many of its groups.
#define LEAVE_ROOM_FOR(groups) __asm__ volatile("\n//.minnctapersm " PTX_STRING(groups) "\n")

// A matrix that starts `offset` elements into a SWIZZLED slab, whose panels have so many `lines`.
#define MATRIX(slab, offset, lines) \
  upsample(1U << 30 | 1024 / 16, (lines) * 128 / 16 << 16 | ((uint)(size_t)((slab) + (offset)) & 0x3ffff) / 16)

// Each item does this after it has written to a slab, and before the barrier.
#define SHOW_TO_WARPGROUPS() __asm__ volatile("fence.proxy.async.shared::cta;" ::: "memory")
#define BEGIN_PRODUCTS() __asm__ volatile(HOPPER("wgmma.fence.sync.aligned;") ::: "memory")
#define END_PRODUCTS() __asm__ volatile(HOPPER("wgmma.commit_group.sync.aligned;") ::: "memory")
#define AWAIT_PRODUCTS_BUT(groups) __asm__ volatile(HOPPER("wgmma.wait_group.sync.aligned " PTX_STRING(groups) ";") ::: "memory")
// This and PIN_WORD keep the compiler from moving what makes or uses a register past the last three.
#define PIN(sum) __asm__ volatile("" : "+f"(sum)::"memory")

#define PTX_SUMS_8(s) "+f"((s)[0]), "+f"((s)[1]), "+f"((s)[2]), "+f"((s)[3]), "+f"((s)[4]), "+f"((s)[5]), "+f"((s)[6]), "+f"((s)[7])
#define PTX_SUMS_64(s) PTX_SUMS_8(s), PTX_SUMS_8(s + 8), PTX_SUMS_8(s + 16), PTX_SUMS_8(s + 24)
#define PTX_SUMS_128(s) PTX_SUMS_64(s), PTX_SUMS_64(s + 32)
#define PTX_SUMS_192(s) PTX_SUMS_128(s), PTX_SUMS_64(s + 64)
#define PTX_SUMS_256(s) PTX_SUMS_128(s), PTX_SUMS_128(s + 64)
#define PTX_NAMES_64 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15" \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define PTX_NAMES_128 PTX_NAMES_64 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define PTX_NAMES_192 PTX_NAMES_128 ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79" \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define PTX_NAMES_256 PTX_NAMES_192 ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define PTX_MATRICES_64 "%32, %33, %34"
#define PTX_MATRICES_128 "%64, %65, %66"
#define PTX_MATRICES_192 "%96, %97, %98"
#define PTX_MATRICES_256 "%128, %129, %130"
#define PTX_WORDS_64 "{%32, %33, %34, %35}, %36, %37"
#define PTX_WORDS_128 "{%64, %65, %66, %67}, %68, %69"
#define PTX_KIND_float16 "k16.f32.f16.f16"
#define PTX_KIND_bfloat16 "k16.f32.bf16.bf16"
#define PTX_KIND_tf32 "k8.f32.tf32.tf32"
#define PTX_TRANSPOSED_0 ", 1"
#define PTX_TRANSPOSED_1 ", 0"
#define PTX_PRODUCT(kind, N, operands, flags) \
  HOPPER("wgmma.mma_async.sync.aligned.m64n" #N PTX_KIND_##kind " {" PTX_NAMES_##N "}, " operands ", 1, 1" flags ";")

// Warp w has the rows from 16 w on, as N / 8 blocks of sums that lie as in ptx.cl. `adds` is a literal: with
// 0 the sums are replaced. The depth is 16. `along_k` says that a matrix's lines run along k.
#define GROUP_MMA(kind, N, sums, adds, a, a_along_k, b, b_along_k) PTX_GROUP_MMA(kind, N, sums, adds, a, a_along_k, b, b_along_k)
#define PTX_GROUP_MMA(kind, N, sums, adds, a, a_along_k, b, b_along_k)                                        \
  __asm__ volatile(PTX_PRODUCT(kind, N, PTX_MATRICES_##N, PTX_TRANSPOSED_##a_along_k PTX_TRANSPOSED_##b_along_k) \
                   : PTX_SUMS_##N(sums) : "l"(a), "l"(b), "n"(adds))
// The same for TF32, with a depth of 8. Its lines must run along k.
#define GROUP_MMA_tf32(N, sums, adds, a, b) PTX_GROUP_MMA_tf32(N, sums, adds, a, b)
#define PTX_GROUP_MMA_tf32(N, sums, adds, a, b) \
  __asm__ volatile(PTX_PRODUCT(tf32, N, PTX_MATRICES_##N, "") : PTX_SUMS_##N(sums) : "l"(a), "l"(b), "n"(adds))
// For 16-bit floats, with the left operand in four words, as MMA takes it.
#define GROUP_MMA_OF_WORDS(kind, N, sums, adds, a, b, b_along_k) PTX_GROUP_MMA_OF_WORDS(kind, N, sums, adds, a, b, b_along_k)
#define PTX_GROUP_MMA_OF_WORDS(kind, N, sums, adds, a, b, b_along_k)                 \
  __asm__ volatile(PTX_PRODUCT(kind, N, PTX_WORDS_##N, PTX_TRANSPOSED_##b_along_k) \
                   : PTX_SUMS_##N(sums) : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "l"(b), "n"(adds))
