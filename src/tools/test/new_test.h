#pragma once

#include "core/tensor.h"

namespace tsrun {

/// A case in full, to be written as a new test file.
struct NewCase {
  std::string name;
  std::vector<NamedTensor> feeds;
  std::vector<std::string> run;
  std::vector<NamedTensor> expect;
  /// Further keys, each with its value as JSON.
  std::vector<std::pair<std::string, std::string>> settings;
};

/// As YAML or JSON, by its extension. `model` is relative to it.
void write_test_file(const std::string& path, const std::string& model, const NewCase& test);

}  // namespace tsrun
