#pragma once

#include <functional>
#include <limits>
#include <unordered_map>
#include <unordered_set>

#include "ir/program.h"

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

/// Thrown by Builder::read() for a value that differs from one trip of a loop to the next, or that
/// stands in a branch which may not be taken. The loop is then unrolled, or the branch decided.
struct NotFixed {};

/// Thrown by a Builder's evaluator for a value that cannot be had yet. Whatever needs the value is
/// left out, and that is no error.
struct NotKnownYet {};

/// Appends instructions to a Program. algebra.h has the functions that ops call.
class Builder {
 public:
  /// Runs a one-output program. The flag says that the result depends on a feed. What the program
  /// keeps must be supplied to later ones, as the carried input with the same key.
  using Evaluator = std::function<Tensor(Program part, bool is_fed)>;

  /// What the gradient of one op passes back to one of its inputs.
  struct PassedGradient {
    Value input;
    Value gradient;
    std::optional<Value> is_live;  ///< If this is false, the gradient must not be computed.
  };
  using GradientListener = std::function<void(const PassedGradient&)>;

  Builder(bool optimize, Evaluator evaluator)
      : optimize_(optimize), evaluator_(std::move(evaluator)) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// Whether rewrites are allowed, such as merging equal instructions.
  bool optimize() const { return optimize_; }
  Program& program() { return program_; }

  /// What is emitted from now on comes from this new origin.
  OriginId begin(Origin origin);
  OriginId origin() const { return origin_; }
  /// Goes back to an earlier origin.
  void resume(OriginId origin) { origin_ = origin; }

  Value emit(Primitive primitive, const std::vector<Value>& inputs = {});
  Value constant(Tensor tensor) { return emit(prim::Constant{std::move(tensor)}); }
  /// A constant that is credited to an earlier origin.
  Value constant(Tensor tensor, OriginId origin);

  /// The elements of `value`, now: for a shape, an axis or a bound that the graph computes.
  Tensor read(Value value);
  /// Whether `value` is the same in every run and in every trip of a loop.
  bool is_constant(Value value) const { return constant_[value.id()]; }
  /// Asks that a read which computes `value` hand it on, so that it is not computed again.
  void carry(Value value) { worth_carrying_.insert(value.id()); }
  /// While it is set, read() refuses what depends on a feed.
  bool refuses_fed_reads = false;
  /// Off, a read hands nothing on to later programs.
  bool carries = true;
  /// The limit on the program's size. A Lowering sets it by the size of its graph.
  ValueId most_instructions = std::numeric_limits<ValueId>::max();
  /// Is called under the origin of the gradient, and may emit.
  GradientListener on_gradient;

  /// The program, in which inputs stand for what reads have carried.
  Program finish();

 private:
  ValueId find_or_add(Instruction instruction);
  std::optional<prim::Input> carried_input(ValueId id) const;
  std::vector<ValueId> costly_sources(ValueId id) const;

  bool optimize_;
  Evaluator evaluator_;
  Program program_;
  OriginId origin_ = -1;
  std::unordered_multimap<std::size_t, ValueId> by_hash_;
  std::unordered_map<ValueId, Tensor> read_;
  std::vector<bool> constant_;
  std::unordered_set<ValueId> worth_carrying_;
  std::unordered_set<ValueId> carried_;
};

}  // namespace tsrun
