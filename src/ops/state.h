#pragma once

#include <functional>
#include <limits>
#include <map>

#include "ir/builder.h"
#include "ops/last_writes.h"

namespace tsrun {

/// What has happened before a node, as far as it depends on it. Cheap to copy.
struct Effects {
  LastWrites writes;
  /// A value whose computing runs all else that must run: prints, assertions, `after`.
  std::optional<Value> token;

  /// Makes sure that `value` is computed.
  void require(Value value);
};

/// The variables of one run, and their assignments. Both are known by number.
class State {
 public:
  struct Variable {
    std::string name;
    bool is_trainable = false;
    std::optional<DType> dtype;
    std::optional<Value> start;  ///< Empty if it is unset.
    OriginId origin = 0;
    std::size_t key = 0;           ///< What the session knows it by.
    std::optional<Value> initial;  ///< What the model starts it with. Not known in a run.
  };

  struct Write {
    Value value;
    int previous;
    /// The outermost frame in which a named node has seen it, and so made it visible to others.
    int seen_in = std::numeric_limits<int>::max();
  };

  int add(Variable variable);
  const std::vector<Variable>& variables() const { return variables_; }
  const Write& write_at(int write) const { return writes_[write]; }

  bool is_set(int variable, const Effects& effects) const;
  /// Throws if it is unset.
  Value read(int variable, const Effects& effects) const;
  /// Every value that it has had so far.
  std::vector<Value> history(int variable, const Effects& effects) const;
  /// No gradient passes through an assignment.
  Value write(int variable, Value value, Effects& effects);
  /// A write that comes after the last such one in the same branch or body, whether or not it
  /// depends on that. So all calls of a shared layer can move its running statistics.
  void update(int variable, const std::function<Value(Value)>& change, Effects& effects);
  /// Gives a variable a value that stands for the one it had, as in the body of a loop.
  void rebind(int variable, Value value, Effects& effects);

  /// Adds `more` to `effects`. Throws if they assign to one variable in no definite order.
  void merge(Effects& effects, const Effects& more) const;
  /// Notes that a named node of that frame has these effects.
  void publish(const Effects& effects, int frame);
  /// The variables that `after` assigns to since `before`. Empty if one gets another type than it
  /// had; or if a node in a frame below `first_frame` sees one of those writes, for then it is not
  /// the branch's or loop's own.
  std::optional<std::vector<int>> own_writes(const Effects& before, const Effects& after,
                                             int first_frame) const;

 private:
  bool follows(int later, int earlier) const;

  std::vector<Variable> variables_;
  std::vector<Write> writes_;
  std::map<std::pair<int, int>, Effects> updates_;  ///< By variable and Builder::aside().
};

}  // namespace tsrun
