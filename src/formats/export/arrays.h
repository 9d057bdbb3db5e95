#pragma once

#include "formats/export/size_formulas.h"

namespace tsrun::exporting {

/// A value of the exported graph, with its shape.
struct Array {
  Ref ref = -1;
  Sizes shape;
};

/// The primitives that move or combine elements, built from the few ops that every Target has.
class Arrays {
 public:
  Arrays(Target& target, SizeFormulas& sizes) : target_(target), sizes_(sizes) {}

  Array reshape(const Array& x, const Sizes& shape);
  Array transpose(const Array& x, const Ints& order);
  Array broadcast(const Array& x, const Sizes& shape);
  Array slice(const Array& x, const Box& box);
  /// 0, 1, ... in row-major order.
  Array positions(const Sizes& shape);

  // See the primitives of these names. A result has the right elements, but maybe another shape.
  Array assemble(const std::vector<Array>& pieces, const std::vector<Box>& boxes,
                 const Sizes& shape);
  Array gather(const Array& table, const Array& indices);
  Array scatter(const Array& table, const Array& indices, const Array& updates,
                std::optional<Reduction> combine);
  Array unfold(Array x, const Sliding& sliding);
  Array fold(const Array& windows, const Sliding& sliding, const Sizes& shape);
  Ref reduce(Reduction reduction, Array x, const Ints& axes);
  Ref accumulate(Reduction reduction, const Array& x);
  Ref sort(Ref x, const Size& count, bool descending);

 private:
  Array column(const Array& x) { return reshape(x, {product(x.shape), 1}); }
  Array zero_column(DType dtype, const Size& count);
  Array rows_picked(const Sizes& table, const Array& indices);
  Ref without_nan(Ref x, double instead);

  Target& target_;
  SizeFormulas& sizes_;
};

}  // namespace tsrun::exporting
