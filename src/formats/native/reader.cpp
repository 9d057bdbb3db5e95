#include "formats/native/reader.h"

#include "core/device_spec.h"
#include "formats/native/imports.h"
#include "formats/native/node_forms.h"
#include "frontend/analysis.h"
#include "frontend/cycles.h"
#include "grammar/declarations.h"
#include "io/tensors/tensor_doc.h"

namespace tsrun {
namespace {

constexpr std::int64_t format_version = 1;

/// Entries may stand in any order, so all names are declared before any value is read.
class NativeReader {
 public:
  explicit NativeReader(Model& model) : model_(model), graph_(model.graph), names_(model.graph) {}

  void read(const Doc& doc) {
    report(
        doc.unknown_keys({"tsrun", "name", "seed", "inputs", "constants", "variables", "functions",
                          "imports", "sequential", "nodes", "outputs", "tests", "$schema"},
                         "a model"));
    section(doc, "name", [&](const Doc& name) { graph_.name = name.as_string("'name'"); });
    section(doc, "seed", [&](const Doc& seed) { graph_.seed = seed.as_integer("'seed'"); });
    section(doc, "sequential",
            [&](const Doc& flag) { graph_.runs_in_sequence = flag.as_bool("'sequential'"); });
    section(doc, "tests", [&](const Doc& tests) { model_.tests = tests; });
    each_entry(doc, "inputs", [&](const Doc::Entry& entry) { declare_input(entry); });
    each_entry(doc, "constants", [&](const Doc::Entry& entry) {
      declare_node(entry.name(), entry.key.span(), entry.value, {.role = Node::Role::Constant});
    });
    each_entry(doc, "variables", [&](const Doc::Entry& entry) { declare_variable(entry); });
    each_entry(doc, "imports", [&](const Doc::Entry& entry) { add_import(graph_, entry); });
    each_entry(doc, "functions", [&](const Doc::Entry& entry) { declare_function(entry, -1); });
    section(doc, "nodes", [&](const Doc& nodes) { declare_nodes(nodes, {}); });

    for (const Pending& pending : pending_) attempt([&] { define(pending); });
    graph_.outputs = default_outputs(graph_);
    watch_gradient_sources(graph_);
    break_cycles(graph_, model_.problems);
    section(doc, "outputs", [&](const Doc& outputs) { read_outputs(outputs); });
  }

 private:
  /// What nodes take from the function and the scopes around them.
  struct Context {
    Node::Role role = Node::Role::Named;
    int function = -1;
    std::string scope;
    DeviceRequest device;
    std::vector<std::pair<const Doc*, std::string>> after;  ///< Each with the scope it stands in.
  };
  struct Pending {
    NodeId node;
    const Doc* value;
    Context context;
  };

  void report(const std::vector<Error>& errors) {
    model_.problems.insert(model_.problems.end(), errors.begin(), errors.end());
  }

  template <class Action>
  void attempt(const Action& action) {
    try {
      action();
    } catch (const Error& error) {
      report(errors_in(error));
    }
  }

  template <class Read>
  void section(const Doc& doc, std::string_view key, const Read& read_value) {
    const Doc* value = doc.find(key);
    if (value != nullptr && !value->is(Doc::Kind::Null)) attempt([&] { read_value(*value); });
  }

  template <class Read>
  void each_entry(const Doc& doc, std::string_view key, const Read& read_entry) {
    section(doc, key, [&](const Doc& map) {
      for (const Doc::Entry& entry : map.as_map(cat("'", key, "'")))
        attempt([&] { read_entry(entry); });
    });
  }

  /// Adds the `device` and `after` of a long form or a scope.
  Context extended(Context context, const Doc& doc) {
    section(doc, "device", [&](const Doc& device) {
      const DeviceRequest request{device.as_string("'device'"), device.span()};
      parse_device_spec(request.spec, request.span);  // Throws if it is no device name.
      context.device = request;
    });
    section(doc, "after", [&](const Doc& after) {
      for (const Doc& name : one_or_many(after)) context.after.emplace_back(&name, context.scope);
    });
    return context;
  }

  NodeId declare(const std::string& name, const Span& span, const Context& context,
                 Node::Body body = {}) {
    return names_.declare({std::move(body),
                           context.scope + name,
                           context.role,
                           span,
                           context.device,
                           {},
                           context.function});
  }

  void declare_input(const Doc::Entry& entry) {
    const Doc& doc = entry.value;
    const Context context = extended({}, doc);
    Node::Body body;
    attempt([&] {
      const Doc* type = doc.is(Doc::Kind::Map) ? doc.find("type") : &doc;
      if (doc.is(Doc::Kind::Map))
        report(doc.unknown_keys({"type", "default", "device"}, "an input"));
      if (type == nullptr)
        throw Error("an input needs a 'type', such as float32[N, 4]").at(doc.span());
      body = Node::Input{read_type(*type)};
    });
    const NodeId id = declare(entry.name(), entry.key.span(), context, std::move(body));
    if (const Doc* fallback = doc.find("default");
        fallback != nullptr && graph_[id].as<Node::Input>() != nullptr) {
      pending_.push_back({id, fallback, context});
    }
  }

  void declare_variable(const Doc::Entry& entry) {
    const Doc& doc = entry.value;
    const Context context = extended({}, doc);
    const auto index = static_cast<int>(graph_.variables.size());
    const NodeId id = declare(entry.name(), entry.key.span(), context, Node::Variable{index});
    Variable& variable = graph_.variables.emplace_back(Variable{entry.name(), id});
    const Doc* initial = doc.find("init");
    if (initial == nullptr && doc.find("trainable") == nullptr && doc.find("unset") == nullptr)
      return pending_.push_back({id, &doc, context});
    report(doc.unknown_keys({"init", "trainable", "device", "unset", "type", "saved_as"},
                            "a variable"));
    section(doc, "trainable",
            [&](const Doc& flag) { variable.is_trainable = flag.as_bool("'trainable'"); });
    section(doc, "unset",
            [&](const Doc& flag) { variable.starts_unset = flag.as_bool("'unset'"); });
    section(doc, "saved_as",
            [&](const Doc& name) { variable.name = name.as_string("'saved_as'"); });
    section(doc, "type", [&](const Doc& type) {
      if (!variable.starts_unset)
        throw Error("only an unset variable has a 'type'; others have that of 'init'")
            .at(type.span());
      variable.dtype = read_type(type).dtype;
    });
    if (initial != nullptr) return pending_.push_back({id, initial, context});
    if (!variable.starts_unset)
      throw Error("a variable needs 'init', its initial value").at(doc.span());
  }

  void declare_function(const Doc::Entry& entry, int parent) {
    const WrittenText text(entry.key, "a heading");
    const grammar::Heading heading = text.parse(grammar::parse_heading);
    const std::string name(heading.name);
    if (const auto earlier = names_.function_named(name)) {
      throw Error("duplicate function '", name, "'")
          .at(entry.key.span())
          .note("it is also defined here", graph_.functions[*earlier].span);
    }
    const Context context{.function = static_cast<int>(graph_.functions.size())};
    const NodeId result =
        declare(name, entry.key.span(), {.role = Node::Role::Part, .function = context.function});
    graph_.functions.push_back({name,
                                {heading.parameters.begin(), heading.parameters.end()},
                                result,
                                entry.key.span(),
                                parent});
    for (int i = 0; const std::string_view parameter : heading.parameters) {
      declare(std::string(parameter), text.span_of(parameter), context, Node::Parameter{i++});
    }

    const Doc& body = entry.value;
    const Doc* returns = body.find("returns");
    if (returns == nullptr && body.find("nodes") == nullptr)
      return pending_.push_back({result, &body, context});
    report(body.unknown_keys({"functions", "nodes", "returns"}, "a function"));
    each_entry(body, "functions",
               [&](const Doc::Entry& inner) { declare_function(inner, context.function); });
    section(body, "nodes", [&](const Doc& nodes) { declare_nodes(nodes, context); });
    if (returns == nullptr)
      throw Error("a function with 'nodes' needs 'returns'").at(entry.key.span());
    pending_.push_back({result, returns, extended(context, *returns)});
  }

  void declare_nodes(const Doc& nodes, const Context& context) {
    if (nodes.is(Doc::Kind::List)) {
      for (const Doc& node : nodes.as_list("'nodes'"))
        attempt([&] { declare_listed(node, context); });
      return;
    }
    for (const Doc::Entry& entry : nodes.as_map("'nodes'")) {
      attempt([&] {
        if (entry.value.find("name") != nullptr) {
          report({Error("a node in a map takes its name from its key")
                      .at(entry.value.find("name")->span())});
        }
        const auto results = grammar::parse_name_list(entry.name());
        if (results.empty())
          return declare_node(entry.name(), entry.key.span(), entry.value, context);
        declare_results(entry, results, context);
      });
    }
  }

  void declare_listed(const Doc& node, const Context& context) {
    const Doc* name = node.find("name");
    if (name == nullptr)
      throw Error("each node in a list must be a map with a 'name'").at(node.span());
    const std::string text =
        name->is(Doc::Kind::Integer) ? std::string(name->spelling()) : name->as_string("'name'");
    declare_node(text, name->span(), node, context);
  }

  void declare_node(const std::string& name, const Span& span, const Doc& value,
                    const Context& outer) {
    Context context = extended(outer, value);
    if (const Doc* nodes = value.find("nodes")) {
      report(value.unknown_keys({"name", "nodes", "device", "after"}, "a scope"));
      names_.declare_scope(name);
      context.scope += name + "/";
      return declare_nodes(*nodes, context);
    }
    pending_.push_back({declare(name, span, context), &value, context});
  }

  /// `best, index: top_k(x)`
  void declare_results(const Doc::Entry& entry, const std::vector<std::string_view>& results,
                       const Context& outer) {
    const Context context = extended(outer, entry.value);
    Context whole = context;
    whole.role = Node::Role::Part;
    const NodeId list = declare(entry.name(), entry.key.span(), whole);
    pending_.push_back({list, &entry.value, context});
    const WrittenText text(entry.key, "a name");
    for (int i = 0; const std::string_view name : results) {
      declare(std::string(name), text.span_of(name), context,
              Node::Unpack{Operand::of(Port{list}), i++, static_cast<int>(results.size())});
    }
  }

  void define(const Pending& pending) {
    const NodeId id = pending.node;
    std::vector<Operand> after;
    for (const auto& [name, scope] : pending.context.after) {
      after.push_back(NodeForms(graph_, names_, {id, scope}, model_.problems).reference(*name));
    }
    graph_[id].after = std::move(after);

    const bool is_input = graph_[id].as<Node::Input>() != nullptr;
    NodeForms forms(graph_, names_, {id, pending.context.scope}, model_.problems);
    if (const auto* variable = graph_[id].as<Node::Variable>()) {
      Operand& initial = graph_.variables[variable->index].initial;
      initial = forms.value(*pending.value, true);
      return;
    }
    if (!is_input) {
      return graph_.define(
          id, forms.value(*pending.value, pending.context.role == Node::Role::Constant));
    }
    const bool is_text =
        graph_[id].as<Node::Input>()->type.dtype == DType::String && !is_long_form(*pending.value);
    Operand fallback =
        is_text ? Operand::of(read_literal(*pending.value)) : forms.value(*pending.value, true);
    std::get<Node::Input>(graph_[id].body).fallback = std::move(fallback);
  }

  void read_outputs(const Doc& outputs) {
    graph_.outputs.clear();
    for (const Doc& output : one_or_many(outputs)) {
      const std::string& name = output.as_string("an output");
      graph_.outputs.push_back(name);
      if (graph_.find(name)) continue;
      report({Error("unknown name '", name, "' in 'outputs'")
                  .at(output.span())
                  .hint(suggestion(name, graph_.names(), "the names are"))});
    }
  }

  Model& model_;
  Graph& graph_;
  Names names_;
  std::vector<Pending> pending_;
};

void check_outline(const Doc& doc) {
  constexpr std::string_view smallest = R"(the smallest model is {"nodes": {"y": "1 + 2"}})";
  if (!doc.is(Doc::Kind::Map)) {
    throw Error(doc.is(Doc::Kind::Null) ? "the model is empty"
                                        : cat("a model must be a map, not ", doc.kind_name()))
        .at(doc.span())
        .hint(smallest);
  }
  if (const Doc* version = doc.find("tsrun");
      version != nullptr && version->as_integer("'tsrun'") != format_version) {
    throw Error("this model has format version ", version->spelling(),
                ", but this tsrun reads version ", format_version)
        .at(version->span())
        .hint("a later version needs a later tsrun");
  }
  if (doc.find("nodes") != nullptr) return;
  if (doc.find("cases") != nullptr)
    throw Error("this is a test file, not a model").at(doc.span()).hint("run it with `tsrun test`");
  for (const Doc::Entry& entry : doc.as_map("a model")) {
    if (closest(entry.name(), {"nodes"}))
      throw Error("unknown key '", entry.name(), "' in a model")
          .at(entry.key.span())
          .hint("did you mean 'nodes'?");
  }
  throw Error("a model needs 'nodes'").at(doc.span()).hint(smallest);
}

/// Adds a node for an expression outside any file's `nodes`.
void add_named_expression(Graph& graph, const std::string& name, const WrittenText& text,
                          std::vector<Error>& problems) {
  Names names(graph);
  const NodeId id = graph.add({.name = name, .span = text.span_of(text.text())});
  graph.define(id, ExpressionReader(graph, names, {id}, problems).read(text));
  watch_gradient_sources(graph);
  break_cycles(graph, problems);
}

std::string unused_name(const Graph& graph, std::string name) {
  while (graph.find(name)) name += "_";
  return name;
}

}  // namespace

Model read_native_model(const Doc& doc) {
  check_outline(doc);
  Model model;
  NativeReader(model).read(doc);
  return model;
}

Model read_expression_model(const SourcePtr& expression, const std::vector<NamedLiteral>& inputs) {
  Model model;
  const bool has_table =
      std::ranges::any_of(inputs, [](const NamedLiteral& input) { return input.literal.is_wide; });
  // Of two inputs with one name, the later counts.
  for (auto input = inputs.rbegin(); input != inputs.rend(); ++input) {
    if (model.graph.find(input->name)) continue;
    // As constants, a table and the numbers that are typed beside it take their dtypes from each
    // use.
    const Literal& literal = input->literal;
    const bool is_open = has_table && !literal.has_dtype && is_number(literal.tensor.dtype());
    model.graph.add(
        is_open ? Node{Node::Define{Operand::of(literal)}, input->name, Node::Role::Constant}
                : Node{Node::Input{{default_dtype(literal)}}, input->name});
  }
  model.graph.outputs = {unused_name(model.graph, "result")};
  add_named_expression(model.graph, model.graph.outputs[0], WrittenText(expression),
                       model.problems);
  return model;
}

std::string add_expression(Graph& graph, const Doc& expression) {
  const WrittenText text(expression, "an expression");
  std::string name = unused_name(graph, std::string(text.text()));
  std::vector<Error> problems;
  add_named_expression(graph, name, text, problems);
  if (!problems.empty()) throw ErrorList(std::move(problems));
  return name;
}

}  // namespace tsrun
