#pragma once

#include <map>

#include "formats/translation.h"
#include "io/protobuf/onnx_schema.h"
#include "io/tensors/onnx_tensor.h"

namespace tsrun::onnx {

using Attributes = std::map<std::string, protobuf::Message, std::less<>>;

/// One node of an ONNX graph, while it is translated.
class OnnxNode : public NodeWriter {
 public:
  /// Adds the nodes of a GraphProto beside those of `inside`, and gives its outputs.
  using SubgraphReader =
      std::function<Exprs(const protobuf::Message& graph, const std::string& label,
                          const NodeWriter& inside, const Exprs& inputs)>;

  struct Facts {
    std::vector<Operand> inputs;
    std::size_t outputs;
    Attributes attributes;
    std::int64_t opset;
    std::string model_path;
    SubgraphReader read_subgraph;
    std::optional<DType> map_dtype;  ///< That of the values, if the first input is a map.
  };

  OnnxNode(Graph& graph, NodeId node, Facts facts);

  std::int64_t opset() const { return facts_.opset; }
  std::size_t output_count() const { return facts_.outputs; }
  DType map_dtype() const;
  /// Omitted ones are None.
  const Exprs& inputs() const { return inputs_; }
  /// Throws if it is omitted.
  const Expr& input(std::size_t index) const;
  Expr optional(std::size_t index) const {
    return index < inputs_.size() ? inputs_[index] : Expr();
  }
  Expr input_or(std::size_t index, const Expr& otherwise) const {
    return optional(index) ? optional(index) : otherwise;
  }
  /// The input from the opset `since` on, and before that the attribute of integers. Or None.
  Expr input_or_attribute(std::size_t index, std::string_view name, std::int64_t since) const;

  /// What a standard op gives for other inputs, with this node's attributes. Given a `prefix`, it
  /// has only those whose names start so, and knows them by the rest.
  Exprs as_standard(std::string_view op, const Exprs& inputs, std::string_view prefix = "") const;

  /// From now on, inputs of 16-bit floats are given as float32.
  void widen_inputs();

  bool has(std::string_view name) const { return facts_.attributes.contains(name); }
  // These throw for an attribute of another type, and for an absent one unless given a default.
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> otherwise = {}) const;
  bool flag(std::string_view name, bool otherwise = false) const {
    return integer(name, otherwise ? 1 : 0) != 0;
  }
  double number(std::string_view name, std::optional<double> otherwise = {}) const;
  std::string text(std::string_view name, const std::optional<std::string>& otherwise = {}) const;
  /// A text that must be one of `choices`, of which the first is its default.
  std::string choice(std::string_view name, const std::vector<std::string>& choices) const;
  DType dtype(std::string_view name, std::optional<DType> otherwise = {}) const;
  Tensor tensor(std::string_view name) const;
  // These give nothing for an absent one.
  std::optional<Ints> integers(std::string_view name) const;
  std::vector<float> numbers(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;

  Exprs subgraph(std::string_view name, const NodeWriter& inside, const Exprs& inputs = {}) const;
  /// The ValueInfoProtos of its outputs.
  std::vector<protobuf::Message> subgraph_outputs(std::string_view name) const;

  /// For a value of an attribute that tsrun cannot honour.
  Error unsupported(std::string_view name) const;

 private:
  const protobuf::Message& attribute(std::string_view name, AttributeProto::Type type = {}) const;

  Facts facts_;
  Exprs inputs_;
};

/// Of a ValueInfoProto. A map is a string that holds a JSON object, one for each row. Throws for
/// anything else that is no tensor.
DeclaredType read_type(const protobuf::Message& info);
/// The dtype of its values, if it is a map.
std::optional<DType> read_map_dtype(const protobuf::Message& info);

}  // namespace tsrun::onnx
