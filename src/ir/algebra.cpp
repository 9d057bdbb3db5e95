#include "ir/algebra.h"

#include <numeric>

#include "core/convert.h"
#include "core/error.h"
#include "ir/scalar_info.h"

namespace tsrun {
namespace {

/// The first two sizes, matched from the last axis, that do not broadcast.
std::optional<std::pair<std::int64_t, std::int64_t>> find_clash(const Shape& a, const Shape& b) {
  for (auto x = a.rbegin(), y = b.rbegin(); x != a.rend() && y != b.rend(); ++x, ++y) {
    if (*x != *y && *x != 1 && *y != 1) return std::pair(*x, *y);
  }
  return std::nullopt;
}

/// The dtype in which matmul kernels take `dtype`. Integers wrap, so the low bits come out the
/// same.
DType matmul_dtype(DType dtype) {
  if (is_integer(dtype)) return size_of(dtype) == 8 ? DType::Int64 : DType::Int32;
  return is_half(dtype) ? DType::Float32 : dtype;
}

}  // namespace

Shape part_of(const Shape& shape, std::int64_t begin, std::int64_t end) {
  return {shape.begin() + begin, shape.begin() + end};
}

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Ints axis_range(std::int64_t first, std::int64_t end) {
  Ints axes(std::max<std::int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (const auto clash = find_clash(a, b)) {
    throw Error("cannot broadcast ", a, " with ", b, ": sizes ", clash->first, " and ",
                clash->second, " differ")
        .hint("axes are matched from the last one, and each pair must be equal or hold a 1");
  }
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& other = a.size() >= b.size() ? b : a;
  for (std::size_t i = 1; i <= other.size(); ++i) {
    if (*(result.end() - i) == 1) *(result.end() - i) = *(other.end() - i);
  }
  return result;
}

std::string difference(const Shape& a, const Shape& b) {
  if (a.size() != b.size()) return "their ranks differ";
  const auto [x, y] = std::ranges::mismatch(a, b);
  return cat("sizes ", *x, " and ", *y, " differ");
}

Value scalar_like(Value like, double number) {
  return like.builder().constant(convert(Tensor::scalar(number), like.dtype()));
}

Value zeros(Builder& builder, const TensorType& type) {
  return broadcast_to(builder.constant(Tensor::zeros({type.dtype, {}})), type.shape);
}

Value iota(Builder& builder, std::int64_t count) { return builder.emit(prim::Iota{count}); }

Value iota_along(Builder& builder, const Shape& shape, std::int64_t axis) {
  Shape line(shape.size(), 1);
  line[axis] = shape[axis];
  return reshape(iota(builder, shape[axis]), std::move(line));
}

Value cast(Value x, DType dtype) {
  return x.dtype() == dtype ? x : x.builder().emit(prim::Map{Scalar::Cast, dtype}, {x});
}

Value widen(Value x) {
  if (!is_half(x.dtype())) return x;
  if (x.constant() != nullptr && x.count() == 1) {
    return x.builder().constant(convert(*x.constant(), DType::Float32));
  }
  return cast(x, DType::Float32);
}

Value map(Scalar function, std::vector<Value> operands) {
  const DType dtype = is_comparison(function) ? DType::Bool : operands.back().dtype();
  Shape shape;
  for (const Value operand : operands) shape = broadcast_shapes(shape, operand.shape());
  for (Value& operand : operands) {
    operand = broadcast_to(function == Scalar::Select ? operand : widen(operand), shape);
  }
  const DType computed = is_comparison(function) ? DType::Bool : operands.back().dtype();
  return cast(operands[0].builder().emit(prim::Map{function, computed}, operands), dtype);
}

Value select(Value condition, Value if_true, Value if_false) {
  return map(Scalar::Select, {condition, if_true, if_false});
}

Value reshape(Value x, Shape shape) {
  if (element_count(shape) != x.count()) {
    throw Error("cannot reshape ", x.shape(), " to ", shape, ": they hold ", x.count(), " and ",
                element_count(shape), " elements");
  }
  const Program& program = x.builder().program();
  const Value stored(x.builder(), program.storage_of(x.id()));
  if (shape == x.shape()) return x;
  if (shape == stored.shape()) return stored;
  return x.builder().emit(prim::Reshape{std::move(shape)}, {stored});
}

Value expand_dims(Value x, std::int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, std::move(shape));
}

Value transpose(Value x, Ints order) {
  return std::ranges::is_sorted(order) ? x
                                       : x.builder().emit(prim::Transpose{std::move(order)}, {x});
}

Value swap_last_axes(Value x) { return move_axis(x, x.rank() - 1, x.rank() - 2); }

Value move_axis(Value x, std::int64_t from, std::int64_t to) {
  Ints order = axis_range(0, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, std::move(order));
}

Value flip(Value x, std::int64_t axis) {
  return x.size(axis) < 2 ? x : slice_axis(x, axis, x.size(axis) - 1, x.size(axis), -1);
}

Value embed(Value x, const Window& window, const Shape& shape, Value background) {
  if (window == Window::whole(shape)) return x;
  return assemble(shape, {broadcast_to(background, shape), x}, {Window::whole(shape), window});
}

Value choose(Value flag, Value if_true, Value if_false) {
  if (if_true.id() == if_false.id()) return if_true;
  return flag.builder().emit(prim::Choose{}, {flag, if_true, if_false});
}

Value broadcast_to(Value x, Shape shape) {
  const Shape from = x.shape();
  if (from == shape) return x;
  const auto stretches = [](std::int64_t size, std::int64_t to) { return size == to || size == 1; };
  if (from.size() > shape.size() ||
      !std::equal(from.rbegin(), from.rend(), shape.rbegin(), stretches)) {
    const auto [size, to] =
        std::mismatch(from.rbegin(), from.rend(), shape.rbegin(), shape.rend(), stretches);
    throw Error("cannot broadcast ", from, " to ", shape, ": ",
                to == shape.rend() ? "it has too many axes"
                                   : cat("size ", *size, " is neither 1 nor ", *to));
  }
  if (element_count(shape) == x.count()) return reshape(x, std::move(shape));
  return x.builder().emit(prim::Broadcast{std::move(shape)}, {x});
}

Value slice(Value x, Window window) {
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    // A step that is never taken may be huge, and would overflow a stride.
    if (window.size[axis] <= 1) window.step[axis] = 1;
  }
  if (window == Window::whole(x.shape())) return x;
  return x.builder().emit(prim::Slice{std::move(window)}, {x});
}

Value slice_axis(Value x, std::int64_t axis, std::int64_t start, std::int64_t size,
                 std::int64_t step) {
  Window window = Window::whole(x.shape());
  window.start[axis] = start;
  window.step[axis] = step;
  window.size[axis] = size;
  return slice(x, std::move(window));
}

Value assemble(Shape shape, const std::vector<Value>& pieces, const std::vector<Window>& windows) {
  Builder& builder = pieces[0].builder();
  if (element_count(shape) == 0) return zeros(builder, {pieces[0].dtype(), shape});
  prim::Assemble primitive{std::move(shape), {}};
  std::vector<Value> inputs;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (pieces[i].count() == 0) continue;
    primitive.windows.push_back(windows[i]);
    inputs.push_back(pieces[i]);
  }
  if (primitive.windows.back() == Window::whole(primitive.shape)) return inputs.back();
  return builder.emit(std::move(primitive), inputs);
}

Value concat(const std::vector<Value>& pieces, std::int64_t axis) {
  const Shape first = pieces[0].shape();
  Shape shape = first;
  shape[axis] = 0;
  std::vector<Window> windows;
  for (const Value piece : pieces) {
    Shape aligned = piece.shape();
    if (aligned.size() == first.size()) aligned[axis] = first[axis];
    if (aligned != first) {
      throw Error("cannot join ", first, " and ", piece.shape(), " along axis ", axis, ": ",
                  difference(first, aligned))
          .hint("all other axes must be equal");
    }
    windows.push_back(Window::whole(piece.shape()));
    windows.back().start[axis] = shape[axis];
    shape[axis] += piece.size(axis);
    element_count(shape);  // Throws before the sum can overflow.
  }
  return assemble(std::move(shape), pieces, windows);
}

Value reduce(Reduction reduction, Value x, const Ints& axes, bool keep_axes) {
  Builder& builder = x.builder();
  Shape kept = x.shape();
  Shape dropped = kept;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    kept[*axis] = 1;
    dropped.erase(dropped.begin() + *axis);
  }
  const Shape shape = keep_axes ? kept : dropped;

  if (x.count() == 0 && element_count(shape) > 0) {
    if (gives_position(reduction)) {
      throw Error("cannot take ", name_of(reduction), " over an empty axis of ", x.shape());
    }
    return broadcast_to(builder.constant(identity_of(reduction, x.dtype())), shape);
  }
  if (x.count() == element_count(shape)) {
    return gives_position(reduction) ? zeros(builder, {DType::Int64, shape}) : reshape(x, shape);
  }
  const Value result = builder.emit(prim::Reduce{reduction, axes}, {widen(x)});
  return reshape(gives_position(reduction) ? result : cast(result, x.dtype()), shape);
}

Value matmul(Value a, Value b) {
  const auto misfit = [&](std::string_view which, std::int64_t x, std::int64_t y) {
    return Error("cannot multiply ", a.shape(), " by ", b.shape(), ": ", which, " sizes ", x,
                 " and ", y, " differ");
  };
  const std::int64_t m = a.size(-2);
  const std::int64_t k = a.size(-1);
  const std::int64_t n = b.size(-1);
  if (k != b.size(-2)) {
    throw misfit("inner", k, b.size(-2))
        .hint(k == n ? "did you mean to transpose the second operand?"
                     : "the first operand needs as many columns as the second has rows");
  }
  const Shape a_batch = part_of(a.shape(), 0, a.rank() - 2);
  const Shape b_batch = part_of(b.shape(), 0, b.rank() - 2);
  if (const auto clash = find_clash(a_batch, b_batch)) {
    throw misfit("batch", clash->first, clash->second);
  }
  const Shape batch = broadcast_shapes(a_batch, b_batch);
  if (k == 0) return zeros(a.builder(), {a.dtype(), joined(batch, {m, n})});

  const DType dtype = matmul_dtype(a.dtype());
  const Value left = broadcast_to(cast(a, dtype), joined(batch, {m, k}));
  const Value right = broadcast_to(cast(b, dtype), joined(batch, {k, n}));
  return cast(a.builder().emit(prim::MatMul{}, {left, right}), a.dtype());
}

}  // namespace tsrun
