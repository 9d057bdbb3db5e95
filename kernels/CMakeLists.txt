add_subdirectory(cpu)

add_library(tsrun_kernels INTERFACE)
target_link_libraries(tsrun_kernels INTERFACE tsrun_cpu_kernels)
