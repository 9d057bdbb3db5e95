file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  *.cpp ${PROJECT_SOURCE_DIR}/grammar/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(main|heap_limit)\\.cpp$|^mpi/|/arrow/")

# Each of these becomes a raw string: see core/embedded.h.
file(GLOB embedded CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/opencl/*.cl tools/profile/page/*
  formats/native/layers.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${embedded})
set(cases "")
foreach(file ${embedded})
  get_filename_component(name ${file} NAME)
  file(READ ${file} text)
  string(APPEND cases "  if (name == \"${name}\") return R\"embedded(${text})embedded\";\n")
endforeach()
configure_file(core/embedded.cpp.in embedded.cpp @ONLY)

# The engine is where a run spends its time. The rest runs once for each node or command, and is
# optimised less, which saves a third of its build.
set(engine_folders system core io ir transforms frontend schedule backends runtime tools/batch
  tools/ranks tools/train ../grammar)
list(JOIN engine_folders "|" pattern)
set(engine_sources ${sources})
list(FILTER engine_sources INCLUDE REGEX "^(${pattern})/")
list(REMOVE_ITEM sources ${engine_sources})

add_library(tsrun_engine OBJECT ${engine_sources})
add_library(tsrun_library STATIC ${sources})
target_compile_options(tsrun_library PRIVATE ${light_optimization})
foreach(target tsrun_engine tsrun_library)
  target_include_directories(${target} SYSTEM PRIVATE ${BOOST_INCLUDE_DIR} ${OPENCL_INCLUDE_DIR}
    ${PROTOZERO_INCLUDE_DIR} ${SNDFILE_INCLUDE_DIR} ${SOXR_INCLUDE_DIR} ${ONIGURUMA_INCLUDE_DIR}
    ${EIGEN_INCLUDE_DIR} ${EXIF_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::RE2)
  target_compile_definitions(${target} PRIVATE TSRUN_VERSION="${PROJECT_VERSION}")
  # The counters that guide the fuzzer. The kernels have none: it learns little from their loops.
  target_compile_options(${target} PRIVATE $<$<BOOL:${TSRUN_FUZZ}>:-fsanitize=fuzzer-no-link>)
endforeach()
bundle_sources(tsrun_engine
  JOIN ir+ir/primitives+ir/composites+transforms frontend+runtime schedule+backends+backends/cpu
       tools/batch+tools/ranks+tools/train
       io/csv+io/tables+io/document+io/protobuf+io/checkpoints+io/tokenizer
       system+core io+io/text+io/images+io/sound+io/parquet+io/tensors
  APART ../grammar/protobuf_text.cpp core/factorizations.cpp)
bundle_sources(tsrun_library
  JOIN formats+formats/native+formats/export+formats/precision
       formats/onnx+formats/onnx/microsoft+formats/onnx/ml
       ops+ops/library tools/show+tools/profile+tools/debug+generate
       tools/diff+tools/test+tools/report)
target_sources(tsrun_library PRIVATE
  $<TARGET_OBJECTS:tsrun_engine> ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
target_link_libraries(tsrun_library
  PUBLIC tsrun_cpu_kernels Threads::Threads
  PRIVATE ${YAML_LIBRARY} ${PNG_LIBRARY} ${JPEG_LIBRARY} ${ZLIB_LIBRARY}
          ${WEBP_DEMUX_LIBRARY} ${WEBP_LIBRARY}
          ${UTF8PROC_LIBRARY} PkgConfig::RE2 ${CMAKE_DL_LIBS})

# What a program that runs commands links. The sanitizers bring an `operator new` of their own.
add_library(tsrun_program INTERFACE)
target_link_libraries(tsrun_program INTERFACE tsrun_library)
if(NOT TSRUN_SANITIZE)
  target_sources(tsrun_program INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/core/heap_limit.cpp)
endif()

add_executable(tsrun cli/main.cpp)
target_link_libraries(tsrun PRIVATE tsrun_program)
install(TARGETS tsrun)

add_subdirectory(io/parquet/arrow)
add_subdirectory(generate)
add_subdirectory(mpi)
