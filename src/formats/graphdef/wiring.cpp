#include "formats/graphdef/wiring.h"

#include <charconv>

#include "formats/graphdef/schema.h"

namespace tsrun::graphdef {
namespace {

using protobuf::Message;

Span span_of(const Message& node, const SourcePtr& source) {
  if (source == nullptr || !node.has(NodeDef::text_begin)) return {};
  return {source, static_cast<std::uint32_t>(node.integer(NodeDef::text_begin)),
          static_cast<std::uint32_t>(node.integer(NodeDef::text_end))};
}

std::string frame_of(const Definition& enter) {
  const auto name = enter.attributes.find("frame_name");
  if (name == enter.attributes.end()) throw enter.error("it needs the attribute 'frame_name'");
  return name->second.text(AttrValue::s);
}

}  // namespace

Attributes read_attributes(const std::vector<Message>& entries) {
  Attributes attributes;
  for (const Message& entry : entries)
    attributes[entry.text(MapEntry::key)] = entry.message(MapEntry::value);
  return attributes;
}

Wiring::Wiring(const std::vector<Message>& protos, const std::vector<std::string>& parameters,
               const SourcePtr& source) {
  for (const std::string& name : parameters) add({name});
  for (const Message& proto : protos) {
    add({proto.text(NodeDef::name), proto.text(NodeDef::op), proto.text(NodeDef::device),
         read_attributes(proto.messages(NodeDef::attr)), span_of(proto, source)});
    if (nodes_.back().name.empty()) throw Error("a node has no name").at(nodes_.back().span);
    if (nodes_.back().op.empty()) throw nodes_.back().error("it has no op");
  }
  for (std::size_t i = 0; i < protos.size(); ++i)
    connect(nodes_[parameters.size() + i], protos[i].texts(NodeDef::input));
  find_loops();
  describe_loops();
}

void Wiring::add(Definition node) {
  if (const auto [first, is_new] = by_name_.emplace(node.name, size()); !is_new) {
    Error error = Error("duplicate name '", node.name, "'").at(node.span);
    if (node.span) error.note("it is also defined here", nodes_[first->second].span);
    throw Error(error);
  }
  nodes_.push_back(std::move(node));
}

void Wiring::connect(Definition& node, const std::vector<std::string>& inputs) const {
  try {
    for (const std::string& input : inputs) {
      if (input.starts_with('^')) {
        node.controls.push_back(edge(input.substr(1)).node);
      } else {
        node.inputs.push_back(edge(input));
      }
    }
  } catch (Error& error) {
    error.at(node.span).in_node(node.name);
    throw;
  }
}

Edge Wiring::edge(const std::string& text) const {
  if (const auto exact = by_name_.find(text); exact != by_name_.end()) return {exact->second};
  const std::vector<std::string> parts = split(text, ':');
  const auto node = by_name_.find(parts[0]);
  if (node != by_name_.end() && parts.size() <= 3) {
    Edge edge{node->second, parts.size() == 3 ? parts[1] : ""};
    const std::string_view number = parts.back();
    const auto [end, error] = std::from_chars(number.begin(), number.end(), edge.index);
    if (error == std::errc() && end == number.end()) return edge;
  }
  std::vector<std::string> names;
  names.reserve(nodes_.size());
  for (const Definition& each : nodes_) names.push_back(each.name);
  throw Error("its input '", text, "' is not defined").hint(suggestion(parts[0], names));
}

bool Wiring::is_loop_switch(const Definition& node) const {
  return node.loop >= 0 && node.is("Switch") && node.inputs.size() == 2 &&
         node.inputs[1].node == loops_[node.loop].condition;
}

/// A node is in the loop of its inputs, unless it enters or leaves one.
void Wiring::find_loops() {
  std::vector<std::vector<int>> users(nodes_.size());
  std::vector<bool> is_placed(nodes_.size());
  std::vector<int> stack;
  for (int index = 0; index < size(); ++index) {
    const Definition& node = nodes_[index];
    for (const Edge& input : node.inputs) users[input.node].push_back(index);
    for (const int control : node.controls) users[control].push_back(index);
    is_placed[index] = node.inputs.empty() && node.controls.empty();
    if (is_placed[index]) stack.push_back(index);
  }
  std::map<std::pair<int, std::string>, int> by_frame;
  while (!stack.empty()) {
    const int from = stack.back();
    const int around = nodes_[from].loop;
    stack.pop_back();
    for (const int index : users[from]) {
      if (is_placed[index]) continue;
      is_placed[index] = true;
      stack.push_back(index);
      Definition& node = nodes_[index];
      node.loop = node.is("Exit") && around >= 0 ? loops_[around].parent : around;
      if (!node.is("Enter")) continue;
      const auto [entry, is_new] = by_frame.try_emplace({around, frame_of(node)}, loops_.size());
      if (is_new) loops_.push_back({.parent = around});
      node.loop = entry->second;
    }
  }
}

void Wiring::describe_loops() {
  for (int index = 0; index < size(); ++index) {
    const Definition& node = nodes_[index];
    if (node.loop < 0) continue;
    Loop& loop = loops_[node.loop];
    if (node.is("Enter")) loop.enters.push_back(index);
    if (node.op == "LoopCond") loop.condition = index;
    if (!node.is("Merge") || node.inputs.size() != 2) continue;
    for (const int side : {0, 1}) {
      if (nodes_[node.inputs[side].node].is("NextIteration"))
        loop.carried.push_back({index, node.inputs[1 - side], node.inputs[side]});
    }
  }
}

}  // namespace tsrun::graphdef
