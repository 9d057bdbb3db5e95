#pragma once

#include "core/tensor.h"

namespace tsrun {

/// Spells tensors for a test file. Large ones become files in a folder beside it, NAME.data for
/// NAME.test.json, or NAME.test.json.data if NAME.test.yaml would share that. Nothing is written
/// before write().
class TensorFolder {
 public:
  explicit TensorFolder(std::string test_file);

  /// As JSON on one line. A file gets a name that is made from `label`, and is not taken.
  std::string spell(const Tensor& tensor, const std::string& label, bool states_dtype = true);
  /// The same for a file that holds these tensors. Gives its name, relative to the test file.
  std::string add_file(std::vector<NamedTensor> tensors, const std::string& label,
                       std::string_view extension);
  /// Whether that file really lies in the folder. Any other may serve other test files too.
  bool holds(const std::string& relative) const;
  /// Has a file that the test file already names written anew.
  void replace_file(const std::string& relative, std::vector<NamedTensor> tensors);

  void write() const;

 private:
  std::string test_file_;
  std::string name_;
  std::vector<std::pair<std::string, std::vector<NamedTensor>>> files_;
};

}  // namespace tsrun
