#include "formats/export/net.h"

namespace tsrun::exporting {

Ref Net::find_or_add(const std::string& key, Node node) {
  const auto [entry, is_new] = by_key_.try_emplace(key, size());
  if (node.origin.empty()) node.origin = origin;
  if (is_new) nodes_.push_back(std::move(node));
  return entry->second;
}

Ref Net::add(Node node) {
  std::string key = cat(node.op, Ints(node.inputs.begin(), node.inputs.end()));
  for (const auto& [attribute, value] : node.attributes)
    key += cat(" ", attribute, "=", std::visit([](const auto& one) { return cat(one); }, value));
  return find_or_add(key, std::move(node));
}

Ref Net::constant(Tensor value) {
  // A large one is known by its address, which stays its own while the node holds it.
  constexpr std::size_t most_compared_bytes = 256;
  const std::string key =
      value.bytes() <= most_compared_bytes
          ? cat(value.type(), "=",
                std::string_view(reinterpret_cast<const char*>(value.data()), value.bytes()))
          : cat(value.type(), "@", reinterpret_cast<std::uintptr_t>(value.data()));
  return find_or_add(key, {.dtype = value.dtype(), .value = value});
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

Net::Names Net::names(std::string (*spell)(const std::string&)) const {
  std::map<std::string, int> taken;
  const auto fresh = [&](const std::string& wanted) {
    const std::string base = spell(wanted);
    std::string text = base;
    while (!taken.try_emplace(text, 0).second) text = cat(base, "_", ++taken[base]);
    return text;
  };
  Names all{std::vector<std::string>(nodes_.size())};
  for (Ref ref = 0; ref < size(); ++ref) {
    if (nodes_[ref].declared) all.nodes[ref] = fresh(nodes_[ref].origin);
  }
  std::vector<bool> is_needed(nodes_.size());
  for (const Output& output : outputs) {
    const Node& node = nodes_[output.value];
    std::string& own = all.nodes[output.value];
    all.outputs.push_back(node.declared && node.origin == output.name ? own : fresh(output.name));
    if (own.empty() && !node.op.empty() && node.result == 0) own = all.outputs.back();
    is_needed[output.value] = true;
  }
  for (Ref ref = size(); ref-- > 0;) {
    if (!is_needed[ref]) continue;
    for (const Ref input : nodes_[ref].inputs) is_needed[input] = true;
  }
  for (Ref ref = 0; ref < size(); ++ref) {
    const Node& node = nodes_[ref];
    if (is_needed[ref] && all.nodes[ref].empty())
      all.nodes[ref] = fresh(cat(node.origin, "/", node.op.empty() ? "Const" : node.op));
  }
  return all;
}

}  // namespace tsrun::exporting
