#include "formats/native/layer_library.h"

#include "core/embedded.h"
#include "formats/native/native_reader.h"

namespace tsrun {
namespace {

const Doc& library() {
  static const Doc doc =
      parse_document(make_source("tsrun's layers", std::string(embedded_file("layers.yaml"))));
  return doc;
}

}  // namespace

const std::vector<std::string>& library_layer_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> found;
    for (const Doc::Entry& entry : library().find("functions")->as_map("the layers"))
      found.push_back(entry.name().substr(0, entry.name().find('(')));
    return found;
  }();
  return names;
}

void add_layer_library(Graph& graph) {
  std::vector<Error> problems;
  NativeReader(graph, problems, true).read_library(library());
  if (!problems.empty()) throw std::logic_error(problems[0].render());
}

}  // namespace tsrun
