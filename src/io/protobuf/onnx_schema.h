#pragma once

#include <array>
#include <optional>

#include "core/dtype.h"

// The field numbers of onnx.proto, by message.

namespace tsrun::onnx {

struct ModelProto {
  static constexpr int ir_version = 1, producer_name = 2, graph = 7, opset_import = 8,
                       functions = 25;
};
struct OperatorSetId {
  static constexpr int domain = 1, version = 2;
};
struct GraphProto {
  static constexpr int node = 1, name = 2, initializer = 5, input = 11, output = 12,
                       sparse_initializer = 15;
};
struct FunctionProto {
  static constexpr int name = 1, input = 4, output = 5, node = 7, opset_import = 9, domain = 10,
                       attribute_proto = 11, overload = 13;
};
struct NodeProto {
  static constexpr int input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7,
                       overload = 8;
};
struct AttributeProto {
  static constexpr int name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8,
                       strings = 9, type = 20, ref_attr_name = 21, sparse_tensor = 22;
  /// The values of `type`.
  enum class Type : std::uint8_t {
    Unstated,
    Float,
    Int,
    String,
    Tensor,
    Graph,
    Floats,
    Ints,
    Strings
  };
};
struct TensorProto {
  static constexpr int dims = 1, data_type = 2, float_data = 4, int32_data = 5, string_data = 6,
                       int64_data = 7, name = 8, raw_data = 9, double_data = 10, uint64_data = 11,
                       external_data = 13, data_location = 14;
};
struct SparseTensorProto {
  static constexpr int values = 1, indices = 2, dims = 3;
};
struct StringEntry {
  static constexpr int key = 1, value = 2;
};
struct ValueInfoProto {
  static constexpr int name = 1, type = 2;
};
struct TypeProto {
  static constexpr int tensor_type = 1, sequence_type = 4, map_type = 5;
};
struct SequenceTypeProto {
  static constexpr int elem_type = 1;
};
struct MapTypeProto {
  static constexpr int key_type = 1, value_type = 2;
};
struct TensorTypeProto {
  static constexpr int elem_type = 1, shape = 2;
};
struct ShapeProto {
  static constexpr int dim = 1;
};
struct DimensionProto {
  static constexpr int dim_value = 1, dim_param = 2;
};

/// By the number that ONNX gives them.
inline constexpr std::array<std::optional<DType>, 27> dtype_codes = {
    std::nullopt,        DType::Float32,  DType::UInt8,      DType::Int8,         DType::UInt16,
    DType::Int16,        DType::Int32,    DType::Int64,      DType::String,       DType::Bool,
    DType::Float16,      DType::Float64,  DType::UInt32,     DType::UInt64,       std::nullopt,
    std::nullopt,        DType::BFloat16, DType::Float8E4M3, DType::Float8E4M3UZ, DType::Float8E5M2,
    DType::Float8E5M2UZ, DType::UInt4,    DType::Int4,       DType::Float4E2M1,   DType::Float8E8M0,
    DType::UInt2,        DType::Int2};

}  // namespace tsrun::onnx
