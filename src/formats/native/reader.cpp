#include "formats/native/reader.h"

#include "core/device_spec.h"
#include "formats/native/archives.h"
#include "formats/native/imports.h"
#include "formats/native/native_reader.h"
#include "formats/native/node_forms.h"
#include "frontend/analysis.h"
#include "grammar/declarations.h"
#include "io/tensors/tensor_doc.h"

namespace tsrun {
namespace {

constexpr std::int64_t format_version = 1;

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

std::string unused_name(const Graph& graph, std::string name) {
  while (graph.find(name)) name += "_";
  return name;
}

}  // namespace

void NativeReader::read(const Doc& doc) {
  report(
      doc.unknown_keys({"tsrun", "name", "seed", "inputs", "constants", "variables", "functions",
                        "layers", "imports", "sequential", "nodes", "outputs", "tests", "$schema"},
                       "a model"));
  section(doc, "name", [&](const Doc& name) { graph_.name = name.as_string("'name'"); });
  section(doc, "seed", [&](const Doc& seed) { graph_.seed = seed.as_integer("'seed'"); });
  section(doc, "sequential",
          [&](const Doc& flag) { graph_.runs_in_sequence = flag.as_bool("'sequential'"); });

  each_entry(doc, "inputs", [&](const Doc::Entry& entry) { declare_input(entry); });
  each_entry(doc, "constants", [&](const Doc::Entry& entry) {
    if (is_archive(entry.value)) return declare_archive(entry, false);
    declare_node(entry.name(), entry.key.span(), entry.value, {.role = Node::Role::Constant});
  });
  each_entry(doc, "variables", [&](const Doc::Entry& entry) {
    is_archive(entry.value) ? declare_archive(entry, true) : declare_variable(entry);
  });
  each_entry(doc, "imports", [&](const Doc::Entry& entry) {
    names_.declare_import(entry.name());
    add_import(graph_, entry);
  });
  each_entry(doc, "functions", [&](const Doc::Entry& entry) { declare_function(entry, -1); });
  each_entry(doc, "layers", [&](const Doc::Entry& entry) { declare_layer(entry); });
  section(doc, "nodes", [&](const Doc& nodes) { declare_nodes(nodes, {}); });

  define_all();
  graph_.outputs = default_outputs(graph_);
  link();
  section(doc, "outputs", [&](const Doc& outputs) { read_outputs(outputs); });
}

void NativeReader::read_library(const Doc& doc) {
  each_entry(doc, "functions", [&](const Doc::Entry& entry) { declare_function(entry, -1); });
  define_all();
  label_calls();
}

void NativeReader::read_expression(const std::string& name, const WrittenText& text) {
  const NodeId id = graph_.add({.name = name, .span = text.span_of(text.text())});
  graph_.define(id, ExpressionReader(graph_, names_, {id}, problems_).read(text));
  expressions_.push_back({id});
  link();
}

void NativeReader::define_all() {
  for (const auto& action : postponed_) attempt(action);
  for (const Pending& pending : pending_) attempt([&] { define(pending); });
  for (const NodeId archive : archives_) gather_members(graph_, archive);
}

void NativeReader::report(const std::vector<Error>& errors) {
  problems_.insert(problems_.end(), errors.begin(), errors.end());
}

NativeReader::Context NativeReader::extended(Context context, const Doc& doc) {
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

NodeId NativeReader::declare(const std::string& name, const Span& span, const Context& context,
                             Node::Body body) {
  return names_.declare({std::move(body),
                         context.scope + name,
                         context.role,
                         span,
                         context.device,
                         {},
                         context.function});
}

void NativeReader::declare_input(const Doc::Entry& entry) {
  const Doc& doc = entry.value;
  const Context context = extended({}, doc);
  Node::Body body;
  attempt([&] {
    const Doc* type = doc.is(Doc::Kind::Map) ? doc.find("type") : &doc;
    if (doc.is(Doc::Kind::Map)) report(doc.unknown_keys({"type", "default", "device"}, "an input"));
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

void NativeReader::declare_archive(const Doc::Entry& entry, bool holds_variables) {
  const NodeId id = declare(entry.name(), entry.key.span(),
                            extended({.role = Node::Role::Constant}, entry.value));
  archives_.push_back(id);
  postponed_.emplace_back(
      [=, this, &entry] { add_archive(graph_, id, entry.value, holds_variables); });
}

void NativeReader::declare_variable(const Doc::Entry& entry) {
  const Doc& doc = entry.value;
  const Context context = extended({}, doc);
  const auto index = static_cast<int>(graph_.variables.size());
  const NodeId id = declare(entry.name(), entry.key.span(), context, Node::Variable{index});
  Variable& variable = graph_.variables.emplace_back(Variable{entry.name(), id});
  const Doc* initial = doc.find("init");
  if (initial == nullptr && doc.find("trainable") == nullptr && doc.find("unset") == nullptr)
    return pending_.push_back({id, &doc, context});
  report(
      doc.unknown_keys({"init", "trainable", "device", "unset", "type", "saved_as"}, "a variable"));
  section(doc, "trainable",
          [&](const Doc& flag) { variable.is_trainable = flag.as_bool("'trainable'"); });
  section(doc, "unset", [&](const Doc& flag) { variable.starts_unset = flag.as_bool("'unset'"); });
  section(doc, "saved_as", [&](const Doc& name) { variable.name = name.as_string("'saved_as'"); });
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

void NativeReader::declare_nodes(const Doc& nodes, const Context& context) {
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

void NativeReader::declare_listed(const Doc& node, const Context& context) {
  const Doc* name = node.find("name");
  if (name == nullptr)
    throw Error("each node in a list must be a map with a 'name'").at(node.span());
  const std::string text =
      name->is(Doc::Kind::Integer) ? std::string(name->spelling()) : name->as_string("'name'");
  declare_node(text, name->span(), node, context);
}

void NativeReader::declare_node(const std::string& name, const Span& span, const Doc& value,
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

void NativeReader::declare_results(const Doc::Entry& entry,
                                   const std::vector<std::string_view>& results,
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

void NativeReader::define(const Pending& pending) {
  const NodeId id = pending.node;
  std::vector<Operand> after;
  for (const auto& [name, scope] : pending.context.after) {
    after.push_back(NodeForms(graph_, names_, {id, scope}, problems_).reference(*name));
  }
  graph_[id].after = std::move(after);

  const bool is_input = graph_[id].as<Node::Input>() != nullptr;
  NodeForms forms(graph_, names_, {id, pending.context.scope}, problems_);
  if (const auto* variable = graph_[id].as<Node::Variable>()) {
    const int index = variable->index;  // Reading may move both.
    Operand initial = forms.value(*pending.value, true);
    graph_.variables[index].initial = std::move(initial);
    return;
  }
  if (!is_input) {
    if (graph_[id].function < 0 || !graph_.functions[graph_[id].function].is_initial)
      expressions_.push_back({id, pending.value->find("saved_as")});
    return graph_.define(id,
                         forms.value(*pending.value, pending.context.role == Node::Role::Constant));
  }
  const bool is_text =
      graph_[id].as<Node::Input>()->type.dtype == DType::String && !is_long_form(*pending.value);
  Operand fallback =
      is_text ? Operand::of(read_literal(*pending.value)) : forms.value(*pending.value, true);
  std::get<Node::Input>(graph_[id].body).fallback = std::move(fallback);
}

void NativeReader::read_outputs(const Doc& outputs) {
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

Model read_native_model(const Doc& doc) {
  check_outline(doc);
  Model model;
  NativeReader(model.graph, model.problems).read(doc);
  if (const Doc* tests = doc.find("tests"); tests != nullptr && !tests->is(Doc::Kind::Null))
    model.tests = *tests;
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
  NativeReader(model.graph, model.problems)
      .read_expression(model.graph.outputs[0], WrittenText(expression));
  return model;
}

std::string add_expression(Graph& graph, const Doc& expression) {
  const WrittenText text(expression, "an expression");
  // In parentheses, or a name that is unknown would mean the expression itself.
  std::string name = unused_name(graph, cat("(", text.text(), ")"));
  std::vector<Error> problems;
  NativeReader(graph, problems).read_expression(name, text);
  if (!problems.empty()) throw ErrorList(std::move(problems));
  return name;
}

}  // namespace tsrun
