# Turns each NAME.SECTION.md into build/man/manSECTION/NAME.SECTION.gz, so that `man -M build/man` works.
find_program(LOWDOWN lowdown)
if(NOT LOWDOWN)
  message(WARNING "lowdown is not installed, so the manual pages will not be built or installed")
  add_custom_target(manual)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.md)
foreach(source ${sources})
  get_filename_component(page ${source} NAME_WLE)
  get_filename_component(name ${source} NAME_WE)
  string(REGEX MATCH "[0-9]$" section ${page})
  string(TOUPPER ${name} title)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/man${section})
  add_custom_command(OUTPUT ${folder}/${page}.gz DEPENDS ${source} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ${LOWDOWN} -s -Tman --out-no-smarty --parse-no-super -m title=${title} -m section=${section}
            -m "source=tsrun ${PROJECT_VERSION}" -o ${folder}/${page} ${source}
    COMMAND gzip -9 --no-name --force ${folder}/${page})
  set(component Unspecified)
  if(name STREQUAL tsrun-mpi AND TARGET tsrun-mpi)
    set(component mpi)
  endif()
  install(FILES ${folder}/${page}.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section}
    COMPONENT ${component})
  list(APPEND pages ${folder}/${page}.gz)
endforeach()
add_custom_target(manual ALL DEPENDS ${pages})
