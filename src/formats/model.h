#pragma once

#include "frontend/graph.h"
#include "io/document/document.h"

namespace tsrun {

struct Model {
  Graph graph;
  std::optional<Doc> tests;  ///< The cases that it carries.
  /// All that the reader found wrong. The nodes at fault are invalid; the others can be checked.
  std::vector<Error> problems;
};

/// Reads a model in any format, which is told by its content. "-" is standard input, and a
/// folder is one that tensor_stream's saver wrote.
/// Throws only if nothing can be made of the file.
Model read_model(const std::string& path);
Model read_model(const SourcePtr& source);

/// `model`, or else its problems as an ErrorList.
Model require_valid(Model model);

/// In the order of their places.
void sort_by_place(std::vector<Error>& errors);

}  // namespace tsrun
