#pragma once

#include "formats/export/arrays.h"
#include "formats/export/needs.h"
#include "transforms/narrow_source.h"

namespace tsrun::exporting {

/// What the programs of one export share.
struct Writing {
  Target& target;
  std::string advice;  ///< How to fix the open dimensions.
  Sizes sizes{target};
  Arrays arrays{target, sizes};
  std::int64_t repeated_steps = 0;  ///< Written again, for another trip or another branch.
};

/// Writes the values of one program, each when it is first asked for.
class Steps {
 public:
  /// Gives the value of a prim::Input, or throws.
  using Supply = std::function<Ref(const prim::Input&, const Origin&)>;

  Steps(Writing& writing, const Needs& needs, Supply supply)
      : writing_(writing), needs_(needs), supply_(std::move(supply)) {}

  /// Writes them and what they need, in the scope that is open.
  Refs write(const std::vector<ValueId>& values);
  /// Keeps the names of the model's nodes that have been written, so that `diff` can pair them.
  void keep_names();

 private:
  /// A value as it is held. Broadcasts and reshapes are put off, since many are never needed.
  struct Held {
    enum class Lacks : std::uint8_t { Reshape, Broadcast };

    Array array;
    Lacks lacks = Lacks::Reshape;
    Ref exact = absent;  ///< Once it has been given its shape.
  };

  // steps.cpp
  bool is_done(ValueId id) const { return held_[id].has_value(); }
  std::vector<ValueId> missing_for(const std::vector<ValueId>& values) const;
  void on_behalf_of(ValueId id, const std::function<void()>& action);
  void add_step(ValueId id, std::span<const ValueId> later);
  void hold(ValueId id, Held held);
  /// With just the shape that the program gives it.
  Array exact(ValueId id);
  /// For an op that broadcasts it.
  Array unstretched(ValueId id);
  /// For one that reshapes it.
  Array unshaped(ValueId id);
  Array matrices(ValueId id);
  Held add_composite(const Composite& composite);
  Argument argument(const std::optional<Composite::Operand>& operand);
  /// Empty unless all of its parts are written, or are constants.
  Arguments parts_of(const std::optional<NarrowSource>& source);

  // These are about the step `id_`.
  ValueId input(std::size_t index) const { return program_[id_].inputs[index]; }
  Array in(std::size_t index) { return exact(input(index)); }
  const Dims& shape() const { return program_[id_].type.shape; }
  Held whole(Ref ref) const { return {{ref, shape()}}; }
  Held elementwise(Scalar function);
  Held add(const prim::Assemble& assemble);
  Held add(const prim::Bind& bind);
  Held add(const prim::MatMul& product);
  std::optional<Ref> quantized_product(const prim::MatMul& product);
  Held add(const prim::Scatter& scatter);
  Held add_primitive(std::span<const ValueId> later);

  // steps_control.cpp
  Held add_choice(std::span<const ValueId> later);
  Held add_selection();
  Refs write_branch(const std::vector<ValueId>& choices, std::size_t side);
  Held add(const prim::Loop& loop);
  Held add(const prim::Result& result);
  TripRefs write_trip(ValueId id, const Refs& inputs, Ref iteration, const Refs& carried);
  Refs write_loop(ValueId id, const Refs& inputs, Refs initial);
  Refs unroll(ValueId id, const Refs& inputs, Refs carried);
  void bind_growing(ValueId id, const Refs& carried);
  void count_repeated(std::int64_t steps);

  Writing& writing_;
  const Needs& needs_;
  Supply supply_;
  const Program& program_ = needs_.program();
  Target& target_ = writing_.target;
  Sizes& sizes_ = writing_.sizes;
  Arrays& arrays_ = writing_.arrays;
  std::vector<std::optional<Held>> held_ = std::vector<std::optional<Held>>(program_.size());
  std::vector<ValueId> done_;    ///< In order, to forget those of a branch.
  std::set<ValueId> forgotten_;  ///< Those that a branch has had.
  std::map<std::pair<ValueId, std::size_t>, Ref> results_;  ///< By loop and output.
  bool is_speculating_ = false;  ///< What is written runs even if its branch is not taken.
  ValueId id_ = -1;
};

}  // namespace tsrun::exporting
