#pragma once

#include "schedule/region_builder.h"

namespace tsrun {

/// Finds where the elements of a kernel's operands lie, behind as many views as strides can
/// express.
class OperandReader {
 public:
  /// A value, and the number of the layout that leads into it.
  struct Place {
    ValueId value;
    std::size_t layout;
  };

  /// The operands are read at the points of `extents`. Views may split its first `splittable` axes.
  OperandReader(const FusionState& state, Kernel& kernel, Dims extents, std::size_t splittable = 0)
      : state_(state),
        kernel_(kernel),
        space_{std::move(extents), {}},
        whole_axes_(space_.extents.size() - splittable) {}

  Place start(ValueId value, Layout layout);
  /// Moves on to what `place` is a view of. False if it is none that a layout can pass.
  bool pass_view(Place& place);
  /// Moves on to an input of the map at `place`.
  void pass_map(Place& place, std::size_t input);
  /// Takes a layout from the positions in a tensor of `shape` to where `view` puts those.
  bool compose(std::size_t layout, const Dims& shape, const Layout& view);

  const Space& space() const { return space_; }
  std::size_t splittable() const { return space_.extents.size() - whole_axes_; }

 private:
  const FusionState& state_;
  Kernel& kernel_;
  Space space_;
  std::size_t whole_axes_;
};

/// Leads from the points of `to` to the elements of a tensor of `shape` that broadcasts to it.
Layout broadcast_layout(const Dims& shape, const Dims& to);

}  // namespace tsrun
