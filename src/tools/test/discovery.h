#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/error.h"

namespace tsrun {

struct FoundFiles {
  std::vector<std::string> suites;  ///< Test files, and models that may carry cases.
  std::vector<std::string> models;
  std::set<std::string> doubtful;        ///< Those of the models that may well be unreadable.
  std::map<std::string, Error> refused;  ///< Links that lead out of the root, and are not read.
};

/// Adds a file that the user named, with the test file beside it if it is a model; or what a folder
/// holds at any depth, in sorted order and apart from hidden entries. Nothing is added twice.
void find_test_files(const std::string& path, FoundFiles& found);

/// Those that stand beside a model under its name, unless they test another one.
std::vector<std::string> test_files_of(const std::string& model);

/// Whether it is in a format of another program, however broken.
bool is_foreign_model(const std::string& path);

/// Whether it is named NAME.test.json or NAME.test.yaml.
bool is_test_file(const std::string& path);

}  // namespace tsrun
