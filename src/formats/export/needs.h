#pragma once

#include "formats/export/target.h"

namespace tsrun::exporting {

/// How each value of a program is to be written, and what must be written before it.
class Needs {
 public:
  /// What is used of a loop. Its body gives the next carried values, the rows, and then, if it
  /// stops, whether to go on.
  struct Loop {
    std::vector<std::size_t> carried;  ///< By the number of their outputs in the whole body.
    std::vector<std::size_t> rows;
    std::vector<bool> takes;  ///< For each input.
    std::shared_ptr<const Needs> body;
  };

  Needs(Program program, const Target& target);

  const Program& program() const { return program_; }
  /// Its elements, if those are written. Null otherwise.
  const Tensor* folded(ValueId id) const;
  /// Null unless it is written as a result of a composite.
  const Composite* composite(ValueId id) const;
  const Loop& loop(ValueId id) const { return loops_.at(id); }

  using Test = std::function<bool(ValueId)>;
  /// `roots` and what they need whichever branches are taken, in order. It does not go past a value
  /// that `is_done`.
  std::vector<ValueId> always(std::vector<ValueId> roots, const Test& is_done) const;

 private:
  std::vector<ValueId> binders_for(ValueId id) const;
  std::vector<ValueId> inputs_for(ValueId id, const Target& target);
  void add_shared_needs(ValueId choice);

  Program program_;
  std::vector<std::vector<ValueId>> eager_;
  std::multimap<const Symbol*, ValueId> binders_;
  std::map<ValueId, Tensor> folded_;
  std::set<ValueId> composites_;
  std::map<ValueId, std::set<std::size_t>> loop_outputs_;  ///< Those that are used.
  std::map<ValueId, Loop> loops_;
};

}  // namespace tsrun::exporting
