#pragma once

#include "ops/datum.h"
#include "ops/state.h"

namespace tsrun {

/// Requires each tensor that `datum` computes.
inline void require_all(const Datum& datum, Effects& effects) {
  if (datum.is(Datum::Kind::Value)) effects.require(datum.value);
  for (const Datum& item : datum.items) require_all(item, effects);
}

/// What ops may ask of whoever runs the model.
struct Services {
  /// A tensor as people read it.
  std::function<std::string(const Tensor&)> show;
  std::function<void(std::string_view line)> print;
  /// Throws unless the user has allowed writing to that path.
  std::function<void(const std::string& path, const std::vector<NamedTensor>&)> save;
  /// What a checkpoint holds for a variable of that name and dtype, if anything.
  std::function<std::optional<Tensor>(const std::string& path, const std::string& name,
                                      std::optional<DType>)>
      load;
  /// Each run gets one row, where the model is written for a batch of them.
  bool splits_batches = false;
};

/// How many arguments a function takes.
struct Arity {
  std::size_t least = 0;
  std::size_t most = 0;

  bool takes(std::size_t count) const { return count >= least && count <= most; }
};

/// The surroundings of one use of an op. Only ops with state, chance or control flow need them.
class OpContext {
 public:
  virtual ~OpContext() = default;

  virtual const Services& services() const = 0;
  virtual State& state() = 0;
  /// What has happened before the op. It adds its own effects here.
  virtual Effects& effects() = 0;

  /// A variable that belongs to this node, such as an optimizer's slot. It starts full of `fill`,
  /// and lives where the variable `beside` does, if that is given.
  virtual int own_variable(const std::string& name, const TensorType& type, double fill,
                           std::optional<int> beside) = 0;

  /// Lets a debugger watch one of the op's inner values, as NODE/NAME.
  virtual void offer(const std::string& name, Value value) = 0;

  /// A uint64 scalar that differs with the seeds, the node, its callers, the trip and the step.
  virtual Value random_key(std::int64_t op_seed) = 0;
  /// Inside loops: a value that differs from trip to trip. An effect must depend on it, or it would
  /// be moved out of them.
  virtual std::optional<Value> trip() const = 0;

  /// A callee that is a plain expression takes no arguments.
  virtual Arity arity(const Datum& callee) const = 0;
  /// Lowers a callee, after `effects`, and adds its effects to those. Each use in a loop has its
  /// own int64 `iteration`.
  virtual Datum invoke(const Datum& callee, std::vector<Datum> arguments, Effects& effects,
                       std::optional<Value> iteration) = 0;
  /// The same for the trip of a chain with that number, which has variables of its own.
  virtual Datum invoke_link(const Datum& callee, std::vector<Datum> arguments,
                            std::int64_t number) = 0;
  /// The same for a branch or a body, which may never run. It is lowered as a node is: an error in
  /// it, or in what `take` makes of its result, is noted and does not end the op. Gives whether the
  /// result was taken.
  virtual bool try_invoke(const Datum& callee, std::vector<Datum> arguments, Effects& effects,
                          std::optional<Value> iteration,
                          const std::function<void(const Datum&)>& take) = 0;
  /// The number that the next call's frame will get. See State::own_writes().
  virtual int next_frame() const = 0;
  /// Gives whether `action` succeeded, as it says itself. If not, the errors that it noted are
  /// dropped, and the nodes that it left without a result may be lowered again.
  virtual bool attempt(const std::function<bool()>& action) = 0;
};

}  // namespace tsrun
