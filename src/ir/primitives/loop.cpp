#include "ir/primitives/loop.h"

#include <algorithm>

#include "ir/program.h"

namespace tsrun::prim {

const ValueType& Loop::carried_type(std::size_t index) const {
  return (*body)[body->outputs[body->outputs.size() - (stops ? 1 : 0) - carried + index]].type;
}

Dims Loop::sizes() const {
  Symbols own = binds;
  Symbols used;
  for (const Instruction& instruction : body->instructions) {
    std::ranges::copy(instruction.binds(), std::back_inserter(own));
    body->add_symbols_of(instruction, used);
  }
  Dims outer = {trips};
  for (const Symbol* symbol : used) {
    if (std::ranges::count(own, symbol) == 0) outer.push_back(Dim::of(symbol));
  }
  return outer;
}

Cost Loop::cost(const Sized& at) const {
  // One that stops by itself counts as one trip.
  Cost all;
  all.add(cost_of(*body, at.sizes), stops ? 1 : at(trips));
  return all;
}

std::string Loop::print() const {
  return cat(stops ? "until it stops" : cat(trips, " trips"), reverse ? " in reverse" : "", " {\n",
             *body, "}");
}

}  // namespace tsrun::prim
