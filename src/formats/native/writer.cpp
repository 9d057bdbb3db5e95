#include "formats/native/writer.h"

#include <cmath>
#include <filesystem>

#include "core/file.h"
#include "formats/json_writer.h"
#include "formats/native/outline.h"
#include "formats/native/spelling.h"
#include "formats/tensors/tensor_files.h"
#include "grammar/declarations.h"

namespace tsrun {
namespace {

namespace fs = std::filesystem;
using Kind = Outline::Kind;

constexpr std::int64_t most_written_elements = 64;

Outline text_entry(std::string key, std::string text) {
  return {std::move(key), Kind::Text, std::move(text)};
}
Outline json_entry(std::string key, std::string json) {
  return {std::move(key), Kind::Json, std::move(json)};
}

/// A map on one line. With one entry, whose key is `usual`, it is just that value.
Outline one_line(const std::string& key, Outline map, std::string_view usual) {
  if (map.entries.size() != 1 || map.entries[0].key != usual) return json_entry(key, map.json());
  map.entries[0].key = key;
  return map.entries[0];
}

/// A case as JSON, with the files that it names still found from the model's new place.
std::string copied(const Doc& doc, std::string_view key, const std::string& path) {
  std::vector<std::string> parts;
  switch (doc.kind()) {
    case Doc::Kind::Null: return "null";
    case Doc::Kind::Bool: return json_text(doc.as_bool(key));
    case Doc::Kind::Integer:
      return doc.large_integer() ? cat(*doc.large_integer()) : cat(doc.as_integer(key));
    case Doc::Kind::Float: {
      const std::string text = element_text(Tensor::scalar(doc.as_number(key)), 0);
      return std::isfinite(doc.as_number(key)) ? text : json_string(text);
    }
    case Doc::Kind::List:
      for (const Doc& item : doc.as_list(key)) parts.push_back(copied(item, "", path));
      return cat("[", join(parts), "]");
    case Doc::Kind::Map:
      for (const Doc::Entry& entry : doc.as_map(key))
        parts.push_back(
            cat(json_string(entry.name()), ": ", copied(entry.value, entry.name(), path)));
      return cat("{", join(parts), "}");
    case Doc::Kind::String: break;
  }
  const std::string& text = doc.as_string(key);
  if (key != "file" && key != "restore" && key != "feeds" && key != "expect")
    return json_string(text);
  std::error_code ignored;
  return json_string(fs::proximate(beside(doc.span().source->name, text),
                                   fs::absolute(path, ignored).parent_path(), ignored)
                         .string());
}

class NativeWriter {
 public:
  NativeWriter(Graph& graph, std::vector<bool> kept, std::string weights_name)
      : graph_(graph),
        spelling_(graph, std::move(kept)),
        weights_name_(std::move(weights_name)),
        members_(graph.functions.size() + 1) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (spelling_.has_entry(id)) members_[graph[id].function + 1].push_back(id);
    }
  }

  Outline outline() {
    Outline root{.entries = {json_entry("tsrun", "1")}};
    if (!graph_.name.empty()) root.entries.push_back(text_entry("name", graph_.name));
    if (graph_.seed != 0) root.entries.push_back(json_entry("seed", cat(graph_.seed)));
    if (graph_.runs_in_sequence) root.entries.push_back(json_entry("sequential", "true"));
    Outline inputs{"inputs"};
    Outline constants{"constants"};
    Outline variables{"variables"};
    std::vector<NodeId> others;
    for (const NodeId id : members_[0]) {
      const auto* variable = graph_[id].as<Node::Variable>();
      if (graph_[id].as<Node::Input>() != nullptr) {
        inputs.entries.push_back(input_entry(id));
      } else if (variable != nullptr && graph_.variables[variable->index].node == id) {
        variables.entries.push_back(variable_entry(id, graph_.variables[variable->index]));
      } else if (graph_[id].role == Node::Role::Constant ||
                 (graph_[id].role == Node::Role::Part && tensor_of(id) != nullptr)) {
        constants.entries.push_back(one_line(spelling_.name(id), long_form(id), "expr"));
      } else {
        others.push_back(id);
      }
    }
    for (const Outline& section : {inputs, constants, variables, functions_in(-1)}) {
      if (!section.entries.empty()) root.entries.push_back(section);
    }
    root.entries.push_back(nodes_section(others));
    root.entries.push_back(json_entry("outputs", json_text(graph_.outputs)));
    return root;
  }

  const std::vector<NamedTensor>& weights() const { return weights_; }

 private:
  const Tensor* tensor_of(NodeId id) const {
    const auto* define = graph_[id].as<Node::Define>();
    return define != nullptr && define->value.literal && define->value.literal->has_dtype
               ? &define->value.literal->tensor
               : nullptr;
  }

  std::string stored(const Tensor& tensor, std::string name) {
    if (tensor.count() <= most_written_elements || tensor.dtype() == DType::String ||
        weights_name_.empty()) {
      std::string data;
      append_json_data(data, tensor);
      return cat(R"({"dtype": ")", tensor.dtype(), R"(", "shape": )", tensor.shape(),
                 R"(, "data": )", data, "}");
    }
    while (!is_utf8(name) || name == "__metadata__" || !weight_names_.insert(name).second)
      name = printable(name) + "_";
    weights_.push_back({name, tensor});
    return JsonObject()
        .add("file", weights_name_)
        .add("key", name)
        .add("dtype", name_of(tensor.dtype()))
        .add("shape", tensor.shape())
        .text();
  }

  Outline value_entry(const std::string& key, const Operand& value, const std::string& name) {
    if (value.literal && value.literal->has_dtype)
      return json_entry(key, stored(value.literal->tensor, name));
    return text_entry(key, spelling_.expression(value));
  }

  void add_device(Outline& map, NodeId id) const {
    if (!graph_[id].device.spec.empty())
      map.entries.push_back(text_entry("device", graph_[id].device.spec));
  }

  Outline input_entry(NodeId id) {
    const auto& input = *graph_[id].as<Node::Input>();
    Outline map{.entries = {text_entry("type", spelling_.type(input.type))}};
    if (input.fallback.literal && input.type.dtype == DType::String) {
      map.entries.push_back(json_entry("default", stored(input.fallback.literal->tensor, "")));
    } else if (input.fallback.kind != Operand::Kind::None) {
      map.entries.push_back(value_entry("default", input.fallback, spelling_.name(id)));
    }
    add_device(map, id);
    return one_line(spelling_.name(id), map, "type");
  }

  Outline variable_entry(NodeId id, const Variable& variable) {
    Outline map;
    if (variable.initial.kind != Operand::Kind::None)
      map.entries.push_back(value_entry("init", variable.initial, spelling_.name(id)));
    if (variable.starts_unset) map.entries.push_back(json_entry("unset", "true"));
    if (variable.starts_unset && variable.dtype)
      map.entries.push_back(text_entry("type", cat(*variable.dtype)));
    if (!variable.is_trainable) map.entries.push_back(json_entry("trainable", "false"));
    if (variable.name != spelling_.name(id))
      map.entries.push_back(text_entry("saved_as", variable.name));
    add_device(map, id);
    return one_line(spelling_.name(id), map, "init");
  }

  std::string expressions(const std::vector<Operand>& operands) const {
    std::vector<std::string> texts;
    texts.reserve(operands.size());
    for (const Operand& operand : operands) texts.push_back(spelling_.expression(operand));
    return json_text(texts);
  }

  Outline long_form(NodeId id) {
    const Node& node = graph_[id];
    Outline map;
    if (const auto* invalid = node.as<Node::Invalid>();
        invalid != nullptr && !invalid->op.empty()) {
      map.entries = {text_entry("op", invalid->op),
                     json_entry("inputs", expressions(invalid->arguments))};
    } else if (const Tensor* tensor = tensor_of(id)) {
      map.entries = {json_entry("expr", stored(*tensor, spelling_.name(id)))};
    } else {
      map.entries = {text_entry("expr", spelling_.expression(id))};
    }
    add_device(map, id);
    if (!node.after.empty()) map.entries.push_back(json_entry("after", expressions(node.after)));
    return map;
  }

  /// A name with commas would be read as several in a map, and so calls for a list.
  Outline nodes_section(const std::vector<NodeId>& nodes) {
    const bool needs_list = std::ranges::any_of(
        nodes, [&](NodeId id) { return !grammar::parse_name_list(spelling_.name(id)).empty(); });
    Outline section{"nodes", needs_list ? Kind::List : Kind::Map};
    for (const NodeId id : nodes) {
      Outline map = long_form(id);
      if (needs_list)
        map.entries.insert(map.entries.begin(), text_entry("name", spelling_.name(id)));
      section.entries.push_back(one_line(spelling_.name(id), map, "expr"));
    }
    return section;
  }

  Outline function_entry(int number) {
    const Function& function = graph_.functions[number];
    std::vector<std::string> parameters(function.parameters.size());
    std::vector<NodeId> nodes;
    for (const NodeId id : members_[number + 1]) {
      const auto* parameter = graph_[id].as<Node::Parameter>();
      parameter != nullptr ? static_cast<void>(parameters[parameter->index] = spelling_.name(id))
                           : nodes.push_back(id);
    }
    const std::string heading = cat(spelling_.function_name(number), "(", join(parameters), ")");
    Outline body{heading, Kind::Map, "", {functions_in(number), nodes_section(nodes)}};
    std::erase_if(body.entries, [](const Outline& section) { return section.entries.empty(); });
    Outline result = one_line("returns", long_form(function.result), "expr");
    if (body.entries.empty() && result.kind == Kind::Text) return text_entry(heading, result.text);
    body.entries.push_back(std::move(result));
    return body;
  }

  Outline functions_in(int parent) {
    Outline section{"functions"};
    for (int number = 0; number < std::ssize(graph_.functions); ++number) {
      const Function& function = graph_.functions[number];
      if (function.parent == parent && spelling_.is_kept(function.result))
        section.entries.push_back(function_entry(number));
    }
    return section;
  }

  Graph& graph_;
  Spelling spelling_;
  std::string weights_name_;
  std::vector<std::vector<NodeId>>
      members_;  ///< The entries of the graph, and then of each function.
  std::vector<NamedTensor> weights_;
  std::set<std::string> weight_names_;
};

}  // namespace

void write_native_model(Model model, std::vector<bool> kept, const std::string& path) {
  // With the model's whole name, so that it replaces neither a checkpoint nor another model's
  // weights.
  const std::string weights_path = path + ".safetensors";
  NativeWriter writer(model.graph, std::move(kept),
                      path == "-" ? "" : fs::path(weights_path).filename().string());
  Outline root = writer.outline();
  if (model.tests) {
    Outline& tests = root.entries.emplace_back(Outline{"tests", Kind::List});
    for (const Doc& test : one_or_many(*model.tests))
      tests.entries.push_back(json_entry("", copied(test, "", path)));
  }
  if (!writer.weights().empty()) write_tensors(weights_path, writer.weights());
  write_file(path, {lower_case(path).ends_with(".json") ? to_json(root) : to_yaml(root)});
}

}  // namespace tsrun
