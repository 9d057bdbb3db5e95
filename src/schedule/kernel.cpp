#include "schedule/kernel.h"

#include "core/text.h"
#include "ir/scalar_info.h"

namespace tsrun {

std::vector<std::size_t> ReduceKernel::axes(bool reduced) const {
  const Ints& strides = body.space.layouts[0].strides;
  std::vector<std::size_t> found;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if ((strides[axis] == 0) == reduced) found.push_back(axis);
  }
  return found;
}

bool ReduceKernel::reads_along_reduced_axes() const {
  const Space& space = body.space;
  std::size_t fastest = space.extents.size() - 1;
  std::int64_t largest = 0;
  for (const Layout& layout : std::span(space.layouts).subspan(1)) {
    std::int64_t elements = 1;
    std::optional<std::size_t> nearest;
    for (std::size_t axis = 0; axis < space.extents.size(); ++axis) {
      if (layout.strides[axis] == 0) continue;
      elements *= space.extents[axis];
      if (!nearest || std::abs(layout.strides[axis]) < std::abs(layout.strides[*nearest]))
        nearest = axis;
    }
    if (nearest && elements > largest) {
      largest = elements;
      fastest = *nearest;
    }
  }
  return space.layouts[0].strides[fastest] == 0;
}

std::string describe(const Kernel& kernel) {
  std::vector<std::string> steps;
  const auto add = [&](std::string_view step) {
    if (std::ranges::find(steps, step) == steps.end()) steps.emplace_back(step);
  };
  const auto add_all = [&](const Region& region) {
    for (const Term& term : region.terms) {
      if (term.kind == Term::Kind::Apply) add(info_of(term.function).name);
      if (term.kind == Term::Kind::Position) add("range");
      if (term.kind == Term::Kind::ReduceRow) add(name_of(term.reduction));
    }
  };
  const auto add_product = [&](const MatMulKernel& product) {
    add(product.windows ? "convolve" : "matmul");
    add_all(product.epilogue);
  };
  std::visit(
      Overloaded{
          [&](const MapKernel& map) { add_all(map.body); },
          [&](const ReduceKernel& reduce) {
            add_all(reduce.body);
            add(name_of(reduce.reduction));
            add_all(reduce.epilogue);
          },
          add_product,
          [&](const WindowKernel& windows) {
            if (windows.source) add_product(*windows.source);
            add(windows.filter ? "depthwise" : "max_pool");
            add_all(windows.epilogue);
          },
          [&](const GatherKernel&) { add("gather"); },
          [&](const ScatterKernel&) { add("scatter"); }, [&](const FoldKernel&) { add("fold"); },
          [&](const AccumulateKernel& running) { add(cat("cum", name_of(running.reduction))); },
          [&](const SortKernel&) { add("sort"); }},
      *kernel.work);
  return steps.empty() ? "copy" : join(steps, "+");
}

}  // namespace tsrun
