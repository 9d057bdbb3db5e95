# Most of a small file's compile time goes to the templates that it shares with its neighbours. So
# the files of a folder are compiled together, a few at a time to keep a rebuild short.
#
#   bundle_sources(TARGET [APART FILE...])
#
# The files of a bundle share their file-local names. If the compiler reports a redefinition, rename
# one of the two, or list its file after APART, by its path from the root.
function(bundle_sources target)
  if(NOT TSRUN_BUNDLE)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" APART)
  list(TRANSFORM arg_APART PREPEND ${PROJECT_SOURCE_DIR}/)
  set(bundle_size 12)
  get_target_property(sources ${target} SOURCES)
  set(bundled ${sources})
  list(REMOVE_ITEM bundled ${arg_APART})
  foreach(source ${bundled})
    get_filename_component(folder ${source} DIRECTORY)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(LENGTH files_in_${folder} place)
    list(APPEND files_in_${folder} ${source})
    math(EXPR bundle "${place} / ${bundle_size}")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${bundle})
  endforeach()
  # To hide a name of another file is no fault, and GCC would take the files for headers.
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_MODE GROUP EXPORT_COMPILE_COMMANDS OFF
    UNITY_BUILD_CODE_BEFORE_INCLUDE [[
#pragma GCC diagnostic ignored "-Wshadow"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif]])

  # Never built. It gives clang-tidy and editors a command for each file on its own, so that
  # scripts/lint finds real shadowing, and an include that only a neighbour has.
  add_library(${target}_files OBJECT EXCLUDE_FROM_ALL ${sources})
  foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES)
    set_property(TARGET ${target}_files PROPERTY ${property} $<TARGET_PROPERTY:${target},${property}>)
  endforeach()
endfunction()
