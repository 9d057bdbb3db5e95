#pragma once

#include <string>
#include <vector>

namespace tsrun {

struct FoundFiles {
  std::vector<std::string> suites;  ///< Test files, and models that may carry cases.
  std::vector<std::string> models;
};

/// Adds a file that the user named, with the test file beside it if it is a model; or what a folder
/// holds at any depth, in sorted order and apart from hidden entries. Nothing is added twice.
void find_test_files(const std::string& path, FoundFiles& found);

/// Whether it is named NAME.test.json or NAME.test.yaml.
bool is_test_file(const std::string& path);

}  // namespace tsrun
