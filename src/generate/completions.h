#pragma once

#include <string>
#include <string_view>

// A shell's completion script is the file beside this one that has its logic, with tables of the
// commands, their options and the ops filled in.

namespace tsrun::generate {

std::string bash_tables();
std::string zsh_tables();
std::string fish_tables();

/// Puts `tables` in place of the line `# @TABLES@`.
std::string fill_in(std::string script, std::string_view tables);

}  // namespace tsrun::generate
