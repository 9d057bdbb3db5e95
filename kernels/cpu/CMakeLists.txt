add_library(tsrun_cpu_kernels STATIC
  combine.cpp isa.cpp loops.cpp matmul.cpp matmul_plan.cpp thread_pool.cpp
  winograd.cpp)
set_source_files_properties(combine.cpp PROPERTIES COMPILE_OPTIONS ${kernel_optimization})
bundle_sources(tsrun_cpu_kernels)
# The cycle with tsrun_library (for src/core) makes CMake list both archives twice.
target_link_libraries(tsrun_cpu_kernels PRIVATE tsrun_library Threads::Threads)

# Compiles simd/ into the namespace tsrun::cpu::<name>, with the flags that follow the name.
function(add_instruction_set name vector_bytes)
  set(target tsrun_simd_${name})
  add_library(${target} OBJECT
    simd/cast.cpp simd/chain.cpp simd/copy.cpp simd/depthwise.cpp simd/kernel_set.cpp
    simd/map.cpp simd/math.cpp simd/multiply.cpp simd/reduce.cpp simd/softmax.cpp
    simd/windows.cpp simd/winograd.cpp)
  target_compile_definitions(${target} PRIVATE TSRUN_ISA=${name} TSRUN_VECTOR_BYTES=${vector_bytes})
  # Without contraction, a loop's vector body and scalar tail round alike. Nobody reads errno or
  # the exception flags, and giving them up lets loops with sqrt or a choice vectorise.
  target_compile_options(${target} PRIVATE
    ${kernel_optimization} -ffp-contract=off -fno-math-errno -fno-trapping-math ${ARGN})
  target_sources(tsrun_cpu_kernels PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

# Otherwise the compiler calls memcpy for runs of a few vectors.
set_source_files_properties(simd/windows.cpp PROPERTIES COMPILE_OPTIONS -fno-builtin)

add_instruction_set(baseline 16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  set(avx2_flags -mavx2 -mfma -mf16c)
  add_instruction_set(avx2 32 ${avx2_flags})
  add_instruction_set(avx512 64 ${avx2_flags}
    -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
endif()
