#pragma once

#include "core/condition.h"
#include "core/tensor.h"

namespace tsrun {

using ValueId = std::int32_t;   ///< The number of an instruction, and of the value that it makes.
using OriginId = std::int32_t;  ///< A place in Program::origins.

class Builder;

/// A tensor that a program under construction will compute.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  Builder& builder() const { return *builder_; }
  ValueId id() const { return id_; }

  // These return copies, because emitting an instruction moves the others.
  ValueType type() const;
  Dims shape() const;
  DType dtype() const;
  std::int64_t rank() const;
  Dim count() const;
  /// The size of an axis; a negative one counts from the end.
  Dim size(std::int64_t axis) const;
  /// The inputs of the instruction that makes it.
  std::vector<Value> inputs() const;

  /// Its elements, if it is a constant. Null otherwise.
  const Tensor* constant() const;

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = -1;
};

}  // namespace tsrun
