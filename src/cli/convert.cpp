#include "cli/commands.h"
#include "cli/setup.h"
#include "core/file.h"
#include "export/export.h"
#include "formats/native/writer.h"
#include "graph/analysis.h"

namespace tsrun::cli {
namespace {

bool ends_in(const std::string& path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::any_of(extensions, [&](std::string_view extension) {
    return lower_case(path).ends_with(extension);
  });
}

void convert_tensors(const std::vector<NamedLiteral>& literals, const Options& options) {
  std::vector<NamedTensor> tensors;
  std::vector<std::string> names;
  for (const NamedLiteral& entry : literals) {
    names.push_back(entry.name);
    if (options.fetches.empty() || std::ranges::count(options.fetches, entry.name) > 0)
      tensors.push_back({entry.name, settle(entry.literal)});
  }
  for (const std::string& name : options.fetches) {
    if (std::ranges::count(names, name) == 0)
      throw Error("the file has no tensor '", name, "'")
          .in_file(options.arguments[0])
          .hint(suggestion(name, names, "its keys are"));
  }
  write_tensors(options.arguments[1], tensors);
}

/// The variables as they are after --restore and --run.
std::map<std::string, Tensor> values_of_variables(const Graph& graph, const Options& options,
                                                  const Console& console) {
  std::vector<Feed> feeds = read_feeds(options, &graph);
  DeviceCatalog devices;
  SessionOptions settings = session_options(options, console);
  settings.placement.device = "cpu";
  Session session(graph, devices, std::move(settings));
  for (const std::string& node : options.run_first) session.run(feeds, {{node}});
  std::map<std::string, Tensor> values;
  for (auto& [name, tensor] : session.variables(feeds)) values[name] = std::move(tensor);
  return values;
}

/// Makes each variable that the outputs need a constant.
void freeze(Graph& graph, const std::map<std::string, Tensor>& values,
            const std::vector<Port>& outputs) {
  const std::vector<bool> always = find_needed_nodes(graph, outputs, Operands::Eager);
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph[id];
    if (const auto* apply = node.as<Node::Apply>();
        always[id] && apply != nullptr && apply->op->assigns) {
      throw Error("the node '", node.name, "' changes a variable, so it cannot be frozen")
          .at(node.span)
          .hint("name what to keep with -f");
    }
    const auto* variable = node.as<Node::Variable>();
    if (variable == nullptr) continue;
    const std::string& name = graph.variables[variable->index].name;
    if (!values.contains(name)) {
      const Error error = Error("the variable '", name,
                                "' has no value to freeze: run its initialiser with --run, or load "
                                "a checkpoint with --restore")
                              .at(node.span);
      if (always[id]) throw Error(error);
      node.body = Node::Invalid{error};
      continue;
    }
    node.body = Node::Define{Operand::of(Literal{values.at(name)})};
    if (node.role == Node::Role::Named) node.role = Node::Role::Constant;
  }
  graph.variables.clear();
  graph.runs_in_sequence = false;
}

/// The converted model starts with the values that were restored.
void start_from(Graph& graph, const std::map<std::string, Tensor>& values) {
  for (Variable& variable : graph.variables) {
    if (!values.contains(variable.name)) continue;
    variable.initial = Operand::of(Literal{values.at(variable.name)});
    variable.starts_unset = false;
  }
}

void convert_model(Model model, const Options& options, const Console& console) {
  const std::string& out = options.arguments[1];
  Graph& graph = model.graph;
  if (!options.fetches.empty()) graph.outputs = options.fetches;
  std::vector<Port> outputs;
  outputs.reserve(graph.outputs.size());
  for (const std::string& name : graph.outputs) outputs.push_back(port_of_fetch(graph, {name}));

  const bool is_native = !ends_in(out, {".onnx", ".pbtxt"});
  const bool freezes = options.freeze || !is_native;
  if (freezes && outputs.empty())
    throw Error("the model has no outputs").hint("name what to keep with -f");
  const bool has_values =
      !options.restore.empty() || !graph.checkpoint.empty() || !options.run_first.empty();
  if (freezes) {
    freeze(graph, values_of_variables(graph, options, console), outputs);
  } else if (has_values) {
    start_from(graph, values_of_variables(graph, options, console));
  }
  graph.seed = options.seed.value_or(graph.seed);
  if (!is_native) {
    const ExportOptions settings{.dimensions = read_dimensions(options, graph)};
    write_file(out, {ends_in(out, {".onnx"}) ? to_onnx(graph, settings)
                                             : to_graphdef_text(graph, settings)});
    return;
  }

  const bool prunes = freezes || !options.fetches.empty();
  if (prunes) model.tests.reset();
  std::vector<bool> kept =
      prunes ? find_needed_nodes(graph, outputs) : std::vector<bool>(graph.size(), true);
  write_native_model(std::move(model), std::move(kept), out);
}

}  // namespace

int convert(const Options& options, const Console& console) {
  if (options.arguments.size() != 2)
    throw Error("convert needs two files: what to read, and what to write");
  const std::string& in = options.arguments[0];
  const std::string& out = options.arguments[1];
  if (ends_in(out, {".npy", ".npz", ".safetensors", ".csv", ".png"})) {
    convert_tensors(read_tensors(in), options);
    return exit_code::success;
  }
  if (out != "-" && !ends_in(out, {".yaml", ".yml", ".json", ".onnx", ".pbtxt"})) {
    throw Error("cannot tell which format to write from the name '", out, "'")
        .hint(
            "models go to .yaml, .json, .onnx or .pbtxt; tensors to .json, .csv, .npy, .npz, "
            ".safetensors or .png");
  }
  std::optional<Model> model;
  try {
    model = read_model(in);
  } catch (const Error& error) {
    // JSON serves both models and tensors.
    if (!ends_in(out, {".json"}) || in == "-") throw;
    std::vector<NamedLiteral> tensors;
    try {
      tensors = read_tensors(in);
    } catch (const Error&) {
      throw error;
    }
    convert_tensors(tensors, options);
    return exit_code::success;
  }
  convert_model(require_valid(std::move(*model)), options, console);
  return exit_code::success;
}

}  // namespace tsrun::cli
