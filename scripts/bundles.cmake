# Most of a small file's compile time goes to the templates that it shares with its neighbours. So
# the files of a folder are compiled together.
#
#   bundle_sources(TARGET [JOIN FOLDER+FOLDER...] [APART FILE...])
#
# JOIN makes one bundle of several small folders. The files of a bundle share their file-local names:
# if the compiler reports a redefinition, rename one of the two, or list its file after APART. Paths
# start at the folder of the CMakeLists.txt.
function(bundle_sources target)
  if(NOT TSRUN_BUNDLE)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "JOIN;APART")
  foreach(group ${arg_JOIN})
    string(REPLACE + ";" folders ${group})
    foreach(folder ${folders})
      set(bundle_of_${folder} ${group})
    endforeach()
  endforeach()
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE file)
    cmake_path(GET file PARENT_PATH bundle)
    if(DEFINED bundle_of_${bundle})
      set(bundle ${bundle_of_${bundle}})
    endif()
    if(NOT file IN_LIST arg_APART)
      string(MAKE_C_IDENTIFIER "of_${bundle}" bundle)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${bundle})
      list(APPEND bundled ${source})
    endif()
  endforeach()
  # To hide a name of another file is no fault, and GCC would take the files for headers.
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_MODE GROUP
    UNITY_BUILD_CODE_BEFORE_INCLUDE [[
#pragma GCC diagnostic ignored "-Wshadow"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif]])

  # Never built. It gives editors and `scripts/lint FILE` a command for each file on its own, which
  # finds real shadowing, and an include that only a neighbour has.
  add_library(${target}_files OBJECT EXCLUDE_FROM_ALL ${bundled})
  foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES)
    set_property(TARGET ${target}_files PROPERTY ${property} $<TARGET_PROPERTY:${target},${property}>)
  endforeach()
endfunction()
