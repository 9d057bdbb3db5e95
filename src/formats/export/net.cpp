#include "formats/export/net.h"

#include "ir/primitives.h"

namespace tsrun::exporting {
namespace {

std::string key_of(const Attribute& value) {
  return std::visit(Overloaded{[](Scope scope) { return cat(static_cast<int>(scope)); },
                               [](float number) { return cat(static_cast<double>(number)); },
                               [](const Strings& texts) {
                                 std::string key;
                                 for (const std::string& text : texts)
                                   key += cat(text.size(), ":", text);
                                 return key;
                               },
                               [](const std::vector<float>& numbers) {
                                 return std::string(reinterpret_cast<const char*>(numbers.data()),
                                                    numbers.size() * sizeof(float));
                               },
                               [](const Tensor& numbers) {
                                 return cat(
                                     numbers.type(),
                                     std::string_view(reinterpret_cast<const char*>(numbers.data()),
                                                      numbers.bytes()));
                               },
                               [](const auto& other) { return cat(other); }},
                    value);
}

}  // namespace

Ref Net::find_or_add(const std::string& key, Node node) {
  const auto [entry, is_new] = by_key_.try_emplace(key, size());
  if (node.origin.empty()) node.origin = origin;
  if (!is_new) return entry->second;
  if (node.scope != Scope{}) open_.back().keys.push_back(key);
  nodes_.push_back(std::move(node));
  return entry->second;
}

Ref Net::add(Node node) {
  std::string key = cat(node.op, Ints(node.inputs.begin(), node.inputs.end()));
  for (const auto& [attribute, value] : node.attributes)
    key += cat(" ", attribute, "=", key_of(value));
  node.scope = open_.back().scope;
  const auto is_within = [&](Ref input) {
    return input != absent && nodes_[input].scope >= node.scope;
  };
  if (std::ranges::none_of(node.inputs, is_within)) node.after = open_.back().pivot;
  return find_or_add(key, std::move(node));
}

Ref Net::result(Ref node, int index, DType dtype) {
  if (index == 0) return node;
  return find_or_add(
      cat(node, ":", index),
      {.inputs = {node}, .dtype = dtype, .result = index, .scope = nodes_[node].scope});
}

void Net::open(std::optional<Node> pivot) {
  if (pivot) {
    // It is shared with no other scope, since it must also wait for those around this one.
    pivot->origin = origin;
    pivot->after = open_.back().pivot;
    nodes_.push_back(*pivot);
  }
  open_.push_back({static_cast<Scope>(subgraphs_.size()), pivot ? size() - 1 : absent});
  subgraphs_.emplace_back();
}

Ref Net::parameter(DeclaredType type) {
  const Scope scope = open_.back().scope;
  subgraphs_[static_cast<int>(scope)].parameters.push_back(size());
  nodes_.push_back({.dtype = type.dtype, .declared = type, .origin = origin, .scope = scope});
  return size() - 1;
}

Scope Net::close(std::vector<Ref> results) {
  const Scope scope = open_.back().scope;
  subgraphs_[static_cast<int>(scope)].outputs = std::move(results);
  for (const std::string& key : open_.back().keys) by_key_.erase(key);
  open_.pop_back();
  return scope;
}

Ref Net::constant(Tensor value) {
  // A large one is known by its address, which stays its own while the node holds it.
  constexpr std::size_t most_compared_bytes = 256;
  const bool is_small = value.bytes() <= most_compared_bytes;
  const std::string key =
      is_small ? cat(value.type(), "=",
                     std::string_view(reinterpret_cast<const char*>(value.data()), value.bytes()))
               : cat(value.type(), "@", reinterpret_cast<std::uintptr_t>(value.data()));
  // A runtime infers the shapes in a subgraph only from its own constants.
  const Scope scope = is_small && open_.back().pivot == absent ? open_.back().scope : Scope{};
  return find_or_add(cat(static_cast<int>(scope), " ", key),
                     {.dtype = value.dtype(), .value = value, .scope = scope});
}

Ref Net::input(std::string input_name, DeclaredType type, std::optional<Tensor> fallback) {
  const std::string key = cat("<", input_name);
  return find_or_add(key, {.dtype = type.dtype,
                           .value = std::move(fallback),
                           .declared = type,
                           .origin = std::move(input_name)});
}

const Tensor* Net::constant_at(Ref ref) const {
  const Node& node = nodes_[ref];
  return node.value && !node.declared ? &*node.value : nullptr;
}

std::vector<bool> Net::find_needed() const {
  std::vector<bool> is_needed(nodes_.size());
  const auto need = [&](const std::vector<Ref>& refs) {
    for (const Ref ref : refs) {
      if (ref != absent) is_needed[ref] = true;
    }
  };
  for (const Output& output : outputs) need({output.value});
  for (Ref ref = size(); ref-- > 0;) {
    if (!is_needed[ref]) continue;
    need(nodes_[ref].inputs);
    need({nodes_[ref].after});
    for (const auto& [key, value] : nodes_[ref].attributes) {
      const auto* scope = std::get_if<Scope>(&value);
      if (scope == nullptr) continue;
      need((*this)[*scope].parameters);
      need((*this)[*scope].outputs);
    }
  }
  return is_needed;
}

void Net::call(Ref ref, const std::string& node_name) {
  Node& node = nodes_[ref];
  if (node.result == 0 && node.results == 1 && node.own_name.empty()) node.own_name = node_name;
}

Net::Names Net::names(std::string (*spell)(const std::string&)) const {
  std::map<std::string, int> taken;
  // The later results of a node take its name, a colon and their number.
  const auto fresh = [&](const std::string& wanted, int results = 1) {
    const std::string base = spell(wanted);
    const auto is_free = [&](const std::string& text) {
      bool has_room = !taken.contains(text);
      for (int i = 1; has_room && i < results; ++i) has_room = !taken.contains(cat(text, ":", i));
      return has_room;
    };
    std::string text = base;
    while (!is_free(text)) text = cat(base, "_", ++taken[base]);
    for (int i = 0; i < results; ++i) taken.try_emplace(i == 0 ? text : cat(text, ":", i), 0);
    return text;
  };
  Names all{std::vector<std::string>(nodes_.size())};
  for (Ref ref = 0; ref < size(); ++ref) {
    if (nodes_[ref].declared && nodes_[ref].scope == Scope{})
      all.nodes[ref] = fresh(nodes_[ref].origin);
  }
  for (const Output& output : outputs) {
    const Node& node = nodes_[output.value];
    std::string& own = all.nodes[output.value];
    all.outputs.push_back(node.declared && node.origin == output.name ? own : fresh(output.name));
    if (own.empty() && !node.op.empty() && node.results == 1) own = all.outputs.back();
  }
  const std::vector<bool> is_needed = find_needed();
  for (Ref ref = 0; ref < size(); ++ref) {
    const std::string& own = nodes_[ref].own_name;
    if (is_needed[ref] && all.nodes[ref].empty() && !own.empty() && !taken.contains(spell(own)))
      all.nodes[ref] = fresh(own);
  }
  for (Ref ref = 0; ref < size(); ++ref) {
    const Node& node = nodes_[ref];
    if (!is_needed[ref] || !all.nodes[ref].empty()) continue;
    const std::string kind = node.declared ? "Input" : node.op.empty() ? "Const" : node.op;
    all.nodes[ref] = node.result > 0 ? cat(all.nodes[node.inputs[0]], ":", node.result)
                                     : fresh(cat(node.origin, "/", kind), node.results);
  }
  return all;
}

}  // namespace tsrun::exporting
