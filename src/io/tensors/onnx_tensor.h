#pragma once

#include <optional>

#include "core/tensor.h"
#include "io/protobuf/message.h"

namespace tsrun::onnx {

/// An integer type of 2 or 4 bits. Its tensors are held in 8 bits.
struct SmallInteger {
  int bits;
  bool is_signed;

  DType dtype() const { return is_signed ? DType::Int8 : DType::UInt8; }
  int lowest() const { return is_signed ? -(1 << (bits - 1)) : 0; }
  int highest() const { return lowest() + (1 << bits) - 1; }
};

std::optional<SmallInteger> small_integer_of_code(std::int64_t code);

/// Throws an Error of the kind UnsupportedOp for one that tsrun lacks.
DType dtype_of_code(std::int64_t code);

/// A TensorProto. External data are looked for beside `model_path`, and never outside its folder.
Tensor read_tensor(const protobuf::Message& tensor, const std::string& model_path);
Tensor read_sparse_tensor(const protobuf::Message& sparse, const std::string& model_path);

/// Whether a file starts as a TensorProto does.
bool is_tensor(std::string_view bytes);

}  // namespace tsrun::onnx
