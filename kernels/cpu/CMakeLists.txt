add_library(tsrun_cpu_kernels STATIC
  attention.cpp combine.cpp forest_tops.cpp integer_winograd.cpp isa.cpp loops.cpp matmul.cpp
  matmul_plan.cpp panel_packing.cpp stored_arithmetic.cpp stored_matmul.cpp thread_pool.cpp
  winograd.cpp)
set_source_files_properties(combine.cpp PROPERTIES COMPILE_OPTIONS ${kernel_optimization})
bundle_sources(tsrun_cpu_kernels)
# The cycle with tsrun_library (for src/core) makes CMake list both archives twice.
target_link_libraries(tsrun_cpu_kernels PRIVATE tsrun_library Threads::Threads)

set(dot_sources simd/integer_product.cpp simd/rounded_product.cpp)
set(all_sources ${dot_sources}
  simd/attention.cpp simd/cast.cpp simd/chain.cpp simd/copy.cpp simd/decode.cpp simd/depthwise.cpp
  simd/forest.cpp simd/integer_winograd.cpp simd/kernel_set.cpp simd/lone_attention.cpp
  simd/map.cpp simd/math.cpp simd/multiply.cpp simd/reduce.cpp simd/requantize.cpp simd/softmax.cpp
  simd/windows.cpp simd/winograd.cpp)

# Compiles `sources` into the namespace tsrun::cpu::<name>, with the flags that follow them.
function(add_instruction_set name vector_bytes sources)
  set(target tsrun_simd_${name})
  add_library(${target} OBJECT ${sources})
  target_compile_definitions(${target} PRIVATE TSRUN_ISA=${name} TSRUN_VECTOR_BYTES=${vector_bytes})
  # Without contraction, a loop's vector body and scalar tail round alike. Nobody reads errno or
  # the exception flags, and giving them up lets loops with sqrt or a choice vectorise.
  target_compile_options(${target} PRIVATE
    ${kernel_optimization} -ffp-contract=off -fno-math-errno -fno-trapping-math ${ARGN})
  # Each file would spend half its time on the header of the intrinsics.
  bundle_sources(${target} APART simd/windows.cpp)
  target_sources(tsrun_cpu_kernels PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

# Otherwise the compiler calls memcpy for runs of a few vectors.
set_source_files_properties(simd/windows.cpp PROPERTIES COMPILE_OPTIONS -fno-builtin)

add_instruction_set(baseline 16 "${all_sources}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  set(avx2_flags -mavx2 -mfma -mf16c)
  set(avx512_flags ${avx2_flags}
    -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
  add_instruction_set(avx2 32 "${all_sources}" ${avx2_flags})
  add_instruction_set(avx512 64 "${all_sources}" ${avx512_flags})
  add_instruction_set(avx_vnni 32 "${dot_sources}" ${avx2_flags} -mavxvnni)
  add_instruction_set(avx512_vnni 64 "${dot_sources}" ${avx512_flags} -mavx512vnni)
  add_instruction_set(amx 64 "${dot_sources};simd/amx_product.cpp" ${avx512_flags} -mavx512vnni
    -mamx-tile -mamx-int8)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_instruction_set(dotprod 16 "${dot_sources}" -march=armv8.2-a+dotprod)
endif()
