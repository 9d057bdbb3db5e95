#pragma once

#include <functional>
#include <limits>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ir/program.h"

namespace tsrun {

/// Abandons a node that has no error of its own, but needs what cannot be had: a value that is not
/// known while lowering, or another node that has no result. The node then has none either.
struct LeftOut {};

/// For what a node cannot do without.
template <class T>
T or_leave_out(std::optional<T> wanted) {
  if (!wanted) throw LeftOut();
  return std::move(*wanted);
}

/// What becomes of the sizes that only a run can tell.
enum class LateSizes : std::uint8_t {
  /// They are read while lowering, and a loop whose shapes change is unrolled.
  Read,
  /// They are symbols, unless they are the very elements of a feed. The run checks what lowering
  /// assumes of them.
  Computed,
  /// The same, also for the elements of a feed.
  ComputedOrFed,
  /// They are symbols, and nothing will run. So only what every valid run needs is assumed.
  Unknown,
};

/// Appends instructions to a Program. algebra.h has the functions that ops call.
class Builder {
 public:
  /// Runs a one-output program. The flag says that the result depends on a feed. What the program
  /// keeps, and the sizes that it binds, must be supplied to later ones: the former as the carried
  /// input with the same key. Empty if the result cannot be had.
  using Evaluator = std::function<std::optional<Tensor>(Program part, bool is_fed)>;

  /// What the gradient of one op passes back to one of its inputs.
  struct PassedGradient {
    Value input;
    Value gradient;
    std::optional<Value> is_live;  ///< If this is false, the gradient must not be computed.
  };
  using GradientListener = std::function<void(const PassedGradient&)>;

  /// What is assumed of sizes until its end does not bear on what comes after. It is for a branch
  /// or a body, which may never run.
  class Aside {
   public:
    explicit Aside(Builder& builder)
        : builder_(builder),
          checks_(builder.checks_.size()),
          outer_(std::exchange(builder.aside_, ++builder.asides_)) {}
    ~Aside() {
      builder_.forget_checks_from(checks_);
      builder_.aside_ = outer_;
    }
    Aside(const Aside&) = delete;
    Aside& operator=(const Aside&) = delete;

    /// A token for the checks of what has been assumed so far, which must run if that part does.
    std::optional<Value> checks() const;

   private:
    Builder& builder_;
    std::size_t checks_;
    int outer_;
  };

  /// `hints` are the sizes of the feeds at hand.
  Builder(bool optimize, Evaluator evaluator, LateSizes late_sizes = LateSizes::Read,
          Bindings hints = {})
      : optimize_(optimize),
        late_sizes_(late_sizes),
        evaluator_(std::move(evaluator)),
        program_{.usual = std::move(hints)} {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// Whether rewrites are allowed, such as merging equal instructions.
  bool optimize() const { return optimize_; }
  LateSizes late_sizes() const { return late_sizes_; }
  /// The number of the innermost Aside, which no other has had; or 0.
  int aside() const { return aside_; }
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

  /// The elements of `value`, now. Empty if they differ from one trip of a loop to the next, or
  /// depend on a feed that may not be read.
  std::optional<Tensor> try_read(Value value);
  /// The same for an axis or a flag that the graph computes, without which a node is left out.
  Tensor read(Value value) { return or_leave_out(try_read(value)); }
  /// Whether `value` is the same in every run and in every trip of a loop.
  bool is_constant(Value value) const { return constant_[value.id()]; }
  /// Whether it is that, or else follows from the sizes of the feeds at hand.
  bool is_at_hand(Value value) const;
  /// Asks that a read which computes `value` hand it on, so that it is not computed again.
  void carry(Value value) { worth_carrying_.insert(value.id()); }

  // builder_sizes.cpp: questions about sizes. An answer that holds only for some is a guard.

  /// Whether it holds for the run at hand.
  bool decide(const Condition& condition);
  /// For what a valid run needs. False if it is known not to hold. Otherwise it is assumed.
  bool require(const Condition& condition);
  /// The same for what is only likely. A run that finds it false is lowered anew.
  bool expect(const Condition& condition);
  /// Whether decide() needs nothing to run.
  bool is_at_hand(const Condition& condition) const {
    return program_.usual.has_all(condition.value.symbols());
  }
  /// Its value in the run at hand, for what cannot work with a symbol.
  std::int64_t fix(Dim size);
  Shape fix(const Dims& shape);
  /// Those since the last call.
  std::vector<Condition> take_guards() { return std::exchange(guards_, {}); }

  /// An integer or bool tensor of these elements. Arithmetic on it is done while lowering.
  Value sizes(const Dims& elements, DType dtype, const Shape& shape = {});
  /// The elements of a value, if they are made of sizes and are not all fixed. Null otherwise.
  const Dims* sizes_in(Value value) const;
  /// The elements of an integer tensor of a fixed shape. Those from data may be new symbols.
  Dims read_sizes(Value value);
  /// The same for an int64 scalar that cannot be negative.
  Dim read_count(Value count);
  /// A symbol that no other has been. A primitive must bind it.
  const Symbol* new_symbol(Symbol::Kind kind = Symbol::Kind::Unnamed);
  bool has_late_sizes() const { return late_symbols_ > 0; }
  /// The last instruction that binds a symbol of `size`, or -1.
  ValueId binder_of(Dim size) const;

  /// Set in a branch that may not be taken: nothing that depends on a feed can be read.
  bool refuses_fed_reads = false;
  /// Off, a read hands nothing on to later programs.
  bool carries = true;
  /// Off, a loop whose shapes change is unrolled.
  bool grows_loops = true;
  /// While the body of a loop is emitted.
  bool is_in_loop = false;
  /// Further binders for what is emitted: those of the instruction that it derives from.
  std::vector<ValueId> inherited_binders;
  /// The limit on the program's size. A Lowering sets it by the size of its graph.
  ValueId most_instructions = std::numeric_limits<ValueId>::max();
  /// Is called under the origin of the gradient, and may emit.
  GradientListener on_gradient;

  /// The program, in which inputs stand for what reads have carried, and the checks are effects.
  Program finish();

 private:
  /// A prim::Check, which takes the place of a binder for all that comes after it.
  struct Check {
    Condition condition;
    ValueId binder;
    ValueId replaced;
  };

  Value append(Instruction instruction);
  ValueId find_or_add(Instruction instruction);
  std::optional<prim::Input> carried_input(ValueId id) const;
  std::vector<ValueId> costly_sources(ValueId id) const;
  void note_binders_behind(std::vector<ValueId> values);

  // builder_sizes.cpp
  void add_binders(Instruction& instruction) const;
  void forget_checks_from(std::size_t first);
  bool guard(const Condition& condition);
  std::optional<Dims> fold_known(const Instruction& instruction);
  std::optional<Dims> fold(const Instruction& instruction, const std::vector<Dims>& inputs);
  Dims trace_sizes(Value value, int depth);
  Dims bind(Value value, Symbol::Kind kind);
  bool stays_a_number(Value value) const;

  bool optimize_;
  LateSizes late_sizes_;
  Evaluator evaluator_;
  Program program_;
  OriginId origin_ = -1;
  std::unordered_multimap<std::size_t, ValueId> by_hash_;
  std::unordered_map<ValueId, Tensor> read_;
  /// What the values were that reads have made constants, so that their equals are still found.
  std::unordered_map<ValueId, Instruction> unfolded_;
  std::vector<bool> constant_;
  std::unordered_set<ValueId> worth_carrying_;
  std::unordered_set<ValueId> carried_;
  std::unordered_set<ValueId> finished_binders_;

  std::vector<Condition> guards_;
  std::unordered_set<Condition, ConditionHash> assumed_;  ///< By a guard, or by a check in force.
  std::vector<Check> checks_;
  std::unordered_map<const Symbol*, ValueId> binders_;
  std::unordered_map<ValueId, ValueId>
      last_checks_;  ///< For each binder: itself, or a check after it.
  std::unordered_map<ValueId, Dims> known_sizes_;
  std::unordered_map<ValueId, Dims> traced_sizes_;  ///< Those that read_sizes() has found in data.
  std::size_t late_symbols_ = 0;
  int asides_ = 0;
  int aside_ = 0;
};

template <class P>
Value emit(Builder& builder, P primitive, const std::vector<Value>& inputs) {
  return builder.emit(std::move(primitive), inputs);
}

}  // namespace tsrun
