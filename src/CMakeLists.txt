file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp ${PROJECT_SOURCE_DIR}/grammar/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(main|heap_limit)\\.cpp$|/src/mpi/")

# Each of these becomes a raw string: see core/embedded.h.
file(GLOB embedded CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/opencl/*.cl profile/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${embedded})
set(cases "")
foreach(file ${embedded})
  get_filename_component(name ${file} NAME)
  file(READ ${file} text)
  string(APPEND cases "  if (name == \"${name}\") return R\"embedded(${text})embedded\";\n")
endforeach()
configure_file(core/embedded.cpp.in embedded.cpp @ONLY)

add_library(tsrun_library STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
target_include_directories(tsrun_library SYSTEM PRIVATE ${BOOST_INCLUDE_DIR} ${OPENCL_INCLUDE_DIR}
  ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(tsrun_library
  PUBLIC tsrun_cpu_kernels Threads::Threads
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ${YAML_LIBRARY} ${PNG_LIBRARY} ${JPEG_LIBRARY}
          ${ZLIB_LIBRARY} ${CMAKE_DL_LIBS})
target_compile_definitions(tsrun_library PRIVATE TSRUN_VERSION="${PROJECT_VERSION}")
if(TSRUN_SANITIZE MATCHES address)
  # The counters that guide the fuzzer. The kernels have none: it learns little from their loops.
  target_compile_options(tsrun_library PRIVATE -fsanitize=fuzzer-no-link)
endif()
bundle_sources(tsrun_library APART
  grammar/protobuf_text.cpp src/cli/batch.cpp src/cli/instruments.cpp
  src/cli/ops.cpp src/cli/show.cpp src/compile/schedule.cpp src/export/arrays.cpp
  src/export/onnx_target.cpp src/formats/native/expressions.cpp src/show/dot.cpp)

# What a program that runs commands links. The sanitizers bring an `operator new` of their own.
add_library(tsrun_program INTERFACE)
target_link_libraries(tsrun_program INTERFACE tsrun_library)
if(NOT TSRUN_SANITIZE)
  target_sources(tsrun_program INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/core/heap_limit.cpp)
endif()

add_executable(tsrun cli/main.cpp)
target_link_libraries(tsrun PRIVATE tsrun_program)
install(TARGETS tsrun)

add_subdirectory(generate)
add_subdirectory(mpi)
