find_package(doctest REQUIRED)
# Only the system's Python sees the modules that apt installs.
set(TSRUN_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python with jsonschema, ruamel.yaml and PyQt6")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/fuzz/(main|mutations|encode_graphdefs)\\.cpp$")
add_executable(tsrun_tests ${sources})
target_link_libraries(tsrun_tests PRIVATE tsrun_library doctest::doctest)
add_dependencies(tsrun_tests tsrun_program)
target_compile_definitions(tsrun_tests PRIVATE
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS TSRUN_PYTHON="${TSRUN_PYTHON}"
  TSRUN_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TSRUN_BINARY_DIR="${PROJECT_BINARY_DIR}")
# Optimising test code costs more time than it saves.
target_compile_options(tsrun_tests PRIVATE -O0)
bundle_sources(tsrun_tests JOIN cli+safety ops+schedule+mpi kernels+core+batch+backends+runtime
  models+generate+diff+fuzz formats+profile+train+support)

if(TSRUN_SANITIZE MATCHES address)
  add_executable(tsrun_fuzz fuzz/main.cpp fuzz/mutations.cpp fuzz/targets.cpp)
  target_link_libraries(tsrun_fuzz PRIVATE tsrun_library)
  add_dependencies(tsrun_fuzz tsrun_program)
  target_link_options(tsrun_fuzz PRIVATE -fsanitize=fuzzer)
  add_executable(tsrun_encode_graphdefs fuzz/encode_graphdefs.cpp)
  target_link_libraries(tsrun_encode_graphdefs PRIVATE tsrun_library)
elseif(TSRUN_SANITIZE MATCHES thread)
  # The pool needs nothing else of tsrun, which saves a third build of it.
  add_executable(tsrun_thread_tests main.cpp kernels/thread_pool_test.cpp
    ../src/system/cgroup.cpp ../kernels/cpu/thread_pool.cpp)
  target_link_libraries(tsrun_thread_tests PRIVATE doctest::doctest Threads::Threads)
  target_compile_definitions(tsrun_thread_tests PRIVATE TSRUN_BINARY_DIR="${PROJECT_BINARY_DIR}")
endif()

# One process for each file, so that they run in parallel.
list(FILTER sources INCLUDE REGEX "_test\\.cpp$")
foreach(source ${sources})
  file(RELATIVE_PATH name ${CMAKE_CURRENT_SOURCE_DIR} ${source})
  add_test(NAME ${name} COMMAND tsrun_tests --source-file=*tests/${name})
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

# ONNX's own tests, from the package libonnx-testdata.
set(TSRUN_ONNX_TESTS /usr/share/libonnx-testdata/data CACHE PATH "ONNX's test folders")
add_test(NAME onnx/conformance COMMAND tsrun test ${TSRUN_ONNX_TESTS} --device cpu
  --known-failures ${CMAKE_CURRENT_SOURCE_DIR}/onnx/known_failures.txt)


file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} manual/*_test.py)
foreach(name ${scripts})
  add_test(NAME ${name} COMMAND ${TSRUN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT TSRUN_BUILD_DIR=${PROJECT_BINARY_DIR})
endforeach()

# Each program is verified after each pass.
get_property(all_tests DIRECTORY PROPERTY TESTS)
set_property(TEST ${all_tests} APPEND PROPERTY ENVIRONMENT TSRUN_VERIFY=1)

# A first run knows no times. The long tests start first, so that none is left to run alone.
get_property(long_tests DIRECTORY PROPERTY TESTS)
list(FILTER long_tests INCLUDE REGEX "/random_(graphs|networks)|^ops/(examples|gradient)|/commands_test.py|/limits")
set_tests_properties(${long_tests} PROPERTIES COST 1000)
