add_executable(tsrun_generate main.cpp)
target_link_libraries(tsrun_generate PRIVATE tsrun_library)

# Each script has the name under which its shell looks for it.
set(folder ${PROJECT_BINARY_DIR}/completions)
set(shells bash zsh fish)
set(names tsrun _tsrun tsrun.fish)
foreach(shell name IN ZIP_LISTS shells names)
  set(logic ${CMAKE_CURRENT_SOURCE_DIR}/completion.${shell})
  add_custom_command(OUTPUT ${folder}/${name} DEPENDS tsrun_generate ${logic} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND tsrun_generate ${shell} ${logic} ${folder}/${name})
  list(APPEND scripts ${folder}/${name})
endforeach()
add_custom_target(completions ALL DEPENDS ${scripts})

install(FILES ${folder}/tsrun DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${folder}/tsrun.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
# Debian's zsh does not search site-functions under /usr, and the prefix is known only when installing.
install(CODE [[
  set(zsh_folder site-functions)
  if(CMAKE_INSTALL_PREFIX MATCHES "/usr/?$" AND EXISTS /etc/debian_version)
    set(zsh_folder vendor-completions)
  endif()]])
install(FILES ${folder}/_tsrun DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/\${zsh_folder}")
