#pragma once

#include <protozero/pbf_writer.hpp>

#include "core/text.h"
#include "io/protobuf/onnx_schema.h"

// Small ONNX files for tests. Each function gives fields, and fields side by side are a message.

namespace tsrun::onnx {

inline std::string field(int number, const std::string& bytes) {
  std::string out;
  protozero::pbf_writer(out).add_string(number, bytes);
  return out;
}

inline std::string field(int number, std::int64_t value) {
  std::string out;
  protozero::pbf_writer(out).add_int64(number, value);
  return out;
}

inline constexpr int float_code = 1;
inline constexpr int int64_code = 7;
inline constexpr int string_code = 8;
inline constexpr int bool_code = 9;

/// A size is a number or a name.
inline std::string value_info(const std::string& name, int code,
                              const std::vector<std::string>& sizes) {
  std::string shape;
  for (const std::string& size : sizes) {
    shape += field(ShapeProto::dim, std::isdigit(size[0]) != 0
                                        ? field(DimensionProto::dim_value, std::stoll(size))
                                        : field(DimensionProto::dim_param, size));
  }
  return field(ValueInfoProto::name, name) +
         field(ValueInfoProto::type,
               field(TypeProto::tensor_type, field(TensorTypeProto::elem_type, code) +
                                                 field(TensorTypeProto::shape, shape)));
}

inline std::string input(const std::string& name, const std::vector<std::string>& sizes,
                         int code = float_code) {
  return field(GraphProto::input, value_info(name, code, sizes));
}

inline std::string output(const std::string& name, const std::vector<std::string>& sizes = {},
                          int code = float_code) {
  return field(GraphProto::output, value_info(name, code, sizes));
}

/// A float32 TensorProto without its data.
inline std::string tensor_head(const std::string& name, const Ints& shape) {
  std::string bytes;
  for (const std::int64_t size : shape) bytes += field(TensorProto::dims, size);
  return bytes + field(TensorProto::data_type, float_code) + field(TensorProto::name, name);
}

inline std::string raw(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

inline std::string tensor(const std::string& name, const std::vector<float>& values) {
  return tensor_head(name, {std::ssize(values)}) + field(TensorProto::raw_data, raw(values));
}

/// `value` is a field of AttributeProto.
inline std::string attribute(const std::string& name, const std::string& value) {
  return field(NodeProto::attribute, field(AttributeProto::name, name) + value);
}

inline std::string whole(const std::string& name, std::int64_t value) {
  return attribute(name, field(AttributeProto::i, value));
}

inline std::string wholes(const std::string& name, const Ints& values) {
  std::string list;
  for (const std::int64_t value : values) list += field(AttributeProto::ints, value);
  return attribute(name, list);
}

inline std::string real(const std::string& name, float value) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_float(AttributeProto::f, value);
  return attribute(name, bytes);
}

inline std::string reals(const std::string& name, const std::vector<float>& values) {
  std::string list;
  for (const float value : values)
    protozero::pbf_writer(list).add_float(AttributeProto::floats, value);
  return attribute(name, list);
}

inline std::string words(const std::string& name, const std::vector<std::string>& values) {
  std::string list;
  for (const std::string& value : values) list += field(AttributeProto::strings, value);
  return attribute(name, list);
}

inline std::string word(const std::string& name, const std::string& value) {
  return attribute(name, field(AttributeProto::s, value));
}

inline std::string node(const std::string& op, const std::vector<std::string>& inputs,
                        const std::string& result, const std::string& more = "",
                        int as_field = GraphProto::node) {
  std::string bytes;
  for (const std::string& name : inputs) bytes += field(NodeProto::input, name);
  return field(as_field,
               bytes + field(NodeProto::output, result) + field(NodeProto::op_type, op) + more);
}

inline std::string model(int opset, const std::string& graph) {
  return field(ModelProto::ir_version, 8) + field(ModelProto::graph, graph) +
         field(ModelProto::opset_import, field(OperatorSetId::version, opset));
}

}  // namespace tsrun::onnx
