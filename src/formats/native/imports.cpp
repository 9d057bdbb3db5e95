#include "formats/native/imports.h"

#include "core/abort.h"
#include "core/scoped_value.h"
#include "formats/model.h"
#include "formats/native/trainable.h"
#include "formats/translation.h"
#include "frontend/analysis.h"
#include "frontend/owned_variables.h"
#include "io/checkpoints/checkpoint.h"
#include "io/file.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

constexpr int deepest_import = 16;
constexpr int most_imports = 1000;

Graph read_imported(const Doc& file) {
  thread_local int depth = 0;
  // Counted for each import of the outermost model, since files that import each other twice
  // multiply.
  thread_local int imports = 0;
  imports = depth == 0 ? 1 : imports + 1;
  if (depth == deepest_import) {
    throw Abort(Abort::Cause::Size, Error("imports are nested more than ", deepest_import, " deep")
                                        .at(file.span())
                                        .hint("does a model import itself?"));
  }
  if (imports > most_imports) {
    throw Abort(Abort::Cause::Size,
                Error("one import leads to more than ", most_imports, " others, which is the limit")
                    .at(file.span()));
  }
  const ScopedValue deeper(depth, depth + 1);
  try {
    return require_valid(read_model(named_at(file.span(), file.as_string("an import")))).graph;
  } catch (Error& error) {
    error.at(file.span());
    throw;
  }
}

std::vector<Port> ports_named(const Graph& graph, const Doc& names) {
  std::vector<Port> ports;
  for (const Doc& doc : one_or_many(names)) {
    const std::string& name = doc.as_string("a name");
    const std::optional<Port> port = graph.find(name);
    if (!port)
      throw Error("the imported model has no node '", name, "'")
          .at(doc.span())
          .hint(suggestion(name, graph.names()));
    ports.push_back(*port);
  }
  return ports;
}

/// A model that comes with a checkpoint starts from it.
void start_from_checkpoint(Graph& graph) {
  if (graph.checkpoint.empty()) return;
  const Checkpoint checkpoint = read_checkpoint(graph.checkpoint);
  for (Variable& variable : graph.variables) {
    const auto entry = checkpoint.entries.find(variable.name);
    if (entry == checkpoint.entries.end()) continue;
    variable.initial =
        Operand::of(Literal{entry->second.load(variable.dtype.value_or(DType::Float32))});
    variable.starts_unset = false;
  }
}

/// For what the outputs do without, such as the labels of a loss. It owns no variable, and fails no
/// check, but only a run that needs it.
Node::Body cut_away(const std::string& message) {
  return Node::Apply{&registry().at("unavailable"), {Operand::text(message), {}, {}}};
}

/// Copies one graph to the end of another.
class Importer {
 public:
  Importer(Graph& host, Graph guest, std::string name, Span span)
      : host_(host),
        guest_(std::move(guest)),
        name_(std::move(name)),
        span_(std::move(span)),
        function_(static_cast<int>(host.functions.size())),
        first_variable_(static_cast<int>(host.variables.size())) {}

  void run(std::vector<NodeId> inputs, const std::vector<Port>& outputs) {
    if (guest_.has_built_in_training()) host_.use_training(span_);
    for (const NodeId input : inputs) replace_dimensions(input);
    const std::vector<bool> is_fed = find_dependents(guest_, inputs);
    // An input with a default may be left out, and so goes last.
    const auto default_of = [&](NodeId id) {
      const auto* input = guest_[id].as<Node::Input>();
      const bool has_default =
          input != nullptr && std::ranges::none_of(nodes_in(input->fallback),
                                                   [&](NodeId node) { return is_fed[node]; });
      return has_default ? input->fallback : Operand();
    };
    std::stable_partition(inputs.begin(), inputs.end(),
                          [&](NodeId id) { return default_of(id).kind == Operand::Kind::None; });

    Function function{
        name_,
        {},
        host_.add({.name = name_, .role = Node::Role::Part, .span = span_, .function = function_}),
        span_};
    first_node_ = host_.size();
    for (const NodeId id : inputs) {
      function.parameters.push_back(guest_[id].name);
      if (default_of(id).kind != Operand::Kind::None) ++function.optional;
    }
    host_.functions.push_back(function);
    copy_all(is_fed, find_used(inputs, outputs));
    for (std::size_t i = 0; i < inputs.size(); ++i)
      bind_input(inputs[i], {static_cast<int>(i), moved(default_of(inputs[i]))});

    std::vector<Operand> results;
    results.reserve(outputs.size());
    for (const Port port : outputs) results.push_back(moved(Operand::of(port)));
    host_[function.result].body =
        Node::Define{results.size() == 1 ? results[0] : Operand::list(results)};
  }

 private:
  /// A named dimension becomes a size of the first input that has it.
  void replace_dimensions(NodeId input) {
    const auto* declared = guest_[input].as<Node::Input>();
    const std::vector<Dimension> shape = declared != nullptr && declared->type.shape
                                             ? *declared->type.shape
                                             : std::vector<Dimension>();
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].name.empty()) continue;
      const NodeWriter writer(guest_, input);
      const Operand size = writer.op("size", {writer.use(input)}, {{"axis", axis}}).operand();
      change_operands(guest_, [&](Operand& operand) {
        if (operand.kind == Operand::Kind::Dimension && operand.dimension == shape[axis].name)
          operand = size;
      });
    }
  }

  /// What lies between the places where it is cut.
  std::vector<bool> find_used(const std::vector<NodeId>& inputs,
                              const std::vector<Port>& outputs) const {
    Graph cut = guest_;
    for (const NodeId id : inputs) {
      if (cut[id].as<Node::Input>() != nullptr) continue;
      cut[id].body = Node::Invalid{};
      cut[id].owned.clear();
    }
    return find_needed_nodes(cut, outputs);
  }

  void shift(Operand& operand) const {
    if (operand.kind == Operand::Kind::Port) operand.port.node += first_node_;
    if (operand.kind == Operand::Kind::Function) operand.function += function_ + 1;
  }

  Operand moved(Operand operand) const {
    for (Operand& item : operand.items) item = moved(std::move(item));
    shift(operand);
    return operand;
  }

  void copy_all(const std::vector<bool>& is_fed, const std::vector<bool>& is_used) {
    Graph copy = guest_;
    change_operands(copy, [&](Operand& operand) { shift(operand); });
    for (Function& function : copy.functions) {
      function.parent = function.parent >= 0      ? function.parent + function_ + 1
                        : is_fed[function.result] ? function_
                                                  : -1;
      function.name = cat(name_, "_", function.name);
      function.result += first_node_;
      host_.functions.push_back(std::move(function));
    }
    for (Variable& variable : copy.variables) {
      if (is_fed[variable.node])
        throw Error("the initial value of the imported variable '", variable.name,
                    "' depends on an input")
            .at(span_);
      variable.name = cat(name_, "/", variable.name);
      variable.node += first_node_;
      variable.owner = -1;
      host_.variables.push_back(std::move(variable));
    }
    for (NodeId id = 0; id < copy.size(); ++id) {
      Node& node = copy[id];
      if (!is_used[id] && !node.owned.empty() && node.as<Node::Archive>() == nullptr)
        node.body = cut_away(cat("the import's 'outputs' leave '", node.name, "' out"));
      share_owned_variables(node);
      if (auto* invoke = std::get_if<Node::Invoke>(&node.body)) invoke->function += function_ + 1;
      if (auto* variable = std::get_if<Node::Variable>(&node.body))
        variable->index += first_variable_;
      if (const auto* input = node.as<Node::Input>())
        node.body = unbound(node, *input, is_used[id]);
      if (copy.is_built_in(id)) node.body = Node::Define{Operand::of(host_.use_training(span_))};
      node.function = node.function >= 0 ? node.function + function_ + 1
                      : is_fed[id]       ? function_
                                         : -1;
      if (node.function < 0) node.name = cat(name_, "/", node.name);
      node.is_imported = true;
      host_.add(std::move(node));
    }
  }

  /// All calls of an import share its variables, so its outermost calls get labels from the root.
  /// The host finds anew what those own.
  void share_owned_variables(Node& node) const {
    const auto rename = [&](std::string& label) {
      if (label.starts_with('/') || (!label.empty() && node.function < 0))
        label = cat("/", name_, "/", scope_of("", label));
    };
    if (auto* invoke = std::get_if<Node::Invoke>(&node.body)) rename(invoke->label);
    change_operands(node, [&](Operand& operand) { rename(operand.label); });
    if (node.as<Node::Archive>() == nullptr) node.owned.clear();
  }

  Node::Body unbound(const Node& node, const Node::Input& input, bool is_used) const {
    if (const auto& literal = input.fallback.literal)
      return Node::Define{Operand::of(Literal{convert(*literal, input.type.dtype)})};
    if (input.fallback.kind != Operand::Kind::None) return Node::Define{input.fallback};
    const std::string lack =
        cat("the input '", node.name, "' is needed, but is not among the import's 'inputs'");
    return is_used ? Node::Invalid{Error(lack).at(span_)} : cut_away(lack);
  }

  /// A bare number takes the dtype that the input declares.
  void bind_input(NodeId input, const Node::Parameter& wanted) {
    const NodeId id = first_node_ + input;
    const NodeId parameter = host_.add(
        {.body = wanted, .name = guest_[input].name, .span = span_, .function = function_});
    host_[id].role = Node::Role::Part;
    host_[id].after.clear();
    const NodeWriter writer(host_, id);
    const auto* declared = guest_[input].as<Node::Input>();
    host_.define(id, (declared != nullptr
                          ? writer.op("constant", {writer.use(parameter), declared->type.dtype})
                          : writer.use(parameter))
                         .operand());
  }

  Graph& host_;
  Graph guest_;
  std::string name_;
  Span span_;
  int function_;
  int first_variable_;
  NodeId first_node_ = 0;
};

}  // namespace

void add_import(Graph& graph, const Doc::Entry& entry) {
  const Doc& doc = entry.value;
  const Doc* file = doc.is(Doc::Kind::Map) ? doc.find("file") : &doc;
  if (doc.is(Doc::Kind::Map)) {
    if (auto errors = doc.unknown_keys({"file", "inputs", "outputs", "trainable"}, "an import");
        !errors.empty())
      throw ErrorList(std::move(errors));
  }
  if (file == nullptr) throw Error("an import needs a 'file'").at(doc.span());
  Graph guest = read_imported(*file);
  start_from_checkpoint(guest);

  std::vector<Port> outputs;
  if (const Doc* names = doc.find("outputs")) {
    outputs = ports_named(guest, *names);
  } else {
    for (const std::string& name : guest.outputs) outputs.push_back(*guest.find(name));
  }
  if (outputs.empty())
    throw Error("the imported model has no outputs")
        .at(file->span())
        .hint("name them, as in {file: ..., outputs: [logits]}");

  std::vector<NodeId> inputs;
  if (const Doc* names = doc.find("inputs")) {
    for (const Port port : ports_named(guest, *names)) inputs.push_back(port.node);
  } else {
    const std::vector<bool> needed = find_needed_nodes(guest, outputs);
    std::ranges::copy_if(guest.inputs(), std::back_inserter(inputs),
                         [&](NodeId id) { return needed[id] || guest.format == "ONNX"; });
  }
  if (const Doc* choice = doc.find("trainable"))
    make_trainable(guest, entry.name(), *choice, inputs, outputs);
  Importer(graph, std::move(guest), entry.name(), entry.key.span()).run(std::move(inputs), outputs);
}

}  // namespace tsrun
