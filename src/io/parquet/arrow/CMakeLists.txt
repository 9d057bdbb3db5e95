# Parquet is a library of its own, so that a run which needs none does not load Arrow. Debian and
# Ubuntu have no Arrow, so it comes from its makers' wheel.
option(TSRUN_PARQUET "Read and write Parquet" ON)
set(TSRUN_ARROW_DIR "" CACHE PATH "A folder pyarrow of the version below, in place of a download")
set(version 27.0.0)
set(abi 2700)
if(NOT TSRUN_PARQUET)
  return()
endif()

set(arrow ${TSRUN_ARROW_DIR})
if(NOT arrow)
  set(wheel_dir ${PROJECT_BINARY_DIR}/arrow-${version})
  set(arrow ${wheel_dir}/pyarrow)
  if(NOT EXISTS ${wheel_dir}/complete)
    message(STATUS "Downloading Arrow ${version}")
    execute_process(RESULT_VARIABLE failure ERROR_VARIABLE reason COMMAND
      python3 -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all:
      --python-version 3.12 --dest ${wheel_dir} pyarrow==${version})
    if(failure)
      message(WARNING "tsrun will lack Parquet, since pip cannot download pyarrow:\n${reason}")
      return()
    endif()
    file(GLOB wheel ${wheel_dir}/*.whl)
    file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${wheel_dir} PATTERNS
      pyarrow/include/* pyarrow/libarrow.so.${abi} pyarrow/libparquet.so.${abi} */licenses/*)
    file(REMOVE ${wheel})
    file(TOUCH ${wheel_dir}/complete)
  endif()
endif()

# io/parquet/loader.cpp looks for it there.
set(destination lib/tsrun)
set(libraries libparquet.so.${abi} libarrow.so.${abi})
list(TRANSFORM libraries PREPEND ${arrow}/ OUTPUT_VARIABLE originals)
file(COPY ${originals} DESTINATION ${PROJECT_BINARY_DIR}/${destination})
list(TRANSFORM libraries PREPEND ${PROJECT_BINARY_DIR}/${destination}/)

add_library(tsrun_parquet MODULE cells.cpp reader.cpp writer.cpp)
bundle_sources(tsrun_parquet)
target_include_directories(tsrun_parquet SYSTEM PRIVATE ${arrow}/include)
target_compile_options(tsrun_parquet PRIVATE ${light_optimization})
target_link_libraries(tsrun_parquet PRIVATE ${libraries} nlohmann_json::nlohmann_json)
# It must share Arrow's C++ runtime.
get_target_property(options tsrun_parquet LINK_OPTIONS)
list(FILTER options EXCLUDE REGEX "^-static-")
set_target_properties(tsrun_parquet PROPERTIES
  LINK_OPTIONS "${options}" CXX_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${destination}
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
add_dependencies(tsrun_program tsrun_parquet)

install(TARGETS tsrun_parquet DESTINATION ${destination})
install(FILES ${libraries} DESTINATION ${destination})
file(GLOB notices ${arrow}-*.dist-info/licenses/*)
install(FILES ${notices} DESTINATION ${CMAKE_INSTALL_DOCDIR}/third-party/arrow)
