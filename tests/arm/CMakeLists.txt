# The CPU kernels and their tests alone, for a cross compiler: see scripts/test-arm.
cmake_minimum_required(VERSION 3.22)
project(tsrun_kernels LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(root ${PROJECT_SOURCE_DIR}/../..)
set(kernel_optimization -O2)
option(TSRUN_BUNDLE "Compile several files at once" ON)
include(${root}/scripts/bundles.cmake)
find_package(Threads REQUIRED)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-psabi -ffunction-sections)
# The linker drops the functions of src/core that would need libraries.
add_link_options(-static -Wl,--gc-sections)
include_directories(${root} ${root}/src)

file(GLOB core ${root}/src/core/*.cpp)
list(FILTER core INCLUDE REGEX "/(dtype|error|memory|memory_limit|shape|small_types|source|text)\\.cpp$")
add_library(tsrun_library STATIC ${core} ${root}/src/system/cgroup.cpp)
add_subdirectory(${root}/kernels kernels)

file(GLOB tests ${root}/tests/kernels/*_test.cpp)
add_executable(tsrun_kernel_tests ../main.cpp ${tests})
target_compile_options(tsrun_kernel_tests PRIVATE -O1)
target_compile_definitions(tsrun_kernel_tests PRIVATE
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS TSRUN_BINARY_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(tsrun_kernel_tests PRIVATE tsrun_cpu_kernels tsrun_library)
bundle_sources(tsrun_kernel_tests)
