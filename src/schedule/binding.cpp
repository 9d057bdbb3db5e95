#include "schedule/binding.h"

#include <cstring>

namespace tsrun {
namespace {

/// As a cast would give it.
std::uint64_t bits_of(std::int64_t size, DType dtype) {
  std::uint64_t bits = 0;
  with_element_type(dtype, [&]<class T>(T) {
    if constexpr (std::is_arithmetic_v<T>) {
      const auto element = static_cast<T>(size);
      std::memcpy(&bits, &element, sizeof element);
    }
  });
  return bits;
}

class Binder {
 public:
  using Number = std::int64_t;

  explicit Binder(const Bindings& sizes) : at_(sizes) {}

  BasicMapKernel<Number> operator()(const MapKernel& map) const { return {bind(map.body)}; }

  BasicReduceKernel<Number> operator()(const ReduceKernel& reduce) const {
    BasicReduceKernel<Number> bound{reduce.reduction, bind(reduce.body), bind(reduce.epilogue)};
    if (!bound.axes(true).empty()) return bound;
    bound.body.space.extents.push_back(1);
    for (BasicLayout<Number>& layout : bound.body.space.layouts) layout.strides.push_back(0);
    return bound;
  }

  BasicMatMulKernel<Number> operator()(const MatMulKernel& product) const {
    BasicMatMulKernel<Number> bound{at_(product.batch),    at_(product.m),     at_(product.n),
                                    at_(product.k),        bind(product.left), bind(product.right),
                                    bind(product.epilogue)};
    if (product.windows)
      bound.windows = {bind(product.windows->geometry), product.windows->is_transposed};
    if (const auto& own = product.encoding) {
      bound.encoding = {
          own->bits, own->block,           bind(own->scales),   bind(own->zeros),
          own->zero, bind(own->left_zero), own->may_round_left, own->is_left_rectified};
    }
    return bound;
  }

  BasicAttentionKernel<Number> operator()(const AttentionKernel& own) const {
    BasicAttentionKernel<Number> bound{own.op,
                                       at_(own.batch),
                                       at_(own.queries),
                                       at_(own.keys),
                                       at_(own.depth),
                                       at_(own.value_depth),
                                       bind(own.query),
                                       bind(own.key),
                                       bind(own.values),
                                       {},
                                       {},
                                       bind(own.result)};
    for (std::size_t i = 0; i < own.adjustments.size(); ++i) {
      if (const auto& one = own.adjustments[i])
        bound.adjustments[i] = {bind(one->operand),
                                one->formula ? std::optional(bind(*one->formula)) : std::nullopt};
    }
    for (const auto& [number, divides] : own.factors)
      bound.factors.push_back({bind(number), divides});
    bound.result_dtype = own.result_dtype;
    return bound;
  }

  BasicWindowKernel<Number> operator()(const WindowKernel& windows) const {
    return {bind(windows.geometry), windows.images, windows.filter, bind(windows.epilogue),
            windows.source ? std::optional((*this)(*windows.source)) : std::nullopt};
  }

  BasicGatherKernel<Number> operator()(const GatherKernel& gather) const {
    return {gather.table,      gather.indices,    gather.dtype,     gather.index_dtype,
            at_(gather.batch), at_(gather.outer), at_(gather.rows), at_(gather.picks),
            at_(gather.inner), gather.origin};
  }

  BasicScatterKernel<Number> operator()(const ScatterKernel& scatter) const {
    return {(*this)(scatter.gather), scatter.updates, scatter.combine};
  }

  BasicFoldKernel<Number> operator()(const FoldKernel& fold) const {
    return {fold.sliding, fold.dtype, at_(fold.shape)};
  }

  BasicAccumulateKernel<Number> operator()(const AccumulateKernel& running) const {
    return {running.reduction, running.dtype, at_(running.outer), at_(running.length),
            at_(running.inner)};
  }

  BasicSortKernel<Number> operator()(const SortKernel& sort) const {
    return {sort.dtype, at_(sort.rows), at_(sort.length), at_(sort.count), sort.descending};
  }

  BasicTreesKernel<Number> operator()(const TreesKernel& own) const {
    return {own.op, own.dtype, at_(own.rows), at_(own.columns), own.splits, own.trees, own.packed};
  }

  BasicWork<Number> bind(const Kernel::Work& work) const {
    return std::visit([&](const auto& own) -> BasicWork<Number> { return (*this)(own); }, work);
  }

 private:
  BasicLayout<Number> bind(const Layout& layout) const {
    return {at_(layout.offset), at_(layout.strides)};
  }

  BasicOperand<Number> bind(const BasicOperand<Dim>& operand) const {
    return {operand.input, bind(operand.layout), operand.dtype, operand.is_reused, operand.weight};
  }

  std::optional<BasicOperand<Number>> bind(const std::optional<BasicOperand<Dim>>& operand) const {
    return operand ? std::optional(bind(*operand)) : std::nullopt;
  }

  typename BasicWindowGeometry<Number>::Axis bind(
      const BasicWindowGeometry<Dim>::Axis& axis) const {
    return {at_(axis.size), axis.window,      axis.stride,
            axis.dilation,  at_(axis.before), at_(axis.results)};
  }

  BasicWindowGeometry<Number> bind(const BasicWindowGeometry<Dim>& geometry) const {
    return {at_(geometry.batch), bind(geometry.rows), bind(geometry.columns), geometry.channels};
  }

  BasicRegion<Number> bind(const Region& region) const {
    BasicRegion<Number> bound{
        {at_(region.space.extents), {}}, region.terms, {}, region.keeps_last_axis};
    bound.space.layouts.reserve(region.space.layouts.size());
    for (const Layout& layout : region.space.layouts) bound.space.layouts.push_back(bind(layout));
    bound.space.simplify(region.keeps_last_axis);
    for (Term& term : bound.terms) {
      if (term.kind == Term::Kind::Size)
        term = {.kind = Term::Kind::Literal,
                .dtype = term.dtype,
                .bits = bits_of(at_(region.sizes[term.operand]), term.dtype)};
    }
    return bound;
  }

  const Bindings& at_;
};

}  // namespace

BasicWork<std::int64_t> bind_sizes(const Kernel::Work& work, const Bindings& sizes) {
  return Binder(sizes).bind(work);
}

Bindings with_estimates(Bindings sizes, const Symbols& symbols, const Bindings& usual) {
  for (const Symbol* symbol : symbols) {
    if (!sizes.has(symbol)) sizes.bind(symbol, usual.estimate(Dim::of(symbol)));
  }
  return sizes;
}

bool reads_along_reduced_axes(const BasicReduceKernel<std::int64_t>& kernel) {
  const BasicSpace<std::int64_t>& space = kernel.body.space;
  std::size_t fastest = space.extents.size() - 1;
  std::int64_t largest = 0;
  for (const BasicLayout<std::int64_t>& layout : std::span(space.layouts).subspan(1)) {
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

}  // namespace tsrun
