# Embeds each .cl file as a raw string, so that the program needs no files at run time.
file(GLOB files CONFIGURE_DEPENDS *.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
set(cases "")
foreach(file ${files})
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} text)
  string(APPEND cases "  if (name == \"${name}\") return R\"opencl(${text})opencl\";\n")
endforeach()
configure_file(sources.cpp.in sources.cpp @ONLY)

add_library(tsrun_opencl_kernels STATIC ${CMAKE_CURRENT_BINARY_DIR}/sources.cpp)
