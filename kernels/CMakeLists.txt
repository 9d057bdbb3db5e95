# The OpenCL kernels are text, which src/CMakeLists.txt embeds.
add_subdirectory(cpu)
