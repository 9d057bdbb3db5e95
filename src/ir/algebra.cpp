#include "ir/algebra.h"

#include <numeric>

#include "core/convert.h"
#include "core/error.h"
#include "core/small_types.h"
#include "ir/builder.h"
#include "ir/scalar_info.h"
#include "ir/small_types.h"

namespace tsrun {
namespace {

/// The first two sizes, matched from the last axis, that do not broadcast.
std::optional<std::pair<Dim, Dim>> find_clash(Builder& builder, const Dims& a, const Dims& b) {
  for (auto x = a.rbegin(), y = b.rbegin(); x != a.rend() && y != b.rend(); ++x, ++y) {
    if (!broadcast_sizes(builder, *x, *y)) return std::pair(*x, *y);
  }
  return std::nullopt;
}

/// Whether to take two sizes that broadcast as equal, rather than one of them as 1.
bool are_likely_equal(Builder& builder, Dim a, Dim b) {
  const bool one_is_tiny = !builder.is_at_hand(equals(a, b)) && surely(a <= 1) != surely(b <= 1);
  return !one_is_tiny && builder.require(equals(a, b));
}

/// The expression to go on with, of two that are equal. Whatever has the later one waits for the
/// check that they are.
Dim preferred(const Builder& builder, Dim a, Dim b, bool favours_first = false) {
  const auto rank_of = [&](Dim size) {
    return std::pair(-builder.binder_of(size), favours_first ? 0 : size.weight());
  };
  return !a.is_fixed() && (b.is_fixed() || rank_of(b) < rank_of(a)) ? b : a;
}

/// What a size counts as when it is stretched `to` another: that or 1, or itself if it may be
/// either.
std::optional<Dim> before_stretching(Builder& builder, Dim size, Dim to) {
  if (size == to || size == 1) return size;
  const bool may_be_either = !surely(!equals(size, to)) && !surely(!equals(size, 1)) && to != 1;
  if (may_be_either && builder.late_sizes() == LateSizes::Unknown) return size;
  if (are_likely_equal(builder, size, to)) return to;
  if (builder.require(equals(size, 1))) return 1;
  return builder.require(equals(size, to)) ? std::optional(to) : std::nullopt;
}

/// The dtype in which matmul kernels take `dtype`. Integers wrap, so the low bits come out the
/// same.
DType matmul_dtype(DType dtype) {
  if (is_integer(dtype)) return size_of(dtype) == 8 ? DType::Int64 : DType::Int32;
  return is_half(dtype) ? DType::Float32 : dtype;
}

}  // namespace

Ints joined(Ints first, const Ints& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Dims joined(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Ints axis_range(std::int64_t first, std::int64_t end) {
  Ints axes(std::max<std::int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

bool require_equal(Builder& builder, const Dims& a, const Dims& b) {
  return std::ranges::equal(a, b,
                            [&](Dim x, Dim y) { return x == y || builder.require(equals(x, y)); });
}

std::optional<Dim> broadcast_sizes(Builder& builder, Dim a, Dim b, bool favours_first) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (builder.late_sizes() == LateSizes::Unknown) {
    const bool must_clash = surely(!equals(a, b)) && surely(!equals(a, 1)) && surely(!equals(b, 1));
    return must_clash ? std::nullopt : std::optional(broadcast(a, b));
  }
  if (are_likely_equal(builder, a, b)) return preferred(builder, a, b, favours_first);
  if (surely(a <= 1)) std::swap(a, b);
  if (builder.require(equals(b, 1))) return a;
  return builder.require(equals(a, 1)) ? std::optional(b) : std::nullopt;
}

Dims broadcast_shapes(Builder& builder, const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  // Under other expressions for its sizes a tensor hides its form from fusion. So the one that is
  // stretched gives way, as a mask does to the scores of an attention.
  const auto full_axes = [](const Dims& shape) {
    return std::ssize(shape) - std::ranges::count(shape, Dim(1));
  };
  const std::int64_t lead = full_axes(a) - full_axes(b);
  for (std::size_t i = 1; i <= std::min(a.size(), b.size()); ++i) {
    const std::optional<Dim> both =
        lead < 0 ? broadcast_sizes(builder, *(b.end() - i), *(a.end() - i), true)
                 : broadcast_sizes(builder, *(a.end() - i), *(b.end() - i), lead > 0);
    if (!both) {
      throw Error("cannot broadcast ", a, " with ", b, ": sizes ", *(a.end() - i), " and ",
                  *(b.end() - i), " differ")
          .as_misfit()
          .hint("axes are matched from the last one, and each pair must be equal or hold a 1");
    }
    *(result.end() - i) = *both;
  }
  return result;
}

std::string difference(const Dims& a, const Dims& b) {
  if (a.size() != b.size()) return "their ranks differ";
  auto found = std::ranges::mismatch(a, b, [](Dim x, Dim y) { return !surely(!equals(x, y)); });
  if (found.in1 == a.end()) found = std::ranges::mismatch(a, b);
  return cat("sizes ", *found.in1, " and ", *found.in2, " differ");
}

Value size_like(Value like, Dim size) {
  if (size.is_fixed()) return scalar_like(like, static_cast<double>(size.fixed()));
  return cast(like.builder().sizes({size}, DType::Int64), like.dtype());
}

Value scalar_like(Value like, double number) {
  return like.builder().constant(convert(Tensor::scalar(number), like.dtype()));
}

Value zeros(Builder& builder, const ValueType& type) {
  return broadcast_to(builder.constant(Tensor::zeros({type.dtype, {}})), type.shape);
}

Value iota(Builder& builder, Dim count) { return builder.emit(prim::Iota{count}); }

Value iota_along(Builder& builder, const Dims& shape, std::int64_t axis) {
  Dims line(shape.size(), Dim(1));
  line[axis] = shape[axis];
  return reshape(iota(builder, shape[axis]), std::move(line));
}

Value cast(Value x, DType dtype) {
  if (is_small(x.dtype()) || is_small(dtype)) return cast_small(x, dtype);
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
  Builder& builder = operands[0].builder();
  Dims shape = operands[0].shape();
  const auto fits = [&](Value operand) {
    return builder.program()[operand.id()].type.shape == shape;
  };
  for (const Value operand : operands) {
    if (!fits(operand)) shape = broadcast_shapes(builder, shape, operand.shape());
  }
  for (Value& operand : operands) {
    if (function != Scalar::Select) operand = widen(cast(operand, widened(operand.dtype())));
    if (!fits(operand)) operand = broadcast_to(operand, shape);
  }
  const DType computed = is_comparison(function) ? DType::Bool : operands.back().dtype();
  return cast(builder.emit(prim::Map{function, computed}, operands), dtype);
}

Value select(Value condition, Value if_true, Value if_false) {
  return map(Scalar::Select, {condition, if_true, if_false});
}

Value reshape(Value x, Dims shape) {
  if (!x.builder().require(equals(element_count(shape), x.count()))) {
    throw Error("cannot reshape ", x.shape(), " to ", shape, ": they hold ", x.count(), " and ",
                element_count(shape), " elements");
  }
  return reinterpret(x, std::move(shape));
}

Value reinterpret(Value x, Dims shape) {
  const Program& program = x.builder().program();
  // A shape from data stays on the way, since what follows must wait for its checks.
  ValueId id = x.id();
  while (program[id].as<prim::Reshape>() != nullptr && program[id].binders.empty())
    id = program[id].inputs[0];
  const Value stored(x.builder(), id);
  if (shape == x.shape()) return x;
  if (shape == stored.shape()) return stored;
  return x.builder().emit(prim::Reshape{std::move(shape)}, {stored});
}

std::optional<Value> conform(Value x, const Dims& shape) {
  if (!require_equal(x.builder(), x.shape(), shape)) return std::nullopt;
  return reinterpret(x, shape);
}

Value with_fixed_shape(Value x) { return reinterpret(x, x.builder().fix(x.shape())); }

Value expand_dims(Value x, std::int64_t axis) {
  Dims shape = x.shape();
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
  return surely(x.size(axis) < 2) ? x : slice_axis(x, axis, x.size(axis) - 1, x.size(axis), -1);
}

Value embed(Value x, const Window& window, const Dims& shape, Value background) {
  if (window == Window::whole(shape)) return x;
  return assemble(shape, {broadcast_to(background, shape), x}, {Window::whole(shape), window});
}

Value watch(Value x) { return x.builder().emit(prim::Mark{}, {x}); }

Value stop_gradient(Value x) { return x.builder().emit(prim::Mark{true}, {x}); }

Value choose(Value flag, Value if_true, Value if_false) {
  if (if_true.id() == if_false.id()) return if_true;
  prim::Choose choice{if_true.shape(), {}};
  for (std::int64_t axis = 0; axis < if_true.rank(); ++axis) {
    if (if_true.size(axis) != if_false.size(axis))
      choice.shape[axis] = Dim::of(choice.binds.emplace_back(flag.builder().new_symbol()));
  }
  return flag.builder().emit(std::move(choice), {flag, if_true, if_false});
}

Value broadcast_to(Value x, Dims shape) {
  Dims from = x.shape();
  if (from == shape) return x;
  const auto misfit = [&](const std::string& cause) {
    return Error("cannot broadcast ", x.shape(), " to ", shape, ": ", cause);
  };
  for (std::size_t i = 1; i <= from.size(); ++i) {
    if (i > shape.size()) throw misfit("it has too many axes");
    Dim& size = *(from.end() - i);
    const std::optional<Dim> settled = before_stretching(x.builder(), size, *(shape.end() - i));
    if (!settled) throw misfit(cat("size ", size, " is neither 1 nor ", *(shape.end() - i)));
    size = *settled;
  }
  if (element_count(shape) == element_count(from)) return reinterpret(x, std::move(shape));
  return x.builder().emit(prim::Broadcast{std::move(shape)}, {reinterpret(x, from)});
}

Value sum_to(Value x, const Dims& shape) {
  const std::int64_t added = x.rank() - std::ssize(shape);
  Builder& builder = x.builder();
  Dims split;
  Ints axes;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const Dim own = axis < added ? 1 : shape[axis - added];
    const bool may_be_stretched = axis < added || (own != x.size(axis) && !surely(!equals(own, 1)));
    // Where no run will tell, the axis is cut into repeats and what they repeat.
    const bool is_cut = may_be_stretched && builder.late_sizes() == LateSizes::Unknown &&
                        !builder.is_at_hand(equals(own, 1));
    if (is_cut || (may_be_stretched && builder.decide(equals(own, 1))))
      axes.push_back(std::ssize(split));
    split.push_back(is_cut ? x.size(axis) / max(own, 1) : x.size(axis));
    if (is_cut) split.push_back(own);
  }
  return reinterpret(sum(reinterpret(x, split), axes), shape);
}

Value slice(Value x, Window window) {
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    // A step that is never taken may be huge, and would overflow a stride.
    if (surely(window.size[axis] <= 1)) window.step[axis] = 1;
  }
  if (window == Window::whole(x.shape())) return x;
  return x.builder().emit(prim::Slice{std::move(window)}, {x});
}

Value slice_axis(Value x, std::int64_t axis, Dim start, Dim size, std::int64_t step) {
  Window window = Window::whole(x.shape());
  window.start[axis] = start;
  window.step[axis] = step;
  window.size[axis] = size;
  return slice(x, std::move(window));
}

Value assemble(Dims shape, const std::vector<Value>& pieces, const std::vector<Window>& windows) {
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
  const Dims first = pieces[0].shape();
  Dims shape = first;
  shape[axis] = 0;
  std::vector<Value> conformed;
  std::vector<Window> windows;
  for (const Value piece : pieces) {
    Dims wanted = first;
    if (piece.rank() == std::ssize(first)) wanted[axis] = piece.size(axis);
    const std::optional<Value> fitted = conform(piece, wanted);
    if (!fitted) {
      throw Error("cannot join ", first, " and ", piece.shape(), " along axis ", axis, ": ",
                  difference(wanted, piece.shape()))
          .as_misfit()
          .hint("all other axes must be equal");
    }
    conformed.push_back(*fitted);
    windows.push_back(Window::whole(wanted));
    windows.back().start[axis] = shape[axis];
    shape[axis] += piece.size(axis);
    element_count(shape);  // Throws before the sum can overflow.
  }
  return assemble(std::move(shape), conformed, windows);
}

Value reduce(Reduction reduction, Value x, const Ints& axes, bool keep_axes) {
  Builder& builder = x.builder();
  Dims kept = x.shape();
  Dims dropped = kept;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    kept[*axis] = 1;
    dropped.erase(dropped.begin() + *axis);
  }
  const Dims shape = keep_axes ? kept : dropped;

  const Dim terms = element_count(permuted(x.shape(), axes));
  if (gives_position(reduction) && element_count(shape) != 0 && !builder.require(terms > 0) &&
      !builder.require(equals(element_count(shape), 0)))
    throw Error("cannot take ", name_of(reduction), " over an empty axis of ", x.shape());
  if (terms == 0 && !gives_position(reduction))
    return broadcast_to(builder.constant(identity_of(reduction, x.dtype())), shape);
  if (x.count() == element_count(shape) || terms == 0) {
    return gives_position(reduction) ? zeros(builder, {DType::Int64, shape}) : reshape(x, shape);
  }
  const Value result = builder.emit(prim::Reduce{reduction, axes}, {widen(x)});
  return reshape(gives_position(reduction) ? result : cast(result, x.dtype()), shape);
}

Value matmul(Value a, Value b, bool may_round_left) {
  const auto misfit = [&](std::string_view which, Dim x, Dim y) {
    return Error("cannot multiply ", a.shape(), " by ", b.shape(), ": ", which, " sizes ", x,
                 " and ", y, " differ")
        .as_misfit();
  };
  const Dim m = a.size(-2);
  const Dim k = a.size(-1);
  const Dim n = b.size(-1);
  Builder& builder = a.builder();
  if (!builder.require(equals(k, b.size(-2)))) {
    throw misfit("inner", k, b.size(-2))
        .hint(k == n ? "did you mean to transpose the second operand?"
                     : "the first operand needs as many columns as the second has rows");
  }
  const Dims a_batch = part_of(a.shape(), 0, a.rank() - 2);
  const Dims b_batch = part_of(b.shape(), 0, b.rank() - 2);
  if (const auto clash = find_clash(builder, a_batch, b_batch)) {
    throw misfit("batch", clash->first, clash->second);
  }
  const Dims batch = broadcast_shapes(builder, a_batch, b_batch);
  // The size of a weight is worth more than an expression that equals it.
  const Dim depth = preferred(builder, k, b.size(-2));
  if (depth == 0) return zeros(builder, {a.dtype(), joined(batch, {m, n})});
  const auto operand = [&](Value x, const Dims& own_batch, const Dims& matrix) {
    const Value conformed = reinterpret(x, joined(own_batch, matrix));
    return broadcast_to(cast(conformed, matmul_dtype(a.dtype())), joined(batch, matrix));
  };
  const Value left = operand(a, a_batch, {m, depth});
  const Value right = operand(b, b_batch, {depth, n});
  return cast(a.builder().emit(prim::MatMul{may_round_left}, {left, right}), a.dtype());
}

}  // namespace tsrun
