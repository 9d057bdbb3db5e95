#pragma once

#include <functional>
#include <unordered_map>

#include "compile/program.h"

namespace tsrun {

class Builder;

/// A tensor that a program under construction will compute.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  Builder& builder() const { return *builder_; }
  ValueId id() const { return id_; }

  // These return copies, because emitting an instruction moves the others.
  TensorType type() const;
  Shape shape() const { return type().shape; }
  DType dtype() const;
  std::int64_t rank() const;
  std::int64_t count() const;
  /// The size of an axis; a negative one counts from the end.
  std::int64_t size(std::int64_t axis) const;

  /// Its elements, if it is a constant. Null otherwise.
  const Tensor* constant() const;

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = -1;
};

/// Appends instructions to a Program. algebra.h has the functions that ops call.
class Builder {
 public:
  /// Runs a one-output program on the host. The flag says that the result depends on a feed.
  using Evaluator = std::function<Tensor(Program part, bool is_fed)>;

  Builder(bool optimize, Evaluator evaluator)
      : optimize_(optimize), evaluator_(std::move(evaluator)) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// Whether rewrites are allowed, such as merging equal instructions.
  bool optimize() const { return optimize_; }
  Program& program() { return program_; }

  /// What is emitted from now on comes from this new origin.
  OriginId begin(Origin origin);

  Value emit(Primitive primitive, const std::vector<Value>& inputs = {});
  Value constant(Tensor tensor) { return emit(prim::Constant{std::move(tensor)}); }
  /// A constant that is credited to an earlier origin.
  Value constant(Tensor tensor, OriginId origin);

  /// The elements of `value`, now: for a shape, an axis or a bound that the graph computes.
  Tensor read(Value value);

 private:
  ValueId find_or_add(Instruction instruction);

  bool optimize_;
  Evaluator evaluator_;
  Program program_;
  OriginId origin_ = -1;
  std::unordered_multimap<std::size_t, ValueId> by_hash_;
  std::unordered_map<ValueId, Tensor> read_;
};

}  // namespace tsrun
