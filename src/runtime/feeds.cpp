#include "runtime/feeds.h"

#include <cmath>
#include <numbers>
#include <set>

namespace tsrun {
namespace {

Tensor random_tensor(const TensorType& type, const std::string& name, std::uint64_t seed) {
  std::mt19937_64 engine = engine_for(name, seed);
  if (type.dtype == DType::String) return Tensor::zeros(type);
  if (is_float(type.dtype)) return convert(standard_normal(type.shape, engine), type.dtype);
  Tensor bits({DType::UInt8, type.shape});
  for (std::uint8_t& bit : bits.elements<std::uint8_t>()) bit = engine() & 1U;
  return convert(bits, type.dtype);
}

bool has_default(const Node::Input& input) { return input.fallback.kind != Operand::Kind::None; }

/// A size that was asked for would be ignored if only inputs with defaults had that dimension.
std::set<NodeId> defaults_to_resize(const Graph& graph, const std::set<NodeId>& fed,
                                    const DimensionSizes& sizes) {
  const auto keeps_default = [&](NodeId id) {
    return !fed.contains(id) && has_default(*graph[id].as<Node::Input>());
  };
  std::set<NodeId> resized;
  for (const auto& [name, size] : sizes) {
    const std::vector<NodeId> inputs = inputs_with_dimension(graph, name);
    if (std::ranges::all_of(inputs, keeps_default)) resized.insert(inputs.begin(), inputs.end());
  }
  return resized;
}

}  // namespace

Port port_of_feed(const Graph& graph, const Feed& feed) {
  if (const auto port = graph.find(feed.name)) return *port;
  std::vector<std::string> inputs;
  for (const NodeId id : graph.inputs()) inputs.push_back(graph[id].name);
  const std::string near = suggestion(feed.name, inputs);
  throw Error("the model has no input or node '", feed.name, "' to feed")
      .as(Error::Kind::Missing)
      .at(feed.span)
      .hint(near.empty() ? suggestion(feed.name, graph.names()) : near)
      .hint(inputs.empty() ? "it has no inputs" : "its inputs are " + describe_inputs(graph));
}

std::mt19937_64 engine_for(const std::string& name, std::uint64_t seed) {
  std::vector<std::uint32_t> key = {static_cast<std::uint32_t>(seed),
                                    static_cast<std::uint32_t>(seed >> 32)};
  for (const unsigned char c : name) key.push_back(c);
  std::seed_seq sequence(key.begin(), key.end());
  return std::mt19937_64(sequence);
}

Tensor standard_normal(const Shape& shape, std::mt19937_64& engine) {
  Tensor normal({DType::Float32, shape});
  for (float& value : normal.elements<float>()) {
    const std::uint64_t bits = engine();
    const float radius = std::sqrt(-2 * std::log(static_cast<float>((bits >> 40) + 1) * 0x1p-24F));
    value = radius *
            std::cos(static_cast<float>(bits & 0xffffffU) * 0x1p-23F * std::numbers::pi_v<float>);
  }
  return normal;
}

std::vector<NodeId> find_unfed_inputs(const Graph& graph, const std::vector<Feed>& given,
                                      DimensionSizes& sizes) {
  std::set<NodeId> fed;
  for (const Feed& feed : given) fed.insert(port_of_feed(graph, feed).node);
  const std::set<NodeId> resized = defaults_to_resize(graph, fed, sizes);
  for (const Feed& feed : given)
    note_dimensions(graph[port_of_feed(graph, feed).node], feed.literal.tensor.shape(), sizes);
  std::vector<NodeId> unfed;
  for (const NodeId id : graph.inputs()) {
    const auto* input = graph[id].as<Node::Input>();
    if (input != nullptr && !fed.contains(id) && (!has_default(*input) || resized.contains(id)))
      unfed.push_back(id);
  }
  return unfed;
}

std::vector<Feed> random_feeds(const Graph& graph, const std::vector<Feed>& given,
                               DimensionSizes sizes, std::uint64_t seed) {
  std::vector<Feed> feeds;
  for (const NodeId id : find_unfed_inputs(graph, given, sizes)) {
    const auto* input = graph[id].as<Node::Input>();
    const Shape shape = concrete_shape(input->type, sizes, [](const std::string&) { return 1; });
    feeds.push_back(
        {graph[id].name, {random_tensor({input->type.dtype, shape}, graph[id].name, seed)}});
  }
  return feeds;
}

}  // namespace tsrun
