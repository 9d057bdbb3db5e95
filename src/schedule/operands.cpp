#include "schedule/operands.h"

namespace tsrun {

OperandReader::Place OperandReader::start(ValueId value, Layout layout) {
  space_.layouts.push_back(std::move(layout));
  return {state_.program.storage_of(value), space_.layouts.size() - 1};
}

bool OperandReader::compose(std::size_t layout, const Dims& shape, const Layout& view) {
  const std::optional<Layout> composed = through_view(space_, layout, shape, view, splittable());
  if (composed) space_.layouts[layout] = *composed;
  return composed.has_value();
}

bool OperandReader::pass_view(Place& place) {
  const Program& program = state_.program;
  if (!state_.can_join(place.value, kernel_.output)) return false;
  const std::optional<Layout> view = view_layout(program, place.value);
  if (!view || !compose(place.layout, program[place.value].type.shape, *view)) return false;
  pass_map(place, 0);
  return true;
}

void OperandReader::pass_map(Place& place, std::size_t input) {
  kernel_.covers.push_back(place.value);
  place.value = state_.program.storage_of(state_.program[place.value].inputs[input]);
}

Layout broadcast_layout(const Dims& shape, const Dims& to) {
  Layout layout{0, joined(Dims(to.size() - shape.size()), row_major_strides(shape))};
  for (std::size_t i = 1; i <= shape.size(); ++i) {
    // Another expression is either equal to the wanted one, or else 1.
    const Dim size = *(shape.end() - i);
    if (size != *(to.end() - i)) *(layout.strides.end() - i) *= min(size - 1, Dim(1));
  }
  return layout;
}

}  // namespace tsrun
