#include "tools/test/onnx_suite.h"

#include <filesystem>

#include "io/confinement.h"
#include "io/protobuf/onnx_schema.h"
#include "io/tensors/onnx_tensor.h"

namespace tsrun {
namespace {

namespace fs = std::filesystem;

/// The paths in `folder` whose names start and end so, sorted.
std::vector<std::string> entries_like(const std::string& folder, std::string_view start,
                                      std::string_view end) {
  std::vector<std::string> paths;
  std::error_code error;
  for (auto entry = fs::directory_iterator(folder, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with(start) && name.ends_with(end)) paths.push_back(entry->path());
  }
  std::ranges::sort(paths);
  return paths;
}

Tensor read_value(const protobuf::Message& tensor, const Bytes& bytes, const std::string& path) {
  try {
    return onnx::read_tensor(tensor, path);
  } catch (Error& error) {
    // A sequence starts with its name, which passes for packed sizes.
    if (protobuf::leading_fields(bytes.view(), 1).at(0).second == protobuf::length_delimited)
      error.hint(
          "the file may hold a sequence or an optional; only tensors can be fed and compared");
    throw;
  }
}

std::vector<NamedLiteral> read_numbered(const std::string& folder, std::string_view kind,
                                        const std::vector<std::string>& names) {
  std::vector<NamedLiteral> tensors;
  for (std::size_t i = 0;; ++i) {
    const std::string path = cat(folder, "/", kind, "_", i, ".pb");
    if (std::error_code ignored; !fs::exists(path, ignored)) return tensors;
    try {
      check_inside_root(folder, path);
      const Bytes bytes = read_file(path);
      if (!onnx::is_tensor(bytes.view()))
        throw Error("unsupported ", kind, ": it is a sequence, a map or an optional, not a tensor")
            .as(Error::Kind::UnsupportedOp);
      const protobuf::Message tensor(bytes);
      const std::string own = tensor.text(onnx::TensorProto::name);
      const bool is_named = std::ranges::count(names, own) > 0;
      if (!is_named && i >= names.size())
        throw Error("the model has only ", counted(std::ssize(names), kind));
      tensors.push_back({is_named ? own : names[i], {read_value(tensor, bytes, path)}});
    } catch (Error& error) {
      error.in_file(path);
      throw;
    }
  }
}

}  // namespace

bool is_onnx_test(const std::string& folder) {
  return !entries_like(folder, "test_data_set_", "").empty() &&
         entries_like(folder, "", ".onnx").size() == 1;
}

TestSuite read_onnx_suite(const std::string& folder) {
  TestSuite suite{.path = folder,
                  .model_path = entries_like(folder, "", ".onnx").at(0),
                  .data_sets = entries_like(folder, "test_data_set_", "")};
  check_inside_root(folder, suite.model_path);
  for (const std::string& data_set : suite.data_sets) check_inside_root(folder, data_set);
  return suite;
}

TestCase read_onnx_case(const std::string& folder, const Graph& graph) {
  std::vector<std::string> inputs;
  std::vector<std::string> optional_inputs;
  for (const NodeId id : graph.inputs()) {
    if (const auto* invalid = graph[id].as<Node::Invalid>()) throw Error(*invalid->error);
    const auto* input = graph[id].as<Node::Input>();
    (input != nullptr && input->fallback.kind != Operand::Kind::None ? optional_inputs : inputs)
        .push_back(graph[id].name);
  }
  inputs.insert(inputs.end(), optional_inputs.begin(), optional_inputs.end());
  // ONNX's own runner allows a thousandth.
  return {.feeds = read_numbered(folder, "input", inputs),
          .expect = read_numbered(folder, "output", graph.outputs),
          .least_rtol = 1e-3};
}

}  // namespace tsrun
