#include "formats/export/constants.h"
#include "formats/native/call_labels.h"
#include "formats/native/expressions.h"
#include "formats/native/native_reader.h"
#include "frontend/analysis.h"
#include "frontend/cycles.h"
#include "frontend/owned_variables.h"

namespace tsrun {
namespace {

std::vector<std::string> given_labels(const Doc& saved_as, std::size_t calls) {
  std::vector<std::string> labels;
  for (const Doc& label : one_or_many(saved_as)) {
    if (labels.emplace_back(label.as_string("'saved_as'")).find_first_not_of('/') ==
        std::string::npos)
      throw Error("'saved_as' needs a name").at(label.span());
  }
  if (labels.size() == calls) return labels;
  throw Error("'saved_as' has ", counted(std::ssize(labels), "name"), ", but the node has ",
              counted(static_cast<std::int64_t>(calls), "call"), " with variables")
      .at(saved_as.span());
}

}  // namespace

/// With the node of its result, which is not defined yet.
int NativeReader::add_function(Function function) {
  const auto number = static_cast<int>(graph_.functions.size());
  function.is_from_library = is_library_;
  graph_.functions.push_back(function);
  graph_.functions[number].result =
      declare(function.name, function.span, {.role = Node::Role::Part, .function = number});
  return number;
}

void NativeReader::refuse_duplicate_function(const std::string& name, const Span& span) const {
  if (const auto earlier = names_.function_named(name))
    throw Error("duplicate function '", name, "'")
        .at(span)
        .note("it is also defined here", graph_.functions[*earlier].span);
}

void NativeReader::declare_function(const Doc::Entry& entry, int parent) {
  const WrittenText text(entry.key, "a heading");
  const grammar::Heading heading = text.parse(grammar::parse_heading);
  const std::string name(heading.name);
  refuse_duplicate_function(name, entry.key.span());
  const Context context{
      .function = add_function({.name = name, .span = entry.key.span(), .parent = parent})};
  const NodeId result = graph_.functions[context.function].result;
  declare_parameters(text, heading, context.function);

  const Doc& body = entry.value;
  const Doc* returns = body.find("returns");
  if (returns == nullptr && body.find("nodes") == nullptr && body.find("variables") == nullptr)
    return pending_.push_back({result, &body, context});
  report(body.unknown_keys({"functions", "variables", "nodes", "returns"}, "a function"));
  each_entry(body, "functions",
             [&](const Doc::Entry& inner) { declare_function(inner, context.function); });
  each_entry(body, "variables", [&](const Doc::Entry& own) { declare_own(own, context.function); });
  section(body, "nodes", [&](const Doc& nodes) { declare_nodes(nodes, context); });
  if (returns == nullptr)
    throw Error("a function with '", body.find("nodes") != nullptr ? "nodes" : "variables",
                "' needs 'returns'")
        .at(entry.key.span());
  pending_.push_back({result, returns, extended(context, *returns)});
}

void NativeReader::declare_parameters(const WrittenText& text, const grammar::Heading& heading,
                                      int function) {
  for (const auto& [name, fallback] : heading.parameters) {
    graph_.functions[function].parameters.emplace_back(name);
    graph_.functions[function].optional += fallback ? 1 : 0;
  }
  for (int i = 0; const grammar::Heading::Parameter& parameter : heading.parameters) {
    const NodeId id = declare(std::string(parameter.name), text.span_of(parameter.name),
                              {.function = function}, Node::Parameter{i++});
    if (!parameter.fallback) continue;
    postponed_.emplace_back([=, this] {
      Operand fallback =
          ExpressionReader(graph_, names_, {id}, problems_).read(text, *parameter.fallback);
      std::get<Node::Parameter>(graph_[id].body).fallback = std::move(fallback);
    });
  }
}

void NativeReader::declare_own(const Doc::Entry& entry, int function) {
  const Doc& doc = entry.value;
  const Doc* initial = &doc;
  Node::Own own;
  if (doc.find("init") != nullptr || doc.find("trainable") != nullptr) {
    report(doc.unknown_keys({"init", "trainable", "device"}, "a function's variable"));
    section(doc, "trainable",
            [&](const Doc& flag) { own.is_trainable = flag.as_bool("'trainable'"); });
    initial = doc.find("init");
    if (initial == nullptr)
      throw Error("a variable needs 'init', its initial value").at(doc.span());
  }
  own.initial = {.kind = Operand::Kind::Function,
                 .function = add_function({.name = entry.name(),
                                           .span = entry.key.span(),
                                           .parent = function,
                                           .is_initial = true})};
  pending_.push_back({graph_.functions[own.initial.function].result,
                      initial,
                      {.role = Node::Role::Constant, .function = own.initial.function}});
  declare(entry.name(), entry.key.span(), extended({.function = function}, doc), own);
}

/// A layer is a function that makes one call, whose label is the same wherever it is called from.
void NativeReader::declare_layer(const Doc::Entry& entry) {
  refuse_duplicate_function(entry.name(), entry.key.span());
  const int layer = add_function({.name = entry.name(), .span = entry.key.span()});
  const WrittenText text(entry.value, "a layer");
  const grammar::Expression call = text.parse(grammar::parse_expression);
  postponed_.emplace_back([=, this] { define_layer(layer, text, call); });
}

void NativeReader::define_layer(int layer, const WrittenText& text,
                                const grammar::Expression& call) {
  using Syntax = grammar::Expression::Kind;
  const Place place{graph_.functions[layer].result};
  const std::string name(call.token);
  const Span span = text.span_of(call.whole);
  const bool names_one = call.kind == Syntax::Call || call.kind == Syntax::Name;
  const std::optional<int> number = names_one ? names_.callable(name, place) : std::nullopt;
  if (!number) {
    throw Error("a layer is one call of a function, as in Dense(units=16)")
        .at(span)
        .hint(names_one ? suggestion(name, names_.function_names())
                        : "put several steps into a function");
  }
  if (*number >= layer && !graph_.functions[*number].is_from_library)
    throw Error("a layer can be made only of one that stands before it").at(span);

  std::vector<WrittenArgument> arguments;
  ExpressionReader expressions(graph_, names_, place, problems_);
  for (const grammar::Expression& child : call.children) {
    if (child.label.empty())
      throw Error("the arguments of a layer go by name")
          .at(text.span_of(child.whole))
          .hint("its calls give the others");
    arguments.push_back(
        {std::string(child.label), text.span_of(child.label), expressions.read(text, child)});
  }
  const Function called = graph_.functions[*number];
  for (std::size_t i = 0; i < called.parameters.size(); ++i) {
    const std::string& parameter = called.parameters[i];
    if (std::ranges::count(arguments, parameter, &WrittenArgument::keyword) > 0) continue;
    Function& own = graph_.functions[layer];
    // It is not declared, so that it hides no name from the arguments.
    const NodeId id = graph_.add({.body = Node::Parameter{static_cast<int>(own.parameters.size())},
                                  .name = parameter,
                                  .span = span,
                                  .function = layer});
    own.parameters.push_back(parameter);
    own.optional += i >= called.required() ? 1 : 0;
    arguments.push_back({parameter, span, Operand::of(Port{id}, span)});
  }
  Node::Invoke invoke = bind_arguments(graph_, *number, std::move(arguments), span);
  invoke.label = "/" + graph_.functions[layer].name;
  graph_[place.node].body = std::move(invoke);
  graph_[place.node].span = span;
}

void NativeReader::label_calls() {
  const std::vector<bool> owning = find_owning_functions(graph_, std::vector(graph_.size(), true));
  const bool has_any = std::ranges::count(owning, true) > 0;
  for (const Expression& expression : expressions_) {
    if (has_any || expression.saved_as != nullptr)
      attempt([&] { label_calls_in(expression, owning); });
  }
}

void NativeReader::label_calls_in(const Expression& expression, const std::vector<bool>& owning) {
  const Node& node = graph_[expression.node];
  const std::vector<LabelledCall> calls =
      owning_calls_in(graph_, expression.node, owning, [&](NodeId id) {
        return graph_[id].role == Node::Role::Part && graph_[id].name == node.name;
      });
  std::vector<std::string> functions;
  functions.reserve(calls.size());
  for (const LabelledCall& call : calls) functions.push_back(graph_.functions[call.function].name);
  const bool is_result =
      node.function >= 0 && graph_.functions[node.function].result == expression.node;
  const std::vector<std::string> labels = expression.saved_as != nullptr
                                              ? given_labels(*expression.saved_as, calls.size())
                                              : usual_labels(is_result ? "" : node.name, functions);
  for (std::size_t i = 0; i < calls.size(); ++i) *calls[i].label = labels[i];
}

void NativeReader::link() {
  watch_gradient_sources(graph_);
  break_cycles(graph_, problems_);
  label_calls();
  const auto is_own = [&](const Function& function) { return function.is_initial; };
  if (std::ranges::any_of(graph_.functions, is_own)) {
    declare_owned_variables(graph_, exporting::compute_output, problems_);
    break_cycles(graph_, problems_);
  }
  report(names_.unknown_presumed());
}

}  // namespace tsrun
