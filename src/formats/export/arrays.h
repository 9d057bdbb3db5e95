#pragma once

#include "formats/export/sizes.h"

namespace tsrun::exporting {

/// The primitives that move or combine elements, built from the few ops that every Target has.
class Arrays {
 public:
  Arrays(Target& target, Sizes& sizes) : target_(target), sizes_(sizes) {}

  Sizes& sizes() { return sizes_; }

  Array reshape(const Array& x, const Dims& shape);
  Array transpose(const Array& x, const Ints& order);
  Array broadcast(const Array& x, const Dims& shape);
  Array slice(const Array& x, const Window& window);
  Array flip(const Array& x, std::int64_t axis);
  /// `x` [batch, spatial..., channels] with the padding of windows that `reduction` combines.
  Ref padded(Ref x, const PaddedSliding& geometry, Reduction reduction);
  /// 0, 1, ... in row-major order.
  Array positions(const Dims& shape);

  // See the primitives of these names. A result has the right elements, but maybe another shape.
  Array assemble(const std::vector<Array>& pieces, const std::vector<Window>& windows,
                 const Dims& shape);
  Array gather(const Array& table, const Array& indices);
  Array scatter(const Array& table, const Array& indices, const Array& updates,
                std::optional<Reduction> combine);
  Array unfold(Array x, const Sliding& sliding);
  Array fold(const Array& windows, const Sliding& sliding, const Dims& shape);
  Ref reduce(Reduction reduction, Array x, const Ints& axes);
  Ref accumulate(Reduction reduction, const Array& x);
  Ref sort(Ref x, Dim count, bool descending);

 private:
  Array column(const Array& x) { return reshape(x, {element_count(x.shape), 1}); }
  Array zero_column(DType dtype, Dim count);
  Array rows_picked(const Dims& table, const Array& indices);
  Ref accumulate_in_loop(Reduction reduction, const Array& x);
  Ref without_nan(Ref x, double instead);

  Target& target_;
  Sizes& sizes_;
};

}  // namespace tsrun::exporting
