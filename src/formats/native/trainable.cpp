#include "formats/native/trainable.h"

#include <cmath>
#include <map>
#include <set>

#include "core/pattern.h"
#include "formats/native/constant_uses.h"
#include "formats/translation.h"

namespace tsrun {
namespace {

/// Null unless the node is a stored tensor of floats. Of inputs, only ONNX's hold weights.
const Literal* stored_floats(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const bool is_stored = node.role == Node::Role::Constant ||
                         (graph.format == "ONNX" && node.as<Node::Input>() != nullptr);
  const Literal* literal = is_stored ? stored_literal(node) : nullptr;
  return literal != nullptr && is_float(literal->tensor.dtype()) ? literal : nullptr;
}

template <class Test>
bool all_elements(const Tensor& tensor, const Test& test) {
  for (std::int64_t i = 0, count = tensor.count(); i < count; ++i) {
    if (!test(tensor.number_at(i))) return false;
  }
  return true;
}

bool is_uniform(const Tensor& tensor) {
  return all_elements(tensor, [&](double x) { return x == tensor.number_at(0); });
}

/// Zeros and ones to multiply by, or zeros and numbers that silence a softmax.
bool is_mask(const Tensor& tensor, Purpose purpose) {
  constexpr double silencing = -100;
  if (all_elements(tensor, [](double x) { return x == 0; })) return false;
  return all_elements(tensor, [](double x) { return x == 0 || x <= silencing; }) ||
         (purpose == Purpose::Term && !is_uniform(tensor) &&
          all_elements(tensor, [](double x) { return x == 0 || x == 1; }));
}

/// Sinusoidal and rotary positions start with the angle 0 in all columns, and then 1 in the first.
bool is_table_of_sines(const Tensor& tensor) {
  const std::int64_t width = tensor.shape().back();
  if (tensor.count() < 2 * width) return false;
  for (std::int64_t i = 0; i < width; ++i) {
    if (tensor.number_at(i) != 0 && tensor.number_at(i) != 1) return false;
  }
  constexpr double rounding = 4e-3;  // Of bfloat16.
  const double next = tensor.number_at(width);
  return std::abs(next - (tensor.number_at(0) == 0 ? std::sin(1.0) : std::cos(1.0))) < rounding;
}

/// A stored tensor or a variable, as patterns see it.
struct Candidate {
  NodeId node;
  std::vector<std::string> names;  ///< Its own, and then those that tell its layer.
  std::string_view objection;      ///< What it is, if that is no weight.
  bool may_be_named = true;        ///< In spite of that, its exact name selects it.
  bool is_chosen = false;
};

void judge(Candidate& candidate, const Tensor& tensor, Purpose purpose) {
  candidate.may_be_named = purpose >= Purpose::Term || purpose == Purpose::Frequency;
  candidate.objection = [&]() -> std::string_view {
    if (purpose == Purpose::Setting || tensor.count() == 0) return "a setting of an op";
    if (purpose == Purpose::Frequency) return "the frequencies of sines and cosines";
    if (purpose == Purpose::Statistic) return "a statistic that the data are normalised with";
    if (purpose == Purpose::Scale) return "a quantisation scale";
    if (tensor.rank() == 0 || (tensor.count() == 1 && purpose == Purpose::Term))
      return "a single number";
    if (purpose == Purpose::Layer) return "";
    if (is_mask(tensor, purpose)) return "a mask";
    return is_table_of_sines(tensor) ? "a table of sines and cosines" : "";
  }();
}

/// PyTorch's exporters rename a weight that they transpose or fold. Its layer's name lives on in
/// its bias, or in the node that uses it.
std::vector<std::string> names_of(const Graph& graph, const ConstantUses& uses, NodeId id) {
  std::vector<std::string> names = {graph[id].name};
  if (!names[0].starts_with("onnx::") && !names[0].starts_with("val_")) return names;
  for (const ConstantUses::Use& use : uses.uses_of(id)) {
    const std::optional<NodeId> bias = uses.bias_after(use.user);
    std::string name = graph[bias.value_or(use.user)].name;
    if (constexpr std::string_view end = "bias"; name.ends_with(end)) {
      names.push_back(name.substr(0, name.size() - end.size()) + "weight");
    } else if (name = graph[use.user].name; name.starts_with('/')) {
      std::ranges::replace(name, '/', '.');
      names.push_back(name.substr(1));
    }
  }
  return names;
}

void redirect(Node& user, NodeId from, NodeId to) {
  change_operands(user, [&](Operand& operand) {
    if (operand.kind == Operand::Kind::Port && operand.port.node == from) operand.port.node = to;
  });
}

/// PyTorch's older exporter stores equal parameters once, and makes the others with Identity.
void restore_copies(Graph& graph, const ConstantUses& uses) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* copy = graph[id].foreign_op == "Identity" ? graph[id].as<Node::Define>() : nullptr;
    if (copy == nullptr || copy->value.kind != Operand::Kind::Port) continue;
    const NodeId original = copy->value.port.node;
    const Literal* value = stored_floats(graph, original);
    if (value == nullptr || uses.uses_of(original).size() < 2) continue;
    graph[id].body = Node::Define{Operand::of(*value)};
    graph[id].role = Node::Role::Constant;
    graph[id].foreign_op = graph[original].foreign_op;
  }
}

/// Whether some layer is called twice, as in a siamese or an unrolled network.
bool repeats_layers(const Graph& graph, const ConstantUses& uses) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Literal* value = stored_floats(graph, id);
    if (value == nullptr || is_uniform(value->tensor)) continue;
    std::set<std::string> layers;
    for (const ConstantUses::Use& use : uses.uses_of(id)) {
      if (uses.purpose_of(use) == Purpose::Layer) layers.insert(graph[use.user].name);
    }
    if (layers.size() > 1) return true;
  }
  return false;
}

/// The newer exporter leaves no such trace: the untouched biases of a model become one tensor of
/// zeros, and its norms' scales and variances one of ones. Each layer gets its own again.
void separate_merged(Graph& graph, const ConstantUses& uses) {
  const bool shares_by_design = repeats_layers(graph, uses);
  for (NodeId id = 0, end = graph.size(); id < end; ++id) {
    const Literal* stored = stored_floats(graph, id);
    if (stored == nullptr || stored->tensor.rank() == 0 || !is_uniform(stored->tensor)) continue;
    const Literal value = *stored;
    std::map<std::string, NodeId> copies;  // By layer; the uses that must stay constant have none.
    for (const ConstantUses::Use& use : uses.uses_of(id)) {
      const std::string layer = uses.purpose_of(use) < Purpose::Term ? ""
                                : shares_by_design                   ? "all"
                                                                     : graph[use.user].name;
      const auto [copy, is_new] = copies.emplace(layer, id);
      if (is_new && copies.size() > 1) {
        std::string name = cat(graph[id].name, "_", copies.size() - 1);
        while (graph.find(name)) name += "_";
        copy->second = graph.add({.body = Node::Define{Operand::of(value)},
                                  .name = name,
                                  .role = Node::Role::Constant,
                                  .foreign_op = graph[id].foreign_op});
      }
      redirect(graph[use.user], id, copy->second);
    }
  }
}

/// ONNX has initializers for weights. A Constant node is one only in a file that uses none.
void object_to_constant_nodes(const Graph& graph, std::vector<Candidate>& candidates) {
  const auto is_node = [&](const Candidate& one) {
    return graph[one.node].foreign_op == "Constant";
  };
  const auto is_initializer = [&](const Candidate& one) {
    return one.objection.empty() && !is_node(one);
  };
  if (std::ranges::none_of(candidates, is_initializer)) return;
  for (Candidate& candidate : candidates) {
    if (candidate.objection.empty() && is_node(candidate))
      candidate.objection = "a Constant node, and no initializer";
  }
}

std::vector<Candidate> find_candidates(const Graph& graph, const ConstantUses& uses) {
  std::vector<Candidate> candidates;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!uses.is_needed(id)) continue;
    if (const Literal* value = stored_floats(graph, id)) {
      judge(candidates.emplace_back(Candidate{id, names_of(graph, uses, id)}), value->tensor,
            uses.purpose_of(id));
    } else if (graph[id].role == Node::Role::Constant && stored_literal(graph[id]) != nullptr) {
      candidates.push_back({id, {graph[id].name}, "no tensor of floats", false});
    }
  }
  object_to_constant_nodes(graph, candidates);
  for (const Variable& variable : graph.variables) {
    candidates.push_back({variable.node,
                          {variable.name},
                          variable.is_trainable ? "" : "a variable that its model does not train",
                          false});
  }
  return candidates;
}

bool matches(const Candidate& candidate, const std::string& pattern, const std::string& import) {
  const auto fits = [&](const std::string& name) {
    return matches_pattern(pattern, name) ||
           (pattern.starts_with(import + "/") && matches_pattern(pattern, cat(import, "/", name)));
  };
  return std::ranges::any_of(candidate.names, fits);
}

/// The pieces of names that a pattern with stars at its ends could have meant.
std::vector<std::string> patterns_like(const std::string& pattern,
                                       const std::vector<std::string>& names) {
  const std::string before = pattern.starts_with('*') ? "*" : "";
  const std::string after = pattern.ends_with('*') ? "*" : "";
  const auto length = static_cast<std::int64_t>(pattern.size() - before.size() - after.size());
  std::set<std::string> like;
  for (const std::string& name : names) {
    const auto is_border = [&](std::int64_t at) {
      return at == 0 || at == std::ssize(name) || std::isalnum(name[at] & 0xff) == 0 ||
             std::isalnum(name[at - 1] & 0xff) == 0;
    };
    for (std::int64_t start = 0; start <= (before.empty() ? 0 : std::ssize(name)); ++start) {
      for (std::int64_t end = start + std::max<std::int64_t>(length - 2, 1);
           end <= std::min(start + length + 2, std::ssize(name)); ++end) {
        if (is_border(start) && is_border(end) && (!after.empty() || end == std::ssize(name)))
          like.insert(cat(before, name.substr(start, end - start), after));
      }
    }
  }
  return {like.begin(), like.end()};
}

Error matches_nothing(const std::vector<Candidate>& candidates, const std::string& pattern,
                      const std::string& import) {
  Error error("'", pattern, "' matches no weight of the import '", import, "'");
  std::vector<std::string> weights;
  for (const Candidate& candidate : candidates) {
    if (candidate.objection.empty()) {
      weights.insert(weights.end(), candidate.names.begin(), candidate.names.end());
    } else if (matches(candidate, pattern, import)) {
      return error.hint("'", candidate.names[0], "' is ", candidate.objection,
                        candidate.may_be_named ? "; to train it, give its exact name" : "");
    }
  }
  const auto has_match = [&](const std::string& other) {
    return std::ranges::any_of(weights,
                               [&](const auto& name) { return matches_pattern(other, name); });
  };
  for (const std::string& wider : {pattern + "*", "*" + pattern, cat("*", pattern, "*")}) {
    if (has_match(wider)) return error.hint("did you mean '", wider, "'?");
  }
  if (const auto near = closest(pattern, patterns_like(pattern, weights)))
    return error.hint("did you mean '", *near, "'?");
  return error.hint(suggestion(pattern, weights, "its weights are"));
}

/// A pattern after a ! takes back what the earlier ones chose.
void choose(std::vector<Candidate>& candidates, const Doc& entry, const std::string& import) {
  const std::string& text = entry.as_string("a pattern of names");
  const bool excludes = text.starts_with('!');
  const std::string pattern = text.substr(excludes ? 1 : 0);
  const bool is_exact = pattern.find('*') == std::string::npos;
  bool has_match = false;
  for (Candidate& candidate : candidates) {
    const bool is_open = candidate.objection.empty() || (is_exact && candidate.may_be_named);
    if (!is_open || !matches(candidate, pattern, import)) continue;
    candidate.is_chosen = !excludes;
    has_match = true;
  }
  if (!has_match) throw matches_nothing(candidates, pattern, import).at(entry.span());
}

void choose_all(std::vector<Candidate>& candidates, const Doc& choice, const std::string& import) {
  const bool is_flag = choice.is(Doc::Kind::Bool);
  const auto patterns = one_or_many(choice);
  const bool starts_from_all =
      is_flag ||
      (!patterns.empty() && patterns.front().as_string("a pattern of names").starts_with('!'));
  for (Candidate& candidate : candidates)
    candidate.is_chosen = starts_from_all && candidate.objection.empty();
  if (!is_flag) {
    for (const Doc& pattern : patterns) choose(candidates, pattern, import);
  } else if (std::ranges::none_of(candidates, &Candidate::is_chosen)) {
    throw Error("the import '", import, "' has no weights to train")
        .at(choice.span())
        .hint(
            "weights are stored floats; those of a quantised model or of trees cannot be trained");
  }
}

/// A 16-bit weight is kept in float32, since most steps would be lost in its rounding.
void make_variable(Graph& graph, NodeId id, std::map<NodeId, NodeId>& narrowed) {
  const Tensor stored = settle(*stored_literal(graph[id]));
  const bool is_narrow = size_of(stored.dtype()) < size_of(DType::Float32);
  graph[id].body = Node::Variable{static_cast<int>(graph.variables.size())};
  graph[id].role = Node::Role::Named;
  graph[id].function = -1;
  graph.variables.push_back(
      {graph[id].name, id,
       Operand::of(Literal{is_narrow ? convert(stored, DType::Float32) : stored})});
  if (!is_narrow) return;
  const NodeWriter writer(graph, id);
  narrowed[id] = writer.cast(writer.use(id), stored.dtype()).operand().port.node;
}

}  // namespace

void make_trainable(Graph& guest, const std::string& name, const Doc& choice,
                    std::vector<NodeId>& inputs, const std::vector<Port>& outputs) {
  if (choice.is(Doc::Kind::Bool) && !choice.as_bool("trainable")) {
    for (Variable& variable : guest.variables) variable.is_trainable = false;
    return;
  }
  std::vector<NodeId> data = inputs;
  if (guest.format == "ONNX") {
    std::erase_if(data, [&](NodeId id) {
      return guest[id].as<Node::Input>() != nullptr && stored_literal(guest[id]) != nullptr;
    });
    restore_copies(guest, ConstantUses(guest, data, outputs));
    separate_merged(guest, ConstantUses(guest, data, outputs));
  }
  std::vector<Candidate> candidates = find_candidates(guest, ConstantUses(guest, data, outputs));
  choose_all(candidates, choice, name);

  const NodeId size = guest.size();
  std::map<NodeId, NodeId> narrowed;
  for (const Candidate& candidate : candidates) {
    if (const auto* own = guest[candidate.node].as<Node::Variable>()) {
      guest.variables[own->index].is_trainable = candidate.is_chosen;
    } else if (candidate.is_chosen) {
      make_variable(guest, candidate.node, narrowed);
      std::erase(inputs, candidate.node);
    }
  }
  for (NodeId id = 0; id < size && !narrowed.empty(); ++id) {
    change_operands(guest[id], [&](Operand& operand) {
      if (operand.kind == Operand::Kind::Port && narrowed.contains(operand.port.node))
        operand.port.node = narrowed[operand.port.node];
    });
  }
}

}  // namespace tsrun
