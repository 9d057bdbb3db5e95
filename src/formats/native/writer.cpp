#include "formats/native/writer.h"

#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "formats/native/outline_cases.h"
#include "formats/native/spelling.h"
#include "grammar/declarations.h"
#include "io/confinement.h"
#include "io/file.h"
#include "io/file_ledger.h"
#include "io/tensors/tensor_files.h"
#include "io/tensors/tensor_text.h"

namespace tsrun {
namespace {

namespace fs = std::filesystem;
using Kind = Outline::Kind;

constexpr std::int64_t most_written_elements = 32;

/// A map on one line. With one entry, whose key is `usual`, it is just that value.
Outline one_line(const std::string& key, Outline map, std::string_view usual) {
  const bool is_short = map.entries.size() == 1 && map.entries[0].key == usual;
  Outline line = is_short ? std::move(map.entries[0]) : std::move(map);
  line.key = key;
  line.is_one_line = true;
  return line;
}

Outline data_entry(std::string key, const Tensor& tensor) {
  std::string data;
  append_json_data(data, tensor);
  return json_entry(std::move(key), std::move(data));
}

/// Whether a literal without a dtype can stand as bare data. Text among the nodes, and a lone
/// string anywhere, would be read as an expression; that includes "nan" and "inf".
bool is_bare_data(const Tensor& tensor, bool is_among_nodes) {
  if (tensor.dtype() == DType::String) return tensor.rank() > 0 && !is_among_nodes;
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    if (!std::isfinite(tensor.number_at(i))) return false;
  }
  return true;
}

class NativeWriter {
 public:
  NativeWriter(Graph& graph, std::vector<bool> kept, std::string weights_name)
      : graph_(graph),
        spelling_(graph, std::move(kept)),
        weights_name_(std::move(weights_name)),
        members_(graph.functions.size() + 1) {
    for (const NodeId id : spelling_.entries_in_order()) {
      if (!graph.is_built_in(id) && !graph.is_implied(id))
        members_[home_of(graph, id) + 1].push_back(id);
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
      } else if (graph_[id].as<Node::Archive>() != nullptr) {
        // It needs no file, since each of its tensors has an entry.
        constants.entries.push_back(
            one_line(spelling_.name(id), {.entries = {list_entry("archive", {})}}, ""));
      } else if (is_constant(id)) {
        constants.entries.push_back(one_line(spelling_.name(id), long_form(id), "expr"));
      } else {
        others.push_back(id);
      }
    }
    for (const Outline& section : {inputs, constants, variables, functions_in(-1)}) {
      if (!section.entries.empty()) root.entries.push_back(section);
    }
    root.entries.push_back(nodes_section(others));
    root.entries.push_back(list_entry("outputs", graph_.outputs));
    return root;
  }

  const std::vector<NamedTensor>& weights() const { return weights_; }

 private:
  std::string store(const Tensor& tensor, std::string name) {
    while (!is_utf8(name) || name == "__metadata__" || !weight_names_.insert(name).second)
      name = printable(name) + "_";
    weights_.push_back({name, tensor});
    return name;
  }

  Outline tensor_entry(const std::string& key, const Tensor& tensor, const std::string& name) {
    Outline map{.key = key, .entries = {text_entry("dtype", cat(tensor.dtype()))}};
    const bool is_stored = tensor.count() > most_written_elements &&
                           tensor.dtype() != DType::String && bit_width_of(tensor.dtype()) >= 8 &&
                           !weights_name_.empty();
    if (is_stored || tensor.rank() > 1)
      map.entries.push_back(json_entry("shape", cat(tensor.shape())));
    if (is_stored) {
      map.entries.push_back(text_entry("file", weights_name_));
      map.entries.push_back(text_entry("key", store(tensor, name)));
    } else {
      map.entries.push_back(data_entry("data", tensor));
    }
    return map;
  }

  /// `value` belongs to the node `id`.
  Outline value_entry(const std::string& key, const Operand& value, NodeId id) {
    const std::optional<Literal>& literal = value.literal;
    if (literal && literal->has_dtype)
      return tensor_entry(key, literal->tensor, spelling_.name(id));
    if (literal && literal->is_wide)
      return {.key = key,
              .entries = {json_entry("wide", "true"), data_entry("data", literal->tensor)}};
    const bool is_among_nodes = graph_[id].as<Node::Define>() != nullptr && !is_constant(id);
    if (literal && is_bare_data(literal->tensor, is_among_nodes))
      return data_entry(key, literal->tensor);
    return text_entry(key, spelling_.expression(value));
  }

  bool is_constant(NodeId id) const {
    const Node& node = graph_[id];
    return node.function < 0 && (node.role == Node::Role::Constant ||
                                 (node.role == Node::Role::Part && holds_tensor(node)));
  }

  void add_device(Outline& map, NodeId id) const {
    if (!graph_[id].device.spec.empty())
      map.entries.push_back(text_entry("device", graph_[id].device.spec));
  }

  /// Text is data to an input of strings, so an expression needs the long form there.
  Outline default_entry(const Node::Input& input, NodeId id) {
    const Operand& value = input.fallback;
    if (input.type.dtype != DType::String) return value_entry("default", value, id);
    if (value.literal) return tensor_entry("default", value.literal->tensor, spelling_.name(id));
    return {.key = "default", .entries = {text_entry("expr", spelling_.expression(value))}};
  }

  Outline input_entry(NodeId id) {
    const auto& input = *graph_[id].as<Node::Input>();
    Outline map{.entries = {text_entry("type", spelling_.type(input.type))}};
    if (input.fallback.kind != Operand::Kind::None) map.entries.push_back(default_entry(input, id));
    add_device(map, id);
    return one_line(spelling_.name(id), map, "type");
  }

  Outline variable_entry(NodeId id, const Variable& variable) {
    Outline map;
    if (variable.initial.kind != Operand::Kind::None)
      map.entries.push_back(value_entry("init", variable.initial, id));
    if (variable.starts_unset) map.entries.push_back(json_entry("unset", "true"));
    if (variable.starts_unset && variable.dtype)
      map.entries.push_back(text_entry("type", cat(*variable.dtype)));
    if (!variable.is_trainable) map.entries.push_back(json_entry("trainable", "false"));
    if (variable.name != spelling_.name(id))
      map.entries.push_back(text_entry("saved_as", variable.name));
    add_device(map, id);
    return one_line(spelling_.name(id), map, "init");
  }

  Outline own_entry(NodeId id, const Node::Own& own) {
    const auto* define = graph_[graph_.functions[own.initial.function].result].as<Node::Define>();
    Outline map{.entries = {define != nullptr ? value_entry("init", define->value, id)
                                              : text_entry("init", spelling_.expression(id))}};
    if (!own.is_trainable) map.entries.push_back(json_entry("trainable", "false"));
    add_device(map, id);
    return one_line(spelling_.name(id), map, "init");
  }

  Outline operands_entry(std::string key, const std::vector<Operand>& operands) const {
    std::vector<std::string> texts;
    texts.reserve(operands.size());
    for (const Operand& operand : operands) texts.push_back(spelling_.expression(operand));
    return list_entry(std::move(key), texts);
  }

  Outline long_form(NodeId id) {
    const Node& node = graph_[id];
    const auto* define = node.as<Node::Define>();
    Outline map;
    if (const auto* invalid = node.as<Node::Invalid>()) {
      map.entries = {text_entry("op", invalid->op), operands_entry("inputs", invalid->arguments)};
    } else if (define != nullptr && define->value.literal) {
      map.entries = {value_entry("expr", define->value, id)};
    } else {
      map.entries = {text_entry("expr", spelling_.expression(id))};
    }
    add_device(map, id);
    if (!node.after.empty()) map.entries.push_back(operands_entry("after", node.after));
    if (const auto labels = spelling_.unusual_labels(id); !labels.empty())
      map.entries.push_back(list_entry("saved_as", labels));
    return map;
  }

  /// A name with commas would be read as several in a map, and so calls for a list.
  Outline nodes_section(const std::vector<NodeId>& nodes) {
    const bool needs_list = std::ranges::any_of(nodes, [&](NodeId id) {
      return !spelling_.names_its_results(id) &&
             !grammar::parse_name_list(spelling_.name(id)).empty();
    });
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
    std::vector<NodeId> nodes = members_[number + 1];
    Outline variables{"variables"};
    for (const NodeId id : nodes) {
      if (const auto* own = graph_[id].as<Node::Own>())
        variables.entries.push_back(own_entry(id, *own));
    }
    std::erase_if(nodes, [&](NodeId id) {
      return graph_[id].as<Node::Parameter>() != nullptr || graph_[id].as<Node::Own>() != nullptr;
    });
    const std::string heading =
        cat(spelling_.function_name(number), "(", spelling_.parameters(number), ")");
    Outline body{heading, Kind::Map, "", {functions_in(number), variables, nodes_section(nodes)}};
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
      if (function.parent == parent && !function.is_initial && spelling_.is_kept(function.result))
        section.entries.push_back(function_entry(number));
    }
    return section;
  }

  Graph& graph_;
  Spelling spelling_;
  std::string weights_name_;
  /// The entries of the graph, and then those of each function.
  std::vector<std::vector<NodeId>> members_;
  std::vector<NamedTensor> weights_;
  std::set<std::string> weight_names_;
};

/// A file that takes the place of `path` only once it is committed.
class StagedWeights {
 public:
  StagedWeights(const std::string& path, const std::vector<NamedTensor>& weights) {
    check_links_in_confinement(path);
    check_replaceable(path);
    std::error_code error;
    target_ = fs::weakly_canonical(path, error);
    if (error) target_ = path;
    const fs::file_status old = fs::status(target_, error);
    if (fs::exists(old) && (!fs::is_regular_file(old) || access(path.c_str(), W_OK) != 0))
      throw failure("it is no file that may be replaced");
    staged_ = target_.parent_path() / cat(".tsrun-", getpid(), ".safetensors");
    try {
      write_tensors(staged_, weights);
    } catch (const Error& cause) {
      if (!cause.file().empty() && cause.file() != staged_.string()) throw;
      // The user knows nothing of the staged file.
      std::string message = cause.message();
      const std::size_t at = message.find(staged_.string());
      if (at != std::string::npos) message.replace(at, staged_.string().size(), path);
      throw Error(message).as(cause.kind());
    }
    if (fs::exists(old)) fs::permissions(staged_, old.permissions(), error);
  }
  StagedWeights(const StagedWeights&) = delete;
  StagedWeights& operator=(const StagedWeights&) = delete;
  ~StagedWeights() {
    std::error_code ignored;
    fs::remove(staged_, ignored);
  }

  void commit() const {
    std::error_code error;
    fs::rename(staged_, target_, error);
    if (error) throw failure(error.message());
  }

 private:
  Error failure(std::string_view cause) const {
    return Error("cannot write '", target_.string(), "': ", cause).as(Error::Kind::Runtime);
  }

  fs::path target_;
  fs::path staged_;
};

}  // namespace

void write_native_model(Model model, std::vector<bool> kept, const std::string& path,
                        const std::string& weights_path) {
  NativeWriter writer(model.graph, std::move(kept), fs::path(weights_path).filename());
  Outline root = writer.outline();
  if (model.tests) root.entries.push_back(outline_of_cases(*model.tests, path));
  const std::string text = has_extension(path, {".json"}) ? to_json(root) : to_yaml(root);
  if (writer.weights().empty()) return write_file(path, {text});
  // An old model must not be left with new weights.
  const StagedWeights weights(weights_path, writer.weights());
  write_file(path, {text});
  weights.commit();
}

}  // namespace tsrun
