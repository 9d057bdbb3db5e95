find_package(doctest REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(tsrun_tests ${sources})
target_link_libraries(tsrun_tests PRIVATE tsrun_library doctest::doctest)
target_compile_definitions(tsrun_tests PRIVATE TSRUN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Optimising test code costs more time than it saves.
target_compile_options(tsrun_tests PRIVATE -O0)

add_test(NAME tests COMMAND tsrun_tests)
